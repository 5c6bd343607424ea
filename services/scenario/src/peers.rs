//! The other services, through the sidecar.

use mesh::{
    Server, Service,
    trace::{self, Channel},
};
use proto::{
    customer::{
        BatchGetCustomersRequest, Customer, customer_service_client::CustomerServiceClient,
    },
    email::email_service_client::EmailServiceClient,
    loyalty::{
        BatchGetMembersRequest, GetProgrammeRequest, loyalty_service_client::LoyaltyServiceClient,
    },
    scenario::SendingPolicy,
};
use scenario_rules::{Person, Policy};
use tonic::Status;
use url::Url;

#[derive(Clone)]
pub struct Peers {
    customer: CustomerServiceClient<Channel>,
    pub loyalty: LoyaltyServiceClient<Channel>,
    pub email: EmailServiceClient<Channel>,
    public_url: Option<Url>,
}

impl Peers {
    pub fn new(server: &Server, public_url: Option<Url>) -> anyhow::Result<Self> {
        let to = |service| server.sidecar().channel_to(service).map(trace::propagating);
        Ok(Self {
            customer: CustomerServiceClient::new(to(Service::Customer)?),
            loyalty: LoyaltyServiceClient::new(to(Service::Loyalty)?),
            email: EmailServiceClient::new(to(Service::Email)?),
            public_url,
        })
    }

    pub async fn person(&self, customer_id: &str) -> Result<Person, Status> {
        let ids = || vec![customer_id.to_owned()];
        let mut loyalty = self.loyalty.clone();
        let (mut customers, members) = tokio::try_join!(
            self.get_customers(ids()),
            loyalty.batch_get_members(BatchGetMembersRequest { customer_ids: ids() }),
        )?;
        let member = members.into_inner().members.pop();
        Ok(Person { customer: customers.pop(), member, ..Person::default() })
    }

    /// Takes 1 to 1,000 ids, and omits the customers that do not exist.
    pub async fn get_customers(&self, customer_ids: Vec<String>) -> Result<Vec<Customer>, Status> {
        let request = BatchGetCustomersRequest { customer_ids };
        Ok(self.customer.clone().batch_get_customers(request).await?.into_inner().customers)
    }

    pub async fn policy(&self, settings: &SendingPolicy) -> Result<Policy, Status> {
        let mut zone = "UTC".to_owned();
        if Policy::needs_zone(settings) {
            let rules = self.loyalty.clone().get_programme(GetProgrammeRequest::default()).await?;
            zone = rules.into_inner().programme.unwrap_or_default().time_zone;
        }
        Policy::parse(settings, &zone)
    }

    /// `None` if `gateway.public_url` is not set.
    pub fn unsubscribe_link(&self, token: &str) -> Option<String> {
        let base = self.public_url.as_ref()?.as_str().trim_end_matches('/');
        Some(format!("{base}/unsubscribe/{token}"))
    }
}
