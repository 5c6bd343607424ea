//! Envoy's Runtime Discovery Service. A sidecar asks for the layer named after its service, and is
//! sent one key, `chaos.<state>`, whose value is the percentage of calls to apply it to.

use std::sync::Arc;

use async_stream::try_stream;
use envoy_types::pb::{
    envoy::service::{
        discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse},
        discovery::v3::{DiscoveryRequest, DiscoveryResponse},
        runtime::v3::{Runtime, runtime_discovery_service_server::RuntimeDiscoveryService},
    },
    google::protobuf::{Any, Struct, Value, value::Kind},
};
use futures::{StreamExt, stream::BoxStream};
use mesh::Service;
use prost::Message;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    board::Board,
    fault::{Fault, parse_service},
};

const RUNTIME_TYPE: &str = "type.googleapis.com/envoy.service.runtime.v3.Runtime";

pub struct Rtds {
    pub board: Arc<Board>,
    pub stopping: CancellationToken,
}

#[tonic::async_trait]
impl RuntimeDiscoveryService for Rtds {
    type StreamRuntimeStream = BoxStream<'static, Result<DiscoveryResponse, Status>>;
    type DeltaRuntimeStream = BoxStream<'static, Result<DeltaDiscoveryResponse, Status>>;

    async fn stream_runtime(
        &self,
        requests: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Self::StreamRuntimeStream>, Status> {
        let mut requests = requests.into_inner();
        let first = requests.message().await?.unwrap_or_default();
        let service = parse_service(first.resource_names.first().map_or("", String::as_str))?;
        let node = first.node.unwrap_or_default().id;
        let board = self.board.clone();

        let layers = try_stream! {
            let mut changes = board.listen(service);
            let mut sent = None;
            loop {
                let fault = board.fault(service).await?;
                if sent.replace(fault) != Some(fault) {
                    yield layer(service, fault);
                }
                let request = tokio::select! {
                    request = requests.next() => request,
                    _ = changes.next() => continue,
                };
                let Some(Ok(reply)) = request else { break };
                board.acknowledge(service, &node, &reply.version_info).await?;
            }
        };
        Ok(Response::new(layers.take_until(self.stopping.clone().cancelled_owned()).boxed()))
    }

    async fn delta_runtime(
        &self,
        _: Request<Streaming<DeltaDiscoveryRequest>>,
    ) -> Result<Response<Self::DeltaRuntimeStream>, Status> {
        Err(only_streams())
    }

    async fn fetch_runtime(
        &self,
        _: Request<DiscoveryRequest>,
    ) -> Result<Response<DiscoveryResponse>, Status> {
        Err(only_streams())
    }
}

fn only_streams() -> Status {
    Status::unimplemented("the sidecars use StreamRuntime")
}

fn layer(service: Service, fault: Fault) -> DiscoveryResponse {
    let percent = Value { kind: Some(Kind::NumberValue(fault.percent.into())) };
    let fields = [(format!("chaos.{}", fault.state), percent)].into();
    let runtime = Runtime { name: service.to_string(), layer: Some(Struct { fields }) };
    DiscoveryResponse {
        version_info: fault.to_string(),
        nonce: fault.to_string(),
        type_url: RUNTIME_TYPE.to_owned(),
        resources: vec![Any { type_url: RUNTIME_TYPE.to_owned(), value: runtime.encode_to_vec() }],
        ..Default::default()
    }
}
