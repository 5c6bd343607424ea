use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage};
use serde_json::Value;
use temporalio_client::WorkflowHistory;
use temporalio_common::protos::{
    coresdk::{
        workflow_commands::{update_response::Response, workflow_command::Variant},
        workflow_completion::{
            WorkflowActivationCompletion, workflow_activation_completion::Status,
        },
    },
    temporal::api::{
        common::v1::Payload,
        history::v1::{History, history_event::Attributes},
        update::v1::outcome,
    },
};
use temporalio_sdk::{
    interceptors::WorkerInterceptor,
    workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions},
};

use crate::Registry;

/// Runs today's workflows over a history from `temporal workflow show --output json`.
///
/// Temporal's own check is that they ask for the same activities and timers. That would miss a
/// workflow which now computes another state, so each update must also give its recorded reply. It
/// may have gained fields.
pub async fn replay(register: impl FnOnce(&mut Registry), history: &[u8]) -> anyhow::Result<()> {
    let mut options = WorkflowReplayerOptions::new().build();
    let replies = Replies::default();
    options.worker_interceptor(replies.clone());
    let mut registry = Registry::Replayer(options.into());
    register(&mut registry);
    let Registry::Replayer(options) = registry else { anyhow::bail!("the registry was replaced") };

    let history = parse(history).context("this is not a workflow history")?;
    WorkflowReplayer::new(*options)?
        .replay_workflow(WorkflowHistory::from(history.clone()))
        .await?;

    for attributes in history.events.into_iter().filter_map(|event| event.attributes) {
        let Attributes::WorkflowExecutionUpdateCompletedEventAttributes(update) = attributes else {
            continue;
        };
        let Some(outcome::Value::Success(recorded)) =
            update.outcome.and_then(|outcome| outcome.value)
        else {
            continue;
        };
        let id = update.meta.unwrap_or_default().update_id;
        let (recorded, now) = (recorded.payloads.first().map(json), replies.0.lock().remove(&id));
        ensure!(
            recorded
                .as_ref()
                .zip(now.as_ref())
                .is_some_and(|(recorded, now)| is_within(recorded, now)),
            "update {id} replied {}, and now replies {}",
            recorded.unwrap_or_default(),
            now.unwrap_or_default()
        );
    }
    Ok(())
}

/// The SDK's own reader takes only its own JSON, and not protobuf's, which the CLI and the UI write.
fn parse(json: &[u8]) -> anyhow::Result<History> {
    let descriptors =
        DescriptorPool::decode(include_bytes!(env!("TEMPORAL_DESCRIPTORS")).as_slice())?;
    let history = descriptors
        .get_message_by_name("temporal.api.history.v1.History")
        .context("no descriptor")?;
    let lenient = DeserializeOptions::new().deny_unknown_fields(false);
    let json = &mut serde_json::Deserializer::from_slice(json);
    let history: History =
        DynamicMessage::deserialize_with_options(history, json, &lenient)?.transcode_to()?;
    ensure!(!history.events.is_empty(), "it has no events");
    Ok(history)
}

/// By update id.
#[derive(Clone, Default)]
struct Replies(Arc<Mutex<HashMap<String, Value>>>);

#[async_trait::async_trait(?Send)]
impl WorkerInterceptor for Replies {
    async fn on_workflow_activation_completion(&self, completion: &WorkflowActivationCompletion) {
        let Some(Status::Successful(success)) = &completion.status else { return };
        for command in &success.commands {
            if let Some(Variant::UpdateResponse(update)) = &command.variant
                && let Some(Response::Completed(reply)) = &update.response
            {
                self.0.lock().insert(update.protocol_instance_id.clone(), json(reply));
            }
        }
    }
}

fn json(payload: &Payload) -> Value {
    serde_json::from_slice(&payload.data).unwrap_or_default()
}

fn is_within(recorded: &Value, now: &Value) -> bool {
    match (recorded, now) {
        (Value::Object(recorded), Value::Object(_)) => {
            recorded.iter().all(|(name, value)| is_within(value, &now[name]))
        }
        (Value::Array(recorded), Value::Array(now)) => {
            recorded.len() == now.len()
                && recorded.iter().zip(now).all(|(recorded, now)| is_within(recorded, now))
        }
        _ => recorded == now,
    }
}
