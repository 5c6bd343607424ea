use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::{HashMap, VecDeque},
    future::pending,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Activity, Attempt, Budget, Change, Failure, Flow, Handler, History,
    retry::{LOCAL_ACTIVITY_TIMEOUT, Policy},
};

type Script<A> =
    Rc<dyn Fn(A, Attempt) -> LocalBoxFuture<'static, Result<<A as Activity>::Output, Failure>>>;

/// A [`Flow`] on tokio's clock. Under `#[tokio::test(start_paused = true)]` a month takes no time.
/// Calls are retried and timed out as their presets say, and inputs and outputs pass through JSON.
pub struct TestFlow<S> {
    name: String,
    state: RefCell<S>,
    changed: Notify,
    began: Instant,
    scripts: RefCell<HashMap<&'static str, Box<dyn Any>>>,
    attempts: RefCell<Vec<Call>>,
    calls_begun: Cell<u32>,
    cancellation: CancellationToken,
    missing_changes: RefCell<Vec<Change>>,
    history: Cell<History>,
    updates: Cell<usize>,
}

/// One attempt at an activity.
#[derive(Clone, Debug)]
pub struct Call {
    pub activity: &'static str,
    pub input: Value,
    pub attempt: Attempt,
    /// Since the flow was made.
    pub at: Duration,
}

impl<S> TestFlow<S> {
    /// Its clock starts at the beginning of 2030.
    pub fn new(state: S) -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        Self {
            name: format!("test/{}", RUNS.fetch_add(1, Ordering::Relaxed)),
            state: state.into(),
            changed: Notify::new(),
            began: Instant::now(),
            scripts: RefCell::default(),
            attempts: RefCell::default(),
            calls_begun: Cell::default(),
            cancellation: CancellationToken::new(),
            missing_changes: RefCell::default(),
            history: Cell::default(),
            updates: Cell::default(),
        }
    }

    /// Answers each attempt at `A` with `script`. An activity with no script fails the test.
    pub fn on<A: Activity>(
        &self,
        script: impl AsyncFn(A, Attempt) -> Result<A::Output, Failure> + 'static,
    ) -> &Self {
        let script = Rc::new(script);
        let script: Script<A> = Rc::new(move |activity, attempt| {
            let script = script.clone();
            async move { script(activity, attempt).await }.boxed_local()
        });
        self.scripts.borrow_mut().insert(A::NAME, Box::new(script));
        self
    }

    /// Answers the attempts at `A` with these in turn, and with the last one from then on.
    pub fn answers<A: Activity<Output: Clone>>(
        &self,
        answers: impl IntoIterator<Item = Result<A::Output, Failure>>,
    ) -> &Self {
        let answers = RefCell::new(answers.into_iter().collect::<VecDeque<_>>());
        self.on::<A>(async move |_, _| {
            let mut answers = answers.borrow_mut();
            let next =
                if answers.len() > 1 { answers.pop_front() } else { answers.front().cloned() };
            next.expect("a script has at least one answer")
        })
    }

    /// Has every attempt at `A` time out.
    pub fn hangs<A: Activity>(&self) -> &Self {
        self.on::<A>(async |_, _| pending().await)
    }

    /// Answers `A` with its real handler.
    pub fn handles<A: Activity>(&self, handler: &Arc<impl Handler<A>>) -> &Self {
        let handler = handler.clone();
        self.on::<A>(async move |activity, attempt| handler.run(activity, attempt).await)
    }

    /// Makes this a run that began before `change`.
    pub fn predates(&self, change: Change) -> &Self {
        self.missing_changes.borrow_mut().push(change);
        self
    }

    pub fn cancel(&self) {
        self.cancellation.cancel();
    }

    pub fn set_history(&self, history: History) {
        self.history.set(history);
        self.changed.notify_waiters();
    }

    /// Runs an update's handler.
    pub async fn update<T>(&self, handler: impl Future<Output = T>) -> T {
        self.updates.update(|count| count + 1);
        let reply = handler.await;
        self.updates.update(|count| count - 1);
        self.changed.notify_waiters();
        reply
    }

    /// The name of each call so far, once however often it was tried.
    pub fn calls(&self) -> Vec<&'static str> {
        self.attempts
            .borrow()
            .iter()
            .filter(|call| call.attempt.number == 1)
            .map(|call| call.activity)
            .collect()
    }

    /// Every attempt at `A` so far.
    pub fn attempts<A: Activity>(&self) -> Vec<Call> {
        self.attempts.borrow().iter().filter(|call| call.activity == A::NAME).cloned().collect()
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn first_attempt(&self, timeout: Duration) -> Attempt {
        self.calls_begun.update(|count| count + 1);
        let idempotency_key = format!("{}/{}", self.run_name(), self.calls_begun.get());
        Attempt { number: 1, timeout, idempotency_key }
    }

    async fn attempt<A: Activity>(
        &self,
        activity: &A,
        attempt: Attempt,
    ) -> Result<A::Output, Failure> {
        let script = self
            .scripts
            .borrow()
            .get(A::NAME)
            .and_then(|script| script.downcast_ref::<Script<A>>().cloned());
        let script = script.unwrap_or_else(|| panic!("the activity {} has no script", A::NAME));
        let input = serde_json::to_value(activity).expect("an activity can be written as JSON");
        let activity =
            serde_json::from_value(input.clone()).expect("an activity can be read from its JSON");
        self.attempts.borrow_mut().push(Call {
            activity: A::NAME,
            input,
            attempt: attempt.clone(),
            at: self.elapsed(),
        });
        let attempt_timeout = attempt.timeout;
        let outcome = timeout(attempt_timeout, script(activity, attempt)).await;
        let output = outcome.map_err(|_| Failure::from_timeout(A::NAME, attempt_timeout))??;
        Ok(serde_json::to_value(output)
            .and_then(serde_json::from_value)
            .expect("an output survives JSON"))
    }

    async fn retry<A: Activity>(
        &self,
        activity: A,
        policy: Policy,
        stop: &CancellationToken,
    ) -> Result<A::Output, Failure> {
        let mut attempt = self.first_attempt(policy.attempt_timeout);
        loop {
            // An attempt hears of a cancellation only through its heartbeats.
            let running = self.attempt(&activity, attempt.clone());
            let outcome = match policy.heartbeat {
                Some(_) => stop.run_until_cancelled(running).await.ok_or(Failure::Cancelled)?,
                None => running.await,
            };
            let is_over = |failure: &Failure| {
                policy.limit.is_some_and(|limit| {
                    attempt.number == limit.attempts || !matches!(failure, Failure::Retryable(_))
                })
            };
            if outcome.as_ref().err().is_none_or(is_over) {
                return outcome;
            }
            stop.run_until_cancelled(sleep(policy.backoff_after(attempt.number)))
                .await
                .ok_or(Failure::Cancelled)?;
            attempt.number += 1;
        }
    }
}

impl<S> Flow for TestFlow<S> {
    type State = S;

    fn now(&self) -> Timestamp {
        Timestamp::constant(1_893_456_000, 0) + self.elapsed()
    }

    fn read<R>(&self, read: impl FnOnce(&S) -> R) -> R {
        read(&self.state.borrow())
    }

    fn write<R>(&self, write: impl FnOnce(&mut S) -> R) -> R {
        self.changed.notify_waiters();
        write(&mut self.state.borrow_mut())
    }

    async fn until(&self, condition: impl Fn(&S) -> bool) {
        while !self.read(&condition) {
            self.changed.notified().await;
        }
    }

    async fn until_or(&self, deadline: Timestamp, condition: impl Fn(&S) -> bool) {
        let wait = deadline.duration_since(self.now()).try_into().unwrap_or_default();
        let _ = timeout(wait, self.until(condition)).await;
    }

    async fn cancelled(&self) {
        self.cancellation.cancelled().await;
    }

    async fn call<A: Activity>(
        &self,
        activity: A,
        retry: impl Into<Budget>,
    ) -> Result<A::Output, Failure> {
        let budget = retry.into();
        let policy = budget.policy(&Default::default());
        if let Some(wait) = policy.wait {
            sleep(wait).await;
        }
        let stop = if budget.is_cancellable {
            self.cancellation.clone()
        } else {
            CancellationToken::new()
        };
        let overall = policy.limit.map_or(Duration::MAX, |limit| limit.overall);
        let outcome = timeout(overall, self.retry(activity, policy, &stop)).await;
        outcome.unwrap_or_else(|_| Err(Failure::retryable("its overall limit has passed")))
    }

    async fn execute_local_activity<A: Activity>(&self, activity: A) -> Result<A::Output, Failure> {
        self.attempt(&activity, self.first_attempt(LOCAL_ACTIVITY_TIMEOUT)).await
    }

    fn run_name(&self) -> String {
        self.name.clone()
    }

    fn history(&self) -> History {
        self.history.get()
    }

    fn is_handling_update(&self) -> bool {
        self.updates.get() > 0
    }

    fn is_replaying(&self) -> bool {
        false
    }

    fn takes(&self, change: Change) -> bool {
        !self.missing_changes.borrow().contains(&change)
    }
}
