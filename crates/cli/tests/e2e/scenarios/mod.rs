//! Scenarios, through the gateway. What depends only on time is tested with their rules.

mod awards;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "kafka")]
mod kafka_broker;
mod opt_outs;
mod routing;
mod runs;
mod sending;
mod templates;

use serde_json::{Value, json};

use crate::harness::{Mesh, eventually};

fn trigger(event: &str) -> Value {
    json!(["trigger", { "event": event }])
}

fn email(body: &str) -> Value {
    json!(["send_email", { "subject": "News", "body": body }])
}

fn push(body: &str) -> Value {
    json!(["send_push", { "body": body, "transactional": true }])
}

fn wait_for(event: &str, duration: &str) -> Value {
    json!(["wait_event", { "event": event, "duration": duration }])
}

impl Mesh {
    /// Saves over whatever has this id. Nodes are `"id": [type, data]`, and edges are like `a>b a.failed>c`.
    async fn draw(&self, id: &str, nodes: Value, edges: &str) {
        let nodes = nodes.as_object().unwrap().iter();
        let nodes = nodes.map(|(id, node)| json!({ "id": id, "type": node[0], "data": node[1] }));
        let edges = edges.split_whitespace().map(|edge| {
            let (from, target) = edge.split_once('>').unwrap();
            let (source, handle) = from.split_once('.').unwrap_or((from, ""));
            json!({ "id": edge, "source": source, "sourceHandle": handle, "target": target })
        });
        let graph = json!({ "nodes": Vec::from_iter(nodes), "edges": Vec::from_iter(edges) });
        let (_, old) = self.call(&format!("GET scenarios/{id}"), Value::Null).await;
        let etag = old["scenario"]["etag"].as_str().unwrap_or_default();
        self.ok(
            &format!("PUT scenarios/{id}"),
            json!({ "name": id, "graph": graph, "etag": etag }),
        )
        .await;
    }

    async fn activate(&self, id: &str, nodes: Value, edges: &str) {
        self.draw(id, nodes, edges).await;
        self.ok(&format!("POST scenarios/{id}/activate"), json!({})).await;
    }

    /// Whether it was a duplicate.
    async fn publish(&self, customer: &str, id: &str, name: &str, fields: Value) -> bool {
        let event = json!({ "id": id, "type": name, "customer_id": customer, "fields": fields });
        self.ok("POST scenario-events", event).await["duplicate"] == true
    }

    /// Only then does the absence of a run prove anything.
    async fn until_routed(&self) {
        let waiting = async || {
            let streams: Vec<String> = self.redis(&["KEYS", "scenario:{*}:events"]);
            let event_count: usize =
                streams.iter().map(|stream| self.redis::<usize>(&["XLEN", stream])).sum();
            event_count + self.redis::<Vec<String>>(&["KEYS", "scenario:{*}:deferred"]).len()
        };
        eventually(waiting, |events| *events == 0).await;
    }

    /// A list's items, oldest first. None while the service is down.
    async fn listed(&self, path: &str, list: &str) -> Vec<Value> {
        let (_, page) = self.call(&format!("GET {path}"), Value::Null).await;
        page[list].as_array().into_iter().flatten().rev().cloned().collect()
    }

    async fn runs_of(&self, customer: &str) -> Vec<Value> {
        self.listed(&format!("scenario-runs?customer_id={customer}"), "runs").await
    }

    /// Waits until a customer's runs are these: each is its path, and its state unless it is running.
    async fn until_paths(&self, customer: &str, expected: &[&str]) {
        let paths = async || {
            let mut paths = Vec::new();
            for run in self.runs_of(customer).await {
                let route = format!("GET scenario-runs/{}", run["id"].as_str().unwrap());
                paths.push(path(&self.call(&route, Value::Null).await.1["run"]));
            }
            paths
        };
        eventually(paths, |paths| paths == expected).await;
    }

    /// Once there are this many.
    async fn messages_to(&self, customer: &str, count: usize) -> Vec<Value> {
        let path = format!("outbound?customer_id={customer}");
        eventually(async || self.listed(&path, "messages").await, |it| it.len() == count).await
    }

    async fn acknowledge(&self, message: &Value, state: &str) -> Value {
        let route = format!("POST outbound/{}/acknowledge", message["id"].as_str().unwrap());
        self.ok(&route, json!({ "state": format!("MESSAGE_STATE_{state}") })).await["state"].take()
    }
}

fn path(run: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let steps = run["steps"].as_array().into_iter().flatten().skip(1).map(|step| {
        let parts = ["nodeId", "output", "reason"].map(|part| text(&step[part]));
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    });
    let state = text(&run["state"]).replace("RUN_STATE_", "");
    steps.chain((state != "RUNNING").then_some(state)).collect::<Vec<_>>().join(" ")
}
