//! Spending, and the two ways in which spent points come back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Change, Member};
use crate::{
    Command, Event, Facts, Kind, Lots, Money, Payment, Points, Prize, Refusal, RequestId,
    RequestKey, Terms, Voucher, is_default, purse::Purse,
};

/// Keeps a member's state, and its pending activities, bounded. Refunds have the same limit.
pub const MAX_OPEN_SPENDS: usize = 256;

/// The points of an open spend, and what they buy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub payment: Payment,
    pub worth: Money,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prize: Option<Box<Prize>>,
    /// These two are the command's.
    pub rules: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: Option<String>,
}

impl Member {
    pub fn holds(&self) -> &BTreeMap<RequestId, Hold> {
        &self.holds
    }

    /// Returns the lots of the balance and of the open spends together.
    pub fn get_lots_including_held(&self) -> Lots {
        self.sum_balance_and_holds().lots().clone()
    }

    pub(super) fn sum_balance_and_holds(&self) -> Purse {
        let mut total = self.purse.clone();
        for Hold { payment, .. } in self.holds.values() {
            total.put_back(payment.points, &payment.lots);
        }
        total
    }

    /// The spends and the refunds that have yet to end.
    pub fn open_requests(&self) -> impl Iterator<Item = RequestKey> {
        let spends = self.holds.keys().map(|id| RequestKey(Kind::Spend, id.clone()));
        spends.chain(self.refunds.keys().map(|id| RequestKey(Kind::Refund, id.clone())))
    }

    /// Moves no clock, so points that come back to an expired lot wait for the next command.
    pub(crate) fn end_spend(
        &mut self,
        id: &RequestId,
        reserved: Result<Voucher, Refusal>,
    ) -> Vec<Change> {
        let Some(Hold { payment, .. }) = self.holds.remove(id) else { return Vec::new() };
        let (event, recoverable) = match reserved {
            Ok(voucher) => (Event::Spent { voucher, payment }, Points::ZERO),
            Err(cause) => {
                (Event::Compensated { points: payment.points, cause }, self.repay(&payment))
            }
        };
        let mut changes = vec![Change { is_outcome: true, ..self.change(event) }];
        self.recover_shortfall(recoverable, &mut changes);
        changes.extend(self.forfeit().map(|forfeited| self.change(forfeited)));
        changes
    }

    pub(super) fn hold(
        &mut self,
        command: &Command,
        points: Points,
        prize: &Option<Prize>,
        terms: &Terms,
    ) -> Result<Event, Refusal> {
        if let Some(name) = prize.as_ref().and_then(|prize| prize.minimum_tier.as_ref())
            && terms.tier_named(name).is_none_or(|tier| tier.from > self.lifetime_points)
        {
            return Err(Refusal::TierTooLow(name.clone()));
        }
        self.check_funds(points)?;
        if self.holds.len() >= MAX_OPEN_SPENDS {
            return Err(Refusal::TooManyOpenSpends);
        }
        let (shortfalls, membership) = (self.shortfalls.count(), self.membership);
        let worth = match prize {
            // The reward may have been read just after a currency change that `terms` predates.
            Some(Prize { value: Some(value), currency: Some(currency), .. }) => {
                Money { value: value.0, currency: currency.clone() }
            }
            Some(Prize { value: Some(value), .. }) => terms.money(value.0),
            _ => terms.value_of(points),
        };
        let hold = Hold {
            payment: Payment { points, lots: self.purse.take(points), shortfalls, membership },
            worth,
            prize: prize.clone().map(Box::new),
            rules: command.rules,
            trace: command.trace.clone(),
        };
        self.holds.insert(command.id.clone(), hold);
        Ok(Event::Held { points })
    }

    /// Gives nothing yet: the voucher may be in use at a till this very moment.
    pub(super) fn open_refund(
        &mut self,
        id: &RequestId,
        facts: Option<Facts>,
    ) -> Result<Event, Refusal> {
        match facts {
            _ if self.refunds.len() >= MAX_OPEN_SPENDS => Err(Refusal::TooManyOpenSpends),
            Some(Facts::Spend { voucher, payment }) if payment.membership == self.membership => {
                self.refunds.insert(id.clone(), payment);
                Ok(Event::RefundOpened(voucher))
            }
            _ => Err(Refusal::NotRefundable),
        }
    }

    pub(super) fn end_refund(&mut self, id: &RequestId, voided: bool) -> (Event, Points) {
        match self.refunds.remove(id) {
            Some(paid) if voided => (Event::Refunded { points: paid.points }, self.repay(&paid)),
            Some(_) => (Event::Refused(Refusal::VoucherUsed), Points::ZERO),
            None => (Event::Unchanged, Points::ZERO),
        }
    }

    /// Otherwise a member could buy, spend, return, and have the spend refunded.
    pub(super) fn recover_shortfall(&mut self, points: Points, changes: &mut Vec<Change>) {
        if points > Points::ZERO {
            self.purse.take(points);
            changes.push(self.change(Event::ShortfallRecovered { points }));
        }
    }

    /// Returns how many of the points were missed by a return while they were away.
    fn repay(&mut self, payment: &Payment) -> Points {
        self.purse.put_back(payment.points, &payment.lots);
        self.shortfalls.settle(payment, &mut self.purse)
    }
}
