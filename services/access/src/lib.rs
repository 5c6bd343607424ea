//! The access service. It keeps the API keys, and the gateway asks it about every call.

mod api;
mod authorization;
mod claims;
mod keys;
mod policy;

use envoy_types::pb::envoy::service::auth::v3::authorization_server::AuthorizationServer;
use mesh::{AccessConfig, Server};
use proto::access::access_service_server::AccessServiceServer;
use store::Redis;
use tonic::service::Routes;

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

pub async fn serve(mut server: Server, redis: Redis, config: AccessConfig) -> anyhow::Result<()> {
    server.depends_on("redis", &redis, Redis::ping);
    let keys = keys::Keys { redis };
    let doorman = authorization::Doorman { keys: keys.clone(), jwt: config.jwt };
    let routes = Routes::new(AccessServiceServer::new(api::Api { keys }));
    server.serve(routes.add_service(AuthorizationServer::new(doorman))).await
}
