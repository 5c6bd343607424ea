//! What was acknowledged survives, and a store that lost it is noticed.

use std::time::Duration;

use nix::sys::signal::Signal;
use proto::loyalty::{PurchaseState, RedemptionState};
use tonic::{Code, Request};

use crate::harness::{Member, Mesh, assert_refused, eventually, purchase, retrying};

/// Attempts come often and never time out, and a spend outlasts any restart.
const PATIENT: &str = "
temporal.retry.spend = { attempt_timeout = '20s', first_backoff = '2s' }
temporal.retry.until_heard = { attempt_timeout = '3s', max_backoff = '200ms' }
chaos.slow_delay = '2s'
";

/// For a member who had 400 points, and whose spend of 100 was interrupted.
async fn assert_spent_once(mesh: &Mesh, member: &Member) {
    let spend = retrying(async || member.spend("gift", 100).await).await;
    assert_eq!((spend.state(), member.points().await), (RedemptionState::Completed, (300, 0)));
    assert_eq!(member.ledger().await.len(), 2);
    assert_eq!(mesh.mailed(member).await, ["welcome", "spend_completed"]);
    let codes: Vec<_> = member.vouchers().await.into_iter().map(|voucher| voucher.code).collect();
    assert_eq!(codes, [spend.voucher.unwrap().code]);
}

#[tokio::test]
async fn killing_any_service_in_the_middle_of_a_spend_loses_nothing() {
    let mesh = Mesh::start(PATIENT).await;
    mesh.set("redemption", "slow").await;
    for service in ["customer", "email", "redemption", "loyalty"] {
        let member = mesh.enrolled(service, 400).await;
        member.begin_spend("gift", 100).await;
        let before = mesh.pid_of(service);

        mesh.kill(service).await;
        let back = async {
            eventually(async || mesh.pid_of(service), |pid| pid.is_some() && *pid != before).await;
            mesh.until_healthy().await;
        };
        tokio::time::timeout(Duration::from_secs(20), back).await.unwrap();
        assert!(mesh.output().contains(&format!("{service} ended (signal: 9 (SIGKILL))")));
        assert_spent_once(&mesh, &member).await;
    }
}

#[tokio::test]
async fn killing_the_rest_of_the_stack_in_the_middle_of_a_spend_loses_nothing() {
    let mesh = Mesh::start(PATIENT).await;
    mesh.set("redemption", "slow").await;
    for process in ["chaos", "gateway", "loyalty-sidecar", "redis", "temporal"] {
        let member = mesh.enrolled(process, 400).await;
        member.begin_spend("gift", 100).await;
        mesh.signal(process, Signal::SIGKILL);
        eventually(async || mesh.manifest().processes[process].restarts, |restarts| *restarts > 0)
            .await;
        mesh.until_healthy().await;
        assert_spent_once(&mesh, &member).await;
    }
}

#[tokio::test]
async fn the_whole_stack_can_be_killed_or_stopped_with_work_in_flight() {
    let mut mesh = Mesh::start(PATIENT).await;
    for (id, signal) in [("killed", Signal::SIGKILL), ("stopped", Signal::SIGINT)] {
        mesh.set("redemption", "off").await;
        let (spender, buyer) =
            (mesh.enrolled(id, 400).await, mesh.enrolled(&format!("{id}-buyer"), 0).await);
        spender.begin_spend("gift", 100).await;
        let purchases = (0..1_000).map(|number| purchase(&buyer.id, &number.to_string(), "1"));
        mesh.record(purchases.collect()).await.unwrap();

        mesh.stop(signal).await;
        mesh.start_again(&[]).await;
        assert!(mesh.output().contains("redemption is still set to off"));
        mesh.set("redemption", "on").await;

        let (spender, buyer) = (mesh.member(&spender.id), mesh.member(&buyer.id));
        assert_spent_once(&mesh, &spender).await;
        eventually(async || buyer.points().await, |points| *points == (1_000, 0)).await;
        assert_eq!(buyer.ledger().await.len(), 1_000);
    }
}

#[tokio::test]
async fn while_temporal_is_down_reads_and_recording_go_on_and_health_says_so() {
    let mesh = Mesh::start("").await;
    let ann = mesh.enrolled("ann", 100).await;
    mesh.signal("temporal", Signal::SIGSTOP);

    let is_serving = async |service| mesh::is_serving(mesh.gateway.clone(), service).await;
    eventually(async || is_serving(mesh::Service::Loyalty).await, |serving| !serving).await;
    assert!(is_serving(mesh::Service::Customer).await);
    assert_eq!(
        mesh.record(vec![purchase("ann", "a", "10")]).await.unwrap()[0].state(),
        PurchaseState::Queued
    );
    let mut hurried = Request::new(purchase("ann", "b", "20"));
    hurried.set_timeout(Duration::from_millis(2_500));
    assert_refused(mesh.loyalty().earn_points(hurried).await, Code::Unavailable, "STILL_QUEUED");
    assert_eq!(ann.points().await, (100, 0));

    mesh.signal("temporal", Signal::SIGCONT);
    eventually(async || ann.points().await, |points| *points == (130, 0)).await;
    mesh.until_healthy().await;

    mesh.signal("redis", Signal::SIGSTOP);
    eventually(async || is_serving(mesh::Service::Customer).await, |serving| !serving).await;
}
