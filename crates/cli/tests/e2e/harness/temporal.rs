//! What Temporal's own command line, and so its UI, shows.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use stack::tools::Tool;
use tokio::process::Command;

use super::{Mesh, eventually, text};

impl Mesh {
    /// Runs `temporal workflow …`, and returns its JSON or its complaint.
    pub async fn workflow(&self, arguments: &[&str]) -> Result<Value, String> {
        self.run_temporal_cli(&[&["workflow"], arguments].concat()).await
    }

    /// Runs `temporal …`, and returns its JSON or its error output.
    pub async fn run_temporal_cli(&self, arguments: &[&str]) -> Result<Value, String> {
        let mut temporal = Command::new(Tool::Temporal.ensure().unwrap());
        temporal.args(arguments).args(["--address", &self.address_of("temporal").to_string()]);
        let output = temporal.args(["--output", "json"]).output().await.unwrap();
        match output.status.success() {
            true => Ok(serde_json::from_slice(&output.stdout).unwrap_or_default()),
            false => Err(text(&output.stderr).to_owned()),
        }
    }

    /// DescribeWorkflowExecution's pending `activity`, once it has come to `attempt`.
    pub async fn pending(&self, workflow_id: &str, activity: &str, attempt: u64) -> Value {
        let look = async || {
            let described =
                self.workflow(&["describe", "-w", workflow_id]).await.unwrap_or_default();
            let mut pending = described["pendingActivities"].as_array().into_iter().flatten();
            pending
                .find(|pending| pending["activityType"]["name"] == activity)
                .cloned()
                .unwrap_or_default()
        };
        eventually(look, |pending| pending["attempt"].as_u64() >= Some(attempt)).await
    }

    /// The events of a workflow's latest run.
    pub async fn history(&self, workflow_id: &str) -> Vec<Value> {
        self.workflow(&["show", "-w", workflow_id]).await.unwrap()["events"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// How many attempts a member's first spend had, after the short one inside its update.
    pub async fn count_reserve_attempts(&self, member: &str) -> u64 {
        let history = self.history(&format!("loyalty-customer-{member}")).await;
        let mut scheduled = history.iter().filter(|event| {
            event["activityTaskScheduledEventAttributes"]["activityType"]["name"] == "reserveReward"
        });
        let event_id = &scheduled.nth(1).unwrap()["eventId"];
        let mut started = history.iter().map(|event| &event["activityTaskStartedEventAttributes"]);
        let started = started.find(|started| started["scheduledEventId"] == *event_id).unwrap();
        started["attempt"].as_u64().unwrap()
    }

    /// The workflow and run ids of every run that Temporal lists.
    pub async fn runs(&self) -> Vec<(String, String)> {
        let runs = self.workflow(&["list"]).await.unwrap();
        let id = |run: &Value, which: &str| run["execution"][which].as_str().unwrap().to_owned();
        runs.as_array()
            .unwrap()
            .iter()
            .map(|run| (id(run, "workflowId"), id(run, "runId")))
            .collect()
    }

    pub async fn until_runs(&self, workflow_id: &str, count: usize) {
        let runs = async || self.runs().await.iter().filter(|(id, _)| id == workflow_id).count();
        eventually(runs, |runs| *runs >= count).await;
    }

    /// Every listed run's history as text, with its payloads decoded.
    pub async fn all_histories(&self) -> String {
        let mut all = String::new();
        for (workflow_id, run_id) in self.runs().await {
            spell_out(
                &self.workflow(&["show", "-w", &workflow_id, "-r", &run_id]).await.unwrap(),
                &mut all,
            );
        }
        all
    }
}

fn spell_out(value: &Value, into: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| spell_out(item, into)),
        Value::Object(fields) => fields.values().for_each(|field| spell_out(field, into)),
        Value::String(text) => {
            into.push_str(text);
            into.push_str(&String::from_utf8_lossy(
                &BASE64_STANDARD.decode(text).unwrap_or_default(),
            ));
        }
        _ => {}
    }
}
