//! Each id has one effect, and no race overdraws.

use futures::future::join_all;
use prost_types::Timestamp;
use proto::loyalty::{
    EarnPointsRequest, ListRefusedPurchasesRequest, PurchaseState, RedemptionState,
    SpendPointsRequest,
};
use tonic::Code;

use crate::harness::{Mesh, assert_refused, eventually, purchase};

#[tokio::test]
async fn an_order_earns_once_however_it_is_sent_again() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;
    let first = ann.earn("A", "100").await.unwrap();
    ann.earn("B", "19.99").await.unwrap();

    assert_eq!(ann.earn("A", "100.00").await.unwrap(), first);
    let results =
        mesh.record(vec![purchase("ann", "A", "100"), purchase("ann", "A", "120")]).await.unwrap();
    assert_eq!(
        (results[0].state(), results[0].duplicate, results[0].points_earned),
        (PurchaseState::Applied, true, 100)
    );
    assert_eq!(results[1].refusal.as_ref().unwrap().reason, "ID_CONFLICT");
    assert_refused(ann.earn("A", "120").await, Code::AlreadyExists, "ID_CONFLICT");

    // A time that the server chose conflicts with none, and two that callers gave can.
    let at = |id, seconds| EarnPointsRequest {
        occurred_at: Some(Timestamp { seconds, nanos: 0 }),
        ..purchase("ann", id, "100")
    };
    assert_eq!(mesh.loyalty().earn_points(at("A", 1_000)).await.unwrap().into_inner(), first);
    mesh.loyalty().earn_points(at("C", 1_000)).await.unwrap();
    ann.earn("C", "100").await.unwrap();
    assert_refused(
        mesh.loyalty().earn_points(at("C", 2_000)).await,
        Code::AlreadyExists,
        "ID_CONFLICT",
    );

    assert_eq!(
        ann.ledger().await.iter().map(|entry| entry.points).collect::<Vec<_>>(),
        [100, 19, 100]
    );
    assert_eq!(mesh.enrolled("bob", 0).await.earn("A", "7").await.unwrap().points_earned, 7);
}

#[tokio::test]
async fn a_spend_that_is_sent_again_is_taken_once_with_the_same_voucher() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 2_000).await;

    let spends = join_all((0..8).map(|_| ann.spend("opening", 650))).await;
    let first = ann.spend("opening", 650).await.unwrap();
    assert_eq!(first.state(), RedemptionState::Completed);
    assert!(spends.into_iter().all(|spend| spend.unwrap() == first));
    assert_refused(ann.spend("opening", 651).await, Code::AlreadyExists, "ID_CONFLICT");

    let because = |reason: &str| SpendPointsRequest {
        reason: reason.into(),
        ..ann.spend_request("noted", 50)
    };
    mesh.loyalty().spend_points(because("Coffee")).await.unwrap();
    assert_refused(
        mesh.loyalty().spend_points(because("Tea")).await,
        Code::AlreadyExists,
        "ID_CONFLICT",
    );
    assert_eq!(ann.ledger().await[2].redemption.as_ref().unwrap().reason, "Coffee");
    assert_eq!(ann.points().await, (1_300, 0));
}

#[tokio::test]
async fn racing_spends_never_overdraw() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 1_050).await;

    let spends = join_all((0..100).map(async |n| ann.spend(&format!("race-{n}"), 20).await)).await;
    let (completed, refused): (Vec<_>, Vec<_>) = spends.into_iter().partition(Result::is_ok);
    assert_eq!((completed.len(), ann.points().await), (52, (10, 0)));
    for spend in refused {
        assert_refused(spend, Code::FailedPrecondition, "INSUFFICIENT_POINTS");
    }
    mesh.until_delivered().await;
    assert_eq!(ann.vouchers().await.iter().map(|voucher| voucher.points).sum::<i64>(), 1_040);
}

#[tokio::test]
async fn each_recorded_purchase_has_its_own_fate_and_a_later_refusal_is_listed() {
    let mesh = Mesh::start("").await;
    let (ann, bob) = (mesh.enrolled("ann", 0).await, mesh.enrolled("bob", 0).await);
    bob.leave("").await.unwrap();

    let batch = [
        ("ann", "1", "10"),
        ("nobody", "2", "10"),
        ("ann", "3", "ten"),
        ("bob", "4", "10"),
        ("ann", "1", "10"),
    ];
    let results =
        mesh.record(batch.map(|(who, id, amount)| purchase(who, id, amount)).into()).await.unwrap();
    let fates: Vec<_> = results
        .iter()
        .map(|r| (r.state(), r.duplicate, r.refusal.clone().unwrap_or_default().field))
        .collect();
    let (queued, refused) = (PurchaseState::Queued, PurchaseState::Refused);
    let expected = [
        (queued, false, ""),
        (refused, false, "customer_id"),
        (refused, false, "amount"),
        (queued, false, ""),
        (queued, true, ""),
    ];
    assert_eq!(
        fates,
        expected.map(|(state, duplicate, field)| (state, duplicate, field.to_owned()))
    );

    eventually(async || ann.points().await, |points| *points == (10, 0)).await;
    let list = async || {
        mesh.loyalty()
            .list_refused_purchases(ListRefusedPurchasesRequest::default())
            .await
            .unwrap()
            .into_inner()
            .purchases
    };
    let listed = eventually(&list, |listed| !listed.is_empty()).await;
    assert_eq!(listed, [bob.get_purchase("4").await.unwrap()]);
    assert_eq!(listed[0].refusal.as_ref().unwrap().reason, "MEMBER_LEAVING");

    bob.earn("4", "10").await.unwrap_err();
    let index: Vec<String> = mesh.redis(&["KEYS", "loyalty:*:refused"]);
    assert_eq!(mesh.redis::<u32>(&["ZCARD", &index[0]]), 1, "a repeat leaves no entry behind");

    bob.rejoin().await.unwrap();
    bob.earn("4", "10").await.unwrap();
    assert_eq!(bob.get_purchase("4").await.unwrap().state(), PurchaseState::Applied);
    assert_eq!(list().await, []);
}

#[tokio::test]
async fn five_thousand_earns_from_64_callers_all_count_across_continue_as_new() {
    let mesh = Mesh::start("loyalty.history_events = 100").await;
    let ann = mesh.enrolled("ann", 0).await;
    let first = ann.earn("order-0", "1").await.unwrap();

    let callers = (0..64).map(|caller| {
        let ann = ann.clone();
        tokio::spawn(async move {
            for number in (1..5_000).filter(|number| number % 64 == caller) {
                assert_eq!(
                    ann.earn(&format!("order-{number}"), "1").await.unwrap().points_earned,
                    1
                );
            }
        })
    });
    futures::future::try_join_all(callers).await.unwrap();

    mesh.until_runs("loyalty-customer-ann", 3).await;
    assert_eq!(ann.earn("order-0", "1").await.unwrap(), first);
    assert_eq!((ann.points().await, ann.ledger().await.len()), ((5_000, 0), 5_000));
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "tier_upgrade", "tier_upgrade"]);
}
