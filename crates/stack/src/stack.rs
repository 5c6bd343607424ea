use std::{fs, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use mesh::{MeshConfig, Service};
use store::Redis;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    DataDir, Manifest, ProcessEntry, certificates,
    plan::{Layer, Plan, Process},
    ports::Ports,
    reaper::Reaper,
    supervisor::{Exit, Supervisor},
};

const HEALTH_LIMIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const LOG_LINES_SHOWN: usize = 10;

pub struct Options {
    pub data_dir: DataDir,
    /// The gateway's. 0 is any that is free.
    pub port: u16,
    /// The user's, which each service reads for itself.
    pub config_files: Vec<PathBuf>,
    /// Without a URL, the stack runs a Redis of its own.
    pub redis: store::Config,
    pub runs_temporal: bool,
    /// Whether that Temporal gets the settings that lower latency, or keeps its defaults.
    pub tunes_temporal: bool,
    pub temporal_namespace: String,
    pub mesh: MeshConfig,
    /// How many of the loyalty service to run.
    pub replicas: u8,
    /// The services that the user runs by hand.
    pub external: Vec<Service>,
    /// For chaos experiments: puts a proxy in front of each store, and gives Redis a replica. A
    /// Redis Cluster gets neither, because its clients connect to each node directly.
    pub has_store_proxies: bool,
}

/// Dropping it kills its processes.
pub struct Stack {
    options: Options,
    unstarted: Vec<Process>,
    redis: store::Config,
    supervisor: Supervisor,
    _ports: Ports,
    _certificate_renewal: AbortOnDropHandle<()>,
}

impl Stack {
    /// Takes the data directory and the ports, and installs what is missing. Starts nothing yet.
    pub fn prepare(options: Options) -> anyhow::Result<Self> {
        options.mesh.check()?;
        let reaper = Reaper::start(options.data_dir.acquire()?)?;
        options.data_dir.upgrade_format("the data directory")?;
        Manifest::forget(&options.data_dir);
        let mut ports = Ports::default();
        let gateway = SocketAddr::new(
            options.mesh.gateway.host,
            ports.claim_for_gateway(options.port)?.port(),
        );
        let plan = Plan::prepare(&options, gateway, &mut ports)?;
        let _certificate_renewal = certificates::issue_and_renew(
            options.data_dir.identities(),
            options.mesh.access.certificate_lifetime,
        )?;
        options.data_dir.register(gateway.port())?;

        let mut manifest = Manifest {
            gateway,
            health: plan.health,
            temporal_ui: plan.temporal_ui,
            processes: [].into(),
        };
        let mut unstarted = Vec::new();
        for process in plan.processes {
            let is_external = options.external.iter().any(|service| service.name() == process.name);
            let external = is_external.then(|| process.command_line()).transpose()?;
            let entry = ProcessEntry {
                service: process.service.map(|service| service.to_string()),
                address: process.address,
                metrics: process.metrics,
                pid: None,
                restarts: 0,
                external,
            };
            manifest.processes.insert(process.name.clone(), entry);
            unstarted.extend((!is_external).then_some(process));
        }
        let supervisor = Supervisor::new(options.data_dir.clone(), manifest, reaper);
        Ok(Self {
            options,
            unstarted,
            redis: plan.redis,
            supervisor,
            _ports: ports,
            _certificate_renewal,
        })
    }

    pub fn manifest(&self) -> Manifest {
        self.supervisor.manifest()
    }

    /// Returns once every service of its own is healthy. Until then, a process that ends is an error.
    pub async fn start(&mut self) -> anyhow::Result<()> {
        self.start_where(|process| process.layer >= Layer::Envoy);
        self.unless_one_exits(wait_for_redis(self.redis.clone(), self.options.redis.url.is_none()))
            .await?;
        self.start_where(|_| true);

        let manifest = self.manifest();
        let own_services = manifest
            .processes
            .iter()
            .filter(|(_, process)| process.service.is_some() && process.external.is_none());
        for (name, process) in own_services {
            let healthy = timeout(HEALTH_LIMIT, async {
                while !manifest.is_healthy(process).await {
                    sleep(POLL_INTERVAL).await;
                }
            });
            if self.unless_one_exits(async { Ok(healthy.await) }).await?.is_err() {
                bail!("{name} is not healthy after a minute. {}", self.log_tail(name));
            }
        }
        Ok(())
    }

    /// Waits until a process ends, and says what happened. It is started again by itself.
    pub async fn next_exit(&mut self) -> anyhow::Result<(String, String)> {
        tokio::select! {
            Some(Exit { name, status }) = self.supervisor.exits.recv() => Ok(match status {
                Ok(status) => (name, format!("ended ({status})")),
                Err(error) => (name, format!("cannot run ({error})")),
            }),
            () = self.supervisor.reaper.killed() => {
                bail!("the shell that cleans up after `loyalty up` was killed: start it again")
            }
        }
    }

    /// Lets each process finish its work.
    pub async fn stop(mut self) {
        self.supervisor.stop().await;
    }

    fn start_where(&mut self, is_due: impl Fn(&Process) -> bool) {
        for process in self.unstarted.extract_if(.., |process| is_due(process)) {
            self.supervisor.start(process);
        }
    }

    async fn unless_one_exits<T>(
        &mut self,
        step: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            done = step => done,
            exit = self.next_exit() => {
                let (name, what) = exit?;
                bail!("{name} {what} while starting. {}", self.log_tail(&name))
            }
        }
    }

    fn log_tail(&self, process: &str) -> String {
        let log = self.options.data_dir.log(process);
        let text = fs::read_to_string(&log).unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n  ");
        format!("{} ends:\n  {tail}", log.display())
    }
}

/// Our own Redis gets as long as it needs to load its data.
async fn wait_for_redis(config: store::Config, is_ours: bool) -> anyhow::Result<()> {
    loop {
        match Redis::connect(&config).await {
            Err(store::Error::Redis(_)) if is_ours => sleep(POLL_INTERVAL).await,
            Err(error @ store::Error::Redis(_)) => {
                return Err(error).context("cannot reach redis.url");
            }
            connected => return Ok(connected.map(drop)?),
        }
    }
}
