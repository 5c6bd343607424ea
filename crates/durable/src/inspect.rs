//! Looking into workflows from outside, as an auditor must.

use temporalio_client::WorkflowTerminateOptions;
use temporalio_common::{
    HasWorkflowDefinition, QueryDefinition, UntypedWorkflow,
    protos::temporal::api::{
        common::v1::{Payloads, WorkflowExecution},
        history::v1::history_event::Attributes,
        update::v1::outcome,
        workflowservice::v1::{GetWorkflowExecutionHistoryRequest, ListWorkflowExecutionsRequest},
    },
};
use tonic::{Code, Request};

use crate::{Engine, Error};

const WORKFLOWS_A_PAGE: i32 = 1_000;

/// What went into and out of one run, as JSON, oldest first.
#[derive(Default)]
pub struct Run {
    /// The run that continued as this one.
    pub previous: Option<String>,
    pub input: String,
    pub update_inputs: Vec<String>,
    pub update_replies: Vec<String>,
    /// Each after the activity's name.
    pub activity_inputs: Vec<(String, String)>,
}

impl Engine {
    pub async fn query<Q>(&self, id: &str, query: Q, input: Q::Input) -> Result<Q::Output, Error>
    where
        Q: QueryDefinition<Workflow: HasWorkflowDefinition<Run = Q::Workflow>, Input: Send> + Send,
    {
        let workflow = self.client().await?.get_workflow_handle::<Q::Workflow>(id);
        workflow.query(query, input, Default::default()).await.map_err(Error::temporal)
    }

    /// Ends a workflow at once, if it is running. Nothing is compensated.
    pub async fn terminate(&self, id: &str, reason: &str) -> Result<(), Error> {
        let workflow = self.client().await?.get_workflow_handle::<UntypedWorkflow>(id);
        let options = WorkflowTerminateOptions::builder().reason(reason).build();
        match workflow.terminate(options).await.map_err(Error::from) {
            Err(Error::NotRunning) => Ok(()),
            terminated => terminated,
        }
    }

    /// A page of the ids of the workflows of one type, running or ended, and the token of the next. Temporal
    /// lists a workflow a moment after it has started.
    pub async fn list(
        &self,
        workflow_type: &str,
        page_token: Vec<u8>,
    ) -> Result<(Vec<String>, Vec<u8>), Error> {
        let request = ListWorkflowExecutionsRequest {
            namespace: self.config.namespace.clone(),
            page_size: WORKFLOWS_A_PAGE,
            next_page_token: page_token,
            query: format!(
                "WorkflowType = '{workflow_type}' AND ExecutionStatus != 'ContinuedAsNew'"
            ),
        };
        let mut service = self.client().await?.connection().workflow_service();
        let page = service.list_workflow_executions(Request::new(request)).await;
        let page = page.map_err(Error::temporal)?.into_inner();
        let ids = page.executions.into_iter().filter_map(|it| Some(it.execution?.workflow_id));
        Ok((ids.collect(), page.next_page_token))
    }

    /// The latest run, unless one is named. `None` if Temporal no longer has it.
    pub async fn past_run(&self, id: &str, run_id: Option<String>) -> Result<Option<Run>, Error> {
        let execution =
            WorkflowExecution { workflow_id: id.to_owned(), run_id: run_id.unwrap_or_default() };
        let mut request = GetWorkflowExecutionHistoryRequest {
            namespace: self.config.namespace.clone(),
            execution: Some(execution),
            ..Default::default()
        };
        let (mut service, mut run) =
            (self.client().await?.connection().workflow_service(), Run::default());
        loop {
            let page =
                match service.get_workflow_execution_history(Request::new(request.clone())).await {
                    Err(status) if status.code() == Code::NotFound => return Ok(None),
                    page => page.map_err(Error::temporal)?.into_inner(),
                };
            let events = page.history.unwrap_or_default().events;
            events
                .into_iter()
                .filter_map(|event| event.attributes)
                .for_each(|event| run.add(event));
            request.next_page_token = page.next_page_token;
            if request.next_page_token.is_empty() {
                return Ok(Some(run));
            }
        }
    }
}

impl Run {
    fn add(&mut self, event: Attributes) {
        match event {
            Attributes::WorkflowExecutionStartedEventAttributes(start) => {
                self.previous = Some(start.continued_execution_run_id).filter(|id| !id.is_empty());
                self.input = json(start.input).unwrap_or_default();
            }
            Attributes::WorkflowExecutionUpdateAcceptedEventAttributes(update) => {
                self.update_inputs
                    .extend(json(update.accepted_request.and_then(|it| it.input?.args)));
            }
            Attributes::WorkflowExecutionUpdateCompletedEventAttributes(update) => {
                if let Some(outcome::Value::Success(reply)) = update.outcome.and_then(|it| it.value)
                {
                    self.update_replies.extend(json(Some(reply)));
                }
            }
            Attributes::ActivityTaskScheduledEventAttributes(activity) => {
                let name = activity.activity_type.unwrap_or_default().name;
                self.activity_inputs.extend(json(activity.input).map(|input| (name, input)));
            }
            _ => {}
        }
    }
}

fn json(payloads: Option<Payloads>) -> Option<String> {
    String::from_utf8(payloads?.payloads.into_iter().next()?.data).ok()
}
