//! A member as a row, in both directions.

use std::collections::HashMap;

use jiff::{Timestamp, tz::TimeZone};
use proto::{customer, loyalty, time};

use crate::{
    Cell,
    columns::{Columns, Field, fold},
    dates::{self, Order},
    numbers,
    records::Record,
    sheet::unguarded,
};

pub const MEMBER_HEADER: [&str; 13] = [
    "customer_id",
    "name",
    "email",
    "phone",
    "marketing_consent",
    "points",
    "held_points",
    "lifetime_points",
    "tier",
    "points_expiry",
    "state",
    "enrolled_at",
    "grace_ends_at",
];

const NOTHING: [&str; 7] = ["-", "n/a", "na", "null", "none", "nan", "unknown"];
const NEVER: [&str; 3] = ["never", "9999-", "0000-"];
const YES: [&str; 10] = ["yes", "y", "true", "t", "1", "x", "on", "subscribed", "optedin", "optin"];
const NO: [&str; 11] = [
    "no",
    "n",
    "false",
    "f",
    "0",
    "off",
    "unsubscribed",
    "notsubscribed",
    "neversubscribed",
    "optedout",
    "optout",
];

/// All that reading a row depends on.
pub(crate) struct Dialect {
    pub columns: Columns,
    pub decimal_mark: char,
    pub date_order: Order,
    /// Whether it is usual for a row not to be as long as the header.
    pub is_ragged: bool,
    /// From their name, in lower case, to ours.
    pub tiers: HashMap<String, String>,
}

pub fn member_row(
    customer: customer::Customer,
    member: loyalty::Member,
) -> [Cell; MEMBER_HEADER.len()] {
    let (balance, status) = (member.balance.unwrap_or_default(), member.status.unwrap_or_default());
    let consent =
        customer.marketing_consent.map_or("", |agrees| if agrees { YES[0] } else { NO[0] });
    let lots = if balance.held_points == 0 { member.lots } else { member.lots_including_held };
    let expiry = match &lots[..] {
        [all] if all.points == balance.points + balance.held_points => all.last_day.clone(),
        lots => lots
            .iter()
            .map(|lot| format!("{}={}", lot.last_day, lot.points))
            .collect::<Vec<_>>()
            .join(" "),
    };
    [
        customer.id.into(),
        customer.name.into(),
        customer.email.into(),
        customer.phone.into(),
        consent.to_owned().into(),
        balance.points.into(),
        balance.held_points.into(),
        balance.lifetime_points.into(),
        balance.tier.into(),
        expiry.into(),
        status.state().as_str_name().trim_start_matches("MEMBER_STATE_").to_lowercase().into(),
        status.enrolled_at.into(),
        status.grace_ends_at.into(),
    ]
}

impl Dialect {
    /// Empty if there is no such cell, or it holds a word for nothing.
    pub fn text<'a>(&self, record: &'a Record, field: Field) -> &'a str {
        let text = unguarded(self.columns.cell(record, field).unwrap_or_default());
        let is_nothing = match field {
            Field::Id | Field::Name | Field::FirstName | Field::LastName => false,
            // A dash is how accountants write 0. A balance that is not known is no 0.
            Field::Points | Field::HeldPoints => text == "-",
            _ => NOTHING.iter().any(|word| text.eq_ignore_ascii_case(word)),
        };
        if is_nothing { "" } else { text }
    }

    /// What no two rows may share, each with its name.
    pub fn keys(&self, record: &Record) -> Vec<(&'static str, String)> {
        let [id, email, phone] =
            [Field::Id, Field::Email, Field::Phone].map(|field| self.text(record, field));
        // A family may share a phone, unless that is all there is to know a member by.
        let phone = if id.is_empty() && email.is_empty() { fold(phone) } else { String::new() };
        let keys = [("id", id.to_owned()), ("email", email.to_lowercase()), ("phone", phone)];
        keys.into_iter()
            .filter(|(_, key)| !key.is_empty())
            .map(|(name, key)| (name, format!("{name} {key}")))
            .collect()
    }

    pub fn member(&self, record: &Record) -> Result<customer::ImportedMember, String> {
        self.check_shape(record)?;
        let text = |field| self.text(record, field).to_owned();
        let name = match text(Field::Name) {
            name if name.is_empty() => {
                format!("{} {}", text(Field::FirstName), text(Field::LastName))
            }
            name => name,
        };
        let number = |cell: &str| numbers::whole(unrounded(cell)?, self.decimal_mark);
        let parse_held_points = |cell: &str| match number(cell)? {
            ..0 => Err("must not be negative"),
            held_points => Ok(held_points),
        };
        // Open spends are not imported, so their points return to the balance.
        let held_points = self.value(record, Field::HeldPoints, parse_held_points)?.unwrap_or(0);
        let points =
            self.value(record, Field::Points, number)?.unwrap_or(0).saturating_add(held_points);
        let tier = text(Field::Tier);
        let opening = loyalty::Opening {
            points,
            lifetime_points: self.value(record, Field::LifetimePoints, number)?,
            tier: self.tiers.get(&tier.to_lowercase()).cloned().unwrap_or(tier),
            lots: self
                .value(record, Field::Expiry, |cell| self.lots(cell, points))?
                .unwrap_or_default(),
            enrolled_at: self.value(record, Field::EnrolledAt, |cell| self.time(cell))?,
            grace_ends_at: self.value(record, Field::GraceEndsAt, |cell| self.time(cell))?,
        };
        Ok(customer::ImportedMember {
            customer_id: self
                .value(record, Field::Id, |cell| unrounded(cell).map(str::to_owned))?
                .unwrap_or_default(),
            name: name.split_whitespace().collect::<Vec<_>>().join(" "),
            email: text(Field::Email),
            phone: self
                .value(record, Field::Phone, |cell| unrounded(cell).map(str::to_owned))?
                .unwrap_or_default(),
            marketing_consent: self.value(record, Field::Consent, consent)?,
            opening: Some(opening),
        })
    }

    fn check_shape(&self, record: &Record) -> Result<(), String> {
        let width = self.columns.width();
        if record.cells().skip(width).any(|cell| !cell.is_empty()) {
            Err(format!(
                "it has more cells than the header's {width}: a separator in a cell needs quotes"
            ))
        } else if self.columns.cell(record, Field::Points).is_none() {
            Err(format!("it ends before the column {:?}", self.columns.header(Field::Points)))
        } else if !self.is_ragged && record.cells().count() != width {
            Err(format!("it has {} cells, and the other rows have {width}", record.cells().count()))
        } else {
            Ok(())
        }
    }

    fn value<T>(
        &self,
        record: &Record,
        field: Field,
        parse: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<Option<T>, String> {
        let cell = Some(self.text(record, field)).filter(|cell| !cell.is_empty());
        let explain = |cell: &str, problem| {
            let shown: String = cell.chars().take(60).collect();
            format!("{}: {shown:?} {problem}", self.columns.header(field))
        };
        cell.map(|cell| parse(cell).map_err(|problem| explain(cell, problem))).transpose()
    }

    /// One day for all the points, or pairs like `2027-08-31=100`.
    fn lots(&self, cell: &str, points: i64) -> Result<Vec<loyalty::Lot>, &'static str> {
        let lot = |day, points| Ok(loyalty::Lot { last_day: self.day(day)?.to_string(), points });
        if NEVER.iter().any(|never| cell.to_lowercase().starts_with(never))
            || cell.ends_with("/9999")
        {
            return Ok(Vec::new());
        } else if !cell.contains('=') {
            return Ok(Vec::from_iter((points > 0).then_some(lot(cell, points)?)));
        }
        let pairs = cell.split_whitespace().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.map(|(day, points)| lot(day, numbers::whole(points, '.')?)).collect()
    }

    fn day(&self, cell: &str) -> Result<jiff::civil::Date, &'static str> {
        dates::day(cell, self.date_order).ok_or(match cell.parse::<f64>() {
            Ok(_) => "is a number: format the column as a date",
            Err(_) => "is not a day like 2027-08-31",
        })
    }

    /// Without a zone, it is the start of its day in UTC.
    fn time(&self, cell: &str) -> Result<prost_types::Timestamp, &'static str> {
        let start_of_day = || {
            self.day(cell)?
                .to_zoned_datetime(TimeZone::UTC)
                .map(|it| it.timestamp())
                .map_err(|_| "is too late")
        };
        cell.parse::<Timestamp>().or_else(|_| start_of_day()).map(time::encode)
    }
}

fn unrounded(cell: &str) -> Result<&str, &'static str> {
    let is_rounded = cell.contains(['E', 'e'])
        && cell.contains('+')
        && cell.replace(',', ".").parse::<f64>().is_ok();
    if is_rounded {
        Err("may have been rounded by a spreadsheet: format the column as text")
    } else {
        Ok(cell)
    }
}

fn consent(cell: &str) -> Result<bool, &'static str> {
    match fold(cell).as_str() {
        word if YES.contains(&word) => Ok(true),
        word if NO.contains(&word) => Ok(false),
        _ => Err("is neither yes nor no"),
    }
}
