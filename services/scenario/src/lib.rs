//! The scenario service. An event takes this path:
//!
//! 1. `api`, `follower` or `kafka` appends it to its partition's stream, unless its id is known.
//! 2. `router` starts the runs that it triggers, and signals those that want it.
//! 3. `workflow` walks the graph, and its `activities` send, test, award and record.
//! 4. A provider, `kafka` or `email_receipts` says what became of a message, which is an event again.

mod activities;
mod api;
mod digest;
mod email_receipts;
mod event_source;
mod follower;
#[cfg(feature = "kafka")]
mod kafka;
mod loyalty_events;
mod outbox;
mod peers;
mod router;
mod sandbox;
mod send_check;
mod storage;
mod temporal;
mod workflow;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use durable::Engine;
use mesh::Server;
use proto::scenario::scenario_service_server::ScenarioServiceServer;
use scenario_rules::Channel;
use serde::Deserialize;
use store::{Partition, Redis};
use tokio::{task::JoinSet, time::sleep};
use tonic::service::Routes;
use url::Url;

pub use crate::sandbox::{TEMPLATE_WORKER_COMMAND, run_template_worker};
use crate::{
    activities::Activities, peers::Peers, router::Router, sandbox::SandboxPool, storage::Storage,
};

/// How soon background work that has failed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(5);

/// The `[scenario]` section.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How long a run and its messages are kept after its end.
    #[serde(with = "humantime_serde")]
    pub retention: Duration,
    pub kafka: Option<KafkaConfig>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaConfig {
    /// `host:port`, with commas between several.
    pub brokers: String,
    /// Goes before every topic's name.
    #[serde(default)]
    pub topic_prefix: String,
    /// The channels whose messages are produced to Kafka instead of being left for providers.
    #[serde(default)]
    pub outbound_channels: BTreeSet<Channel>,
    /// Whether loyalty's events are produced to Kafka. They are if this is unset.
    pub export_events: Option<bool>,
    /// For SASL. It is no property, so that it can come from the environment.
    pub password: Option<String>,
    /// Any of librdkafka's.
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { retention: Duration::from_secs(90 * 24 * 3_600), kafka: None }
    }
}

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

/// `public_url` is where recipients reach the gateway.
pub async fn serve(
    mut server: Server,
    redis: Redis,
    temporal: durable::Config,
    public_url: Option<Url>,
    config: Config,
) -> anyhow::Result<()> {
    let engine = Engine::new(temporal, temporal::TASK_QUEUE)?;
    server.depends_on("redis", &redis, Redis::ping);
    server.depends_on("temporal", &engine, Engine::ping);

    let storage = Arc::new(Storage::new(redis, config.retention));
    let (peers, runs) = (Peers::new(&server, public_url)?, temporal::Runs(engine.clone()));
    let sandbox = Arc::new(SandboxPool::new());
    let activities =
        Activities { storage: storage.clone(), peers: peers.clone(), sandbox: sandbox.clone() };
    let mut worker = temporal::start_worker(&engine, activities);

    let mut background = JoinSet::new();
    let router = Router::new(storage.clone(), runs.clone());
    for partition in Partition::all() {
        background.spawn(router.clone().run(partition));
    }
    background.spawn(router.run_retry_loop());
    background.spawn(follower::run(storage.clone(), peers.clone(), follower::ToScenarios));
    background.spawn(email_receipts::run(storage.clone(), peers.clone()));
    background.spawn(run_cleanup_loop(storage.clone()));
    match config.kafka {
        #[cfg(feature = "kafka")]
        Some(kafka) => kafka::start(&kafka, &storage, &peers, &mut background)?,
        #[cfg(not(feature = "kafka"))]
        Some(_) => anyhow::bail!("scenario.kafka needs a loyalty built with `--features kafka`"),
        None => {}
    }

    let api = api::Api::new(storage, peers, runs, sandbox, server.stopping());
    tokio::select! {
        served = server.serve(Routes::new(ScenarioServiceServer::new(api))) => served?,
        error = worker.failed() => return Err(error.into()),
    }
    background.shutdown().await;
    worker.drain().await;
    Ok(())
}

async fn run_cleanup_loop(storage: Arc<Storage>) {
    loop {
        let has_more = delete_expired_data(&storage).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cleanup failed; retrying in {HOUSEKEEPING_INTERVAL:?}");
            false
        });
        if !has_more {
            sleep(HOUSEKEEPING_INTERVAL).await;
        }
    }
}

/// Also updates the backlog gauge. Returns whether more expired runs may remain.
async fn delete_expired_data(storage: &Storage) -> Result<bool, store::Error> {
    metrics::gauge!("loyalty_scenario_backlog_events").set(storage.backlog().await? as f64);
    storage.delete_expired_dead_letters().await?;
    storage.drop_some_old_runs().await
}
