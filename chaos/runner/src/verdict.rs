//! What a run did, and whether it passed.

use std::{collections::BTreeMap, fmt, time::SystemTime};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{
    Recording,
    check::{self, Invariant, Violation},
    figures::{Figure, count_figures},
};

/// The others are counted, and are all in the JSON.
const VIOLATIONS_SHOWN: usize = 20;

pub type Expectations = BTreeMap<Figure, Bounds>;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    #[serde(default)]
    at_least: usize,
    at_most: Option<usize>,
}

#[derive(Serialize)]
pub struct Verdict {
    experiment: String,
    seed: u64,
    pub passed: bool,
    members: usize,
    figures: BTreeMap<Figure, usize>,
    violations: Vec<Violation>,
    /// Where a figure is not as the experiment expects, or a step of the runner failed.
    unmet: Vec<String>,
    /// The wall-clock time that the times in `violations` are relative to.
    #[serde(with = "humantime_serde")]
    started_at: Option<SystemTime>,
}

impl Verdict {
    pub fn of(recording: &Recording) -> Self {
        let figures = count_figures(recording);

        // A run in which nothing was answered proves nothing.
        let some_work = (&Figure::Operations, &Bounds { at_least: 1, at_most: None });
        let unmet = recording.expect.iter().chain([some_work]).filter_map(|(figure, bounds)| {
            let seen = figures[figure];
            let too_few = (seen < bounds.at_least).then_some(("least", bounds.at_least));
            let too_many = bounds.at_most.filter(|most| seen > *most).map(|most| ("most", most));
            let (side, bound) = too_few.or(too_many)?;
            Some(format!("{figure} is {seen}, and should be at {side} {bound}"))
        });
        let unmet: Vec<_> = unmet.chain(recording.runner_errors.iter().cloned()).collect();
        let violations = check::all(recording);
        Self {
            experiment: recording.experiment.clone(),
            seed: recording.seed,
            passed: violations.is_empty() && unmet.is_empty(),
            members: recording.members.len(),
            figures,
            violations,
            unmet,
            started_at: recording.started_at,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:>8} members", self.members)?;
        for (figure, count) in &self.figures {
            writeln!(out, "{count:>8} {figure}")?;
        }
        writeln!(out)?;
        for invariant in Invariant::VARIANTS {
            match self.violations.iter().filter(|it| it.invariant == *invariant).count() {
                0 => writeln!(out, "    held {invariant}")?,
                count => writeln!(out, "  BROKEN {invariant}: {count}")?,
            }
        }
        writeln!(out)?;
        for Violation { invariant, member, what } in self.violations.iter().take(VIOLATIONS_SHOWN) {
            writeln!(out, "{invariant}: {member}: {what}")?;
        }
        if let Some(started_at) = self.started_at.filter(|_| !self.violations.is_empty()) {
            let started_at = humantime_serde::re::humantime::format_rfc3339_millis(started_at);
            writeln!(out, "times are relative to {started_at}")?;
        }
        for unmet in &self.unmet {
            writeln!(out, "not as expected: {unmet}")?;
        }
        let verdict = if self.passed { "PASSED" } else { "FAILED" };
        write!(out, "{verdict}: {} with seed {}", self.experiment, self.seed)
    }
}
