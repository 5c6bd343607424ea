//! Keeps each job in the trace that it came from, though a delivery carries the jobs of many.

use std::{collections::BTreeMap, fmt::Display};

use durable::{Activity, Attempt};
use futures::future::try_join_all;
use mesh::trace;
use tracing::Instrument;

use super::outbox::JobError;
use crate::workflows::delivery::Traced;

/// Does `work` in a span named for the activity.
pub async fn within<A: Activity, T, E: Display>(
    parent: Option<&str>,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let span = trace::span(&format!("activity {}", A::NAME), parent);
    let done = work.instrument(span.clone()).await;
    if let Err(failure) = &done {
        span.in_scope(|| tracing::info!(activity = A::NAME, %failure, "an attempt failed"));
    }
    done
}

/// Sends the jobs in one call for each trace, and one for all that have none. Retries make a single
/// call, in the first trace: while some calls fail, hundreds would never all succeed.
pub async fn by_trace<A: Activity, J, F>(
    jobs: Vec<Traced<J>>,
    attempt: &Attempt,
    send: impl Fn(Vec<J>) -> F,
) -> Result<(), JobError>
where
    F: Future<Output = Result<(), JobError>>,
{
    let first = jobs.iter().find_map(|job| job.trace.clone());
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for Traced { job, trace } in jobs {
        calls.entry(if attempt.number == 1 { trace } else { first.clone() }).or_default().push(job);
    }
    let calls = calls.into_iter().map(|(trace, jobs)| {
        let call = send(jobs);
        async move { within::<A, _, _>(trace.as_deref(), call).await }
    });
    try_join_all(calls).await.map(drop)
}
