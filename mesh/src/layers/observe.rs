//! Gives each call a span, and counts and times it.

use axum::{extract::Request, middleware::Next, response::Response};
use tokio::time::Instant;
use tonic::Code;
use tracing::Instrument;

use crate::trace;

/// Reports when dropped, which is all that happens to a call whose caller has gone.
struct Tally {
    service: String,
    method: String,
    began: Instant,
    code: Code,
}

pub async fn record(request: Request, next: Next) -> Response {
    // The sidecar lets only known paths through, so the labels are few.
    let name = request.uri().path().trim_start_matches('/');
    let parent = request.headers().get(trace::HEADER).and_then(|parent| parent.to_str().ok());
    let span = trace::span_of_kind(name, "server", parent);
    let (service, method) = name.split_once('/').unwrap_or_default();
    let mut tally = Tally {
        service: service.into(),
        method: method.into(),
        began: Instant::now(),
        code: Code::Cancelled,
    };

    let response = next.run(request).instrument(span).await;
    // An error has its status in the headers.
    tally.code = response
        .headers()
        .get("grpc-status")
        .map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
    response
}

impl Drop for Tally {
    fn drop(&mut self) {
        let labels = [
            ("service", self.service.clone()),
            ("method", self.method.clone()),
            ("code", format!("{:?}", self.code)),
        ];
        metrics::counter!("loyalty_calls_total", &labels).increment(1);
        metrics::histogram!("loyalty_call_duration_seconds", &labels[..2])
            .record(self.began.elapsed());
    }
}
