//! Delivers a batch of outbox jobs so that one job that always fails does not block the others.

use std::fmt;

use durable::{Activity, Attempt, Failure};
use futures::{
    FutureExt,
    future::{join_all, try_join_all},
};
use mesh::panics::{CaughtPanic, catch_panic};
use tonic::{Code, Status};

use super::{Activities, traced};
use crate::{
    storage::Lane,
    workflows::delivery::{Job, Traced},
};

/// A batch that still fails after this many attempts, while its service is up, is sent job by job.
const BATCH_ONLY_ATTEMPTS: u32 = 2;
const MAX_CONCURRENT_JOBS: usize = 32;

/// Why a call with one or more jobs failed.
pub struct JobError {
    failure: Failure,
    /// Whether a service or a store is unavailable, in which case any other job would fail too.
    is_outage: bool,
}

impl Activities {
    /// Passes `jobs` to `send`. During an outage the whole batch fails, and Temporal retries it. Jobs
    /// that fail for any other reason move to their retry lane, where `into_job` restores their type.
    pub(super) async fn deliver_jobs<A: Activity, J: Clone, F>(
        &self,
        jobs: Vec<Traced<J>>,
        into_job: fn(J) -> Job,
        attempt: &Attempt,
        send: impl Fn(Vec<J>) -> F,
    ) -> Result<(), Failure>
    where
        F: Future<Output = Result<(), JobError>>,
    {
        let send = |jobs| {
            catch_panic(send(jobs)).map(|result| result.unwrap_or_else(|panic| Err(panic.into())))
        };
        match traced::by_trace::<A, _, _>(jobs.clone(), attempt, &send).await {
            Err(error) if !error.is_outage && attempt.number > BATCH_ONLY_ATTEMPTS => {}
            result => return result.map_err(|error| error.failure),
        }

        let (mut results, mut remaining) = (Vec::new(), jobs.clone().into_iter());
        while remaining.len() > 0 {
            let calls: Vec<_> = remaining
                .by_ref()
                .take(MAX_CONCURRENT_JOBS)
                .map(|job| send(vec![job.job]))
                .collect();
            results.extend(join_all(calls).await);
        }
        if let Some(Err(outage)) =
            results.iter().find(|result| matches!(result, Err(error) if error.is_outage))
        {
            return Err(outage.failure.clone());
        }
        let mut moves = Vec::new();
        for (Traced { job, trace }, result) in jobs.into_iter().zip(results) {
            if let Err(error) = result {
                moves.push(self.move_to_retry_lane(Traced { job: into_job(job), trace }, error));
            }
        }
        try_join_all(moves).await.map(drop)
    }

    async fn move_to_retry_lane(&self, job: Traced<Job>, error: JobError) -> Result<(), Failure> {
        let lane =
            if matches!(job.job, Job::Email(_)) { Lane::EmailRetry } else { Lane::RewardsRetry };
        let customer_id = job.job.get_customer_id();
        tracing::error!(%customer_id, %error, lane = lane.name(), "an outbox job failed; retrying it separately");
        self.storage.append_job(lane, &job).await.map_err(Failure::retryable)
    }
}

impl From<Status> for JobError {
    fn from(status: Status) -> Self {
        use Code::*;
        // tonic reports a broken connection as UNKNOWN.
        let is_outage = matches!(
            status.code(),
            Unavailable | DeadlineExceeded | ResourceExhausted | Cancelled | Unknown
        );
        Self { failure: status.into(), is_outage }
    }
}

impl From<store::Error> for JobError {
    fn from(error: store::Error) -> Self {
        Status::from(error).into()
    }
}

impl From<durable::Error> for JobError {
    fn from(error: durable::Error) -> Self {
        Self { failure: Failure::retryable(error), is_outage: true }
    }
}

impl From<CaughtPanic> for JobError {
    fn from(panic: CaughtPanic) -> Self {
        Self { failure: Failure::retryable(panic), is_outage: false }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failure.fmt(formatter)
    }
}
