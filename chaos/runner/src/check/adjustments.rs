//! Checks the answers to adjustments and to their approval or rejection.

use super::{
    Invariant::*,
    Subject,
    answers::{Checked, Facts, require},
};
use crate::recording::{Answer, Call, Micros, Request};

impl Facts<'_> {
    /// `call` requests or decides the adjustment `id` of `points`.
    pub(super) fn check_adjustment(
        &self,
        (id, points): (&str, i64),
        subject: &Subject<'_>,
        call: &Call,
    ) -> Checked {
        let has_entry = self.model.find_first_entry_index(id).is_some();
        let earlier = || subject.calls.iter().filter(|other| other.ended < call.began);
        let may_have_ended = self.membership.may_have_ended(call.ended);
        // An erasure drops the pending adjustments.
        let may_be_declined = may_have_ended || subject.has_decision(false, call.ended);
        let is_justified = match &call.answer {
            Answer::Applied { .. } => return self.check_outcome(id, subject, call),
            Answer::Undecided => {
                let is_open = !earlier().any(|other| other.answer.is_final());
                return require(is_open, ReadAfterWrite, "its outcome had been reported before");
            }
            Answer::Declined => may_be_declined,
            Answer::Refused { reason } => match (reason.as_str(), &call.request) {
                ("ADJUSTMENT_NOT_FOUND", _) => {
                    let is_new = !earlier()
                        .any(|other| other.answer.is_final() || other.answer == Answer::Undecided);
                    return require(is_new, Durability, "it had been acknowledged");
                }
                ("ALREADY_DECIDED", Request::Decide { approves: false, .. }) => {
                    // It was applied, refused or dropped. Only a pending one can be rejected.
                    let was_pending = subject.calls.iter().any(|it| it.answer == Answer::Undecided);
                    let may_be_decided = may_have_ended || subject.has_decision(true, call.ended);
                    return require(!was_pending || may_be_decided, Rules, "it was still pending");
                }
                ("ALREADY_DECIDED", _) => may_be_declined,
                ("MEMBER_EXPIRED", _) => may_have_ended,
                ("INSUFFICIENT_POINTS", _) => self.may_have_lacked(-points, subject, call),
                _ => false,
            },
            _ => false,
        };
        require(!has_entry, ExactlyOnce, "the ledger has that adjustment")?;
        require(is_justified, Rules, "no rule or decision causes that outcome")
    }
}

impl Subject<'_> {
    /// Whether an approval (if `is_approval`) or a rejection had been sent by `time`.
    pub(super) fn has_decision(&self, is_approval: bool, time: Micros) -> bool {
        self.calls.iter().any(|call| {
            call.began <= time
                && matches!(call.request, Request::Decide { approves, .. } if approves == is_approval)
        })
    }
}
