//! Checks that each spend has its points back or one voucher, which is used or refunded at most once.

use super::{
    Findings,
    Invariant::*,
    answers::{Checked, Facts, require},
};
use crate::recording::{Answer, Call, EntryKind, Request, VoucherState};

impl Facts<'_> {
    pub(super) fn check_vouchers(&self, findings: &mut Findings) {
        let mut unmatched_spends = super::deliveries::list_completed_spends(self.model);
        for voucher in &self.end.vouchers {
            let (id, points) = (voucher.spend.as_str(), voucher.points);
            if unmatched_spends.remove(id) != Some(points) {
                let description = format!("{id} has a voucher for {points} unspent points");
                findings.add(Conservation, description);
            }
            if let Some(Request::Spend { reward, .. }) =
                self.subjects.get(id).map(|subject| &subject.first.request)
                && *reward != voucher.reward
            {
                let description = format!("{id} bought {reward:?}, but got {:?}", voucher.reward);
                findings.add(Conservation, description);
            }
            let is_refunded = self.model.find_entry_index(EntryKind::Refund, id).is_some();
            if is_refunded != (voucher.state == VoucherState::Void) {
                let refund = if is_refunded { "a refund" } else { "no refund" };
                let description =
                    format!("{id} has {refund}, but its voucher is {:?}", voucher.state);
                findings.add(Conservation, description);
            }
            if let VoucherState::Used(used_id) = &voucher.state
                && !self.calls.iter().any(|call| {
                    matches!(&call.request, Request::UseVoucher { spend, use_id, .. }
                        if spend == id && use_id == used_id)
                })
            {
                let description = format!("the voucher of {id} was used by {used_id}, never sent");
                findings.add(Conservation, description);
            }
        }
        for (id, points) in unmatched_spends {
            findings.add(Conservation, format!("{id} took {points} points, and gave no voucher"));
        }
    }

    /// A voucher's state changes once, so every answer must agree with the final state.
    pub(super) fn check_voucher_use(&self, spend: &str, use_id: &str, call: &Call) -> Checked {
        let is_consistent = match (self.find_voucher_state(spend), &call.answer) {
            (Some(VoucherState::Used(used_id)), Answer::Done) => used_id == use_id,
            (Some(VoucherState::Used(used_id)), answer) => {
                used_id != use_id && answer.is_refused_with("VOUCHER_USED")
            }
            (Some(VoucherState::Void), answer) => answer.is_refused_with("VOUCHER_VOID"),
            (Some(VoucherState::Usable), _) => return Err((Durability, "the voucher is usable")),
            (None, _) => return Err((Durability, "the member has no such voucher")),
        };
        require(is_consistent, ExactlyOnce, "the voucher has another final state or use_id")
    }

    pub(super) fn check_refund(&self, spend: &str, call: &Call) -> Checked {
        let refunds = || self.calls.iter().filter(|other| other.request.is_refund_of(spend));
        // A refusal may be that of any earlier call for the same refund.
        let first_sent_at = refunds().map(|other| other.began).min().unwrap_or(call.began);
        let spend_calls = self.subjects.get(spend).into_iter().flat_map(|subject| &subject.calls);
        let mut earlier_spend_calls = spend_calls.filter(|other| other.ended < first_sent_at);

        let Answer::Refused { reason } = &call.answer else {
            let index = self.model.find_reported_entry_index(call);
            let index = index.ok_or((Durability, "the ledger has no such refund"))?;
            let is_first_outcome = matches!(call.answer, Answer::Refunded { .. })
                && call.answer.balance().is_some_and(|it| self.model.matches_balance(index, it));
            require(is_first_outcome, ExactlyOnce, "the ledger has another outcome")?;
            let had_ended = self.membership.had_ended(first_sent_at);
            return require(!had_ended, Rules, "the membership had ended");
        };
        let was_refunded =
            refunds().any(|other| other.ended < call.began && other.answer.is_final());
        require(!was_refunded, ExactlyOnce, "it had been refunded before")?;
        let is_justified = match reason.as_str() {
            "REDEMPTION_NOT_FOUND" => !earlier_spend_calls
                .any(|other| other.answer.is_final() || other.answer == Answer::Undecided),
            "NOT_REFUNDABLE" => {
                !earlier_spend_calls.any(|other| matches!(other.answer, Answer::Completed { .. }))
            }
            "VOUCHER_USED" => matches!(self.find_voucher_state(spend), Some(VoucherState::Used(_))),
            "MEMBER_EXPIRED" => self.membership.may_have_ended(call.ended),
            "TOO_MANY_OPEN_SPENDS" => true,
            _ => false,
        };
        require(is_justified, Rules, "the rules allowed it")
    }

    fn find_voucher_state(&self, spend: &str) -> Option<&VoucherState> {
        let voucher = self.end.vouchers.iter().find(|voucher| voucher.spend == spend);
        voucher.map(|voucher| &voucher.state)
    }
}
