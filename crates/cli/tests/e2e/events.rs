//! The stream of events.

use std::collections::BTreeMap;

use proto::loyalty::{Event, EventKind, StreamEventsRequest, StreamEventsResponse};
use serde_json::{Value, json};
use tonic::{Code, Status, Streaming};

use crate::harness::{Mesh, assert_invalid, assert_refused, eventually, purchase, retrying};

async fn open(
    mesh: &Mesh,
    cursor: &str,
    only_new: bool,
) -> Result<Streaming<StreamEventsResponse>, Status> {
    let request = StreamEventsRequest { cursor: cursor.into(), only_new, ..Default::default() };
    mesh.loyalty().stream_events(request).await.map(tonic::Response::into_inner)
}

/// At least `count` events, and the cursor after them.
async fn take(stream: &mut Streaming<StreamEventsResponse>, count: usize) -> (Vec<Event>, String) {
    let mut events = Vec::new();
    loop {
        let message = tokio::time::timeout(std::time::Duration::from_secs(90), stream.message());
        let message = message.await.unwrap().unwrap().unwrap();
        events.extend(message.events);
        if events.len() >= count {
            return (events, message.cursor);
        }
    }
}

#[tokio::test]
async fn every_change_is_an_event_as_it_happens() {
    let mesh = Mesh::start("").await;
    mesh.enrolled("earlier", 5).await;
    let mut stream = open(&mesh, "", true).await.unwrap();

    let ann = mesh.enrolled("ann", 600).await;
    ann.spend("gift", 100).await.unwrap();
    mesh.ok("POST members/ann/redemptions/gift/refund", Value::Null).await;
    mesh.ok(
        "POST members/ann/return",
        json!({ "purchase_id": "opening", "return_id": "r", "amount": "200" }),
    )
    .await;
    mesh.ok(
        "POST members/ann/adjust",
        json!({ "adjustment_id": "t", "points": 7, "reason": "x", "actor": "y" }),
    )
    .await;
    ann.leave("").await.unwrap();
    ann.earn("late", "1").await.unwrap_err();
    ann.rejoin().await.unwrap();
    mesh.ok("DELETE customers/ann", Value::Null).await;

    use EventKind::*;
    let expected = [
        (Enrolled, 0, "", ""),
        (Earned, 600, "opening", "Basic"),
        (Held, -100, "gift", ""),
        (Spent, 0, "gift", ""),
        (Refunded, 100, "gift", ""),
        (Returned, -200, "r", "Gold"),
        (Adjusted, 7, "t", ""),
        (Left, 0, "", ""),
        (Refused, 0, "late", ""),
        (Rejoined, 0, "", ""),
        (Erased, 0, "", ""),
        (Forfeited, -407, "", ""),
    ];
    let (events, _) = take(&mut stream, expected.len()).await;
    let seen: Vec<_> = events
        .iter()
        .map(|it| (it.kind(), it.points, &*it.request_id, &*it.previous_tier))
        .collect();
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn a_cursor_resumes_after_a_crash_with_nothing_skipped_or_repeated() {
    let mesh = Mesh::start("").await;
    let ids = ["a", "b", "c", "d"];
    for id in ids {
        mesh.enrolled(id, 0).await;
    }
    let purchases = (0..1_000).map(|number| purchase(ids[number % 4], &number.to_string(), "1"));
    mesh.record(purchases.collect()).await.unwrap();

    let (mut events, cursor) = take(&mut open(&mesh, "", false).await.unwrap(), 10).await;
    assert!(events.len() < 1_004);
    mesh.kill("loyalty").await;
    let mut stream = retrying(async || open(&mesh, &cursor, false).await).await;
    events.extend(take(&mut stream, 1_004 - events.len()).await.0);

    let mut numbers = BTreeMap::<_, Vec<_>>::new();
    events
        .into_iter()
        .for_each(|event| numbers.entry(event.customer_id).or_default().push(event.number));
    assert_eq!(numbers, ids.map(|id| (id.to_owned(), (1..=251).collect())).into());
    assert_invalid(open(&mesh, "yesterday", false).await, "cursor");
}

#[tokio::test]
async fn a_cursor_that_has_missed_events_is_refused() {
    let mesh = Mesh::start("loyalty.event_retention = '1s'").await;
    let (_, cursor) = take(&mut open(&mesh, "", false).await.unwrap(), 0).await;
    mesh.enrolled("ann", 0).await;
    let expired = eventually(async || open(&mesh, &cursor, false).await, Result::is_err).await;
    assert_refused(expired, Code::OutOfRange, "CURSOR_EXPIRED");
    assert_eq!(take(&mut open(&mesh, "", false).await.unwrap(), 0).await.0, []);
}
