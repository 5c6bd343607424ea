//! What Temporal and its SDK really do, where that is easy to get wrong.

use std::{error::Error, sync::Arc, time::Duration};

use durable::{Attempt, Engine, Failure, Flow, Handler, Registry, Retry, Worker};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_client::WorkflowExecuteUpdateOptions;
use temporalio_common::{
    UntypedWorkflow,
    data_converters::{PayloadConverter, RawValue},
    protos::temporal::api::{
        common::v1::WorkflowExecution, update::v1::UpdateRef,
        workflowservice::v1::PollWorkflowExecutionUpdateRequest,
    },
};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::server::{Temporal, eventually};

type Handled<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Has 500 points, and notes what happens to it.
#[workflow]
#[derive(Default)]
pub struct Wallet {
    spent: i64,
    timer_has_fired: bool,
    deadline: jiff::Timestamp,
    order: Vec<String>,
}

#[workflow_methods]
impl Wallet {
    #[run]
    pub async fn run(flow: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        flow.until(|wallet| wallet.order.iter().any(|step| step == "start the timer")).await;
        let deadline = flow.now() + Duration::from_secs(5);
        flow.write(|wallet| wallet.deadline = deadline);
        flow.until_or(deadline, |_| false).await;
        flow.write(|wallet| wallet.timer_has_fired = true);
        flow.until(|_| false).await;
        Ok(())
    }

    #[update_validator(spend)]
    fn can_spend(&self, _: &WorkflowContextView, points: &i64) -> Handled<()> {
        if self.spent + points <= 500 { Ok(()) } else { Err("too few points".into()) }
    }

    #[update]
    pub async fn spend(flow: &mut WorkflowContext<Self>, points: i64) -> i64 {
        flow.write(|wallet| {
            wallet.spent += points;
            wallet.order.push("async".into());
            500 - wallet.spent
        })
    }

    #[update]
    pub fn note(&mut self, _: &mut SyncWorkflowContext<Self>, step: String) -> Vec<String> {
        self.order.push(step);
        self.order.clone()
    }

    /// Whether the timer has fired, and whether the deadline has passed.
    #[update]
    pub fn look(&mut self, context: &mut SyncWorkflowContext<Self>) -> (bool, bool) {
        (
            self.timer_has_fired,
            context.workflow_time().and_then(|now| now.try_into().ok()) >= Some(self.deadline),
        )
    }

    #[update]
    pub async fn refuse(_: &mut WorkflowContext<Self>) -> Result<(), Box<dyn Error + Send + Sync>> {
        Err(Failure::business("THE_CODE", "the message").into())
    }

    #[signal]
    pub fn panic(&mut self, _: &mut SyncWorkflowContext<Self>) {
        panic!("on purpose");
    }
}

/// Calls [`Probe`], and continues as new `runs_left` times.
#[workflow]
#[derive(Default)]
pub struct Caller;

#[workflow_methods]
impl Caller {
    #[run]
    pub async fn run(
        flow: &mut WorkflowContext<Self>,
        (probe, runs_left): (Probe, u32),
    ) -> WorkflowResult<()> {
        match probe {
            Probe::HangThroughTheSdk => {
                let input = RawValue::from_value(&probe, &PayloadConverter::default());
                let options = ActivityOptions::start_to_close_timeout(Duration::from_secs(60));
                flow.execute_activity(
                    temporalio_common::UntypedActivity::new("probe"),
                    input,
                    options,
                )
                .await?;
            }
            _ => flow.call(probe, Retry::InternalService).await?,
        }
        if runs_left > 0 {
            flow.continue_as_new((probe, runs_left - 1), Default::default())?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Probe {
    FailOnce,
    Refuse,
    HangThroughTheSdk,
}
durable::activities! { Probe = "probe" -> (); }

#[derive(Default)]
struct Prober(Mutex<Vec<Attempt>>);

impl Handler<Probe> for Prober {
    async fn run(&self, probe: Probe, attempt: Attempt) -> Result<(), Failure> {
        self.0.lock().push(attempt.clone());
        match probe {
            Probe::FailOnce if attempt.number == 1 => Err(Failure::retryable("once")),
            Probe::FailOnce => Ok(()),
            Probe::Refuse => Err(Failure::business("NO", "no")),
            Probe::HangThroughTheSdk => std::future::pending().await,
        }
    }
}

fn wallets(registry: &mut Registry) {
    registry.workflow::<Wallet>();
}

fn callers(engine: &Engine) -> (Worker, Arc<Prober>) {
    let prober = Arc::new(Prober::default());
    let handler = prober.clone();
    (
        Worker::start(engine, move |registry| {
            _ = registry.workflow::<Caller>().activity::<Probe>(&handler)
        }),
        prober,
    )
}

/// Has updates wait at the server in this order, and then starts a worker, which gets them as one batch.
async fn as_one_batch(
    engine: &Engine,
    updates: &[(&str, serde_json::Value)],
) -> Vec<serde_json::Value> {
    let (client, converter) = (engine.client().await.unwrap(), PayloadConverter::default());
    let mut replies = Vec::new();
    for (number, (name, input)) in updates.iter().enumerate() {
        let wallet = client.get_workflow_handle::<UntypedWorkflow>("wallet");
        let update = temporalio_client::UntypedUpdate::new(*name);
        let input = if input.is_null() {
            RawValue::default()
        } else {
            RawValue::from_value(input, &converter)
        };
        let options = WorkflowExecuteUpdateOptions::builder().update_id(number.to_string()).build();
        replies.push(tokio::spawn(async move {
            wallet.execute_update(update, input, options).await.unwrap()
        }));

        let workflow_execution =
            Some(WorkflowExecution { workflow_id: "wallet".into(), ..Default::default() });
        let update_ref = Some(UpdateRef { workflow_execution, update_id: number.to_string() });
        let poll = PollWorkflowExecutionUpdateRequest {
            namespace: "default".into(),
            update_ref,
            ..Default::default()
        };
        let mut service = client.connection().workflow_service();
        eventually(async || {
            service.poll_workflow_execution_update(tonic::Request::new(poll.clone())).await.is_ok()
        })
        .await;
    }
    let _worker = Worker::start(engine, wallets);
    join_all(replies).await.into_iter().map(|reply| reply.unwrap().to_value(&converter)).collect()
}

#[tokio::test]
async fn the_validators_of_a_batch_all_pass_and_a_sync_handler_overtakes_async_ones() {
    let Temporal { engine, .. } = &Temporal::start().await;
    drop(engine.start(Wallet::run, "wallet", ()).await.unwrap());

    let replies = as_one_batch(
        engine,
        &[("spend", 400.into()), ("spend", 400.into()), ("note", "sync".into())],
    )
    .await;
    assert_eq!(replies, [100.into(), (-300).into(), serde_json::json!(["sync"])]);
}

#[tokio::test]
async fn an_update_overtakes_a_timer_that_fired_before_it_and_only_the_clock_tells() {
    let temporal = Temporal::start().await;
    let engine = &temporal.engine;
    let worker = Worker::start(engine, wallets);
    engine
        .update_or_start((Wallet::run, "wallet", ()), Wallet::note, "start the timer".into())
        .await
        .unwrap();
    worker.drain().await;
    temporal.until_history_has("wallet", "TIMER_FIRED").await;

    assert_eq!(
        as_one_batch(engine, &[("look", serde_json::Value::Null)]).await,
        [serde_json::json!([false, true])]
    );
}

#[tokio::test]
async fn an_error_from_an_update_keeps_only_its_message_and_a_panic_stalls_the_workflow() {
    let temporal = Temporal::start().await;
    let engine = &temporal.engine;
    let _worker = Worker::start(engine, wallets);
    let error = engine
        .update_or_start((Wallet::run, "wallet", ()), Wallet::refuse, ())
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("the message") && !error.contains("THE_CODE"), "{error}");

    engine.signal("wallet", Wallet::panic, ()).await.unwrap();
    let attempt = async || {
        let described: serde_json::Value =
            serde_json::from_str(&temporal.cli(&["workflow", "describe", "-w", "wallet"]).await)
                .unwrap();
        described["pendingWorkflowTask"]["attempt"].as_u64()
    };
    eventually(async || attempt().await >= Some(3)).await;
    let error = engine.update("wallet", Wallet::look, ()).await.unwrap_err().to_string();
    assert!(error.contains("Workflow Task in failed state"), "{error}");
}

#[tokio::test]
async fn a_question_mark_ends_the_workflow_and_the_sdks_activities_inherit_cancellation_but_ours_do_not()
 {
    let Temporal { engine, .. } = &Temporal::start().await;
    let (_worker, prober) = callers(engine);
    let ended = engine.run(Caller::run, "refused", (Probe::Refuse, 1)).await;
    assert!(matches!(ended, Err(durable::Error::Failed(Failure::Business { .. }))));

    for (id, probe, goes_on) in
        [("sdk", Probe::HangThroughTheSdk, false), ("ours", Probe::FailOnce, true)]
    {
        let ended = engine.start(Caller::run, id, (probe, 0)).await.unwrap();
        eventually(async || {
            prober.0.lock().iter().any(|attempt| attempt.idempotency_key.starts_with(id))
        })
        .await;
        engine.cancel(id).await.unwrap();
        assert_eq!(ended.await.is_ok(), goes_on);
    }
}

#[tokio::test]
async fn activity_ids_restart_in_each_run_and_our_keys_do_not() {
    let Temporal { engine, .. } = &Temporal::start().await;
    let (_worker, prober) = callers(engine);
    engine.run(Caller::run, "caller", (Probe::FailOnce, 1)).await.unwrap();

    let [first, retry, next_run, _] = &prober.0.lock().clone()[..] else { panic!() };
    assert!(first.idempotency_key.ends_with("/1") && next_run.idempotency_key.ends_with("/1"));
    assert_eq!(first.idempotency_key, retry.idempotency_key);
    assert_ne!(first.idempotency_key, next_run.idempotency_key);
    assert_ne!(first.attempt_key(), retry.attempt_key());
}
