use std::sync::Arc;

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use opentelemetry_sdk::trace::SdkTracerProvider;
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, WorkflowExecutionStatus, WorkflowIdConflictPolicy,
    WorkflowIdReusePolicy, WorkflowStartOptions, WorkflowUpdateWithStartOptions,
    errors::{
        WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError, WorkflowUpdateError,
        WorkflowUpdateWithStartError,
    },
};
use temporalio_common::{
    HasWorkflowDefinition, SignalDefinition, UntypedWorkflow, UpdateDefinition,
    protos::temporal::api::{
        enums::v1::TaskQueueType,
        taskqueue::v1::TaskQueue,
        workflowservice::v1::{DescribeTaskQueueRequest, GetSystemInfoRequest},
    },
};
use temporalio_sdk::opentelemetry::{OpenTelemetryPlugin, WorkflowIdGenerator};
use tokio::sync::OnceCell;

use crate::{Config, Failure, Telemetry, TelemetryConfig, temporal::failure};

/// Starts a process's JSON logs, its Prometheus endpoint and its export of spans, whose ids then
/// stay the same when a workflow is replayed.
pub fn start_telemetry(
    service: &'static str,
    config: &TelemetryConfig,
) -> anyhow::Result<Telemetry> {
    Telemetry::start_on(
        SdkTracerProvider::builder().with_id_generator(WorkflowIdGenerator::default()),
        service,
        config,
    )
}

/// Why a call to Temporal gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    /// It was never started, or it was terminated.
    #[error("the workflow is not running")]
    NotRunning,
    /// The workflow ended in this way.
    #[error(transparent)]
    Failed(Failure),
    /// What was asked may still happen.
    #[error("Temporal: {0}")]
    Temporal(String),
}

impl Error {
    pub(crate) fn temporal(cause: impl ToString) -> Self {
        Self::Temporal(cause.to_string())
    }
}

/// One task queue in one namespace. It connects on first use, so a process can start, and do what
/// needs no Temporal, while the server is down.
#[derive(Clone)]
pub struct Engine {
    pub(crate) config: Arc<Config>,
    pub(crate) task_queue: &'static str,
    connection: Arc<ConnectionOptions>,
    is_traced: bool,
    client: Arc<OnceCell<Client>>,
}

impl Engine {
    pub fn new(config: Config, task_queue: &'static str) -> Result<Self, Error> {
        let connection = config.connection()?.into();
        Ok(Self {
            config: config.into(),
            task_queue,
            connection,
            is_traced: false,
            client: Arc::default(),
        })
    }

    /// Gives each workflow, message and activity a span, linked through Temporal's headers. Call
    /// [`start_telemetry`] first.
    pub fn traced(self) -> Self {
        Self { is_traced: true, client: Arc::default(), ..self }
    }

    /// For health checks.
    pub async fn ping(self) -> Result<(), Error> {
        let mut service = self.client().await?.connection().workflow_service();
        let reply = service.get_system_info(tonic::Request::new(GetSystemInfoRequest {})).await;
        reply.map(drop).map_err(|status| Error::temporal(status.message()))
    }

    /// About how many workflow and activity tasks wait for a worker.
    pub async fn backlog(&self) -> Result<i64, Error> {
        let mut service = self.client().await?.connection().workflow_service();
        let mut tasks = 0;
        for kind in [TaskQueueType::Workflow, TaskQueueType::Activity] {
            let request = DescribeTaskQueueRequest {
                namespace: self.config.namespace.clone(),
                task_queue: Some(TaskQueue {
                    name: self.task_queue.to_owned(),
                    ..Default::default()
                }),
                task_queue_type: kind.into(),
                report_stats: true,
                ..Default::default()
            };
            let reply = service
                .describe_task_queue(tonic::Request::new(request))
                .await
                .map_err(Error::temporal)?;
            tasks += reply.into_inner().stats.map_or(0, |stats| stats.approximate_backlog_count);
        }
        Ok(tasks)
    }

    /// Runs a workflow to its end, once for each id for as long as Temporal remembers it. So a caller
    /// who got no answer can call again, and gets the first outcome.
    pub async fn run<W>(&self, workflow: W, id: &str, input: W::Input) -> Result<W::Output, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        self.start(workflow, id, input).await?.await
    }

    /// Like [`Engine::run`], but an id is free again once its workflow has ended.
    pub async fn run_again<W>(
        &self,
        workflow: W,
        id: &str,
        input: W::Input,
    ) -> Result<W::Output, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        self.start_with(WorkflowIdReusePolicy::AllowDuplicate, workflow, id, input).await?.await
    }

    /// The first half of [`Engine::run`]. The future that it returns waits for the workflow's end.
    pub async fn start<W>(
        &self,
        workflow: W,
        id: &str,
        input: W::Input,
    ) -> Result<impl Future<Output = Result<W::Output, Error>> + use<W>, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        self.start_with(WorkflowIdReusePolicy::RejectDuplicate, workflow, id, input).await
    }

    /// Starts a workflow unless one with this id is running, and does not wait for its end.
    pub async fn keep_running<W>(&self, workflow: W, id: &str, input: W::Input) -> Result<(), Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        self.start_with(WorkflowIdReusePolicy::AllowDuplicate, workflow, id, input).await.map(drop)
    }

    /// Like [`Engine::keep_running`], but tells whether it was this call that started the workflow.
    pub async fn start_unless_running<W>(
        &self,
        workflow: W,
        id: &str,
        input: W::Input,
    ) -> Result<bool, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        let options = WorkflowStartOptions::new(self.task_queue, id)
            .id_conflict_policy(WorkflowIdConflictPolicy::Fail)
            .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicate);
        match self.client().await?.start_workflow(workflow, input, options.build()).await {
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(false),
            started => started.map(|_| true).map_err(Error::temporal),
        }
    }

    async fn start_with<W>(
        &self,
        reuse: WorkflowIdReusePolicy,
        workflow: W,
        id: &str,
        input: W::Input,
    ) -> Result<impl Future<Output = Result<W::Output, Error>> + use<W>, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
    {
        let options = WorkflowStartOptions::new(self.task_queue, id)
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .id_reuse_policy(reuse);
        let client = self.client().await?;
        let started = match client.start_workflow(workflow, input, options.build()).await {
            Err(WorkflowStartError::AlreadyStarted { .. }) => client.get_workflow_handle::<W>(id),
            started => started.map_err(Error::temporal)?,
        };
        Ok(async move {
            started.get_result(Default::default()).await.map_err(|error| match error {
                WorkflowGetResultError::Failed(cause) => Error::Failed(failure::read(&cause)),
                WorkflowGetResultError::Cancelled { .. } => Error::Failed(Failure::Cancelled),
                error => Error::temporal(error),
            })
        })
    }

    pub async fn signal<S>(&self, id: &str, signal: S, input: S::Input) -> Result<(), Error>
    where
        S: SignalDefinition<Workflow: HasWorkflowDefinition<Run = S::Workflow>, Input: Send> + Send,
    {
        let workflow = self.client().await?.get_workflow_handle::<S::Workflow>(id);
        workflow.signal(signal, input, Default::default()).await.map_err(Error::from)
    }

    /// Asks a workflow to stop. Its sagas compensate.
    pub async fn cancel(&self, id: &str) -> Result<(), Error> {
        Ok(self
            .client()
            .await?
            .get_workflow_handle::<UntypedWorkflow>(id)
            .cancel(Default::default())
            .await?)
    }

    /// Sends an update to a running workflow, and waits for its reply.
    pub async fn update<U>(&self, id: &str, update: U, input: U::Input) -> Result<U::Output, Error>
    where
        U: UpdateDefinition<Workflow: HasWorkflowDefinition<Run = U::Workflow>, Input: Send>,
    {
        let workflow = self.client().await?.get_workflow_handle::<U::Workflow>(id);
        match workflow.execute_update(update, input, Default::default()).await {
            // An update that is lost as a run continues as new is NOT_FOUND too.
            Err(WorkflowUpdateError::NotFound(_)) if self.has_ended(id).await? => {
                Err(Error::NotRunning)
            }
            reply => reply.map_err(Error::temporal),
        }
    }

    /// Like [`Engine::update`], but first starts the workflow, unless Temporal knows one with this id.
    pub async fn update_or_start<W, U>(
        &self,
        (workflow, id, start): (W, &str, W::Input),
        update: U,
        input: U::Input,
    ) -> Result<U::Output, Error>
    where
        W: HasWorkflowDefinition<Input: Send>,
        U: UpdateDefinition<Workflow = W::Run, Input: Send>,
    {
        let policy = WorkflowIdConflictPolicy::UseExisting;
        let options = WorkflowUpdateWithStartOptions::new(self.task_queue, id, policy)
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
            .build();
        let client = self.client().await?;
        let reply =
            client.execute_update_with_start_workflow(workflow, start, update, input, options);
        match reply.await {
            Err(WorkflowUpdateWithStartError::Start(WorkflowStartError::AlreadyStarted {
                ..
            })) => Err(Error::NotRunning),
            reply => reply.map_err(Error::temporal),
        }
    }

    /// Also if there never was such a workflow.
    pub async fn has_ended(&self, id: &str) -> Result<bool, Error> {
        let workflow = self.client().await?.get_workflow_handle::<UntypedWorkflow>(id);
        match workflow.describe(Default::default()).await.map_err(Error::from) {
            Ok(description) => Ok(!matches!(
                description.status(),
                WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew
            )),
            Err(Error::NotRunning) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The SDK's own client, for what this crate does not cover.
    pub async fn client(&self) -> Result<&Client, Error> {
        self.client.get_or_try_init(|| self.connect()).await
    }

    /// Boxed, so that it is compiled here and not in every crate that calls Temporal.
    fn connect(&self) -> BoxFuture<'static, Result<Client, Error>> {
        let mut options = ClientOptions::new(&self.config.namespace);
        if self.is_traced {
            options = options.plugin(OpenTelemetryPlugin::builder().build());
        }
        let connection = ConnectionOptions::clone(&self.connection);
        Client::connect(connection, options.build()).map_err(Error::temporal).boxed()
    }
}

impl From<WorkflowInteractionError> for Error {
    fn from(error: WorkflowInteractionError) -> Self {
        match error {
            // A missing namespace says nothing about the workflow.
            WorkflowInteractionError::NotFound(status)
                if !status.message().starts_with("Namespace") =>
            {
                Self::NotRunning
            }
            error => Self::temporal(error),
        }
    }
}
