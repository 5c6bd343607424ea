//! Which panics end a worker's process. The worker runs in a child process: this test binary again.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use durable::{Attempt, Config, Engine, Failure, Flow, Handler, Retry, Worker};
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};
use tokio::{process::Command, time::timeout};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use crate::server::Temporal;

const TEST_NAME: &str =
    "panics::a_panic_on_the_sdk_thread_ends_the_process_and_one_in_user_code_does_not";
const ADDRESS_VARIABLE: &str = "PANIC_TEST_TEMPORAL_ADDRESS";

static PANIC_IN_WORKFLOW: AtomicBool = AtomicBool::new(true);
static PANIC_ON_SDK_THREAD: AtomicBool = AtomicBool::new(false);

#[derive(Serialize, Deserialize)]
struct PanicOnce;

durable::activities! { PanicOnce = "panicOnce" -> u32; }

struct PanickingHandler;

impl Handler<PanicOnce> for PanickingHandler {
    async fn run(&self, _: PanicOnce, attempt: Attempt) -> Result<u32, Failure> {
        assert!(attempt.number > 1, "injected into the activity");
        Ok(attempt.number)
    }
}

#[workflow]
#[derive(Default)]
pub struct PanickingWorkflow;

#[workflow_methods]
impl PanickingWorkflow {
    #[run]
    pub async fn run(flow: &mut WorkflowContext<Self>) -> WorkflowResult<u32> {
        assert!(!PANIC_IN_WORKFLOW.swap(false, Ordering::SeqCst), "injected into the workflow");
        Ok(flow.call(PanicOnce, Retry::Interactive).await?)
    }
}

/// Injects a panic into the SDK core's workflow thread, when that thread next logs.
struct PanicInjector;

impl<S: tracing::Subscriber> Layer<S> for PanicInjector {
    fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
        let is_sdk_thread = std::thread::current().name() == Some("workflow-processing");
        let is_due = is_sdk_thread && PANIC_ON_SDK_THREAD.load(Ordering::SeqCst);
        assert!(!is_due, "injected into the SDK");
    }
}

async fn run_child_worker(address: String) {
    tracing_subscriber::registry().with(PanicInjector).init();
    durable::exit_on_panic();
    let engine = Engine::new(Config::at(address), "tests").unwrap();
    let _worker = Worker::start(&engine, |registry| {
        registry.workflow::<PanickingWorkflow>().activity::<PanicOnce>(&Arc::new(PanickingHandler));
    });
    let attempt_count = engine.run(PanickingWorkflow::run, "first", ()).await.unwrap();
    eprintln!("the first workflow completed, with {attempt_count} attempts");

    PANIC_ON_SDK_THREAD.store(true, Ordering::SeqCst);
    engine.run(PanickingWorkflow::run, "second", ()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_on_the_sdk_thread_ends_the_process_and_one_in_user_code_does_not() {
    if let Ok(address) = env::var(ADDRESS_VARIABLE) {
        return run_child_worker(address).await;
    }
    let temporal = Temporal::start().await;
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([TEST_NAME, "--exact", "--nocapture"]).kill_on_drop(true);
    child.env(ADDRESS_VARIABLE, temporal.address.to_string());
    let output = timeout(Duration::from_secs(90), child.output()).await.unwrap().unwrap();

    let stderr = String::from_utf8(output.stderr).unwrap();
    for expected in [
        "injected into the workflow",
        "injected into the activity",
        "the first workflow completed, with 2 attempts",
        "injected into the SDK",
    ] {
        assert!(stderr.contains(expected), "{expected:?} is not in:\n{stderr}");
    }
    assert_eq!(output.status.code(), Some(101), "{stderr}");
}
