//! What a stored record sets off.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Balance, Event, Kind, Points, Record, Refusal, RequestId, RequestKey, Voucher};

/// A line of the ledger. A member's entries sum to the points that it can spend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// That of its record.
    pub number: u64,
    pub at: Timestamp,
    pub kind: EntryKind,
    pub points: Points,
    pub points_after: Points,
    pub request: Option<RequestKey>,
    pub rules: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Earn,
    Spend,
    Compensation,
    Forfeit,
    Return,
    Expiry,
    Refund,
    Adjustment,
    Import,
    ShortfallRecovery,
    Restoration,
}

/// A heading of the programme's totals. Held points are still the member's, so a spend counts once
/// it has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Movement {
    Earned,
    Returned,
    Spent,
    Refunded,
    Adjusted,
    Imported,
    Expired,
    Forfeited,
}

/// What the redemption service must be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settlement {
    Confirm(RequestId, Voucher),
    Cancel(RequestId),
    Void(RequestId, Voucher),
}

/// An email to the member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Welcome,
    TierUpgrade,
    SpendCompleted(Voucher),
    SpendFailed { points: Points },
    Left { grace_ends_at: Timestamp },
    Rejoined,
    Expired { points: Points },
    PointsExpiring { points: Points, first_lot: Timestamp },
}

impl Event {
    /// What it does to the points that the member can spend.
    pub fn entry(&self) -> Option<(EntryKind, Points)> {
        Some(match self {
            Self::Imported { points } => (EntryKind::Import, *points),
            Self::Earned(earning) => (EntryKind::Earn, earning.points),
            Self::Returned(taken) => (EntryKind::Return, -taken.points),
            Self::Held { points } => (EntryKind::Spend, -*points),
            Self::Compensated { points, .. } => (EntryKind::Compensation, *points),
            Self::Refunded { points } => (EntryKind::Refund, *points),
            Self::ShortfallRecovered { points } => (EntryKind::ShortfallRecovery, -*points),
            Self::Adjusted { points } => (EntryKind::Adjustment, *points),
            Self::PointsExpired { points, .. } => (EntryKind::Expiry, -*points),
            Self::Forfeited { points } => (EntryKind::Forfeit, -*points),
            Self::Restored { points, .. } => (EntryKind::Restoration, *points),
            _ => return None,
        })
    }

    /// What it does to the points outstanding.
    pub fn movement(&self) -> Option<(Movement, Points)> {
        let (kind, points) = match self {
            Self::Spent { voucher, .. } => return Some((Movement::Spent, -voucher.points)),
            Self::Restored { outstanding, .. } => (EntryKind::Restoration, *outstanding),
            _ => self.entry()?,
        };
        let movement = match kind {
            EntryKind::Spend | EntryKind::Compensation => return None,
            EntryKind::Earn => Movement::Earned,
            EntryKind::Return | EntryKind::ShortfallRecovery => Movement::Returned,
            EntryKind::Refund => Movement::Refunded,
            EntryKind::Adjustment | EntryKind::Restoration => Movement::Adjusted,
            EntryKind::Import => Movement::Imported,
            EntryKind::Expiry => Movement::Expired,
            EntryKind::Forfeit => Movement::Forfeited,
        };
        Some((movement, points))
    }

    /// What it does to a lot's count of the expired points that no return has claimed.
    pub fn lapse(&self) -> Option<(Timestamp, Points)> {
        match self {
            Self::PointsExpired { points, lot } => Some((*lot, *points)),
            Self::Returned(taken) if !taken.lapsed.is_zero() => Some((taken.lot?, -taken.lapsed)),
            _ => None,
        }
    }
}

impl Record {
    pub fn entry(&self) -> Option<Entry> {
        let (kind, points) = self.event.entry()?;
        Some(Entry {
            number: self.position.number,
            at: self.at,
            kind,
            points,
            points_after: self.balance.points,
            request: self.request.clone(),
            rules: self.rules,
        })
    }

    /// As far as the points and the held points go.
    pub fn balance_before(&self) -> Balance {
        let entered = self.event.entry().map(|(_, points)| points).unwrap_or_default();
        let moved = self.event.movement().map(|(_, points)| points).unwrap_or_default();
        let Balance { points, held_points, .. } = self.balance;
        Balance {
            points: points - entered,
            held_points: held_points - (moved - entered),
            ..self.balance.clone()
        }
    }

    /// Even a refused spend is cancelled: a workflow task that never committed may have reserved it.
    pub fn settlement(&self) -> Option<Settlement> {
        let RequestKey(kind, id) = self.request.as_ref()?;
        Some(match (kind, &self.event) {
            (_, Event::Spent { voucher, .. }) => Settlement::Confirm(id.clone(), voucher.clone()),
            (_, Event::RefundOpened(voucher)) => Settlement::Void(id.clone(), voucher.clone()),
            (Kind::Spend, Event::Compensated { .. } | Event::Refused(_)) => {
                Settlement::Cancel(id.clone())
            }
            _ => return None,
        })
    }

    pub fn notice(&self) -> Option<Notice> {
        Some(match self.event {
            _ if self.imported || self.erased => return None,
            Event::Enrolled => Notice::Welcome,
            Event::Earned(_) if self.previous_tier.is_some() => Notice::TierUpgrade,
            Event::Spent { ref voucher, .. } => Notice::SpendCompleted(voucher.clone()),
            Event::Compensated { points, .. } => Notice::SpendFailed { points },
            Event::ExpiryWarned { points, first_lot } => {
                Notice::PointsExpiring { points, first_lot }
            }
            Event::Left { grace_ends_at } => Notice::Left { grace_ends_at },
            Event::Rejoined => Notice::Rejoined,
            Event::Forfeited { points } => Notice::Expired { points: points.max(Points::ZERO) },
            _ => return None,
        })
    }

    /// Whether its request was refused in a way that leaves the id free to be sent again.
    pub fn frees_id(&self) -> bool {
        match (&self.request, &self.event) {
            (_, Event::Refused(Refusal::VoucherUsed)) => false,
            (Some(RequestKey(kind, _)), Event::Refused(_)) => {
                matches!(kind, Kind::Earn | Kind::Return | Kind::Refund | Kind::Import)
            }
            _ => false,
        }
    }
}
