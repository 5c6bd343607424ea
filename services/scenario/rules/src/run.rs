//! What is kept of a run, for people to look at.

use std::{cmp::Ordering, collections::BTreeMap};

use jiff::Timestamp;
use proto::{scenario as pb, time};
use serde::{Deserialize, Serialize};

use crate::{Event, Live, Outcome, Output};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub scenario_id: String,
    pub version: u32,
    pub customer_id: String,
    pub entry_key: String,
    pub event_id: String,
    pub started_at: Timestamp,
    pub steps: Vec<Step>,
    pub ending: Option<(Timestamp, Ending)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub node_id: String,
    pub entered_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<(Timestamp, Output)>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Cancelled,
    Stopped(String),
}

/// The part of a path that may not be stored yet. Its last step is where the run is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    /// How many steps come before these.
    pub after: usize,
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<(Timestamp, Ending)>,
}

/// Counts by node, which is empty for the run as a whole, and by `entered`, `live` or an output.
pub type Tally = BTreeMap<(String, String), i64>;

impl Run {
    /// Before its first step.
    pub fn begun(run: &Live, trigger: &Event, now: Timestamp) -> Self {
        Self {
            id: run.id.clone(),
            scenario_id: run.scenario_id.clone(),
            version: run.version,
            customer_id: trigger.customer_id.clone(),
            entry_key: run.entry_key.clone(),
            event_id: trigger.id.clone(),
            started_at: now,
            steps: Vec::new(),
            ending: None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.ending.is_none()
    }

    /// What comes late, or after the end, changes nothing.
    pub fn record(&mut self, progress: Progress) {
        let (length, Progress { after, steps, ending }) = (progress.length(), progress);
        let has_sent = self.steps.last().is_some_and(|step| !step.message_id.is_empty());
        let is_further = match length.cmp(&self.steps.len()) {
            Ordering::Equal => ending.is_some() || !has_sent,
            order => order.is_gt(),
        };
        if self.is_live() && is_further {
            self.steps.truncate(after);
            self.steps.extend(steps);
            self.ending = ending;
        }
    }

    /// What this run adds to its scenario's counts.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::new();
        let mut count = |node: &str, what: &str| {
            *tally.entry((node.to_owned(), what.to_owned())).or_default() += 1;
        };
        count("", "entered");
        if self.is_live() {
            count("", "live");
        }
        for step in &self.steps {
            count(&step.node_id, "entered");
            match step.left {
                Some((_, output)) => count(&step.node_id, &output.to_string()),
                None if self.is_live() => count(&step.node_id, "live"),
                None => {}
            }
        }
        tally
    }
}

impl Progress {
    /// Of the whole path.
    pub fn length(&self) -> usize {
        self.after + self.steps.len()
    }

    /// After an outcome that keeps the run at its node.
    pub fn staying(&self, outcome: &Outcome) -> Self {
        let mut progress = self.clone();
        progress.steps.last_mut().into_iter().for_each(|step| step.stay(outcome));
        progress
    }
}

impl Step {
    pub(crate) fn stay(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Sent { message_id, until } => {
                (self.message_id, self.until) = (message_id.clone(), Some(*until));
                self.reason.clear();
            }
            Outcome::NotBefore { at, reason } => {
                (self.until, self.reason) = (Some(*at), reason.clone());
            }
            Outcome::Take { .. } | Outcome::CaughtUp | Outcome::Gone => {}
        }
    }
}

impl From<Run> for pb::Run {
    fn from(run: Run) -> Self {
        let ended_at = run.ending.as_ref().map(|(at, _)| time::encode(*at));
        let (state, reason) = match run.ending.map(|(_, ending)| ending) {
            None => (pb::RunState::Running, String::new()),
            Some(Ending::Completed) => (pb::RunState::Completed, String::new()),
            Some(Ending::Cancelled) => (pb::RunState::Cancelled, String::new()),
            Some(Ending::Stopped(reason)) => (pb::RunState::Stopped, reason),
        };
        let steps = run.steps.into_iter().map(|step| pb::Step {
            node_id: step.node_id,
            entered_at: Some(time::encode(step.entered_at)),
            left_at: step.left.map(|(at, _)| time::encode(at)),
            output: step.left.map(|(_, output)| output.to_string()).unwrap_or_default(),
            reason: step.reason,
            message_id: step.message_id,
            until: step.until.map(time::encode),
        });
        Self {
            id: run.id,
            scenario_id: run.scenario_id,
            version: run.version as i32,
            customer_id: run.customer_id,
            entry_key: run.entry_key,
            event_id: run.event_id,
            state: state.into(),
            reason,
            started_at: Some(time::encode(run.started_at)),
            ended_at,
            steps: steps.collect(),
            workflow_id: String::new(),
        }
    }
}
