//! The member's workflow, as someone with the Temporal UI meets it.

use std::fs;

use serde_json::json;
use tonic::Code;

use crate::harness::{Mesh, assert_refused, eventually};

const ANN: &str = "loyalty-customer-ann";

#[tokio::test]
async fn queries_answer_in_json_and_updates_by_hand_are_sent_to_the_api() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 600).await;
    ann.spend("gift", 100).await.unwrap();
    ann.leave("").await.unwrap();
    ann.rejoin().await.unwrap();

    let query = async |name| {
        mesh.workflow(&["query", "-w", ANN, "--name", name]).await.unwrap()["queryResult"][0].take()
    };
    assert_eq!(
        query("getBalance").await,
        json!({ "points": 500, "held_points": 0, "lifetime_points": 600, "tier": "Gold" })
    );
    assert_eq!(query("getCustomerStatus").await["standing"], "active");
    assert_eq!(query("getTransactions").await[0]["points"], -100);

    let history = mesh.history(ANN).await;
    let updates = history.iter().filter_map(|event| {
        event["workflowExecutionUpdateAcceptedEventAttributes"]["acceptedRequest"]["input"]["name"].as_str()
    });
    let updates: Vec<_> = updates.collect();
    assert_eq!(updates, ["enroll", "earnPoints", "spendPoints", "leaveProgram", "rejoinProgram"]);
    for (update, input) in updates.into_iter().zip([
        &[][..],
        &["-i", "100"],
        &["-i", r#"{"points":1}"#],
        &["-i", "null"],
        &[],
    ]) {
        let arguments = [&["update", "execute", "-w", ANN, "--name", update], input].concat();
        let refusal = mesh.workflow(&arguments).await.unwrap_err();
        assert!(
            refusal.contains("call loyaltymesh.loyalty.v1.LoyaltyService"),
            "{update}: {refusal}"
        );
    }
    assert_eq!(ann.earn("after", "1").await.unwrap().balance.unwrap().points, 501);
}

#[tokio::test]
async fn a_member_outlives_a_cancellation_and_is_frozen_by_a_termination() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 300).await;

    mesh.workflow(&["cancel", "-w", ANN]).await.unwrap();
    assert!(ann.spend("gift", 100).await.unwrap().voucher.is_some());

    mesh.workflow(&["terminate", "-w", ANN]).await.unwrap();
    assert_refused(ann.earn("after", "1").await, Code::FailedPrecondition, "MEMBER_FROZEN");
    assert_eq!((ann.status().await.frozen, ann.points().await), (true, (200, 0)));
}

#[tokio::test]
async fn no_personal_data_or_voucher_code_enters_a_history_or_a_log() {
    let mesh = Mesh::start("").await;
    mesh.create("ann", "Quillfeather", "quillfeather@example.com", "+44 7700 900123")
        .await
        .unwrap();
    let ann = mesh.member("ann");
    ann.enroll().await.unwrap();
    ann.earn("order-77", "600").await.unwrap();
    let mut spend = ann.spend_request("gift", 100);
    spend.reason = "For Mrs Quillfeather".into();
    let spend = mesh.loyalty().spend_points(spend).await.unwrap().into_inner();
    let code = spend.redemption.unwrap().voucher.unwrap().code;
    mesh.until_delivered().await;
    assert_eq!(ann.vouchers().await[0].code, code);
    assert!(ann.emails().await.iter().any(|email| email.body.contains(&code)));
    mesh.ok("POST members/ann/redemptions/gift/refund", json!({})).await;
    ann.leave("Call Quillfeather on 7700900123").await.unwrap();
    assert_eq!(mesh.mailed(&ann).await.len(), 4);

    let is_complete = |all: &String| {
        ["order-77", "findCustomers", "spend_completed", "voidRewards", "refund_opened"]
            .iter()
            .all(|part| all.contains(part))
    };
    let mut everything = eventually(async || mesh.all_histories().await, is_complete).await;
    for log in fs::read_dir(mesh.data_dir().join("logs")).unwrap() {
        everything += &fs::read_to_string(log.unwrap().path()).unwrap();
    }
    for personal in ["quillfeather", "7700900123", &code.to_lowercase()] {
        assert!(!everything.to_lowercase().contains(personal), "{personal}");
    }
}
