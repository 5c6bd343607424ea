//! The catalogue, vouchers at the till, and refunds.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually};

const QUICK: &str = "temporal.retry.until_heard = { first_backoff = '100ms', max_backoff = '200ms' }\n\
    temporal.retry.spend = { first_backoff = '50ms' }";

async fn remaining(mesh: &Mesh, count: &str) {
    eventually(async || mesh.get("rewards").await, |page| page["rewards"][0]["remaining"] == count)
        .await;
}

#[tokio::test]
async fn the_last_item_goes_to_exactly_one_member_and_comes_back_if_that_falls_through() {
    let mesh = Mesh::start(QUICK).await;
    let members = join_all(["a", "b", "c", "d", "e", "f"].map(|id| mesh.enrolled(id, 600))).await;
    mesh.enrolled("basic", 400).await;
    let mug = json!({ "name": "Mug", "points": 300, "stock": 1, "minimum_tier": "gold" });
    mesh.ok("PUT rewards/mug", mug.clone()).await;
    let order = |id: &str| json!({ "redemption_id": id, "reward_id": "mug" });
    assert_eq!(mesh.reason("POST members/basic/spend", order("x")).await, "TIER_TOO_LOW");
    assert_eq!(
        mesh.reason("PATCH programme", json!({ "tiers": [{ "name": "All" }] })).await,
        "TIER_IN_USE"
    );

    mesh.set("redemption", "off").await;
    let failed = mesh.ok("POST members/a/spend", order("failed")).await;
    assert_eq!(failed["redemption"]["state"], "REDEMPTION_STATE_COMPENSATED");
    let attempts = async || mesh.get("members/a/redemptions/failed").await["failedAttempts"].take();
    let attempts = eventually(attempts, |attempts| attempts[5].is_object()).await;
    assert_has(&attempts, (0..6).map(|number| json!({ "number": number })).collect());
    assert!(attempts[5]["error"].as_str().unwrap().contains("redemption is off"), "{attempts}");
    mesh.set("redemption", "on").await;
    remaining(&mesh, "1").await;

    let race = members
        .iter()
        .map(async |it| mesh.call(&format!("POST members/{}/spend", it.id), order("race")).await.1);
    let replies = join_all(race).await;
    let mut winners = Vec::new();
    for (member, reply) in members.iter().zip(&replies) {
        let has_won = reply["redemption"]["voucher"].is_object();
        assert!(has_won || reply.to_string().contains("OUT_OF_STOCK"), "{reply}");
        assert_eq!(member.points().await, (if has_won { 300 } else { 600 }, 0));
        winners.extend(has_won.then_some((member, reply)));
    }
    let [(winner, reply)] = winners[..] else { panic!("{replies:#?}") };

    // Saving the reward again restocks nothing, and a repeat outlives the reward.
    assert_eq!(mesh.ok("PUT rewards/mug", mug.clone()).await["reward"]["remaining"], "0");
    mesh.ok("DELETE rewards/mug", Value::Null).await;
    assert_eq!(mesh.ok(&format!("POST members/{}/spend", winner.id), order("race")).await, *reply);
    assert_eq!(mesh.reason("POST members/a/spend", order("new")).await, "REWARD_NOT_FOUND");
    mesh.ok("PUT rewards/mug", mug).await;
    mesh.ok(&format!("POST members/{}/redemptions/race/refund", winner.id), Value::Null).await;
    remaining(&mesh, "1").await;
    mesh.until_delivered().await;
    assert!(winner.emails().await.iter().any(|email| email.subject == "Your voucher for Mug"));
}

#[tokio::test]
async fn a_voucher_is_used_once_or_refunded_once_and_never_both() {
    let mesh = Mesh::start(QUICK).await;
    let ann = mesh.enrolled("ann", 300).await;
    let refund = async |id: &str| {
        mesh.reason(&format!("POST members/ann/redemptions/{id}/refund"), Value::Null).await
    };
    let use_at = async |code: &str, till: &str| {
        mesh.reason(&format!("POST vouchers/{code}/use"), json!({ "use_id": till })).await
    };

    let code = ann.spend("refunded", 100).await.unwrap().voucher.unwrap().code;
    let typed = code.to_lowercase().replace('-', "");
    assert_has(
        &mesh.get(&format!("vouchers/{typed}")).await["voucher"],
        json!({ "state": "VOUCHER_STATE_USABLE", "value": "1.00" }),
    );
    assert_eq!([refund("refunded").await, refund("refunded").await], ["OK", "OK"]);
    assert_eq!((ann.points().await, use_at(&code, "1").await.as_str()), ((300, 0), "VOUCHER_VOID"));
    assert_has(
        &mesh.get("members/ann/redemptions/refunded").await["redemption"],
        json!({ "state": "REDEMPTION_STATE_REFUNDED" }),
    );
    assert_eq!(use_at("0000-0000-0000-0000-0000", "1").await, "VOUCHER_NOT_FOUND");
    assert!(ann.spend("refused", 9_999).await.is_err());
    assert_eq!(
        [refund("refused").await, refund("unknown").await],
        ["NOT_REFUNDABLE", "REDEMPTION_NOT_FOUND"]
    );

    let code = ann.spend("used", 100).await.unwrap().voucher.unwrap().code;
    let tills = join_all(["1", "2", "3", "4"].map(|till| use_at(&code, till))).await;
    assert_eq!(tills.iter().filter(|reason| *reason == "OK").count(), 1, "{tills:?}");
    assert_eq!(join_all(["1", "2", "3", "4"].map(|till| use_at(&code, till))).await, tills);
    assert_eq!(
        [use_at(&code, "").await, refund("used").await, refund("used").await],
        ["VOUCHER_USED"; 3]
    );

    let mut kept = 200;
    for id in ["a", "b", "c", "d"] {
        let code = ann.spend(id, 10).await.unwrap().voucher.unwrap().code;
        let (used, refunded) = tokio::join!(use_at(&code, "1"), refund(id));
        assert_ne!(used == "OK", refunded == "OK", "{used}, {refunded}");
        kept -= if used == "OK" { 10 } else { 0 };
    }
    assert_eq!(ann.ledger().await.last().unwrap().points_after, kept);
}

#[tokio::test]
async fn a_refund_whose_replies_are_lost_gives_the_points_back_once() {
    let mesh = Mesh::start(QUICK).await;
    let ann = mesh.enrolled("ann", 300).await;
    ann.spend("gift", 100).await.unwrap();
    mesh.until_delivered().await;

    mesh.set("redemption", "lost_reply").await;
    let hurried =
        mesh.http("POST", "/api/members/ann/redemptions/gift/refund").header("grpc-timeout", "1S");
    assert_eq!(hurried.send().await.unwrap().status(), 503);
    mesh.pending("loyalty-delivery-rewards", "voidRewards", 2).await;
    assert_eq!(ann.points().await, (200, 0));

    mesh.set("redemption", "on").await;
    eventually(async || ann.points().await, |points| *points == (300, 0)).await;
    assert_eq!(ann.ledger().await.len(), 3);
    assert_has(
        &mesh.get("members/ann/vouchers").await,
        json!({ "vouchers": [{ "state": "VOUCHER_STATE_VOID" }] }),
    );
}
