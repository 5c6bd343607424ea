//! The rules of scenarios, through dry runs and validation.

#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own body would")]

mod early_events;
mod graphs;
mod sending;
mod walks;

use jiff::{SignedDuration, Timestamp};
use proto::{customer::Customer, json::Json, scenario as pb};
use scenario_rules::{Chart, DryRun, Event, Person, Policy, Recipient, TemplateJob, validation};
use serde_json::{Value, json};

const START: &str = "2030-01-01T12:00:00Z";

/// Nodes are `"id": [type, data]`, and edges are like `a>b a.failed>c`.
fn graph(nodes: Value, edges: &str) -> pb::Graph {
    let nodes = nodes.as_object().unwrap().iter();
    let nodes = nodes.map(|(id, node)| json!({ "id": id, "type": node[0], "data": node[1] }));
    let edges = edges.split_whitespace().map(|edge| {
        let (from, target) = edge.split_once('>').unwrap();
        let (source, handle) = from.split_once('.').unwrap_or((from, ""));
        json!({ "id": edge, "source": source, "sourceHandle": handle, "target": target })
    });
    let graph = json!({ "nodes": Vec::from_iter(nodes), "edges": Vec::from_iter(edges) });
    serde_json::from_value::<Json<_>>(graph).unwrap().0
}

fn email(body: &str) -> Value {
    json!(["send_email", { "subject": "News", "body": body }])
}

fn registered() -> Value {
    json!(["trigger", { "event": "USER_REGISTERED" }])
}

/// This many seconds after [`START`].
fn event(name: &str, seconds: i64, fields: Value) -> Event {
    let at = START.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds);
    let event = json!({ "id": "1", "type": name, "customerId": "ann", "fields": fields });
    Event::parse("", serde_json::from_value::<Json<_>>(event).unwrap().0, at).unwrap()
}

struct Trial {
    graph: pb::Graph,
    policy: pb::SendingPolicy,
    customer: Customer,
    recipient: Recipient,
    receipts: Vec<(&'static str, &'static str)>,
}

impl Trial {
    fn of(graph: pb::Graph) -> Self {
        assert_eq!(validation::problems(&graph, &TemplateJob::execute), []);
        let (id, name, email) = ("ann".into(), "Ann".into(), "ann@example.com".into());
        let customer = Customer { id, name, email, ..Default::default() };
        let policy = Policy::default_settings();
        Self { graph, policy, customer, recipient: Recipient::default(), receipts: Vec::new() }
    }

    fn play(&self, trigger: Event, later: Vec<Event>) -> pb::DryRunResponse {
        let receipts =
            self.receipts.iter().map(|(node, it)| (node.to_string(), it.parse().unwrap()));
        let dry_run = DryRun {
            chart: &Chart::read(&self.graph),
            policy: &Policy::parse(&self.policy, "UTC").unwrap(),
            person: Person { customer: Some(self.customer.clone()), ..Person::default() },
            recipient: self.recipient.clone(),
            link: "https://shop.example/unsubscribe/1",
            receipts: receipts.collect(),
            executor: &TemplateJob::execute,
        };
        dry_run.play(trigger, later)
    }

    fn after_registering(&self, later: Vec<Event>) -> pb::DryRunResponse {
        self.play(event("USER_REGISTERED", 0, json!({})), later)
    }
}

/// Each step after the trigger that was left, as `node.output@seconds`, with its reason if it has one.
fn path(played: &pb::DryRunResponse) -> String {
    let run = played.run.as_ref().unwrap();
    let steps = run.steps.iter().skip(1).filter_map(|step| {
        let seconds = step.left_at?.seconds - run.started_at?.seconds;
        Some(
            format!("{}.{}@{seconds} {}", step.node_id, step.output, step.reason).trim().to_owned(),
        )
    });
    steps.collect::<Vec<_>>().join(", ")
}
