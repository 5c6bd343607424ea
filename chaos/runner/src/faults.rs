//! Follows a schedule: sets faults through the chaos service, kills and pauses processes, cuts
//! links and fails Redis over.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::future::{BoxFuture, join_all};
use proto::chaos::{KillRequest, ListServicesRequest, ResetRequest, SetStateRequest};
use tokio::time::{Instant, sleep, sleep_until};
use tonic::Code;

use crate::{
    experiment::Experiment,
    figures::Figure,
    gateway::Gateway,
    outages::{Store, Target},
    recorder::{RETRY_PAUSE, Recorder},
    recording::FaultKind,
    schedule::{Lane, Step},
    verdict::Expectations,
};

/// Time for the chaos service, Redis and the gateway to come back from the last kill.
const RESET_PATIENCE: Duration = Duration::from_secs(120);

/// The figures that count one kind of fault each.
pub const FAULT_FIGURES: [(Figure, FaultKind); 4] = [
    (Figure::Kills, FaultKind::Kill),
    (Figure::Pauses, FaultKind::Pause),
    (Figure::Cuts, FaultKind::Cut),
    (Figure::Failovers, FaultKind::Failover),
];

/// The processes of a stack on this machine.
pub trait Processes {
    /// As `loyalty status` has them.
    fn names(&self) -> Vec<String>;
    /// With SIGKILL, all at once. Returns whether any was running.
    fn kill(&self, names: &[String]) -> bool;
    /// Sends SIGSTOP. Returns whether any was running.
    fn pause(&self, names: &[String]) -> bool;
    /// Sends SIGCONT.
    fn resume(&self, names: &[String]);
    /// Promotes the Redis replica and returns its name, or `None` if it is not in sync.
    fn fail_over_redis(&self) -> BoxFuture<'static, anyhow::Result<Option<String>>>;
}

pub struct Faults<'a> {
    gateway: Gateway,
    /// Without them only the chaos service can kill, and only the services that it can break.
    processes: Option<&'a dyn Processes>,
    paused_names: RefCell<BTreeSet<String>>,
}

impl<'a> Faults<'a> {
    pub fn new(gateway: Gateway, processes: Option<&'a dyn Processes>) -> Self {
        Self { gateway, processes, paused_names: RefCell::default() }
    }

    /// Refuses a stack that the experiment cannot be done on, before anything is changed.
    pub async fn check_stack(&self, experiment: &Experiment) -> anyhow::Result<()> {
        let listed =
            self.gateway.chaos().list_services(self.gateway.timed(ListServicesRequest {})).await;
        let services = match listed {
            Ok(listed) => listed.into_inner().services,
            Err(status) => match status.code() {
                Code::Unimplemented => bail!(
                    "this stack's chaos service is not enabled, so it is not one to experiment on"
                ),
                Code::Unauthenticated | Code::PermissionDenied => {
                    bail!("{}. Set LOYALTY_API_KEY to an operator's key", status.message())
                }
                _ => bail!("cannot reach the chaos service: {}", status.message()),
            },
        };
        if let Some(broken) = services.iter().find(|service| service.state != "on") {
            bail!(
                "{} is set to {} already, perhaps by another experiment: ChaosService.Reset heals it",
                broken.service,
                broken.state
            );
        }

        for victim in experiment.kills.iter().flat_map(|kill| &kill.processes) {
            match self.processes.map(Processes::names) {
                Some(names) => ensure!(
                    names.iter().any(|name| stands_for(victim, name)),
                    "this stack has no {victim} to kill: choose from sidecar, everything, {}",
                    names.join(", ")
                ),
                None => ensure!(
                    services.iter().any(|service| service.service == *victim),
                    "{victim} can be killed only in a `loyalty up` on this machine: pass --fresh to start one"
                ),
            }
        }
        Ok(())
    }

    /// Refuses an outage that the stack does not support, unless it is optional. An optional one is
    /// reported and removed from `lanes`. If no outage of a kind remains, neither does its bound in
    /// `expect`.
    pub fn remove_unsupported(
        &self,
        experiment: &Experiment,
        lanes: &mut [Lane],
        expect: &mut Expectations,
        recorder: &Recorder,
    ) -> anyhow::Result<()> {
        let is_supported = |target: &Target| !self.select_processes(target, 0).is_empty();
        let (mut scheduled_kinds, mut skipped_kinds) = (Vec::new(), Vec::new());
        for outage in &experiment.outages {
            for target in outage.list_targets() {
                let obstacle = match &target {
                    _ if outage.at >= experiment.duration => "its `at` is after the end of the run",
                    _ if is_supported(&target) => {
                        scheduled_kinds.push(target.get_kind());
                        continue;
                    }
                    Target::Pause(_) => "it needs a process of that name on this machine",
                    Target::Cut(Store::Temporal) => "it needs --fresh",
                    Target::Cut(Store::Redis) | Target::Failover => {
                        "it needs --fresh, with redis.cluster = false"
                    }
                };
                ensure!(outage.optional, "the {target} is not possible on this stack: {obstacle}");
                recorder.show(format_args!("skipping the {target}: {obstacle}"));
                skipped_kinds.push(target.get_kind());
            }
        }
        for lane in lanes {
            lane.retain(|(_, step)| match step {
                Step::BeginOutage { target, .. } | Step::EndOutage { target, .. } => {
                    is_supported(target)
                }
                _ => true,
            });
        }
        for (figure, kind) in FAULT_FIGURES {
            if skipped_kinds.contains(&kind) && !scheduled_kinds.contains(&kind) {
                expect.remove(&figure);
            }
        }
        Ok(())
    }

    /// A step is tried until the next of its lane is due, since what it needs may have been killed.
    pub async fn follow(&self, lanes: &[Lane], start: Instant, end: Instant, recorder: &Recorder) {
        let lanes = lanes.iter().map(async |lane| {
            let next_times = lane.iter().skip(1).map(|(at, _)| start + *at).chain([end]);
            for ((at, step), next) in lane.iter().zip(next_times) {
                sleep_until(start + *at).await;
                while !self.take(step, recorder).await && Instant::now() + RETRY_PAUSE < next {
                    sleep(RETRY_PAUSE).await;
                }
            }
        });
        join_all(lanes).await;
    }

    pub async fn reset(&self) -> anyhow::Result<()> {
        if let Some(processes) = self.processes {
            processes.resume(&Vec::from_iter(self.paused_names.take()));
        }
        let give_up = Instant::now() + RESET_PATIENCE;
        loop {
            let reset = self.gateway.chaos().reset(self.gateway.timed(ResetRequest {})).await;
            if reset.is_ok() || Instant::now() >= give_up {
                let reset =
                    reset.map(drop).map_err(|status| anyhow::anyhow!("{}", status.message()));
                return reset.context("the faults may still be in force: call ChaosService.Reset");
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Returns whether it took effect.
    async fn take(&self, step: &Step, recorder: &Recorder) -> bool {
        let set = async |service: String, state: String, percent| {
            let request = self.gateway.timed(SetStateRequest { service, state, percent });
            self.gateway.chaos().set_state(request).await.ok()
        };
        let taken = match step {
            Step::Break { service, state, percent } => {
                let done =
                    set(service.to_string(), state.to_string(), Some((*percent).into())).await;
                done.map(|_| {
                    recorder.record_fault(format!("{service} {state} {percent}%"), FaultKind::State)
                })
            }
            Step::Heal(service) => {
                let done = set(service.to_string(), "on".to_owned(), None).await;
                done.map(|_| recorder.show(format_args!("  {service} on")))
            }
            Step::Kill { victim, pick } => {
                let killed = self.kill(victim, *pick as usize).await;
                killed.map(|name| recorder.record_fault(format!("kill -9 {name}"), FaultKind::Kill))
            }
            Step::BeginOutage { target, pick } => {
                let description = self.begin_outage(target, *pick as usize, recorder).await;
                description.map(|description| recorder.record_fault(description, target.get_kind()))
            }
            Step::EndOutage { target, pick } => {
                self.end_outage(target, *pick as usize, recorder);
                Some(())
            }
        };
        taken.is_some()
    }

    /// Returns the outage's description, if it took effect.
    async fn begin_outage(
        &self,
        target: &Target,
        pick: usize,
        recorder: &Recorder,
    ) -> Option<String> {
        let processes = self.processes?;
        if *target == Target::Failover {
            let result = processes.fail_over_redis().await;
            let promoted = result.inspect_err(|error| {
                recorder.show(format_args!("the {target} failed: {error:#}"));
            });
            return promoted.ok()?.map(|name| format!("{target}: {name} is the primary"));
        }
        let names = self.select_processes(target, pick);
        self.paused_names.borrow_mut().extend(names.iter().cloned());
        processes.pause(&names).then(|| match (target, &names[..]) {
            (Target::Pause(_), [name]) => Target::Pause(name.clone()).to_string(),
            _ => target.to_string(),
        })
    }

    fn end_outage(&self, target: &Target, pick: usize, recorder: &Recorder) {
        let names = self.select_processes(target, pick);
        self.processes.inspect(|processes| processes.resume(&names));
        self.paused_names.borrow_mut().retain(|name| !names.contains(name));
        recorder.show(format_args!("  end of the {target}"));
    }

    /// Returns the processes that an outage acts on, or none if the stack does not support it. A
    /// link is cut by pausing its proxy: as in a network partition, connections stay open and silent.
    fn select_processes(&self, target: &Target, pick: usize) -> Vec<String> {
        let names = self.processes.map(Processes::names).unwrap_or_default();
        match target {
            Target::Pause(victim) => select_victims(names, victim, pick),
            Target::Cut(store) => select_victims(names, &format!("{store}-proxy"), 0),
            Target::Failover => select_victims(names, "redis-proxy", 0),
        }
    }

    /// Returns what it killed.
    async fn kill(&self, victim: &str, pick: usize) -> Option<String> {
        let Some(processes) = self.processes else {
            let request = self.gateway.timed(KillRequest { service: victim.to_owned() });
            return self.gateway.chaos().kill(request).await.ok().map(|_| victim.to_owned());
        };
        let names = select_victims(processes.names(), victim, pick);
        let name = if victim == EVERYTHING { victim } else { names.first()? };
        processes.kill(&names).then(|| name.to_owned())
    }
}

/// Returns all of `names` for `everything`, and otherwise at most one that `victim` stands for.
fn select_victims(mut names: Vec<String>, victim: &str, pick: usize) -> Vec<String> {
    names.retain(|name| stands_for(victim, name));
    match pick.checked_rem(names.len()) {
        Some(index) if victim != EVERYTHING => vec![names.swap_remove(index)],
        _ => names,
    }
}

const EVERYTHING: &str = "everything";

/// `loyalty` stands for `loyalty-2` too, and `sidecar` for any sidecar.
fn stands_for(victim: &str, name: &str) -> bool {
    let (before, last_word) = name.rsplit_once('-').unwrap_or(("", name));
    let kind = if last_word.parse::<u8>().is_ok() { before } else { last_word };
    [EVERYTHING, name, kind].contains(&victim)
}
