//! The connection to one Redis server, or to the nodes of a cluster.

use std::time::Duration;

use futures::FutureExt;
use redis::{
    Arg, AsyncConnectionConfig, Client, Cmd, Pipeline, RedisFuture, RedisResult, Value,
    aio::{ConnectionLike, MultiplexedConnection},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    cluster_routing::{
        MultipleNodeRoutingInfo, ResponsePolicy, Route, RoutingInfo, SingleNodeRoutingInfo,
        SlotAddr,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
/// Enough to follow a slot that has moved, and too few to wait for a node that is down.
const CLUSTER_RETRIES: u32 = 3;
const CLUSTER_RETRY_WAIT_MS: u64 = 20;

#[derive(Clone)]
pub enum Transport {
    /// Never reconnects, so all of its commands reach the same server process.
    Server(MultiplexedConnection),
    /// Follows redirections and reopens closed connections, but not unresponsive ones.
    Cluster(ClusterConnection),
}

impl Transport {
    pub async fn connect_to_server(server: &Client) -> RedisResult<Self> {
        let options = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        server.get_multiplexed_async_connection_with_config(&options).await.map(Self::Server)
    }

    /// Discovers the other nodes through any one of `seeds`.
    pub async fn connect_to_cluster(seeds: &[Client]) -> RedisResult<Self> {
        let cluster =
            ClusterClient::builder(seeds.iter().map(|seed| seed.get_connection_info().clone()))
                .retries(CLUSTER_RETRIES)
                .min_retry_wait(CLUSTER_RETRY_WAIT_MS / 2)
                .max_retry_wait(CLUSTER_RETRY_WAIT_MS)
                .connection_timeout(CONNECT_TIMEOUT)
                .response_timeout(RESPONSE_TIMEOUT)
                .overall_response_timeout(Some(RESPONSE_TIMEOUT));
        cluster.build()?.get_async_connection().await.map(Self::Cluster)
    }

    pub fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }

    /// Returns each node's address and reply. A single server's address is empty. A cluster's
    /// replicas are included: they hold the same data, and may be promoted.
    pub async fn query_all_nodes(&self, command: &Cmd) -> RedisResult<Vec<(String, Value)>> {
        let mut transport = self.clone();
        let Self::Cluster(cluster) = &mut transport else {
            return Ok(vec![(String::new(), command.query_async(&mut transport).await?)]);
        };
        let nodes = (MultipleNodeRoutingInfo::AllNodes, Some(ResponsePolicy::Special));
        let replies = cluster.route_command(command.clone(), RoutingInfo::MultiNode(nodes)).await?;
        Ok(redis::from_redis_value(replies.extract_error()?)?)
    }

    /// Sends `pipeline`, which must not be atomic, to the primary that serves `key`. Returns the
    /// replies as an array, or the first error among them.
    pub async fn query_primary(&self, key: &str, pipeline: Pipeline) -> RedisResult<Value> {
        let count = pipeline.len();
        let replies = match self.clone() {
            Self::Server(mut server) => server.req_packed_commands(&pipeline, 0, count).await?,
            Self::Cluster(mut cluster) => {
                cluster.route_pipeline(pipeline, 0, count, route_key(key.as_bytes())).await?
            }
        };
        Value::Array(replies).extract_error()
    }
}

impl ConnectionLike for Transport {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Server(server) => server.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Server(server) => server.req_packed_commands(pipeline, offset, count),
            Self::Cluster(cluster) => {
                // By the first key alone: the client would treat a `PUBLISH` channel as a key.
                let key = pipeline.cmd_iter().next().and_then(find_first_key);
                let route = key.map_or(SingleNodeRoutingInfo::RandomPrimary, route_key);
                cluster.route_pipeline(pipeline.clone(), offset, count, route).boxed()
            }
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Server(server) => server.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}

/// Returns `None` for a command without keys.
pub fn find_first_key(command: &Cmd) -> Option<&[u8]> {
    let mut arguments = command.args_iter().filter_map(|argument| match argument {
        Arg::Simple(bytes) => Some(bytes),
        _ => None,
    });
    match arguments.next()? {
        b"SCRIPT" | b"SCAN" | b"KEYS" => None,
        b"EVAL" | b"EVALSHA" => arguments.nth(2),
        _ => arguments.next(),
    }
}

fn route_key(key: &[u8]) -> SingleNodeRoutingInfo {
    SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master))
}
