//! `ProcessService`: how the chaos service ends this process.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use nix::sys::signal::{Signal, raise};
use proto::chaos::{DieRequest, DieResponse, process_service_server::ProcessService};
use tonic::{Request, Response, Status};

/// Long enough for the one message to leave the process.
const LAST_WORDS: Duration = Duration::from_millis(50);

pub struct Process;

#[tonic::async_trait]
impl ProcessService for Process {
    type DieStream = BoxStream<'static, Result<DieResponse, Status>>;

    async fn die(&self, _: Request<DieRequest>) -> Result<Response<Self::DieStream>, Status> {
        tracing::warn!("killed by the chaos service");
        tokio::spawn(async {
            tokio::time::sleep(LAST_WORDS).await;
            // The first process of a container is immune to its own signals.
            let _ = raise(Signal::SIGKILL);
            std::process::abort();
        });
        Ok(Response::new(stream::iter([Ok(DieResponse {})]).chain(stream::pending()).boxed()))
    }
}
