//! What the workflows' activities do. Calls to other services go through the sidecars.

mod audit;
mod customers;
mod emails;
mod inbox;
mod outbox;
mod rewards;
mod traced;

use std::sync::Arc;

use ::audit::Auditor;
use durable::{Attempt, Failure, Handler};
use mesh::{
    Server, Service,
    trace::{self, Channel},
};
use proto::{
    customer::customer_service_client::CustomerServiceClient,
    email::email_service_client::EmailServiceClient,
    loyalty::loyalty_service_client::LoyaltyServiceClient,
    redemption::redemption_service_client::RedemptionServiceClient,
};

use crate::{
    dispatcher::Dispatcher,
    storage::{Committed, Storage},
    temporal::Workflows,
    workflows::member::StoreRecords,
};

pub struct Activities {
    storage: Arc<Storage>,
    dispatcher: Arc<Dispatcher>,
    workflows: Workflows,
    customer: CustomerServiceClient<Channel>,
    email: EmailServiceClient<Channel>,
    redemption: RedemptionServiceClient<Channel>,
    auditor: Auditor<Channel>,
}

impl Activities {
    pub fn new(
        storage: Arc<Storage>,
        dispatcher: Arc<Dispatcher>,
        workflows: Workflows,
        server: &Server,
    ) -> anyhow::Result<Self> {
        let to = |service| server.sidecar().channel_to(service).map(trace::propagating);
        let redemption = RedemptionServiceClient::new(to(Service::Redemption)?);
        let loyalty = LoyaltyServiceClient::new(trace::propagating(server.own_channel()?));
        Ok(Self {
            storage,
            dispatcher,
            workflows,
            customer: CustomerServiceClient::new(to(Service::Customer)?),
            email: EmailServiceClient::new(to(Service::Email)?),
            redemption: redemption.clone(),
            auditor: Auditor { loyalty, redemption, patience: ::audit::PATIENCE },
        })
    }
}

impl Handler<StoreRecords> for Activities {
    async fn run(&self, activity: StoreRecords, _: Attempt) -> Result<(), Failure> {
        let committed = self.storage.commit(&activity.customer_id, &activity.snapshot).await;
        match committed.map_err(Failure::retryable)? {
            Committed::Stored { .. } => Ok(()),
            Committed::Frozen => Err(Failure::retryable("the member is frozen")),
        }
    }
}
