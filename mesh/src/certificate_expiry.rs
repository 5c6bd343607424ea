//! Reports when the certificate of a service's sidecar expires. Envoy has no admin port to ask.

use std::{
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::sleep;
use yasna::{ASN1Result, BERReader, tags::TAG_UTCTIME};

const REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps the gauge current. A file that cannot be read is reported as 0, which raises the alert.
pub async fn report_expiry(file: PathBuf) -> Infallible {
    let mut previous_expiry = None;
    loop {
        let expiry = read_expiry(&file).unwrap_or_else(|error| {
            if previous_expiry != Some(0) {
                tracing::warn!(%error, "cannot read server.certificate ({})", file.display());
            }
            0
        });
        metrics::gauge!("loyalty_certificate_expiry_timestamp_seconds").set(expiry as f64);
        previous_expiry = Some(expiry);
        sleep(REFRESH_INTERVAL).await;
    }
}

/// Returns the first certificate's `notAfter` (RFC 5280, section 4.1), in Unix seconds.
fn read_expiry(file: &Path) -> anyhow::Result<i64> {
    let list_fields = |der: &[u8]| {
        yasna::parse_der(der, |reader| reader.collect_sequence_of(|field| field.read_der()))
    };
    let mut der = pem::parse(fs::read(file)?)?.into_contents();
    // Certificate.tbsCertificate, then its validity, then that one's notAfter.
    for field_index in [0, 4, 1] {
        let field = list_fields(&der)?.into_iter().nth(field_index);
        der = field.ok_or_else(|| anyhow::anyhow!("the file is not an X.509 v3 certificate"))?;
    }
    Ok(yasna::parse_der(&der, read_time)?)
}

fn read_time(reader: BERReader) -> ASN1Result<i64> {
    Ok(if reader.lookahead_tag()? == TAG_UTCTIME {
        reader.read_utctime()?.datetime().unix_timestamp()
    } else {
        reader.read_generalized_time()?.datetime().unix_timestamp()
    })
}
