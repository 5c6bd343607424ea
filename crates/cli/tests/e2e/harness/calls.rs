//! The API in few words, through the gateway.

use std::time::Duration;

use proto::{
    chaos::{self, chaos_service_client::ChaosServiceClient},
    customer::{self, customer_service_client::CustomerServiceClient},
    email::{self, email_service_client::EmailServiceClient},
    loyalty::{
        self as pb, loyalty_service_client::LoyaltyServiceClient, spend_points_request::Price,
    },
    redemption::{self, redemption_service_client::RedemptionServiceClient},
};
use tonic::{Code, Request, Response, Status, transport::Channel};

use super::{Mesh, eventually, retrying};

#[derive(Clone)]
pub struct Member {
    pub id: String,
    gateway: Channel,
}

impl Mesh {
    pub fn customers(&self) -> CustomerServiceClient<Channel> {
        CustomerServiceClient::new(self.gateway.clone())
    }

    pub fn loyalty(&self) -> LoyaltyServiceClient<Channel> {
        LoyaltyServiceClient::new(self.gateway.clone())
    }

    pub fn chaos(&self) -> ChaosServiceClient<Channel> {
        ChaosServiceClient::new(self.gateway.clone())
    }

    pub async fn set(&self, service: &str, state: &str) {
        let request =
            chaos::SetStateRequest { service: service.into(), state: state.into(), percent: None };
        self.chaos().set_state(request).await.unwrap();
    }

    pub async fn kill(&self, service: &str) {
        self.chaos().kill(chaos::KillRequest { service: service.into() }).await.unwrap();
    }

    /// Creates and enrols nothing.
    pub fn member(&self, id: &str) -> Member {
        Member { id: id.into(), gateway: self.gateway.clone() }
    }

    pub async fn create(
        &self,
        id: &str,
        name: &str,
        email: &str,
        phone: &str,
    ) -> Result<customer::Customer, Status> {
        let (customer_id, name, email, phone) =
            (id.into(), name.into(), email.into(), phone.into());
        let request = customer::CreateCustomerRequest {
            customer_id,
            name,
            email,
            phone,
            marketing_consent: None,
        };
        Ok(self.customers().create_customer(request).await?.into_inner().customer.unwrap())
    }

    /// A new member, who has earned `points` with the purchase "opening".
    pub async fn enrolled(&self, id: &str, points: i64) -> Member {
        self.create(id, "Test Person", &format!("{id}@example.com"), "").await.unwrap();
        let member = self.member(id);
        member.enroll().await.unwrap();
        if points > 0 {
            member.earn("opening", &points.to_string()).await.unwrap();
        }
        member
    }

    pub async fn record(
        &self,
        purchases: Vec<pb::EarnPointsRequest>,
    ) -> Result<Vec<pb::PurchaseResult>, Status> {
        Ok(self
            .loyalty()
            .record_purchases(pb::RecordPurchasesRequest { purchases })
            .await?
            .into_inner()
            .results)
    }
}

pub fn purchase(customer_id: &str, purchase_id: &str, amount: &str) -> pb::EarnPointsRequest {
    let (customer_id, purchase_id, amount) =
        (customer_id.into(), purchase_id.into(), amount.into());
    pb::EarnPointsRequest { customer_id, purchase_id, amount, occurred_at: None }
}

/// The status of a call with an empty message. A stream is OK once it has begun.
pub async fn call_with_nothing(
    channel: Channel,
    path: &str,
    header: Option<(&'static str, &str)>,
) -> Code {
    let mut request = Request::new(());
    if let Some((name, value)) = header {
        request.metadata_mut().insert(name, value.parse().unwrap());
    }
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let reply = client
        .server_streaming(
            request,
            path.parse().unwrap(),
            tonic_prost::ProstCodec::<(), ()>::default(),
        )
        .await;
    reply.map_or_else(|status| status.code(), |_| Code::Ok)
}

impl Member {
    fn loyalty(&self) -> LoyaltyServiceClient<Channel> {
        LoyaltyServiceClient::new(self.gateway.clone())
    }

    pub async fn enroll(&self) -> Result<pb::Balance, Status> {
        let reply =
            self.loyalty().enroll(pb::EnrollRequest { customer_id: self.id.clone() }).await?;
        Ok(reply.into_inner().balance.unwrap())
    }

    pub async fn earn(&self, id: &str, amount: &str) -> Result<pb::EarnPointsResponse, Status> {
        self.loyalty().earn_points(purchase(&self.id, id, amount)).await.map(Response::into_inner)
    }

    pub fn spend_request(&self, id: &str, points: i64) -> pb::SpendPointsRequest {
        let (customer_id, price) = (self.id.clone(), Some(Price::Points(points)));
        pb::SpendPointsRequest {
            customer_id,
            redemption_id: id.into(),
            price,
            reason: String::new(),
        }
    }

    pub async fn spend(&self, id: &str, points: i64) -> Result<pb::Redemption, Status> {
        Ok(self
            .loyalty()
            .spend_points(self.spend_request(id, points))
            .await?
            .into_inner()
            .redemption
            .unwrap())
    }

    /// Returns once the points are held, with the call that goes on waiting for the outcome.
    pub async fn begin_spend(
        &self,
        id: &str,
        points: i64,
    ) -> tokio::task::JoinHandle<Result<pb::Redemption, Status>> {
        let (member, id) = (self.clone(), id.to_owned());
        let call = tokio::spawn(async move { member.spend(&id, points).await });
        eventually(async || self.balance().await, |balance| balance.held_points >= points).await;
        call
    }

    pub async fn spend_within(
        &self,
        id: &str,
        points: i64,
        deadline: Duration,
    ) -> Result<pb::Redemption, Status> {
        let mut request = Request::new(self.spend_request(id, points));
        request.set_timeout(deadline);
        Ok(self.loyalty().spend_points(request).await?.into_inner().redemption.unwrap())
    }

    pub async fn leave(&self, reason: &str) -> Result<pb::MemberStatus, Status> {
        let request =
            pb::LeaveProgramRequest { customer_id: self.id.clone(), reason: reason.into() };
        Ok(self.loyalty().leave_program(request).await?.into_inner().status.unwrap())
    }

    pub async fn rejoin(&self) -> Result<pb::MemberStatus, Status> {
        let request = pb::RejoinProgramRequest { customer_id: self.id.clone() };
        Ok(self.loyalty().rejoin_program(request).await?.into_inner().status.unwrap())
    }

    pub async fn try_balance(&self) -> Result<pb::Balance, Status> {
        let reply = self
            .loyalty()
            .get_balance(pb::GetBalanceRequest { customer_id: self.id.clone() })
            .await?;
        Ok(reply.into_inner().balance.unwrap())
    }

    pub async fn balance(&self) -> pb::Balance {
        self.try_balance().await.unwrap()
    }

    /// Points and held points.
    pub async fn points(&self) -> (i64, i64) {
        let balance = self.balance().await;
        (balance.points, balance.held_points)
    }

    pub async fn status(&self) -> pb::MemberStatus {
        let request = pb::GetCustomerStatusRequest { customer_id: self.id.clone() };
        self.loyalty().get_customer_status(request).await.unwrap().into_inner().status.unwrap()
    }

    pub async fn get_purchase(&self, id: &str) -> Result<pb::Purchase, Status> {
        let request =
            pb::GetPurchaseRequest { customer_id: self.id.clone(), purchase_id: id.into() };
        Ok(self.loyalty().get_purchase(request).await?.into_inner().purchase.unwrap())
    }

    pub async fn get_redemption(&self, id: &str) -> Result<pb::Redemption, Status> {
        let request =
            pb::GetRedemptionRequest { customer_id: self.id.clone(), redemption_id: id.into() };
        Ok(self.loyalty().get_redemption(request).await?.into_inner().redemption.unwrap())
    }

    /// The whole ledger, oldest first, after checking that it adds up to the balance.
    pub async fn ledger(&self) -> Vec<pb::Transaction> {
        let (mut entries, mut page_token) = (Vec::new(), String::new());
        while {
            let request = pb::ListTransactionsRequest {
                customer_id: self.id.clone(),
                page_size: 700,
                page_token,
                include_erased: false,
            };
            let page = self.loyalty().list_transactions(request).await.unwrap().into_inner();
            entries.extend(page.transactions);
            page_token = page.next_page_token;
            !page_token.is_empty()
        } {}
        entries.reverse();

        let mut sum = 0;
        for entry in &entries {
            sum += entry.points;
            assert_eq!(entry.points_after, sum, "{entry:?}");
        }
        assert_eq!(self.balance().await.points, sum);
        entries
    }

    pub async fn vouchers(&self) -> Vec<redemption::Voucher> {
        let request = redemption::ListVouchersRequest {
            customer_id: self.id.clone(),
            page_size: 1_000,
            ..Default::default()
        };
        let mut redemption = RedemptionServiceClient::new(self.gateway.clone());
        retrying(async || redemption.list_vouchers(request.clone()).await)
            .await
            .into_inner()
            .vouchers
    }

    /// Oldest first.
    pub async fn emails(&self) -> Vec<email::Email> {
        let request =
            email::ListEmailsRequest { customer_id: self.id.clone(), ..Default::default() };
        let mut email = EmailServiceClient::new(self.gateway.clone());
        retrying(async || email.list_emails(request.clone()).await)
            .await
            .into_inner()
            .emails
            .into_iter()
            .rev()
            .collect()
    }
}

impl Mesh {
    /// The templates of a member's emails, once nothing more is on its way.
    pub async fn mailed(&self, member: &Member) -> Vec<String> {
        self.until_delivered().await;
        member.emails().await.into_iter().map(|email| email.template).collect()
    }
}
