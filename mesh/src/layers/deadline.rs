//! Gives every call a deadline, and tells its handler what that is.

use std::time::Duration;

use axum::{extract::Request, middleware::Next, response::Response};
use proto::error::status;
use tokio::time::{Instant, timeout};
use tonic::Code;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(100);
/// tonic has a timer of its own, which answers CANCELLED. Ours must fire first.
const HEAD_START: Duration = Duration::from_millis(3);

/// When the caller stops waiting, if it said.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().copied().unwrap_or(Self(None))
    }

    /// The last moment at which to stop waiting and send a reply that still arrives in time, or
    /// `patience` from now if the caller set no deadline.
    pub fn just_before(self, patience: Duration) -> Instant {
        let now = Instant::now();
        self.0.map_or(now + patience, |deadline| {
            let left = deadline.saturating_duration_since(now);
            deadline - (left / 5).min(Duration::from_millis(500))
        })
    }
}

pub async fn enforce(mut request: Request, next: Next) -> Response {
    let asked = request.headers().get("grpc-timeout").and_then(|value| parse(value.to_str().ok()?));
    request.extensions_mut().insert(Deadline(asked.map(|asked| Instant::now() + asked)));

    let limit = asked.unwrap_or(DEFAULT_TIMEOUT).saturating_sub(HEAD_START);
    timeout(limit, next.run(request)).await.unwrap_or_else(|_| {
        let message = "the call ran out of time, and may still take effect";
        status(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", message).into_http()
    })
}

/// The header's form is an integer and a unit. tonic does not export its parser.
fn parse(header: &str) -> Option<Duration> {
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3_600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}
