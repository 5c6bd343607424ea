//! Who enters a scenario, and what moves a run on.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use store::Partition;

use super::{email, push, trigger, wait_for};
use crate::harness::{Mesh, assert_has, eventually, retrying};

#[tokio::test]
async fn a_customer_has_one_live_run_and_no_event_starts_two() {
    let mesh = Mesh::start("").await;
    let nodes = json!({ "t": trigger("USER_REGISTERED"), "w": wait_for("ORDER_PAID", "3600s") });
    mesh.draw("flow", nodes.clone(), "").await;
    let (_, refusal) = mesh.call("POST scenarios/flow/activate", json!({})).await;
    let subjects = json!([{ "subject": "t" }, { "subject": "w" }]);
    assert_has(
        &refusal["details"],
        json!([{ "reason": "SCENARIO_INVALID" }, { "violations": subjects }]),
    );

    mesh.activate("flow", nodes, "t>w").await;
    let register = async |id| mesh.publish("ann", id, "USER_REGISTERED", json!({})).await;
    mesh.publish("ann", "too early", "ORDER_PAID", json!({})).await;
    assert_eq!(
        [register("1").await, register("1").await, register("2").await],
        [false, true, false]
    );
    mesh.until_routed().await;
    mesh.until_paths("ann", &["w"]).await;
    mesh.publish("ann", "paid", "ORDER_PAID", json!({})).await;
    mesh.until_paths("ann", &["w.received COMPLETED"]).await;

    // Neither the event that started the run, nor the one that it kept out.
    assert!(register("1").await && register("2").await);
    register("3").await;
    mesh.until_paths("ann", &["w.received COMPLETED", "w"]).await;
    let counts = json!({ "entered": "2", "live": "1", "outputs": { "received": "1" } });
    assert_has(
        &mesh.get("scenarios/flow/counts").await,
        json!({ "started": "2", "live": "1", "nodes": { "w": counts } }),
    );

    let second = mesh.runs_of("ann").await.remove(1);
    mesh.ok(&format!("POST scenario-runs/{}/cancel", second["id"].as_str().unwrap()), json!({}))
        .await;
    register("4").await;
    mesh.until_paths("ann", &["w.received COMPLETED", "w CANCELLED", "w"]).await;
    mesh.workflow(&["terminate", "-w", "scenario/flow/ann"]).await.unwrap();
    register("5").await;
    mesh.until_paths("ann", &["w.received COMPLETED", "w CANCELLED", "w STOPPED", "w"]).await;
    mesh.workflow(&["cancel", "-w", "scenario/flow/ann"]).await.unwrap();
    mesh.until_paths("ann", &["w.received COMPLETED", "w CANCELLED", "w STOPPED", "w CANCELLED"])
        .await;

    assert_eq!(mesh.reason("DELETE scenarios/flow", Value::Null).await, "SCENARIO_IN_USE");
    mesh.ok("POST scenarios/flow/pause", json!({})).await;
    register("6").await;
    mesh.until_routed().await;
    assert_eq!(mesh.runs_of("ann").await.len(), 4);
    mesh.ok("DELETE scenarios/flow", Value::Null).await;
    assert_eq!(mesh.reason("GET scenarios/flow", Value::Null).await, "SCENARIO_NOT_FOUND");

    for (event, field) in [
        (json!({ "type": "PAID" }), "event.type"),
        (json!({ "type": "ORDER_PAID", "fields": { "email": "a@b.c" } }), "event.fields"),
        (json!({ "type": "ORDER_PAID", "fields": { "total": "1,5" } }), "event.fields.total"),
    ] {
        let mut event = event;
        (event["id"], event["customer_id"]) = ("7".into(), "ann".into());
        let (_, refusal) = mesh.call("POST scenario-events", event).await;
        assert_eq!(refusal["details"][0]["metadata"]["field"], field);
    }
}

#[tokio::test]
async fn runs_keep_to_their_key_and_their_version_and_once_means_once() {
    let mesh = Mesh::start("").await;
    for id in ["ann", "bo"] {
        mesh.create(id, "", &format!("{id}@example.com"), "").await.unwrap();
    }
    let keyed = json!(["trigger", { "event": "CART_ABANDONED", "entryKey": "cart_id" }]);
    let (paid, go) = (wait_for("ORDER_PAID", "3s"), wait_for("ORDER_PAID", "3600s"));
    let nodes = json!({ "t": keyed, "w": paid, "p": push("Cart {{ event.cart_id }}") });
    mesh.activate("carts", nodes, "t>w w.timeout>p").await;
    // Held up until all three are there, so that no pause can let a wait run out.
    mesh.signal("temporal", Signal::SIGSTOP);
    for (name, cart) in [("CART_ABANDONED", "A"), ("CART_ABANDONED", "B"), ("ORDER_PAID", "A")] {
        mesh.publish("ann", &[name, cart].concat(), name, json!({ "cart_id": cart })).await;
    }
    mesh.signal("temporal", Signal::SIGCONT);
    mesh.until_paths("ann", &["w.received COMPLETED", "w.timeout p"]).await;
    assert_eq!(mesh.messages_to("ann", 1).await[0]["body"], "Cart B");

    let once = json!(["trigger", { "event": "USER_REGISTERED", "once": true }]);
    let nodes = json!({ "t": once, "a": push("First"), "w": go, "b": push("Old") });
    mesh.activate("welcome", nodes, "t>a a>w w>b").await;
    mesh.publish("bo", "1", "USER_REGISTERED", json!({})).await;
    mesh.acknowledge(&mesh.messages_to("bo", 1).await[0], "DELIVERED").await;
    mesh.until_paths("bo", &["a.delivered w"]).await;

    mesh.activate("welcome", json!({ "t": once, "b": push("New") }), "t>b").await;
    mesh.publish("bo", "2", "ORDER_PAID", json!({})).await;
    let messages = mesh.messages_to("bo", 2).await;
    assert_has(&messages.clone().into(), json!([{ "body": "First" }, { "body": "Old" }]));
    // Only the receipt of the message that it waits for moves a run.
    mesh.acknowledge(&messages[0], "FAILED").await;
    mesh.acknowledge(&messages[1], "DELIVERED").await;
    let ended = ["a.delivered w.received b.delivered COMPLETED"];
    mesh.until_paths("bo", &ended).await;

    mesh.publish("bo", "6", "USER_REGISTERED", json!({})).await;
    mesh.until_routed().await;
    mesh.until_paths("bo", &ended).await;
    assert_eq!(mesh.get("scenarios/welcome").await["scenario"]["version"], 2);
}

#[tokio::test]
async fn loyaltys_events_start_runs_and_kills_repeat_no_message_and_no_award() {
    let mesh =
        Mesh::start("temporal.retry.until_heard = { attempt_timeout = '2s', max_backoff = '1s' }")
            .await;
    let gold = json!({ "field": "event.tier", "operator": "==", "value": "gold" });
    let nodes = json!({
        "t": ["trigger", { "event": "TIER_REACHED", "condition": gold }],
        "m": email("{{ member.name }} has {{ member.points }}"),
        "a": ["award_points", { "points": 25 }],
    });
    mesh.activate("gold", nodes, "t>m m>a").await;
    let imported =
        json!({ "customer_id": "old", "email": "old@example.com", "opening": { "points": 600 } });
    mesh.ok("POST import/members", json!({ "members": [imported] })).await;

    // The email service takes the message again and again, and the run never hears so.
    mesh.set("email", "lost_reply").await;
    let ann = mesh.enrolled("ann", 600).await;
    mesh.pending("scenario/gold/ann", "sendMessage", 2).await;
    mesh.kill("scenario").await;
    mesh.set("email", "on").await;
    mesh.set("loyalty", "lost_reply").await;
    mesh.until_healthy().await;
    let message = mesh.messages_to("ann", 1).await.remove(0);
    mesh.acknowledge(&message, "DELIVERED").await;
    mesh.pending("scenario/gold/ann", "awardPoints", 2).await;
    mesh.kill("scenario").await;
    mesh.set("loyalty", "on").await;

    mesh.until_paths("ann", &["m.delivered a.awarded COMPLETED"]).await;
    assert_eq!(retrying(async || ann.try_balance().await).await.points, 625);
    let mut emails = ann.emails().await;
    emails.retain(|email| email.template == "scenario");
    assert!(emails.len() == 1 && emails[0].body.starts_with("Test Person has 600\n"), "{emails:?}");
    assert_eq!(mesh.runs_of("old").await, [] as [Value; 0]);
    let histories = mesh.all_histories().await;
    assert!(
        histories.contains("sendMessage")
            && !histories.contains("Test Person")
            && !histories.contains("ann@")
    );

    // A large award waits for a second person, as any adjustment does.
    let nodes =
        json!({ "t": trigger("USER_REGISTERED"), "a": ["award_points", { "points": 50_000 }] });
    mesh.activate("prize", nodes, "t>a").await;
    for customer in ["old", "stranger"] {
        mesh.publish(customer, "1", "USER_REGISTERED", json!({})).await;
    }
    mesh.until_paths("stranger", &["a.failed.MEMBER_NOT_FOUND COMPLETED"]).await;
    mesh.until_paths("old", &["a.AWAITING_APPROVAL"]).await;
    let pending = async || mesh.listed("adjustments/pending", "adjustments").await;
    let award = eventually(pending, |it| it.len() == 1).await[0]["adjustmentId"]
        .as_str()
        .unwrap()
        .replace('/', "%2F");
    mesh.ok(&format!("POST members/old/adjustments/{award}/approve"), json!({ "actor": "Bo" }))
        .await;
    mesh.until_paths("old", &["a.awarded COMPLETED"]).await;
    assert_eq!(mesh.member("old").points().await, (50_600, 0));

    mesh.publish("old", "2", "USER_REGISTERED", json!({})).await;
    mesh.until_paths("old", &["a.awarded COMPLETED", "a.AWAITING_APPROVAL"]).await;
    assert_eq!(mesh.ok("POST scenarios/prize/cancel-runs", json!({})).await["cancelled"], 1);
    assert_eq!(pending().await.len(), 0);
}

#[tokio::test]
async fn after_an_outage_an_event_that_was_in_time_beats_its_timeout_and_no_run_is_stranded() {
    let mesh = Mesh::start("").await;
    let nodes = json!({ "t": trigger("CART_ABANDONED"), "w": wait_for("ORDER_PAID", "10s") });
    mesh.activate("cart", nodes, "t>w").await;
    mesh.activate("brief", json!({ "t": trigger("USER_REGISTERED"), "e": ["end", {}] }), "t>e")
        .await;
    mesh.publish("ann", "cart", "CART_ABANDONED", json!({})).await;
    let in_time = jiff::Timestamp::now();
    mesh.until_routed().await;

    // A router that is stuck, as far as its lease shows, while the timer fires.
    let lease = format!("scenario:{{p{}}}:lease", Partition::of("ann").number());
    assert_ne!(Partition::of("ann"), Partition::of("dina"));
    mesh.redis::<()>(&["SET", &lease, "another replica"]);
    let paid =
        json!({ "id": "paid", "type": "ORDER_PAID", "customer_id": "ann", "occurred_at": in_time });
    let outage = mesh.take_down(&["temporal"]).await;
    mesh.ok("POST scenario-events", paid).await;
    mesh.publish("dina", "1", "USER_REGISTERED", json!({})).await;
    eventually(async || mesh.runs_of("dina").await, |runs| runs.len() == 1).await;
    mesh.ok("POST scenarios/brief/pause", json!({})).await;
    mesh.signal("scenario", Signal::SIGKILL);
    drop(outage);

    mesh.pending("scenario/cart/ann", "catchUp", 1).await;
    mesh.redis::<()>(&["DEL", &lease]);
    mesh.until_paths("ann", &["w.received COMPLETED"]).await;
    mesh.until_paths("dina", &["e COMPLETED"]).await;
}
