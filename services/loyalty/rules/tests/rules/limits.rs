//! The daily approval threshold, and the limit on one purchase.

use loyalty_rules::*;

use crate::{Bench, days};

const PENDING: Event = Event::ApprovalRequested { membership: 1 };

fn build_adjustment(points: i64) -> Action {
    Action::Adjust { points: Points(points), expires_at: None }
}

fn deliver_batch(account: &mut Bench, batch: &Batch) -> Event {
    account.account.deliver(batch, account.now).unwrap();
    account.store();
    account.records.last().unwrap().event.clone()
}

fn send_as(account: &mut Bench, actor: &str, action: Action) -> Event {
    let programme = account.rules.current();
    let day = programme.day_of(account.now);
    let grantor =
        Grantor { pseudonym: format!("{actor} {day}"), day_ends_at: programme.end_of(day) };
    let mut batch = account.batch("request", action);
    batch.commands[0].command.grantor = Some(grantor);
    deliver_batch(account, &batch)
}

#[test]
fn the_threshold_applies_to_one_actors_daily_total_in_each_direction() {
    let mut account = Bench::with_points(5_000);
    let purchase = account.earn("400");
    assert!(matches!(send_as(&mut account, "sam", purchase.clone()), Event::Earned(_)));
    for (actor, points, is_applied) in [
        ("sam", 601, false),
        ("sam", 600, true),
        ("sam", 1, false),
        ("sam", -1_000, true),
        ("sam", -1, false),
        ("sam", 1, false),
        ("lee", 1_000, true),
    ] {
        let expected =
            if is_applied { Event::Adjusted { points: Points(points) } } else { PENDING };
        assert_eq!(send_as(&mut account, actor, build_adjustment(points)), expected);
    }
    let refusal = Refusal::ApprovalRequired { points: Points(400), remaining: Points::ZERO };
    assert_eq!(send_as(&mut account, "sam", purchase.clone()), Event::Refused(refusal));
    assert_eq!((account.points(), account.balance().lifetime_points.0), (6_000, 5_400));

    account.now += days(1);
    assert!(matches!(send_as(&mut account, "sam", purchase), Event::Earned(_)));
}

#[test]
fn the_number_of_daily_totals_is_bounded_and_none_is_evicted_within_its_day() {
    let mut account = Bench::with_points(1);
    for index in 0..100 {
        assert_ne!(send_as(&mut account, &index.to_string(), build_adjustment(1_000)), PENDING);
    }
    assert_eq!(send_as(&mut account, "100", build_adjustment(1)), PENDING);
    assert_eq!(send_as(&mut account, "0", build_adjustment(1)), PENDING);
    account.now += days(2);
    assert_ne!(send_as(&mut account, "100", build_adjustment(1)), PENDING);
}

#[test]
fn the_purchase_limit_applies_after_multipliers_and_not_to_a_replay_of_format_2() {
    let mut account = Bench::under(|rules| rules.terms.tiers[2].multiplier = 2.into());
    assert_eq!(account.buy("at the limit", "100000.99"), 100_000);
    let refusal = Refusal::PurchaseTooLarge { points: Points(100_002), limit: Points(100_000) };
    assert_eq!(account.send("doubled", account.earn("50001")), Event::Refused(refusal));

    let mut batch = serde_json::to_value(account.batch("old", account.earn("50001"))).unwrap();
    batch["context"].as_object_mut().unwrap().retain(|name, _| name == "terms");
    let event = deliver_batch(&mut account, &serde_json::from_value(batch).unwrap());
    assert_eq!(event.entry(), Some((EntryKind::Earn, Points(100_002))));
}

#[test]
fn a_programme_stored_in_format_2_has_the_default_purchase_limit() {
    let mut stored = serde_json::to_value(Programme::default()).unwrap();
    stored.as_object_mut().unwrap().remove("max_points_per_purchase").unwrap();
    let programme: Programme = serde_json::from_value(stored).unwrap();
    assert_eq!(programme.max_points_per_purchase, Points(100_000));
}
