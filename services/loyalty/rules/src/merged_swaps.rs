//! The sum of the swaps of expiry times that no longer have a shortfall entry of their own.
//!
//! Merging keeps every point and every expiry time that is still in the future. It discards the
//! order of the shortfalls, and which pairs of lots were swapped. The size is bounded as a
//! balance's is: one entry for each future expiry day, and one for all expired lots.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Lots, Payment, Points, is_default,
    purse::{Purse, debit_lot},
};

/// The key of non-expiring points, which sorts after every lot.
const NO_EXPIRY: Timestamp = Timestamp::MAX;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MergedSwaps {
    /// The number of the newest merged shortfall. Any payment from before it settles all of them.
    last_number: u64,
    /// The swapped points, by the expiry of the returned purchases.
    #[serde(skip_serializing_if = "is_default")]
    own_lots: Lots,
    /// The same number of points, by the expiry of those that the returns took instead.
    #[serde(skip_serializing_if = "is_default")]
    other_lots: Lots,
    /// The key in `own_lots` that represents itself and all earlier lots.
    #[serde(skip_serializing_if = "is_default")]
    last_expired_lot: Timestamp,
}

impl MergedSwaps {
    /// Swaps must be added in ascending order of `number`.
    pub fn add_swap(
        &mut self,
        number: u64,
        own_lot: Option<Timestamp>,
        other_lot: Option<Timestamp>,
        points: Points,
        now: Timestamp,
    ) {
        self.last_number = number;
        *self.own_lots.entry(self.get_own_key(own_lot)).or_default() += points;
        *self.other_lots.entry(other_lot.unwrap_or(NO_EXPIRY)).or_default() += points;
        merge_expired_lots(&mut self.other_lots, now);
        if let Some(lot) = merge_expired_lots(&mut self.own_lots, now) {
            self.last_expired_lot = self.last_expired_lot.max(lot);
        }
    }

    /// For a `payment` that has been restored to `purse`. Returns how many of its points were moved
    /// to another lot.
    pub fn settle_payment(&mut self, payment: &Payment, purse: &mut Purse) -> Points {
        if self.last_number <= payment.shortfalls {
            return Points::ZERO;
        }
        let mut swapped = Points::ZERO;
        for lot in payment.lots.keys().copied().map(Some).chain([None]) {
            let key = self.get_own_key(lot);
            let open_points = self.own_lots.get(&key).copied().unwrap_or_default();
            let points = purse.take_from(lot, payment.part_from(lot).min(open_points));
            debit_lot(&mut self.own_lots, key, points);
            self.restore_other_lots(key, points, purse);
            swapped += points;
        }
        swapped
    }

    /// Credits `points` to the lots that returns took. Spends take the soonest lot first, so the
    /// lot swapped for `own_lot` is normally a later one. The nearest later lot is therefore first.
    fn restore_other_lots(&mut self, own_lot: Timestamp, mut points: Points, purse: &mut Purse) {
        let (later, earlier) = (self.other_lots.range(own_lot..), self.other_lots.range(..own_lot));
        let candidates: Vec<_> = later.chain(earlier.rev()).map(|(lot, _)| *lot).collect();
        for lot in candidates {
            let debited = debit_lot(&mut self.other_lots, lot, points);
            purse.credit(debited, (lot != NO_EXPIRY).then_some(lot));
            points -= debited;
        }
    }

    fn get_own_key(&self, lot: Option<Timestamp>) -> Timestamp {
        lot.unwrap_or(NO_EXPIRY).max(self.last_expired_lot)
    }
}

/// Moves the points of all lots that have expired at `now` to the last of them, and returns its key.
fn merge_expired_lots(lots: &mut Lots, now: Timestamp) -> Option<Timestamp> {
    let last_lot = *lots.range(..=now).next_back()?.0;
    let points = lots.extract_if(..=now, |_, _| true).map(|(_, points)| points).sum();
    lots.insert(last_lot, points);
    Some(last_lot)
}
