//! Rules that change while the stack runs.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually};

/// Previews a purchase, makes it, checks that the two agree, and returns the ledger's entry.
async fn buy(mesh: &Mesh, id: &str, amount: &str, occurred_at: impl ToString) -> Value {
    let occurred_at = occurred_at.to_string();
    let preview =
        mesh.get(&format!("members/ann/preview?amount={amount}&occurred_at={occurred_at}")).await;
    let purchase = json!({ "purchase_id": id, "amount": amount, "occurred_at": occurred_at });
    let earned = mesh.ok("POST members/ann/earn", purchase).await;
    assert_has(
        &earned,
        json!({ "pointsEarned": preview["points"], "balance": { "tier": preview["tier"] } }),
    );

    let mut ledger = mesh.get("members/ann/transactions").await;
    let entries = ledger["transactions"].as_array_mut().unwrap();
    let entry =
        entries.iter_mut().find(|entry| entry["purchase"]["purchaseId"] == id).unwrap().take();
    let priced = json!({ "promotion": preview["promotion"], "expiresAt": preview["expiresAt"] });
    assert_has(&entry, json!({ "rulesVersion": preview["rulesVersion"], "purchase": priced }));
    entry
}

#[tokio::test]
async fn a_purchase_is_priced_by_its_time_and_its_preview_agrees() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 450).await;
    let before = Timestamp::now();
    let tiers =
        json!([{ "name": "Basic" }, { "name": "Gold", "threshold": 500, "multiplier": "2" }]);
    assert_eq!(mesh.change_rules(json!({ "tiers": tiers })).await["version"], 2);

    assert_has(
        &buy(&mesh, "a", "100", Timestamp::now()).await,
        json!({ "points": "100", "rulesVersion": 2 }),
    );
    assert_has(
        &buy(&mesh, "b", "100", Timestamp::now()).await,
        json!({ "points": "200", "rulesVersion": 2 }),
    );
    assert_has(
        &buy(&mesh, "late", "100", before).await,
        json!({ "points": "100", "rulesVersion": 1 }),
    );

    let offer = json!({ "name": "Double", "first_day": "2025-08-01", "last_day": "2025-08-10", "multiplier": "2" });
    let change = json!({ "time_zone": "America/Los_Angeles", "promotions": [offer] });
    mesh.change_rules(change).await;
    let doubled = buy(&mesh, "in", "10", "2025-08-11T03:00:00Z").await;
    assert_has(&doubled, json!({ "points": "20", "purchase": { "promotion": "Double" } }));
    assert_eq!(buy(&mesh, "out", "10", "2025-08-11T07:00:00Z").await["points"], "10");

    let cents = json!({ "purchase_id": "cents", "amount": "0.01" });
    mesh.ok("POST members/ann/earn", cents.clone()).await;
    let tiers = json!([{ "name": "Bronze" }, { "name": "Silver", "threshold": 5000 }]);
    mesh.change_rules(
        json!({ "tiers": tiers, "currency": "jpy", "earn_rate": "1", "point_value": "0.5" }),
    )
    .await;
    assert_eq!(ann.balance().await.tier, "Bronze");
    assert!(mesh.ok("POST members/ann/earn", cents).await["pointsEarned"] == "0");
    assert!(ann.earn("yen", "10.50").await.unwrap_err().message().contains("0 decimal places"));
    let voucher = ann.spend("gift", 101).await.unwrap().voucher.unwrap();
    assert_eq!((voucher.value.as_str(), voucher.currency.as_str()), ("50", "JPY"));
    let old = json!({ "purchase_id": "b", "return_id": "r", "amount": "0.50" });
    assert_eq!(mesh.ok("POST members/ann/return", old).await["purchaseReturn"]["pointsTaken"], "1");
    assert_has(
        &mesh.get("programme?version=1").await,
        json!({ "programme": { "currency": "USD" } }),
    );
}

#[tokio::test]
async fn bad_rules_are_refused_by_field_and_racing_changes_all_count() {
    let mesh = Mesh::start("").await;
    let offer = |last_day| json!([{ "name": "x", "first_day": "2027-02-01", "last_day": last_day, "multiplier": "2" }]);
    for (change, field) in [
        (json!({ "currency": "DOLLARS" }), "programme.currency"),
        (json!({ "time_zone": "Mars/Olympus" }), "programme.time_zone"),
        (json!({ "earn_rate": "-1" }), "programme.earn_rate"),
        (json!({ "expiry_days": 4000 }), "programme.expiry_days"),
        (json!({ "grace_period": "-5s" }), "programme.grace_period"),
        (json!({ "tiers": [{ "name": "A", "threshold": 5 }] }), "programme.tiers[0].threshold"),
        (
            json!({ "tiers": [{ "name": "A" }, { "name": "a", "threshold": 5 }] }),
            "programme.tiers[1].name",
        ),
        (json!({ "promotions": offer("2027-01-31") }), "programme.promotions[0].last_day"),
        (json!({ "promotions": offer("2027-02-30") }), "programme.promotions[0].last_day"),
        (json!({ "expiry_days": 0 }), "update_mask"),
    ] {
        let (status, reply) = mesh.call("PATCH programme", change).await;
        assert_eq!(
            (status, &reply["details"][0]["metadata"]["field"]),
            (400, &json!(field)),
            "{reply}"
        );
    }

    let first = json!({ "version": 1, "earn_rate": "2" });
    for _ in 0..2 {
        assert_eq!(mesh.change_rules(first.clone()).await["version"], 2);
    }
    assert_eq!(
        mesh.reason("PATCH programme", json!({ "version": 1, "earn_rate": "3" })).await,
        "VERSION_MISMATCH"
    );
    tokio::join!(
        mesh.change_rules(json!({ "expiry_days": 9 })),
        mesh.change_rules(json!({ "currency": "EUR", "earn_rate": "2", "point_value": "0.01" }))
    );
    mesh.ok("PATCH programme?update_mask=approvalThreshold", json!({})).await;
    let expected = json!({ "version": 5, "earnRate": "2", "expiryDays": 9, "currency": "EUR", "approvalThreshold": "0" });
    assert_has(&mesh.get("programme").await["programme"], expected);
}

#[tokio::test]
async fn points_expire_by_lot_after_a_warning_and_are_not_taken_again_by_a_return() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 0).await;
    mesh.ok("PATCH programme?effective_from=2020-01-01T00:00:00Z", json!({ "expiry_days": 30 }))
        .await;
    let days_ago = |days: i64| Timestamp::now() - SignedDuration::from_hours(24 * days);

    buy(&mesh, "gone", "70", days_ago(31)).await;
    buy(&mesh, "fresh", "50", days_ago(0)).await;
    let bought_at = days_ago(25);
    buy(&mesh, "soon", "100", bought_at).await;
    ann.spend("gift", 80).await.unwrap();

    let last_day =
        TimeZone::UTC.to_datetime(bought_at + SignedDuration::from_hours(24 * 30)).date();
    let soon =
        json!({ "points": "20", "lots": [{ "points": "20", "lastDay": last_day.to_string() }] });
    assert_has(
        &mesh.get("members/ann/balance").await,
        json!({ "balance": { "points": "70" }, "expiringSoon": soon }),
    );
    let warning =
        eventually(async || ann.emails().await, |emails| emails.len() == 3).await.remove(1);
    assert_eq!(warning.subject, "100 of your points expire soon");
    assert!(warning.body.contains(&last_day.strftime("%-d %B %Y").to_string()), "{}", warning.body);

    for (id, amount) in [("part", "30"), ("rest", "40")] {
        let back = mesh
            .ok(
                "POST members/ann/return",
                json!({ "purchase_id": "gone", "return_id": id, "amount": amount }),
            )
            .await;
        assert_has(&back["purchaseReturn"], json!({ "pointsTaken": "0", "pointsExpired": amount }));
    }
    assert_eq!(ann.ledger().await.last().unwrap().points_after, 70);
    assert_has(
        &mesh.get("report").await,
        json!({ "outstandingPoints": "70", "allTime": { "expired": "70" } }),
    );
}
