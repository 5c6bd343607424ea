//! A balance, by when it expires.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Points, is_default};

/// Points by the moment that they expire. That is the end of a day, so their number is bounded.
pub type Lots = BTreeMap<Timestamp, Points>;

/// No lot is empty, and there is none while the member is in debt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Purse {
    /// The points that never expire or, below zero, the debt.
    undated: Points,
    #[serde(default, skip_serializing_if = "is_default")]
    lots: Lots,
}

impl Purse {
    pub fn total(&self) -> Points {
        self.undated + self.lots.values().copied().sum()
    }

    /// What can be taken without going into debt.
    pub fn available(&self) -> Points {
        self.total().max(Points::ZERO)
    }

    pub fn lots(&self) -> &Lots {
        &self.lots
    }

    /// A debt is paid first, and what pays it cannot expire.
    pub fn credit(&mut self, points: Points, expires_at: Option<Timestamp>) {
        let debt = (-self.undated).max(Points::ZERO);
        match expires_at {
            Some(lot) if points > debt => {
                self.undated += debt;
                *self.lots.entry(lot).or_default() += points - debt;
            }
            _ => self.undated += points,
        }
    }

    /// Adds `points`, of which `lots` expire. Fewer than none are taken.
    pub fn put_back(&mut self, points: Points, lots: &Lots) {
        for (lot, points) in lots {
            self.credit(*points, Some(*lot));
        }
        match points - lots.values().copied().sum() {
            undated if undated < Points::ZERO => drop(self.take(-undated)),
            undated => self.credit(undated, None),
        }
    }

    /// Takes the soonest to expire first, and goes into debt if need be. Returns the lots it took.
    pub fn take(&mut self, mut points: Points) -> Lots {
        let mut taken = Lots::new();
        while let Some(lot) = self.lots.keys().next().copied().filter(|_| !points.is_zero()) {
            let part = self.take_from(Some(lot), points);
            taken.insert(lot, part);
            points -= part;
        }
        self.undated -= points;
        taken
    }

    /// Takes up to `most` from one lot, or from the undated points. Returns how many it took.
    pub fn take_from(&mut self, lot: Option<Timestamp>, most: Points) -> Points {
        let Some(lot) = lot else {
            let taken = most.min(self.undated.max(Points::ZERO));
            self.undated -= taken;
            return taken;
        };
        debit_lot(&mut self.lots, lot, most)
    }

    /// Removes the first lot, if it has expired at `time`.
    pub fn expire(&mut self, time: Timestamp) -> Option<(Timestamp, Points)> {
        self.lots.first_entry().filter(|lot| *lot.key() <= time).map(|lot| lot.remove_entry())
    }
}

/// Removes up to `max_points` from `lot`, and returns how many it removed.
pub(crate) fn debit_lot(lots: &mut Lots, lot: Timestamp, max_points: Points) -> Points {
    let available = lots.remove(&lot).unwrap_or_default();
    if available > max_points {
        lots.insert(lot, available - max_points);
    }
    available.min(max_points)
}
