//! Templates that exhaust the stack, the memory or the CPU.

use serde_json::{Value, json};

use super::{push, trigger};
use crate::harness::Mesh;

const SELF_REFERENCE: &str = "{% set n = namespace() %}{% set n.s = n %}{{ n }}";
/// The alias hides the cycle from the static check.
const ALIASED_SELF_REFERENCE: &str =
    "{% set n = namespace() %}{% set m = n %}{% set n.s = m %}{{ n }}";

fn build_long_sum() -> String {
    format!("{{{{ 1{} }}}}", "+1".repeat(7_999))
}

/// Compares two lists that each expand to 2^60 items.
fn build_exponential_comparison() -> String {
    let doubling = "{% set a = [a, a] %}{% set b = [b, b] %}".repeat(60);
    ["{% set a = 1 %}{% set b = 1 %}", &doubling, "{{ a == b }}"].concat()
}

fn build_graph(body: &str) -> Value {
    let nodes = [("t", trigger("USER_REGISTERED")), ("p", push(body))]
        .map(|(id, node)| json!({ "id": id, "type": node[0], "data": node[1] }));
    json!({ "nodes": nodes, "edges": [{ "id": "1", "source": "t", "target": "p" }] })
}

#[tokio::test]
async fn a_template_that_exhausts_a_resource_fails_without_crashing_the_service() {
    let mesh = Mesh::start("").await;
    let process_id = mesh.pid_of("scenario");
    let templates = [
        (SELF_REFERENCE.to_owned(), "stores the namespace"),
        (ALIASED_SELF_REFERENCE.to_owned(), "exceeds the stack limit"),
        (build_long_sum(), "exceeds the"),
        (build_exponential_comparison(), "fails"),
        ("{{ 'x' * 99999999 }}".to_owned(), "fuel"),
    ];
    for (index, (body, expected)) in templates.iter().enumerate() {
        let id = format!("s{index}");
        let scenario = json!({ "name": id, "graph": build_graph(body) });
        let saved = mesh.ok(&format!("PUT scenarios/{id}"), scenario).await;
        let message = saved["problems"][0]["message"].as_str().unwrap_or_default();
        assert!(message.contains(expected), "template {index}: {message:?}");

        // Stores the template as an active version, as a build without these checks did.
        let nodes = json!({ "t": trigger("USER_REGISTERED"), "p": push("Valid") });
        mesh.activate(&id, nodes, "t>p").await;
        let version = json!({ "graph": build_graph(body), "activated_by": "" }).to_string();
        mesh.redis::<()>(&["HSET", "scenario:{all}:graphs", &format!("{id}/1"), &version]);
    }
    mesh.create("ann", "Ann", "ann@example.com", "").await.unwrap();
    mesh.publish("ann", "1", "USER_REGISTERED", json!({})).await;
    mesh.until_paths("ann", &["p.failed.TEMPLATE_FAILED COMPLETED"; 5]).await;

    // Each render leaks 500 kB, so a worker reaches its memory limit and is replaced.
    let leak = "{% set n = namespace(text='x' * 500000) %}{% set m = n %}{% set n.s = m %}Hello";
    let mut graph = build_graph(leak);
    let delay = json!({ "id": "d", "type": "delay", "data": { "duration": "1s" } });
    graph["nodes"].as_array_mut().unwrap().push(delay);
    graph["edges"].as_array_mut().unwrap().extend([
        json!({ "id": "2", "source": "p", "target": "d" }),
        json!({ "id": "3", "source": "d", "target": "p" }),
    ]);
    let request = json!({ "graph": graph, "customer_id": "ann" });
    let played = mesh.ok("POST scenario-dry-runs", request).await;
    assert_eq!(played["run"]["steps"].as_array().unwrap().len(), 500);
    assert_eq!(mesh.pid_of("scenario"), process_id);
}
