//! Leaving, rejoining and the end of a membership. These requests have no ids, so only the calls'
//! times show when a member was certainly active, leaving or expired.

use std::collections::HashSet;

use super::{
    Findings,
    Invariant::{Durability, ReadAfterWrite, Rules},
    model::Model,
};
use crate::recording::{Answer, Call, EntryKind, MAX_ARRIVAL_DELAY, Micros, Request};

pub struct Membership<'a> {
    leaves: Vec<&'a Call>,
    /// Enrolments and rejoins.
    joins: Vec<&'a Call>,
    /// The first acknowledged import. Its repeats change nothing.
    import: Option<&'a Call>,
    /// The start of the earliest call that causes the end of the membership.
    end_requested_at: Option<Micros>,
    /// The time of the first answer that reported the end of the membership.
    end_observed_at: Option<Micros>,
    observed_grace_period_count: usize,
}

impl<'a> Membership<'a> {
    pub fn check(calls: &'a [Call], model: &Model<'_>, findings: &mut Findings) -> Self {
        let filter_calls = |requests: &[Request]| -> Vec<_> {
            calls.iter().filter(|call| requests.contains(&call.request)).collect()
        };
        let joins = filter_calls(&[Request::Enrol, Request::Rejoin]);
        // The runner sends a last rejoin, so without an acknowledged one the grace period ran out.
        let has_joined = joins.iter().any(|call| call.answer == Answer::Done);
        let end_requests = calls.iter().filter(|call| {
            call.request == Request::Erase || (call.request.imports_leaving_member() && !has_joined)
        });
        let end_observations = calls.iter().filter(|call| reports_end(call));
        let mut membership = Self {
            leaves: filter_calls(&[Request::Leave]),
            joins,
            import: calls.iter().find(|call| {
                matches!(call.request, Request::Import { .. }) && call.answer == Answer::Done
            }),
            end_requested_at: end_requests.map(|call| call.began).min(),
            end_observed_at: end_observations.map(|call| call.ended).min(),
            observed_grace_period_count: 0,
        };

        let mut grace_periods = HashSet::new();
        for call in calls {
            let Answer::Status { left_at, has_ended, .. } = &call.answer else { continue };
            grace_periods.extend(left_at);
            let (from, to) = (call.began, call.ended);
            let problem = match (has_ended, left_at) {
                (true, _) if membership.may_have_ended(to) => continue,
                (true, _) => "the membership had no reason to end",
                _ if membership.had_ended(from) => "the membership had ended",
                (_, Some(_)) if membership.was_active(from, to) => "the member was active",
                (_, None) if membership.was_leaving(from, to) => "the member had left",
                _ => continue,
            };
            findings.about(call, ReadAfterWrite, problem);
        }
        membership.observed_grace_period_count = grace_periods.len();

        if membership.is_imported() && !model.has_entry(EntryKind::Import) {
            findings.add(Durability, "the import was acknowledged, but has no ledger entry");
        }
        match (membership.has_ended(), model.has_entry(EntryKind::Forfeit)) {
            (true, false) => findings.add(Rules, "the membership ended without a forfeit entry"),
            (false, true) => findings.add(Rules, "the ledger has a forfeit, but no reason for it"),
            _ => {}
        }
        membership
    }

    pub fn was_active(&self, from: Micros, to: Micros) -> bool {
        let import = self.import.filter(|_| !self.is_imported_leaving());
        held_throughout(self.joins.iter().copied().chain(import), &self.leaves, from, to)
    }

    pub fn was_leaving(&self, from: Micros, to: Micros) -> bool {
        let import = self.import.filter(|_| self.is_imported_leaving());
        held_throughout(self.leaves.iter().copied().chain(import), &self.joins, from, to)
    }

    pub fn may_have_ended(&self, time: Micros) -> bool {
        self.end_requested_at.is_some_and(|requested_at| requested_at <= time)
    }

    pub fn had_ended(&self, time: Micros) -> bool {
        self.end_observed_at.is_some_and(|observed_at| observed_at < time)
    }

    /// Whether the membership must be over in the final state.
    pub fn has_ended(&self) -> bool {
        self.end_requested_at.is_some()
    }

    pub fn is_imported(&self) -> bool {
        self.import.is_some()
    }

    pub fn is_imported_leaving(&self) -> bool {
        self.import.is_some_and(|call| call.request.imports_leaving_member())
    }

    /// The minimum and the maximum number of LeaveProgram calls that started a grace period.
    pub fn get_departure_bounds(&self) -> (usize, usize) {
        let is_acknowledged = self.leaves.iter().any(|call| call.answer == Answer::Done);
        let grace_period_count = self.observed_grace_period_count.max(is_acknowledged.into());
        (grace_period_count.saturating_sub(self.is_imported_leaving().into()), self.leaves.len())
    }
}

fn reports_end(call: &Call) -> bool {
    matches!(
        (&call.request, &call.answer),
        (Request::Erase, Answer::Done) | (_, Answer::Status { has_ended: true, .. })
    ) || call.answer.is_refused_with("MEMBER_EXPIRED")
}

/// Whether one of `setters` was acknowledged before `from`, and none of `resetters` can have taken
/// effect between it and `to`.
fn held_throughout<'c>(
    setters: impl Iterator<Item = &'c Call>,
    resetters: &[&Call],
    from: Micros,
    to: Micros,
) -> bool {
    let acknowledged = setters.filter(|call| call.answer == Answer::Done && call.ended < from);
    acknowledged.map(|call| call.began).max().is_some_and(|set_at| {
        resetters.iter().all(|call| {
            let margin = if call.answer.is_unknown() { MAX_ARRIVAL_DELAY } else { 0 };
            call.began > to || call.ended.saturating_add(margin) < set_at
        })
    })
}
