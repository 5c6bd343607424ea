//! Earning, and taking back.

use rust_decimal::Decimal;

use super::{Member, Standing};
use crate::{
    Amount, Context, Earning, Event, Facts, Price, Refusal, RequestId, Return, ReturnPolicy, Terms,
    shortfalls::Cover,
};

impl Member {
    /// The tier that multiplies a purchase is the one that the member has before it.
    pub(super) fn earn(
        &mut self,
        amount: Amount,
        price: &Price,
        context: &Context,
    ) -> Result<Event, Refusal> {
        let pricing = context.pricing.as_ref().unwrap_or(&context.terms);
        let rate = pricing.compute_earn_rate(pricing.tier_at(self.lifetime_points), price);
        let points = amount.points_at(rate);
        if let Some(limit) = context.max_points_per_purchase.filter(|limit| points > *limit) {
            return Err(Refusal::PurchaseTooLarge { points, limit });
        }
        self.check_room(points)?;

        self.purse.credit(points, price.expires_at);
        self.lifetime_points += points;
        Ok(Event::Earned(Earning {
            points,
            rate,
            lot: price.expires_at,
            membership: self.membership,
        }))
    }

    /// Leaves the member with what the kept amount would have earned, so that rounding favours
    /// nobody, however the returns are split.
    pub(super) fn take_back(
        &mut self,
        purchase: &RequestId,
        amount: Amount,
        facts: Option<Facts>,
        terms: &Terms,
    ) -> Result<Event, Refusal> {
        let Some(Facts::Purchase { amount: bought, earning, returned, lapsed }) = facts else {
            return Err(Refusal::UnknownPurchase);
        };
        let left = Amount(bought.0 - returned.0);
        if amount > left {
            return Err(Refusal::ReturnTooLarge { left });
        }
        let is_forfeited =
            earning.membership != self.membership || matches!(self.standing, Standing::Expired(_));
        let rate = if is_forfeited { Decimal::ZERO } else { earning.rate };
        let due = left.points_at(rate) - Amount(left.0 - amount.0).points_at(rate);
        self.lifetime_points -= due;

        let own = self.purse.take_from(earning.lot, due);
        let lapsed = lapsed.min(due - own);
        let spent = due - own - lapsed;
        let other = match terms.return_policy {
            ReturnPolicy::GoNegative => spent,
            ReturnPolicy::StopAtZero => spent.min(self.purse.available()),
        };
        let mut undated = other.min(self.purse.available());
        for (lot, points) in self.purse.take(other) {
            self.shortfalls.add(Cover::Swapped { own: earning.lot, other: Some(lot) }, points);
            undated -= points;
        }
        self.shortfalls.add(Cover::Swapped { own: earning.lot, other: None }, undated);
        let shortfall = spent - other;
        self.shortfalls.add(Cover::WrittenOff, shortfall);
        Ok(Event::Returned(Return {
            purchase: purchase.clone(),
            returned: Amount(returned.0 + amount.0),
            points: own + other,
            shortfall,
            lapsed,
            lot: earning.lot,
        }))
    }
}
