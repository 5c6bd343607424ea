//! Limits on giving points, currency changes, exports of open spends and reused ids.

use std::fs;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually as wait_until, purchase, text};

async fn run_cli(mesh: &Mesh, arguments: &[&str]) -> String {
    let output = mesh.cli(arguments).await;
    assert!(output.status.success(), "{output:?}");
    text(&output.stdout).to_owned()
}

async fn call_with_key(mesh: &Mesh, key: &str, route: &str, body: Value) -> Value {
    let (method, path) = route.split_once(' ').unwrap();
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let request = mesh.http(method, &format!("/api/{path}")).bearer_auth(key.trim()).body(body);
    request.send().await.unwrap().json().await.unwrap()
}

fn get_reason(reply: &Value) -> &str {
    reply["details"][0]["reason"].as_str().unwrap_or("OK")
}

fn build_purchase(purchase_id: &str, amount: &str) -> Value {
    json!({ "customer_id": "ann", "purchase_id": purchase_id, "amount": amount })
}

/// Returns a zone whose local time is between 12:00 and 13:00, so that the day cannot end during a test.
pub fn get_midday_time_zone() -> String {
    let utc_hour = jiff::Timestamp::now().as_second() / 3_600 % 24;
    format!("Etc/GMT{:+}", utc_hour - 12)
}

#[tokio::test]
async fn one_person_cannot_exceed_the_daily_threshold_by_any_route() {
    let mesh = Mesh::start("access.required = true").await;
    let create_key = async |name: &str, role: &str| {
        run_cli(&mesh, &["key", "create", "--name", name, "--role", role]).await
    };
    let till = create_key("till-1", "till").await;
    let support = create_key("okonkwo", "support").await;
    let manager = create_key("priyanka", "manager").await;
    let call = async |key: &str, route: &str, body| call_with_key(&mesh, key, route, body).await;
    let time_zone = json!({ "time_zone": get_midday_time_zone() });
    assert_eq!(get_reason(&call(&manager, "PATCH programme", time_zone).await), "OK");
    call(&till, "POST customers", json!({ "customer_id": "ann", "email": "ann@example.com" }))
        .await;
    call(&till, "POST members/ann/enroll", json!({})).await;

    let adjustments = (0..10).map(|index| {
        let body =
            json!({ "adjustment_id": format!("a{index}"), "points": 400, "reason": "Goodwill" });
        call_with_key(&mesh, &support, "POST members/ann/adjust", body)
    });
    let replies = join_all(adjustments).await;
    let count_state =
        |state: &str| replies.iter().filter(|reply| reply["adjustment"]["state"] == state).count();
    assert_eq!(["ADJUSTMENT_STATE_APPLIED", "ADJUSTMENT_STATE_PENDING"].map(count_state), [2, 8]);

    for (key, purchase_id, amount, expected_reason) in [
        (&support, "p1", "201", "APPROVAL_REQUIRED"),
        (&support, "p2", "200", "OK"),
        (&support, "p2", "200", "OK"),
        (&till, "p1", "5000", "OK"),
    ] {
        let reply = call(key, "POST members/ann/earn", build_purchase(purchase_id, amount)).await;
        assert_eq!(get_reason(&reply), expected_reason, "{reply}");
    }
    call(&support, "POST purchases", json!({ "purchases": [build_purchase("p3", "1")] })).await;
    wait_until(
        async || call(&support, "GET members/ann/purchases/p3", Value::Null).await,
        |reply| reply["purchase"]["refusal"]["reason"] == "APPROVAL_REQUIRED",
    )
    .await;

    let rows = ["ann", "bo"].map(|id| json!({ "customer_id": id, "email": format!("{id}@example.com"), "opening": { "points": 1_001 } }));
    let import = json!({ "members": rows, "add_to_existing": true });
    assert_has(
        &call(&manager, "POST import/members", import).await["results"],
        json!([{ "refusal": { "reason": "APPROVAL_REQUIRED" } }, { "state": "IMPORT_STATE_QUEUED" }]),
    );

    let pending = call(&manager, "GET adjustments/pending", Value::Null).await;
    let adjustment_id = pending["adjustments"][0]["adjustmentId"].as_str().unwrap();
    let route = format!("POST members/ann/adjustments/{adjustment_id}/approve");
    assert_eq!(call(&manager, &route, json!({})).await["balance"]["points"], "6400");

    let histories = mesh.all_histories().await.to_lowercase();
    assert!(histories.contains("pseudonym"));
    assert!(!histories.contains("okonkwo") && !histories.contains("priyanka"));
}

#[tokio::test]
async fn a_purchase_above_the_limit_is_refused_by_every_method() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100_000).await;
    let barcode = build_purchase("barcode", "6291041");
    for (route, body) in [
        ("GET members/ann/preview?amount=100001", Value::Null),
        ("POST members/ann/earn", barcode.clone()),
    ] {
        assert_eq!(mesh.reason(route, body).await, "PURCHASE_TOO_LARGE");
    }

    mesh.change_rules(json!({ "max_points_per_purchase": 50 })).await;
    let purchases = [("opening", "100000"), ("large", "51"), ("small", "50")];
    let purchases = purchases.map(|(id, amount)| purchase("ann", id, amount));
    let results = mesh.record(purchases.into()).await.unwrap();
    let reasons: Vec<_> =
        results.iter().map(|result| result.refusal.as_ref().map(|it| it.reason.as_str())).collect();
    assert_eq!(reasons, [None, Some("PURCHASE_TOO_LARGE"), None]);

    mesh.change_rules(json!({ "max_points_per_purchase": 7_000_000 })).await;
    mesh.ok("POST members/ann/earn", barcode).await;
    assert_eq!(ann.points().await, (6_391_091, 0));
    let reset = mesh.ok("PATCH programme?update_mask=maxPointsPerPurchase", json!({})).await;
    assert_eq!(reset["programme"]["maxPointsPerPurchase"], "100000");
}

#[tokio::test]
async fn a_currency_change_must_restate_every_value_and_amounts_keep_their_currency() {
    let mesh = Mesh::start("").await;
    mesh.change_rules(json!({ "currency": "EUR" })).await;
    let ann = mesh.enrolled("ann", 900).await;
    let mug = json!({ "name": "Mug", "points": 300, "value": "5.50", "currency": "EUR" });
    mesh.ok("PUT rewards/mug", mug.clone()).await;
    mesh.ok("PUT rewards/pen", json!({ "name": "Pen", "points": 100 })).await;

    let mut change = json!({ "currency": "JPY" });
    for (field, value) in [
        ("earn_rate", json!("0.01")),
        ("point_value", json!("1.5")),
        ("reward_values", json!([{ "reward_id": "mug", "value": "800" }])),
    ] {
        let (_, reply) = mesh.call("PATCH programme", change.clone()).await;
        let metadata = json!({ "field": format!("programme.{field}") });
        assert_has(
            &reply["details"][0],
            json!({ "reason": "CURRENCY_VALUES_REQUIRED", "metadata": metadata }),
        );
        change[field] = value;
    }
    let mut fractional_yen = change.clone();
    fractional_yen["reward_values"][0]["value"] = "5.50".into();
    assert_eq!(mesh.reason("PATCH programme", fractional_yen).await, "INVALID_FIELD");
    for _ in 0..2 {
        assert_eq!(mesh.change_rules(change.clone()).await["version"], 3);
    }
    change["reward_values"][0]["value"] = "900".into();
    assert_eq!(mesh.reason("PATCH programme", change).await, "INVALID_FIELD");
    assert_eq!(mesh.reason("PUT rewards/mug", mug).await, "CURRENCY_MISMATCH");

    let yen_value = json!({ "value": "800", "currency": "JPY" });
    assert_has(&mesh.get("rewards").await["rewards"], json!([yen_value, { "value": "" }]));
    let spend = json!({ "redemption_id": "gift", "reward_id": "mug" });
    assert_has(&mesh.ok("POST members/ann/spend", spend).await["redemption"]["voucher"], yen_value);
    ann.earn("in-yen", "1000").await.unwrap();
    let euro_return = json!({ "purchase_id": "opening", "return_id": "r", "amount": "0.50" });
    let returned = mesh.ok("POST members/ann/return", euro_return).await;
    assert_eq!(returned["purchaseReturn"]["currency"], "EUR");
    assert_eq!(ann.get_purchase("opening").await.unwrap().currency, "EUR");
    let ledger = run_cli(&mesh, &["export", "ledger"]).await;
    let currencies: Vec<_> =
        ledger.lines().map(|line| line.rsplit(',').next().unwrap().trim_matches('"')).collect();
    assert_eq!(currencies, ["currency", "EUR", "", "JPY", "EUR"]);
}

#[tokio::test]
async fn an_export_carries_held_points_and_withdrawn_consent_to_another_stack() {
    let (source, target) = tokio::join!(Mesh::start(""), Mesh::start(""));
    source.change_rules(json!({ "expiry_days": 30 })).await;
    for id in ["ann", "bo"] {
        let customer = json!({ "customer_id": id, "email": format!("{id}@example.com"), "marketing_consent": true });
        source.ok("POST customers", customer).await;
        source.member(id).enroll().await.unwrap();
    }
    let unsubscribed = json!({ "channel": "CHANNEL_EMAIL", "only_marketing": true });
    source.ok("PUT suppressions/ann", unsubscribed).await;
    let ann = source.member("ann");
    ann.earn("order", "1000").await.unwrap();
    let expected_lots = source.get("members").await["members"][0]["lots"].take();
    source.set("redemption", "slow").await;
    let _open_spend = ann.begin_spend("gift", 400).await;

    let members = run_cli(&source, &["export", "members"]).await;
    assert!(members.contains(r#""no",600,400,"#) && members.contains(r#""yes",0,0,"#), "{members}");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, members).unwrap();
    let path = file.path().to_str().unwrap();
    let repeated = run_cli(&source, &["import", path, "--add", "--dry-run"]).await;
    assert!(repeated.contains("here already 2 members"), "{repeated}");

    run_cli(&target, &["import", path, "--wait"]).await;
    assert_has(
        &target.get("members").await["members"][0],
        json!({ "balance": { "points": "1000" }, "lots": expected_lots }),
    );
    assert_eq!(target.get("customers/ann").await["customer"]["marketingConsent"], false);
}

#[tokio::test]
async fn a_new_customer_with_an_erased_id_has_its_own_ledger_and_vouchers() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 300).await;
    ann.spend("first", 100).await.unwrap();
    mesh.until_delivered().await;

    for (id, points) in [("second", 50), ("third", 70)] {
        mesh.ok("DELETE customers/ann", Value::Null).await;
        wait_until(async || mesh.create("ann", "", "new@example.com", "").await, Result::is_ok)
            .await
            .unwrap();
        ann.enroll().await.unwrap();
        assert_eq!((ann.ledger().await.len(), ann.vouchers().await.len()), (0, 0));

        ann.earn("opening", "300").await.unwrap();
        ann.earn(id, &points.to_string()).await.unwrap();
        ann.spend(id, 20).await.unwrap();
        mesh.until_delivered().await;
        let entries: Vec<_> = ann.ledger().await.iter().map(|entry| entry.points).collect();
        assert_eq!(entries, [points, -20]);
        let vouchers: Vec<_> =
            ann.vouchers().await.into_iter().map(|it| it.redemption_id).collect();
        assert_eq!(vouchers, [id]);
    }

    let whole_ledger = mesh.get("members/ann/transactions?include_erased=true").await;
    assert_eq!(whole_ledger["transactions"].as_array().unwrap().len(), 8);
    assert_has(
        &mesh.get("report").await,
        json!({ "outstandingPoints": "50", "allTime": { "earned": "420", "forfeited": "230" } }),
    );
    run_cli(&mesh, &["audit"]).await;
}
