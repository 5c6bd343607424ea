//! Moves commands from inboxes to workflows, and the replies into Redis. Every step is safe to
//! repeat, so replicas need no lock: a lease only saves them from doing the same work twice.

use std::{
    collections::{HashMap, hash_map::Entry},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use loyalty_rules::{Batch, Command, Context, CustomerId, Facts, Kind};
use mesh::{panics::catch_panic, trace};
use parking_lot::Mutex;
use store::Partition;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    pace::{MEMBERS_AT_ONCE, Pace, Ration, Trend, Turn},
    storage::{Committed, LEASE, Queue, Storage},
    temporal::Workflows,
};

/// Small, since all of a batch's spends are open at once.
const MAX_SPEND_BATCH: usize = 64;
/// How long a round may keep its turn, so that members whose workflows do not answer cannot take
/// them all. One whose last round failed has less.
const TURN_PATIENCE: Duration = Duration::from_secs(1);
const FAILING_TURN_PATIENCE: Duration = Duration::from_millis(100);
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// Longer than Temporal takes to give up on a dead worker's task.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Dispatcher {
    storage: Arc<Storage>,
    workflows: Workflows,
    /// The members that have a task here, and whether a caller has come since its round began.
    running: Mutex<HashMap<CustomerId, bool>>,
    /// Has a clone for each caller who is about to add a member to those.
    arriving: Arc<()>,
    max_busy_members: usize,
    pace: Pace,
    wake: [Notify; Queue::ALL.len()],
}

impl Dispatcher {
    pub fn new(storage: Arc<Storage>, workflows: Workflows, max_busy_members: usize) -> Arc<Self> {
        let (running, arriving, wake) = Default::default();
        let pace = Pace::new();
        Arc::new(Self { storage, workflows, running, arriving, max_busy_members, pace, wake })
    }

    /// A place for a caller's command, if it could be worked on at once. Keep it until the command is
    /// queued. The limit on calls in flight is not enough, since a command stays when its caller gives up.
    pub fn make_room_for(&self, customer_id: &CustomerId) -> Option<Arc<()>> {
        let running = self.running.lock();
        if running.contains_key(customer_id) {
            return Some(Arc::default());
        }
        let busy = running.len() + Arc::strong_count(&self.arriving) - 1;
        (busy < self.max_busy_members).then(|| self.arriving.clone())
    }

    /// Has background work make way.
    pub fn note_call(&self) {
        self.pace.note_call();
    }

    /// Empties a member's inbox now, for a caller who is waiting.
    pub fn hurry(self: &Arc<Self>, customer_id: &CustomerId) {
        self.note_call();
        self.start(customer_id.clone(), None);
    }

    /// Tells [`Dispatcher::sweep`] that members have fallen due.
    pub fn wake(&self, queue: Queue) {
        self.wake[queue as usize].notify_one();
    }

    /// Works off the members that nobody is waiting for, and those that a dead replica left.
    pub async fn sweep(self: Arc<Self>, queue: Queue) {
        let mut trend = Trend::new();
        loop {
            let mut claimed_any = false;
            for partition in Partition::all() {
                if trend.is_due()
                    && let Ok(backlog) = self.storage.backlog().await
                {
                    trend.note(backlog);
                }
                let due = self.storage.due(partition, queue);
                // The health check reports a Redis that is down.
                for customer_id in due.claim(MEMBERS_AT_ONCE, LEASE).await.unwrap_or_default() {
                    let turn = self.pace.turn(queue, &trend).await;
                    self.start(CustomerId(customer_id), Some(turn));
                    claimed_any = true;
                }
            }
            if !claimed_any {
                let _ = timeout(SWEEP_INTERVAL, self.wake[queue as usize].notified()).await;
                trend = Trend::new();
            }
        }
    }

    fn start(self: &Arc<Self>, customer_id: CustomerId, turn: Option<Turn>) {
        match self.running.lock().entry(customer_id.clone()) {
            Entry::Occupied(mut called) => *called.get_mut() |= turn.is_none(),
            Entry::Vacant(entry) => {
                entry.insert(false);
                tokio::spawn(self.clone().work(customer_id, turn));
            }
        }
    }

    /// With a background `turn` it does one round, and sends the member to the back of the queue.
    async fn work(self: Arc<Self>, customer_id: CustomerId, mut turn: Option<Turn>) {
        loop {
            let was_background = turn.is_some();
            let ration = turn.as_ref().map_or(Ration::FULL, |turn| turn.ration);
            let round = tokio::select! {
                round = catch_panic(self.round(&customer_id, ration)) => {
                    round.unwrap_or_else(|panic| Err(panic.into()))
                }
                never = self.give_up_in_time(turn.take(), &customer_id) => match never {},
            };
            let has_more = match round {
                Ok(has_more) => has_more,
                Err(error) => {
                    tracing::warn!(%customer_id, %error, "cannot apply commands: will try again");
                    crate::metrics::dispatch_failures().increment(1);
                    // If this fails too, the lease runs out.
                    let _ = self.storage.back_off(&customer_id).await;
                    false
                }
            };
            if self.take_call(&customer_id, has_more && !was_background) {
                continue;
            }
            if has_more {
                let _ = self.storage.postpone(&customer_id, Duration::ZERO).await;
                Queue::ALL.into_iter().for_each(|queue| self.wake(queue));
            }
            return;
        }
    }

    /// Holds a turn for as long as a round may have it.
    async fn give_up_in_time(&self, turn: Option<Turn>, customer_id: &CustomerId) -> Infallible {
        if let Some(_turn) = turn {
            sleep(FAILING_TURN_PATIENCE).await;
            if !self.storage.is_failing(customer_id).await.unwrap_or(false) {
                sleep(TURN_PATIENCE - FAILING_TURN_PATIENCE).await;
            }
        }
        std::future::pending().await
    }

    /// Whether the member's task goes on: because it wants to, or because a caller has come.
    fn take_call(&self, customer_id: &CustomerId, wants_to: bool) -> bool {
        let mut running = self.running.lock();
        let goes_on = running.insert(customer_id.clone(), false) == Some(true) || wants_to;
        if !goes_on {
            running.remove(customer_id);
        }
        goes_on
    }

    /// Applies the first run of commands of one kind. Returns whether more are waiting.
    async fn round(&self, customer_id: &CustomerId, mut ration: Ration) -> anyhow::Result<bool> {
        if ration != Ration::FULL {
            ration = ration.for_inbox_of(self.storage.waiting(customer_id).await?);
        }
        let (stored, mut commands) = self.storage.peek(customer_id, ration.max_batch).await?;
        let Some((first, later)) = commands.split_first() else { return Ok(false) };
        let kind = first.command.action.kind();
        let context = self.context(customer_id, &first.command).await?;
        let run =
            1 + later.iter().take_while(|next| next.command.goes_with(&first.command)).count();
        commands.truncate(if kind == Kind::Spend { run.min(MAX_SPEND_BATCH) } else { run });

        // One update serves many traces, so each gets a span of its own for it. What the workflow
        // then does for a command is a child of that span.
        let mut spans = Vec::new();
        for command in
            commands.iter_mut().map(|next| &mut next.command).filter(|next| next.trace.is_some())
        {
            let span = trace::span(&format!("workflow {}", kind.name()), command.trace.as_deref());
            command.trace = trace::context_of(&span);
            spans.push(span);
        }

        let count = commands.len();
        let batch = Batch { commands, stored, context };
        let reply =
            timeout(UPDATE_TIMEOUT, self.workflows.deliver(customer_id, kind, batch)).await?;
        drop(spans);
        let committed = match reply {
            Ok(Ok(snapshot)) => self.storage.commit(customer_id, &snapshot).await?,
            Ok(Err(divergence)) => self.storage.freeze(customer_id, &divergence).await?,
            Err(gone @ durable::Error::NotRunning) => {
                self.storage.freeze(customer_id, &gone).await?
            }
            Err(error) => return Err(error.into()),
        };
        self.pace.note_round(ration, count);
        Ok(matches!(committed, Committed::Stored { waiting: 1.. }))
    }

    async fn context(
        &self,
        customer_id: &CustomerId,
        command: &Command,
    ) -> anyhow::Result<Context> {
        let mut facts = match command.undoes() {
            Some(undone) => self.storage.facts(customer_id, &undone).await?,
            None => None,
        };
        if let Some(Facts::Spend { voucher, .. }) = &mut facts {
            self.storage.encrypt_codes(vec![voucher]).await?;
        }
        let mut rules = self.storage.rules().await?;
        if rules.current().version < command.rules {
            rules = self.storage.read_rules().await?;
        }
        rules
            .context(command, facts)
            .context("Redis lacks the version of the rules that a command names")
    }
}
