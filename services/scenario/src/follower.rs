//! Follows loyalty's stream of events. The cursor moves only once they are durable elsewhere.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use proto::{loyalty::StreamEventsRequest, time};
use scenario_rules::Event;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};

use crate::{
    RETRY_INTERVAL, loyalty_events,
    peers::Peers,
    storage::{Directory, Lease, Published, Storage},
};

/// Loyalty sends a checkpoint about once a second, so a stream that is idle for this long is broken.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the events go. It may be given the same one again.
pub trait Sink: Send + Sync {
    /// Names its cursor.
    const NAME: &str;

    /// While it is not, loyalty is not asked.
    fn is_open(&self, directory: &Directory) -> bool;

    fn take(
        &self,
        storage: &Storage,
        events: Vec<Event>,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// Activation sets its cursor whenever it opens.
pub struct ToScenarios;

impl Sink for ToScenarios {
    const NAME: &str = "scenarios";

    fn is_open(&self, directory: &Directory) -> bool {
        loyalty_events::names().any(|name| directory.wants(name))
    }

    async fn take(&self, storage: &Storage, mut events: Vec<Event>) -> anyhow::Result<()> {
        let directory = storage.directory().await?;
        events.retain(|event| directory.wants(&event.name));
        ensure!(storage.publish(&events).await? != Published::Full, "the backlog is full");
        Ok(())
    }
}

/// The cursor after loyalty's latest event.
pub async fn cursor_now(peers: &Peers) -> Result<String, Status> {
    let request = StreamEventsRequest { only_new: true, ..Default::default() };
    let first = peers.loyalty.clone().stream_events(request).await?.into_inner().message().await?;
    Ok(first.ok_or_else(|| Status::unavailable("loyalty's stream ended at once"))?.cursor)
}

pub async fn run<S: Sink>(storage: Arc<Storage>, peers: Peers, sink: S) {
    let mut lease = Storage::follower_lease(S::NAME);
    loop {
        if let Err(error) = follow(&storage, &peers, &sink, &mut lease).await {
            tracing::warn!(%error, to = S::NAME, "loyalty's events are held up");
        }
        sleep(RETRY_INTERVAL).await;
    }
}

async fn follow<S: Sink>(
    storage: &Storage,
    peers: &Peers,
    sink: &S,
    lease: &mut Lease,
) -> anyhow::Result<()> {
    if !should_follow(storage, sink, lease).await? {
        return Ok(());
    }
    let cursor = storage.cursor(S::NAME).await?.unwrap_or_default();
    let request = StreamEventsRequest { cursor, only_new: false, include_checkpoints: true };
    let describe_timeout = || format!("no response from StreamEvents within {IDLE_TIMEOUT:?}");
    let opened = timeout(IDLE_TIMEOUT, peers.loyalty.clone().stream_events(request)).await;
    let mut stream = match opened.with_context(describe_timeout)? {
        Err(status) if status.code() == Code::OutOfRange => {
            tracing::error!(
                to = S::NAME,
                "some of loyalty's events were dropped before they were read"
            );
            return Ok(storage.put_cursor(S::NAME, "", None).await?);
        }
        stream => stream?.into_inner(),
    };
    while let Some(response) =
        timeout(IDLE_TIMEOUT, stream.message()).await.with_context(describe_timeout)??
        && should_follow(storage, sink, lease).await?
    {
        let events = response.events.iter().flat_map(loyalty_events::translate).collect();
        sink.take(storage, events).await?;
        let checkpoint = response.complete_until.map(|at| time::decode("complete_until", at));
        storage.put_cursor(S::NAME, &response.cursor, checkpoint.transpose()?).await?;
    }
    Ok(())
}

/// Whether `sink` needs events and this replica holds `lease`.
async fn should_follow(
    storage: &Storage,
    sink: &impl Sink,
    lease: &mut Lease,
) -> Result<bool, store::Error> {
    let directory = storage.directory().await?;
    Ok(sink.is_open(&directory) && storage.hold(lease).await?)
}
