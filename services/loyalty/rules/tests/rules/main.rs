#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own body would")]

mod bench;
mod examples;
mod expiry;
mod imports;
mod limits;
mod pricing;
mod properties;
mod returns;
mod shortfalls;

use jiff::SignedDuration;
use loyalty_rules::*;

use self::bench::Bench;

fn amount(text: &str) -> Amount {
    Amount::parse(text, 2).unwrap()
}

fn spend(points: i64) -> Action {
    Action::Spend { points: Points(points), prize: None }
}

fn give_back(purchase: &str, paid: &str) -> Action {
    Action::Return { purchase: RequestId(purchase.into()), amount: amount(paid) }
}

fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}
