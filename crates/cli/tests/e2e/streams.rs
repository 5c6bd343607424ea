//! How streams end: when their key is revoked, and when their service fails.

use std::time::Duration;

use nix::sys::signal::Signal;
use proto::loyalty::{StreamEventsRequest, WatchMemberRequest};
use tokio::time::timeout;
use tonic::{Code, Request};

use crate::{
    access::create_key,
    harness::{Mesh, assert_refused},
};

const STREAM_TIMEOUT: Duration = Duration::from_secs(90);
const PURCHASE_ID: &str = "after-revocation";

pub async fn open_rest_stream(mesh: &Mesh, path: &str, secret: &str) -> reqwest::Response {
    let request = mesh.http("GET", &format!("/api/{path}")).bearer_auth(secret);
    let mut response = request.send().await.unwrap();
    assert_eq!(response.status(), 200, "{path}");
    response.chunk().await.unwrap().unwrap();
    response
}

/// Returns the rest of the body. Panics if the body ends normally.
pub async fn read_until_aborted(mut response: reqwest::Response) -> String {
    let mut body = String::new();
    while let Ok(chunk) = timeout(STREAM_TIMEOUT, response.chunk()).await.unwrap() {
        body += &String::from_utf8_lossy(&chunk.expect("the stream ended without an error"));
    }
    body
}

fn create_request<T>(message: T, secret: &str) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    request
}

#[tokio::test]
async fn a_revoked_keys_streams_end_and_deliver_nothing_more() {
    let mesh = Mesh::start_with("access.required = true", &["--demo"]).await;
    let revoked_key = create_key(&mesh, "revoked", "manager").await;
    let valid_key = create_key(&mesh, "valid", "manager").await;

    let mut valid_stream = open_rest_stream(&mesh, "events?only_new=true", &valid_key).await;
    let mut rest_streams = Vec::new();
    // The last one has no messages, so it shows that an idle stream ends too.
    for path in ["events", "members/demo-ada/watch", "outbound:stream?channel=CHANNEL_SMS"] {
        rest_streams.push(open_rest_stream(&mesh, path, &revoked_key).await);
    }
    let request = StreamEventsRequest { only_new: true, ..Default::default() };
    let events = mesh.loyalty().stream_events(create_request(request, &revoked_key)).await;
    let mut events = events.unwrap().into_inner();
    let request = WatchMemberRequest { customer_id: "demo-ada".to_owned() };
    let watch = mesh.loyalty().watch_member(create_request(request, &revoked_key)).await;
    let mut watch = watch.unwrap().into_inner();
    events.message().await.unwrap().unwrap();
    watch.message().await.unwrap().unwrap();

    assert!(mesh.cli(&["key", "revoke", "revoked"]).await.status.success());
    let earn = mesh.http("POST", "/api/members/demo-ada/earn").bearer_auth(&valid_key);
    let earn = earn.body(format!(r#"{{"purchase_id": "{PURCHASE_ID}", "amount": "1"}}"#));
    assert_eq!(earn.send().await.unwrap().status(), 200);

    let mut received = String::new();
    while !received.contains(PURCHASE_ID) {
        let chunk = timeout(STREAM_TIMEOUT, valid_stream.chunk()).await.unwrap();
        received += &String::from_utf8_lossy(&chunk.unwrap().unwrap());
    }
    assert_refused(events.message().await, Code::Unauthenticated, "CREDENTIALS_REQUIRED");
    assert_refused(watch.message().await, Code::Unauthenticated, "CREDENTIALS_REQUIRED");
    for stream in rest_streams {
        assert!(!read_until_aborted(stream).await.contains(PURCHASE_ID));
    }
}

#[tokio::test]
async fn a_rest_stream_is_aborted_when_its_service_stops_or_crashes() {
    let mesh = Mesh::start_with("", &["--demo"]).await;
    for (service, path, signal) in [
        ("scenario", "outbound:stream?channel=CHANNEL_SMS", Signal::SIGTERM),
        ("loyalty", "events", Signal::SIGTERM),
        ("loyalty", "members/demo-ada/watch", Signal::SIGKILL),
    ] {
        mesh.until_healthy().await;
        let stream = open_rest_stream(&mesh, path, "").await;
        mesh.signal(service, signal);
        read_until_aborted(stream).await;
    }
}
