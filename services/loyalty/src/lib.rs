//! The loyalty service. A write takes this path:
//!
//! 1. `api` puts a command in the member's inbox in Redis, unless its id is known.
//! 2. `dispatcher` sends what waits there to the member's workflow, as one update.
//! 3. `workflows::member` applies the rules, and replies with numbered records.
//! 4. `storage` commits those: ledger, view, outcomes and outbox. Then the caller is answered.
//! 5. `relay` hands the outbox to `workflows::delivery`, whose `activities` call other services.

mod activities;
mod api;
mod customer_checks;
mod digest;
mod dispatcher;
mod history_retention;
mod metrics;
mod pace;
mod relay;
mod repair;
mod storage;
mod temporal;
mod workflows;

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use durable::Engine;
use mesh::Server;
use proto::loyalty::loyalty_service_server::LoyaltyServiceServer;
use serde::Deserialize;
use store::Redis;
use tokio::task::JoinSet;
use tonic::service::Routes;

use crate::{
    activities::Activities,
    customer_checks::CustomerChecks,
    dispatcher::Dispatcher,
    storage::{Lane, Queue, Storage},
    temporal::Workflows,
};

const DAY: Duration = Duration::from_secs(24 * 3_600);

/// The `[loyalty]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How often all members are audited. Zero for never.
    #[serde(with = "humantime_serde")]
    pub audit_interval: Duration,
    /// How long an event can be streamed.
    #[serde(with = "humantime_serde")]
    pub event_retention: Duration,
    /// A member's workflow continues as new once its history is this long.
    pub history_events: u32,
    /// How many commands may be queued, with an equal share for each partition.
    pub max_backlog: NonZeroUsize,
    /// A replica that is working on this many members refuses callers who would wait for another.
    pub max_busy_members: NonZeroUsize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            audit_interval: DAY,
            event_retention: 7 * DAY,
            history_events: 1_000,
            max_backlog: const { NonZeroUsize::new(800_000).unwrap() },
            max_busy_members: const { NonZeroUsize::new(1_024).unwrap() },
        }
    }
}

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

pub async fn serve(
    mut server: Server,
    redis: Redis,
    temporal: durable::Config,
    config: Config,
) -> anyhow::Result<()> {
    let engine = Engine::new(temporal, temporal::TASK_QUEUE)?;
    server.depends_on("redis", &redis, Redis::ping);
    server.depends_on("temporal", &engine, Engine::ping);

    let storage = Arc::new(Storage::new(redis, config.max_backlog.get()));
    // Creates the key before the first spend, so that every backup from now on contains it.
    storage.load_code_cipher().await?;
    let workflows = Workflows { engine: engine.clone(), history_events: config.history_events };
    let dispatcher =
        Dispatcher::new(storage.clone(), workflows.clone(), config.max_busy_members.get());
    let activities =
        Activities::new(storage.clone(), dispatcher.clone(), workflows.clone(), &server)?;
    let mut worker = temporal::start_worker(&engine, activities);

    // These and the worker outlast the server, whose last calls need them.
    let mut background = JoinSet::new();
    for queue in Queue::ALL {
        background.spawn(dispatcher.clone().sweep(queue));
    }
    background.spawn(drop_old_events(storage.clone(), config.event_retention));
    background.spawn(history_retention::enforce_minimum(engine.clone(), config.audit_interval));
    background.spawn(metrics::keep_current(storage.clone(), engine));
    background.spawn(workflows.clone().schedule_audits(config.audit_interval));
    for lane in Lane::ALL {
        background.spawn(relay::run(lane, storage.clone(), workflows.clone()));
    }
    let (customers, checking) = CustomerChecks::new(workflows.clone());
    background.spawn(checking);

    let api = api::Api::new(storage, dispatcher, workflows, customers, server.stopping());
    tokio::select! {
        served = server.serve(Routes::new(LoyaltyServiceServer::new(api))) => served?,
        error = worker.failed() => return Err(error.into()),
    }
    background.shutdown().await;
    worker.drain().await;
    Ok(())
}

async fn drop_old_events(storage: Arc<Storage>, retention: Duration) {
    loop {
        // The health check reports a Redis that is down.
        let _ = storage.drop_events_older_than(retention).await;
        tokio::time::sleep(retention.clamp(Duration::from_secs(1), Duration::from_secs(10))).await;
    }
}
