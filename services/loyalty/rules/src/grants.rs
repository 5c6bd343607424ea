//! Daily totals of the points that each person has given to, or taken from, one member without
//! approval.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Points, is_default};

/// Bounds a member's state. Any further person on the same day needs approval for every point.
const MAX_GRANTOR_COUNT: usize = 100;
/// How long a total is kept after its day, since commands can be queued out of timestamp order.
const RETENTION_AFTER_DAY: SignedDuration = SignedDuration::from_hours(1);

/// One person on one calendar day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grantor {
    /// A digest of the member, the day and the person's name, which must not enter a history.
    pub pseudonym: String,
    /// The end of the day in the programme's time zone.
    pub day_ends_at: Timestamp,
}

/// Keyed by [`Grantor::pseudonym`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DailyGrants(BTreeMap<String, DailyTotals>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct DailyTotals {
    day_ends_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    given: Points,
    #[serde(default, skip_serializing_if = "is_default")]
    taken: Points,
}

impl DailyGrants {
    /// Adds `points` to the grantor's total given or, if negative, to the total taken. If that total
    /// would exceed `threshold`, adds nothing and returns the points that remain below it.
    pub fn add_points(
        &mut self,
        grantor: &Grantor,
        points: Points,
        threshold: Points,
        now: Timestamp,
    ) -> Result<(), Points> {
        if points.is_zero() {
            return Ok(());
        }
        self.0.retain(|_, totals| now.duration_since(totals.day_ends_at) < RETENTION_AFTER_DAY);
        if self.0.len() >= MAX_GRANTOR_COUNT && !self.0.contains_key(&grantor.pseudonym) {
            return Err(Points::ZERO);
        }
        let totals = self.0.entry(grantor.pseudonym.clone()).or_insert(DailyTotals {
            day_ends_at: grantor.day_ends_at,
            given: Points::ZERO,
            taken: Points::ZERO,
        });
        let total = if points > Points::ZERO { &mut totals.given } else { &mut totals.taken };
        let new_total = *total + Points(points.0.abs());
        if new_total > threshold {
            return Err((threshold - *total).max(Points::ZERO));
        }
        *total = new_total;
        Ok(())
    }
}
