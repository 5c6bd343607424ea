//! [`Flow`] on a workflow's context.

use std::{cell::RefCell, collections::BTreeMap, pin::pin, time::Duration};

use futures::future::select;
use jiff::Timestamp;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityCancellationType, ActivityCloseTimeouts, ActivityExecutionError, ActivityOptions,
    LocalActivityOptions, TimerOptions, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext,
};

use super::{
    activity::Definition,
    failure::{self, REFUSAL},
};
use crate::{
    Activity, Budget, Change, Failure, Flow, History, Retry, Tuning, retry::LOCAL_ACTIVITY_TIMEOUT,
};

thread_local! {
    /// Set by the worker, whose thread runs all of its workflow code.
    pub(crate) static TUNINGS: RefCell<BTreeMap<Retry, Tuning>> = RefCell::default();
}

impl<W> Flow for WorkflowContext<W> {
    type State = W;

    fn now(&self) -> Timestamp {
        let now = self.workflow_time().and_then(|now| now.try_into().ok());
        now.expect("workflow code runs inside a workflow task, which has a time")
    }

    fn read<R>(&self, read: impl FnOnce(&W) -> R) -> R {
        self.state(read)
    }

    fn write<R>(&self, write: impl FnOnce(&mut W) -> R) -> R {
        self.state_mut(write)
    }

    async fn until(&self, condition: impl Fn(&W) -> bool) {
        let options = WaitConditionOptions::builder().cancellation_token(detached()).build();
        // It fails only if its token is cancelled.
        let _ = self.wait_condition_with_options(condition, options).await;
    }

    async fn until_or(&self, deadline: Timestamp, condition: impl Fn(&W) -> bool) {
        if self.state(&condition) {
            return;
        }
        let Ok(wait) = Duration::try_from(deadline.duration_since(self.now())) else { return };
        let token = detached();
        // The server refuses a timer of zero.
        let options = TimerOptions::builder(wait.max(Duration::from_millis(1)));
        let timer = self.timer(options.cancellation_token(token.clone()).build());
        select(pin!(timer), pin!(self.until(condition))).await;
        token.cancel();
    }

    async fn cancelled(&self) {
        self.cancellation_token().cancelled().await;
    }

    async fn call<A: Activity>(
        &self,
        activity: A,
        retry: impl Into<Budget>,
    ) -> Result<A::Output, Failure> {
        let budget = retry.into();
        let policy = TUNINGS.with_borrow(|tunings| budget.policy(tunings));
        if let Some(wait) = policy.wait {
            self.sleep(wait).await;
        }
        let timeouts = match policy.limit {
            None => ActivityCloseTimeouts::StartToClose(policy.attempt_timeout),
            Some(limit) => ActivityCloseTimeouts::ScheduleAndStartToClose {
                schedule_to_close: limit.overall,
                start_to_close: policy.attempt_timeout,
            },
        };
        let retry_policy = RetryPolicy::builder()
            .initial_interval(policy.backoff_after(1))
            .maximum_interval(policy.max_backoff)
            .maximum_attempts(policy.limit.map_or(0, |limit| limit.attempts))
            .non_retryable_error_types(policy.limit.map(|_| REFUSAL));
        let options = ActivityOptions::with_close_timeouts(timeouts)
            .retry_policy(retry_policy.build())
            .maybe_heartbeat_timeout(policy.heartbeat)
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .cancellation_token(if budget.is_cancellable {
                self.cancellation_token()
            } else {
                detached()
            });
        let outcome = self.execute_activity(Definition::<A, ()>::NEW, activity, options.build());
        outcome.await.map_err(read_failure)
    }

    async fn execute_local_activity<A: Activity>(&self, activity: A) -> Result<A::Output, Failure> {
        let options = LocalActivityOptions::builder()
            .schedule_to_close_timeout(LOCAL_ACTIVITY_TIMEOUT)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_token(detached())
            .build();
        let definition = Definition::<A, ()>::NEW;
        let outcome = WorkflowContext::execute_local_activity(self, definition, activity, options);
        outcome.await.map_err(read_failure)
    }

    fn run_name(&self) -> String {
        // A reset gives the run a new id, and must not change the keys that it has used.
        format!("{}/{}", self.workflow_id(), self.info().raw().original_execution_run_id)
    }

    fn is_replaying(&self) -> bool {
        WorkflowContext::is_replaying(self)
    }

    fn takes(&self, change: Change) -> bool {
        if change.is_retired {
            self.deprecate_patch(change.name)
        } else {
            self.patched(change.name)
        }
    }

    fn history(&self) -> History {
        History { events: self.history_length(), near_limit: self.continue_as_new_suggested() }
    }

    fn is_handling_update(&self) -> bool {
        !self.all_handlers_finished()
    }
}

/// A token that cancelling the workflow does not reach.
fn detached() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}

fn read_failure(error: ActivityExecutionError) -> Failure {
    match (&error, error.cause()) {
        (ActivityExecutionError::Cancelled(_), _) => Failure::Cancelled,
        (_, Some(cause)) => failure::read(cause),
        (_, None) => Failure::retryable(error),
    }
}
