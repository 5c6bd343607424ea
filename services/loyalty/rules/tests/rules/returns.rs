use loyalty_rules::*;

use crate::{Bench, amount, days, give_back, spend};

fn stopping_at_zero() -> Bench {
    Bench::under(|rules| rules.terms.return_policy = ReturnPolicy::StopAtZero)
}

#[test]
fn a_return_leaves_what_the_kept_amount_would_have_earned() {
    let mut bench = Bench::with_points(1_000);
    bench.send("a", give_back("opening", "100"));
    assert_eq!((bench.points(), bench.balance().tier.as_str()), (900, "Gold"));
    let too_large = Refusal::ReturnTooLarge { left: amount("900") };
    assert_eq!(bench.send("b", give_back("opening", "901")), Event::Refused(too_large));

    for (paid, left) in [("0.01", 899), ("0.99", 899), ("0.50", 898), ("898.50", 0)] {
        bench.send(paid, give_back("opening", paid));
        assert_eq!((bench.points(), bench.balance().lifetime_points.0), (left, left));
    }
}

#[test]
fn a_return_uses_the_rate_of_its_purchase() {
    let mut bench = Bench::under(|rules| rules.terms.earn_rate = 3.into());
    bench.buy("order", "100");
    bench.change_rules(|rules| rules.terms.earn_rate = 1.into());
    bench.send("half", give_back("order", "50"));
    assert_eq!(bench.points(), 150);
}

#[test]
fn spent_points_are_owed_or_written_off_as_the_programme_says() {
    for (mut bench, owed, shortfall) in
        [(Bench::under(|_| ()), -20, 0), (stopping_at_zero(), 0, 20)]
    {
        bench.buy("order", "20");
        bench.spend("gift", 20);
        let Event::Returned(taken) = bench.send("back", give_back("order", "20")) else { panic!() };
        assert_eq!((bench.points(), taken.shortfall.0), (owed, shortfall));

        assert!(matches!(bench.send("more", spend(1)), Event::Refused(_)));
        bench.buy("next", "50");
        assert_eq!(bench.points(), 50 + owed);
    }
}

#[test]
fn points_that_come_back_pay_the_shortfall_that_their_spend_caused_and_no_other() {
    let mut bench = stopping_at_zero();
    bench.buy("a", "100");
    bench.spend("refunded", 60);
    bench.send("failed", spend(40));
    bench.send("back", give_back("a", "100"));

    bench.buy("b", "30");
    bench.send("innocent", spend(30));
    bench.end_spend("innocent", false);
    assert_eq!(bench.points(), 30);
    bench.end_spend("failed", false);
    bench.refund("refunded");
    assert_eq!((bench.points(), bench.moved(Movement::Returned)), (30, -100));
}

#[test]
fn buying_and_returning_over_and_over_gains_nothing() {
    let mut bench = Bench::under(|rules| rules.terms.tiers[1].multiplier = "1.5".parse().unwrap());
    bench.buy("opening", "450");
    let before = bench.balance();
    for round in 0..50 {
        let order = format!("order-{round}");
        bench.buy(&order, "999.99");
        for part in ["0.99", "333.50", "665.50"] {
            bench.send(&format!("{order} {part}"), give_back(&order, part));
        }
        assert_eq!(bench.balance(), before);
    }
}

#[test]
fn a_return_counts_during_the_grace_period_and_takes_nothing_from_a_later_membership() {
    let mut bench = Bench::with_points(300);
    bench.send("leave", Action::Leave);
    bench.send("first", give_back("opening", "100"));
    assert_eq!(bench.points(), 200);

    bench.wait_until(bench.now + days(30));
    assert!(matches!(bench.send("second", give_back("opening", "100")), Event::Returned(_)));
    bench.send("again", Action::Enroll);
    bench.buy("new", "50");
    bench.send("third", give_back("opening", "100"));
    assert_eq!((bench.points(), bench.balance().lifetime_points.0), (50, 50));
    assert!(matches!(bench.send("fourth", give_back("opening", "1")), Event::Refused(_)));
}
