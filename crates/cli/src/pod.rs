//! `loyalty envoy-config`: what a pod's init container runs. `k8s/` relies on these ports and paths.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use mesh::{
    Node,
    envoy::{Envoy, Role},
};

use crate::config::Config;

const GATEWAY_PORT: u16 = 8080;
const INBOUND_PORT: u16 = 15006;
const PROBE_PORT: u16 = 15021;

#[derive(clap::Args)]
pub struct Arguments {
    /// A service, or `gateway`
    node: Node,
    /// Where to write it. Run Envoy there, with `--config-path envoy.yaml`
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A TOML file of settings. A later one overrides an earlier one
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Where Envoy finds tls.crt, tls.key and ca.crt
    #[arg(long, value_name = "DIR", default_value = "/etc/loyalty/identity")]
    identity: PathBuf,
    #[arg(long, env = "POD_NAME")]
    pod: String,
    /// Each service is a headless Service of its own name in there
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: String,
}

pub fn write_envoy_config(arguments: Arguments) -> anyhow::Result<()> {
    let config = Config::load(&arguments.config)?;
    let everywhere = |port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
    let (role, listen) = match arguments.node {
        Node::Gateway => (Role::Gateway, (config.gateway.host, GATEWAY_PORT).into()),
        Node::Service(service) => {
            let (address, outbound) = (config.server.listen, config.server.sidecar);
            (Role::Sidecar { service, address, outbound }, everywhere(INBOUND_PORT))
        }
    };
    let envoy = Envoy {
        config: &config.mesh(),
        role,
        instance: arguments.pod,
        listen,
        probes: Some(everywhere(PROBE_PORT)),
        identity: arguments.identity,
        locate: &|service| {
            vec![(format!("{service}.{}.svc.cluster.local", arguments.namespace), INBOUND_PORT)]
        },
    };
    envoy.write(&arguments.out)
}
