//! More shortfalls than a member keeps separately.

use loyalty_rules::*;
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{Bench, days, give_back};

fn create_account(expiry_days: u16) -> Bench {
    Bench::under(|rules| {
        (rules.terms.return_policy, rules.expiry_days) = (ReturnPolicy::StopAtZero, expiry_days);
    })
}

/// Earns, spends and returns `points`, all under the request id `index`.
fn create_shortfall(account: &mut Bench, index: usize, points: i64, revision: Revision) {
    let (id, amount) = (index.to_string(), points.to_string());
    account.buy(&id, &amount);
    account.spend(&id, points);
    let mut batch = account.batch(&id, give_back(&id, &amount));
    batch.context.revision = revision;
    account.account.deliver(&batch, account.now).unwrap();
    account.store();
}

fn get_state_size(account: &Bench) -> usize {
    serde_json::to_string(account.account.member()).unwrap().len()
}

fn reload_state(account: &mut Bench) {
    account.account =
        serde_json::from_str(&serde_json::to_string(&account.account).unwrap()).unwrap();
}

#[test]
fn refunds_recover_a_shortfall_older_than_the_last_64_except_in_a_replay_of_format_2() {
    for (revision, expected_points) in [(Revision::Format3, 0), (Revision::Format2, 50_000)] {
        let mut account = create_account(0);
        for index in 0..=64 {
            create_shortfall(&mut account, index, if index == 0 { 50_000 } else { 1 }, revision);
        }
        (0..=64).rev().for_each(|index| account.refund(&index.to_string()));
        assert_eq!(account.points(), expected_points);
    }
}

#[test]
fn a_spend_after_the_merged_shortfalls_is_refunded_in_full() {
    let mut account = create_account(0);
    (0..100).for_each(|index| create_shortfall(&mut account, index, 10, Revision::Format3));
    account.buy("later", "30");
    account.spend("later", 30);
    account.refund("later");
    assert_eq!(account.points(), 30);
}

#[test]
fn a_large_write_off_is_not_charged_to_a_later_spend_by_many_small_ones() {
    let mut account = create_account(0);
    create_shortfall(&mut account, 0, 50_000, Revision::Format3);
    account.buy("later", "10000");
    account.spend("later", 10_000);
    (1..=200).for_each(|index| create_shortfall(&mut account, index, 1, Revision::Format3));
    account.refund("later");
    assert_eq!(account.points(), 10_000 - 200);
}

#[test]
fn state_size_is_bounded_after_years_of_shortfalls_of_both_kinds() {
    let mut account = create_account(30);
    let mut sizes = Vec::new();
    for index in 0..600 {
        let [own, other] = ["own", "other"].map(|name| format!("{name} {index}"));
        account.buy(&own, "10");
        account.spend(&own, 10);
        account.wait_until(account.now + days(1));
        account.buy(&other, "5");
        account.send(&own, give_back(&own, "10"));
        sizes.push(get_state_size(&account));
    }
    // Only the number of digits may grow.
    assert!(sizes[599] < sizes[99] + 200, "{} bytes, then {}", sizes[99], sizes[599]);
}

/// Generates 65 to 149 point counts, and a permutation of their indexes.
fn generate_points_and_refund_order() -> impl Strategy<Value = (Vec<i64>, Vec<usize>)> {
    vec(prop_oneof![1..5i64, 1..50_000i64], 65..150).prop_flat_map(|points| {
        let indexes = Just(Vec::from_iter(0..points.len())).prop_shuffle();
        (Just(points), indexes)
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 24, ..Config::default() })]

    #[test]
    fn refunds_in_any_order_recover_every_written_off_point(
        (points, refund_order) in generate_points_and_refund_order(),
    ) {
        let mut account = create_account(0);
        for (index, points) in points.into_iter().enumerate() {
            create_shortfall(&mut account, index, points, Revision::Format3);
        }
        reload_state(&mut account);
        for index in refund_order {
            account.refund(&index.to_string());
            prop_assert!(account.points() >= 0);
        }
        prop_assert_eq!(account.points(), 0);
    }

    /// Every return swaps a different pair of lots. `expected` makes only the purchases that are kept.
    #[test]
    fn refunds_in_any_order_restore_every_swapped_expiry_day(
        (points, refund_order) in generate_points_and_refund_order(),
        has_expiry in any::<bool>(),
    ) {
        let mut account = create_account(1_000);
        let start = account.now;
        account.now += days(400);
        if !has_expiry {
            account.change_rules(|rules| rules.expiry_days = 0);
        }
        let mut expected = account.clone();
        for (index, points) in points.into_iter().enumerate() {
            let (id, kept_id, amount) = (index.to_string(), format!("kept {index}"), points.to_string());
            account.send(&id, account.earn_at(&amount, start + days(index as i64)));
            account.spend(&id, points);
            for account in [&mut account, &mut expected] {
                account.now += days(1);
                account.buy(&kept_id, &amount);
            }
            account.send(&id, give_back(&id, &amount));
        }
        reload_state(&mut account);
        refund_order.into_iter().for_each(|index| account.refund(&index.to_string()));
        prop_assert_eq!(account.points(), expected.points());
        prop_assert_eq!(account.account.member().lots(), expected.account.member().lots());
    }
}
