use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
use temporalio_client::{
    ClientTlsOptions, ConnectionOptions, GrpcCompression, RetryOptions, TlsOptions, Url,
};

use crate::{Error, Retry, Tuning};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Where Temporal is, and how to call it.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The frontend's `host:port`.
    pub address: Option<String>,
    pub namespace: String,
    /// As for Temporal Cloud. It turns TLS on.
    pub api_key: Option<String>,
    pub tls: Option<Tls>,
    pub retry: BTreeMap<Retry, Tuning>,
}

/// PEM files. With none, the server is checked against the system's authorities.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub ca_file: Option<PathBuf>,
    /// With `key`, for mutual TLS.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The name in the server's certificate, if it is not the host of `address`.
    pub server_name: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: None,
            namespace: "default".to_owned(),
            api_key: None,
            tls: None,
            retry: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn at(address: impl ToString) -> Self {
        Self { address: Some(address.to_string()), ..Self::default() }
    }

    pub(crate) fn connection(&self) -> Result<ConnectionOptions, Error> {
        let tls = self.tls.clone().or_else(|| self.api_key.as_ref().map(|_| Tls::default()));
        let scheme = if tls.is_some() { "https" } else { "http" };
        let target = self
            .address
            .as_ref()
            .and_then(|address| Url::parse(&format!("{scheme}://{address}")).ok());
        let Some(target) = target.filter(|target| target.path() == "/") else {
            return Err(Error::Config("set temporal.address to Temporal's HOST:PORT".to_owned()));
        };
        Ok(ConnectionOptions::new(target)
            .connect_timeout(CONNECT_TIMEOUT)
            // Gzip is the default, and costs more processor time than small payloads save.
            .grpc_compression(GrpcCompression::None)
            .retry_options(RetryOptions::builder().max_interval(Duration::from_secs(1)).build())
            .maybe_tls_options(tls.map(Tls::load).transpose()?)
            .maybe_api_key(self.api_key.clone())
            .build())
    }
}

impl Tls {
    fn load(self) -> Result<TlsOptions, Error> {
        let read = |file: &Path| {
            fs::read(file)
                .map_err(|error| Error::Config(format!("cannot read {}: {error}", file.display())))
        };
        let identity = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => Some(
                ClientTlsOptions::builder()
                    .client_cert(read(certificate)?)
                    .client_private_key(read(key)?)
                    .build(),
            ),
            (None, None) => None,
            _ => {
                return Err(Error::Config(
                    "temporal.tls needs both a certificate and a key, or neither".to_owned(),
                ));
            }
        };
        Ok(TlsOptions::builder()
            .maybe_server_root_ca_cert(self.ca_file.as_deref().map(read).transpose()?)
            .maybe_domain(self.server_name)
            .maybe_client_tls_options(identity)
            .build())
    }
}
