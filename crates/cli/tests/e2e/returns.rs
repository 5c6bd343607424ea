//! Goods that come back.

use futures::future::join_all;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually, purchase};

const RETURN: &str = "POST members/ann/return";

fn goods(purchase: &str, id: &str, amount: &str) -> Value {
    json!({ "purchase_id": purchase, "return_id": id, "amount": amount })
}

#[tokio::test]
async fn no_more_is_returned_than_was_bought_however_old_or_raced() {
    let mesh = Mesh::start("loyalty.history_events = 20").await;
    let ann = mesh.enrolled("ann", 1_000).await;
    for number in 0..10 {
        ann.earn(&number.to_string(), "0.50").await.unwrap();
    }
    let first = mesh.ok(RETURN, goods("opening", "a", "100")).await;
    assert_has(
        &first["balance"],
        json!({ "points": "900", "lifetimePoints": "900", "tier": "Gold" }),
    );

    for (body, reason) in [
        (goods("opening", "b", "901"), "RETURN_TOO_LARGE"),
        (goods("unknown", "b", "1"), "PURCHASE_NOT_FOUND"),
        (goods("opening", "a", "101"), "ID_CONFLICT"),
        (goods("0", "a", "100"), "ID_CONFLICT"),
        (goods("opening", "b", ""), "INVALID_FIELD"),
    ] {
        assert_eq!(mesh.reason(RETURN, body).await, reason);
    }
    let ids = ["b", "c", "d", "e", "f", "g", "h", "i"];
    let raced = join_all(ids.map(|id| mesh.reason(RETURN, goods("opening", id, "300")))).await;
    assert_eq!(raced.iter().filter(|reason| *reason == "OK").count(), 3, "{raced:?}");
    assert_eq!(mesh.ok(RETURN, goods("opening", "a", "100.00")).await, first);

    assert_eq!((ann.ledger().await.len(), ann.points().await), (15, (0, 0)));
    assert_eq!(ann.get_purchase("opening").await.unwrap().returned_amount, "1000.00");
    assert_has(&mesh.get("purchases/refused").await, json!({ "purchases": [] }));
}

#[tokio::test]
async fn spent_points_are_owed_or_recorded_as_a_shortfall_even_while_leaving() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;
    for (policy, points, shortfall) in [("STOP_AT_ZERO", "0", "20"), ("GO_NEGATIVE", "-20", "0")] {
        mesh.change_rules(json!({ "return_policy": format!("RETURN_POLICY_{policy}") })).await;
        ann.earn(policy, "20").await.unwrap();
        ann.spend(policy, 20).await.unwrap();
        ann.leave("").await.unwrap();
        let back = mesh.ok(RETURN, goods(policy, policy, "20")).await;
        assert_has(
            &back,
            json!({ "balance": { "points": points }, "purchaseReturn": { "shortfall": shortfall } }),
        );
        ann.rejoin().await.unwrap();
    }
    for spend in ["GO_NEGATIVE", "STOP_AT_ZERO"] {
        mesh.ok(&format!("POST members/ann/redemptions/{spend}/refund"), Value::Null).await;
    }
    assert_eq!(ann.ledger().await.last().unwrap().points_after, 0);
}

#[tokio::test]
async fn a_return_is_applied_after_its_purchase_that_is_still_queued() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;
    mesh.signal("temporal", Signal::SIGSTOP);
    mesh.record(vec![purchase("ann", "order", "600")]).await.unwrap();
    for (id, amount) in [("a", "150"), ("b", "450"), ("c", "1")] {
        let call = mesh.http("POST", "/api/members/ann/return").header("grpc-timeout", "1S");
        assert_eq!(
            call.body(goods("order", id, amount).to_string()).send().await.unwrap().status(),
            503
        );
    }
    mesh.signal("temporal", Signal::SIGCONT);

    let reason = eventually(
        async || mesh.reason(RETURN, goods("order", "c", "1")).await,
        |it| it != "STILL_QUEUED",
    )
    .await;
    let points: Vec<_> = ann.ledger().await.iter().map(|entry| entry.points).collect();
    assert_eq!((reason.as_str(), points), ("RETURN_TOO_LARGE", vec![600, -150, -450]));
    assert_eq!(ann.balance().await.tier, "Basic");
}
