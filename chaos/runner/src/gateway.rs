//! The mesh's API, in the terms of a recording.

use std::time::{Duration, SystemTime};

use proto::{
    chaos::chaos_service_client::ChaosServiceClient,
    customer::{self, customer_service_client::CustomerServiceClient},
    loyalty::{
        self as pb, loyalty_service_client::LoyaltyServiceClient, spend_points_request::Price,
    },
    redemption::{UseVoucherRequest, redemption_service_client::RedemptionServiceClient},
    scenario::{PublishRequest, scenario_service_client::ScenarioServiceClient},
};
use rust_decimal::Decimal;
use tonic::{Code, Status, body::Body, service::interceptor::ResponseBody};
use tonic_types::StatusExt;
use tower::util::BoxCloneSyncService;

use crate::{
    recording::{Answer, Balance, Request},
    scenario,
};

/// Errors that can have the status of a refusal, but do not give the request's outcome.
const NOT_REFUSALS: [&str; 6] = [
    "FAULT_INJECTED",
    "CUSTOMER_CHECK_FAILED",
    "BACKLOG_FULL",
    "CONTENDED",
    "STORE_UNAVAILABLE",
    "MEMBER_FROZEN",
];
const ADJUSTMENT_REQUESTER: &str = "chaos-support";
const ADJUSTMENT_APPROVER: &str = "chaos-manager";
/// The last day of an imported lot. It must differ from that of the backdated purchases.
const EXPIRED_LOT_DAY: &str = "2020-01-01";

/// To the gateway, through an interceptor that adds any credentials.
pub type Connection = BoxCloneSyncService<
    http::Request<Body>,
    http::Response<ResponseBody<Body>>,
    tonic::transport::Error,
>;

#[derive(Clone)]
pub struct Gateway {
    pub connection: Connection,
    pub deadline: Duration,
}

impl Gateway {
    pub fn chaos(&self) -> ChaosServiceClient<Connection> {
        ChaosServiceClient::new(self.connection.clone())
    }

    pub fn loyalty(&self) -> LoyaltyServiceClient<Connection> {
        LoyaltyServiceClient::new(self.connection.clone())
    }

    pub fn create_customer_client(&self) -> CustomerServiceClient<Connection> {
        CustomerServiceClient::new(self.connection.clone())
    }

    pub fn create_redemption_client(&self) -> RedemptionServiceClient<Connection> {
        RedemptionServiceClient::new(self.connection.clone())
    }

    pub fn create_scenario_client(&self) -> ScenarioServiceClient<Connection> {
        ScenarioServiceClient::new(self.connection.clone())
    }

    pub fn timed<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.set_timeout(self.deadline);
        request
    }

    pub async fn send(&self, member: &str, request: &Request) -> Answer {
        self.try_send(member.to_owned(), request.clone()).await.unwrap_or_else(failure)
    }

    /// Sends purchases, each with its member, in one RecordPurchases. Answers in the same order.
    pub async fn record(&self, purchases: &[(String, Request)]) -> Vec<Answer> {
        let messages = purchases.iter().map(|(member, request)| build_purchase(member, request));
        let request = self.timed(pb::RecordPurchasesRequest { purchases: messages.collect() });
        match self.loyalty().record_purchases(request).await {
            Ok(reply) => {
                let results = reply.into_inner().results.into_iter();
                results
                    .map(|it| purchase_answer(it.state(), it.points_earned, it.refusal))
                    .collect()
            }
            Err(status) => vec![failure(status); purchases.len()],
        }
    }

    async fn try_send(&self, customer_id: String, request: Request) -> Result<Answer, Status> {
        let mut loyalty = self.loyalty();
        Ok(match request {
            Request::Enrol => {
                self.create_customer(&customer_id).await?;
                loyalty.enroll(self.timed(pb::EnrollRequest { customer_id })).await?;
                Answer::Done
            }
            Request::Purchase { queued: true, .. } => {
                let answer = self.record(&[(customer_id, request)]).await.pop();
                answer.ok_or_else(|| Status::internal("RecordPurchases gave no result"))?
            }
            Request::Purchase { .. } => {
                let request = self.timed(build_purchase(&customer_id, &request));
                let reply = loyalty.earn_points(request).await?.into_inner();
                Answer::Applied { points: reply.points_earned, balance: reply.balance.map(balance) }
            }
            Request::Spend { id: redemption_id, points, reward } => {
                let price = Some(reward.map_or(Price::Points(points), Price::RewardId));
                let request = pb::SpendPointsRequest {
                    customer_id,
                    redemption_id,
                    price,
                    ..Default::default()
                };
                let reply = loyalty.spend_points(self.timed(request)).await?.into_inner();
                spend_answer(reply.redemption, reply.balance.map(balance))
            }
            Request::Return { id: return_id, purchase: purchase_id, cents } => {
                let request = pb::ReturnPurchaseRequest {
                    customer_id,
                    purchase_id,
                    return_id,
                    amount: amount(cents),
                };
                let reply = loyalty.return_purchase(self.timed(request)).await?.into_inner();
                let points = reply.purchase_return.unwrap_or_default().points_taken;
                Answer::Applied { points, balance: reply.balance.map(balance) }
            }
            Request::Leave => {
                let request = pb::LeaveProgramRequest { customer_id, ..Default::default() };
                loyalty.leave_program(self.timed(request)).await?;
                Answer::Done
            }
            Request::Rejoin => {
                loyalty
                    .rejoin_program(self.timed(pb::RejoinProgramRequest { customer_id }))
                    .await?;
                Answer::Done
            }
            Request::Read => {
                let request = self.timed(pb::GetCustomerStatusRequest { customer_id });
                let reply = loyalty.get_customer_status(request).await?.into_inner();
                let status = reply.status.unwrap_or_default();
                Answer::Status {
                    balance: balance(reply.balance.unwrap_or_default()),
                    left_at: status.left_at.map(|at| at.to_string()),
                    has_ended: status.state() == pb::MemberState::Expired,
                    is_frozen: status.frozen,
                }
            }
            Request::LookUpPurchase { id: purchase_id } => {
                let request = self.timed(pb::GetPurchaseRequest { customer_id, purchase_id });
                let found =
                    loyalty.get_purchase(request).await?.into_inner().purchase.unwrap_or_default();
                purchase_answer(found.state(), found.points_earned, found.refusal)
            }
            Request::LookUpSpend { id: redemption_id } => {
                let request = self.timed(pb::GetRedemptionRequest { customer_id, redemption_id });
                spend_answer(loyalty.get_redemption(request).await?.into_inner().redemption, None)
            }
            Request::Refund { spend: redemption_id } => {
                let request = pb::RefundRedemptionRequest {
                    customer_id,
                    redemption_id,
                    ..Default::default()
                };
                let reply = loyalty.refund_redemption(self.timed(request)).await?.into_inner();
                spend_answer(reply.redemption, reply.balance.map(balance))
            }
            Request::UseVoucher { code, use_id, .. } => {
                let request = self.timed(UseVoucherRequest { code, use_id });
                self.create_redemption_client().use_voucher(request).await?;
                Answer::Done
            }
            Request::Adjust { id: adjustment_id, points } => {
                let (reason, actor) = ("Chaos experiment".into(), ADJUSTMENT_REQUESTER.into());
                let request =
                    pb::AdjustPointsRequest { customer_id, adjustment_id, points, reason, actor };
                let reply = loyalty.adjust_points(self.timed(request)).await?.into_inner();
                convert_adjustment(reply.adjustment, reply.balance)
            }
            Request::Decide { id: adjustment_id, approves } => {
                let (reason, actor) = (String::new(), ADJUSTMENT_APPROVER.into());
                if approves {
                    let request =
                        pb::ApproveAdjustmentRequest { customer_id, adjustment_id, actor, reason };
                    let reply = loyalty.approve_adjustment(self.timed(request)).await?.into_inner();
                    convert_adjustment(reply.adjustment, reply.balance)
                } else {
                    let request =
                        pb::RejectAdjustmentRequest { customer_id, adjustment_id, actor, reason };
                    let reply = loyalty.reject_adjustment(self.timed(request)).await?.into_inner();
                    convert_adjustment(reply.adjustment, reply.balance)
                }
            }
            Request::Import { points, expired_points, grace_ends_at } => {
                let lot = pb::Lot { points: expired_points, last_day: EXPIRED_LOT_DAY.into() };
                let opening = pb::Opening {
                    points,
                    lots: Vec::from_iter((expired_points > 0).then_some(lot)),
                    grace_ends_at: grace_ends_at.map(|seconds| convert_unix_time(seconds).into()),
                    ..Default::default()
                };
                self.import_member(customer_id, opening).await?
            }
            Request::Erase => {
                let request = customer::DeleteCustomerRequest { customer_id, ..Default::default() };
                let reply =
                    self.create_customer_client().delete_customer(self.timed(request)).await?;
                if reply.into_inner().complete { Answer::Done } else { Answer::Undecided }
            }
            Request::Publish { event } => {
                let event = Some(scenario::build_event(customer_id, event));
                self.create_scenario_client().publish(self.timed(PublishRequest { event })).await?;
                Answer::Done
            }
            Request::Inspect => {
                let request = self.timed(pb::InspectMemberRequest { customer_id });
                let reply = loyalty.inspect_member(request).await?.into_inner();
                Answer::Inspected {
                    balance: reply.view.and_then(|view| view.balance).map(balance),
                    frozen_reason: reply.frozen,
                }
            }
        })
    }

    async fn create_customer(&self, id: &str) -> Result<(), Status> {
        let (customer_id, email) = (id.to_owned(), format_email_address(id));
        let request = customer::CreateCustomerRequest { customer_id, email, ..Default::default() };
        self.create_customer_client().create_customer(self.timed(request)).await.map(drop)
    }

    /// QUEUED and PRESENT both mean that the import is stored ahead of any later command.
    async fn import_member(
        &self,
        customer_id: String,
        opening: pb::Opening,
    ) -> Result<Answer, Status> {
        let member = customer::ImportedMember {
            email: format_email_address(&customer_id),
            customer_id,
            opening: Some(opening),
            ..Default::default()
        };
        let request =
            customer::ImportMembersRequest { members: vec![member], ..Default::default() };
        let reply = self.create_customer_client().import_members(self.timed(request)).await?;
        let result = reply.into_inner().results.pop().unwrap_or_default();
        Ok(match result.state() {
            pb::ImportState::Queued | pb::ImportState::Present => Answer::Done,
            _ => refusal(result.refusal.unwrap_or_default().reason),
        })
    }
}

/// No mail can be delivered to `.invalid`.
fn format_email_address(customer_id: &str) -> String {
    format!("{customer_id}@chaos.invalid")
}

fn convert_unix_time(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn failure(status: Status) -> Answer {
    use Code::*;
    let reason = status.get_details_error_info().map(|info| info.reason);
    match (status.code(), reason) {
        (
            InvalidArgument | NotFound | AlreadyExists | FailedPrecondition | DataLoss,
            Some(reason),
        ) => refusal(reason),
        (code, reason) => Answer::Unknown { error: reason.unwrap_or_else(|| format!("{code:?}")) },
    }
}

fn refusal(reason: String) -> Answer {
    match NOT_REFUSALS.contains(&reason.as_str()) {
        true => Answer::Unknown { error: reason },
        false => Answer::Refused { reason },
    }
}

fn build_purchase(member: &str, request: &Request) -> pb::EarnPointsRequest {
    let Request::Purchase { id, cents, occurred_at, .. } = request else {
        return pb::EarnPointsRequest::default();
    };
    pb::EarnPointsRequest {
        customer_id: member.to_owned(),
        purchase_id: id.clone(),
        amount: amount(*cents),
        occurred_at: occurred_at.map(|seconds| convert_unix_time(seconds).into()),
    }
}

fn amount(cents: i64) -> String {
    Decimal::new(cents, 2).to_string()
}

fn purchase_answer(state: pb::PurchaseState, points: i64, why: Option<pb::Refusal>) -> Answer {
    match state {
        pb::PurchaseState::Queued => Answer::Undecided,
        pb::PurchaseState::Applied => Answer::Applied { points, balance: None },
        _ => refusal(why.unwrap_or_default().reason),
    }
}

fn spend_answer(spend: Option<pb::Redemption>, balance: Option<Balance>) -> Answer {
    let spend = spend.unwrap_or_default();
    match spend.state() {
        pb::RedemptionState::Pending => Answer::Undecided,
        pb::RedemptionState::Completed => {
            Answer::Completed { code: spend.voucher.unwrap_or_default().code, balance }
        }
        pb::RedemptionState::Refunded => Answer::Refunded { balance },
        _ => Answer::Compensated { reason: spend.refusal.unwrap_or_default().reason, balance },
    }
}

fn convert_adjustment(adjustment: Option<pb::Adjustment>, after: Option<pb::Balance>) -> Answer {
    let adjustment = adjustment.unwrap_or_default();
    match adjustment.state() {
        pb::AdjustmentState::Pending => Answer::Undecided,
        pb::AdjustmentState::Applied => {
            Answer::Applied { points: adjustment.points.abs(), balance: after.map(balance) }
        }
        pb::AdjustmentState::Rejected | pb::AdjustmentState::Lapsed => Answer::Declined,
        _ => refusal(adjustment.refusal.unwrap_or_default().reason),
    }
}

pub fn balance(balance: pb::Balance) -> Balance {
    let pb::Balance { points, held_points: held, lifetime_points: lifetime, tier } = balance;
    Balance { points, held, lifetime, tier }
}
