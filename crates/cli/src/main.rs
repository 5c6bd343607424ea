//! The `loyalty` binary.

mod audit;
mod backup;
mod chaos;
mod config;
mod demo;
mod export;
mod import;
mod key;
mod local;
mod pod;
mod report;
mod serve;
mod target;
mod up;

use std::{io::Write, path::PathBuf, process::ExitCode};

use clap::{
    CommandFactory, Parser,
    builder::{PossibleValuesParser, TypedValueParser},
};
use mesh::{
    Service,
    identity::{Authority, DEFAULT_LIFETIME},
};
use stack::tools::{self, Tool};
use strum::{VariantArray, VariantNames};

/// A loyalty points platform on gRPC, Envoy, Temporal and Redis.
#[derive(Parser)]
#[command(name = "loyalty", version)]
enum Command {
    /// Run the whole mesh on this machine, until Ctrl-C
    Up(up::Arguments),
    /// Run one service
    Serve(serve::Arguments),
    /// Show the processes of `loyalty up`, with their health and faults
    Status(target::Target),
    /// Show the log of one process of `loyalty up`
    Logs {
        /// A name from `loyalty status`
        #[arg(value_name = "SERVICE")]
        process: String,
        /// Go on showing lines as they come
        #[arg(short, long)]
        follow: bool,
        #[command(flatten)]
        target: target::Target,
    },
    /// Restart one process of `loyalty up`, which picks up a rebuilt binary
    Restart {
        /// A name from `loyalty status`
        #[arg(value_name = "SERVICE")]
        process: String,
        #[command(flatten)]
        target: target::Target,
    },
    /// Compare each member's workflow, ledger, view and vouchers, and fail on any difference
    Audit(audit::Arguments),
    /// Save the Redis and Temporal of a `loyalty up`, running or not, as they are at one instant
    Backup(backup::BackupArguments),
    /// Put a backup into the data directory of a stack that is stopped
    Restore(backup::RestoreArguments),
    /// Bring members and their balances from another system's CSV file
    Import(import::Arguments),
    /// Write all members, or all their ledgers, as CSV
    Export(export::Arguments),
    /// Show the points outstanding, their value, and what moved on each day
    Report(report::Arguments),
    /// Run chaos experiments. LOYALTY_API_KEY is the operator's key to do it with
    Chaos(chaos::Arguments),
    /// Create, list and revoke API keys. LOYALTY_API_KEY is the operator's key to do it with
    Key(key::Arguments),
    /// Write a certificate for the gateway and for each sidecar
    Certs {
        /// Gets a directory for each, with tls.crt, tls.key and ca.crt
        #[arg(value_name = "DIR")]
        directory: PathBuf,
        /// Sign with the authority in this directory, which is created if it does not exist
        /// [default: a new authority, whose key is discarded]
        #[arg(long, value_name = "DIR")]
        authority: Option<PathBuf>,
    },
    /// Write the configuration of one Kubernetes pod's Envoy
    EnvoyConfig(pod::Arguments),
    /// Execute templates for the scenario service, which starts this process itself
    #[command(name = scenario_service::TEMPLATE_WORKER_COMMAND, hide = true)]
    TemplateWorker,
    /// Print the OpenAPI description of the REST routes
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Install tools that are not on PATH, and print the directory that has them
    Tools {
        #[arg(value_parser = PossibleValuesParser::new(Tool::VARIANTS).try_map(|name| name.parse::<Tool>()))]
        tools: Vec<Tool>,
    },
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let done = match Command::parse() {
        Command::Up(arguments) => up::run(arguments).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Status(target) => local::status(&target).await,
        Command::Logs { process, follow, target } => local::logs(&target, &process, follow).await,
        Command::Restart { process, target } => local::restart(&target, &process).await,
        Command::Audit(arguments) => audit::run(arguments).await,
        Command::Backup(arguments) => backup::save(arguments),
        Command::Restore(arguments) => backup::restore(arguments),
        Command::Import(arguments) => import::run(arguments).await,
        Command::Export(arguments) => export::run(arguments).await,
        Command::Report(arguments) => report::run(arguments).await,
        Command::Chaos(arguments) => chaos::run(arguments).await,
        Command::Key(arguments) => key::run(arguments).await,
        Command::Certs { directory, authority } => authority
            .as_deref()
            .map_or_else(Authority::generate, Authority::load_or_generate)
            .and_then(|authority| authority.issue_all(&directory, DEFAULT_LIFETIME)),
        Command::EnvoyConfig(arguments) => pod::write_envoy_config(arguments),
        Command::TemplateWorker => scenario_service::run_template_worker(),
        Command::Openapi => {
            let document = proto::openapi::document();
            writeln!(std::io::stdout(), "{document:#}").map_err(Into::into)
        }
        Command::Completions { shell } => {
            clap_complete::generate(
                shell,
                &mut Command::command(),
                "loyalty",
                &mut std::io::stdout(),
            );
            Ok(())
        }
        Command::Tools { tools } => install(&tools),
    };
    if let Err(error) = &done {
        eprintln!("error: {error:#}");
    }
    if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn install(wanted: &[Tool]) -> anyhow::Result<()> {
    for tool in wanted {
        tool.ensure()?;
    }
    println!("{}", tools::links_dir()?.display());
    Ok(())
}

fn service_parser() -> impl TypedValueParser<Value = Service> {
    PossibleValuesParser::new(Service::VARIANTS.iter().map(|service| service.name()))
        .try_map(|name| name.parse::<Service>())
}
