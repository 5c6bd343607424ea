//! Callers who each make one call after another.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;

use crate::table::percentile;

#[derive(Clone, Default)]
pub struct Load {
    /// Of the calls that succeeded, in milliseconds.
    pub latencies: Vec<f64>,
    pub errors: usize,
    pub seconds: f64,
}

impl Load {
    pub fn rate(&self) -> f64 {
        self.latencies.len() as f64 / self.seconds
    }

    pub fn p50(&self) -> f64 {
        percentile(self.latencies.iter().copied(), 0.5)
    }

    pub fn p99(&self) -> f64 {
        percentile(self.latencies.iter().copied(), 0.99)
    }
}

/// A call that is on its way when time is up is awaited and counted, and so is the time that it takes.
pub async fn during<F>(
    duration: Duration,
    callers: usize,
    call: impl Fn() -> F + Send + Sync + 'static,
) -> Load
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let end = Instant::now() + duration;
    as_long_as(move || Instant::now() < end, callers, call).await
}

pub async fn times<F>(
    count: usize,
    callers: usize,
    call: impl Fn() -> F + Send + Sync + 'static,
) -> Load
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let begun = std::sync::atomic::AtomicUsize::new(0);
    let has_more = move || begun.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < count;
    as_long_as(has_more, callers, call).await
}

pub async fn as_long_as<F>(
    goes_on: impl Fn() -> bool + Send + Sync + 'static,
    callers: usize,
    call: impl Fn() -> F + Send + Sync + 'static,
) -> Load
where
    F: Future<Output = anyhow::Result<()>> + Send,
{
    let (start, work) = (Instant::now(), Arc::new((goes_on, call)));
    let callers = (0..callers).map(|_| {
        let work = work.clone();
        tokio::spawn(async move {
            let (mut load, mut last_error) = (Load::default(), None);
            while work.0() {
                let began = Instant::now();
                match work.1().await {
                    Ok(()) => load.latencies.push(milliseconds(began)),
                    Err(error) => (load.errors, last_error) = (load.errors + 1, Some(error)),
                }
            }
            (load, last_error)
        })
    });
    let (mut all, mut an_error) = (Load::default(), None);
    for caller in join_all(callers).await {
        let (load, error) = caller.expect("a caller does not panic");
        all.latencies.extend(load.latencies);
        (all.errors, an_error) = (all.errors + load.errors, error.or(an_error));
    }
    if let Some(error) = an_error {
        eprintln!("{} calls failed, such as: {error}", all.errors);
    }
    Load { seconds: start.elapsed().as_secs_f64(), ..all }
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1_000.0
}
