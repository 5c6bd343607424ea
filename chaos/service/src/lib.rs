//! The chaos service. It keeps each service's fault in Redis and serves it to that service's
//! sidecars over RTDS. The sidecars inject the faults; the services know nothing of them.

mod api;
mod board;
mod fault;
mod rtds;
mod traffic;

use std::sync::Arc;

use envoy_types::pb::envoy::service::{
    metrics::v3::metrics_service_server::MetricsServiceServer,
    runtime::v3::runtime_discovery_service_server::RuntimeDiscoveryServiceServer,
};
use mesh::{Server, Service};
use proto::chaos::chaos_service_server::ChaosServiceServer;
use store::Redis;
use tonic::service::Routes;

pub async fn serve(mut server: Server, redis: Redis) -> anyhow::Result<()> {
    server.depends_on("redis", &redis, Redis::ping);
    let traffic = traffic::Traffic { redis: redis.clone(), stopping: server.stopping() };
    let board = Arc::new(board::Board::new(redis));
    let channels = Service::BREAKABLE.map(|to| Ok((to, server.sidecar().channel_to(to)?)));
    let channels = channels.into_iter().collect::<anyhow::Result<_>>()?;

    let rtds = rtds::Rtds { board: board.clone(), stopping: server.stopping() };
    let api = api::Api { board, channels, traffic: traffic.clone() };
    let routes = Routes::new(ChaosServiceServer::new(api))
        .add_service(MetricsServiceServer::new(traffic))
        .add_service(RuntimeDiscoveryServiceServer::new(rtds));
    server.serve(routes).await
}
