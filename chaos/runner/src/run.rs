//! One experiment, from start to end.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Connection, Experiment, Processes, Recording,
    clients::Clients,
    faults::Faults,
    fixtures::Fixtures,
    gateway::Gateway,
    recorder::{Caller, Recorder},
    schedule, settle,
};

/// For the runner's own calls. The clients have the experiment's.
const DEADLINE: Duration = Duration::from_secs(15);
const PREPARE_TIMEOUT: Duration = Duration::from_secs(300);
/// About this many lines of counts make a timeline.
const LINES: u64 = 60;

pub struct Options<'a> {
    pub experiment: &'a Experiment,
    pub seed: u64,
    pub connection: Connection,
    /// If the stack is on this machine.
    pub processes: Option<&'a dyn Processes>,
    /// Whether the stack was started for this run, so that its programme may be changed.
    pub is_fresh: bool,
    /// Ends the run early, with an error.
    pub interrupted: CancellationToken,
}

/// Shows the timeline on standard error. However it ends, it resets the faults that it may have set,
/// and deletes the rewards and the scenario that it may have created.
pub async fn run(options: Options<'_>) -> anyhow::Result<Recording> {
    let gateway = Gateway { connection: options.connection.clone(), deadline: DEADLINE };
    let fixtures = Fixtures::new(gateway.clone());
    let outcome = record_experiment(options, gateway, &fixtures).await;
    let deletion_error = fixtures.delete().await.err().map(|error| format!("{error:#}"));
    match (outcome, deletion_error) {
        (Ok(mut recording), deletion_error) => {
            recording.runner_errors.extend(deletion_error);
            Ok(recording)
        }
        (Err(error), Some(deletion_error)) => Err(error.context(deletion_error)),
        (Err(error), None) => Err(error),
    }
}

async fn record_experiment(
    options: Options<'_>,
    gateway: Gateway,
    fixtures: &Fixtures,
) -> anyhow::Result<Recording> {
    let Options { experiment, seed, processes, is_fresh, interrupted, .. } = options;
    let faults = Faults::new(gateway.clone(), processes);
    let (recorder, started_at) = (Recorder::start(), SystemTime::now());
    let runner = Caller { recorder: &recorder, gateway: gateway.clone(), is_client: false };

    let mut lanes = schedule::lanes(experiment, seed);
    let mut expect = experiment.expect.clone();
    let prepare = async {
        faults.check_stack(experiment).await?;
        faults.remove_unsupported(experiment, &mut lanes, &mut expect, &recorder)?;
        let setup = fixtures.create(experiment, is_fresh, &recorder).await?;
        let clients = Clients::new(experiment, &fixtures.prefix, setup);
        recorder.show(format_args!("enrolling {} members", experiment.members));
        timeout(PREPARE_TIMEOUT, clients.prepare(&runner))
            .await
            .context("cannot enrol members: see `loyalty status`")??;
        anyhow::Ok(clients)
    };
    let clients = interrupted.run_until_cancelled(prepare).await.context("interrupted")??;

    let start = Instant::now();
    let end = start + experiment.duration;
    let gateway = Gateway { deadline: experiment.deadline, ..gateway.clone() };
    let client = Caller { recorder: &recorder, gateway, is_client: true };
    recorder.show(format_args!("{} clients begin", experiment.clients));
    let work = async {
        tokio::join!(biased; faults.follow(&lanes, start, end, &recorder), clients.run(&client, seed, end))
    };
    let line_interval = Duration::from_secs((experiment.duration.as_secs() / LINES).clamp(1, 10));
    tokio::select! {
        _ = work => {}
        () = recorder.show_counts(line_interval) => {}
        () = interrupted.cancelled() => {}
    }

    recorder.show("resetting the faults");
    let mut runner_errors = Vec::new();
    match faults.reset().await {
        Err(error) if interrupted.is_cancelled() => return Err(error),
        // The recording is still needed to find the cause.
        Err(error) => runner_errors.push(format!("{error:#}")),
        Ok(()) => {}
    }
    let rules = clients.into_rules();
    let settled = async {
        recorder.show(format_args!(
            "waiting for {} members to settle",
            recorder.members.borrow().len()
        ));
        let remaining_stock = settle::settle_members(&runner, &rules).await;
        recorder.show("checking");
        remaining_stock
    };
    let remaining_stock = interrupted
        .run_until_cancelled(settled)
        .await
        .context("interrupted. The faults have been reset")?;
    Ok(Recording {
        experiment: experiment.name.clone(),
        seed,
        expect,
        rules,
        faults: recorder.faults.take(),
        members: recorder.members.take(),
        started_at: Some(started_at),
        remaining_stock,
        runner_errors,
    })
}
