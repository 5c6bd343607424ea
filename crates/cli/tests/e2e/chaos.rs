//! Each fault does what its name says, and only that.

use std::time::{Duration, Instant};

use futures::future::join_all;
use proto::{
    chaos::{GetTrafficRequest, KillRequest, ListServicesRequest, SetStateRequest},
    customer::GetCustomerRequest,
    loyalty::WatchMemberRequest,
};
use serde_json::json;
use tonic::{Code, Status};

use crate::harness::{Mesh, assert_invalid, assert_refused, eventually};

async fn get(mesh: &Mesh, id: &str) -> Result<(), Status> {
    mesh.customers().get_customer(GetCustomerRequest { customer_id: id.into() }).await.map(drop)
}

#[tokio::test]
async fn only_slow_and_lost_reply_let_a_call_reach_the_service() {
    let mesh = Mesh::start("chaos.slow_delay = '1s'").await;
    let faults = [
        ("OFF", Some(Code::Unavailable), 0, false),
        ("slow", None, 1, true),
        ("Error", Some(Code::FailedPrecondition), 2, false),
        ("lost_reply", Some(Code::Unavailable), 0, true),
    ];
    for (state, code, least_seconds, reaches) in faults {
        mesh.set("Customer", state).await;
        let start = Instant::now();
        let created = mesh.create(state, "", "", "555 0100").await;
        assert!(start.elapsed() >= Duration::from_secs(least_seconds).mul_f32(0.9), "{state}");
        if let Some(code) = code {
            assert_refused(created, code, "FAULT_INJECTED");
            assert_refused(get(&mesh, "nobody").await, code, "FAULT_INJECTED");
        }
        assert!(mesh::is_serving(mesh.gateway.clone(), mesh::Service::Customer).await, "{state}");

        mesh.set("customer", "on").await;
        assert_eq!(get(&mesh, state).await.is_ok(), reaches, "{state}");
    }
}

#[tokio::test]
async fn a_percentage_breaks_that_share_of_calls() {
    let mesh = Mesh::start("chaos.error_delay = '10ms'").await;
    mesh.create("ann", "", "", "555 0100").await.unwrap();
    for state in ["off", "error", "lost_reply"] {
        let request =
            SetStateRequest { service: "customer".into(), state: state.into(), percent: Some(25) };
        mesh.chaos().set_state(request).await.unwrap();
        let failed = join_all((0..800).map(|_| get(&mesh, "ann")))
            .await
            .iter()
            .filter(|got| got.is_err())
            .count();
        // 200 are expected, give or take 12.
        assert!((120..280).contains(&failed), "{state}: {failed}");
    }
}

#[tokio::test]
async fn traffic_counts_each_call_even_if_a_fault_stops_it() {
    let mesh = Mesh::start("").await;
    mesh.create("ann", "", "", "555 0100").await.unwrap();
    for state in ["on", "off", "lost_reply"] {
        mesh.set("customer", state).await;
        assert_eq!(get(&mesh, "ann").await.is_ok(), state == "on");
    }
    let totals = async || {
        let reply = mesh.chaos().get_traffic(GetTrafficRequest {}).await.unwrap().into_inner();
        let sum = |counts: &[i32]| counts.iter().sum::<i32>();
        Vec::from_iter(reply.services.iter().map(|one| (sum(&one.calls), sum(&one.errors))))
    };
    eventually(totals, |totals| *totals == [(4, 2), (0, 0), (0, 0), (0, 0), (0, 0)]).await;
}

#[tokio::test]
async fn a_fault_outlives_its_sidecar_and_the_chaos_service() {
    let mesh = Mesh::start("temporal.retry.interactive.max_backoff = '50ms'").await;
    let ann = mesh.enrolled("ann", 0).await;
    mesh.create("bob", "", "", "555 0100").await.unwrap();
    mesh.set("customer", "off").await;
    for process in ["chaos", "customer-sidecar"] {
        assert!(mesh.cli(&["restart", process]).await.status.success());
        mesh.until_healthy().await;
        assert_refused(get(&mesh, "ann").await, Code::Unavailable, "FAULT_INJECTED");
    }
    assert_refused(mesh.member("bob").enroll().await, Code::Unavailable, "CUSTOMER_CHECK_FAILED");

    // The caller is told nothing, and a repeat finds the work done.
    mesh.set("loyalty", "lost_reply").await;
    assert_refused(ann.earn("order", "10").await, Code::Unavailable, "FAULT_INJECTED");
    let watch = mesh.loyalty().watch_member(WatchMemberRequest { customer_id: "ann".into() }).await;
    assert_refused(watch, Code::Unavailable, "FAULT_INJECTED");
    mesh.set("loyalty", "on").await;
    assert_eq!(ann.points().await, (10, 0));
}

#[tokio::test]
async fn chaos_is_driven_over_rest_and_checks_its_input() {
    let mesh = Mesh::start("").await;
    let (_, reply) =
        mesh.rest("POST", "/api/chaos/services/email/state", r#"{"state":"error"}"#).await;
    assert_eq!(
        reply["service"],
        json!({ "service": "email", "state": "error", "percent": 100, "healthy": true })
    );
    assert_eq!(mesh.rest("GET", "/api/emails", "").await.0, 400);
    assert_eq!(
        mesh.rest("GET", "/api/chaos/services", "").await.1["services"][2],
        reply["service"]
    );

    // A fault does not shield a service from being killed.
    for (method, restarts) in [("GET", 1), ("POST", 2)] {
        assert_eq!(mesh.rest(method, "/api/chaos/services/email/kill", "").await.0, 200);
        eventually(async || mesh.manifest().processes["email"].restarts, |seen| *seen == restarts)
            .await;
        mesh.until_healthy().await;
    }
    assert_eq!(mesh.rest("POST", "/api/chaos/reset", "").await.0, 200);
    assert_eq!(mesh.rest("GET", "/api/emails", "").await.0, 200);

    let set = async |service: &str, state: &str, percent| {
        mesh.chaos()
            .set_state(SetStateRequest { service: service.into(), state: state.into(), percent })
            .await
    };
    assert_invalid(set("email", "broken", None).await, "state");
    for percent in [0, -1, 101] {
        assert_invalid(set("email", "off", Some(percent)).await, "percent");
    }
    assert_refused(set("chaos", "off", None).await, Code::NotFound, "SERVICE_NOT_FOUND");
    assert_refused(
        mesh.chaos().kill(KillRequest { service: "redis".into() }).await,
        Code::NotFound,
        "SERVICE_NOT_FOUND",
    );
    let services =
        mesh.chaos().list_services(ListServicesRequest {}).await.unwrap().into_inner().services;
    assert!(services.len() == 5 && services.iter().all(|service| service.state == "on"));
}
