//! How fast runs go, and whether runs that wait slow the others.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, ensure};
use proto::{
    json::Json,
    scenario::{self as pb, scenario_service_client::ScenarioServiceClient},
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tonic::transport::Channel;

use crate::{
    Options,
    load::{self, Load},
    mesh::Mesh,
    shop::{self, Shop, new_id},
    table::{self, number},
};

const MEMBERS: usize = 1_000;
const WAITING: usize = 5_000;
const TIMED_RUNS: usize = 200;

#[derive(Clone)]
struct Scenarios(ScenarioServiceClient<Channel>);

pub async fn run(options: &Options) -> anyhow::Result<()> {
    let mesh = Mesh::start(&options.loyalty).await?;
    Shop::new(&mesh, MEMBERS).import(&mesh, 0..MEMBERS).await?;
    let scenarios = Scenarios(ScenarioServiceClient::new(mesh.gateway.clone()));
    let text = json!({ "type": "send_sms", "data": { "body": "Hello {{ member.name }}", "transactional": true } });
    scenarios.activate("text", "USER_REGISTERED", text).await?;
    let wait =
        json!({ "type": "wait_event", "data": { "event": "ORDER_PAID", "duration": "86400s" } });
    scenarios.activate("wait", "CART_ABANDONED", wait).await?;

    let alone = scenarios.time_runs(&mesh, 0).await?;
    let began = Instant::now();
    let (publisher, next) = (scenarios.clone(), AtomicUsize::new(0));
    let publish = move || {
        publisher
            .clone()
            .publish("CART_ABANDONED", format!("visitor-{}", next.fetch_add(1, Relaxed)))
    };
    let published = load::times(WAITING, 32, publish).await;
    ensure!(published.errors == 0, "some events were refused");
    while scenarios.waiting().await? < WAITING as i64 {
        sleep(Duration::from_millis(100)).await;
    }
    let started = WAITING as f64 / began.elapsed().as_secs_f64();
    let beside = scenarios.time_runs(&mesh, TIMED_RUNS).await?;

    let rows = [("No other run", alone), ("5,000 runs waiting", beside)];
    let rows = rows.map(|(name, it)| vec![name.to_owned(), number(it.p50()), number(it.p99())]);
    table::print("From Publish to the run's message, in ms", &["Beside", "p50", "p99"], rows);
    println!(
        "\nPublish took {:.0} events a second, and {started:.0} runs a second came to their wait.",
        published.rate()
    );
    Ok(())
}

impl Scenarios {
    /// A trigger and one node.
    async fn activate(&self, id: &str, event: &str, mut node: Value) -> anyhow::Result<()> {
        node["id"] = "node".into();
        let trigger = json!({ "id": "trigger", "type": "trigger", "data": { "event": event } });
        let graph = json!({ "nodes": [trigger, node], "edges": [{ "source": "trigger", "target": "node" }] });
        let Json(scenario) =
            serde_json::from_value(json!({ "id": id, "name": id, "graph": graph }))?;
        let mut client = self.0.clone();
        client.save_scenario(pb::SaveScenarioRequest { scenario: Some(scenario) }).await?;
        let request =
            pb::ActivateScenarioRequest { scenario_id: id.to_owned(), etag: String::new() };
        Ok(client.activate_scenario(request).await.map(drop)?)
    }

    async fn publish(mut self, name: &str, customer_id: String) -> anyhow::Result<()> {
        let event =
            pb::Event { id: new_id(), r#type: name.to_owned(), customer_id, ..Default::default() };
        Ok(self.0.publish(pb::PublishRequest { event: Some(event) }).await.map(drop)?)
    }

    async fn waiting(&self) -> anyhow::Result<i64> {
        let request = pb::GetCountsRequest { scenario_id: "wait".to_owned(), version: 0 };
        let counts = self.0.clone().get_counts(request).await?.into_inner();
        Ok(counts.nodes.get("node").map_or(0, |node| node.live))
    }

    /// One after another, each until a provider has its message.
    async fn time_runs(&self, mesh: &Mesh, first_member: usize) -> anyhow::Result<Load> {
        mesh.until_quiet().await?;
        let (mut client, mut load) = (self.0.clone(), Load::default());
        let request = pb::StreamOutboundRequest { channel: pb::Channel::Sms.into() };
        let mut outbound = client.stream_outbound(request).await?.into_inner();
        outbound.message().await?;
        for member in first_member..first_member + TIMED_RUNS {
            let began = Instant::now();
            self.clone().publish("USER_REGISTERED", shop::id(member)).await?;
            let messages = outbound.message().await?.context("the stream ended")?.messages;
            load.latencies.push(load::milliseconds(began));
            for pb::OutboundMessage { id: message_id, .. } in messages {
                let state = pb::MessageState::Delivered.into();
                client
                    .acknowledge_message(pb::AcknowledgeMessageRequest {
                        message_id,
                        state,
                        reason: String::new(),
                    })
                    .await?;
            }
        }
        Ok(load)
    }
}
