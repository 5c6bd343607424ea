//! Adjustments, and the second person.

use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually, text};

const ADJUST: &str = "POST members/ann/adjust";

fn ticket(id: &str, points: i64) -> Value {
    json!({ "adjustment_id": id, "points": points, "reason": "Quillfeather rang", "actor": "Sam Okonkwo" })
}

#[tokio::test]
async fn a_large_adjustment_waits_for_someone_else_through_a_restart() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100).await;
    let decide = async |id: &str, verb: &str, actor: &str| {
        mesh.reason(&format!("POST members/ann/adjustments/{id}/{verb}"), json!({ "actor": actor }))
            .await
    };
    assert_eq!(mesh.ok(ADJUST, ticket("small", 1_000)).await["balance"]["points"], "1100");
    for (body, reason) in [
        (ticket("small", 999), "ID_CONFLICT"),
        (ticket("none", 0), "INVALID_FIELD"),
        (json!({ "adjustment_id": "x", "points": 5, "actor": "Sam" }), "INVALID_FIELD"),
        (json!({ "adjustment_id": "x", "points": 5, "reason": "Why not" }), "INVALID_FIELD"),
    ] {
        assert_eq!(mesh.reason(ADJUST, body).await, reason);
    }

    for (id, points) in [("no", 2_000), ("race", 3_000), ("too-much", -50_000), ("yes", 5_000)] {
        assert_eq!(
            mesh.ok(ADJUST, ticket(id, points)).await["adjustment"]["state"],
            "ADJUSTMENT_STATE_PENDING"
        );
    }
    let gates = async || {
        mesh.runs().await.iter().filter(|(id, _)| id.starts_with("loyalty-approval-")).count()
    };
    eventually(gates, |gates| *gates == 4).await;
    let pending = ["no", "race", "too-much", "yes"]
        .map(|id| json!({ "adjustmentId": id, "actor": "Sam Okonkwo" }));
    assert_has(&mesh.get("adjustments/pending").await, json!({ "adjustments": pending }));
    assert_eq!(decide("yes", "approve", " sam  OKONKWO").await, "OWN_ADJUSTMENT");
    assert_eq!(ann.points().await, (1_100, 0));
    assert!(mesh.cli(&["restart", "loyalty"]).await.status.success());

    for (id, verb, reason) in [
        ("yes", "approve", "OK"),
        ("yes", "approve", "OK"),
        ("yes", "reject", "ALREADY_DECIDED"),
        ("no", "reject", "OK"),
        ("no", "approve", "ALREADY_DECIDED"),
        ("too-much", "approve", "INSUFFICIENT_POINTS"),
        ("unknown", "approve", "ADJUSTMENT_NOT_FOUND"),
    ] {
        assert_eq!(decide(id, verb, "Priyanka").await, reason, "{id} {verb}");
    }
    let (approved, rejected) =
        tokio::join!(decide("race", "approve", "Priyanka"), decide("race", "reject", "Lee"));
    assert_ne!(approved == "OK", rejected == "OK", "{approved}, {rejected}");

    let entry = ann.ledger().await.remove(2).adjustment.unwrap();
    assert_eq!((entry.actor.as_str(), entry.decided_by.as_str()), ("Sam Okonkwo", "Priyanka"));
    let balance = ann.balance().await;
    assert_eq!(
        (balance.points, balance.tier.as_str()),
        (if approved == "OK" { 9_100 } else { 6_100 }, "Basic")
    );
    assert_has(&mesh.get("adjustments/pending").await, json!({ "adjustments": [] }));

    let histories = mesh.all_histories().await.to_lowercase();
    assert!(histories.contains("queueverdict"));
    assert!(!["quillfeather", "okonkwo", "priyanka"].iter().any(|name| histories.contains(name)));
}

#[tokio::test]
async fn with_credentials_nobody_can_pass_for_a_second_person() {
    let mesh = Mesh::start("access.required = true").await;
    let mut keys = Vec::new();
    for name in ["one", "two"] {
        let created = mesh.cli(&["key", "create", "--name", name, "--role", "manager"]).await;
        keys.push(text(&created.stdout).trim().to_owned());
    }
    let post = async |key: usize, path: &str, body: Value| {
        let call = mesh
            .http("POST", &format!("/api/{path}"))
            .bearer_auth(&keys[key])
            .body(body.to_string());
        call.send().await.unwrap().json::<Value>().await.unwrap()
    };
    post(0, "customers", json!({ "customer_id": "ann", "email": "ann@example.com" })).await;
    post(0, "members/ann/enroll", json!({})).await;
    post(0, "members/ann/adjust", ticket("large", 5_000)).await;

    let own = post(0, "members/ann/adjustments/large/approve", json!({ "actor": "key:two" })).await;
    assert_eq!(own["details"][0]["reason"], "OWN_ADJUSTMENT");
    let other = post(1, "members/ann/adjustments/large/approve", json!({})).await;
    assert_has(
        &other["adjustment"],
        json!({ "actor": "key:one", "decidedBy": "key:two", "state": "ADJUSTMENT_STATE_APPLIED" }),
    );
}
