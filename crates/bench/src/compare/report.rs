//! The figures of the rounds, and the targets that they are held to.

use std::collections::BTreeMap;

use super::{NAMES, Side, Work};
use crate::{
    load::Load,
    table::{self, median, number, percentile, verdict},
    usage::{ByGroup, GROUPS},
};

/// One side of one row in one round. Its costs include the work that it left behind.
pub struct Sample {
    pub load: Load,
    pub operations: f64,
    pub drain_seconds: f64,
    pub transitions: f64,
    pub processor_ms: ByGroup,
}

/// Each has a sample for each round.
#[derive(Default)]
pub struct Samples(pub BTreeMap<(Work, Side), Vec<Sample>>);

type Figure = fn(&Sample) -> f64;

enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// A figure of the product's, over that of another side in the same round.
const TARGETS: [(&str, Work, Figure, Option<Side>, Target); 11] = {
    use {Side::*, Target::*, Work::*};
    let [rate, applied, p50, p99]: [Figure; 4] =
        [Sample::rate, Sample::applied_rate, Sample::p50, Sample::p99];
    [
        (
            "RecordPurchases, one a call: acknowledged, in F",
            Burst,
            rate,
            Some(Ceiling),
            AtLeast(5.5),
        ),
        ("RecordPurchases, 500 a call: applied, in F", Bulk, applied, Some(Ceiling), AtLeast(10.0)),
        ("GetBalance, in F", Read, rate, Some(Ceiling), AtLeast(8.0)),
        ("GetBalance: p99, ms", Read, p99, None, AtMost(20.0)),
        ("EarnPoints, one member, in F", Hot, rate, Some(Ceiling), AtLeast(3.0)),
        ("EarnPoints, spread, in F", Spread, rate, Some(Baseline), AtLeast(0.8)),
        ("SpendPoints, over the baseline's rate", Spend, rate, Some(Baseline), AtLeast(3.0)),
        (
            "SpendPoints, one caller: p50 over the baseline's",
            LoneSpend,
            p50,
            Some(Baseline),
            AtMost(0.5),
        ),
        ("Shop mix, over the baseline's rate", Mix, rate, Some(Baseline), AtLeast(2.0)),
        (
            "EarnPoints beside a backlog: p99 over idle",
            EarnBesideBacklog,
            p99,
            Some(Idle),
            AtMost(3.0),
        ),
        (
            "GetBalance beside a backlog: p99 over idle",
            ReadBesideBacklog,
            p99,
            Some(Idle),
            AtMost(3.0),
        ),
    ]
};

impl Sample {
    fn rate(&self) -> f64 {
        self.operations / self.load.seconds
    }

    fn applied_rate(&self) -> f64 {
        self.operations / (self.load.seconds + self.drain_seconds)
    }

    fn p50(&self) -> f64 {
        self.load.p50()
    }

    fn p99(&self) -> f64 {
        self.load.p99()
    }
}

impl Samples {
    pub fn print_figures(&self) {
        let header = ["Work", "A second", "p50, ms", "p99, ms", "Errors", "Transitions"];
        let (header, mut rows) = ([&header[..], &GROUPS].concat(), Vec::new());
        for (&(work, side), samples) in &self.0 {
            let name = match side {
                Side::Ceiling => "F, beside the next row",
                Side::Product => NAMES.iter().find(|it| it.0 == work).map_or("", |it| it.1),
                Side::Baseline => "The baseline",
                Side::Idle => "With no backlog",
            };
            let of = |figure: &dyn Fn(&Sample) -> f64| number(median(samples.iter().map(figure)));
            let mut row =
                vec![name.to_owned(), of(&Sample::rate), of(&Sample::p50), of(&Sample::p99)];
            row.push(samples.iter().map(|it| it.load.errors).sum::<usize>().to_string());
            // Beside a backlog, the costs are the backlog's.
            if side == Side::Idle || !work.sides().contains(&Side::Idle) {
                row.push(of(&|it| it.transitions / it.operations));
                row.extend(GROUPS.map(|group| of(&|it| it.processor_ms[group] / it.operations)));
            }
            row.resize(header.len(), String::new());
            rows.push(row);
        }
        let title = "Figures, with Temporal's state transitions and each group's processor milliseconds for an operation";
        table::print(title, &header, rows);

        for (work, name) in NAMES.iter().filter(|it| matches!(it.0, Work::Burst | Work::Bulk)) {
            let Some(samples) = self.0.get(&(*work, Side::Product)) else { continue };
            let applied = median(samples.iter().map(Sample::applied_rate));
            let drain = median(samples.iter().map(|it| it.drain_seconds));
            println!("\n{name}: {applied:.0} applied a second, with {drain:.1} s to drain.");
        }
    }

    pub fn print_targets(&self) {
        let rows = TARGETS.into_iter().filter_map(|(name, work, figure, over, target)| {
            let rounds = self.0.get(&(work, Side::Product))?.iter().enumerate();
            let other =
                |round: usize| over.map_or(1.0, |side| figure(&self.0[&(work, side)][round]));
            let ratios: Vec<_> = rounds.map(|(round, it)| figure(it) / other(round)).collect();
            let [least, got, most] = [0.0, 0.5, 1.0].map(|share| percentile(ratios.clone(), share));
            let (target, is_met) = match target {
                Target::AtLeast(bound) => (format!("≥ {bound}"), got >= bound),
                Target::AtMost(bound) => (format!("≤ {bound}"), got <= bound),
            };
            let range = format!("{} to {}", number(least), number(most));
            Some(vec![name.to_owned(), target, number(got), range, verdict(is_met)])
        });
        table::print("Targets", &["", "Target", "Median", "Rounds", ""], rows);

        let ours =
            self.0.iter().filter(|((_, side), _)| matches!(side, Side::Product | Side::Idle));
        let errors: usize = ours.flat_map(|(_, samples)| samples).map(|it| it.load.errors).sum();
        println!("\nThe product gave {errors} errors ({}).", verdict(errors == 0));
    }
}
