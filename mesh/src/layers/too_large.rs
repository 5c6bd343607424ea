//! Gives a gRPC message that is too large the error that the gateway gives such a REST body.

use axum::response::Response;
use proto::error::status;
use tonic::{Code, Status};

/// tonic refuses the message as OUT_OF_RANGE, before it has read it. Our own errors have details.
pub async fn explain(response: Response) -> Response {
    match Status::from_header_map(response.headers()) {
        Some(error) if error.code() == Code::OutOfRange && error.details().is_empty() => {
            let message = "a message can have 4 MiB at most";
            status(Code::ResourceExhausted, "REQUEST_TOO_LARGE", message).into_http()
        }
        _ => response,
    }
}
