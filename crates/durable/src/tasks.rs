use std::{future::poll_fn, pin::pin, task::Poll};

use futures::{FutureExt, future::LocalBoxFuture};

/// Futures that run side by side in a workflow, polled in the order that they were added.
/// `FuturesUnordered`, and so a long `join_all`, fails the SDK's determinism check.
#[derive(Default)]
pub struct Tasks<'a>(Vec<LocalBoxFuture<'a, ()>>);

impl<'a> Tasks<'a> {
    pub fn add(&mut self, task: impl Future<Output = ()> + 'a) {
        self.0.push(task.boxed_local());
    }

    /// Runs the tasks until `stop` is ready. Those that are unfinished can be run on.
    pub async fn run_until<T>(&mut self, stop: impl Future<Output = T>) -> T {
        let mut stop = pin!(stop);
        poll_fn(|context| {
            self.0.retain_mut(|task| task.poll_unpin(context) == Poll::Pending);
            stop.poll_unpin(context)
        })
        .await
    }
}
