//! The redemption service: vouchers, issued in two phases.

mod api;
mod code;
mod id_reuse;
mod storage;
mod voucher;

use mesh::{Server, Service, trace};
use proto::{
    loyalty::loyalty_service_client::LoyaltyServiceClient,
    redemption::redemption_service_server::RedemptionServiceServer,
};
use store::Redis;
use tonic::service::Routes;

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

pub async fn serve(mut server: Server, redis: Redis) -> anyhow::Result<()> {
    server.depends_on("redis", &redis, Redis::ping);
    let loyalty = trace::propagating(server.sidecar().channel_to(Service::Loyalty)?);
    let loyalty = LoyaltyServiceClient::new(loyalty);
    let api = api::Api { redemptions: storage::Redemptions { redis }, loyalty };
    server.serve(Routes::new(RedemptionServiceServer::new(api))).await
}
