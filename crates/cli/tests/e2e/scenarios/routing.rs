//! Which events reach runs, and how routing behaves when it fails.

use nix::sys::signal::Signal;
use proto::loyalty::StreamEventsRequest;
use serde_json::{Value, json};
use store::Partition;

use super::{trigger, wait_for};
use crate::harness::{Mesh, assert_has, eventually};

#[tokio::test]
async fn publish_accepts_only_external_events_and_a_loop_receives_every_early_one() {
    let mesh = Mesh::start("").await;
    let catalogue = mesh.get("scenario-catalogue").await;
    let mut accepted = Vec::new();
    for event_type in catalogue["eventTypes"].as_array().unwrap() {
        let name = event_type["name"].as_str().unwrap();
        let event = json!({ "id": name, "type": name, "customer_id": "bo" });
        let (status, reply) = mesh.call("POST scenario-events", event).await;
        assert_eq!(status == 200, event_type["source"] == "EVENT_SOURCE_EXTERNAL", "{reply}");
        if status == 200 {
            accepted.push(name);
        } else {
            assert_has(
                &reply,
                json!({ "message": format!("event.type: {name} is produced only…") }),
            );
        }
    }
    assert_eq!(accepted, ["USER_REGISTERED", "CART_ABANDONED", "ORDER_PAID"]);

    let nodes = json!({
        "t": trigger("USER_REGISTERED"),
        "a": wait_for("CART_ABANDONED", "3600s"),
        "w": wait_for("ORDER_PAID", "3600s"),
    });
    mesh.activate("orders", nodes, "t>a a>w w>w").await;
    mesh.publish("ann", "start", "USER_REGISTERED", json!({})).await;
    for index in 0..15 {
        mesh.publish("ann", &index.to_string(), "ORDER_PAID", json!({})).await;
    }
    mesh.publish("ann", "cart", "CART_ABANDONED", json!({})).await;
    mesh.until_paths("ann", &[&format!("a.received {}w", "w.received ".repeat(15))]).await;
}

#[tokio::test]
async fn an_undecodable_event_or_a_failing_customer_does_not_block_the_partition() {
    let mesh = Mesh::start("").await;
    let partition = Partition::of("ann");
    let mut candidates = (0..1_000).map(|index| format!("customer-{index}"));
    let neighbour = candidates.find(|id| Partition::of(id) == partition).unwrap();
    let nodes = json!({ "t": trigger("USER_REGISTERED"), "w": wait_for("ORDER_PAID", "1s") });
    mesh.activate("short", nodes, "t>w").await;
    let nodes = json!({ "t": trigger("CART_ABANDONED"), "w": wait_for("ORDER_PAID", "3600s") });
    mesh.activate("long", nodes, "t>w").await;

    let stream = partition.key("scenario", "events");
    for value in [r#"{"customer_id": "ann", "#, r#"{"customer_id": "anna", "#] {
        mesh.redis::<String>(&["XADD", &stream, "*", "event", value]);
    }
    let recipient = partition.key("scenario", "recipient:ann");
    mesh.redis::<()>(&["HSET", &recipient, "recipient", "corrupt"]);
    mesh.publish("ann", "1", "CART_ABANDONED", json!({})).await;
    mesh.publish("ann", "2", "ORDER_PAID", json!({})).await;
    mesh.publish(&neighbour, "1", "USER_REGISTERED", json!({})).await;
    mesh.until_paths(&neighbour, &["w.timeout COMPLETED"]).await;
    let read_gauge = async || mesh.metric("scenario", "loyalty_scenario_deferred_customers").await;
    eventually(read_gauge, |count| *count == 1.0).await;

    mesh.redis::<()>(&["HDEL", &recipient, "recipient"]);
    mesh.until_paths("ann", &["w.received COMPLETED"]).await;
    eventually(read_gauge, |count| *count == 0.0).await;

    let list_dead_letters = async || mesh.listed("scenario-set-aside", "records").await;
    let records = list_dead_letters().await;
    assert_has(&records.clone().into(), json!([{ "topic": stream }, { "topic": stream }]));
    mesh.create("ann", "Ann", "ann@example.com", "").await.unwrap();
    mesh.ok("DELETE customers/ann", Value::Null).await;
    eventually(list_dead_letters, |remaining| remaining[..] == records[1..]).await;
    for expected_count in [1, 0] {
        let request = json!({ "ids": [records[1]["id"]] });
        let reply = mesh.ok("POST scenario-set-aside/delete", request).await;
        assert_eq!(reply["deletedCount"], expected_count);
    }
    assert_eq!(mesh.reason("POST scenario-set-aside/delete", json!({})).await, "INVALID_FIELD");

    // A newer dead letter does not extend the retention of an older one.
    for (topic, at) in [("old", jiff::Timestamp::UNIX_EPOCH), ("new", jiff::Timestamp::now())] {
        let record = json!({ "topic": topic, "setAsideAt": at }).to_string();
        mesh.redis::<()>(&["LPUSH", "scenario:{all}:set-aside", &record]);
    }
    eventually(list_dead_letters, |records| records.len() == 1 && records[0]["topic"] == "new")
        .await;
}

#[tokio::test]
async fn a_wait_for_a_loyalty_event_does_not_time_out_while_the_stream_is_stalled() {
    let mesh =
        Mesh::start("temporal.retry.until_heard = { attempt_timeout = '2s', max_backoff = '1s' }")
            .await;
    for include_checkpoints in [false, true] {
        let request = StreamEventsRequest { include_checkpoints, ..Default::default() };
        let mut stream = mesh.loyalty().stream_events(request).await.unwrap().into_inner();
        let response = stream.message().await.unwrap().unwrap();
        assert_eq!(response.complete_until.is_some(), include_checkpoints);
    }
    let nodes = json!({ "t": trigger("USER_REGISTERED"), "w": wait_for("POINTS_EARNED", "1s") });
    mesh.activate("first", nodes, "t>w").await;
    let has_checkpoint =
        async || mesh.redis::<bool>(&["HEXISTS", "scenario:{all}:head", "until scenarios"]);
    eventually(has_checkpoint, |exists| *exists).await;

    mesh.signal("loyalty", Signal::SIGSTOP);
    mesh.publish("ann", "1", "USER_REGISTERED", json!({})).await;
    mesh.pending("scenario/first/ann", "catchUp", 3).await;
    mesh.signal("loyalty", Signal::SIGCONT);
    mesh.until_paths("ann", &["w.timeout COMPLETED"]).await;
}
