//! Counts the calls of a run, and the operations of each kind that took effect.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{
    faults::FAULT_FIGURES,
    recording::{Answer, End, Ending, EntryKind, History, Recording, Request, Rules, VoucherState},
};

/// Of the clients' work only.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Figure {
    /// Requests that were answered. Each purchase of a RecordPurchases is one.
    Operations,
    /// Requests that failed or timed out.
    Unanswered,
    Refused,
    /// Writes whose id had been sent before.
    Repeats,
    Purchases,
    Returns,
    /// Returns under GO_NEGATIVE that left a negative balance.
    ReturnsBelowZero,
    /// Returns under STOP_AT_ZERO that left no points.
    ReturnsStoppedAtZero,
    ShortfallRecoveries,
    PolicyChanges,
    SpendsCompleted,
    SpendsCompensated,
    Refunds,
    VouchersUsed,
    /// Completed spends on a reward.
    Rewards,
    /// Calls that were refused or compensated with OUT_OF_STOCK.
    OutOfStock,
    /// Applied adjustments, approved ones included.
    Adjustments,
    /// Applied adjustments above the approval threshold.
    Approvals,
    Rejections,
    Imports,
    Erasures,
    PointExpiries,
    MembershipExpiries,
    ScenarioAwards,
    ScenarioMessages,
    /// InspectMember calls that were answered.
    Inspections,
    /// Includes the four figures that follow.
    Faults,
    Kills,
    Pauses,
    Cuts,
    Failovers,
}

struct Counts(BTreeMap<Figure, usize>);

pub fn count_figures(recording: &Recording) -> BTreeMap<Figure, usize> {
    let Recording { faults, rules, members, .. } = recording;
    let mut counts = Counts(Figure::VARIANTS.iter().map(|figure| (*figure, 0)).collect());
    counts.add(Figure::Faults, faults.len());
    for (figure, kind) in FAULT_FIGURES {
        counts.add(figure, faults.iter().filter(|fault| fault.kind == kind).count());
    }
    let versions = rules.policy_changes.iter().map(|change| change.version.abs_diff(rules.version));
    counts.add(Figure::PolicyChanges, versions.max().unwrap_or(0) as usize);
    for history in members.values() {
        let client_ids = counts.add_calls(history);
        if let Ending::Settled(end) = &history.end {
            counts.add_ledger(end, &client_ids, rules);
            counts.add_deliveries(end, &client_ids, rules);
        }
    }
    counts.0
}

impl Counts {
    fn add(&mut self, figure: Figure, count: impl Into<usize>) {
        *self.0.entry(figure).or_default() += count.into();
    }

    /// Returns the ids of the clients' writes.
    fn add_calls<'a>(&mut self, history: &'a History) -> HashSet<&'a str> {
        let (mut client_ids, mut rejected_ids) = (HashSet::new(), HashSet::new());
        for call in history.calls.iter().filter(|call| call.by_client) {
            self.add(Figure::Unanswered, call.answer.is_unknown());
            self.add(Figure::Operations, !call.answer.is_unknown());
            self.add(Figure::Refused, matches!(call.answer, Answer::Refused { .. }));
            if let Some((id, _)) = call.request.id().zip(call.request.value()) {
                self.add(Figure::Repeats, !client_ids.insert(id));
            }
            match (&call.request, &call.answer) {
                (_, Answer::Refused { reason } | Answer::Compensated { reason, .. }) => {
                    self.add(Figure::OutOfStock, reason == "OUT_OF_STOCK");
                }
                (Request::Decide { id, .. }, Answer::Declined) => {
                    self.add(Figure::Rejections, rejected_ids.insert(id));
                }
                (_, Answer::Inspected { .. }) => self.add(Figure::Inspections, true),
                _ => {}
            }
        }
        client_ids
    }

    fn add_ledger(&mut self, end: &End, client_ids: &HashSet<&str>, rules: &Rules) {
        self.add(Figure::Erasures, end.is_erased);
        for entry in &end.ledger {
            let is_by_client = client_ids.contains(entry.id.as_str());
            match entry.kind {
                EntryKind::Earn => self.add(Figure::Purchases, is_by_client),
                EntryKind::Return => {
                    self.add(Figure::Returns, is_by_client);
                    if rules.stops_at_zero_in(entry.rules_version) {
                        self.add(Figure::ReturnsStoppedAtZero, entry.points_after <= 0);
                    } else {
                        self.add(Figure::ReturnsBelowZero, entry.points_after < 0);
                    }
                }
                EntryKind::Compensation => self.add(Figure::SpendsCompensated, is_by_client),
                EntryKind::Refund => self.add(Figure::Refunds, true),
                EntryKind::Adjustment if is_by_client => {
                    self.add(Figure::Adjustments, true);
                    self.add(Figure::Approvals, entry.points.abs() > rules.approval_threshold);
                }
                EntryKind::Adjustment => {
                    self.add(Figure::ScenarioAwards, rules.scenario_id.is_some());
                }
                EntryKind::Import => self.add(Figure::Imports, true),
                EntryKind::Expiry => self.add(Figure::PointExpiries, true),
                EntryKind::ShortfallRecovery => self.add(Figure::ShortfallRecoveries, true),
                EntryKind::Forfeit => self.add(Figure::MembershipExpiries, !end.is_erased),
                EntryKind::Spend | EntryKind::Other => {}
            }
        }
    }

    fn add_deliveries(&mut self, end: &End, client_ids: &HashSet<&str>, rules: &Rules) {
        for voucher in &end.vouchers {
            self.add(Figure::SpendsCompleted, client_ids.contains(voucher.spend.as_str()));
            self.add(Figure::VouchersUsed, matches!(voucher.state, VoucherState::Used(_)));
            self.add(Figure::Rewards, voucher.reward.is_some());
        }
        if rules.scenario_id.is_some() {
            self.add(Figure::ScenarioMessages, end.scenario_emails.values().sum::<usize>());
        }
    }
}
