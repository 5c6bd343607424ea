//! Data in and out: `loyalty import`, `export` and `report`.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{Mesh, assert_has, eventually, purchase, text};

/// Whether it succeeded, and what it reported.
async fn import(mesh: &Mesh, csv: &str, options: &[&str]) -> (bool, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, csv).unwrap();
    let output =
        mesh.cli(&[&["import", "--json", file.path().to_str().unwrap()], options].concat()).await;
    (
        output.status.success(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")),
    )
}

async fn export(mesh: &Mesh, subject: &str) -> String {
    let output = mesh.cli(&["export", subject]).await;
    assert!(output.status.success(), "{output:?}");
    text(&output.stdout).to_owned()
}

fn total(members: u64, points: i64) -> Value {
    json!({ "members": members, "points": points })
}

#[tokio::test]
async fn members_are_matched_by_email_and_only_a_corrected_row_has_an_effect() {
    let mesh = Mesh::start("").await;
    mesh.create("known", "Kay", "Kay@Example.com", "").await.unwrap();
    let active = mesh.enrolled("active", 20).await;
    let file = |bo: &str, cy: &str| {
        format!(
            "email,points\nkay@example.com,700\nbo@example.com,{bo}\ncy@example.com,{cy}\nactive@example.com,5\nnobody,1\n"
        )
    };

    let (_, dry) = import(&mesh, &file("50", "lots"), &["--dry-run"]).await;
    assert_eq!(mesh.get("customers").await["customers"].as_array().unwrap().len(), 2);
    let (is_clean, first) = import(&mesh, &file("50", "lots"), &["--wait"]).await;
    let errors = json!([{ "line": 4, "error": "points: \"lots\" is not a number" }, { "line": 5 }, { "line": 6, "error": "email: …" }]);
    assert_has(
        &first,
        json!({ "rows": { "queued": total(2, 750), "errors": errors }, "reconciliation": { "matches": true } }),
    );
    assert_eq!((is_clean, &dry["rows"]), (false, &first["rows"]));
    assert_eq!(mesh.member("known").balance().await.tier, "Gold");

    // A customer's own changes outlast the file, and do not make it a stranger to it.
    mesh.ok("PATCH customers/known", json!({ "email": "moved@example.com" })).await;
    mesh.member("known").spend("gift", 100).await.unwrap();
    let (_, second) = import(&mesh, &file("40", "9"), &["--wait", "--add"]).await;
    assert_has(
        &second["rows"],
        json!({ "queued": total(3, 54), "present": total(1, 700), "errors": [{ "line": 6 }] }),
    );
    let (_, third) = import(&mesh, &file("40", "9"), &["--add"]).await;
    assert_has(&third["rows"], json!({ "queued": total(0, 0), "present": total(4, 754) }));

    assert_eq!(active.points().await, (25, 0));
    let report = mesh.cli(&["report", "--json"]).await;
    let report: Value = serde_json::from_slice(&report.stdout).unwrap();
    let moved = json!({ "earned": 20, "spent": 100, "imported": 754 });
    assert_has(
        &report,
        json!({ "outstanding_points": 674, "outstanding_value": "6.74", "all_time": moved }),
    );
    let spent: i64 =
        report["days"].as_array().unwrap().iter().map(|day| day["spent"].as_i64().unwrap()).sum();
    assert_eq!(spent, 100);
    mesh.until_delivered().await;
    assert_has(
        &mesh.get("emails").await,
        json!({ "emails": [{ "template": "spend_completed" }, { "customerId": "active" }] }),
    );
}

#[tokio::test]
async fn an_import_survives_a_crash_and_a_queued_member_can_be_served_at_once() {
    let mesh = Mesh::start("").await;
    let rows: String =
        (0..150).map(|number| format!("m{number},m{number}@example.com,10,Silver\n")).collect();
    let csv = format!("Member ID,E-mail,Balance,VIP Tier\n{rows}");
    mesh.signal("temporal", Signal::SIGSTOP);
    let (first, second) = tokio::join!(
        import(&mesh, &csv, &["--tier=Silver=Gold"]),
        import(&mesh, &csv, &["--tier=silver=gold"])
    );
    assert!(first.0 && second.0, "{first:?} {second:?}");
    mesh.kill("loyalty").await;
    mesh.signal("temporal", Signal::SIGCONT);
    mesh.until_healthy().await;

    let balance = mesh.member("m149").earn("order", "5").await.unwrap().balance.unwrap();
    assert_eq!((balance.points, balance.tier.as_str()), (15, "Gold"));
    let (is_clean, last) = import(&mesh, &csv, &["--tier=Silver=Gold", "--wait"]).await;
    assert!(is_clean, "{last}");
    let tiers = json!([{ "members": "0" }, { "members": "150" }, { "members": "0" }]);
    assert_has(&mesh.get("report").await, json!({ "outstandingPoints": "1505", "tiers": tiers }));

    let (_, stranger) =
        import(&mesh, "id,email,points\nm1,other@example.com,99\nnew,m2@example.com,1\n", &[])
            .await;
    assert_has(
        &stranger["rows"]["errors"],
        json!([{ "error": "customer_id: …" }, { "error": "email: …" }]),
    );
    mesh.change_rules(
        json!({ "tiers": [{ "name": "Basic" }, { "name": "Gold", "threshold": 900 }] }),
    )
    .await;
    assert_has(
        &import(&mesh, &csv, &["--tier=Silver=Gold"]).await.1["rows"],
        json!({ "present": total(150, 1_500) }),
    );
    for (name, is_imported) in [("Ann Lee", true), ("Bob Lee", false), ("ann lee", true)] {
        assert_eq!(
            import(&mesh, &format!("name,phone,points\n{name},5550109988,9"), &[]).await.0,
            is_imported
        );
    }
    let found = mesh.get("customers?query=M14&page_size=8").await;
    let rest = mesh
        .get(&format!(
            "customers?query=M14&page_token={}",
            found["nextPageToken"].as_str().unwrap()
        ))
        .await;
    assert_eq!([&found, &rest].map(|page| page["customers"].as_array().unwrap().len()), [8, 3]);
}

#[tokio::test]
async fn an_export_is_safe_to_open_and_round_trips() {
    let (old, new) = tokio::join!(Mesh::start(""), Mesh::start(""));
    old.ok("PATCH programme?effective_from=2020-01-01T00:00:00Z", json!({ "expiry_days": 3000 }))
        .await;
    let odd = json!({ "customer_id": "=1+1", "name": "@Zoë \"Z\";=cmd()", "phone": "+46701740605", "marketing_consent": true });
    old.ok("POST customers", odd).await;
    let odd = old.member("=1+1");
    odd.enroll().await.unwrap();
    let many = (0..1_000).map(|number| purchase(&odd.id, &format!("-{number}"), "1"));
    old.record(many.collect()).await.unwrap();
    eventually(async || odd.points().await, |points| *points == (1_000, 0)).await;

    let (ann, bo) = (old.enrolled("ann", 600).await, old.enrolled("bo", 20).await);
    let earlier =
        json!({ "purchase_id": "old", "amount": "30", "occurred_at": "2026-01-01T12:00:00Z" });
    old.ok("POST members/ann/earn", earlier).await;
    ann.leave("").await.unwrap();
    bo.spend("gift", 20).await.unwrap();
    old.ok(
        "POST members/bo/return",
        json!({ "purchase_id": "opening", "return_id": "r", "amount": "20" }),
    )
    .await;

    let members = export(&old, "members").await;
    assert!(
        members.contains(
            r#""'=1+1","'@Zoë ""Z"";=cmd()","","'+46701740605","yes",1000,0,1000,"Platinum""#
        ),
        "{members}"
    );
    assert!(import(&new, &members, &["--wait"]).await.0);
    assert_eq!(export(&new, "members").await, members);
    let (_, again) = import(&old, &members, &["--add"]).await;
    assert_has(
        &again["rows"],
        json!({ "queued": total(0, 0), "present": total(3, 1_610), "errors": [] }),
    );

    let ledger = export(&old, "ledger").await;
    let points: Vec<i64> = ledger
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(4).unwrap().parse().unwrap())
        .collect();
    assert_eq!((points.len(), points.iter().sum()), (1_005, 1_610));
    assert!(ledger.contains(r#""'-999","'-999",1.00"#), "{ledger}");

    let read =
        old.ok("POST import/file", json!({ "content": BASE64_STANDARD.encode(&members) })).await;
    assert_has(
        &read["rows"][0],
        json!({ "line": "2", "member": { "customerId": "=1+1", "marketingConsent": true } }),
    );
}
