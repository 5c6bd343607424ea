//! Which processes make up a stack, and how each is started.

use std::{collections::BTreeMap, env, ffi::OsString, fs, net::SocketAddr, path::PathBuf};

use mesh::{
    Node, Service,
    envoy::{self, Envoy, Role},
    identity,
};

use crate::{Options, failover, ports::Ports, redis_nodes, store_proxy, tools::Tool};

const TEMPORAL_UI_PORT: u16 = 8233;

/// Temporal's defaults suit a shared cluster. These suit one that serves one application.
const TEMPORAL_SETTINGS: [&str; 9] = [
    // Otherwise a task can go to a worker that has just stopped, and wait 10 s for it.
    "frontend.enableCancelWorkerPollsOnShutdown=true",
    // Hands an activity straight back to the worker that scheduled it.
    "system.enableActivityEagerExecution=true",
    // At the default of 20 a second, each step of a workflow waits up to 50 ms.
    "history.transferProcessorMaxPollRPS=1000",
    "history.timerProcessorMaxPollRPS=1000",
    // The services shed load. A rate limit here would only add a second's backoff to a call.
    "frontend.rps=100000",
    "frontend.namespaceRPS=100000",
    "matching.rps=100000",
    "history.rps=100000",
    // A busy member continues as new within a second of the last time, and must not be paused.
    "history.workflowIdReuseMinimalInterval=\"0s\"",
];

/// The order in which processes stop: each before those that it needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Scenario,
    Loyalty,
    Service,
    Envoy,
    Store,
}

pub struct Process {
    pub name: String,
    /// The service that it is a replica of.
    pub service: Option<Service>,
    pub layer: Layer,
    pub address: SocketAddr,
    pub metrics: Option<SocketAddr>,
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
}

pub struct Plan {
    pub health: SocketAddr,
    pub processes: Vec<Process>,
    pub temporal_ui: Option<SocketAddr>,
    pub redis: store::Config,
}

/// Where each replica of each service takes calls from other Envoys.
type Sidecars = BTreeMap<Service, Vec<SocketAddr>>;

macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { vec![$(OsString::from($argument)),*] };
}

impl Plan {
    /// Finds the tools, claims the ports and writes the configuration files.
    pub fn prepare(
        options: &Options,
        gateway: SocketAddr,
        ports: &mut Ports,
    ) -> anyhow::Result<Self> {
        let mut plan = Self {
            health: ports.claim_any()?,
            processes: Vec::new(),
            temporal_ui: None,
            redis: options.redis.clone(),
        };
        // What the services are told on top of the user's configuration, which is never copied.
        let mut wiring = toml::toml! { [chaos] enabled = (options.mesh.chaos.is_enabled()) };

        if options.mesh.gateway.public_url.is_none() && gateway.ip().is_loopback() {
            let scheme = if options.mesh.gateway.tls.is_some() { "https" } else { "http" };
            let url = format!("{scheme}://localhost:{}", gateway.port());
            wiring.extend(toml::toml! { [gateway] public_url = url });
        }
        if options.redis.url.is_none() {
            let url = plan.add_redis(options, ports)?;
            wiring.extend(toml::toml! { [redis] url = (url.as_str()) });
            plan.redis.url = Some(url);
        }
        if options.runs_temporal {
            let mut address = plan.add_temporal(options, ports)?;
            if options.has_store_proxies {
                address = plan.add_store_proxy(options, "temporal", address, ports)?;
            }
            let address = address.to_string();
            wiring.extend(toml::toml! { [temporal] address = address });
        }

        let mut sidecars = Sidecars::new();
        for service in Service::running(&options.mesh.chaos) {
            let replicas = if service == Service::Loyalty { options.replicas } else { 1 };
            let addresses = (0..replicas).map(|_| ports.claim_any());
            sidecars.insert(service, addresses.collect::<anyhow::Result<_>>()?);
        }
        for (service, addresses) in &sidecars {
            for (number, inbound) in (1..).zip(addresses) {
                let name = numbered(service.name(), number);
                let role = plan.add_service(options, *service, &name, wiring.clone(), ports)?;
                plan.add_envoy(options, role, format!("{name}-sidecar"), *inbound, &sidecars)?;
            }
        }
        plan.add_envoy(options, Role::Gateway, "gateway".to_owned(), gateway, &sidecars)?;
        Ok(plan)
    }

    /// Returns its URL.
    fn add_redis(&mut self, options: &Options, ports: &mut Ports) -> anyhow::Result<String> {
        let mut nodes = redis_nodes::prepare(&options.data_dir, options.redis.cluster, ports)?;
        let mut addresses: Vec<_> = nodes.iter().map(|node| node.address).collect();
        if options.has_store_proxies && !options.redis.cluster {
            let replica = failover::prepare_replica(&options.data_dir, &mut nodes[0], ports)?;
            nodes.push(replica);
            addresses = vec![self.add_store_proxy(options, "redis", addresses[0], ports)?];
        }
        let urls: Vec<_> = addresses.iter().map(|address| format!("redis://{address}")).collect();
        for (number, node) in (1..).zip(nodes) {
            self.processes.push(Process {
                name: numbered("redis", number),
                service: None,
                layer: Layer::Store,
                address: node.address,
                metrics: None,
                program: Tool::RedisServer.ensure()?,
                arguments: node.arguments,
                directory: node.directory,
            });
        }
        Ok(urls.join(","))
    }

    /// Returns the proxy's address.
    fn add_store_proxy(
        &mut self,
        options: &Options,
        store: &str,
        upstream: SocketAddr,
        ports: &mut Ports,
    ) -> anyhow::Result<SocketAddr> {
        let address = ports.claim_any()?;
        let directory = store_proxy::write_config(&options.data_dir, store, address, upstream)?;
        self.add_envoy_process(store_proxy::get_name(store), Layer::Store, address, directory)?;
        Ok(address)
    }

    fn add_temporal(&mut self, options: &Options, ports: &mut Ports) -> anyhow::Result<SocketAddr> {
        let (address, metrics) = (ports.claim_any()?, ports.claim_any()?);
        let ui = ports.claim(TEMPORAL_UI_PORT).or_else(|_| ports.claim_any())?;
        let mut arguments = arguments![
            "server",
            "start-dev",
            format!("--ip={}", address.ip()),
            format!("--port={}", address.port()),
            format!("--ui-port={}", ui.port()),
            format!("--metrics-port={}", metrics.port()),
            format!("--namespace={}", options.temporal_namespace),
            "--db-filename=temporal.db",
            "--sqlite-pragma=journal_mode=WAL",
            "--sqlite-pragma=synchronous=FULL",
            // The check calls Temporal's makers, and has no effect on workflows.
            "--dynamic-config-value=frontend.enableServerVersionCheck=false",
        ];
        if options.tunes_temporal {
            arguments.extend(
                TEMPORAL_SETTINGS.map(|setting| format!("--dynamic-config-value={setting}").into()),
            );
        }
        self.temporal_ui = Some(ui);
        self.processes.push(Process {
            name: "temporal".to_owned(),
            service: None,
            layer: Layer::Store,
            address,
            metrics: Some(metrics),
            program: Tool::Temporal.ensure()?,
            arguments,
            directory: options.data_dir.temporal(),
        });
        Ok(address)
    }

    /// Returns the role of its sidecar.
    fn add_service(
        &mut self,
        options: &Options,
        service: Service,
        name: &str,
        mut wiring: toml::Table,
        ports: &mut Ports,
    ) -> anyhow::Result<Role> {
        let (address, outbound, metrics) =
            (ports.claim_any()?, ports.claim_any()?, ports.claim_any()?);
        let [listen, sidecar, metrics_listen] =
            [address, outbound, metrics].map(|address| address.to_string());
        let identity_directory = options.data_dir.identities().join(service.name());
        let certificate = identity_directory.join(identity::CERTIFICATE_FILE).display().to_string();
        wiring.extend(
            toml::toml! { [server] listen = listen sidecar = sidecar certificate = certificate },
        );
        wiring.extend(toml::toml! { [telemetry] metrics_listen = metrics_listen });
        let wiring_file = options.data_dir.run().join(format!("{name}.toml"));
        fs::write(&wiring_file, wiring.to_string())?;

        let mut arguments = arguments!["serve", service.name()];
        for file in options.config_files.iter().chain([&wiring_file]) {
            arguments.extend(arguments!["--config", std::path::absolute(file)?]);
        }
        self.processes.push(Process {
            name: name.to_owned(),
            service: Some(service),
            layer: match service {
                Service::Scenario => Layer::Scenario,
                Service::Loyalty => Layer::Loyalty,
                _ => Layer::Service,
            },
            address,
            metrics: Some(metrics),
            program: env::current_exe()?,
            arguments,
            directory: options.data_dir.run(),
        });
        Ok(Role::Sidecar { service, address, outbound })
    }

    fn add_envoy(
        &mut self,
        options: &Options,
        role: Role,
        name: String,
        listen: SocketAddr,
        sidecars: &Sidecars,
    ) -> anyhow::Result<()> {
        let (node, probes) = match role {
            Role::Gateway => (Node::Gateway, Some(self.health)),
            Role::Sidecar { service, .. } => (Node::Service(service), None),
        };
        let (identity, directory) =
            (options.data_dir.identities().join(node.name()), options.data_dir.run().join(&name));
        let locate = &|service| {
            sidecars[&service].iter().map(|at| (at.ip().to_string(), at.port())).collect()
        };
        let mut config = options.mesh.clone();
        if let Some(ui) = self.temporal_ui {
            let own = format!("http://localhost:{}", ui.port()).parse()?;
            config.site.config.temporal_ui.get_or_insert(own);
        }
        Envoy { config: &config, role, instance: name.clone(), listen, probes, identity, locate }
            .write(&directory)?;
        self.add_envoy_process(name, Layer::Envoy, listen, directory)
    }

    fn add_envoy_process(
        &mut self,
        name: String,
        layer: Layer,
        address: SocketAddr,
        directory: PathBuf,
    ) -> anyhow::Result<()> {
        self.processes.push(Process {
            name,
            service: None,
            layer,
            address,
            metrics: None,
            program: Tool::Envoy.ensure()?,
            arguments: arguments![
                "--config-path",
                envoy::MAIN_FILE,
                "--disable-hot-restart",
                "--concurrency",
                "1",
                "--log-level",
                "warn"
            ],
            directory,
        });
        Ok(())
    }
}

/// The first of its kind has the plain name.
fn numbered(kind: &str, number: u8) -> String {
    if number == 1 { kind.to_owned() } else { format!("{kind}-{number}") }
}

impl Process {
    /// For a shell.
    pub fn command_line(&self) -> anyhow::Result<String> {
        let words =
            [self.program.as_os_str()].into_iter().chain(self.arguments.iter().map(AsRef::as_ref));
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        Ok(shlex::try_join(words.iter().map(AsRef::as_ref))?)
    }
}
