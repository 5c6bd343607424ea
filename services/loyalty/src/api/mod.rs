//! `LoyaltyService`. Each method is in the module of its subject.

mod audit;
mod call;
mod currency;
mod errors;
mod events;
mod export;
mod members;
mod opening;
mod parse;
mod present;
mod programme;
mod purchases;
mod report;
mod rewards;
mod spends;
mod support;
mod watch;
mod writes;

use std::sync::Arc;

use futures::stream::BoxStream;
use proto::{
    error::status,
    loyalty::{self as pb, loyalty_service_server::LoyaltyService},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Response, Status};

use self::call::Call;
use crate::{
    customer_checks::CustomerChecks, dispatcher::Dispatcher, storage::Storage, temporal::Workflows,
};

/// Streams are past the limit on calls in flight once they have begun, so they have their own.
const MAX_STREAMS: usize = 5_000;

type Reply<T> = Result<T, Status>;
type Stream<T> = BoxStream<'static, Reply<T>>;

#[derive(Clone)]
pub struct Api {
    storage: Arc<Storage>,
    dispatcher: Arc<Dispatcher>,
    workflows: Workflows,
    customers: CustomerChecks,
    stopping: CancellationToken,
    long_waits: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

macro_rules! serve {
    ($($method:ident($request:ident) -> $reply:ty;)*) => {
        #[tonic::async_trait]
        impl LoyaltyService for Api {
            type WatchMemberStream = Stream<pb::WatchMemberResponse>;
            type StreamEventsStream = Stream<pb::StreamEventsResponse>;

            $(async fn $method(&self, request: Request<pb::$request>) -> Reply<Response<$reply>> {
                let call = Call::of(&request, self.storage.rules().await?);
                Api::$method(self, request.into_inner(), &call).await.map(Response::new)
            })*
        }
    };
}

serve! {
    enroll(EnrollRequest) -> pb::EnrollResponse;
    leave_program(LeaveProgramRequest) -> pb::LeaveProgramResponse;
    rejoin_program(RejoinProgramRequest) -> pb::RejoinProgramResponse;
    erase_member(EraseMemberRequest) -> pb::EraseMemberResponse;
    get_balance(GetBalanceRequest) -> pb::GetBalanceResponse;
    get_customer_status(GetCustomerStatusRequest) -> pb::GetCustomerStatusResponse;
    list_transactions(ListTransactionsRequest) -> pb::ListTransactionsResponse;
    list_members(ListMembersRequest) -> pb::ListMembersResponse;
    batch_get_members(BatchGetMembersRequest) -> pb::BatchGetMembersResponse;

    earn_points(EarnPointsRequest) -> pb::EarnPointsResponse;
    record_purchases(RecordPurchasesRequest) -> pb::RecordPurchasesResponse;
    preview_points(PreviewPointsRequest) -> pb::PreviewPointsResponse;
    return_purchase(ReturnPurchaseRequest) -> pb::ReturnPurchaseResponse;
    get_purchase(GetPurchaseRequest) -> pb::GetPurchaseResponse;
    list_refused_purchases(ListRefusedPurchasesRequest) -> pb::ListRefusedPurchasesResponse;

    spend_points(SpendPointsRequest) -> pb::SpendPointsResponse;
    refund_redemption(RefundRedemptionRequest) -> pb::RefundRedemptionResponse;
    get_redemption(GetRedemptionRequest) -> pb::GetRedemptionResponse;

    put_reward(PutRewardRequest) -> pb::PutRewardResponse;
    list_rewards(ListRewardsRequest) -> pb::ListRewardsResponse;
    delete_reward(DeleteRewardRequest) -> pb::DeleteRewardResponse;

    adjust_points(AdjustPointsRequest) -> pb::AdjustPointsResponse;
    approve_adjustment(ApproveAdjustmentRequest) -> pb::ApproveAdjustmentResponse;
    reject_adjustment(RejectAdjustmentRequest) -> pb::RejectAdjustmentResponse;
    get_adjustment(GetAdjustmentRequest) -> pb::GetAdjustmentResponse;
    list_pending_adjustments(ListPendingAdjustmentsRequest) -> pb::ListPendingAdjustmentsResponse;

    get_programme(GetProgrammeRequest) -> pb::GetProgrammeResponse;
    update_programme(UpdateProgrammeRequest) -> pb::UpdateProgrammeResponse;

    inspect_member(InspectMemberRequest) -> pb::InspectMemberResponse;
    list_forgotten_members(ListForgottenMembersRequest) -> pb::ListForgottenMembersResponse;
    repair_member(RepairMemberRequest) -> pb::RepairMemberResponse;

    open_members(OpenMembersRequest) -> pb::OpenMembersResponse;
    export_ledger(ExportLedgerRequest) -> pb::ExportLedgerResponse;
    get_report(GetReportRequest) -> pb::GetReportResponse;
    watch_member(WatchMemberRequest) -> Stream<pb::WatchMemberResponse>;
    stream_events(StreamEventsRequest) -> Stream<pb::StreamEventsResponse>;
}

impl Api {
    pub fn new(
        storage: Arc<Storage>,
        dispatcher: Arc<Dispatcher>,
        workflows: Workflows,
        customers: CustomerChecks,
        stopping: CancellationToken,
    ) -> Self {
        let long_waits = Arc::new(Semaphore::new(spends::MAX_LONG_WAITS));
        let streams = Arc::new(Semaphore::new(MAX_STREAMS));
        Self { storage, dispatcher, workflows, customers, stopping, long_waits, streams }
    }

    fn place_for_stream(&self) -> Reply<OwnedSemaphorePermit> {
        let too_many =
            |_| status(Code::ResourceExhausted, "OVERLOADED", "too many streams are open");
        self.streams.clone().try_acquire_owned().map_err(too_many)
    }
}
