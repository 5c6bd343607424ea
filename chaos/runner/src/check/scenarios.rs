//! Checks that each event started one run, which gave one award and sent one email.

use std::collections::{BTreeMap, BTreeSet};

use super::{Findings, Invariant::Scenario};
use crate::recording::{End, History, Request};

/// The runner repeats each event until it is acknowledged, unless the member was erased.
pub fn check_runs(history: &History, end: &End, award_count: usize, findings: &mut Findings) {
    let events = history.calls.iter().filter_map(|call| match &call.request {
        Request::Publish { event } => Some(event),
        _ => None,
    });
    let events: BTreeSet<_> = events.collect();
    // An erasure deletes the runs, so only the upper bound is known.
    let (minimum, maximum) = match history.has_erasure() {
        true => (0, events.len()),
        false => check_events(&events, end, findings),
    };
    if !(minimum..=maximum).contains(&award_count) {
        let description = format!("has {award_count} awards, expected {minimum} to {maximum}");
        findings.add(Scenario, description);
    }
}

/// Returns the minimum and the maximum number of awards that the runs have given.
fn check_events(events: &BTreeSet<&String>, end: &End, findings: &mut Findings) -> (usize, usize) {
    let run_events: Vec<_> = end.runs.iter().map(|run| &run.event).collect();
    for event in events.iter().chain(&run_events).collect::<BTreeSet<_>>() {
        let run_count = run_events.iter().filter(|other| *other == event).count();
        let expected = usize::from(events.contains(event));
        if run_count != expected {
            findings
                .add(Scenario, format!("{event} started {run_count} runs, expected {expected}"));
        }
    }

    let (mut minimum, mut maximum, mut expected_emails) = (0, 0, BTreeMap::new());
    for run in &end.runs {
        match (run.award_output.as_str(), run.award_reason.as_str()) {
            ("awarded", _) => minimum += 1,
            // An earlier attempt may have been applied, with its reply lost.
            ("failed", "FAULT_INJECTED") => {}
            _ => findings.add(Scenario, format!("{run:?} did not give its award")),
        }
        maximum += 1;
        expected_emails.insert(run.event.clone(), 1);
    }
    if end.scenario_emails != expected_emails {
        let emails = &end.scenario_emails;
        findings.add(Scenario, format!("has the emails {emails:?}, expected {expected_emails:?}"));
    }
    (minimum, maximum)
}
