//! Outbox jobs that always fail.

use store::Partition;

use crate::harness::{Mesh, eventually};

#[tokio::test]
async fn a_job_that_always_fails_blocks_no_other_and_is_delivered_once_it_can_be() {
    let config = "temporal.retry.until_heard = { first_backoff = '100ms', max_backoff = '200ms' }";
    let mesh = Mesh::start(config).await;
    let cy = mesh.enrolled("cy", 100).await;
    cy.spend("gift", 10).await.unwrap();
    let (ann, bo) = (mesh.enrolled("ann", 100).await, mesh.enrolled("bo", 100).await);
    mesh.until_delivered().await;
    let wait_for_retry_lane = async |lane: &str, job_count: u32| {
        let series = format!("loyalty_outbox_jobs{{lane=\"{lane}\"}} {job_count}");
        eventually(async || mesh.metrics("loyalty").await, |page| page.contains(&series)).await;
    };

    // The customer service rejects every batch that contains this customer.
    let record: String = mesh.redis(&["HGET", "customer:{all}:records", "ann"]);
    mesh.redis::<()>(&["HSET", "customer:{all}:records", "ann", "corrupt"]);
    let rewards_outbox = Partition::of("bo").key("loyalty", "outbox:rewards");
    mesh.redis::<()>(&["XADD", &rewards_outbox, "*", "job", "not JSON"]);
    // The redemption service's script fails for every batch that contains this member.
    mesh.redis::<()>(&["SET", &Partition::of("cy").key("redemption", "member:cy"), "wrong type"]);
    let refund = mesh.http("POST", "/api/members/cy/redemptions/gift/refund");
    refund.header("grpc-timeout", "1S").send().await.unwrap();
    ann.spend("gift", 10).await.unwrap();
    bo.spend("gift", 10).await.unwrap();

    eventually(async || bo.emails().await.len(), |count| *count == 2).await;
    eventually(async || bo.vouchers().await.len(), |count| *count == 1).await;
    wait_for_retry_lane("email-retry", 1).await;
    wait_for_retry_lane("rewards-retry", 2).await;
    assert_eq!(ann.emails().await.len(), 1);

    mesh.redis::<()>(&["HSET", "customer:{all}:records", "ann", &record]);
    let emails = eventually(async || ann.emails().await, |emails| emails.len() == 2).await;
    let code = ann.vouchers().await.remove(0).code;
    assert!(emails.iter().any(|email| email.body.contains(&code)));
}
