use std::time::Duration;

use jiff::Timestamp;

use crate::{Activity, Budget, Change, Failure};

/// All that a workflow's body may do. It must await nothing else, and read no other clock.
///
/// A request to cancel the workflow interrupts only a [`crate::Saga`] and [`Flow::cancelled`].
#[expect(async_fn_in_trait, reason = "workflow futures stay on one thread")]
pub trait Flow {
    /// What the body shares with the workflow's updates, signals and queries.
    type State;

    fn now(&self) -> Timestamp;

    fn read<R>(&self, read: impl FnOnce(&Self::State) -> R) -> R;

    fn write<R>(&self, write: impl FnOnce(&mut Self::State) -> R) -> R;

    /// Waits until `condition` holds.
    async fn until(&self, condition: impl Fn(&Self::State) -> bool);

    /// Waits until `condition` holds or `deadline` comes, on a durable timer.
    async fn until_or(&self, deadline: Timestamp, condition: impl Fn(&Self::State) -> bool);

    /// Waits until someone asks to cancel the workflow.
    async fn cancelled(&self);

    /// Runs an activity. While it fails, the Temporal UI shows its attempts and last error.
    async fn call<A: Activity>(
        &self,
        activity: A,
        retry: impl Into<Budget>,
    ) -> Result<A::Output, Failure>;

    /// Runs one attempt of at most 250 ms as a local activity. Use it only to replay histories that
    /// contain one, and [`crate::Retry::SingleAttempt`] in new code: with SDK core 0.10, a query that
    /// arrives during a local activity can make the worker keep the state of a workflow task that
    /// Temporal discarded, and the Temporal UI can query any workflow.
    async fn execute_local_activity<A: Activity>(&self, activity: A) -> Result<A::Output, Failure>;

    /// Names this run, among all runs of all workflows.
    fn run_name(&self) -> String;

    fn history(&self) -> History;

    /// Whether an update is in progress. Continuing as new would fail it.
    fn is_handling_update(&self) -> bool;

    /// Whether the code has been here before. [`crate::log!`] is quiet then.
    fn is_replaying(&self) -> bool;

    /// Use [`crate::ChangeSet`].
    #[doc(hidden)]
    fn takes(&self, change: Change) -> bool;

    async fn sleep(&self, duration: Duration) {
        self.until_or(self.now().checked_add(duration).unwrap_or(Timestamp::MAX), |_| false).await;
    }

    /// A key that two activities can share, as a step and its compensation must. It is the same in
    /// every retry, replay and reset, and differs after continuing as new.
    fn idempotency_key(&self, name: &str) -> String {
        format!("{}/key/{name}", self.run_name())
    }
}

/// How long this run's history is.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    pub events: u32,
    /// The server suggests continuing as new.
    pub near_limit: bool,
}

/// A `tracing` event from workflow code: `log!(flow, INFO, amount, "paid")`. It names the run, and is
/// not repeated when the workflow is replayed.
#[macro_export]
macro_rules! log {
    ($flow:expr, $level:ident, $($event:tt)+) => {
        if !$crate::Flow::is_replaying($flow) {
            $crate::__tracing::event!($crate::__tracing::Level::$level, run = $crate::Flow::run_name($flow), $($event)+);
        }
    };
}
