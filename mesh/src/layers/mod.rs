//! The tower stack in front of every service's methods.

pub mod deadline;
mod observe;
mod panic;
mod rest_stream;
mod shed;
mod stream_credentials;
mod strict_rest;
mod too_large;

use std::{collections::HashSet, num::NonZeroUsize, sync::LazyLock};

use axum::{
    extract::Request,
    middleware::{from_fn, from_fn_with_state, map_response},
};
use strum::VariantArray;
use tonic::{service::Routes, transport::Channel};
use tower::ServiceBuilder;

use self::stream_credentials::{AccessClient, enforce_credentials};
use crate::Service;

/// Set by the gateway's `json_fields.lua`, on REST calls only.
const REST_HEADER: &str = "x-json-fields";

/// Outermost first: observing, so that shed calls are counted too; shedding, so that a refusal costs
/// little; the deadline, which bounds how long a call can hold its place; and the checks of the
/// request, which are part of its work. A REST stream's reset is outside the check of its
/// credentials, whose errors it must also report. `access` is a channel to the access service.
pub fn wrap(api: Routes, max_in_flight: NonZeroUsize, access: Channel) -> Routes {
    let checks = ServiceBuilder::new()
        .layer(from_fn(deadline::enforce))
        .layer(from_fn(panic::catch_handler_panic))
        .layer(from_fn(strict_rest::check))
        .layer(from_fn(rest_stream::reset_on_error))
        .layer(from_fn_with_state(AccessClient::new(access), enforce_credentials))
        .layer(map_response(too_large::explain));
    shed::beyond(max_in_flight, api.into_axum_router().layer(checks))
        .layer(from_fn(observe::record))
        .into()
}

fn is_server_streaming(request: &Request) -> bool {
    static PATHS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let services = Service::VARIANTS.iter();
        services.flat_map(|service| service.paths(|method| method.is_server_streaming())).collect()
    });
    PATHS.contains(request.uri().path())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::{Router, body::Body, routing::post};
    use tokio::time::{Instant, sleep};
    use tonic::{Code, Status};
    use tonic_types::StatusExt;
    use tower::ServiceExt;

    use super::*;

    /// Two methods, which take five seconds and an hour.
    fn stack(max_in_flight: usize) -> Router {
        let api = Router::new()
            .route("/quick", post(|| sleep(Duration::from_secs(5))))
            .route("/stuck", post(|| sleep(Duration::from_secs(3_600))));
        wrap_router(api, max_in_flight)
    }

    fn wrap_router(api: Router, max_in_flight: usize) -> Router {
        // The methods of these tests do not stream, so the channel never connects.
        let access = Channel::from_static("http://access.invalid").connect_lazy();
        wrap(api.into(), max_in_flight.try_into().unwrap(), access).into_axum_router()
    }

    async fn call(stack: &Router, path: &str, timeout: Option<&str>) -> Option<Status> {
        let mut request = http::Request::post(path);
        if let Some(timeout) = timeout {
            request = request.header("grpc-timeout", timeout);
        }
        let response = stack.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        Status::from_header_map(response.headers())
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_ends_at_its_deadline_or_else_at_the_default() {
        for (timeout, seconds) in [(Some("2S"), 2), (Some("3000m"), 3), (None, 100)] {
            let start = Instant::now();
            let error = call(&stack(1), "/stuck", timeout).await.unwrap();
            assert_eq!(error.code(), Code::DeadlineExceeded);
            assert_eq!(start.elapsed().as_secs_f64().round(), f64::from(seconds));
        }
    }

    #[tokio::test]
    async fn a_panic_in_a_handler_is_an_internal_error() {
        async fn handle_with_panic() {
            panic!("expected by this test")
        }
        let api = Router::new().route("/panic", post(handle_with_panic));
        let stack = wrap_router(api, 1);
        assert_eq!(call(&stack, "/panic", None).await.unwrap().code(), Code::Internal);
    }

    #[tokio::test(start_paused = true)]
    async fn calls_past_the_limit_are_shed_across_methods_until_there_is_room() {
        let stack = stack(1);
        let (first, second) =
            tokio::join!(biased; call(&stack, "/quick", None), call(&stack, "/stuck", None));

        assert!(first.is_none());
        let shed = second.unwrap();
        assert_eq!(shed.code(), Code::ResourceExhausted);
        assert_eq!(shed.get_details_error_info().unwrap().reason, "OVERLOADED");
        assert!(call(&stack, "/quick", None).await.is_none());
    }
}
