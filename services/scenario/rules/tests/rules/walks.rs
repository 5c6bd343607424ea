use jiff::Timestamp;
use proto::scenario as pb;
use scenario_rules::{Chart, Live, Next, Output, Position, Recipient};
use serde_json::{Value, json};

use crate::{START, Trial, email, event, graph, path, registered};

fn wait_for_payment() -> Value {
    json!(["wait_event", { "event": "ORDER_PAID", "duration": "60s" }])
}

fn paid(seconds: i64) -> scenario_rules::Event {
    event("ORDER_PAID", seconds, json!({}))
}

#[test]
fn an_event_that_comes_before_its_wait_is_kept_unless_it_came_before_the_trigger() {
    let nodes =
        json!({ "t": registered(), "d": ["delay", { "duration": "5s" }], "w": wait_for_payment() });
    let trial = Trial::of(graph(nodes, "t>d d>w"));
    assert_eq!(path(&trial.after_registering(vec![paid(1)])), "d.next@5, w.received@5");
    assert_eq!(path(&trial.after_registering(vec![paid(-1)])), "d.next@5, w.timeout@65");
    assert_eq!(path(&trial.after_registering(vec![paid(66)])), "d.next@5, w.timeout@65");
}

#[test]
fn a_wait_that_has_received_its_event_never_times_out_and_uses_the_event_up() {
    let nodes = json!({ "t": registered(), "w": wait_for_payment(), "again": wait_for_payment(), "m": email("Pay") });
    let played = Trial::of(graph(nodes, "t>w w.received>again w.timeout>m"))
        .after_registering(vec![paid(10)]);
    assert_eq!(
        (path(&played).as_str(), played.messages.len()),
        ("w.received@10, again.timeout@70", 0)
    );
}

#[test]
fn a_keyed_run_takes_only_the_events_of_its_key_and_sees_their_fields() {
    let trigger = json!(["trigger", { "event": "CART_ABANDONED", "entryKey": "cart_id" }]);
    let large = json!(["condition", { "condition": { "field": "event.total", "operator": ">=", "value": "100" } }]);
    let trial =
        Trial::of(graph(json!({ "t": trigger, "w": wait_for_payment(), "c": large }), "t>w w>c"));
    let play = |cart| {
        let payment = event("ORDER_PAID", 1, json!({ "cart_id": "A", "total": "100.00" }));
        path(&trial.play(
            event("CART_ABANDONED", 0, json!({ "cart_id": cart, "total": "99.5" })),
            vec![payment],
        ))
    };
    assert_eq!(play("A"), "w.received@1, c.true@1");
    assert_eq!(play("B"), "w.timeout@60");
}

#[test]
fn a_run_that_goes_round_for_ever_is_stopped_and_says_why() {
    let nodes = json!({ "t": registered(), "d": ["delay", { "duration": "1s" }] });
    let run = Trial::of(graph(nodes, "t>d d>d")).after_registering(vec![]).run.unwrap();
    assert_eq!((run.state(), run.steps.len()), (pb::RunState::Stopped, 500));
    assert_eq!(run.reason, "a run can take 500 steps");
}

#[test]
fn an_event_that_overtook_its_trigger_counts_and_a_repeat_of_news_does_not() {
    let nodes = json!({ "t": registered(), "a": wait_for_payment(), "b": wait_for_payment(), "c": wait_for_payment() });
    let (chart, trigger) =
        (Chart::read(&graph(nodes, "t>a a>b b>c")), event("USER_REGISTERED", 0, json!({})));
    let run = Live {
        node_id: "t".into(),
        trigger: Position(3, 0),
        triggered_at: trigger.at,
        ..Live::default()
    };
    let mut recipient = Recipient::default();
    recipient.remember(Position(1, 0), &paid(-1));
    recipient.remember(Position(2, 0), &paid(1));

    let mut walk = recipient.begin(&run, &chart, &trigger, paid(2).at);
    let news = chart.news_for(&run, &paid(3), Position(4, 0)).unwrap();
    walk.hear(news.clone());
    walk.hear(news);
    assert_eq!(walk.advance(paid(3).at), Next::Wait(paid(63).at));
    let outputs: Vec<_> =
        walk.take_progress().steps.iter().map(|step| step.left.map(|it| it.1)).collect();
    assert_eq!(outputs, [Some(Output::Next), Some(Output::Received), Some(Output::Received), None]);

    let past_the_waits = Live { node_id: "c".into(), ..run };
    assert_eq!(chart.news_for(&past_the_waits, &paid(4), Position(5, 0)).unwrap().waits, ["c"]);
    assert!(chart.news_for(&past_the_waits, &trigger, Position(5, 0)).is_none());
}

#[test]
fn scenarios_that_set_each_other_off_meet_a_limit_that_says_so() {
    let chart = Chart::read(&graph(json!({ "t": registered() }), ""));
    let (mut recipient, now): (_, Timestamp) = (Recipient::default(), START.parse().unwrap());
    let mut enter = |now| {
        recipient.live.clear();
        recipient.enter(&Live::default(), &chart, now)
    };
    assert!((0..50).all(|_| enter(now) == Ok(true)));
    assert_eq!(enter(now).unwrap_err(), "a customer can enter a scenario 50 times a day");
    assert_eq!(enter(paid(86_400).at), Ok(true));
}
