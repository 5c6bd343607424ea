//! Whether what each call about an id was told is what became of that id.

use super::{
    Findings, Invariant, Invariant::*, Subject, Subjects, membership::Membership, model::Model,
    order::Order,
};
use crate::recording::{Answer, Call, End, EntryKind, Micros, Request};

pub struct Facts<'a> {
    pub calls: &'a [Call],
    pub approval_threshold: i64,
    pub end: &'a End,
    pub subjects: &'a Subjects<'a>,
    pub model: &'a Model<'a>,
    pub order: &'a Order<'a>,
    pub membership: &'a Membership<'a>,
}

/// The invariant that an answer breaks, and what speaks against it.
pub type Checked = Result<(), (Invariant, &'static str)>;

pub fn require(holds: bool, invariant: Invariant, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err((invariant, otherwise)) }
}

impl Facts<'_> {
    pub fn check(&self, findings: &mut Findings) {
        for call in self.calls.iter().filter(|call| !call.answer.is_unknown()) {
            let checked = match (&call.request, call.request.id()) {
                (Request::Refund { spend }, _) => self.check_refund(spend, call),
                (Request::UseVoucher { spend, use_id, .. }, _) => {
                    self.check_voucher_use(spend, use_id, call)
                }
                (_, Some(id)) => {
                    self.subjects.get(id).map_or(Ok(()), |it| self.check_call(id, it, call))
                }
                (_, None) => self.check_call_without_id(call),
            };
            if let Err((invariant, problem)) = checked {
                findings.about(call, invariant, problem);
            }
        }
        for (id, subject) in self.subjects.iter().filter(|(id, _)| self.has_entry(id)) {
            let mut writes = subject.calls.iter().filter(|call| call.request.value().is_some());
            if writes.all(|call| matches!(call.answer, Answer::Refused { .. })) {
                findings
                    .add(Conservation, format!("{id} is in the ledger, but was always refused"));
            }
            let request = &subject.first.request;
            if self.membership.had_ended(subject.first.began)
                && !matches!(request, Request::Return { .. })
            {
                findings.add(Rules, format!("{id} was applied after the membership had ended"));
            }
            if let Request::Adjust { points, .. } = request
                && points.abs() > self.approval_threshold
                && !subject.has_decision(true, Micros::MAX)
            {
                findings
                    .add(Rules, format!("{id} of {points} points was applied without approval"));
            }
        }
    }

    fn check_call_without_id(&self, call: &Call) -> Checked {
        let is_allowed = match (&call.request, &call.answer) {
            (Request::Leave | Request::Rejoin, Answer::Done) => {
                let had_ended = self.membership.had_ended(call.began);
                return require(!had_ended, Rules, "the membership had ended");
            }
            (Request::Leave | Request::Rejoin, answer) => {
                answer.is_refused_with("MEMBER_EXPIRED")
                    && self.membership.may_have_ended(call.ended)
            }
            (Request::Erase, Answer::Refused { reason }) => {
                let erasures = self.calls.iter().filter(|other| other.request == Request::Erase);
                let erasure_count = erasures.filter(|other| other.began <= call.ended).count();
                reason == "CUSTOMER_NOT_FOUND" && erasure_count > 1
            }
            // Until a call has shown that the member exists, its enrolment may not have been applied.
            (Request::Read, answer) if answer.is_refused_with("MEMBER_NOT_FOUND") => {
                !self.calls.iter().any(|other| {
                    let is_created = other.request.creates_member() && other.answer == Answer::Done;
                    other.ended < call.began && (is_created || other.answer.balance().is_some())
                })
            }
            (_, answer) => !matches!(answer, Answer::Refused { .. }),
        };
        require(is_allowed, Rules, "the rules allow it")
    }

    fn check_call(&self, id: &str, subject: &Subject<'_>, call: &Call) -> Checked {
        let value = call.request.value();
        if value.is_some() && value != subject.first.request.value() {
            let is_conflict =
                matches!(&call.answer, Answer::Refused { reason } if reason == "ID_CONFLICT");
            return require(is_conflict, ExactlyOnce, "its id had been used with another value");
        }
        if let Request::Adjust { points, .. } = subject.first.request {
            return self.check_adjustment((id, points), subject, call);
        }
        let earlier = || subject.calls.iter().filter(|other| other.ended < call.began);
        let was_decided = earlier().any(|other| other.answer.is_final());
        match &call.answer {
            Answer::Undecided => {
                require(!was_decided, ReadAfterWrite, "its outcome had been told before")?;
                let mut later = subject.calls.iter().filter(|other| other.ended >= call.ended);
                let was_refused = later
                    .any(|other| self.refusal(id, other).is_some_and(|why| !is_not_found(why)));
                require(self.has_entry(id) || was_refused, Durability, "nothing became of it")
            }
            // A reward that is sold out is refused before its spend is stored.
            Answer::Refused { reason }
                if (value.is_none() && is_not_found(reason)) || reason == "OUT_OF_STOCK" =>
            {
                let was_accepted =
                    was_decided || earlier().any(|other| other.answer == Answer::Undecided);
                require(!was_accepted, Durability, "it had been acknowledged")
            }
            _ => match self.refusal(id, call) {
                Some(reason) => self.check_refusal(id, subject, call, reason, was_decided),
                None => self.check_outcome(id, subject, call),
            },
        }
    }

    /// A spend that the rules refused reads as compensated, though it never held any points.
    fn refusal<'c>(&self, id: &str, call: &'c Call) -> Option<&'c str> {
        match &call.answer {
            Answer::Refused { reason } => Some(reason),
            Answer::Compensated { reason, .. }
                if call.request.value().is_none() && !self.has_entry(id) =>
            {
                Some(reason)
            }
            _ => None,
        }
    }

    pub(super) fn check_outcome(&self, id: &str, subject: &Subject<'_>, call: &Call) -> Checked {
        let index = self.model.find_first_entry_index(id);
        let index = index.ok_or((Durability, "the ledger does not have it"))?;
        let compensation = self.model.find_entry_index(EntryKind::Compensation, id);
        let matches_balance = |index| {
            call.answer.balance().is_none_or(|balance| self.model.matches_balance(index, balance))
        };
        let is_true = match &call.answer {
            Answer::Applied { points, .. } => {
                self.model.get_entry_points(index).abs() == *points && matches_balance(index)
            }
            Answer::Compensated { .. } => compensation.is_some_and(matches_balance),
            Answer::Completed { code, .. } => {
                let mut vouchers = self.end.vouchers.iter();
                let is_issued =
                    vouchers.any(|voucher| voucher.spend == id && voucher.code == *code);
                require(is_issued, Durability, "the member has no such voucher")?;
                compensation.is_none() && (index..self.model.states.len()).any(matches_balance)
            }
            Answer::Refunded { .. } => self.model.find_reported_entry_index(call).is_some(),
            _ => false,
        };
        require(is_true, ExactlyOnce, "the ledger has another outcome")?;

        let first_told = subject.calls.iter().find_map(|other| other.answer.balance());
        let is_same = call.answer.balance().is_none_or(|told| Some(told) == first_told);
        require(is_same, ExactlyOnce, "an earlier answer had another balance")?;
        let needs_active_member =
            matches!(subject.first.request, Request::Purchase { .. } | Request::Spend { .. });
        let had_left = self.membership.was_leaving(subject.first.began, call.ended);
        require(!(needs_active_member && had_left), Rules, "the member had left")
    }

    /// A refusal may be that of an earlier call, so it can date from any time since the first.
    fn check_refusal(
        &self,
        id: &str,
        subject: &Subject<'_>,
        call: &Call,
        reason: &str,
        was_decided: bool,
    ) -> Checked {
        let (from, to) = (subject.first.began, call.ended);
        let indexes = self.order.get_possible_indexes(from, to);
        if let Request::Spend { .. } = subject.first.request {
            let mut reasons = subject.calls.iter().filter_map(|other| self.refusal(id, other));
            let first = reasons
                .find(|why| !is_not_found(why) && !matches!(*why, "ID_CONFLICT" | "OUT_OF_STOCK"));
            let is_kept = !self.has_entry(id) && first == Some(reason);
            require(is_kept, ExactlyOnce, "that spend had another outcome")?;
        } else {
            require(!was_decided, ExactlyOnce, "it had been applied before")?;
        }

        let is_justified = match (&subject.first.request, reason) {
            (Request::Purchase { .. } | Request::Spend { .. }, "MEMBER_LEAVING") => {
                !self.membership.was_active(from, to)
            }
            (Request::Purchase { .. } | Request::Spend { .. }, "MEMBER_EXPIRED") => {
                self.membership.may_have_ended(to)
            }
            (Request::Spend { points, .. }, "INSUFFICIENT_POINTS") => {
                self.may_have_lacked(*points, subject, call)
            }
            (Request::Spend { .. }, "TOO_MANY_OPEN_SPENDS") => true,
            (Request::Return { purchase, .. }, "PURCHASE_NOT_FOUND") => {
                self.model.get_kept_cents(purchase, *indexes.start()).is_none()
            }
            (Request::Return { purchase, cents, .. }, "RETURN_TOO_LARGE") => {
                let kept_cents = self.model.get_kept_cents(purchase, *indexes.end());
                kept_cents.is_some_and(|kept_cents| kept_cents < *cents)
            }
            _ => false,
        };
        require(is_justified, Rules, "the rules allowed it")
    }

    /// Whether the balance can have been below `points` between the first call and `call`.
    pub(super) fn may_have_lacked(&self, points: i64, subject: &Subject<'_>, call: &Call) -> bool {
        let mut indexes = self.order.get_possible_indexes(subject.first.began, call.ended);
        points > 0 && indexes.any(|index| self.model.states[index].points < points)
    }

    fn has_entry(&self, id: &str) -> bool {
        self.model.find_first_entry_index(id).is_some()
    }
}

fn is_not_found(reason: &str) -> bool {
    matches!(reason, "PURCHASE_NOT_FOUND" | "REDEMPTION_NOT_FOUND")
}
