//! Jobs on their way to other services. They stay here until those have heard them.

use std::sync::LazyLock;

use futures::future::try_join_all;
use rand::seq::SliceRandom;
use redis::Script;
use serde::{Deserialize, Serialize};
use store::{Error, Partition, json};
use tokio::sync::Notify;

use super::{Storage, keys, reads::StreamItems};
use crate::workflows::delivery::{Job, Traced};

/// Keeps a parcel's payload far below Temporal's limit, and within one batch call.
const MAX_PARCEL: usize = 500;

static APPEND_JOB: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/append_job.lua")));
static MOVE_JOB: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/move_job.lua")));

/// Lanes are delivered independently, so that an email outage delays no voucher. A job that fails
/// while its service is up moves to a retry lane, so that it delays no other job.
#[derive(Clone, Copy)]
pub enum Lane {
    Rewards,
    Email,
    RewardsRetry,
    EmailRetry,
}

/// The input of a delivery workflow.
#[derive(Default, Serialize, Deserialize)]
pub struct Parcel {
    pub jobs: Vec<Traced<Job>>,
    pub receipt: Receipt,
    /// Set only in inputs of format 2, whose histories contain local activities.
    #[serde(default, rename = "is_small", skip_serializing)]
    pub uses_local_activity: bool,
}

/// The stream id of a parcel's last job in each partition.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt(Vec<(Partition, String)>);

impl Lane {
    pub const ALL: [Self; 4] = [Self::Rewards, Self::Email, Self::RewardsRetry, Self::EmailRetry];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rewards => "rewards",
            Self::Email => "email",
            Self::RewardsRetry => "rewards-retry",
            Self::EmailRetry => "email-retry",
        }
    }

    /// Returns the lane to which this lane's failing jobs move.
    pub fn get_retry_lane(self) -> Self {
        match self {
            Self::Rewards | Self::RewardsRetry => Self::RewardsRetry,
            Self::Email | Self::EmailRetry => Self::EmailRetry,
        }
    }
}

impl Parcel {
    pub fn is_full(&self) -> bool {
        self.jobs.len() >= MAX_PARCEL
    }
}

impl Storage {
    /// Notified when this replica adds a job.
    pub fn outbox_filled(&self, lane: Lane) -> &Notify {
        &self.outbox_filled[lane as usize]
    }

    /// The same for a job whose answer a caller is waiting for.
    pub fn job_awaited(&self, lane: Lane) -> &Notify {
        &self.job_awaited[lane as usize]
    }

    /// How many jobs each partition has.
    pub async fn outbox_lengths(&self, lane: Lane) -> Result<Vec<(Partition, usize)>, Error> {
        let lengths = Partition::all().map(async |partition| {
            Ok((
                partition,
                self.redis.query(redis::cmd("XLEN").arg(keys::outbox(partition, lane))).await?,
            ))
        });
        try_join_all(lengths).await
    }

    /// The oldest jobs of as many partitions as fit, taken in random order so that none starves.
    pub async fn next_parcel(&self, lane: Lane) -> Result<Parcel, Error> {
        let mut filled = self.outbox_lengths(lane).await?;
        filled.retain(|(_, jobs)| *jobs > 0);
        filled.shuffle(&mut rand::rng());

        let mut parcel = Parcel::default();
        while let Some((partition, _)) = filled.pop().filter(|_| !parcel.is_full()) {
            let mut read = redis::cmd("XRANGE");
            read.arg(keys::outbox(partition, lane))
                .arg(&["-", "+", "COUNT"])
                .arg(MAX_PARCEL - parcel.jobs.len());
            let items: StreamItems = self.redis.query(&read).await?;
            parcel.receipt.0.extend(items.last().map(|(last, _)| (partition, last.clone())));
            for (stream_id, (_, job)) in items {
                match json::decode(&job) {
                    Ok(job) => parcel.jobs.push(job),
                    Err(error) => {
                        tracing::error!(%error, lane = lane.name(), stream_id, "cannot decode an outbox job");
                        self.move_to_retry_lane(partition, lane, &stream_id, &job).await?;
                    }
                }
            }
        }
        let vouchers = parcel.jobs.iter_mut().filter_map(|job| job.job.voucher_mut()).collect();
        self.encrypt_codes(vouchers).await?;
        Ok(parcel)
    }

    /// Appends a job to `lane`, in its member's partition.
    pub async fn append_job(&self, lane: Lane, job: &Traced<Job>) -> Result<(), Error> {
        let key = keys::outbox(Partition::of(&job.job.get_customer_id().0), lane);
        self.redis.script(APPEND_JOB.key(key).arg(json::encode(job))).await
    }

    async fn move_to_retry_lane(
        &self,
        partition: Partition,
        lane: Lane,
        stream_id: &str,
        job: &str,
    ) -> Result<(), Error> {
        let streams = [lane, lane.get_retry_lane()].map(|lane| keys::outbox(partition, lane));
        self.redis.script(MOVE_JOB.key(&streams).arg(stream_id).arg(job)).await
    }

    pub async fn remove_delivered(&self, lane: Lane, receipt: &Receipt) -> Result<(), Error> {
        let removals = receipt.0.iter().map(async |(partition, last)| {
            let (key, mut write) = (keys::outbox(*partition, lane), redis::pipe());
            write
                .cmd("XTRIM")
                .arg(&key)
                .arg("MINID")
                .arg(last)
                .ignore()
                .cmd("XDEL")
                .arg(&key)
                .arg(last)
                .ignore();
            self.redis.pipeline::<()>(&write).await
        });
        try_join_all(removals).await.map(drop)
    }
}
