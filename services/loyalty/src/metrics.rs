//! The loyalty service's own metrics. `docs/telemetry.md` lists them.

use std::{sync::Arc, time::Duration};

use durable::Engine;
use loyalty_rules::{Event, Kind, Record};
use metrics::{Counter, counter, gauge};

use crate::storage::{Lane, Storage};

const INTERVAL: Duration = Duration::from_secs(2);

pub fn freezes() -> Counter {
    counter!("loyalty_freezes_total")
}

pub fn dispatch_failures() -> Counter {
    counter!("loyalty_dispatch_failures_total")
}

fn sagas_started() -> Counter {
    counter!("loyalty_sagas_started_total")
}

fn sagas_ended(completed: bool) -> Counter {
    counter!("loyalty_sagas_ended_total", "outcome" => if completed { "completed" } else { "compensated" })
}

fn refusals(kind: Kind) -> Counter {
    counter!("loyalty_refusals_total", "kind" => kind.name())
}

/// For the replica that stored the record.
pub fn count(record: &Record) {
    let counter = match (&record.event, &record.request) {
        (Event::Held { .. }, _) => sagas_started(),
        (Event::Spent { .. }, _) => sagas_ended(true),
        (Event::Compensated { .. }, _) => sagas_ended(false),
        (Event::Refused(_), Some(request)) => refusals(request.0),
        _ => return,
    };
    counter.increment(1);
}

/// Keeps the gauges of waiting work current. They are the mesh's, so every replica reports the same.
/// While a store is down its gauges keep their values, and `loyalty_dependency_up` tells why.
pub async fn keep_current(storage: Arc<Storage>, engine: Engine) {
    // Prometheus sees no increase in a counter that first appears at 1.
    let _ = (
        freezes(),
        dispatch_failures(),
        sagas_started(),
        [true, false].map(sagas_ended),
        refusals(Kind::Earn),
    );

    let from_redis = async {
        loop {
            if let Ok(commands) = storage.backlog().await {
                gauge!("loyalty_backlog_commands").set(commands as f64);
            }
            if let Ok(Some(audit)) = storage.get_last_audit().await {
                gauge!("loyalty_audit_discrepancies").set(audit.discrepancies as f64);
                gauge!("loyalty_audit_finished_timestamp_seconds")
                    .set(audit.finished_at.as_second() as f64);
            }
            for lane in Lane::ALL {
                if let Ok(lengths) = storage.outbox_lengths(lane).await {
                    let jobs: usize = lengths.iter().map(|(_, jobs)| jobs).sum();
                    gauge!("loyalty_outbox_jobs", "lane" => lane.name()).set(jobs as f64);
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    let from_temporal = async {
        loop {
            if let Ok(tasks) = engine.backlog().await {
                gauge!("loyalty_task_queue_backlog").set(tasks as f64);
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::join!(from_redis, from_temporal);
}
