//! Traces, metrics and logs.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value::Value::StringValue,
    trace::v1::Span,
};
use serde_json::Value;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

use crate::harness::{Mesh, Port, eventually};

/// Receives spans, and keeps each with the name of the service that sent it.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let name = batch
                .resource
                .unwrap()
                .attributes
                .into_iter()
                .find(|attribute| attribute.key == "service.name");
            let Some(StringValue(service)) = name.unwrap().value.unwrap().value else {
                panic!("no service name")
            };
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().unwrap().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(Default::default()))
    }
}

impl Collector {
    fn start(port: &Port) -> Self {
        let collector = Self::default();
        let server = tonic::transport::Server::builder()
            .add_service(TraceServiceServer::new(collector.clone()));
        tokio::spawn(server.serve_with_incoming(TcpIncoming::bind(port.address).unwrap()));
        collector
    }

    /// For each span of `service` whose name ends in `name`: the way to it from its root, by parent
    /// ids, and its trace. Ours are shown by name, and Envoy's by who sent them.
    fn ancestries(&self, service: &str, name: &str) -> Vec<(String, Vec<u8>)> {
        let spans = self.0.lock().unwrap();
        let leaves =
            spans.iter().filter(|(sender, span)| sender == service && span.name.ends_with(name));
        let ancestry = |leaf: &(String, Span)| {
            let parent = |(_, child): &&(String, Span)| {
                spans.iter().find(|(_, span)| {
                    (&span.trace_id, &span.span_id) == (&child.trace_id, &child.parent_span_id)
                })
            };
            let line: Vec<_> = std::iter::successors(Some(leaf), parent).collect();
            let label = |(sender, span): &&(String, Span)| match sender == "gateway"
                || sender.ends_with("-sidecar")
            {
                true => sender.clone(),
                false => format!("{sender}: {}", span.name.rsplit('/').next().unwrap()),
            };
            (line.iter().rev().map(label).collect::<Vec<_>>().join(" > "), leaf.1.trace_id.clone())
        };
        leaves.map(ancestry).collect()
    }
}

#[tokio::test]
async fn one_spend_is_one_trace_even_when_its_jobs_share_a_delivery() {
    let port = Port::free();
    let collector = Collector::start(&port);
    let mesh = Mesh::start(&format!("telemetry.otlp_endpoint = 'http://{}'", port.address)).await;
    let ann = mesh.enrolled("ann", 100).await;
    assert_eq!(mesh.rest("GET", "/api/customers:find?email=ann@example.com", "").await.0, 200);
    mesh.rest("POST", "/api/customers", r#"{"Quillfeather": 1}"#).await;
    for spend in futures::future::join_all(["a", "b", "c"].map(|id| ann.spend(id, 10))).await {
        spend.unwrap();
    }

    let mut traces = Vec::new();
    for (activity, service, method) in [
        ("reserveReward", "redemption", "Reserve"),
        ("confirmRewards", "redemption", "Confirm"),
        ("sendEmails", "customer", "BatchGetCustomers"),
        ("sendEmails", "email", "Send"),
    ] {
        let expected = format!(
            "gateway > loyalty-sidecar > loyalty: SpendPoints > loyalty: workflow spend > loyalty: activity {activity} \
             > loyalty-sidecar > {service}-sidecar > {service}: {method}"
        );
        let of_spends = |found: &Vec<(String, Vec<u8>)>| {
            found
                .iter()
                .filter(|(line, _)| *line == expected)
                .map(|(_, trace)| trace.clone())
                .collect::<std::collections::BTreeSet<_>>()
        };
        let found = eventually(
            async || collector.ancestries(service, method),
            |found| of_spends(found).len() == 3,
        )
        .await;
        traces.push(of_spends(&found));
    }
    assert!(traces.iter().all(|of_step| *of_step == traces[0]));

    eventually(
        async || collector.ancestries("customer", "FindCustomers"),
        |found| found.iter().any(|(line, _)| line.starts_with("gateway")),
    )
    .await;
    let is_root =
        |(sender, span): &(String, Span)| sender != "gateway" && span.parent_span_id.is_empty();
    assert!(!collector.0.lock().unwrap().iter().any(is_root), "only the gateway begins a trace");
    let all = format!("{:?}", collector.0.lock().unwrap());
    assert!(
        !all.contains("example.com")
            && !all.contains("Test Person")
            && !all.contains("uillfeather")
    );
}

#[tokio::test]
async fn a_failing_spend_shows_in_the_metrics_and_its_log_lines_carry_its_trace() {
    let port = Port::free();
    let _collector = Collector::start(&port);
    let mesh = Mesh::start(&format!(
        "chaos.error_delay = '500ms'\ntelemetry.otlp_endpoint = 'http://{}'",
        port.address
    ))
    .await;
    let ann = mesh.enrolled("ann", 100).await;
    ann.spend("good", 10).await.unwrap();
    ann.spend("too much", 1_000).await.unwrap_err();
    mesh.until_delivered().await;

    mesh.set("redemption", "error").await;
    let trace_id = "0af7651916cd43dd8448eb211c80319c";
    let spend =
        mesh.http("POST", "/api/members/ann/spend").body(r#"{"redemption_id":"bad","points":10}"#);
    spend.header("traceparent", format!("00-{trace_id}-b7ad6b7169203331-01")).send().await.unwrap();

    let log = fs::read_to_string(mesh.data_dir().join("logs/loyalty.log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let failure = lines.iter().rfind(|line| line["activity"] == "reserveReward").unwrap();
    assert_eq!(failure["span"]["trace_id"], trace_id);

    let call = r#"service="loyaltymesh.loyalty.v1.LoyaltyService",method="SpendPoints""#;
    let expected = [
        &format!(r#"loyalty_calls_total{{{call},code="Ok"}} 2"#),
        &format!(r#"loyalty_calls_total{{{call},code="FailedPrecondition"}} 1"#),
        &format!("loyalty_call_duration_seconds_count{{{call}}} 3"),
        "loyalty_sagas_started_total 2",
        r#"loyalty_sagas_ended_total{outcome="completed"} 1"#,
        r#"loyalty_sagas_ended_total{outcome="compensated"} 1"#,
        r#"loyalty_refusals_total{kind="spend"} 1"#,
        r#"loyalty_outbox_jobs{lane="rewards"} 1"#,
        "loyalty_task_queue_backlog 0",
        "loyalty_freezes_total 0",
    ];
    let scrape = async || mesh.metrics("loyalty").await;
    let has = |metrics: &str, wanted: &[&str]| {
        wanted.iter().all(|wanted| metrics.lines().any(|line| line == *wanted))
    };
    eventually(&scrape, |metrics| has(metrics, &expected)).await;

    mesh.signal("temporal", nix::sys::signal::Signal::SIGSTOP);
    mesh.record(vec![crate::harness::purchase("ann", "queued", "1")]).await.unwrap();
    eventually(&scrape, |metrics| {
        has(
            metrics,
            &["loyalty_backlog_commands 1", r#"loyalty_dependency_up{dependency="temporal"} 0"#],
        )
    })
    .await;
}
