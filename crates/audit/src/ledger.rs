//! The ledger against itself, and against the balances. It is read newest first.

use std::collections::{HashMap, HashSet};

use proto::loyalty::{MemberCopy, Redemption, RedemptionState, Transaction, TransactionKind};

use crate::{Finding, Kind};

/// One fault tends to bring many.
const MAX_FINDINGS: usize = 10;

pub struct Ledger<'a> {
    id: &'a str,
    /// The balances that have yet to be met with their entry: whose, at which record, and how many points.
    balances: Vec<(&'static str, i64, i64)>,
    /// The number of the entry that was added last, and the balance before it.
    newer: Option<(i64, i64)>,
    seen: HashSet<(TransactionKind, String)>,
    findings: Vec<Finding>,
    /// The number of the newest entry whose request is gone.
    orphan: Option<i64>,
    /// By id, as they stand now.
    pub spends: HashMap<String, Redemption>,
    /// The time of the last entry that stands for lost ones, in seconds.
    pub restored_at: Option<i64>,
}

impl<'a> Ledger<'a> {
    pub fn new(id: &'a str, copies: [(&'static str, Option<MemberCopy>); 2]) -> Self {
        let balance = |(name, copy): (_, Option<MemberCopy>)| {
            copy.and_then(|it| Some((name, it.last_record, it.balance?.points)))
        };
        let balances = copies.into_iter().filter_map(balance).collect();
        let (seen, findings, spends) = Default::default();
        Self { id, balances, newer: None, seen, findings, orphan: None, spends, restored_at: None }
    }

    pub fn add(&mut self, entry: Transaction) {
        self.reach(entry.number, entry.points_after);
        self.newer = Some((entry.number, entry.points_after.saturating_sub(entry.points)));
        let (number, kind, points) = (entry.number, entry.kind(), entry.points);
        if kind == TransactionKind::Restoration && self.restored_at.is_none() {
            self.restored_at = entry.recorded_at.map(|at| at.seconds);
        }

        let Some((request, expected)) = request_of(&entry) else {
            use TransactionKind::*;
            let has_request =
                matches!(kind, Earn | Return | Adjustment | Spend | Compensation | Refund);
            self.orphan = self.orphan.or(has_request.then_some(number));
            return;
        };
        if points != expected {
            self.report(format!(
                "entry {number} has {points} points, but {request:?} came to {expected}"
            ));
        }
        if !self.seen.insert((kind, request.clone())) {
            self.report(format!("entry {number} is not the only one of its kind for {request:?}"));
        }
        if let (TransactionKind::Spend, Some(spend)) = (kind, entry.redemption) {
            self.spends.insert(request, spend);
        }
    }

    pub fn finish(&mut self) -> Vec<Finding> {
        self.reach(0, 0);
        // The repair that wrote a restoration has said that requests are lost.
        if let (Some(number), None) = (self.orphan, self.restored_at) {
            self.report(format!(
                "the request behind entry {number} is gone, so its id would count again"
            ));
        }
        std::mem::take(&mut self.findings)
    }

    /// For an entry with this number, after which the member had `points`.
    fn reach(&mut self, number: i64, points: i64) {
        if let Some((newer, before)) = self.newer.filter(|(_, before)| *before != points) {
            self.report(format!(
                "entry {newer} begins from {before} points, but the ledger had {points}"
            ));
        }
        let met: Vec<_> =
            self.balances.extract_if(.., |(_, record, _)| *record >= number).collect();
        for (name, _, balance) in met.into_iter().filter(|(.., balance)| *balance != points) {
            self.report(format!("the ledger comes to {points} points, but {name} has {balance}"));
        }
    }

    fn report(&mut self, detail: String) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(Finding::certain(self.id, Kind::Ledger, detail));
        }
    }
}

/// The id of the request behind an entry, and the points that its stored outcome gives the entry.
fn request_of(entry: &Transaction) -> Option<(String, i64)> {
    let spend = |state, sign| {
        let spend = entry.redemption.as_ref()?;
        let points =
            if [None, Some(spend.state())].contains(&state) { sign * spend.points } else { 0 };
        Some((spend.redemption_id.clone(), points))
    };
    match entry.kind() {
        TransactionKind::Earn => {
            entry.purchase.as_ref().map(|it| (it.purchase_id.clone(), it.points_earned))
        }
        TransactionKind::Return => {
            entry.purchase_return.as_ref().map(|it| (it.return_id.clone(), -it.points_taken))
        }
        TransactionKind::Adjustment => {
            entry.adjustment.as_ref().map(|it| (it.adjustment_id.clone(), it.points))
        }
        TransactionKind::Spend => spend(None, -1),
        TransactionKind::Compensation => spend(Some(RedemptionState::Compensated), 1),
        TransactionKind::Refund => spend(Some(RedemptionState::Refunded), 1),
        _ => None,
    }
}
