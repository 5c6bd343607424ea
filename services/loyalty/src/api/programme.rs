//! Reading and changing the rules.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use loyalty_rules::{
    Currency, DEFAULT_MAX_POINTS_PER_PURCHASE, Points, Programme, Promotion, ReturnPolicy, Tier,
    parse_decimal,
};
use proto::{
    error::{about, invalid},
    input, loyalty as pb, time,
};
use rust_decimal::Decimal;
use tonic::Code;

use super::{Api, Call, Reply, parse};

const MAX_TIERS: usize = 20;
const MAX_PROMOTIONS: usize = 200;
const MAX_DAYS: i64 = 3_650;

/// Sets one field, from the request.
type Setter = fn(&mut Programme, &pb::Programme) -> Reply<()>;
type IsGiven = fn(&pb::Programme) -> bool;

#[rustfmt::skip]
const FIELDS: [(&str, IsGiven, Setter); 13] = [
    ("currency", |new| !new.currency.is_empty(), |old, new| currency(&new.currency).map(|it| old.terms.currency = it)),
    ("time_zone", |new| !new.time_zone.is_empty(), |old, new| time_zone(&new.time_zone).map(|it| old.time_zone = it)),
    ("earn_rate", |new| !new.earn_rate.is_empty(),
        |old, new| decimal("earn_rate", &new.earn_rate, 4, 1_000).map(|it| old.terms.earn_rate = it)),
    ("point_value", |new| !new.point_value.is_empty(),
        |old, new| decimal("point_value", &new.point_value, 6, 1_000).map(|it| old.terms.point_value = it)),
    ("tiers", |new| !new.tiers.is_empty(), |old, new| tiers(&new.tiers).map(|it| old.terms.tiers = it)),
    ("promotions", |new| !new.promotions.is_empty(), |old, new| promotions(&new.promotions).map(|it| old.promotions = it)),
    ("expiry_days", |new| new.expiry_days != 0, |old, new| days("expiry_days", new.expiry_days).map(|it| old.expiry_days = it)),
    ("expiry_warning_days", |new| new.expiry_warning_days != 0,
        |old, new| days("expiry_warning_days", new.expiry_warning_days).map(|it| old.terms.expiry_warning_days = it)),
    ("grace_period", |new| new.grace_period.is_some(), |old, new| grace_period(new).map(|it| old.terms.grace_period = it)),
    ("return_policy", |new| new.return_policy != 0, |old, new| return_policy(new).map(|it| old.terms.return_policy = it)),
    ("approval_threshold", |new| new.approval_threshold != 0,
        |old, new| parse::points(&field("approval_threshold"), new.approval_threshold, 0).map(|it| old.terms.approval_threshold = it)),
    ("max_points_per_purchase", |new| new.max_points_per_purchase != 0,
        |old, new| parse_purchase_limit(new).map(|limit| old.max_points_per_purchase = limit)),
    // Stored in the catalogue, and applied by `restate_rewards` whether or not the mask names it.
    ("reward_values", |new| !new.reward_values.is_empty(), |_, _| Ok(())),
];

impl Api {
    pub(super) async fn get_programme(
        &self,
        request: pb::GetProgrammeRequest,
        call: &Call,
    ) -> Reply<pb::GetProgrammeResponse> {
        let programme = match request.version {
            0 => Some(call.programme()),
            version => version.try_into().ok().and_then(|version| call.rules.version(version)),
        };
        let problem = format!("the versions are 1 to {}", call.programme().version);
        let programme = programme
            .ok_or_else(|| about("version", Code::NotFound, "VERSION_NOT_FOUND", problem))?;
        Ok(pb::GetProgrammeResponse { programme: Some(present(programme)) })
    }

    pub(super) async fn update_programme(
        &self,
        request: pb::UpdateProgrammeRequest,
        call: &Call,
    ) -> Reply<pb::UpdateProgrammeResponse> {
        let wanted = request.programme.ok_or_else(|| invalid("programme", "is required"))?;
        let mask = request.update_mask.unwrap_or_default().paths;
        let backdated =
            request.effective_from.map(|at| time::decode("effective_from", at)).transpose()?;
        if backdated.is_some_and(|at| at > call.at) {
            return Err(invalid("effective_from", "cannot be in the future. A promotion can"));
        }
        let programme = loop {
            let rules = self.storage.read_rules().await?;
            let old = rules.current();
            let (mut new, updated_fields) = apply_update(old, &wanted, &mask)?;
            let changes_currency = new.terms.currency != old.terms.currency;
            if !changes_currency {
                self.check_reward_values_unchanged(&wanted.reward_values, &new.terms.currency)
                    .await?;
            }
            // This comes before the version's check, so that a repeat succeeds.
            if new == *old && backdated.is_none_or(|at| at >= old.effective_from) {
                break new;
            }
            if wanted.version != 0 && i64::from(wanted.version) != i64::from(old.version) {
                let problem = format!("the rules are at version {}: read them again", old.version);
                return Err(about("programme.version", Code::Aborted, "VERSION_MISMATCH", problem));
            }
            self.check_tiers_in_use(&new).await?;
            let mut catalogue = None;
            if changes_currency {
                let currency = &new.terms.currency;
                self.check_rates_restated(old, currency, &updated_fields).await?;
                catalogue = Some(self.restate_rewards(&wanted.reward_values, currency).await?);
            }
            (new.version, new.actor) = (old.version + 1, call.actor.clone());
            new.effective_from = backdated.unwrap_or_else(Timestamp::now);
            if self.storage.add_version(&new, catalogue.as_deref()).await? {
                break new;
            }
        };
        self.storage.until_rules_spread().await;
        Ok(pb::UpdateProgrammeResponse { programme: Some(present(&programme)) })
    }

    async fn check_tiers_in_use(&self, programme: &Programme) -> Reply<()> {
        for reward in self.storage.all_rewards().await? {
            if let Some(tier) =
                reward.prize.minimum_tier.filter(|it| programme.terms.tier_named(it).is_none())
            {
                let problem =
                    format!("the reward {} is for {tier}: change that first", reward.prize.id);
                return Err(about(
                    "programme.tiers",
                    Code::FailedPrecondition,
                    "TIER_IN_USE",
                    problem,
                ));
            }
        }
        Ok(())
    }
}

/// Returns the updated programme, and the names of the fields that the request sets.
fn apply_update(
    old: &Programme,
    requested: &pb::Programme,
    mask: &[String],
) -> Reply<(Programme, Vec<&'static str>)> {
    let names = FIELDS.map(|(name, ..)| name);
    if mask.iter().any(|path| path != "*" && !names.contains(&path.as_str())) {
        return Err(invalid("update_mask", format!("can name only {}, or be *", names.join(", "))));
    }
    let (mut new, mut updated_fields) = (old.clone(), Vec::new());
    for (name, is_given, set) in FIELDS {
        if mask.iter().any(|path| path == name || path == "*")
            || (mask.is_empty() && is_given(requested))
        {
            set(&mut new, requested)?;
            updated_fields.push(name);
        }
    }
    // An update that names nothing is most likely one that meant to set something to zero.
    if updated_fields.is_empty() {
        return Err(invalid("update_mask", "must name a field to set it to 0 or to nothing"));
    }
    Ok((new, updated_fields))
}

fn field(name: &str) -> String {
    format!("programme.{name}")
}

fn currency(code: &str) -> Reply<Currency> {
    let code = code.to_uppercase();
    let decimal_places =
        iso_currency::Currency::from_code(&code).and_then(|known| known.exponent());
    let decimal_places = decimal_places
        .ok_or_else(|| invalid(&field("currency"), "must be an ISO 4217 code, like USD"))?;
    Ok(Currency { code, decimal_places: decimal_places.into() })
}

fn time_zone(name: &str) -> Reply<TimeZone> {
    let zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some());
    zone.ok_or_else(|| {
        invalid(&field("time_zone"), "must be an IANA name, like America/Los_Angeles")
    })
}

fn decimal(name: &str, text: &str, places: u32, max: u32) -> Reply<Decimal> {
    let number =
        parse_decimal(text, places, max).map_err(|problem| invalid(&field(name), problem))?;
    Ok(number.normalize())
}

fn days(name: &str, days: i32) -> Reply<u16> {
    parse::number(&field(name), days.into(), 0..=MAX_DAYS)
}

fn grace_period(new: &pb::Programme) -> Reply<SignedDuration> {
    let period = new
        .grace_period
        .filter(|period| period.nanos >= 0)
        .unwrap_or(prost_types::Duration { seconds: -1, nanos: 0 });
    let seconds = parse::number(&field("grace_period"), period.seconds, 0..=MAX_DAYS * 24 * 3_600)?;
    Ok(SignedDuration::new(seconds, period.nanos))
}

/// 0 means the default, since a client that sends the mask `*` may not know the field.
fn parse_purchase_limit(new: &pb::Programme) -> Reply<Points> {
    let limit = parse::points(&field("max_points_per_purchase"), new.max_points_per_purchase, 0)?;
    Ok(if limit.is_zero() { DEFAULT_MAX_POINTS_PER_PURCHASE } else { limit })
}

fn return_policy(new: &pb::Programme) -> Reply<ReturnPolicy> {
    match new.return_policy() {
        pb::ReturnPolicy::GoNegative => Ok(ReturnPolicy::GoNegative),
        pb::ReturnPolicy::StopAtZero => Ok(ReturnPolicy::StopAtZero),
        pb::ReturnPolicy::Unspecified => Err(invalid(&field("return_policy"), "is required")),
    }
}

fn tiers(given: &[pb::Tier]) -> Reply<Vec<Tier>> {
    if !(1..=MAX_TIERS).contains(&given.len()) {
        return Err(invalid(&field("tiers"), format!("needs 1 to {MAX_TIERS} tiers")));
    }
    let (mut tiers, mut names) = (Vec::<Tier>::new(), HashSet::new());
    for (place, tier) in given.iter().enumerate() {
        let part = |name| format!("tiers[{place}].{name}");
        let name = name(&part("name"), &tier.name)?;
        if !names.insert(name.to_lowercase()) {
            return Err(invalid(&field(&part("name")), "is the name of another tier"));
        }
        let from = parse::points(&field(&part("threshold")), tier.threshold, 0)?;
        match tiers.last() {
            None if from != Points::ZERO => Err("must be 0, so that every member has a tier"),
            Some(below) if from <= below.from => Err("must be above that of the tier before"),
            _ => Ok(()),
        }
        .map_err(|problem| invalid(&field(&part("threshold")), problem))?;
        let multiplier = if tier.multiplier.is_empty() { "1" } else { &tier.multiplier };
        tiers.push(Tier {
            name,
            from,
            multiplier: decimal(&part("multiplier"), multiplier, 2, 100)?,
        });
    }
    Ok(tiers)
}

fn promotions(given: &[pb::Promotion]) -> Reply<Vec<Promotion>> {
    if given.len() > MAX_PROMOTIONS {
        return Err(invalid(&field("promotions"), format!("can have {MAX_PROMOTIONS} at most")));
    }
    let promotion = |(place, offer): (usize, &pb::Promotion)| {
        let part = |name| format!("promotions[{place}].{name}");
        let promotion = Promotion {
            name: name(&part("name"), &offer.name)?,
            first_day: parse::day(&field(&part("first_day")), &offer.first_day)?,
            last_day: parse::day(&field(&part("last_day")), &offer.last_day)?,
            multiplier: decimal(&part("multiplier"), &offer.multiplier, 2, 100)?,
        };
        if promotion.last_day < promotion.first_day {
            return Err(invalid(&field(&part("last_day")), "is before first_day"));
        }
        if promotion.multiplier < Decimal::ONE {
            return Err(invalid(&field(&part("multiplier")), "must be at least 1"));
        }
        Ok(promotion)
    };
    given.iter().enumerate().map(promotion).collect()
}

fn name(part: &str, name: &str) -> Reply<String> {
    input::required_line(&field(part), name, parse::NAME_MAX_BYTES).map(|()| name.trim().to_owned())
}

fn present(programme: &Programme) -> pb::Programme {
    let terms = &programme.terms;
    let tiers = terms.tiers.iter().map(|tier| pb::Tier {
        name: tier.name.clone(),
        threshold: tier.from.0,
        multiplier: tier.multiplier.to_string(),
    });
    let promotions = programme.promotions.iter().map(|offer| pb::Promotion {
        name: offer.name.clone(),
        first_day: offer.first_day.to_string(),
        last_day: offer.last_day.to_string(),
        multiplier: offer.multiplier.to_string(),
    });
    let return_policy = match terms.return_policy {
        ReturnPolicy::GoNegative => pb::ReturnPolicy::GoNegative,
        ReturnPolicy::StopAtZero => pb::ReturnPolicy::StopAtZero,
    };
    let (seconds, nanos) = (terms.grace_period.as_secs(), terms.grace_period.subsec_nanos());
    pb::Programme {
        version: programme.version as i32,
        currency: terms.currency.code.clone(),
        time_zone: programme.time_zone.iana_name().unwrap_or_default().to_owned(),
        earn_rate: terms.earn_rate.to_string(),
        point_value: terms.point_value.to_string(),
        tiers: tiers.collect(),
        promotions: promotions.collect(),
        expiry_days: programme.expiry_days.into(),
        expiry_warning_days: terms.expiry_warning_days.into(),
        grace_period: Some(prost_types::Duration { seconds, nanos }),
        return_policy: return_policy.into(),
        approval_threshold: terms.approval_threshold.0,
        effective_from: Some(time::encode(programme.effective_from)),
        actor: programme.actor.clone(),
        max_points_per_purchase: programme.max_points_per_purchase.0,
        reward_values: Vec::new(),
    }
}
