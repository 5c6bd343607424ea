//! Keeps the namespace's retention long enough to repair what the scheduled audit finds. A repair
//! recovers lost records from the histories of closed runs.

use std::time::Duration;

use durable::Engine;
use metrics::gauge;
use tokio::time::sleep;

/// The time for an audit to finish, and for an operator to act on its alert.
const REPAIR_WINDOW: Duration = Duration::from_hours(7 * 24);
const CHECK_INTERVAL: Duration = Duration::from_mins(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

/// Raises the retention to `audit_interval` plus the repair window. Never lowers it.
pub async fn enforce_minimum(engine: Engine, audit_interval: Duration) {
    let minimum = audit_interval + REPAIR_WINDOW;
    loop {
        let retention = match engine.get_retention().await {
            Ok(retention) => retention,
            Err(error) => {
                tracing::info!(%error, "cannot read the namespace's retention; retrying");
                sleep(RETRY_INTERVAL).await;
                continue;
            }
        };
        let is_too_short =
            retention < minimum && !raise_retention(&engine, retention, minimum).await;
        gauge!("loyalty_history_retention_too_short").set(u8::from(is_too_short));
        sleep(CHECK_INTERVAL).await;
    }
}

/// Returns whether Temporal accepted the change.
async fn raise_retention(engine: &Engine, current: Duration, minimum: Duration) -> bool {
    let [current_hours, minimum_hours] = [current, minimum].map(|it| it.as_secs().div_ceil(3_600));
    match engine.set_retention(minimum).await {
        Ok(()) => {
            tracing::info!(current_hours, minimum_hours, "raised the namespace's retention");
            true
        }
        Err(error) => {
            tracing::error!(
                %error,
                current_hours,
                minimum_hours,
                "the namespace's retention is too short for repairs, and cannot be raised"
            );
            false
        }
    }
}
