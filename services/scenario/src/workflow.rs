//! The one workflow, which walks any graph.

use std::pin::pin;

use durable::{Failure, Flow, Retry, Tasks};
use futures::{FutureExt, future::select};
use scenario_rules::{Fields, Kind, Next, Outcome, Progress, Walk};
use serde::{Deserialize, Serialize};

/// The length of history at which a run continues as new.
const HISTORY_EVENTS: u32 = 1_000;

/// The workflow's input, which each of its runs hands to the next.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunState {
    pub customer_id: String,
    pub walk: Walk,
    /// The `traceparent` of the trigger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
    /// Whether Redis has the run's end already, so that there is nothing left to do.
    #[serde(default)]
    pub is_dropped: bool,
}

/// What every activity is told. Each first stores the progress, and does nothing for a run that
/// has ended.
#[derive(Serialize, Deserialize)]
pub struct Visit {
    pub customer_id: String,
    pub run_id: String,
    /// Names what the step does, in every attempt.
    pub effect_id: String,
    pub progress: Progress,
    pub fields: Fields,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SendMessage(pub Visit);

#[derive(Serialize, Deserialize)]
pub struct TestCondition(pub Visit);

#[derive(Serialize, Deserialize)]
pub struct AwardPoints(pub Visit);

/// Waits until the events from before a deadline have been routed. After an outage a timer is
/// quicker than they are.
#[derive(Serialize, Deserialize)]
pub struct CatchUp(pub Visit);

/// Its output is whether the run goes on.
#[derive(Serialize, Deserialize)]
pub struct RecordProgress(pub Visit);

durable::activities! {
    SendMessage = "sendMessage" -> Outcome;
    TestCondition = "testCondition" -> Outcome;
    AwardPoints = "awardPoints" -> Outcome;
    CatchUp = "catchUp" -> Outcome;
    RecordProgress = "recordProgress" -> bool;
}

/// Returns the next run's input if it is time to continue as new.
pub async fn run(flow: &impl Flow<State = RunState>) -> Result<Option<RunState>, Failure> {
    let mut beside = Tasks::default();
    // As from the Temporal UI. The walk then records its end.
    beside.add(async {
        flow.cancelled().await;
        flow.write(|state| state.walk.cancel(flow.now()));
    });
    let dropped = flow.until(|state| state.is_dropped).map(|()| Ok(None));
    beside.run_until(select(pin!(dropped), pin!(walk(flow)))).await.factor_first().0
}

async fn walk(flow: &impl Flow<State = RunState>) -> Result<Option<RunState>, Failure> {
    let should_renew = || flow.history().near_limit || flow.history().events >= HISTORY_EVENTS;
    while !should_renew() {
        let visit = || flow.write(RunState::visit);
        let outcome = match flow.write(|state| state.walk.advance(flow.now())) {
            Next::Act(Kind::Condition) => {
                flow.call(TestCondition(visit()), Retry::UntilHeard).await?
            }
            Next::Act(Kind::AwardPoints) => {
                flow.call(AwardPoints(visit()), Retry::UntilHeard).await?
            }
            Next::Act(_) => flow.call(SendMessage(visit()), Retry::UntilHeard).await?,
            Next::CatchUp => flow.call(CatchUp(visit()), Retry::UntilHeard).await?,
            Next::Wait(until) if !flow.read(|state| state.walk.has_unsaved_steps()) => {
                flow.until_or(until, |state| state.walk.can_go_on() || should_renew()).await;
                continue;
            }
            Next::Wait(_) | Next::End => {
                if flow.call(RecordProgress(visit()), Retry::UntilHeard).await? {
                    continue;
                }
                return Ok(None);
            }
        };
        flow.write(|state| state.walk.settle(outcome, flow.now()));
    }
    Ok(Some(flow.read(RunState::clone)))
}

impl RunState {
    fn visit(&mut self) -> Visit {
        Visit {
            customer_id: self.customer_id.clone(),
            run_id: self.walk.run_id.clone(),
            effect_id: self.walk.effect_id(),
            progress: self.walk.take_progress(),
            fields: self.walk.fields.clone(),
            trace: self.trace.clone(),
        }
    }
}
