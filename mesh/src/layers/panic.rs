//! Turns a panic in a request handler into an error for that request alone.

use axum::{extract::Request, middleware::Next, response::Response};
use proto::error::status;
use telemetry::panics::catch_panic;
use tonic::Code;

pub async fn catch_handler_panic(request: Request, next: Next) -> Response {
    catch_panic(next.run(request))
        .await
        .unwrap_or_else(|panic| status(Code::Internal, "INTERNAL", panic.to_string()).into_http())
}
