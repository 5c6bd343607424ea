use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use loyalty_rules::*;

use crate::{Bench, days, give_back, spend};

/// Points last to the end of the 30th day after they are earned. It is the start of day 0.
fn bench() -> Bench {
    Bench::under(|rules| rules.expiry_days = 30)
}

fn day(number: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + days(number)
}

#[test]
fn only_what_is_left_of_a_lot_expires() {
    let mut bench = bench();
    bench.buy("a", "100");
    bench.spend("gift", 80);
    bench.wait_until(day(30));
    bench.buy("b", "50");
    bench.wait_until(day(31) - SignedDuration::from_nanos(1));
    assert_eq!(bench.points(), 70);
    bench.wait_until(day(31));
    assert_eq!((bench.points(), bench.moved(Movement::Expired)), (50, -20));
    assert_eq!(bench.balance().lifetime_points, Points(150));
}

#[test]
fn the_soonest_to_expire_is_spent_first_whenever_it_was_earned() {
    let mut bench = Bench::with_points(100);
    for (id, expiry_days) in [("long", 60), ("short", 5)] {
        bench.change_rules(|rules| rules.expiry_days = expiry_days);
        bench.buy(id, "100");
    }
    bench.spend("gift", 150);
    assert_eq!(*bench.account.member().lots(), Lots::from([(day(61), Points(50))]));
}

#[test]
fn a_day_ends_at_midnight_in_the_programmes_zone_whatever_the_clocks_do() {
    for (zone, bought_at, expires_at) in [
        ("America/Los_Angeles", "2027-03-14T07:59Z", "2027-03-15T07:00Z"),
        ("Asia/Kolkata", "2027-01-01T18:30Z", "2027-01-03T18:30Z"),
        // That day has no midnight.
        ("America/Santiago", "2026-09-04T12:00Z", "2026-09-06T04:00Z"),
    ] {
        let rules = Programme {
            time_zone: TimeZone::get(zone).unwrap(),
            expiry_days: 1,
            ..Default::default()
        };
        assert_eq!(rules.expiry_of(bought_at.parse().unwrap()), expires_at.parse().ok(), "{zone}");
    }
}

#[test]
fn a_spend_is_judged_by_when_it_was_accepted_and_not_by_the_timer() {
    let mut bench = bench();
    bench.buy("a", "100");
    bench.now = day(30);
    let in_time = bench.batch("in-time", spend(60));
    bench.now = day(40);
    bench.account.deliver(&in_time, bench.now).unwrap();
    bench.store();
    assert!(matches!(bench.send("late", spend(1)), Event::Refused(_)));
    assert_eq!((bench.balance().held_points, bench.moved(Movement::Expired)), (Points(60), -40));
}

#[test]
fn held_points_do_not_expire_but_come_back_with_their_date() {
    let mut bench = bench();
    bench.buy("a", "100");
    bench.send("kept", spend(60));
    bench.send("failed", spend(40));
    bench.wait_until(day(31));
    bench.end_spend("kept", true);
    bench.end_spend("failed", false);
    bench.wait_until(day(31));
    assert_eq!((bench.points(), bench.moved(Movement::Expired)), (0, -40));
}

#[test]
fn points_that_pay_a_debt_do_not_expire_as_well() {
    let mut bench = bench();
    bench.buy("a", "20");
    bench.spend("gift", 20);
    bench.send("back", give_back("a", "20"));
    bench.buy("b", "50");
    bench.wait_until(day(31));
    assert_eq!((bench.points(), bench.moved(Movement::Expired)), (0, -30));
}

#[test]
fn a_return_does_not_take_points_that_have_expired_even_if_it_beats_the_timer() {
    for timer_fires in [true, false] {
        let mut bench = bench();
        bench.buy("a", "100");
        bench.buy("b", "50");
        bench.spend("gift", 80);
        if timer_fires {
            bench.wait_until(day(31));
        }
        bench.now = day(31);
        bench.send("b back", give_back("b", "50"));
        assert_eq!(bench.points(), 0);
        bench.send("a back", give_back("a", "100"));
        assert_eq!(bench.points(), -80);
    }
}

#[test]
fn a_daily_shopper_is_warned_of_every_lot_in_time_and_weekly_at_most() {
    let mut bench = bench();
    for number in 0..100 {
        bench.wait_until(day(number));
        bench.buy(&number.to_string(), "1");
        assert!(bench.account.member().lots().len() <= 31);
    }
    let warnings: Vec<_> = bench
        .records
        .iter()
        .filter(|it| matches!(it.notice(), Some(Notice::PointsExpiring { .. })))
        .collect();
    assert_eq!(
        warnings[0].notice(),
        Some(Notice::PointsExpiring { points: Points(8), first_lot: day(31) })
    );
    let times: Vec<_> = warnings.iter().map(|warning| warning.at).collect();
    assert_eq!(times, (17..100).step_by(8).map(day).collect::<Vec<_>>());
    assert_eq!(bench.account.member().expiring_soon(bench.now).count(), 14);
}

#[test]
fn a_purchase_that_arrives_after_its_points_would_have_expired_leaves_none() {
    let mut bench = bench();
    bench.now = day(40);
    bench.send("late", bench.earn_at("600", day(1)));
    assert_eq!((bench.points(), bench.balance().tier.as_str()), (0, "Gold"));
}

#[test]
fn a_return_and_a_refund_leave_the_kept_purchases_date_in_either_order() {
    for (first_days, second_days) in [(5, 30), (0, 30), (5, 0)] {
        for refunds_first in [true, false] {
            let mut bench = Bench::under(|rules| rules.expiry_days = first_days);
            bench.buy("a", "100");
            bench.spend("gift", 100);
            bench.change_rules(|rules| rules.expiry_days = second_days);
            bench.buy("b", "100");
            let kept = bench.account.member().lots().clone();
            for is_refund in [refunds_first, !refunds_first] {
                if is_refund {
                    bench.refund("gift")
                } else {
                    drop(bench.send("back", give_back("a", "100")))
                }
            }
            assert_eq!((bench.points(), bench.account.member().lots()), (100, &kept));
        }
    }
}
