//! [`Activity`] and [`Handler`] as the SDK wants them.

use std::{
    future::pending,
    marker::PhantomData,
    sync::Arc,
    time::{Instant, SystemTime},
};

use futures::{FutureExt, future::BoxFuture};
use telemetry::panics::catch_panic;
use temporalio_common::ActivityDefinition;
use temporalio_sdk::activities::{
    ActivityContext, ActivityDefinitions, ActivityError, ActivityImplementer, ExecutableActivity,
};

use super::failure;
use crate::{Activity, Attempt, Failure, Handler, retry::LOCAL_ACTIVITY_TIMEOUT};

/// A workflow does not know the handler, and uses `()`.
pub struct Definition<A, H>(PhantomData<fn(A, H)>);

pub struct Implementer<A, H>(pub Arc<H>, pub PhantomData<fn(A)>);

impl<A, H> Definition<A, H> {
    pub const NEW: Self = Self(PhantomData);
}

impl<A: Activity, H> ActivityDefinition for Definition<A, H> {
    type Input = A;
    type Output = A::Output;

    fn name(&self) -> &str {
        A::NAME
    }
}

impl<A: Activity, H: Handler<A>> ActivityImplementer for Implementer<A, H> {
    fn register_all(self: Arc<Self>, definitions: &mut ActivityDefinitions) {
        definitions.register_activity::<Definition<A, H>>(self);
    }
}

impl<A: Activity, H: Handler<A>> ExecutableActivity for Definition<A, H> {
    type Implementer = Implementer<A, H>;
    const REQUIRES_INSTANCE: bool = true;

    fn definition() -> Self {
        Self::NEW
    }

    fn execute(
        implementer: Option<Arc<Self::Implementer>>,
        context: ActivityContext,
        activity: A,
    ) -> BoxFuture<'static, Result<A::Output, ActivityError>> {
        async move {
            let handler = &implementer.expect("REQUIRES_INSTANCE is set").0;
            let (attempt, began) = (attempt(&context), Instant::now());
            let outcome = tokio::select! {
                outcome = run_handler(handler.as_ref(), activity, attempt) => outcome,
                () = heartbeat_until_cancelled(&context) => Err(Failure::Cancelled),
            };

            let result = outcome.as_ref().map_or_else(Failure::kind, |_| "ok");
            metrics::counter!("durable_activity_attempts_total", "activity" => A::NAME, "result" => result).increment(1);
            metrics::histogram!("durable_activity_duration_seconds", "activity" => A::NAME).record(began.elapsed());
            outcome.map_err(|failure| match failure {
                Failure::Cancelled => ActivityError::cancelled(),
                failure => ActivityError::application(failure::write(failure)),
            })
        }
        .boxed()
    }
}

async fn run_handler<A: Activity>(
    handler: &impl Handler<A>,
    activity: A,
    attempt: Attempt,
) -> Result<A::Output, Failure> {
    let timeout = attempt.timeout;
    tokio::time::timeout(timeout, catch_panic(handler.run(activity, attempt)))
        .await
        .map_err(|_| Failure::from_timeout(A::NAME, timeout))?
        .map_err(Failure::retryable)?
}

fn attempt(context: &ActivityContext) -> Attempt {
    let info = context.info();
    let started = info.started_time.unwrap_or_else(SystemTime::now);
    let timeout = info.deadline.and_then(|deadline| deadline.duration_since(started).ok());
    // An activity's id alone starts again in each run.
    let [workflow, run] =
        [&info.workflow_id, &info.workflow_run_id].map(|id| id.as_deref().unwrap_or_default());
    Attempt {
        number: info.attempt,
        timeout: timeout.unwrap_or(LOCAL_ACTIVITY_TIMEOUT),
        idempotency_key: format!("{workflow}/{run}/{}", info.activity_id),
    }
}

/// Tells Temporal that the worker lives, if the preset asks for that, and so hears of a cancellation.
async fn heartbeat_until_cancelled(context: &ActivityContext) {
    let Some(limit) = context.info().heartbeat_timeout.filter(|limit| !limit.is_zero()) else {
        return pending().await;
    };
    while tokio::time::timeout(limit / 4, context.cancelled()).await.is_err() {
        // Only encoding the details could fail, and there are none.
        let _ = context.record_heartbeat(()).await;
    }
}
