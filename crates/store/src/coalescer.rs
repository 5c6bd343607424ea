//! Shares one run of an operation among concurrent callers.

use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};

/// Runs an operation in a task of its own, one run at a time. The task ends when this is dropped.
pub struct Coalescer<T> {
    /// Holds at most one entry for each call that arrived during the current run.
    requests: mpsc::UnboundedSender<oneshot::Sender<T>>,
}

impl<T: Clone + Send + 'static> Coalescer<T> {
    pub fn spawn<F: Future<Output = T> + Send>(
        runtime: &Handle,
        operation: impl Fn() -> F + Send + 'static,
    ) -> Self {
        let (requests, mut receiver) = mpsc::unbounded_channel::<oneshot::Sender<T>>();
        runtime.spawn(async move {
            let mut callers = Vec::new();
            while receiver.recv_many(&mut callers, usize::MAX).await > 0 {
                let run = operation();
                let result = run.await;
                for caller in callers.drain(..) {
                    let _ = caller.send(result.clone());
                }
            }
        });
        Self { requests }
    }

    /// Requests a run that starts after this call. The run proceeds even if the receiver is dropped.
    pub fn request_run(&self) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.requests.send(sender);
        receiver
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn calls_during_a_run_share_the_next_run() {
        let (started, finish) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
        let run_count = std::sync::atomic::AtomicU32::new(0);
        let semaphores = (started.clone(), finish.clone());
        let coalescer = Coalescer::spawn(&Handle::current(), move || {
            let (started, finish) = semaphores.clone();
            let run_index = run_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            async move {
                started.add_permits(1);
                finish.acquire().await.unwrap().forget();
                run_index
            }
        });

        let first = coalescer.request_run();
        started.acquire().await.unwrap().forget();
        let (second, third) = (coalescer.request_run(), coalescer.request_run());
        finish.add_permits(3);
        assert_eq!([first.await, second.await, third.await].map(Result::unwrap), [0, 1, 1]);
    }
}
