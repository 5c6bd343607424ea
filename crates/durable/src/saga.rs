use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
    task::Poll,
};

use futures::{FutureExt, future::LocalBoxFuture};

use crate::{Activity, Budget, Failure, Flow, Retry, log};

/// A compensation that has not begun, and the name of the step that it undoes.
type Undo<'a> = (&'static str, LocalBoxFuture<'a, Result<(), Failure>>);

thread_local! {
    /// Rises during a poll that leaves an [`uninterrupted`] future waiting.
    static UNINTERRUPTED_WAITS: Cell<u64> = const { Cell::new(0) };
}

/// Steps that either all happen or are all undone.
pub struct Saga<'a, F> {
    flow: &'a F,
    undos: RefCell<Vec<Undo<'a>>>,
    last_step: Cell<&'static str>,
    has_pivoted: Cell<bool>,
}

impl<'a, F: Flow> Saga<'a, F> {
    /// Runs `body`. If that fails or the workflow is cancelled, the compensations run, last in first
    /// out, and the failure is returned. It is a [`Failure::Compensation`] instead if one of them
    /// failed too, or the saga was past its pivot.
    pub async fn run<T>(
        flow: &'a F,
        name: &str,
        body: impl AsyncFnOnce(&Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (undos, last_step, has_pivoted) = Default::default();
        let saga = Self { flow, undos, last_step, has_pivoted };
        uninterrupted(async {
            match saga.until_cancelled(body(&saga)).await {
                Ok(output) => Ok(output),
                Err(cause) => Err(saga.compensate(name, cause).await),
            }
        })
        .await
    }

    /// Registers `undo`, and then runs `activity`. A step that gave no answer may have had its effect,
    /// so `undo` runs for it too, and must do nothing if there is nothing to undo.
    ///
    /// Run steps side by side with `join`. `try_join` and `select` would drop one that is still running.
    pub async fn step<A: Activity>(
        &self,
        activity: A,
        undo: impl Activity,
        retry: Retry,
    ) -> Result<A::Output, Failure> {
        self.last_step.set(A::NAME);
        self.check_not_cancelled()?;
        let flow = self.flow;
        self.undos
            .borrow_mut()
            .push((A::NAME, async move { flow.call(undo, retry).await.map(drop) }.boxed_local()));
        self.call(activity, retry).await
    }

    /// Runs an activity that leaves nothing to undo.
    pub async fn call<A: Activity>(&self, activity: A, retry: Retry) -> Result<A::Output, Failure> {
        self.last_step.set(A::NAME);
        self.check_not_cancelled()?;
        let outcome =
            uninterrupted(self.flow.call(activity, Budget::from(retry).cancellable())).await;
        if let Err(Failure::Retryable(_)) = outcome {
            // Temporal does not retry an attempt that fails after a cancellation.
            self.check_not_cancelled()?;
        }
        outcome
    }

    /// The point of no return: whatever happens next, the steps so far stand. It is not passed if the
    /// workflow has been cancelled.
    pub fn pivot(&self) -> Result<(), Failure> {
        self.check_not_cancelled()?;
        self.undos.borrow_mut().clear();
        self.has_pivoted.set(true);
        Ok(())
    }

    fn check_not_cancelled(&self) -> Result<(), Failure> {
        self.flow.cancelled().now_or_never().map_or(Ok(()), |()| Err(Failure::Cancelled))
    }

    /// Drops `body` wherever it waits, unless that is [`uninterrupted`].
    async fn until_cancelled<T>(
        &self,
        body: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let (mut body, mut cancelled) = (pin!(body), pin!(self.flow.cancelled()));
        poll_fn(|context| {
            let waits = UNINTERRUPTED_WAITS.get();
            match body.poll_unpin(context) {
                Poll::Pending if UNINTERRUPTED_WAITS.get() == waits => {
                    cancelled.poll_unpin(context).map(|()| Err(Failure::Cancelled))
                }
                polled => polled,
            }
        })
        .await
    }

    async fn compensate(&self, saga: &str, cause: Failure) -> Failure {
        let mut problems = Vec::new();
        for (step, undo) in self.undos.take().into_iter().rev() {
            if let Err(failure) = undo.await {
                problems.push((step, format!("{step} could not be undone: {failure}")));
            }
        }
        if self.has_pivoted.get() {
            problems.push((self.last_step.get(), "the steps before the pivot stand".to_owned()));
        }
        let Some((step, _)) = problems.first() else { return cause };

        let all: Vec<_> = problems.iter().map(|(_, problem)| problem.as_str()).collect();
        let message = format!("{}. The saga stopped because: {cause}", all.join("; "));
        log!(self.flow, ERROR, saga, step, problem = message, "a saga needs a person");
        if !self.flow.is_replaying() {
            metrics::counter!("durable_compensation_errors_total", "saga" => saga.to_owned())
                .increment(1);
        }
        Failure::Compensation { saga: saga.to_owned(), step: (*step).to_owned(), message }
    }
}

/// No saga around `future` drops it on a cancellation. A step must end before its compensation
/// begins, and a saga within a saga must run its own.
async fn uninterrupted<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    poll_fn(|context| {
        let polled = future.poll_unpin(context);
        UNINTERRUPTED_WAITS.set(UNINTERRUPTED_WAITS.get().wrapping_add(polled.is_pending().into()));
        polled
    })
    .await
}
