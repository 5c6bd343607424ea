//! Ends a response stream when the credentials that opened it stop being valid. The gateway checks
//! them only at the start of a call, and a stream can stay open for days.

use std::time::{Duration, SystemTime};

use async_stream::try_stream;
use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use futures::Stream;
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use proto::{
    access::{CheckKeyRequest, access_service_client::AccessServiceClient},
    error::status,
};
use tokio::time::timeout;
use tonic::{Code, Status, transport::Channel};

use crate::Caller;

/// How often the credentials of a stream without messages are checked.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(15);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub type AccessClient = AccessServiceClient<Channel>;

pub async fn enforce_credentials(
    State(access): State<AccessClient>,
    request: Request,
    next: Next,
) -> Response {
    if !super::is_server_streaming(&request) {
        return next.run(request).await;
    }
    let caller = Caller::from_headers(request.headers());
    let response = next.run(request).await;
    // Calls from other services have no caller, and neither do those through an open gateway.
    if caller.name.is_empty() || response.headers().contains_key("grpc-status") {
        return response;
    }
    response.map(|body| Body::new(StreamBody::new(forward_while_valid(body, caller, access))))
}

/// Checks the credentials between producing each frame and sending it, so that nothing that happens
/// after a revocation is delivered. A tonic frame holds only whole messages.
fn forward_while_valid(
    mut body: Body,
    caller: Caller,
    mut access: AccessClient,
) -> impl Stream<Item = Result<Frame<Bytes>, axum::Error>> {
    try_stream! {
        let error = loop {
            match timeout(IDLE_CHECK_INTERVAL, body.frame()).await {
                Ok(None) => return,
                Ok(Some(frame)) => {
                    let frame = frame?;
                    if frame.is_data() && let Err(error) = check_caller(&caller, &mut access).await {
                        break error;
                    }
                    yield frame;
                }
                // An idle stream discloses nothing, so it survives an outage of the access service.
                Err(_) => match check_caller(&caller, &mut access).await {
                    Err(error) if error.code() == Code::Unauthenticated => break error,
                    _ => {}
                },
            }
        };
        drop(body);
        let mut trailers = HeaderMap::new();
        error.add_header(&mut trailers).map_err(axum::Error::new)?;
        yield Frame::trailers(trailers);
    }
}

async fn check_caller(caller: &Caller, access: &mut AccessClient) -> Result<(), Status> {
    let reject = |message| Err(status(Code::Unauthenticated, "CREDENTIALS_REQUIRED", message));
    if caller.expires_at.is_some_and(|expires_at| expires_at <= SystemTime::now()) {
        return reject("the token has expired");
    }
    let Some(name) = caller.name.strip_prefix(Caller::KEY_PREFIX) else { return Ok(()) };
    let request = CheckKeyRequest { name: name.to_owned() };
    match timeout(CHECK_TIMEOUT, access.check_key(request)).await {
        Ok(Ok(response)) if response.get_ref().valid => Ok(()),
        Ok(Ok(_)) => reject("the key has been revoked"),
        _ => Err(status(
            Code::Unavailable,
            "SERVICE_UNAVAILABLE",
            "the access service cannot check the key: open the stream again",
        )),
    }
}
