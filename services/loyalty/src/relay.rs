//! Empties one lane of the outbox through delivery workflows, a parcel at a time. During an outage
//! Temporal therefore retries one activity, however many jobs wait behind it in Redis.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{
    storage::{Lane, Storage},
    temporal::Workflows,
};

/// How soon jobs that another replica left behind are noticed, and a failure is tried again.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(lane: Lane, storage: Arc<Storage>, workflows: Workflows) {
    loop {
        if let Err(error) = relay_parcel(lane, &storage, &workflows).await {
            tracing::warn!(%error, lane = lane.name(), "the outbox is held up");
            sleep(POLL_INTERVAL).await;
        }
    }
}

async fn relay_parcel(lane: Lane, storage: &Storage, workflows: &Workflows) -> anyhow::Result<()> {
    let parcel = storage.next_parcel(lane).await?;
    if parcel.jobs.is_empty() {
        let _ = timeout(
            POLL_INTERVAL.max(get_batch_delay(lane)),
            storage.outbox_filled(lane).notified(),
        )
        .await;
        return Ok(());
    }
    let is_full = parcel.is_full();
    let receipt = workflows.deliver_parcel(lane, parcel).await?;
    storage.remove_delivered(lane, &receipt).await?;
    if !is_full {
        let _ = timeout(get_batch_delay(lane), storage.job_awaited(lane).notified()).await;
    }
    Ok(())
}

/// Returns the delay between batches of `lane`. A workflow's cost does not depend on its job count.
fn get_batch_delay(lane: Lane) -> Duration {
    match lane {
        Lane::Rewards => Duration::from_millis(250),
        Lane::Email => Duration::from_secs(1),
        Lane::RewardsRetry | Lane::EmailRetry => Duration::from_secs(5),
    }
}
