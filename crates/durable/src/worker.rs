use std::{marker::PhantomData, sync::Arc, time::Duration};

use telemetry::panics::catch_panic;
use temporalio_common::WorkflowDefinition;
use temporalio_sdk::{
    Runtime, WorkerOptions,
    runtime::{
        PollerBehavior,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
    workflow_replayer::WorkflowReplayerOptions,
    workflows::WorkflowImplementation,
};
use tokio::{
    runtime::Handle,
    signal::{
        ctrl_c,
        unix::{SignalKind, signal},
    },
    sync::oneshot,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Activity, Engine, Error, Handler,
    temporal::{activity::Implementer, flow::TUNINGS},
};

const CACHED_WORKFLOWS: usize = 2_000;
const WORKFLOW_SLOTS: usize = 500;
/// An activity that waits on a slow service holds a slot and little else.
const ACTIVITY_SLOTS: usize = 5_000;
/// How long a dead worker's workflows wait for it before another worker takes them.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);
/// Temporal runs again whatever a worker has not finished by then.
const DRAIN_LIMIT: Duration = Duration::from_secs(3);

/// The workflows and activities that a worker runs.
pub enum Registry {
    #[doc(hidden)]
    Worker(Box<WorkerOptions>),
    #[doc(hidden)]
    Replayer(Box<WorkflowReplayerOptions>),
}

impl Registry {
    pub fn workflow<W>(&mut self) -> &mut Self
    where
        W: WorkflowImplementation<Run: WorkflowDefinition<Input: Send>>,
    {
        let registered = match self {
            Self::Worker(options) => options.register_workflow::<W>().map(drop),
            Self::Replayer(options) => options.register_workflow::<W>().map(drop),
        };
        registered.expect("each workflow is registered once");
        self
    }

    pub fn activity<A: Activity>(&mut self, handler: &Arc<impl Handler<A>>) -> &mut Self {
        if let Self::Worker(options) = self {
            options.register_activities(Implementer(handler.clone(), PhantomData));
        }
        self
    }
}

/// A running worker. Dropping it tells it to stop.
pub struct Worker {
    stop: DropGuard,
    ready: CancellationToken,
    ended: oneshot::Receiver<Result<(), Error>>,
}

impl Worker {
    /// Starts polling the engine's task queue as soon as Temporal can be reached.
    pub fn start(engine: &Engine, register: impl FnOnce(&mut Registry) + Send + 'static) -> Self {
        Self::start_boxed(engine, Box::new(register))
    }

    /// Not generic, or every crate that starts a worker would compile the SDK's main loop again.
    fn start_boxed(engine: &Engine, register: Box<dyn FnOnce(&mut Registry) + Send>) -> Self {
        let (stop, ready) = (CancellationToken::new(), CancellationToken::new());
        let (report, ended) = oneshot::channel();
        let (engine, stopped, now_ready, runtime) =
            (engine.clone(), stop.clone(), ready.clone(), Handle::current());
        // Workflow futures are not `Send`, so the worker has a thread of its own.
        std::thread::spawn(move || {
            // The SDK catches a panic in workflow code, and fails only that workflow task.
            let ended = runtime.block_on(catch_panic(run(engine, register, stopped, now_ready)));
            report.send(ended.unwrap_or_else(|panic| Err(Error::temporal(panic))))
        });
        Self { stop: stop.drop_guard(), ready, ended }
    }

    /// Waits until it has reached Temporal and begins to poll. From then on, [`Engine::ping`] tells
    /// whether it still does.
    pub async fn ready(&mut self) -> Result<(), Error> {
        let ready = self.ready.clone();
        ready.run_until_cancelled(self.failed()).await.map_or(Ok(()), Err)
    }

    /// Works until SIGTERM or Ctrl-C, and then drains.
    pub async fn run_until_signal(mut self) -> Result<(), Error> {
        let mut terminate = signal(SignalKind::terminate()).map_err(Error::temporal)?;
        tokio::select! {
            error = self.failed() => return Err(error),
            _ = terminate.recv() => {}
            _ = ctrl_c() => {}
        }
        self.drain().await;
        Ok(())
    }

    /// Returns only if the worker fails for good. The SDK does not report a panic on its own
    /// workflow thread: call [`crate::exit_on_panic`] for that.
    pub async fn failed(&mut self) -> Error {
        let error = (&mut self.ended).await.ok().and_then(Result::err);
        error.unwrap_or_else(|| Error::temporal("the worker ended unasked"))
    }

    /// Takes no new tasks, and gives those in hand a moment to finish.
    pub async fn drain(self) {
        drop(self.stop);
        let _ = tokio::time::timeout(DRAIN_LIMIT, self.ended).await;
    }
}

async fn run(
    engine: Engine,
    register: impl FnOnce(&mut Registry),
    stopped: CancellationToken,
    ready: CancellationToken,
) -> Result<(), Error> {
    let client = loop {
        match engine.client().await {
            Ok(client) => break client.clone(),
            Err(_) if stopped.is_cancelled() => return Ok(()),
            Err(_) => tokio::time::sleep(RECONNECT_INTERVAL).await,
        }
    };
    TUNINGS.set(engine.config.retry.clone());
    let mut registry = Registry::Worker(options(engine.task_queue).into());
    register(&mut registry);
    let Registry::Worker(options) = registry else {
        return Err(Error::Config("the registry was replaced".to_owned()));
    };

    let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::temporal)?;
    let mut worker =
        temporalio_sdk::Worker::new(&runtime, client, *options).map_err(Error::temporal)?;
    ready.cancel();
    let shut_down = worker.shutdown_handle();
    let shut_down_when_stopped = async {
        stopped.cancelled().await;
        shut_down();
        std::future::pending().await
    };
    tokio::select! {
        ended = worker.run() => ended.map_err(|error| Error::temporal(format!("{error:?}"))),
        never = shut_down_when_stopped => never,
    }
}

fn options(task_queue: &str) -> WorkerOptions {
    let slots = TunerHolder::builder()
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(ACTIVITY_SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(ACTIVITY_SLOTS))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    WorkerOptions::new(task_queue)
        .tuner(slots.build())
        .max_cached_workflows(CACHED_WORKFLOWS)
        .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(32))
        .nonsticky_to_sticky_poll_ratio(0.4)
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(8))
        .build()
}
