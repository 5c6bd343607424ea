use jiff::SignedDuration;
use loyalty_rules::*;

use crate::{Bench, days, spend};

#[test]
fn only_whole_units_earn() {
    let mut bench = Bench::with_points(1);
    for (amount, points) in [("0.99", 0), ("19.99", 19), ("20", 20)] {
        assert_eq!(bench.buy(amount, amount), points);
    }
}

#[test]
fn spending_holding_and_compensating_never_move_a_tier() {
    let mut bench = Bench::with_points(600);
    bench.send("kept", spend(200));
    bench.end_spend("kept", true);
    bench.send("failed", spend(400));
    bench.end_spend("failed", false);

    assert_eq!(bench.balance().points, Points(400));
    assert!(bench.records[1..].iter().all(|record| record.balance.tier == "Gold"));
    assert_eq!(
        bench.records.iter().filter(|record| record.notice() == Some(Notice::TierUpgrade)).count(),
        1
    );
}

#[test]
fn a_rejoin_at_the_very_end_of_grace_is_too_late_even_if_it_beats_the_timer() {
    for (early_by, outcome, points) in
        [(1, Event::Rejoined, 100), (0, Event::Refused(Refusal::Expired), 0)]
    {
        let mut bench = Bench::with_points(100);
        bench.send("leave", Action::Leave);
        bench.now += days(30) - SignedDuration::from_nanos(early_by);

        assert_eq!(bench.send("rejoin", Action::Rejoin), outcome);
        bench.now += days(1);
        assert_eq!(bench.send("leave", Action::Tick), Event::Unchanged);
        assert_eq!(bench.balance().points, Points(points));
    }
}

#[test]
fn a_rejoin_that_was_accepted_in_time_holds_however_late_it_arrives() {
    let mut bench = Bench::with_points(100);
    bench.send("gift", spend(10));
    bench.send("leave", Action::Leave);
    let rejoin = bench.batch("rejoin", Action::Rejoin);

    bench.now += days(40);
    bench.end_spend("gift", false);
    bench.account.deliver(&rejoin, bench.now).unwrap();
    assert_eq!(
        (bench.account.member().standing().clone(), bench.balance().points),
        (Standing::Active, Points(100))
    );
}

#[test]
fn points_that_return_after_the_grace_period_are_forfeited_with_the_rest() {
    let mut bench = Bench::with_points(300);
    bench.send("gift", spend(100));
    bench.send("leave", Action::Leave);
    bench.now += days(31);
    assert_eq!(bench.send("again", Action::Enroll), Event::Refused(Refusal::ForfeitPending));

    bench.end_spend("gift", false);
    assert_eq!(bench.records.last().unwrap().event, Event::Forfeited { points: Points(300) });
    assert_eq!(bench.send("again", Action::Enroll), Event::Enrolled);
}

#[test]
fn open_spends_are_capped_and_a_refused_one_is_cancelled() {
    let mut bench = Bench::with_points(1_000);
    for number in 0..MAX_OPEN_SPENDS {
        bench.send(&number.to_string(), spend(1));
    }
    assert_eq!(bench.send("extra", spend(1)), Event::Refused(Refusal::TooManyOpenSpends));
    assert_eq!(
        bench.records.last().unwrap().settlement(),
        Some(Settlement::Cancel(RequestId("extra".into())))
    );
}

#[test]
fn an_account_does_not_grow_with_age() {
    let mut bench = Bench::with_points(1);
    let mut size_after = |purchases| {
        for _ in 0..purchases {
            bench.send("order", bench.earn("1"));
        }
        serde_json::to_string(&bench.account).unwrap().len()
    };
    let (young, old) = (size_after(100), size_after(10_000));
    assert!(old < young * 11 / 10, "{young} then {old}");
}

#[test]
fn a_workflow_that_went_back_in_time_applies_nothing() {
    let mut bench = Bench::with_points(100);
    let backup = bench.account.clone();
    bench.send("lost", bench.earn("10"));

    bench.account = backup;
    let batch = bench.batch("next", bench.earn("5"));
    assert_eq!(bench.account.deliver(&batch, bench.now), Err(Divergence::UnknownRecord(3)));
    assert_eq!(bench.balance().points, Points(100));
}

#[test]
fn a_workflow_that_went_back_and_decided_otherwise_is_found_out() {
    let mut bench = Bench::with_points(100);
    bench.send("gift", spend(100));
    let backup = bench.account.clone();
    bench.end_spend("gift", true);

    (bench.account, bench.now) = (backup, bench.now + days(1));
    bench.end_spend("gift", false);
    let batch = bench.batch("again", spend(100));
    assert_eq!(bench.account.deliver(&batch, bench.now), Err(Divergence::UnknownRecord(4)));
}

#[test]
fn commands_from_a_redis_that_went_back_in_time_are_not_built_upon() {
    let mut bench = Bench::with_points(100);
    let mut restored = bench.clone();
    bench.send("lost", bench.earn("10"));

    restored.now += days(1);
    let mut batch = restored.batch("takes-its-number", restored.earn("1"));
    batch.commands.extend(restored.batch("follows", restored.earn("2")).commands);
    assert_eq!(bench.account.deliver(&batch, restored.now), Err(Divergence::BrokenChain(4)));
    assert_eq!(bench.balance().points, Points(110));
}

#[test]
fn a_reward_needs_its_tier_and_is_worth_its_own_value() {
    let mut bench = Bench::with_points(499);
    let prize = Prize {
        id: "mug".into(),
        name: "Mug".into(),
        minimum_tier: Some("Gold".into()),
        value: Some(crate::amount("7.5")),
        currency: None,
    };
    let buy = Action::Spend { points: Points(100), prize: Some(prize) };
    assert_eq!(
        bench.send("early", buy.clone()),
        Event::Refused(Refusal::TierTooLow("Gold".into()))
    );

    bench.buy("more", "1");
    bench.send("mug", buy);
    assert_eq!(
        bench.account.member().holds()[&RequestId("mug".into())].worth.value.to_string(),
        "7.50"
    );
}

#[test]
fn a_forfeit_waits_for_an_open_refund_and_a_used_voucher_gives_nothing_back() {
    for (voided, forfeited) in [(true, 300), (false, 200)] {
        let mut bench = Bench::with_points(300);
        bench.spend("gift", 100);
        bench.send("gift", Action::Refund);
        bench.send("erasure", Action::Erase);
        assert_eq!(bench.points(), 200);

        bench.send("gift", Action::EndRefund { voided });
        assert_eq!((bench.points(), bench.moved(Movement::Forfeited)), (0, -forfeited));
        bench.send("again", Action::Enroll);
        assert_eq!(bench.send("gift", Action::Refund), Event::Refused(Refusal::NotRefundable));
    }
}

#[test]
fn an_adjustment_moves_no_tier_overdraws_nothing_and_waits_above_the_threshold() {
    let mut bench = Bench::with_points(100);
    let mut adjust =
        |points| bench.send("ticket", Action::Adjust { points: Points(points), expires_at: None });
    assert!(matches!(adjust(-101), Event::Refused(Refusal::InsufficientPoints { .. })));
    assert_eq!(adjust(1_000), Event::Adjusted { points: Points(1_000) });
    assert_eq!(
        [adjust(1_001), adjust(-1_001)],
        [(); 2].map(|()| Event::ApprovalRequested { membership: 1 })
    );
    assert_eq!((bench.points(), bench.balance().tier.as_str()), (1_100, "Basic"));

    bench.send("erasure", Action::Erase);
    bench.send("new owner", Action::Enroll);
    let approval = Action::Decide {
        verdict: Verdict::Approved,
        membership: 1,
        points: Points(1_001),
        expires_at: None,
    };
    assert_eq!(bench.send("ticket", approval), Event::Refused(Refusal::Expired));
}
