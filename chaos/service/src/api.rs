//! `ChaosService`.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use mesh::Service;
use proto::chaos::{
    self as pb, chaos_service_server::ChaosService, process_service_client::ProcessServiceClient,
};
use tonic::{Request, Response, Status, transport::Channel};

use crate::{
    board::Board,
    fault::{Fault, parse_service},
    traffic::Traffic,
};

type Reply<T> = Result<Response<T>, Status>;

pub struct Api {
    pub board: Arc<Board>,
    /// To each breakable service.
    pub channels: BTreeMap<Service, Channel>,
    pub traffic: Traffic,
}

#[tonic::async_trait]
impl ChaosService for Api {
    async fn list_services(
        &self,
        _: Request<pb::ListServicesRequest>,
    ) -> Reply<pb::ListServicesResponse> {
        let services =
            try_join_all(Service::BREAKABLE.map(|service| self.describe(service))).await?;
        Ok(Response::new(pb::ListServicesResponse { services }))
    }

    async fn get_traffic(
        &self,
        _: Request<pb::GetTrafficRequest>,
    ) -> Reply<pb::GetTrafficResponse> {
        Ok(Response::new(pb::GetTrafficResponse { services: self.traffic.last_minute().await? }))
    }

    async fn set_state(
        &self,
        request: Request<pb::SetStateRequest>,
    ) -> Reply<pb::SetStateResponse> {
        let request = request.into_inner();
        let service = parse_service(&request.service)?;
        let fault = Fault::parse(&request.state, request.percent)?;
        Ok(Response::new(pb::SetStateResponse { service: Some(self.set(service, fault).await?) }))
    }

    async fn reset(&self, _: Request<pb::ResetRequest>) -> Reply<pb::ResetResponse> {
        let resets = Service::BREAKABLE.map(|service| self.set(service, Fault::NONE));
        Ok(Response::new(pb::ResetResponse { services: try_join_all(resets).await? }))
    }

    async fn kill(&self, request: Request<pb::KillRequest>) -> Reply<pb::KillResponse> {
        let service = parse_service(&request.into_inner().service)?;
        let mut process =
            ProcessServiceClient::new(mesh::trace::propagating(self.channels[&service].clone()));
        let mut last_words = process.die(pb::DieRequest {}).await?.into_inner();
        while let Ok(Some(_)) = last_words.message().await {}
        tracing::info!(%service, "killed");
        Ok(Response::new(pb::KillResponse {}))
    }
}

impl Api {
    async fn set(&self, service: Service, fault: Fault) -> Result<pb::ServiceState, Status> {
        self.board.set_fault(service, fault).await?;
        tracing::info!(%service, %fault, "fault set");
        self.describe(service).await
    }

    async fn describe(&self, service: Service) -> Result<pb::ServiceState, Status> {
        let Fault { state, percent } = self.board.fault(service).await?;
        let healthy = mesh::is_serving(self.channels[&service].clone(), service).await;
        Ok(pb::ServiceState {
            service: service.to_string(),
            state: state.to_string(),
            percent,
            healthy,
        })
    }
}
