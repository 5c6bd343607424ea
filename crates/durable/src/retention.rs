//! How long the namespace keeps the histories of closed runs.

use std::time::Duration;

use temporalio_common::protos::temporal::api::{
    namespace::v1::NamespaceConfig,
    workflowservice::v1::{DescribeNamespaceRequest, UpdateNamespaceRequest},
};
use tonic::Request;

use crate::{Engine, Error};

impl Engine {
    /// Returns how long a run's history is kept after the run closes or continues as new.
    pub async fn get_retention(&self) -> Result<Duration, Error> {
        let namespace = self.config.namespace.clone();
        let request = Request::new(DescribeNamespaceRequest { namespace, ..Default::default() });
        let mut service = self.client().await?.connection().workflow_service();
        let response = service.describe_namespace(request).await.map_err(Error::temporal)?;
        let config = response.into_inner().config.unwrap_or_default();
        let retention = config.workflow_execution_retention_ttl.unwrap_or_default();
        retention.try_into().map_err(Error::temporal)
    }

    /// Sets the namespace's retention. This needs permission to update the namespace, which
    /// Temporal Cloud does not give through this API.
    pub async fn set_retention(&self, retention: Duration) -> Result<(), Error> {
        let config = NamespaceConfig {
            workflow_execution_retention_ttl: Some(retention.try_into().map_err(Error::temporal)?),
            ..Default::default()
        };
        let request = Request::new(UpdateNamespaceRequest {
            namespace: self.config.namespace.clone(),
            config: Some(config),
            ..Default::default()
        });
        let mut service = self.client().await?.connection().workflow_service();
        service.update_namespace(request).await.map(drop).map_err(Error::temporal)
    }
}
