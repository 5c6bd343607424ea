//! The programme's arithmetic, written from its documentation. It shares no code with the services.

use std::collections::BTreeMap;

use rust_decimal::{Decimal, prelude::ToPrimitive};

use super::{
    Findings,
    Invariant::{self, Conservation, ExactlyOnce, NoOverdraft, ReadAfterWrite},
    Subjects,
};
use crate::recording::{
    AWARD_POINTS, Answer, Balance, Call, End, Entry, EntryKind, Micros, Request, Rules, Tier,
};

/// The result of applying the requests in the ledger's order.
pub struct Model<'a> {
    rules: &'a Rules,
    /// The member before any entry, and after each. An entry's index is that of the state after it.
    pub states: Vec<State>,
    entry_indexes: BTreeMap<(EntryKind, &'a str), usize>,
    purchases: BTreeMap<&'a str, Purchase>,
    /// The index of each return that stopped at zero, and the points that it has yet to recover.
    shortfalls: Vec<(usize, i64)>,
    /// The expired points of backdated purchases that no return has claimed. They share one lot.
    expired_points: i64,
    /// The kind and the points of the entry that must directly follow the last one.
    required_entry: Option<(EntryKind, i64)>,
    pub upgrade_count: usize,
    /// The number of adjustments that no client sent.
    pub award_count: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    pub points: i64,
    pub lifetime: i64,
    /// The earliest time at which all requests up to this state had been sent.
    pub not_before: Micros,
}

struct Purchase {
    /// Points for each unit of currency, when it was credited.
    rate: Decimal,
    is_expired: bool,
    /// The cents that were not returned, from each index on.
    kept_cents: Vec<(usize, i64)>,
}

/// The change of an entry to the points and to the lifetime points.
#[derive(Default)]
struct Effect {
    points: i64,
    lifetime: i64,
}

impl<'a> Model<'a> {
    pub fn replay(
        end: &'a End,
        calls: &[Call],
        subjects: &Subjects<'a>,
        rules: &'a Rules,
        findings: &mut Findings,
    ) -> Self {
        let mut model = Self {
            rules,
            states: vec![State::default()],
            entry_indexes: BTreeMap::new(),
            purchases: BTreeMap::new(),
            shortfalls: Vec::new(),
            expired_points: 0,
            required_entry: None,
            upgrade_count: 0,
            award_count: 0,
        };
        let mut recorded_points = 0i64;
        for entry in &end.ledger {
            if recorded_points.checked_add(entry.points) != Some(entry.points_after) {
                let description = format!("{entry:?} follows a balance of {recorded_points}");
                findings.add(Conservation, description);
            }
            recorded_points = entry.points_after;
            model.add_entry(entry, find_cause(entry, calls, subjects), findings);
        }
        if let Some((kind, points)) = model.required_entry {
            findings.add(Conservation, format!("the ledger must end with {kind:?} of {points}"));
        }

        let State { points, lifetime, .. } = model.get_last_state();
        let balances =
            [("Redis", Some(&end.balance)), ("the workflow", end.workflow_balance.as_ref())];
        for (store, balance) in balances {
            let Some(balance) = balance else { continue };
            if !model.matches_balance(model.states.len() - 1, balance) || balance.held != 0 {
                let expected = format!("{points} points, {lifetime} lifetime points and none held");
                findings.add(Conservation, format!("{store} has {balance:?}, expected {expected}"));
            }
        }
        model
    }

    pub fn find_entry_index(&self, kind: EntryKind, id: &str) -> Option<usize> {
        self.entry_indexes.get(&(kind, id)).copied()
    }

    /// The index of the entry of the purchase, return or adjustment `id`, or of the spend's hold.
    pub fn find_first_entry_index(&self, id: &str) -> Option<usize> {
        let kinds = [EntryKind::Earn, EntryKind::Spend, EntryKind::Return, EntryKind::Adjustment];
        kinds.into_iter().find_map(|kind| self.find_entry_index(kind, id))
    }

    /// The index of the entry that the final answer of `call` reports.
    pub fn find_reported_entry_index(&self, call: &Call) -> Option<usize> {
        let id = match &call.request {
            Request::Refund { spend } => spend,
            request => request.id()?,
        };
        match call.answer {
            Answer::Applied { .. } | Answer::Completed { .. } => self.find_first_entry_index(id),
            Answer::Compensated { .. } => self.find_entry_index(EntryKind::Compensation, id),
            Answer::Refunded { .. } => self.find_entry_index(EntryKind::Refund, id),
            _ => None,
        }
    }

    /// Whether the ledger has an Import or a Forfeit, which have no id.
    pub fn has_entry(&self, kind: EntryKind) -> bool {
        self.find_entry_index(kind, "").is_some()
    }

    pub fn get_entry_points(&self, index: usize) -> i64 {
        self.states[index].points - self.states[index - 1].points
    }

    /// Held points are not compared, since the completion of a spend has no entry.
    pub fn matches_balance(&self, index: usize, balance: &Balance) -> bool {
        let state = self.states[index];
        (state.points, state.lifetime) == (balance.points, balance.lifetime)
            && self.find_tier(state).is_some_and(|tier| tier.name == balance.tier)
    }

    /// The cents of `purchase` that could be returned at `index`, if it was credited by then.
    pub fn get_kept_cents(&self, purchase: &str, index: usize) -> Option<i64> {
        let kept_cents = &self.purchases.get(purchase)?.kept_cents;
        kept_cents.iter().rfind(|(from, _)| *from <= index).map(|(_, cents)| *cents)
    }

    /// The id and the index of each entry of `kind`.
    pub fn list_entries(&self, kind: EntryKind) -> impl Iterator<Item = (&'a str, usize)> {
        let entries = self.entry_indexes.iter().filter(move |((other, _), _)| *other == kind);
        entries.map(|((_, id), index)| (*id, *index))
    }

    fn add_entry(&mut self, entry: &'a Entry, cause: Option<&Call>, findings: &mut Findings) {
        let before = self.get_last_state();
        let effect = match self.required_entry.take() {
            Some((kind, points)) if kind == entry.kind => Some(Effect { points, lifetime: 0 }),
            required_entry => {
                if let Some((kind, points)) = required_entry {
                    let description = format!("{kind:?} of {points} is missing before {entry:?}");
                    findings.add(Conservation, description);
                }
                self.apply_request(entry, cause, findings)
            }
        };
        match &effect {
            None => findings.add(Conservation, format!("no request or rule causes {entry:?}")),
            Some(Effect { points, .. }) if *points != entry.points => {
                findings.add(Conservation, format!("{entry:?} should be of {points} points"));
            }
            Some(_) => {}
        }

        let Effect { points, lifetime } = effect.unwrap_or_default();
        let after = State {
            points: before.points + points,
            lifetime: before.lifetime + lifetime,
            not_before: before.not_before.max(cause.map_or(0, |call| call.began)),
        };
        let needs_funds = matches!(entry.kind, EntryKind::Spend | EntryKind::Adjustment);
        if needs_funds && points < 0 && after.points < 0 {
            let description = format!("{} took {} of {} points", entry.id, -points, before.points);
            findings.add(NoOverdraft, description);
        }
        let get_threshold = |state| self.find_tier(state).map(|tier| tier.threshold);
        let is_upgrade =
            entry.kind == EntryKind::Earn && get_threshold(after) > get_threshold(before);
        self.upgrade_count += usize::from(is_upgrade);
        self.states.push(after);
    }

    /// The expected effect of `entry`, or `None` if `cause` does not justify it.
    fn apply_request(
        &mut self,
        entry: &'a Entry,
        cause: Option<&Call>,
        findings: &mut Findings,
    ) -> Option<Effect> {
        let (id, index, before) = (entry.id.as_str(), self.states.len(), self.get_last_state());
        if self.find_entry_index(entry.kind, id).is_some() {
            findings.add(ExactlyOnce, format!("the ledger has a second {:?} for {id}", entry.kind));
            return Some(Effect::default());
        }
        if self.has_entry(EntryKind::Forfeit) && entry.kind != EntryKind::Return {
            findings.add(Invariant::Rules, format!("{entry:?} follows the forfeit"));
        }
        let change_points = |points| Effect { points, lifetime: 0 };
        let effect = match (entry.kind, cause.map(|call| &call.request)) {
            (EntryKind::Earn, Some(Request::Purchase { cents, occurred_at, .. })) => {
                let rate = self.rules.earn_rate * self.find_tier(before)?.multiplier;
                let (points, is_expired) = (compute_points(*cents, rate)?, occurred_at.is_some());
                let kept_cents = vec![(index, *cents)];
                self.purchases.insert(id, Purchase { rate, is_expired, kept_cents });
                if is_expired {
                    // The part that pays a debt does not expire.
                    let expired_points = (before.points + points).clamp(0, points);
                    self.expired_points += expired_points;
                    self.require_debit(EntryKind::Expiry, expired_points);
                }
                Effect { points, lifetime: points }
            }
            (EntryKind::Return, Some(Request::Return { purchase, cents, .. })) => {
                self.check_rules_version(entry, cause?, findings);
                self.apply_return(entry, purchase, *cents, findings)?
            }
            (EntryKind::Spend, Some(Request::Spend { points, .. })) => change_points(-points),
            (EntryKind::Compensation | EntryKind::Refund, Some(_)) => {
                change_points(self.reverse_spend(id)?)
            }
            (EntryKind::Adjustment, Some(Request::Adjust { points, .. })) => change_points(*points),
            (EntryKind::Adjustment, None) if self.rules.has_other_scenarios => {
                change_points(entry.points)
            }
            (EntryKind::Adjustment, None) if self.rules.scenario_id.is_some() => {
                self.award_count += 1;
                change_points(AWARD_POINTS)
            }
            (EntryKind::Import, Some(&Request::Import { points, expired_points, .. })) => {
                self.require_debit(EntryKind::Expiry, expired_points);
                Effect { points, lifetime: points }
            }
            // `Membership` checks that the membership had a reason to end.
            (EntryKind::Forfeit, _) => change_points(-before.points),
            _ => return None,
        };
        self.entry_indexes.insert((entry.kind, id), index);
        Some(effect)
    }

    fn apply_return(
        &mut self,
        entry: &Entry,
        purchase_id: &str,
        cents: i64,
        findings: &mut Findings,
    ) -> Option<Effect> {
        let index = self.states.len();
        let kept_cents = self.get_kept_cents(purchase_id, index)?;
        if cents > kept_cents {
            let description = format!("{} returned {cents} cents, of {kept_cents} left", entry.id);
            findings.add(Invariant::Rules, description);
        }
        let purchase = self.purchases.get_mut(purchase_id)?;
        purchase.kept_cents.push((index, kept_cents - cents));
        let (rate, is_expired) = (purchase.rate, purchase.is_expired);
        if self.has_entry(EntryKind::Forfeit) {
            return Some(Effect::default());
        }

        let earned = compute_points(kept_cents, rate)? - compute_points(kept_cents - cents, rate)?;
        let already_expired = if is_expired { earned.min(self.expired_points) } else { 0 };
        self.expired_points -= already_expired;
        let due = earned - already_expired;
        let taken = match self.rules.stops_at_zero_in(entry.rules_version) {
            true => due.min(self.get_last_state().points.max(0)),
            false => due,
        };
        self.shortfalls.push((index, due - taken));
        Some(Effect { points: -taken, lifetime: -earned })
    }

    /// A return must not use a version older than one that was acknowledged before it was sent.
    fn check_rules_version(&self, entry: &Entry, cause: &Call, findings: &mut Findings) {
        let changes = self.rules.policy_changes.iter();
        let earlier = changes.filter(|change| change.acknowledged_at < cause.began);
        let version = earlier.map(|change| change.version).max().unwrap_or(self.rules.version);
        if entry.rules_version < version {
            let description =
                format!("{entry:?} was sent after version {version} was acknowledged");
            findings.add(ReadAfterWrite, description);
        }
    }

    /// Returns the points of the spend `id`. They first pay the later shortfalls, oldest first.
    /// `None` if there is no such spend, or it has been reversed already.
    fn reverse_spend(&mut self, id: &str) -> Option<i64> {
        let spend_index = self.find_entry_index(EntryKind::Spend, id)?;
        let reversals = [EntryKind::Compensation, EntryKind::Refund];
        if reversals.into_iter().any(|kind| self.find_entry_index(kind, id).is_some()) {
            return None;
        }
        let (points, mut recovered) = (-self.get_entry_points(spend_index), 0);
        for (_, shortfall) in self.shortfalls.iter_mut().filter(|(index, _)| *index > spend_index) {
            let part = (points - recovered).min(*shortfall);
            *shortfall -= part;
            recovered += part;
        }
        self.require_debit(EntryKind::ShortfallRecovery, recovered);
        Some(points)
    }

    fn require_debit(&mut self, kind: EntryKind, points: i64) {
        self.required_entry = (points > 0).then_some((kind, -points));
    }

    fn get_last_state(&self) -> State {
        self.states[self.states.len() - 1]
    }

    fn find_tier(&self, state: State) -> Option<&'a Tier> {
        self.rules.tiers.iter().rfind(|tier| tier.threshold <= state.lifetime)
    }
}

/// The earliest call that requested `entry`.
fn find_cause<'c>(entry: &Entry, calls: &'c [Call], subjects: &Subjects<'c>) -> Option<&'c Call> {
    let is_cause = |call: &&Call| match entry.kind {
        EntryKind::Refund => call.request.is_refund_of(&entry.id),
        _ => matches!(call.request, Request::Import { .. }),
    };
    match entry.kind {
        EntryKind::Refund | EntryKind::Import => {
            calls.iter().filter(is_cause).min_by_key(|call| call.began)
        }
        _ => subjects.get(entry.id.as_str()).map(|subject| subject.first),
    }
}

fn compute_points(cents: i64, rate: Decimal) -> Option<i64> {
    Decimal::new(cents, 2).checked_mul(rate)?.floor().to_i64()
}
