//! What time does to a member.

use jiff::{SignedDuration, Timestamp};

use super::{Change, Member, Standing};
use crate::{Event, Points};

/// A warning also covers the lots of this much later, so that a daily shopper gets no daily email.
const WARNING_SPACING: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Member {
    /// When time will next change something, given a command to tell it so.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let first_lot = self.lots().keys().next().copied().filter(|lot| *lot <= self.lots_end());
        let deadlines = [self.grace_end(), first_lot, self.next_warning()];
        deadlines.into_iter().flatten().min()
    }

    /// The lots that expire within the warning period of `time`.
    pub fn expiring_soon(&self, time: Timestamp) -> impl Iterator<Item = (&Timestamp, &Points)> {
        self.lots().range(..=self.horizon(time))
    }

    pub(super) fn advance(&mut self, time: Timestamp, changes: &mut Vec<Change>) {
        while let Some(event) = self.next_due(time) {
            changes.push(self.change(event));
        }
    }

    /// The end of the warning period that begins at `time`.
    pub(super) fn horizon(&self, time: Timestamp) -> Timestamp {
        time.checked_add(self.warning_period()).unwrap_or(Timestamp::MAX)
    }

    fn next_due(&mut self, time: Timestamp) -> Option<Event> {
        if let Some((lot, points)) = self.purse.expire(time.min(self.lots_end())) {
            return Some(Event::PointsExpired { points, lot });
        }
        self.end_grace(time).or_else(|| self.forfeit()).or_else(|| self.warn(time))
    }

    /// Points that outlive the membership are forfeited and do not expire, however late that is noticed.
    fn lots_end(&self) -> Timestamp {
        self.standing.departure().map_or(Timestamp::MAX, |left| left.grace_ends_at)
    }

    fn warn(&mut self, time: Timestamp) -> Option<Event> {
        self.next_warning().filter(|due| *due <= time)?;
        self.warned_until =
            self.horizon(time).checked_add(WARNING_SPACING).unwrap_or(Timestamp::MAX);
        let points = self.lots().range(..=self.warned_until).map(|(_, points)| *points).sum();
        Some(Event::ExpiryWarned { points, first_lot: *self.lots().keys().next()? })
    }

    fn next_warning(&self) -> Option<Timestamp> {
        let unwarned = self.lots().keys().find(|lot| **lot > self.warned_until)?;
        let is_wanted = self.expiry_warning_days > 0 && self.standing == Standing::Active;
        unwarned.checked_sub(self.warning_period()).ok().filter(|_| is_wanted)
    }

    fn warning_period(&self) -> SignedDuration {
        SignedDuration::from_hours(24 * i64::from(self.expiry_warning_days))
    }
}
