use jiff::{SignedDuration, Span, Timestamp, civil::Date, tz::TimeZone};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{Money, Points, Price};

pub const DEFAULT_MAX_POINTS_PER_PURCHASE: Points = Points(100_000);

/// One version of the rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Programme {
    pub version: u32,
    pub effective_from: Timestamp,
    pub actor: String,
    pub terms: Terms,
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub time_zone: TimeZone,
    pub promotions: Vec<Promotion>,
    /// 0 for never.
    pub expiry_days: u16,
    /// A purchase that would earn more is refused. Versions stored in format 2 have the default.
    #[serde(default = "get_default_max_points_per_purchase")]
    pub max_points_per_purchase: Points,
}

fn get_default_max_points_per_purchase() -> Points {
    DEFAULT_MAX_POINTS_PER_PURCHASE
}

/// The rules that a workflow needs. They travel with each batch of commands, so a replay decides as
/// the first run did. All that depends on a time zone is settled before a command is queued, since
/// the zones' own rules change between releases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub currency: Currency,
    pub earn_rate: Decimal,
    pub point_value: Decimal,
    /// Lowest first, from 0.
    pub tiers: Vec<Tier>,
    /// 0 for no warning.
    pub expiry_warning_days: u16,
    pub grace_period: SignedDuration,
    pub return_policy: ReturnPolicy,
    pub approval_threshold: Points,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Currency {
    pub code: String,
    pub decimal_places: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    pub name: String,
    pub from: Points,
    pub multiplier: Decimal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub name: String,
    pub first_day: Date,
    pub last_day: Date,
    pub multiplier: Decimal,
}

/// What a return does if the member has fewer points than it takes back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReturnPolicy {
    GoNegative,
    StopAtZero,
}

/// Version 1. It is not stored, so it is part of the stored format.
impl Default for Programme {
    fn default() -> Self {
        let tiers = [("Basic", 0), ("Gold", 500), ("Platinum", 1_000)].map(|(name, from)| Tier {
            name: name.to_owned(),
            from: Points(from),
            multiplier: Decimal::ONE,
        });
        let terms = Terms {
            currency: Currency { code: "USD".to_owned(), decimal_places: 2 },
            earn_rate: Decimal::ONE,
            point_value: Decimal::new(1, 2),
            tiers: tiers.into(),
            expiry_warning_days: 14,
            grace_period: SignedDuration::from_hours(30 * 24),
            return_policy: ReturnPolicy::GoNegative,
            approval_threshold: Points(1_000),
        };
        Self {
            version: 1,
            effective_from: Timestamp::UNIX_EPOCH,
            actor: String::new(),
            terms,
            time_zone: TimeZone::UTC,
            promotions: Vec::new(),
            expiry_days: 0,
            max_points_per_purchase: DEFAULT_MAX_POINTS_PER_PURCHASE,
        }
    }
}

impl Programme {
    pub fn day_of(&self, time: Timestamp) -> Date {
        self.time_zone.to_datetime(time).date()
    }

    /// The first moment of the day after.
    pub fn end_of(&self, day: Date) -> Timestamp {
        let next = day.tomorrow().and_then(|next| next.to_zoned_datetime(self.time_zone.clone()));
        next.map_or(Timestamp::MAX, |next| next.timestamp())
    }

    /// The last day on which points that expire at `end` can be spent.
    pub fn last_day_before(&self, end: Timestamp) -> Date {
        self.day_of(end.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(end))
    }

    /// When points that are earned at `time` expire, if ever.
    pub fn expiry_of(&self, time: Timestamp) -> Option<Timestamp> {
        let days = Span::new().days(self.expiry_days);
        (self.expiry_days > 0).then(|| self.end_of(self.day_of(time).saturating_add(days)))
    }

    pub(crate) fn promotions_at(&self, time: Timestamp) -> impl Iterator<Item = &Promotion> {
        let day = self.day_of(time);
        let covers = move |offer: &&Promotion| (offer.first_day..=offer.last_day).contains(&day);
        self.promotions.iter().filter(covers)
    }
}

impl Terms {
    /// Returns the points per unit of currency for a purchase at `price` by a member of `tier`.
    pub fn compute_earn_rate(&self, tier: &Tier, price: &Price) -> Decimal {
        let promotion = price.promotion.as_ref().map_or(Decimal::ONE, |boost| boost.multiplier);
        (self.earn_rate * tier.multiplier * promotion).normalize()
    }

    pub fn value_of(&self, points: Points) -> Money {
        self.money(self.point_value * Decimal::from(points.0))
    }

    /// Rounded towards zero.
    pub fn money(&self, value: Decimal) -> Money {
        let value = value.trunc_with_scale(self.currency.decimal_places);
        Money { value, currency: self.currency.code.clone() }
    }

    pub fn tier_at(&self, lifetime_points: Points) -> &Tier {
        self.tiers.iter().rfind(|tier| tier.from <= lifetime_points).unwrap_or(&self.tiers[0])
    }

    /// In any letter case.
    pub fn tier_named(&self, name: &str) -> Option<&Tier> {
        self.tiers.iter().find(|tier| tier.name.to_lowercase() == name.to_lowercase())
    }
}
