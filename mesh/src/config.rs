use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use anyhow::ensure;
use serde::Deserialize;
use url::{Host, Url};

use crate::{Site, identity::DEFAULT_LIFETIME};

/// Leaves time for a renewal, which is attempted once a second.
const MIN_CERTIFICATE_LIFETIME: Duration = Duration::from_secs(10);

/// The `[server]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// Where the service takes calls from its sidecar.
    pub listen: SocketAddr,
    /// Where its sidecar takes calls for other services.
    pub sidecar: SocketAddr,
    /// Calls past this many at once are refused.
    pub max_in_flight: NonZeroUsize,
    /// The sidecar's certificate, whose expiry the service reports as a metric.
    pub certificate: Option<PathBuf>,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 50051).into(),
            sidecar: (Ipv4Addr::LOCALHOST, 15001).into(),
            max_in_flight: const { NonZeroUsize::new(4_096).unwrap() },
            certificate: None,
        }
    }
}

/// The `[chaos]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChaosConfig {
    /// Unset, it is on in `loyalty up` and off anywhere else.
    pub enabled: Option<bool>,
    /// How long `slow` holds a call.
    #[serde(with = "humantime_serde")]
    pub slow_delay: Duration,
    /// How long `error` takes to refuse one.
    #[serde(with = "humantime_serde")]
    pub error_delay: Duration,
}

impl ChaosConfig {
    pub fn is_enabled(&self) -> bool {
        self.enabled == Some(true)
    }
}

impl Default for ChaosConfig {
    fn default() -> Self {
        Self {
            enabled: None,
            slow_delay: Duration::from_secs(30),
            error_delay: Duration::from_secs(2),
        }
    }
}

/// The `[gateway]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayConfig {
    /// The address to listen on. Any but loopback needs `access.required`.
    pub host: IpAddr,
    /// The names that clients may call it by, besides those of loopback.
    pub allowed_hosts: Vec<String>,
    /// Where the readers of an email reach it, to unsubscribe.
    pub public_url: Option<Url>,
    pub tls: Option<TlsConfig>,
}

/// PEM files, which are read again when they are replaced.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            allowed_hosts: Vec::new(),
            public_url: None,
            tls: None,
        }
    }
}

/// The `[access]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccessConfig {
    /// Whether the gateway asks for credentials.
    pub required: bool,
    pub jwt: Option<JwtConfig>,
    /// How long the certificates that `loyalty up` issues are valid.
    #[serde(with = "humantime_serde")]
    pub certificate_lifetime: Duration,
}

impl Default for AccessConfig {
    fn default() -> Self {
        Self { required: false, jwt: None, certificate_lifetime: DEFAULT_LIFETIME }
    }
}

/// The identity provider whose tokens the gateway takes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JwtConfig {
    pub issuer: String,
    pub audience: String,
    pub jwks_url: Url,
    #[serde(default = "default_roles_claim")]
    pub roles_claim: String,
    /// The authorities that may vouch for `jwks_url`, as Envoy finds them.
    #[serde(default = "default_ca_file")]
    pub ca_file: PathBuf,
}

fn default_roles_claim() -> String {
    "roles".to_owned()
}

fn default_ca_file() -> PathBuf {
    "/etc/ssl/certs/ca-certificates.crt".into()
}

/// The `[dashboard]` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DashboardConfig {
    /// Where a browser finds the Temporal UI.
    pub temporal_ui: Option<Url>,
    /// A Vite server to take the dashboard from, in place of the one that is built in.
    pub dev_server: Option<SocketAddr>,
}

/// The sections that shape the Envoys.
#[derive(Clone, Debug)]
pub struct MeshConfig {
    pub gateway: GatewayConfig,
    pub access: AccessConfig,
    pub chaos: ChaosConfig,
    pub telemetry: telemetry::Config,
    pub site: Site,
}

impl MeshConfig {
    /// Refuses settings that would leave the gateway more open than they look.
    pub fn check(&self) -> anyhow::Result<()> {
        let Self { gateway, access, telemetry, .. } = self;
        ensure!(
            access.required || (gateway.host.is_loopback() && gateway.allowed_hosts.is_empty()),
            "a gateway that can be reached from other machines must ask for credentials: \
             set access.required = true, or leave gateway.host and gateway.allowed_hosts unset"
        );
        ensure!(
            (MIN_CERTIFICATE_LIFETIME..=DEFAULT_LIFETIME).contains(&access.certificate_lifetime),
            "access.certificate_lifetime must be from 10s to 366days"
        );
        for host in &gateway.allowed_hosts {
            let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_[]:".contains(c));
            ensure!(
                is_plain && Host::parse(host).is_ok(),
                "gateway.allowed_hosts: {host:?} is not a host name without a port"
            );
        }
        let is_a_base = |url: &Url| {
            ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none()
        };
        ensure!(
            gateway.public_url.iter().all(is_a_base),
            "gateway.public_url must be like https://loyalty.example.com"
        );
        if let Some(JwtConfig { issuer, audience, jwks_url, .. }) = &access.jwt {
            ensure!(access.required, "access.jwt has no effect unless access.required = true");
            ensure!(
                !issuer.is_empty() && !audience.is_empty(),
                "access.jwt needs an issuer and an audience"
            );
            let is_local = jwks_url.scheme() == "http"
                && matches!(jwks_url.host_str(), Some("localhost" | "127.0.0.1"));
            ensure!(
                jwks_url.scheme() == "https" || is_local,
                "access.jwt.jwks_url must be https, unless it is on loopback"
            );
        }
        let DashboardConfig { temporal_ui, dev_server } = &self.site.config;
        ensure!(
            temporal_ui.iter().all(|url| ["http", "https"].contains(&url.scheme())),
            "dashboard.temporal_ui must begin with http:// or https://"
        );
        ensure!(
            dev_server.is_none() || gateway.host.is_loopback(),
            "dashboard.dev_server shows source files to anyone, so gateway.host must be loopback"
        );
        telemetry.check()
    }
}
