//! The auditor must be able to fail, and a repair must leave nothing for it to find.

use std::{fs, process::Command};

use futures::future::join_all;
use nix::sys::signal::Signal;
use proto::loyalty::TransactionKind;
use serde_json::{Value, json};
use store::Partition;
use tonic::Code;

use crate::harness::{Member, Mesh, assert_has, assert_refused, eventually, http_client, purchase};

const OFTEN_RENEWED: &str = "loyalty.history_events = 20\n\
    temporal.retry.until_heard = { first_backoff = '100ms', max_backoff = '200ms' }";

/// Whether it passed, and its report.
async fn audit(mesh: &Mesh, options: &[&str]) -> (bool, Value) {
    let output = mesh.cli(&[&["audit", "--json"], options].concat()).await;
    (
        output.status.success(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")),
    )
}

/// Each member and kind, once.
fn kinds(findings: &Value) -> Vec<String> {
    let name = |it: &Value| {
        format!("{} {}", it["customer_id"].as_str().unwrap(), it["kind"].as_str().unwrap())
    };
    let mut kinds: Vec<_> = findings.as_array().unwrap().iter().map(name).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}

fn key(service: &str, what: &str, id: &str) -> String {
    Partition::of(id).key(service, format!("{what}:{id}"))
}

fn doctor(mesh: &Mesh, key: &str, field: &str, from: &str, to: &str) {
    let value: String = mesh.redis(&["HGET", key, field]);
    assert!(value.contains(from), "{value}");
    mesh.redis::<()>(&["HSET", key, field, &value.replace(from, to)]);
}

/// Stops the stack, and starts it again with one store as it was before `meanwhile`.
async fn take_back(mesh: &mut Mesh, store: &str, meanwhile: impl AsyncFnOnce(&Mesh)) {
    mesh.stop(Signal::SIGINT).await;
    let (live, backup) = (mesh.data_dir().join(store), mesh.data_dir().join("older"));
    assert!(Command::new("cp").arg("-R").args([&live, &backup]).status().unwrap().success());
    mesh.start_again(&[]).await;
    meanwhile(mesh).await;
    mesh.until_delivered().await;
    mesh.stop(Signal::SIGINT).await;
    fs::remove_dir_all(&live).unwrap();
    fs::rename(backup, live).unwrap();
    mesh.start_again(&[]).await;
}

/// The ledger without what a repair cannot know.
async fn story(member: &Member) -> Vec<(i64, TransactionKind, i64)> {
    member.ledger().await.iter().map(|entry| (entry.number, entry.kind(), entry.points)).collect()
}

#[tokio::test]
async fn a_doctored_ledger_view_or_voucher_is_named_and_what_can_be_rebuilt_is() {
    let mesh = Mesh::start("loyalty.audit_interval = '1h'").await;
    let ids = [
        "entry",
        "garbled",
        "id",
        "lost-voucher",
        "minted-voucher",
        "rich-voucher",
        "sound",
        "view",
    ];
    join_all(ids.map(async |id| mesh.enrolled(id, 600).await.spend("gift", 100).await.unwrap()))
        .await;
    mesh.until_delivered().await;
    assert_eq!(
        audit(&mesh, &[]).await,
        (true, json!({ "members": 8, "discrepancies": [], "repairs": [], "remaining": [] }))
    );

    let totals = Partition::of("sound").key("loyalty", "totals");
    mesh.redis::<()>(&["HINCRBY", &totals, "earned", "1"]);
    assert_eq!(kinds(&audit(&mesh, &[]).await.1["discrepancies"]), [" totals"]);
    mesh.redis::<()>(&["HINCRBY", &totals, "earned", "-1"]);

    mesh.redis::<()>(&["XDEL", &key("loyalty", "ledger", "entry"), "2-0"]);
    mesh.redis::<()>(&["HDEL", &key("loyalty", "requests", "id"), "earn:opening"]);
    doctor(&mesh, &key("loyalty", "head", "view"), "view", "500", "999");
    doctor(&mesh, &key("loyalty", "head", "garbled"), "view", "{", "?");
    doctor(&mesh, &key("redemption", "member", "rich-voucher"), "gift", "1.00", "100.00");
    mesh.redis::<()>(&["HDEL", &key("redemption", "member", "lost-voucher"), "gift"]);
    let mut minted = mesh.member("minted-voucher").vouchers().await;
    minted[0].redemption_id = "forged".into();
    let mut redemption = proto::redemption::redemption_service_client::RedemptionServiceClient::new(
        mesh.inside("loyalty", "redemption"),
    );
    redemption.confirm(proto::redemption::ConfirmRequest { vouchers: minted }).await.unwrap();

    let (passed, report) = audit(&mesh, &["--patience=0"]).await;
    let expected = [
        "entry ledger",
        "garbled view",
        "id ledger",
        "lost-voucher voucher",
        "minted-voucher voucher",
        "rich-voucher voucher",
        "view ledger",
        "view view",
    ];
    assert_eq!(
        (passed, kinds(&report["discrepancies"])),
        (false, expected.map(String::from).into())
    );
    assert!(audit(&mesh, &["sound"]).await.0);

    let (passed, _) = audit(&mesh, &["--patience=0", "--repair"]).await;
    mesh.until_delivered().await;
    let remaining = kinds(&audit(&mesh, &["--patience=0"]).await.1["discrepancies"]);
    assert_eq!(
        (passed, remaining),
        (
            false,
            ["entry ledger", "id ledger", "minted-voucher voucher", "rich-voucher voucher"]
                .map(String::from)
                .into()
        )
    );
    assert_eq!(mesh.member("view").points().await, (500, 0));
}

#[tokio::test]
async fn the_scheduled_audit_raises_its_metric_and_traffic_does_not() {
    let mesh = Mesh::start("loyalty.audit_interval = '2s'\nloyalty.history_events = 20").await;
    let members = join_all(["a", "b", "c"].map(|id| mesh.enrolled(id, 1_000))).await;
    let traffic = join_all(members.iter().map(async |member| {
        for number in 0..u32::MAX {
            member.spend(&number.to_string(), 1).await.unwrap();
            member.earn(&number.to_string(), "1").await.unwrap();
        }
    }));
    let audits = async {
        for _ in 0..3 {
            let (passed, report) = audit(&mesh, &[]).await;
            assert!(passed, "{report}");
        }
    };
    tokio::select! {
        _ = traffic => {}
        () = audits => {}
    }

    let url = format!("http://{}/metrics", mesh.manifest().processes["loyalty"].metrics.unwrap());
    let shows = async |line| {
        http_client()
            .get(&url)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
            .lines()
            .any(|it| it == line)
    };
    eventually(async || shows("loyalty_audit_discrepancies 0").await, |shown| *shown).await;
    mesh.workflow(&["terminate", "-w", "loyalty-customer-b"]).await.unwrap();
    eventually(async || shows("loyalty_audit_discrepancies 1").await, |shown| *shown).await;
    assert!(audit(&mesh, &["--repair"]).await.0);
    eventually(async || shows("loyalty_audit_discrepancies 0").await, |shown| *shown).await;
}

#[tokio::test]
async fn a_store_that_went_back_in_time_freezes_its_members_and_is_rebuilt_from_the_other() {
    for store in ["redis", "temporal"] {
        let mut mesh = Mesh::start(OFTEN_RENEWED).await;
        for id in ["busy", "one-lost", "unnoticed", "untouched"] {
            mesh.enrolled(id, 100).await;
        }
        let (mut told, mut voucher) = (Vec::new(), None);
        take_back(&mut mesh, store, async |mesh| {
            let (busy, newcomer) = (mesh.member("busy"), mesh.enrolled("newcomer", 7).await);
            busy.leave("").await.unwrap();
            busy.earn("twice", "1").await.unwrap_err();
            busy.rejoin().await.unwrap();
            for id in ["twice", "a", "b", "c"] {
                busy.earn(id, "10").await.unwrap();
            }
            voucher = busy.spend("gift", 30).await.unwrap().voucher;
            busy.spend("undone", 5).await.unwrap();
            mesh.ok("POST members/busy/redemptions/undone/refund", Value::Null).await;
            mesh.ok(
                "POST members/busy/return",
                json!({ "purchase_id": "a", "return_id": "r", "amount": "4" }),
            )
            .await;
            for id in ["one-lost", "unnoticed"] {
                mesh.member(id).earn("a", "10").await.unwrap();
            }
            told = vec![story(&busy).await, story(&newcomer).await];
        })
        .await;

        let (busy, one_lost) = (mesh.member("busy"), mesh.member("one-lost"));
        mesh.record(vec![purchase("busy", "b", "10"), purchase("busy", "new", "5")]).await.unwrap();
        eventually(async || busy.status().await.frozen, |frozen| *frozen).await;
        let before = one_lost.points().await;
        assert_refused(one_lost.earn("new", "5").await, Code::FailedPrecondition, "MEMBER_FROZEN");
        assert_refused(one_lost.spend("new", 5).await, Code::FailedPrecondition, "MEMBER_FROZEN");
        assert_eq!(one_lost.points().await, before);
        assert_eq!(
            mesh.member("untouched").earn("new", "5").await.unwrap().balance.unwrap().points,
            105
        );

        let (passed, report) = audit(&mesh, &["--repair"]).await;
        let mut named: Vec<_> = kinds(&report["discrepancies"])
            .iter()
            .map(|it| it.split(' ').next().unwrap().to_owned())
            .collect();
        named.dedup();
        assert_eq!(named, ["busy", "newcomer", "one-lost", "unnoticed"], "{report:#}");
        // Only Redis has customers' details.
        assert_eq!((passed, &report["remaining"]), (store == "temporal", &json!([])), "{report:#}");
        assert_eq!(report.to_string().contains("name, email and phone are gone"), store == "redis");

        eventually(async || busy.points().await, |points| *points == (111, 0)).await;
        eventually(async || one_lost.points().await, |points| *points == (115, 0)).await;
        assert_eq!(story(&busy).await.split_last().unwrap().1, told[0]);
        assert_eq!(story(&mesh.member("newcomer")).await, told[1]);
        assert_eq!(busy.spend("gift", 30).await.unwrap().voucher, voucher);
        busy.earn("twice", "10").await.unwrap();
        let rest = json!({ "purchase_id": "a", "return_id": "rest", "amount": "7" });
        assert_eq!(mesh.reason("POST members/busy/return", rest).await, "RETURN_TOO_LARGE");
        assert_has(
            &mesh.get("report").await,
            json!({ "outstandingPoints": (111 + 7 + 115 + 110 + 105).to_string() }),
        );
        let (passed, report) = audit(&mesh, &[]).await;
        assert!(passed, "{report:#}");
    }
}

#[tokio::test]
async fn what_no_history_has_is_made_up_for_and_listed() {
    let mut mesh = Mesh::start(OFTEN_RENEWED).await;
    mesh.enrolled("ann", 100).await;
    let large = json!({ "adjustment_id": "large", "points": 5_000, "reason": "x", "actor": "Sam" });
    mesh.ok("POST members/ann/adjust", large).await;
    let approve = async |mesh: &Mesh| {
        mesh.reason("POST members/ann/adjustments/large/approve", json!({ "actor": "Lee" })).await
    };
    take_back(&mut mesh, "redis", async |mesh| {
        assert_eq!(approve(mesh).await, "OK");
        mesh.member("ann").spend("gift", 40).await.unwrap();
        // A rebuilt workflow has no past before it, like one whose earlier runs have been deleted.
        mesh.workflow(&["terminate", "-w", "loyalty-customer-ann"]).await.unwrap();
        assert!(audit(mesh, &["--repair"]).await.0);
        mesh.member("ann").earn("kept", "20").await.unwrap();
    })
    .await;
    mesh.record(vec![purchase("ann", "since", "1")]).await.unwrap();

    let (passed, report) = audit(&mesh, &["--repair"]).await;
    let lost = ["records 4 to 6 …", "what became of the request adjust:large …"];
    assert!(!passed);
    assert_has(&report, json!({ "repairs": [{ "lost": lost }], "remaining": [] }));
    let ann = mesh.member("ann");
    assert_eq!(approve(&mesh).await, "OUTCOME_LOST");
    assert_eq!(ann.earn("kept", "20").await.unwrap().balance.unwrap().points, 5_080);
    assert_eq!(ann.earn("since", "1").await.unwrap().balance.unwrap().points, 5_081);
    assert_eq!(story(&ann).await[1], (6, TransactionKind::Restoration, 4_960));
    assert!(audit(&mesh, &[]).await.0);
}

#[tokio::test]
async fn a_repair_sees_to_terminated_workflows_lost_timers_and_used_vouchers() {
    let mut mesh = Mesh::start(OFTEN_RENEWED).await;
    mesh.change_rules(json!({ "grace_period": "1s" })).await;
    let code =
        mesh.enrolled("used", 100).await.spend("gift", 10).await.unwrap().voucher.unwrap().code;
    mesh.enrolled("left", 100).await;
    mesh.until_delivered().await;
    take_back(&mut mesh, "redis", async |mesh| {
        mesh.ok(&format!("POST vouchers/{code}/use"), Value::Null).await;
        assert_eq!(
            mesh.reason("POST members/used/redemptions/gift/refund", Value::Null).await,
            "VOUCHER_USED"
        );
        mesh.enrolled("ended", 1_000).await;
        mesh.workflow(&["terminate", "-w", "loyalty-customer-ended"]).await.unwrap();
        mesh.member("left").leave("").await.unwrap();
    })
    .await;
    mesh.create("ended", "", "ended@example.com", "").await.unwrap();
    assert_refused(mesh.member("ended").enroll().await, Code::FailedPrecondition, "MEMBER_FROZEN");

    let (_, report) = audit(&mesh, &["--repair"]).await;
    assert!(
        report["remaining"] == json!([]) && report.to_string().contains("had been used"),
        "{report:#}"
    );
    assert_eq!(
        mesh.member("ended").earn("next", "1").await.unwrap().balance.unwrap().points,
        1_001
    );
    eventually(async || mesh.member("left").points().await, |points| *points == (0, 0)).await;
    mesh.until_delivered().await;
    assert!(audit(&mesh, &["--patience=0"]).await.0);
}

#[tokio::test]
async fn a_repair_does_not_graft_one_past_onto_another() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100).await;
    let head = key("loyalty", "head", "ann");
    let before: Vec<String> = mesh.redis(&["HGETALL", &head]);
    for id in ["a", "b", "c"] {
        ann.earn(id, "5").await.unwrap();
    }
    // As in a Redis whose second record was another.
    let fields = before.iter().map(String::as_str).chain(["record_token", "abc"]);
    mesh.redis::<()>(&["HSET", &head].into_iter().chain(fields).collect::<Vec<_>>());

    let (passed, report) = audit(&mesh, &["--repair"]).await;
    assert_has(
        &report,
        json!({ "repairs": [{ "rebuilt": [], "lost": ["Redis and the workflow have different pasts…"] }] }),
    );
    assert!(!passed && ann.status().await.frozen);
}

#[tokio::test]
async fn a_rebuilt_workflow_finishes_its_open_spend_and_keeps_its_timer() {
    let mesh = Mesh::start(OFTEN_RENEWED).await;
    mesh.change_rules(json!({ "grace_period": "3s" })).await;
    let ann = mesh.enrolled("ann", 300).await;
    mesh.set("redemption", "slow").await;
    ann.begin_spend("gift", 100).await;
    ann.leave("").await.unwrap();
    mesh.workflow(&["terminate", "-w", "loyalty-customer-ann"]).await.unwrap();
    mesh.set("redemption", "on").await;

    assert!(audit(&mesh, &["--repair"]).await.0);
    eventually(async || ann.points().await, |points| *points == (0, 0)).await;
    assert_eq!(
        story(&ann).await.iter().map(|entry| entry.2).collect::<Vec<_>>(),
        [300, -100, -200]
    );
    mesh.until_delivered().await;
    assert_eq!(ann.vouchers().await.len(), 1);
}
