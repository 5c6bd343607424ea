//! Refuses calls past a limit at once, so that overload cannot grow a queue.

use std::num::NonZeroUsize;

use axum::{Router, body::Body, error_handling::HandleErrorLayer};
use proto::error::status;
use tonic::Code;
use tower::{BoxError, ServiceBuilder, limit::GlobalConcurrencyLimitLayer};

pub fn beyond(max_in_flight: NonZeroUsize, api: Router) -> Router {
    let overloaded = async |_: BoxError| {
        status(Code::ResourceExhausted, "OVERLOADED", "too many calls at once: try again shortly")
            .into_http::<Body>()
    };
    api.layer(
        ServiceBuilder::new()
            .layer(HandleErrorLayer::new(overloaded))
            .load_shed()
            .layer(GlobalConcurrencyLimitLayer::new(max_in_flight.get())),
    )
}
