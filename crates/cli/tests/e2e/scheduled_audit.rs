//! The scheduled audit's checkpoint, and the history retention that its repairs need.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use store::Partition;

use crate::harness::{Mesh, assert_has, eventually};

const CHECKPOINT_KEY: &str = "loyalty:{programme}:audit-checkpoint";
const MEMBERS_PER_PAGE: u64 = 100;

async fn start_audit_workflow(mesh: &Mesh, id: &str) {
    let arguments = ["start", "-w", id, "--type", "audit", "--task-queue", "loyalty"];
    mesh.workflow(&arguments).await.unwrap();
}

#[tokio::test]
async fn an_interrupted_audit_resumes_after_its_last_page() {
    let mesh = Mesh::start("loyalty.audit_interval = '0s'").await;
    let members: Vec<_> = (0..MEMBERS_PER_PAGE)
        .map(|index| {
            let id = format!("member-{index:03}");
            json!({ "customer_id": id, "email": format!("{id}@example.com"), "opening": { "points": 1 } })
        })
        .collect();
    mesh.ok("POST import/members", json!({ "members": members })).await;
    mesh.enrolled("second-page", 100).await.spend("gift", 10).await.unwrap();
    eventually(async || mesh.backlog(), |backlog| *backlog == 0).await;
    mesh.until_delivered().await;

    // The audit waits 30 s on the second page for this voucher to appear.
    let vouchers_key = Partition::of("second-page").key("redemption", "member:second-page");
    let voucher: String = mesh.redis(&["HGET", &vouchers_key, "gift"]);
    mesh.redis::<()>(&["HDEL", &vouchers_key, "gift"]);
    mesh.workflow(&["terminate", "-w", "loyalty-customer-member-000"]).await.unwrap();
    start_audit_workflow(&mesh, "interrupted").await;
    let read_checkpoint = async || {
        let checkpoint: Option<String> = mesh.redis(&["GET", CHECKPOINT_KEY]);
        checkpoint.map(|text| serde_json::from_str::<Value>(&text).unwrap()).unwrap_or_default()
    };
    eventually(read_checkpoint, |checkpoint| checkpoint["audit"]["members"] == MEMBERS_PER_PAGE)
        .await;
    mesh.signal("loyalty", Signal::SIGKILL);
    mesh.workflow(&["terminate", "-w", "interrupted"]).await.unwrap();

    // An audit that started again would find this too.
    mesh.workflow(&["terminate", "-w", "loyalty-customer-member-001"]).await.unwrap();
    mesh.redis::<()>(&["HSET", &vouchers_key, "gift", &voucher]);
    start_audit_workflow(&mesh, "resumed").await;
    let result = mesh.workflow(&["result", "-w", "resumed"]).await.unwrap();
    let finding = json!({ "customer_id": "member-000", "kind": "no_workflow" });
    let expected =
        json!({ "members": MEMBERS_PER_PAGE + 1, "discrepancies": 1, "findings": [finding] });
    assert_has(&result["result"], expected);
    assert_eq!(read_checkpoint().await, Value::Null);
}

#[tokio::test]
async fn histories_are_kept_for_the_audit_interval_and_a_week() {
    let mesh = Mesh::start("loyalty.audit_interval = '2days'").await;
    let read_retention = async || {
        let arguments = ["operator", "namespace", "describe", "--namespace", "default"];
        let mut namespace = mesh.run_temporal_cli(&arguments).await.unwrap();
        namespace["config"]["workflowExecutionRetentionTtl"].take()
    };
    eventually(read_retention, |retention| *retention == format!("{}s", 9 * 24 * 3_600)).await;
}
