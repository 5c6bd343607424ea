//! The sample members of `loyalty up --demo`, added through the API like any others.

use anyhow::anyhow;
use futures::future::try_join_all;
use mesh::Service;
use proto::{
    customer::{CreateCustomerRequest, customer_service_client::CustomerServiceClient},
    loyalty::{
        self as pb, loyalty_service_client::LoyaltyServiceClient, spend_points_request::Price,
    },
};
use stack::Manifest;
use tonic::{Status, transport::Channel};

struct Sample {
    id: &'static str,
    name: &'static str,
    email: &'static str,
    phone: &'static str,
    purchases: &'static [&'static str],
    spends: Option<i64>,
    leaves: bool,
}

const NEW: Sample =
    Sample { id: "", name: "", email: "", phone: "", purchases: &[], spends: None, leaves: false };

#[rustfmt::skip]
const SAMPLES: [Sample; 5] = [
    Sample { id: "demo-ada", name: "Ada Okafor", email: "ada@example.com", purchases: &["249.99", "310.00", "64.50"], spends: Some(200), ..NEW },
    Sample { id: "demo-bo", name: "Bo Lindqvist", email: "bo@example.com", purchases: &["19.99", "42.10"], ..NEW },
    Sample { id: "demo-chen", name: "Chen Wei", email: "chen@example.com", purchases: &["899.00", "450.25"], spends: Some(1_000), ..NEW },
    Sample { id: "demo-dina", name: "Dina Haddad", phone: "+1 202 555 0142", purchases: &["7.80"], ..NEW },
    Sample { id: "demo-emil", name: "Emil Novak", email: "emil@example.com", purchases: &["120.00"], leaves: true, ..NEW },
];

pub async fn add_members(stack: &Manifest) -> anyhow::Result<()> {
    let (customers, loyalty) =
        (stack.channel_to(Service::Customer)?, stack.channel_to(Service::Loyalty)?);
    let added =
        try_join_all(SAMPLES.iter().map(|sample| add(sample, customers.clone(), loyalty.clone())))
            .await;
    added.map(drop).map_err(|status| anyhow!("cannot add the sample members: {}", status.message()))
}

async fn add(sample: &Sample, customers: Channel, loyalty: Channel) -> Result<(), Status> {
    let customer_id = || sample.id.to_owned();
    let mut loyalty = LoyaltyServiceClient::new(loyalty);
    // One from an earlier start stays as the user has left it.
    if loyalty.get_balance(pb::GetBalanceRequest { customer_id: customer_id() }).await.is_ok() {
        return Ok(());
    }

    let (name, email, phone) = (sample.name.into(), sample.email.into(), sample.phone.into());
    let customer = CreateCustomerRequest {
        customer_id: customer_id(),
        name,
        email,
        phone,
        marketing_consent: None,
    };
    CustomerServiceClient::new(customers).create_customer(customer).await?;
    loyalty.enroll(pb::EnrollRequest { customer_id: customer_id() }).await?;
    for (number, amount) in (1..).zip(sample.purchases) {
        let (purchase_id, amount) = (format!("order-{number}"), amount.to_string());
        let purchase = pb::EarnPointsRequest {
            customer_id: customer_id(),
            purchase_id,
            amount,
            occurred_at: None,
        };
        loyalty.earn_points(purchase).await?;
    }
    if let Some(points) = sample.spends {
        let (redemption_id, price) = ("gift-1".to_owned(), Some(Price::Points(points)));
        let spend = pb::SpendPointsRequest {
            customer_id: customer_id(),
            redemption_id,
            price,
            reason: String::new(),
        };
        loyalty.spend_points(spend).await?;
    }
    if sample.leaves {
        let leave = pb::LeaveProgramRequest {
            customer_id: customer_id(),
            reason: "Moving abroad".to_owned(),
        };
        loyalty.leave_program(leave).await?;
    }
    Ok(())
}
