//! Deleting a customer.

use std::{fs, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually};

const QUICK: &str =
    "temporal.retry.until_heard = { first_backoff = '100ms', max_backoff = '200ms' }";

/// The files below `path` that have any trace of the customer.
fn traces(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| traces(&entry.path())).collect(),
        Err(_) => {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).to_lowercase();
            let is_found =
                ["quillfeather", "7700900123"].iter().any(|personal| text.contains(personal));
            Vec::from_iter(is_found.then(|| path.display().to_string()))
        }
    }
}

#[tokio::test]
async fn nothing_personal_is_left_on_disk_and_the_totals_still_add_up() {
    let mesh = Mesh::start("").await;
    // Compression would hide what is left.
    mesh.redis::<()>(&["CONFIG", "SET", "rdbcompression", "no"]);
    let bo = mesh.enrolled("bo", 40).await;
    let row = json!({ "name": "Ann Quillfeather", "email": "quillfeather@example.com", "phone": "+447700900123", "opening": { "points": 600 } });
    let imported = mesh.ok("POST import/members", json!({ "members": [row] })).await;
    let ann = mesh.member(imported["results"][0]["customerId"].as_str().unwrap());
    let route = |rest: &str| format!("POST members/{}/{rest}", ann.id);
    let note = "For Mrs Quillfeather";
    mesh.ok(&route("spend"), json!({ "redemption_id": "gift", "points": 100, "reason": note }))
        .await;
    mesh.ok(&route("redemptions/gift/refund"), json!({ "reason": note })).await;
    mesh.ok(
        &route("adjust"),
        json!({ "adjustment_id": "a", "points": 5_000, "reason": note, "actor": "Sam" }),
    )
    .await;
    mesh.ok(&route("adjustments/a/reject"), json!({ "reason": note, "actor": "Lee" })).await;
    mesh.ok(
        &route("adjust"),
        json!({ "adjustment_id": "b", "points": 5_000, "reason": note, "actor": "Sam" }),
    )
    .await;
    ann.leave(note).await.unwrap();
    assert_eq!(mesh.mailed(&ann).await, ["spend_completed", "left"]);
    assert_ne!(traces(&mesh.data_dir()), [""; 0]);

    assert_eq!(
        mesh.ok(&format!("DELETE customers/{}", ann.id), Value::Null).await["complete"],
        true
    );
    assert!(ann.status().await.erased && ann.earn("after", "1").await.is_err());
    assert_eq!(
        mesh.reason(
            &route("spend"),
            json!({ "redemption_id": "late", "points": 1, "reason": note })
        )
        .await,
        "MEMBER_EXPIRED"
    );
    assert_has(&mesh.get("adjustments/pending").await, json!({ "adjustments": [] }));
    let again = json!({ "customer_id": ann.id, "email": "quillfeather@example.com", "opening": { "points": 600 } });
    let again = mesh.ok("POST import/members", json!({ "members": [again] })).await;
    assert_eq!(again["results"][0]["refusal"]["reason"], "MEMBER_EXPIRED");
    assert_eq!(
        ann.ledger().await.iter().map(|entry| entry.points).collect::<Vec<_>>(),
        [600, -100, 100, -600]
    );
    assert_eq!((mesh.mailed(&ann).await.len(), mesh.mailed(&bo).await.len()), (0, 1));
    assert_has(&mesh.get("customers?query=quill").await, json!({ "customers": [] }));
    let tiers = json!([{ "members": "1" }, { "members": "0" }, { "members": "0" }]);
    assert_has(
        &mesh.get("report").await,
        json!({ "outstandingPoints": "40", "tiers": tiers, "allTime": { "forfeited": "600" } }),
    );
    eventually(async || traces(&mesh.data_dir()), Vec::is_empty).await;
}

#[tokio::test]
async fn an_erasure_outlasts_outages_and_no_old_email_reaches_the_ids_next_owner() {
    let mesh = Mesh::start(QUICK).await;
    let ann = mesh.enrolled("ann", 300).await;
    mesh.until_delivered().await;
    mesh.set("email", "off").await;
    ann.spend("gift", 100).await.unwrap();
    mesh.set("loyalty", "off").await;

    assert_eq!(mesh.ok("DELETE customers/ann", Value::Null).await["complete"], false);
    let other = json!({ "customer_id": "ann", "email": "other@example.com" });
    assert_eq!(mesh.reason("POST customers", other.clone()).await, "ERASURE_PENDING");
    mesh.kill("customer").await;
    mesh.ok("POST chaos/reset", Value::Null).await;

    eventually(
        async || mesh.reason("POST customers", other.clone()).await,
        |reason| reason == "OK",
    )
    .await;
    assert_eq!((ann.status().await.erased, ann.enroll().await.unwrap().points), (true, 0));
    assert_eq!(mesh.mailed(&ann).await, ["welcome"]);
    assert_eq!(ann.emails().await[0].to, "other@example.com");
}

#[tokio::test]
async fn an_enrolment_or_import_that_crosses_the_deletion_leaves_no_member() {
    let mesh = Mesh::start("").await;
    for (number, delay_ms) in (0..).zip([0, 2, 5, 10, 20, 40, 80].repeat(2)) {
        let (id, email) = (format!("c-{number}"), format!("c-{number}@example.com"));
        mesh.create(&id, "", &email, "").await.unwrap();
        let row = json!({ "customer_id": id, "email": email, "opening": { "points": 5 } });
        let making = async {
            match number % 2 {
                0 => mesh.reason(&format!("POST members/{id}/enroll"), Value::Null).await,
                _ => mesh.reason("POST import/members", json!({ "members": [row] })).await,
            }
        };
        let deleting = async {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            mesh.ok(&format!("DELETE customers/{id}"), Value::Null).await
        };
        tokio::join!(making, deleting);

        // An import that comes after the deletion brings the customer back.
        if mesh.reason(&format!("GET customers/{id}"), Value::Null).await != "OK" {
            let status = async || mesh.call(&format!("GET members/{id}/status"), Value::Null).await;
            eventually(status, |(code, reply)| *code == 404 || reply["status"]["erased"] == true)
                .await;
        }
    }
}
