use std::collections::HashMap;

use proto::{json::Json, scenario as pb};
use scenario_rules::{TemplateJob, catalogue, validation};
use serde_json::{Value, json};

use crate::{email, graph, registered};

/// Each problem is like `node: part of its message`.
#[track_caller]
fn assert_problems(nodes: Value, edges: &str, expected: &[&str]) {
    let mut problems = validation::problems(&graph(nodes, edges), &TemplateJob::execute);
    problems.sort_by(|a, b| a.node_id.cmp(&b.node_id));
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, expected) in problems.iter().zip(expected) {
        let (node, words) = expected.split_once(": ").unwrap();
        assert!(problem.node_id == node && problem.message.contains(words), "{problem:?}");
    }
}

#[test]
fn a_graph_needs_one_trigger_whole_edges_and_a_way_to_each_node() {
    let end = || json!(["end", {}]);
    assert_problems(json!({ "e": end() }), "", &[": needs a trigger"]);
    let two = json!({ "t": registered(), "u": registered(), "e": end() });
    assert_problems(two, "t>e", &["t: only one", "u: only one"]);
    let nodes = || json!({ "t": registered(), "m": email("Hi"), "e": end() });
    assert_problems(nodes(), "t>m", &["e: no path"]);
    assert_problems(nodes(), "t>m m>e m.failed>gone", &["m: joined to no node"]);
    assert_problems(nodes(), "t>m m>e m.true>e", &["m: no output \"true\""]);
    assert_problems(nodes(), "t>m m>e m.delivered>e", &["m: more than one edge"]);
    assert_problems(nodes(), "t>m m>e e>m", &["e: no output"]);
}

#[test]
fn a_loop_needs_a_wait_that_the_scenario_does_not_end_itself() {
    let with = |wait: Value| json!({ "t": registered(), "a": ["award_points", { "points": 5 }], "w": wait });
    let wait = |event| json!(["wait_event", { "event": event, "duration": "60s" }]);
    let edges = "t>a a>w w>a";
    assert_problems(with(json!(["delay", { "duration": "60s" }])), edges, &[]);
    assert_problems(with(wait("ORDER_PAID")), edges, &[]);
    assert_problems(with(wait("POINTS_ADJUSTED")), edges, &["a: loop", "w: loop"]);
    assert_problems(with(email("Hi")), edges, &["a: loop", "w: loop"]);
    assert_problems(with(email("Hi")), "t>a a>w w.failed>w", &["w: loop"]);
}

#[test]
fn an_award_that_would_trigger_its_own_scenario_is_refused() {
    let trigger = json!(["trigger", { "event": "POINTS_ADJUSTED" }]);
    let nodes = json!({ "t": trigger, "a": ["award_points", { "points": 5 }] });
    assert_problems(nodes, "t>a", &["a: triggers itself"]);
}

#[test]
fn a_node_with_settings_that_cannot_work_is_named() {
    let test = |field, operator, value| json!(["condition", { "condition": { "field": field, "operator": operator, "value": value } }]);
    for (node, problem) in [
        (email("{{ member.name"), "n: does not compile"),
        (email("{{ member.nmae }}"), "n: uses member.nmae"),
        (email("{{ event.cart_id }}"), "n: uses event.cart_id"),
        (email("{{ member.name | shout }}"), "n: unknown filter"),
        (
            email("{% for a in range(9999) %}{% for b in range(9999) %}.{% endfor %}{% endfor %}"),
            "n: fuel",
        ),
        (email(" "), "n: needs a body"),
        (json!(["delay", {}]), "n: duration"),
        (json!(["wait_event", { "event": "PAID", "duration": "1s" }]), "n: catalogue"),
        (json!(["award_points", { "points": -5 }]), "n: from 1 to"),
        (test("member.tier", ">", "Gold"), "n: no number"),
        (test("member.points", ">", "many"), "n: whole number"),
        (test("event.total", ">", "5"), "n: must test one of"),
    ] {
        assert_problems(json!({ "t": registered(), "n": node }), "t>n", &[problem]);
    }
}

#[test]
fn validation_checks_branches_that_the_trial_render_does_not_take() {
    for (branch, expected) in [
        ("{{ member.name | shout }}", &["n: unknown filter shout"][..]),
        ("{{ member.name is loud }}", &["n: unknown test loud"]),
        ("{% set n = namespace() %}{% set n.s = n %}{{ n }}", &["n: stores the namespace n"]),
        ("{% set n = namespace() %}{% set n.s = [n] %}", &["n: stores the namespace n"]),
        ("{% set n = namespace(s=0) %}{% set n.s = n.s + 1 %}{{ n }}", &[]),
    ] {
        let body = ["{% if member.points > 5 %}", branch, "{% endif %}"].concat();
        assert_problems(json!({ "t": registered(), "n": email(&body) }), "t>n", expected);
    }
}

#[test]
fn the_ready_made_scenarios_can_be_activated() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../ready-made")).unwrap();
    let checked = files.map(|file| {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let Json::<pb::Scenario>(scenario) = serde_json::from_str(&text).unwrap();
        validation::problems(&scenario.graph.unwrap(), &TemplateJob::execute)
    });
    assert_eq!(checked.collect::<Vec<_>>(), [[], [], []]);
}

#[test]
fn the_catalogue_is_its_file_and_a_fields_name_has_one_kind() {
    let cart = catalogue::find("CART_ABANDONED").unwrap();
    assert_eq!(cart.topic, "cart.abandoned");
    assert_eq!(cart.description, "A customer left a cart without paying.");
    assert_eq!(catalogue::kind_of("CART_ABANDONED", "total"), Some(pb::FieldKind::Decimal));

    let mut kinds = HashMap::new();
    for field in catalogue::event_types().iter().flat_map(|event| &event.fields) {
        assert_eq!(*kinds.entry(&field.name).or_insert(field.kind), field.kind, "{}", field.name);
    }
}
