//! `ScenarioService`. Each method is in the module of its subject.

mod dry_run;
mod events;
mod messages;
mod opt_outs;
mod runs;
mod scenarios;
mod sending;
mod suppression_checks;

use std::sync::Arc;

use futures::stream::BoxStream;
use mesh::Caller;
use proto::{
    error::about,
    scenario::{self as pb, scenario_service_server::ScenarioService},
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Response, Status};

use crate::{peers::Peers, sandbox::SandboxPool, storage::Storage, temporal::Runs};

/// Streams are past the limit on calls in flight once they have begun, so they have their own.
const MAX_STREAMS: usize = 100;

type Reply<T> = Result<T, Status>;
type Outbound = BoxStream<'static, Reply<pb::StreamOutboundResponse>>;

pub struct Api {
    storage: Arc<Storage>,
    peers: Peers,
    runs: Runs,
    sandbox: Arc<SandboxPool>,
    stopping: CancellationToken,
    streams: Arc<Semaphore>,
}

impl Api {
    pub fn new(
        storage: Arc<Storage>,
        peers: Peers,
        runs: Runs,
        sandbox: Arc<SandboxPool>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            storage,
            peers,
            runs,
            sandbox,
            stopping,
            streams: Semaphore::new(MAX_STREAMS).into(),
        }
    }
}

macro_rules! serve {
    ($($method:ident($request:ident) -> $reply:ty;)*) => {
        #[tonic::async_trait]
        impl ScenarioService for Api {
            type StreamOutboundStream = Outbound;

            async fn activate_scenario(&self, request: Request<pb::ActivateScenarioRequest>) -> Reply<Response<pb::ActivateScenarioResponse>> {
                let caller = Caller::of(&request).name;
                self.activate(request.into_inner(), caller).await.map(Response::new)
            }

            $(async fn $method(&self, request: Request<pb::$request>) -> Reply<Response<$reply>> {
                Api::$method(self, request.into_inner()).await.map(Response::new)
            })*
        }
    };
}

serve! {
    save_scenario(SaveScenarioRequest) -> pb::SaveScenarioResponse;
    get_scenario(GetScenarioRequest) -> pb::GetScenarioResponse;
    list_scenarios(ListScenariosRequest) -> pb::ListScenariosResponse;
    list_ready_made(ListReadyMadeRequest) -> pb::ListReadyMadeResponse;
    validate_graph(ValidateGraphRequest) -> pb::ValidateGraphResponse;
    pause_scenario(PauseScenarioRequest) -> pb::PauseScenarioResponse;
    delete_scenario(DeleteScenarioRequest) -> pb::DeleteScenarioResponse;
    dry_run(DryRunRequest) -> pb::DryRunResponse;

    get_counts(GetCountsRequest) -> pb::GetCountsResponse;
    list_runs(ListRunsRequest) -> pb::ListRunsResponse;
    get_run(GetRunRequest) -> pb::GetRunResponse;
    cancel_run(CancelRunRequest) -> pb::CancelRunResponse;
    cancel_runs(CancelRunsRequest) -> pb::CancelRunsResponse;
    erase_recipient(EraseRecipientRequest) -> pb::EraseRecipientResponse;
    batch_check_suppressions(BatchCheckSuppressionsRequest) -> pb::BatchCheckSuppressionsResponse;

    get_catalogue(GetCatalogueRequest) -> pb::GetCatalogueResponse;
    publish(PublishRequest) -> pb::PublishResponse;
    list_set_aside(ListSetAsideRequest) -> pb::ListSetAsideResponse;
    delete_set_aside(DeleteSetAsideRequest) -> pb::DeleteSetAsideResponse;

    list_messages(ListMessagesRequest) -> pb::ListMessagesResponse;
    stream_outbound(StreamOutboundRequest) -> Outbound;
    acknowledge_message(AcknowledgeMessageRequest) -> pb::AcknowledgeMessageResponse;

    get_sending_policy(GetSendingPolicyRequest) -> pb::GetSendingPolicyResponse;
    put_sending_policy(PutSendingPolicyRequest) -> pb::PutSendingPolicyResponse;
    suppress(SuppressRequest) -> pb::SuppressResponse;
    unsuppress(UnsuppressRequest) -> pb::UnsuppressResponse;
    list_suppressions(ListSuppressionsRequest) -> pb::ListSuppressionsResponse;
    unsubscribe(UnsubscribeRequest) -> pb::UnsubscribeResponse;
    record_opt_out(RecordOptOutRequest) -> pb::RecordOptOutResponse;
    find_opt_out(FindOptOutRequest) -> pb::FindOptOutResponse;
    delete_opt_out(DeleteOptOutRequest) -> pb::DeleteOptOutResponse;
    check_email_recipient(CheckEmailRecipientRequest) -> pb::CheckEmailRecipientResponse;
}

/// For the `field` that names a `thing`, such as a run.
fn not_found(field: &str, thing: &str) -> Status {
    let reason = format!("{}_NOT_FOUND", thing.to_uppercase());
    about(field, Code::NotFound, &reason, format!("there is no such {thing}"))
}
