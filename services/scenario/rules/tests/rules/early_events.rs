//! Events that reach a run before it arrives at their wait.

use jiff::Timestamp;
use scenario_rules::{Chart, Ending, Live, News, Next, Output, Position, Walk};
use serde_json::{Value, json};

use crate::{event, graph, registered};

fn compute_time(seconds: i64) -> Timestamp {
    event("USER_REGISTERED", seconds, json!({})).at
}

/// A trigger, a delay of 60 s and a wait of 60 s, connected by `edges`.
fn build_chart(edges: &str) -> Chart {
    let nodes = json!({
        "t": registered(),
        "d": ["delay", { "duration": "60s" }],
        "w": ["wait_event", { "event": "ORDER_PAID", "duration": "60s" }],
    });
    Chart::read(&graph(nodes, edges))
}

fn start_walk(chart: &Chart) -> Walk {
    let mut walk = Walk::new("run".into(), chart, Default::default(), compute_time(0));
    assert_eq!(walk.advance(compute_time(0)), Next::Wait(compute_time(60)));
    walk
}

fn build_signal(chart: &Chart, index: u64, seconds: i64) -> News {
    let run = Live { node_id: "d".into(), triggered_at: compute_time(0), ..Live::default() };
    let payment = event("ORDER_PAID", seconds, json!({ "order_id": index.to_string() }));
    chart.news_for(&run, &payment, Position(index, 0)).unwrap()
}

fn count_received(walk: &mut Walk) -> usize {
    walk.advance(compute_time(60));
    let outputs = walk.take_progress().steps.into_iter().filter_map(|step| step.left);
    outputs.filter(|(_, output)| *output == Output::Received).count()
}

fn count_buffered(walk: &Walk) -> usize {
    serde_json::to_value(walk).unwrap()["kept"].as_array().unwrap().len()
}

#[test]
fn a_loop_receives_every_early_event_in_order() {
    let chart = build_chart("t>d d>w w.received>w");
    let mut walk = start_walk(&chart);
    (1..=300).for_each(|index| walk.hear(build_signal(&chart, index, 1)));
    assert_eq!(count_received(&mut walk), 300);
    assert_eq!(walk.fields["order_id"], "300");
}

#[test]
fn the_buffer_holds_no_more_events_than_the_run_can_consume() {
    for (edges, expected_count) in [("t>d d>w", 1), ("t>d d>w w.received>w", 499)] {
        let chart = build_chart(edges);
        let mut walk = start_walk(&chart);
        (1..=1_000).for_each(|index| walk.hear(build_signal(&chart, index, 1)));
        assert_eq!(count_buffered(&walk), expected_count);
    }
}

#[test]
fn events_after_the_deadline_do_not_displace_one_before_it() {
    let chart = build_chart("t>d d>w");
    let mut walk = start_walk(&chart);
    assert_eq!(walk.advance(compute_time(60)), Next::Wait(compute_time(120)));
    (1..=20).for_each(|index| walk.hear(build_signal(&chart, index, 121)));
    assert!(!walk.can_go_on());
    walk.hear(build_signal(&chart, 21, 119));
    assert_eq!(walk.advance(compute_time(130)), Next::End);
    assert_eq!(walk.fields["order_id"], "21");
}

#[test]
fn a_run_whose_buffer_would_exceed_the_payload_limit_is_stopped_with_a_reason() {
    let chart = build_chart("t>d d>w w.received>w");
    let mut walk = start_walk(&chart);
    for index in 1..=400 {
        let mut signal = build_signal(&chart, index, 1);
        signal.fields.insert("cart_id".into(), "\"".repeat(4_000));
        walk.hear(signal);
    }
    assert!(serde_json::to_string(&walk).unwrap().len() < 2 * 1_024 * 1_024);
    let (_, ending) = walk.take_progress().ending.unwrap();
    assert_eq!(ending, Ending::Stopped("its buffered events exceed 1572864 bytes".into()));
}

#[test]
fn signals_recorded_without_a_capacity_replay_with_the_limit_of_ten() {
    let chart = build_chart("t>d d>w w.received>w");
    let mut walk = start_walk(&chart);
    for index in 1..=12 {
        let recorded: Value =
            json!({ "position": [index, 0], "at": compute_time(1), "waits": ["w"], "fields": {} });
        walk.hear(serde_json::from_value(recorded).unwrap());
    }
    assert_eq!(count_received(&mut walk), 10);
}
