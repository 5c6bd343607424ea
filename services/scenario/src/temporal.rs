//! The workflow as Temporal sees it, and the calls that reach it.

use std::sync::Arc;

use durable::{Engine, Error, Registry, Worker};
use scenario_rules::{News, Run};
use store::json;
use temporalio_macros::workflow_methods;
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::{
    activities::Activities,
    digest,
    workflow::{
        self as body, AwardPoints, CatchUp, RecordProgress, RunState, SendMessage, TestCondition,
    },
};

pub const TASK_QUEUE: &str = "scenario";

pub fn start_worker(engine: &Engine, activities: Activities) -> Worker {
    let activities = Arc::new(activities);
    Worker::start(engine, move |registry| {
        register_workflow(registry)
            .activity::<SendMessage>(&activities)
            .activity::<TestCondition>(&activities)
            .activity::<AwardPoints>(&activities)
            .activity::<CatchUp>(&activities)
            .activity::<RecordProgress>(&activities);
    })
}

fn register_workflow(registry: &mut Registry) -> &mut Registry {
    registry.workflow::<RunState>()
}

/// One run after another has the same workflow id, so each signal names the run that it is for.
#[workflow_methods]
impl RunState {
    #[init]
    fn init(_: &WorkflowContextView, state: RunState) -> Self {
        state
    }

    #[run(name = "scenario")]
    pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let Some(next) = body::run(context).await? else { return Ok(()) };
        match context.continue_as_new(next, Default::default())? {}
    }

    #[signal(name = "event")]
    pub fn hear(&mut self, _: &mut SyncWorkflowContext<Self>, signal: (String, News)) {
        if signal.0 == self.walk.run_id {
            self.walk.hear(signal.1);
        }
    }

    #[signal(name = "drop")]
    pub fn drop_run(&mut self, _: &mut SyncWorkflowContext<Self>, run_id: String) {
        self.is_dropped |= run_id == self.walk.run_id;
    }
}

/// What can have one live run. A scenario's id has neither `/` nor `#`, and an entry key could make
/// the id too long for Temporal's database.
pub fn workflow_id(scenario_id: &str, customer_id: &str, entry_key: &str) -> String {
    let key =
        if entry_key.is_empty() { String::new() } else { format!("#{}", digest::of(entry_key)) };
    format!("scenario/{scenario_id}{key}/{customer_id}")
}

#[derive(Clone)]
pub struct Runs(pub Engine);

impl Runs {
    /// Whether the run has the id now. If not, another run has it.
    pub async fn start(&self, id: &str, state: RunState) -> anyhow::Result<bool> {
        let run_id = state.walk.run_id.clone();
        if self.0.start_unless_running(RunState::run, id, state).await? {
            return Ok(true);
        }
        let Some(running) = self.0.past_run(id, None).await? else { return Ok(false) };
        Ok(json::decode::<RunState>(&running.input)?.walk.run_id == run_id)
    }

    pub async fn evict(&self, id: &str) -> Result<(), Error> {
        self.0.terminate(id, "its run has ended, and another begins").await
    }

    pub async fn has_ended(&self, id: &str) -> Result<bool, Error> {
        self.0.has_ended(id).await
    }

    pub async fn tell(&self, id: &str, run_id: &str, news: News) -> Result<(), Error> {
        self.0.signal(id, RunState::hear, (run_id.to_owned(), news)).await
    }

    /// For a run that has been ended in Redis. If its workflow does not hear of that now, it does
    /// at its next step, and has no effect meanwhile.
    pub fn drop_soon(&self, runs: Vec<Run>) {
        let engine = self.0.clone();
        tokio::spawn(async move {
            for run in runs {
                let id = workflow_id(&run.scenario_id, &run.customer_id, &run.entry_key);
                if let Err(Error::Temporal(error)) =
                    engine.signal(&id, RunState::drop_run, run.id).await
                {
                    return tracing::info!(
                        error,
                        "cancelled runs' workflows end at their next step"
                    );
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    /// If this fails, the change would break runs that are waiting. Put it behind a `durable::Change`.
    #[tokio::test]
    async fn recorded_histories_replay() {
        let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/histories"));
        let mut files: Vec<_> = directory.unwrap().map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
        assert!(files.len() > 10);
        for file in files {
            let register = |registry: &mut _| _ = super::register_workflow(registry);
            let result = durable::testing::replay(register, &std::fs::read(&file).unwrap()).await;
            assert!(result.is_ok(), "{}: {result:?}", file.display());
        }
    }
}
