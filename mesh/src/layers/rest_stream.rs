//! Makes the failure of a REST stream visible to its client.
//!
//! Envoy's transcoder discards an error status that follows the first message, and ends the HTTP
//! body normally. It does propagate a stream reset, which HTTP clients report as an incomplete body.

use axum::{body::Body, extract::Request, middleware::Next, response::Response};
use futures::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use tonic::{Code, Status};

use super::REST_HEADER;

pub async fn reset_on_error(request: Request, next: Next) -> Response {
    if !request.headers().contains_key(REST_HEADER) || !super::is_server_streaming(&request) {
        return next.run(request).await;
    }
    let response = next.run(request).await;
    if response.headers().contains_key("grpc-status") {
        return response;
    }
    response.map(|body| {
        let frames = BodyStream::new(body).map(|frame| {
            let frame = frame?;
            match frame.trailers_ref().and_then(Status::from_header_map) {
                Some(status) if status.code() != Code::Ok => Err(axum::Error::new(status)),
                _ => Ok(frame),
            }
        });
        Body::new(StreamBody::new(frames))
    })
}
