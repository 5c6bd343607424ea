//! Fills in the templates in `mesh/envoy/`, for a laptop and for a cluster alike.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf, absolute},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context, syntax::SyntaxConfig};
use proto::descriptors;
use tonic::Code;
use url::Url;

use crate::{Caller, MeshConfig, Node, Service, identity::TRUST_DOMAIN};

/// The file to start Envoy with, in the directory given to [`Envoy::write`].
pub const MAIN_FILE: &str = "envoy.yaml";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../envoy/", $name)))),*] };
}

const TEMPLATES: &[(&str, &str)] = files![
    "clusters.yaml",
    "common.yaml",
    "faults.yaml",
    "gateway.yaml",
    "gateway_access.yaml",
    "gateway_errors.yaml",
    "gateway_site.yaml",
    "health_target.lua",
    "json_fields.lua",
    "lost_reply.lua",
    "same_origin.lua",
    "secret.yaml",
    "sidecar.yaml",
    "unsubscribe.lua",
];

/// One Envoy, and its place in the mesh.
pub struct Envoy<'a> {
    pub config: &'a MeshConfig,
    pub role: Role,
    /// Tells it from the other replicas of its node.
    pub instance: String,
    /// Where it takes calls from clients, or from other Envoys.
    pub listen: SocketAddr,
    /// Where it answers health checks without TLS or credentials.
    pub probes: Option<SocketAddr>,
    /// Has `tls.crt`, `tls.key` and `ca.crt`.
    pub identity: PathBuf,
    /// The hosts and ports of a service's sidecars. A name may stand for many.
    pub locate: &'a dyn Fn(Service) -> Vec<(String, u16)>,
}

#[derive(Clone, Copy)]
pub enum Role {
    Gateway,
    /// The service listens on `address`, and sends its own calls to `outbound`.
    Sidecar {
        service: Service,
        address: SocketAddr,
        outbound: SocketAddr,
    },
}

impl Envoy<'_> {
    /// Writes the configuration into `directory`, which must be Envoy's working directory.
    pub fn write(&self, directory: &Path) -> anyhow::Result<()> {
        self.config.check()?;
        fs::create_dir_all(directory)?;
        let templates = self.templates(directory)?;
        let write = |template: &str, file: &str, values: Value| {
            anyhow::Ok(fs::write(
                directory.join(file),
                templates.get_template(template)?.render(values)?,
            )?)
        };
        let write_pair = |name: &str, certificate: &Path, key: &Path| {
            let (certificate, key) = (absolute(certificate)?, absolute(key)?);
            let watched = certificate.parent().map(path);
            let pair =
                context! { name, certificate => path(&certificate), key => path(&key), watched };
            write("secret.yaml", &format!("{name}.yaml"), pair)
        };
        write_pair("identity", &self.identity.join("tls.crt"), &self.identity.join("tls.key"))?;
        let (authority, watched) = (path(&self.identity.join("ca.crt")), path(&self.identity));
        write(
            "secret.yaml",
            "authority.yaml",
            context! { name => "authority", authority, watched },
        )?;

        match self.role {
            Role::Gateway => {
                fs::write(directory.join("descriptors.pb"), descriptors::pool().encode_to_vec())?;
                if let Some(tls) = &self.config.gateway.tls {
                    write_pair("public", &tls.certificate, &tls.key)?;
                }
                let allowed_hosts = self.config.gateway.allowed_hosts.join(" ").to_lowercase();
                let service_names: Vec<_> =
                    Service::running(&self.config.chaos).map(Service::name).collect();
                let names = context! { allowed_hosts, service_names => service_names.join(" ") };
                for script in
                    ["same_origin.lua", "json_fields.lua", "health_target.lua", "unsubscribe.lua"]
                {
                    write(script, script, names.clone())?;
                }
                write("gateway.yaml", MAIN_FILE, self.gateway(directory)?)
            }
            Role::Sidecar { service, address, outbound } => {
                write("lost_reply.lua", "lost_reply.lua", context! {})?;
                write("sidecar.yaml", MAIN_FILE, self.sidecar(service, address, outbound))
            }
        }
    }

    fn gateway(&self, directory: &Path) -> anyhow::Result<Value> {
        let MeshConfig { gateway, access, chaos, telemetry, site } = self.config;
        let jwt = access.jwt.as_ref().map(|jwt| {
            let ca_file =
                (jwt.jwks_url.scheme() == "https").then(|| absolute(&jwt.ca_file)).transpose()?;
            anyhow::Ok(context! {
                issuer => &jwt.issuer,
                audience => &jwt.audience,
                url => jwt.jwks_url.as_str(),
                address => server_of(&jwt.jwks_url),
                ca_file => ca_file.as_deref().map(path),
            })
        });
        Ok(context! {
            services => Service::running(chaos).map(|service| self.describe(service)).collect::<Value>(),
            has_tls => gateway.tls.is_some(),
            asks_credentials => access.required,
            jwt => jwt.transpose()?,
            sample_percent => telemetry.sample_percent,
            site => site.write(directory)?,
        })
    }

    fn sidecar(&self, service: Service, address: SocketAddr, outbound: SocketAddr) -> Value {
        let chaos = &self.config.chaos;
        let faults = (chaos.is_enabled() && Service::BREAKABLE.contains(&service)).then(|| {
            context! {
                source => self.describe(Service::Chaos),
                slow_seconds => chaos.slow_delay.as_secs_f64(),
                error_seconds => chaos.error_delay.as_secs_f64(),
            }
        });
        let callers = Node::all().filter_map(|caller| {
            let paths = caller.may_call(service);
            (!paths.is_empty()).then(|| context! { name => caller.name(), paths })
        });
        context! {
            service => self.describe(service),
            address => socket(address),
            outbound => socket(outbound),
            callers => callers.collect::<Value>(),
            callees => service.callees().iter().map(|callee| self.describe(*callee)).collect::<Value>(),
            faults,
        }
    }

    fn describe(&self, service: Service) -> Value {
        let sidecars = (self.locate)(service);
        context! {
            name => service.name(),
            contract => service.contract(),
            public_paths => service.paths(|method| descriptors::http_rule(method).is_some()),
            streaming_paths => service.paths(|method| method.is_server_streaming()),
            addresses => sidecars.iter().map(|(host, port)| host_and_port(host, *port)).collect::<Value>(),
        }
    }

    fn templates(&self, directory: &Path) -> anyhow::Result<Environment<'static>> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        for (name, template) in TEMPLATES {
            templates.add_template(name, template)?;
        }

        templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
        // Lets the errors that Envoy makes carry a reason, like those of the services.
        templates.add_function("status_details", |code: i32, reason: &str, message: &str| {
            let status = proto::error::status(Code::from_i32(code), reason, message);
            BASE64_STANDARD_NO_PAD.encode(status.details())
        });
        templates.add_global("error_domain", proto::error::DOMAIN);
        templates.add_global("trust_domain", TRUST_DOMAIN);
        templates.add_global("caller_headers", Value::from_iter(Caller::HEADERS));
        templates.add_global("directory", path(&absolute(directory)?));
        templates.add_global("instance", &self.instance);
        templates.add_global("listen", socket(self.listen));
        templates.add_global("probes", self.probes.map(socket));
        templates
            .add_global("collector", self.config.telemetry.otlp_endpoint.as_ref().map(server_of));
        Ok(templates)
    }
}

pub(crate) fn socket(address: SocketAddr) -> Value {
    host_and_port(&address.ip().to_string(), address.port())
}

fn server_of(url: &Url) -> Value {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host_and_port(host, url.port_or_known_default().unwrap_or_default())
}

fn host_and_port(host: &str, port: u16) -> Value {
    context! { host, port, is_name => host.parse::<std::net::IpAddr>().is_err() }
}

fn path(path: &Path) -> String {
    path.display().to_string()
}
