//! The customer service: who customers are and how to reach them.

mod api;
mod contact;
mod customer;
mod erasure;
mod errors;
mod files;
mod import;
mod search;
mod storage;

use mesh::{Server, Service, trace};
use proto::{
    customer::customer_service_server::CustomerServiceServer,
    email::email_service_client::EmailServiceClient,
    loyalty::loyalty_service_client::LoyaltyServiceClient,
    scenario::scenario_service_client::ScenarioServiceClient,
};
use store::Redis;
use tonic::service::Routes;

/// The conversions of this service's keys, oldest first.
pub const MIGRATIONS: &[store::Migration] = &[];

pub async fn serve(mut server: Server, redis: Redis) -> anyhow::Result<()> {
    server.depends_on("redis", &redis, Redis::ping);
    let to = |service| server.sidecar().channel_to(service).map(trace::propagating);
    // A page of members who each have a lot for every day passes the default limit.
    let loyalty =
        LoyaltyServiceClient::new(to(Service::Loyalty)?).max_decoding_message_size(usize::MAX);
    let email = EmailServiceClient::new(to(Service::Email)?);
    let scenario = ScenarioServiceClient::new(to(Service::Scenario)?);
    let customers = storage::Customers { redis };
    let eraser = erasure::Eraser {
        customers: customers.clone(),
        loyalty: loyalty.clone(),
        email,
        scenario: scenario.clone(),
    };

    let api = api::Api { customers, loyalty, scenario, eraser: eraser.clone() };
    tokio::select! {
        served = server.serve(Routes::new(CustomerServiceServer::new(api))) => served,
        () = eraser.run() => Ok(()),
    }
}
