//! Parses `email.smtp_url`. No error quotes the URL, because it can contain a password.

use std::{fs, path::Path};

use anyhow::{Context, bail, ensure};
use lettre::transport::smtp::{
    SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT,
    authentication::Credentials,
    client::{Certificate, Tls, TlsParameters},
    extension::ClientId,
};
use percent_encoding::percent_decode_str;
use url::Url;

pub struct ConnectionSettings {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Tls,
    pub(super) credentials: Option<Credentials>,
    pub(super) hello_name: ClientId,
}

impl ConnectionSettings {
    /// `ca_file` is a PEM file of certificate authorities to trust in addition to the system's.
    pub fn parse(smtp_url: &str, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let url = Url::parse(smtp_url).context("email.smtp_url is not a valid URL")?;
        ensure!(url.fragment().is_none(), "email.smtp_url must encode `#` as `%23`");
        let host = url.host_str().context("email.smtp_url has no host")?.trim_matches(['[', ']']);
        let credentials = parse_credentials(&url)?;

        let mut tls_builder = TlsParameters::builder(host.to_owned());
        if let Some(path) = ca_file {
            let context = || format!("cannot load email.smtp_ca_file {}", path.display());
            let pem = fs::read(path).with_context(context)?;
            tls_builder = tls_builder
                .add_root_certificate(Certificate::from_pem(&pem).with_context(context)?);
        }
        let (default_port, tls) = match (url.scheme(), url.query(), credentials.is_some()) {
            ("smtps", None | Some("tls=required" | "tls=opportunistic"), _) => {
                (SUBMISSIONS_PORT, Tls::Wrapper(tls_builder.build()?))
            }
            // An on-path attacker can remove the STARTTLS offer, so credentials make it mandatory.
            ("smtp", Some("tls=required"), _) | ("smtp", Some("tls=opportunistic"), true) => {
                (SUBMISSION_PORT, Tls::Required(tls_builder.build()?))
            }
            ("smtp", None, true) => (SMTP_PORT, Tls::Required(tls_builder.build()?)),
            ("smtp", Some("tls=opportunistic"), false) => {
                (SUBMISSION_PORT, Tls::Opportunistic(tls_builder.build()?))
            }
            // RFC 7435: the alternative is plaintext, so a relay's self-signed certificate is
            // accepted unless `ca_file` is set.
            ("smtp", None, false) => {
                let tls_builder = tls_builder.dangerous_accept_invalid_certs(ca_file.is_none());
                (SMTP_PORT, Tls::Opportunistic(tls_builder.build()?))
            }
            ("smtp", Some("tls=none"), _) => (SMTP_PORT, Tls::None),
            ("smtp", ..) => bail!(
                "the query of email.smtp_url must be tls=required, tls=opportunistic or tls=none"
            ),
            ("smtps", ..) => bail!("email.smtp_url takes no query with the scheme smtps"),
            _ => bail!("the scheme of email.smtp_url must be smtp or smtps"),
        };
        let hello_name = match url.path().trim_matches('/') {
            "" => ClientId::default(),
            name => ClientId::Domain(name.to_owned()),
        };
        let port = url.port().unwrap_or(default_port);
        Ok(Self { host: host.to_owned(), port, tls, credentials, hello_name })
    }
}

fn parse_credentials(url: &Url) -> anyhow::Result<Option<Credentials>> {
    let Some(password) = url.password() else {
        ensure!(url.username().is_empty(), "email.smtp_url has a user name but no password");
        return Ok(None);
    };
    let decode = |text: &str| {
        let decoded = percent_decode_str(text).decode_utf8().map(String::from);
        decoded.context("the credentials in email.smtp_url are not percent-encoded UTF-8")
    };
    Ok(Some(Credentials::new(decode(url.username())?, decode(password)?)))
}
