//! `loyalty up`.

use std::path::PathBuf;

use chaos_runner::Experiment;
use mesh::{MeshConfig, Service};
use stack::{DataDir, Manifest, Options, Stack};
use tokio::time::Instant;

use crate::{config::Config, demo, key, local};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where data and logs are kept [default: loyalty-mesh in the user's data directory]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The gateway's port. 0 picks a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// A TOML file of settings. A later one overrides an earlier one
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// How many replicas of the loyalty service to run, each with its own sidecar
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=9))]
    replicas: u8,
    /// Add sample members
    #[arg(long, conflicts_with = "external")]
    demo: bool,
    /// Do not start this service, but print the command that runs it by hand
    #[arg(long, value_name = "SERVICE", value_parser = crate::service_parser())]
    external: Vec<Service>,
    /// Run Temporal with its default dynamic configuration, as a cluster or Temporal Cloud has it
    #[arg(long)]
    default_temporal_settings: bool,
    #[arg(skip)]
    has_store_proxies: bool,
}

impl Arguments {
    /// For a stack on any free port.
    pub fn throwaway(data_dir: PathBuf, config: PathBuf, experiment: &Experiment) -> Self {
        let (data_dir, config) = (Some(data_dir), vec![config]);
        Self {
            data_dir,
            port: 0,
            config,
            replicas: experiment.stack.replicas,
            demo: false,
            external: Vec::new(),
            default_temporal_settings: false,
            has_store_proxies: experiment.requires_store_proxies(),
        }
    }
}

/// Starts nothing yet.
pub fn prepare(arguments: &Arguments) -> anyhow::Result<(Stack, DataDir, MeshConfig)> {
    let mut config = Config::load(&arguments.config)?;
    config.chaos.enabled.get_or_insert(true);
    let mesh = config.mesh();
    let Config { redis, temporal, .. } = config;
    let data_dir = DataDir::new(arguments.data_dir.as_deref())?;
    let stack = Stack::prepare(Options {
        data_dir: data_dir.clone(),
        port: arguments.port,
        config_files: arguments.config.clone(),
        redis,
        runs_temporal: temporal.address.is_none(),
        tunes_temporal: !arguments.default_temporal_settings,
        temporal_namespace: temporal.namespace,
        mesh: mesh.clone(),
        replicas: arguments.replicas,
        external: arguments.external.clone(),
        has_store_proxies: arguments.has_store_proxies,
    })?;
    Ok((stack, data_dir, mesh))
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (mut stack, data_dir, mesh) = prepare(&arguments)?;
    let interrupted = mesh::shutdown::on_signal()?;
    let ended = interrupted
        .run_until_cancelled(operate(&mut stack, &data_dir, &mesh, arguments.demo))
        .await;
    if ended.is_none() {
        eprintln!("stopping");
    }
    stack.stop().await;
    ended.unwrap_or(Ok(()))
}

/// Returns only if the stack does not come up, or cannot go on.
async fn operate(
    stack: &mut Stack,
    data_dir: &DataDir,
    mesh: &MeshConfig,
    with_demo: bool,
) -> anyhow::Result<()> {
    let started = Instant::now();
    stack.start().await?;
    let manifest = stack.manifest();
    for (service, fault) in local::faults(&manifest).await {
        println!("note: {service} is still set to {fault}: ChaosService.Reset heals it");
    }
    if with_demo {
        demo::add_members(&manifest).await?;
    }
    let needs_first_key = mesh.access.required && !key::exists(&manifest).await;
    describe(&manifest, mesh, data_dir);
    suggest(&manifest, mesh, needs_first_key, with_demo);
    println!(
        "ready on localhost:{} in {:.1} s. Ctrl-C stops it.",
        manifest.gateway.port(),
        started.elapsed().as_secs_f32()
    );

    loop {
        let (name, what) = stack.next_exit().await?;
        eprintln!("{name} {what}: starting it again");
    }
}

fn describe(manifest: &Manifest, mesh: &MeshConfig, data_dir: &DataDir) {
    let gateway = format!("localhost:{}", manifest.gateway.port());
    let scheme = if mesh.gateway.tls.is_some() { "https" } else { "http" };
    println!("dashboard    {scheme}://{gateway}");
    println!("gateway      {gateway} (gRPC, gRPC-Web, and REST under /api/)");
    if let Some(ui) = manifest.temporal_ui {
        println!("Temporal UI  http://localhost:{}", ui.port());
    }
    for (label, name) in [("Temporal", "temporal"), ("Redis", "redis")] {
        let own = manifest.processes.get(name).map(|process| process.address.to_string());
        println!("{label:<13}{}", own.as_deref().unwrap_or("as configured"));
    }
    println!("data         {}", data_dir.path().display());

    for (name, process) in &manifest.processes {
        if let Some(command) = &process.external {
            println!("\nRun {name} yourself:\n  {command}");
        }
    }
}

fn suggest(manifest: &Manifest, mesh: &MeshConfig, needs_first_key: bool, with_demo: bool) {
    let gateway = format!("localhost:{}", manifest.gateway.port());
    let (request, method) = match with_demo {
        true => (r#"{"customer_id": "demo-ada"}"#, "loyalty.v1.LoyaltyService/GetBalance"),
        false => (
            r#"{"customer_id": "ann", "name": "Ann", "email": "ann@example.com"}"#,
            "customer.v1.CustomerService/CreateCustomer",
        ),
    };
    println!("\nTry:");
    let (options, scheme) =
        if mesh.gateway.tls.is_some() { ("-insecure", "https://") } else { ("-plaintext", "") };
    let mut options = options.to_owned();
    if needs_first_key {
        println!(
            "  export LOYALTY_API_KEY=$(loyalty key create --name first --role operator --address {scheme}{gateway})"
        );
    }
    if mesh.access.required {
        options += r#" -H "authorization: Bearer $LOYALTY_API_KEY""#;
    }
    println!("  grpcurl {options} -d '{request}' {gateway} loyaltymesh.{method}\n");
}
