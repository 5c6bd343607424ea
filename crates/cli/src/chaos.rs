//! `loyalty chaos`.

use std::{
    fs,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use chaos_runner::{Connection, Experiment, Options, Processes, Recording, Verdict};
use futures::{FutureExt, future::BoxFuture};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use stack::{DataDir, Manifest, RedisPair};
use tempfile::NamedTempFile;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{target::Target, up};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Drive clients while faults follow a schedule, then check that no point was lost or minted
    Run(Run),
    /// Check the recording of a run again
    Check { recording: PathBuf },
    /// List the built-in experiments
    List,
}

#[derive(clap::Args)]
struct Run {
    /// A name from `loyalty chaos list`, or a TOML file
    #[arg(default_value = "storm")]
    experiment: String,
    /// Decides the schedule of faults [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long the clients and faults go on, such as 10m [default: the experiment's]
    #[arg(long, value_name = "D", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Start a stack for this run alone, with the replicas and settings that the experiment asks for
    #[arg(long, conflicts_with = "data_dir")]
    fresh: bool,
    /// The new file to save the recording in [default: a temporary one]
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

pub async fn run(Arguments { action, target }: Arguments) -> anyhow::Result<()> {
    match action {
        Action::Run(run) => {
            let mut experiment = Experiment::load(&run.experiment)?;
            experiment.duration = run.duration.unwrap_or(experiment.duration);
            experiment.validate()?;
            let interrupted = mesh::shutdown::on_signal()?;
            // A terminal that is closed must not leave the faults set.
            let (mut hangup, interrupt) = (signal(SignalKind::hangup())?, interrupted.clone());
            tokio::spawn(async move { hangup.recv().await.map(|()| interrupt.cancel()) });
            match run.fresh {
                true => run.on_fresh_stack(&experiment, target, interrupted).await,
                false => run.on(&experiment, &target, interrupted).await,
            }
        }
        Action::Check { recording: file } => {
            let text =
                fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let recording = serde_json::from_slice(&text).with_context(|| {
                format!("{} is not a recording from `loyalty chaos run`", file.display())
            })?;
            judge(&recording, &file, &target)
        }
        Action::List => {
            let all: Vec<_> = Experiment::built_in().collect::<anyhow::Result<_>>()?;
            let lines: Vec<_> =
                all.iter().map(|it| format!("{:<18}{}", it.name, it.about)).collect();
            let all: Vec<_> =
                all.iter().map(|it| json!({ "name": it.name, "about": it.about })).collect();
            target.print(json!({ "experiments": all }), &lines.join("\n"));
            Ok(())
        }
    }
}

impl Run {
    async fn on(
        &self,
        experiment: &Experiment,
        target: &Target,
        interrupted: CancellationToken,
    ) -> anyhow::Result<()> {
        let draft = self.draft()?;
        let connection = Connection::new(target.gateway().await?);
        let local = target.data_dir().ok().filter(DataDir::is_in_use).map(LocalStack);
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        eprintln!("{} with seed {seed}. {}", experiment.name, experiment.about);
        if !self.fresh && (experiment.stack.replicas > 1 || !experiment.stack.settings.is_empty()) {
            eprintln!(
                "note: this uses the stack as it is. --fresh starts the one that it is meant for"
            );
        }

        let processes = local.as_ref().map(|local| local as &dyn Processes);
        let is_fresh = self.fresh;
        let options = Options { experiment, seed, connection, processes, is_fresh, interrupted };
        let recording = chaos_runner::run(options).await?;
        let mut writer = BufWriter::new(draft.as_file());
        serde_json::to_writer(&mut writer, &recording)?;
        writer.flush()?;
        drop(writer);
        let file = match &self.record {
            Some(file) => draft.persist_noclobber(file).map(|_| file.clone())?,
            None => draft.keep()?.1,
        };
        judge(&recording, &file, target)
    }

    /// The stack's data is deleted, unless its logs may be needed.
    async fn on_fresh_stack(
        &self,
        experiment: &Experiment,
        target: Target,
        interrupted: CancellationToken,
    ) -> anyhow::Result<()> {
        let directory = tempfile::Builder::new().prefix("loyalty-chaos-").tempdir()?;
        let (data, settings) =
            (directory.path().join("data"), directory.path().join("settings.toml"));
        fs::write(&settings, experiment.stack.settings.to_string())?;
        let arguments = up::Arguments::throwaway(data.clone(), settings, experiment);
        let (mut stack, ..) = up::prepare(&arguments)?;
        ensure!(
            ["redis", "temporal"]
                .iter()
                .all(|store| stack.manifest().processes.contains_key(*store)),
            "--fresh runs stores of its own: leave redis.url and temporal.address unset"
        );

        eprintln!("starting a stack in {}", data.display());
        let address = stack.manifest().gateway.to_string();
        let target = Target { address, data_dir: Some(data), ..target };
        let outcome = async {
            interrupted.run_until_cancelled(stack.start()).await.context("interrupted")??;
            self.on(experiment, &target, interrupted.clone()).await
        };
        let outcome = outcome.await;
        stack.stop().await;
        if outcome.is_err() && !interrupted.is_cancelled() {
            eprintln!("the stack's data and logs are kept in {}", directory.keep().display());
        }
        outcome
    }

    /// Made before the run, so that a bad path does not waste one. Only its owner can read it, since
    /// it has voucher codes.
    fn draft(&self) -> anyhow::Result<NamedTempFile> {
        let mut draft = tempfile::Builder::new();
        draft.prefix("loyalty-chaos-").suffix(".json");
        let Some(file) = &self.record else { return Ok(draft.tempfile()?) };
        ensure!(!file.exists(), "{} exists already: give --record another name", file.display());
        let directory = std::path::absolute(file)?.with_file_name("");
        draft.tempfile_in(directory).with_context(|| format!("cannot write {}", file.display()))
    }
}

fn judge(recording: &Recording, file: &Path, target: &Target) -> anyhow::Result<()> {
    let verdict = Verdict::of(recording);
    let mut json = serde_json::to_value(&verdict)?;
    json["recording"] = json!(file);
    target.print(json, &format!("\nThe recording is {}\n\n{verdict}", file.display()));
    ensure!(verdict.passed, "the experiment failed");
    Ok(())
}

struct LocalStack(DataDir);

impl LocalStack {
    /// Those that `loyalty up` runs, with the id of each that is running.
    fn processes(&self) -> impl Iterator<Item = (String, Option<u32>)> {
        let processes = Manifest::read(&self.0).into_iter().flat_map(|stack| stack.processes);
        processes.filter(|(_, it)| it.external.is_none()).map(|(name, it)| (name, it.pid))
    }

    /// Returns whether any of `names` was running.
    fn send_signal(&self, names: &[String], signal: Signal) -> bool {
        let pids =
            self.processes().filter(|(name, _)| names.contains(name)).filter_map(|(_, pid)| pid);
        pids.filter(|pid| kill(Pid::from_raw(*pid as i32), signal).is_ok()).count() > 0
    }
}

impl Processes for LocalStack {
    fn names(&self) -> Vec<String> {
        self.processes().map(|(name, _)| name).collect()
    }

    fn kill(&self, names: &[String]) -> bool {
        self.send_signal(names, Signal::SIGKILL)
    }

    fn pause(&self, names: &[String]) -> bool {
        self.send_signal(names, Signal::SIGSTOP)
    }

    fn resume(&self, names: &[String]) {
        self.send_signal(names, Signal::SIGCONT);
    }

    fn fail_over_redis(&self) -> BoxFuture<'static, anyhow::Result<Option<String>>> {
        let data_dir = self.0.clone();
        // In a task, so that an interrupted run does not leave two primaries.
        let failover = tokio::spawn(async move { RedisPair::load(data_dir)?.fail_over().await });
        async move { failover.await? }.boxed()
    }
}
