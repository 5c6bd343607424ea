use jiff::{Timestamp, civil::date, tz::TimeZone};
use loyalty_rules::*;

use crate::{Bench, days};

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn offer(multiplier: i64) -> Promotion {
    let (first_day, last_day) = (date(2026, 8, 1), date(2026, 8, 10));
    Promotion { name: format!("x{multiplier}"), first_day, last_day, multiplier: multiplier.into() }
}

#[test]
fn the_purchase_that_reaches_a_tier_earns_at_the_old_rate() {
    let mut bench = Bench::under(|rules| rules.terms.tiers[1].multiplier = 2.into());
    bench.buy("opening", "450");
    assert_eq!(
        [bench.buy("a", "100"), bench.buy("b", "100"), bench.buy("c", "19.99")],
        [100, 200, 39]
    );
}

#[test]
fn a_promotion_covers_whole_days_in_the_programmes_zone_and_the_best_one_counts() {
    let mut bench = Bench::under(|rules| {
        rules.time_zone = TimeZone::get("America/Los_Angeles").unwrap();
        rules.promotions = vec![offer(2), Promotion { last_day: date(2026, 8, 1), ..offer(3) }];
    });
    bench.now = time("2026-08-12T03:00Z");
    for (occurred_at, points) in [
        ("2026-08-01T06:59:59Z", 100),
        ("2026-08-01T07:00Z", 300),
        ("2026-08-11T03:00Z", 200),
        ("2026-08-11T06:59:59.999Z", 200),
        ("2026-08-11T07:00Z", 100),
    ] {
        let earned = bench.send(occurred_at, bench.earn_at("100", time(occurred_at)));
        assert_eq!(earned.entry(), Some((EntryKind::Earn, Points(points))), "{occurred_at}");
    }
}

#[test]
fn a_late_purchase_gets_the_rules_of_its_time_and_records_their_version() {
    let mut bench = Bench::under(|rules| rules.promotions = vec![offer(2)]);
    let bought_at = time("2026-08-05T12:00Z");
    bench.now = bought_at + days(1);
    bench.change_rules(|rules| (rules.terms.earn_rate, rules.promotions) = (5.into(), Vec::new()));

    bench.send("late", bench.earn_at("10", bought_at));
    bench.buy("now", "10");
    let entries: Vec<_> =
        bench.records.iter().filter_map(Record::entry).map(|it| (it.points.0, it.rules)).collect();
    assert_eq!(entries, [(20, 2), (50, 3)]);
}

#[test]
fn new_thresholds_move_a_tier_without_an_email() {
    let mut bench = Bench::with_points(300);
    bench.change_rules(|rules| rules.terms.tiers[1].from = Points(200));
    bench.buy("next", "1");
    assert_eq!((bench.balance().tier.as_str(), bench.notices()), ("Gold", vec![Notice::Welcome]));
}

#[test]
fn money_has_its_currencys_decimal_places() {
    let mut terms = Programme::default().terms;
    for (point_value, decimal_places, worth) in
        [("1", 2, "7.00"), ("0.0015", 2, "0.01"), ("0.5", 0, "3")]
    {
        (terms.point_value, terms.currency.decimal_places) =
            (point_value.parse().unwrap(), decimal_places);
        assert_eq!(terms.value_of(Points(7)).value.to_string(), worth);
    }
}

/// Version 1 is stored nowhere, and has priced purchases that can still be returned.
#[test]
fn the_first_version_never_changes() {
    let terms = serde_json::to_value(Programme::default().terms).unwrap();
    let tier = |name, from| serde_json::json!({ "name": name, "from": from, "multiplier": "1" });
    let expected = serde_json::json!({
        "currency": { "code": "USD", "decimal_places": 2 }, "earn_rate": "1", "point_value": "0.01",
        "tiers": [tier("Basic", 0), tier("Gold", 500), tier("Platinum", 1_000)], "expiry_warning_days": 14,
        "grace_period": "PT720H", "return_policy": "go_negative", "approval_threshold": 1_000,
    });
    assert_eq!(terms, expected);
}
