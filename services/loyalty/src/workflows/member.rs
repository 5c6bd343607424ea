//! The member's workflow. It decides everything about one member, and never completes.

use std::collections::BTreeMap;

use durable::{Flow, Retry, Tasks};
use jiff::{SignedDuration, Timestamp};
use loyalty_rules::{Account, Batch, CustomerId, Divergence, RequestId, Snapshot};
use serde::{Deserialize, Serialize};

use super::spend::{self, Phase, Saga};

/// How many times its usual length a history may grow while waiting for spends to end.
const HISTORY_PATIENCE: u32 = 3;
/// A member whose run has lasted this long is quiet, and so is mostly out of the workers' caches.
/// Each call then replays its history, which should therefore be short.
const QUIET_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A run must be able to get something done.
const MIN_HISTORY_EVENTS: u32 = 20;
/// A tick that has had no effect by then is queued again, since Redis may have lost it.
const TICK_PATIENCE: SignedDuration = SignedDuration::from_hours(6);

/// The workflow's input, which each run hands to the next.
#[derive(Clone, Serialize, Deserialize)]
pub struct MemberState {
    pub customer_id: CustomerId,
    pub account: Account,
    /// One for each of the account's holds.
    pub sagas: BTreeMap<RequestId, Saga>,
    /// The number of the last record written outside an update. An update's records need no
    /// [`StoreRecords`]: until they are stored, their commands are delivered again.
    last_late_record: u64,
    #[serde(flatten)]
    limits: Option<HistoryLimits>,
}

/// The argument of every update.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    #[serde(flatten)]
    pub batch: Batch,
    #[serde(flatten)]
    pub limits: HistoryLimits,
    /// `false` only in the histories of format 2, where a spend's first attempt is a local activity.
    #[serde(default)]
    pub uses_regular_activities: bool,
}

/// The lengths of history at which to continue as new. They come with each update, so that they can
/// change without changing what a replay decides.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HistoryLimits {
    pub history_events: u32,
    pub quiet_history_events: Option<u32>,
}

/// The reply to every update.
pub type Reply = Result<Snapshot, Divergence>;

/// Stores the records that no command is waiting for.
#[derive(Serialize, Deserialize)]
pub struct StoreRecords {
    pub customer_id: CustomerId,
    pub snapshot: Snapshot,
}

/// Puts a command into the member's inbox that tells it the time.
#[derive(Serialize, Deserialize)]
pub struct QueueTick {
    pub customer_id: CustomerId,
    pub id: String,
    pub at: Timestamp,
}

durable::activities! {
    StoreRecords = "storeRecords" -> ();
    QueueTick = "queueTick" -> ();
}

impl MemberState {
    /// Each spend that the account has open is tried afresh.
    pub fn new(customer_id: CustomerId, account: Account) -> Self {
        let sagas =
            account.member().holds().keys().map(|id| (id.clone(), Saga::adopted())).collect();
        Self { customer_id, account, sagas, last_late_record: 0, limits: None }
    }

    /// Storing a snapshot takes its commands out of the inbox, after which nothing delivers them
    /// again. So none is taken while an update still has records to add to its reply.
    fn can_snapshot(&self) -> bool {
        self.sagas.values().all(|saga| saga.phase != Phase::FirstAttempt)
    }

    /// Call this after changing the account outside an update.
    pub fn note_late_records(&mut self) {
        self.last_late_record = self.account.last_record().number;
    }

    fn has_late_records(&self) -> bool {
        self.last_late_record > self.account.last_stored().number
    }
}

/// Runs until it is time to continue as new, and returns the next run's input.
pub async fn run(flow: &impl Flow<State = MemberState>) -> MemberState {
    let has_waiting_spend = |state: &MemberState| state.sagas.values().any(Saga::is_waiting);
    let began_at = flow.now();
    let should_renew = |state: &MemberState| should_renew(flow, state, began_at);
    let mut tasks = Tasks::default();
    tasks.add(keep_time(flow));
    tasks.add(store_late_records(flow));
    loop {
        tasks.run_until(flow.until(|state| has_waiting_spend(state) || should_renew(state))).await;
        if flow.read(should_renew) {
            return flow.read(MemberState::clone);
        }
        for (id, from) in flow.write(spend::take_waiting) {
            tasks.add(spend::retry(flow, id, from));
        }
    }
}

/// Handles an update. All of its commands are applied before the first `await`, so no other update
/// can come between a check and its effect.
pub async fn deliver(flow: &impl Flow<State = MemberState>, delivery: Delivery) -> Reply {
    let now = flow.now();
    let (applied, new_spends) = flow.write(|state| {
        state.limits = Some(delivery.limits);
        (state.account.deliver(&delivery.batch, now), spend::open_new(state, now))
    });

    let mut first_attempts = Tasks::default();
    for id in new_spends {
        first_attempts.add(spend::run_first_attempt(flow, id, delivery.uses_regular_activities));
    }
    first_attempts.run_until(flow.until(MemberState::can_snapshot)).await;

    applied.map(|()| flow.read(|state| state.account.snapshot()))
}

/// Expires points and ends the grace period on time, but through the inbox: a spend or a rejoin may
/// have been waiting there since before the deadline.
async fn keep_time(flow: &impl Flow<State = MemberState>) {
    let deadline = |state: &MemberState| state.account.member().next_deadline();
    let last_record = |state: &MemberState| state.account.last_record().number;
    loop {
        match flow.read(deadline) {
            None => flow.until(|state| deadline(state).is_some()).await,
            Some(at) if flow.now() < at => {
                flow.until_or(at, |state| deadline(state) != Some(at)).await
            }
            Some(at) => {
                // The same deadline comes again if points come back to a lot that has expired.
                let (customer_id, record) =
                    flow.read(|state| (state.customer_id.clone(), last_record(state)));
                let tick = QueueTick { customer_id, id: format!("{record} {at}"), at };
                if flow.call(tick, Retry::UntilHeard).await.is_ok() {
                    flow.until_or(flow.now() + TICK_PATIENCE, |state| last_record(state) != record)
                        .await;
                }
            }
        }
    }
}

/// Stores the records of spends that end after their update. Temporal starts an activity only once
/// the workflow task that scheduled it has committed, so these records are committed too.
async fn store_late_records(flow: &impl Flow<State = MemberState>) {
    loop {
        flow.until(|state| state.has_late_records() && state.can_snapshot()).await;
        let (customer_id, snapshot, last) = flow.read(|state| {
            (state.customer_id.clone(), state.account.snapshot(), state.account.last_record())
        });
        if flow.call(StoreRecords { customer_id, snapshot }, Retry::UntilHeard).await.is_ok() {
            // The position is the account's own, so it cannot diverge.
            let _ = flow.write(|state| state.account.acknowledge(last));
        }
    }
}

/// Continuing as new drops pending activities, so it waits for open spends while it can.
fn should_renew(flow: &impl Flow, state: &MemberState, began_at: Timestamp) -> bool {
    let is_quiet = state.sagas.is_empty() && flow.now() >= began_at + QUIET_AFTER;
    let patience = if state.sagas.is_empty() { 1 } else { HISTORY_PATIENCE };
    let limit = state.limits.map(|limits| {
        let events =
            limits.quiet_history_events.filter(|_| is_quiet).unwrap_or(limits.history_events);
        events.max(MIN_HISTORY_EVENTS).saturating_mul(patience)
    });
    let history = flow.history();
    (history.near_limit || limit.is_some_and(|limit| history.events >= limit))
        && !flow.is_handling_update()
}
