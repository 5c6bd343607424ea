//! The kinds of field that several methods take.

use std::ops::RangeInclusive;

use jiff::civil::Date;
use loyalty_rules::{Amount, CustomerId, Kind, Points, RequestId, Terms, Tier};
use proto::{error::invalid, input};

use super::Reply;

pub const NAME_MAX_BYTES: usize = 128;

pub fn customer_id(id: String) -> Reply<CustomerId> {
    input::id("customer_id", &id).map(|()| CustomerId(id))
}

pub fn request_id(kind: Kind, id: String) -> Reply<RequestId> {
    input::id(id_field(kind), &id).map(|()| RequestId(id))
}

/// The field in which callers give the id of a request.
pub fn id_field(kind: Kind) -> &'static str {
    match kind {
        Kind::Spend | Kind::Refund => "redemption_id",
        Kind::Return => "return_id",
        Kind::Adjust => "adjustment_id",
        Kind::Erase => "erasure_id",
        _ => "purchase_id",
    }
}

pub fn amount(field: &str, text: &str, decimal_places: u32) -> Reply<Amount> {
    Amount::parse(text, decimal_places).map_err(|problem| invalid(field, problem))
}

/// From `least` to the most that a member can have.
pub fn points(field: &str, points: i64, least: i64) -> Reply<Points> {
    number(field, points, least..=Points::MAX.0).map(Points)
}

pub fn number<T: TryFrom<i64>>(field: &str, number: i64, range: RangeInclusive<i64>) -> Reply<T> {
    let fitting = range.contains(&number).then(|| number.try_into().ok()).flatten();
    fitting
        .ok_or_else(|| invalid(field, format!("must be from {} to {}", range.start(), range.end())))
}

pub fn day(field: &str, text: &str) -> Reply<Date> {
    let day =
        Date::strptime("%Y-%m-%d", text).ok().filter(|day| (1970..9999).contains(&day.year()));
    day.ok_or_else(|| invalid(field, "must be a day like 2027-08-31, from 1970 on"))
}

pub fn tier<'a>(field: &str, name: &str, terms: &'a Terms) -> Reply<&'a Tier> {
    terms.tier_named(name.trim()).ok_or_else(|| {
        let names: Vec<_> = terms.tiers.iter().map(|tier| tier.name.as_str()).collect();
        invalid(field, format!("must be one of the programme's tiers: {}", names.join(", ")))
    })
}
