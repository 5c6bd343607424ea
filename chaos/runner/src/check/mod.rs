//! Holds a recording against the invariants, member by member.
//!
//! The ledger gives the order in which things happened, and nothing else is taken on its word: each
//! entry must be one that a client asked for, with the points that the model works out. Every answer
//! must then fit that order, at an index that its call's times allow.

mod adjustments;
mod answers;
mod deliveries;
mod membership;
mod model;
mod order;
mod scenarios;
mod stock;
mod vouchers;

use std::collections::BTreeMap;

use serde::Serialize;
use strum::{Display, VariantArray};

pub use self::stock::check_stock;
use self::{membership::Membership, model::Model, order::Order};
use crate::recording::{Answer, Call, Ending, History, Recording, Rules};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Invariant {
    /// Balance, ledger and vouchers are what the requests add up to.
    Conservation,
    /// An id has one effect, and always its first outcome.
    ExactlyOnce,
    /// What was acknowledged is there at the end.
    Durability,
    /// A call sees all that was acknowledged before it, and nothing that was sent after it.
    ReadAfterWrite,
    NoOverdraft,
    /// What the rules allow is accepted, and nothing else.
    Rules,
    /// Each email comes once.
    Email,
    /// Once the faults are gone, all work ends.
    Recovery,
    /// No member is frozen at any time.
    NotFrozen,
    /// A reward is never oversold, and its remaining stock matches its vouchers.
    Stock,
    /// A deleted customer stays deleted, with no emails or messages.
    Erasure,
    /// Each event starts one run, with one award and one email.
    Scenario,
}

#[derive(Serialize)]
pub struct Violation {
    pub invariant: Invariant,
    pub member: String,
    pub what: String,
}

/// One member's violations.
#[derive(Default)]
struct Findings(Vec<(Invariant, String)>);

impl Findings {
    fn add(&mut self, invariant: Invariant, what: impl Into<String>) {
        self.0.push((invariant, what.into()));
    }

    fn about(&mut self, call: &Call, invariant: Invariant, but: &str) {
        let Call { request, answer, began, ended, .. } = call;
        let [began, ended] = [began, ended].map(|time| *time as f64 / 1e6);
        let call = format!("{request:?} from {began:.3}s to {ended:.3}s was answered {answer:?}");
        self.add(invariant, format!("{call}, but {but}"));
    }
}

/// All calls about one id.
struct Subject<'a> {
    /// The earliest write. Clients send other values only once its outcome is known.
    first: &'a Call,
    calls: Vec<&'a Call>,
}

type Subjects<'a> = BTreeMap<&'a str, Subject<'a>>;

pub fn all(recording: &Recording) -> Vec<Violation> {
    let violations = recording.members.iter().flat_map(|(member, history)| {
        let mut findings = check_member(history, &recording.rules);
        check_not_frozen(&history.calls, &mut findings);
        let findings = findings.0.into_iter();
        findings.map(|(invariant, what)| Violation { invariant, member: member.clone(), what })
    });
    let Recording { members, rules, remaining_stock, .. } = recording;
    violations.chain(check_stock(members, rules, remaining_stock)).collect()
}

/// The number of violations that a later read of the member's final state could remove.
pub fn count_end_violations(history: &History, rules: &Rules) -> usize {
    check_member(history, rules).0.len()
}

/// Reports only the first answer that shows a frozen member.
fn check_not_frozen(calls: &[Call], findings: &mut Findings) {
    let shows_frozen = |call: &&Call| match &call.answer {
        Answer::Unknown { error: reason } | Answer::Refused { reason } => reason == "MEMBER_FROZEN",
        Answer::Status { is_frozen, .. } => *is_frozen,
        Answer::Inspected { frozen_reason, .. } => !frozen_reason.is_empty(),
        _ => false,
    };
    if let Some(call) = calls.iter().find(shows_frozen) {
        findings.about(call, Invariant::NotFrozen, "no member may be frozen");
    }
}

fn check_member(history: &History, rules: &Rules) -> Findings {
    let mut findings = Findings::default();
    // Nothing can be called lost while it may still be on its way.
    let Ending::Settled(end) = &history.end else {
        let what = if let Ending::WaitedFor(what) = &history.end { what } else { "its end" };
        findings.add(Invariant::Recovery, format!("timed out waiting for {what}"));
        return findings;
    };

    let subjects = subjects(&history.calls);
    let model = Model::replay(end, &history.calls, &subjects, rules, &mut findings);
    let order = Order::check(&history.calls, &model, &mut findings);
    let membership = Membership::check(&history.calls, &model, &mut findings);
    let facts = answers::Facts {
        calls: &history.calls,
        approval_threshold: rules.approval_threshold,
        end,
        subjects: &subjects,
        model: &model,
        order: &order,
        membership: &membership,
    };
    facts.check(&mut findings);
    facts.check_vouchers(&mut findings);
    deliveries::check_erasure(end, history.has_erasure(), &mut findings);
    if !history.has_erasure() {
        deliveries::check_emails(end, &model, &membership, &mut findings);
    }
    if rules.scenario_id.is_some() {
        scenarios::check_runs(history, end, model.award_count, &mut findings);
    }
    findings
}

fn subjects(calls: &[Call]) -> Subjects<'_> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for (id, call) in calls.iter().filter_map(|call| Some((call.request.id()?, call))) {
        by_id.entry(id).or_default().push(call);
    }
    let subjects = by_id.into_iter().filter_map(|(id, calls)| {
        let writes = calls.iter().copied().filter(|call| call.request.value().is_some());
        Some((id, Subject { first: writes.min_by_key(|call| call.began)?, calls }))
    });
    subjects.collect()
}
