//! A certificate with a SPIFFE id for each Envoy.

use std::{
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SanType,
};

use crate::Node;

/// What each id starts with. A node's name follows.
pub const TRUST_DOMAIN: &str = "spiffe://loyalty-mesh/";
pub const CERTIFICATE_FILE: &str = "tls.crt";
const KEY_FILE: &str = "tls.key";

pub const DEFAULT_LIFETIME: Duration = Duration::from_hours(366 * 24);
/// Renewal keeps the authority, so it must outlast the deployment.
const AUTHORITY_LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// The mesh's certificate authority. Certificates that it issues at different times trust each
/// other, so Envoys can load renewed ones in any order.
pub struct Authority {
    certificate_pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn generate() -> anyhow::Result<Self> {
        let (params, key) = (create_authority_params(), KeyPair::generate()?);
        let certificate_pem = params.self_signed(&key)?.pem();
        Ok(Self { certificate_pem, issuer: Issuer::new(params, key) })
    }

    /// Reads `tls.crt` and `tls.key` from `directory`. If that does not exist, generates an
    /// authority and saves it there.
    pub fn load_or_generate(directory: &Path) -> anyhow::Result<Self> {
        if !directory.try_exists()? {
            let authority = Self::generate()?;
            write_key_pair(directory, authority.issuer.key(), &authority.certificate_pem)?;
            return Ok(authority);
        }
        let read_file = |name| {
            let file = directory.join(name);
            fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))
        };
        let certificate_pem = read_file(CERTIFICATE_FILE)?;
        let key = KeyPair::from_pem(&read_file(KEY_FILE)?).with_context(|| {
            format!("{} is not a PKCS #8 private key", directory.join(KEY_FILE).display())
        })?;
        Ok(Self { certificate_pem, issuer: Issuer::new(create_authority_params(), key) })
    }

    /// Writes `NAME/tls.crt`, `tls.key` and `ca.crt` for every node, as in a Kubernetes TLS secret.
    pub fn issue_all(&self, directory: &Path, lifetime: Duration) -> anyhow::Result<()> {
        for name in Node::all().map(Node::name) {
            let (mut leaf, key) = (create_params(name, lifetime), KeyPair::generate()?);
            leaf.subject_alt_names = vec![
                SanType::URI(format!("{TRUST_DOMAIN}{name}").try_into()?),
                SanType::DnsName(name.try_into()?),
            ];
            leaf.is_ca = IsCa::ExplicitNoCa;
            leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            leaf.extended_key_usages =
                vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];

            let directory = directory.join(name);
            write_key_pair(&directory, &key, &leaf.signed_by(&key, &self.issuer)?.pem())?;
            replace_file(&directory.join("ca.crt"), &self.certificate_pem)?;
        }
        Ok(())
    }
}

fn create_authority_params() -> CertificateParams {
    let mut params = create_params("Loyalty Mesh", AUTHORITY_LIFETIME);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn create_params(common_name: &str, lifetime: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - CLOCK_SKEW).into();
    params.not_after = (SystemTime::now() + lifetime).into();
    params
}

/// Between the two renames the files do not match, and Envoy keeps the pair that it has.
fn write_key_pair(directory: &Path, key: &KeyPair, certificate_pem: &str) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    replace_file(&directory.join(KEY_FILE), &key.serialize_pem())?;
    replace_file(&directory.join(CERTIFICATE_FILE), certificate_pem)
}

/// Envoy reloads a directory's files when one is renamed into it.
fn replace_file(file: &Path, contents: &str) -> io::Result<()> {
    let temporary_file = file.with_added_extension("new");
    let mut options = fs::File::options();
    let mode = if file.ends_with(KEY_FILE) { 0o600 } else { 0o644 };
    options.write(true).create(true).truncate(true).mode(mode);
    options.open(&temporary_file)?.write_all(contents.as_bytes())?;
    fs::rename(temporary_file, file)
}
