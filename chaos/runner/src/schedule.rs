//! When each fault comes. The same experiment and seed give the same schedule.

use std::{collections::BTreeMap, iter, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    experiment::{Experiment, Service, State},
    outages::{Outage, Target},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Break {
        service: Service,
        state: State,
        percent: u8,
    },
    Heal(Service),
    /// `pick` chooses among the processes that `victim` stands for.
    Kill {
        victim: String,
        pick: u32,
    },
    /// `pick` chooses among the processes that a paused `target` stands for.
    BeginOutage {
        target: Target,
        pick: u32,
    },
    EndOutage {
        target: Target,
        pick: u32,
    },
}

/// Steps in order of time, which must not overtake each other.
pub type Lane = Vec<(Duration, Step)>;

/// A lane for each service's faults, and one for each `[[kill]]` and `[[outage]]`.
pub fn lanes(experiment: &Experiment, seed: u64) -> Vec<Lane> {
    let (rng, duration) = (&mut StdRng::seed_from_u64(seed), experiment.duration);
    let mut by_service = BTreeMap::<_, Vec<_>>::new();
    for fault in &experiment.faults {
        let pairs =
            fault.services.iter().flat_map(|service| iter::repeat(service).zip(&fault.states));
        for (at, (&service, &state)) in deal(pairs.collect(), fault.at, fault.every, duration, rng)
        {
            let percent = fault.percents[rng.random_range(..fault.percents.len())];
            let step = Step::Break { service, state, percent };
            by_service.entry(service).or_default().push((at, step, fault.lasts));
        }
    }

    let mut lanes = Vec::new();
    for (service, mut faults) in by_service {
        faults.sort_by_key(|(at, ..)| *at);
        let next_starts = faults.iter().skip(1).map(|(at, ..)| *at).chain([duration]);
        let steps = faults.iter().zip(next_starts).flat_map(|((at, step, lasts), next)| {
            // A service has one fault at a time, so the next one ends this one.
            let end = lasts.map(|lasts| at.saturating_add(lasts)).filter(|end| *end < next);
            iter::once((*at, step.clone())).chain(end.map(|end| (end, Step::Heal(service))))
        });
        lanes.push(steps.collect());
    }
    for kill in &experiment.kills {
        let victims = deal(kill.processes.clone(), kill.at, kill.every, duration, rng).into_iter();
        let steps = victims.map(|(at, victim)| (at, Step::Kill { victim, pick: rng.random() }));
        lanes.push(steps.collect());
    }
    for outage in &experiment.outages {
        lanes.push(schedule_outage(outage, duration, rng));
    }
    lanes
}

/// Every pause and cut ends by `duration`.
fn schedule_outage(outage: &Outage, duration: Duration, rng: &mut StdRng) -> Lane {
    let mut lane = Lane::new();
    let starts = deal(outage.list_targets(), outage.at, outage.every, duration, rng);
    for (at, target) in starts.into_iter().filter(|(at, _)| *at < duration) {
        let pick = rng.random();
        lane.push((at, Step::BeginOutage { target: target.clone(), pick }));
        if target != Target::Failover {
            let end = outage.lasts.map_or(duration, |lasts| at.saturating_add(lasts).min(duration));
            lane.push((end, Step::EndOutage { target, pick }));
        }
    }
    lane.sort_by_key(|(at, _)| *at);
    lane
}

/// Without `every`, all of `cards` come at once. With it they come one at a time, as from a shuffled
/// pack, so that none comes twice before all have come.
fn deal<T: Clone>(
    cards: Vec<T>,
    at: Duration,
    every: Option<Duration>,
    until: Duration,
    rng: &mut StdRng,
) -> Vec<(Duration, T)> {
    let Some(every) = every else { return iter::repeat(at).zip(cards).collect() };
    let packs = iter::repeat_with(|| {
        let mut pack = cards.clone();
        pack.shuffle(rng);
        pack
    });
    let times = iter::successors(Some(at), |at| at.checked_add(every));
    times.take_while(|at| *at < until).zip(packs.flatten()).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_seed_decides_the_storm_and_a_minute_of_it_has_every_fault_and_victim() {
        let storm = Experiment::load("storm").unwrap();
        assert_eq!(lanes(&storm, 1), lanes(&storm, 1));
        assert_ne!(lanes(&storm, 1), lanes(&storm, 2));

        let (mut faults, mut victims) = (BTreeSet::new(), BTreeSet::new());
        for (_, step) in lanes(&storm, 1).concat() {
            match step {
                Step::Break { service, state, .. } => _ = faults.insert((service, state)),
                Step::Kill { victim, .. } => _ = victims.insert(victim),
                Step::Heal(_) | Step::BeginOutage { .. } | Step::EndOutage { .. } => {}
            }
        }
        assert_eq!((faults.len(), victims.len()), (16, 12));
    }

    #[test]
    fn a_minute_of_storm_has_each_kind_of_outage_and_ends_every_pause_and_cut() {
        let storm = Experiment::load("storm").unwrap();
        let (mut started, mut open) = (BTreeSet::new(), BTreeSet::new());
        for (at, step) in lanes(&storm, 1).concat() {
            assert!(at <= storm.duration);
            match step {
                Step::BeginOutage { target, .. } => {
                    started.insert(target.to_string());
                    open.insert(target.to_string());
                }
                Step::EndOutage { target, .. } => assert!(open.remove(&target.to_string())),
                _ => {}
            }
        }
        for expected in ["failover of redis", "cut link to redis", "cut link to temporal", "pause"]
        {
            assert!(started.iter().any(|name| name.starts_with(expected)), "{started:?}");
        }
        assert_eq!(Vec::from_iter(open), ["failover of redis"]);
    }

    #[test]
    fn the_end_of_a_fault_does_not_heal_the_one_that_replaced_it() {
        let fault = |at| {
            format!(
                "[[fault]]\nservices = ['email']\nstates = ['off']\nat = '{at}s'\nlasts = '5s'\n"
            )
        };
        let experiment = Experiment::parse("overlap", &[fault(3), fault(1)].concat()).unwrap();
        let steps = lanes(&experiment, 0).concat();
        let shape: Vec<_> =
            steps.iter().map(|(at, step)| (at.as_secs(), matches!(step, Step::Heal(_)))).collect();
        assert_eq!(shape, [(1, false), (3, false), (8, true)]);
    }
}
