//! The spend saga. The rules have held the points; this reserves the reward, and ends the spend
//! either way. The record of that end queues the Confirm or the Cancel.

use durable::{Change, ChangeSet, Failure, Flow, Retry, Used};
use jiff::Timestamp;
use loyalty_rules::{CustomerId, Hold, Refusal, RequestId, Voucher};
use serde::{Deserialize, Serialize};

use super::member::MemberState;

/// The code of the refusal of a [`ReserveReward`] whose reward has none left.
pub const OUT_OF_STOCK: &str = "OUT_OF_STOCK";

/// Runs of format 2 executed [`ReadFailedAttempts`] as a local activity.
const REGULAR_READ_ACTIVITY: Change = Change::new("regular-read-activity");

/// How far an open spend has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saga {
    /// `None` for one that a repair has handed to a new workflow.
    began_at: Option<Timestamp>,
    /// Activities end with their run, so this does not carry over to the next.
    #[serde(skip)]
    pub phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// In the update that opened it.
    FirstAttempt,
    Waiting,
    /// Opened by an earlier run.
    #[default]
    Inherited,
    Retrying,
}

/// Takes one of the reward's stock, and asks the redemption service to set a voucher aside. It is
/// worth nothing until confirmed.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReserveReward {
    pub customer_id: CustomerId,
    pub redemption_id: RequestId,
    pub hold: Hold,
    /// Whether this is the short attempt inside the update, which does not count towards the retry limit.
    #[serde(default)]
    pub is_first_attempt: bool,
}

/// Reads when each attempt at [`ReserveReward`] failed, except the short first one.
#[derive(Serialize, Deserialize)]
pub struct ReadFailedAttempts(pub CustomerId, pub RequestId);

durable::activities! {
    ReserveReward = "reserveReward" -> Voucher;
    ReadFailedAttempts = "readFailedAttempts" -> Vec<Timestamp>;
}

impl Saga {
    pub fn adopted() -> Self {
        Self { began_at: None, phase: Phase::Inherited }
    }

    /// Whether it needs a call of [`retry`].
    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Inherited)
    }
}

/// Begins a saga for each hold that has none.
pub fn open_new(state: &mut MemberState, now: Timestamp) -> Vec<RequestId> {
    let holds = state.account.member().holds().keys();
    let new: Vec<_> = holds.filter(|id| !state.sagas.contains_key(id)).cloned().collect();
    state.sagas.extend(
        new.iter().map(|id| (id.clone(), Saga { began_at: Some(now), phase: Phase::FirstAttempt })),
    );
    new
}

/// The waiting spends, each with the phase that it leaves.
pub fn take_waiting(state: &mut MemberState) -> Vec<(RequestId, Phase)> {
    let waiting = state.sagas.iter_mut().filter(|(_, saga)| saga.is_waiting());
    waiting
        .map(|(id, saga)| (id.clone(), std::mem::replace(&mut saga.phase, Phase::Retrying)))
        .collect()
}

/// Ends the spend within its update if the redemption service answers at once, as it nearly always does.
pub async fn run_first_attempt(
    flow: &impl Flow<State = MemberState>,
    id: RequestId,
    uses_regular_activity: bool,
) {
    let activity = flow.read(|state| reservation(state, &id));
    let activity = ReserveReward { is_first_attempt: true, ..activity };
    let result = if uses_regular_activity {
        flow.call(activity, Retry::SingleAttempt).await
    } else {
        flow.execute_local_activity(activity).await
    };
    match result {
        Err(Failure::Retryable(_)) => flow.write(|state| {
            state.sagas.entry(id).and_modify(|saga| saga.phase = Phase::Waiting);
        }),
        answer => flow.write(|state| end(state, &id, answer, flow.now())),
    }
}

/// Ends the spend in the background, where the Temporal UI shows each attempt.
pub async fn retry(flow: &impl Flow<State = MemberState>, id: RequestId, from: Phase) {
    let now = flow.now();
    let (activity, began_at) = flow.write(|state| {
        let began_at = state.sagas.get_mut(&id).map(|saga| *saga.began_at.get_or_insert(now));
        (reservation(state, &id), began_at.unwrap_or(now))
    });
    let mut failures = Vec::new();
    if from == Phase::Inherited {
        let read = ReadFailedAttempts(activity.customer_id.clone(), id.clone());
        let changes = ChangeSet::declare(flow, &[REGULAR_READ_ACTIVITY]);
        let result = if changes.has(REGULAR_READ_ACTIVITY) {
            flow.call(read, Retry::Interactive).await
        } else {
            flow.execute_local_activity(read).await
        };
        failures = result.unwrap_or_default();
    }
    let since = |time: Timestamp| flow.now().duration_since(time).try_into().unwrap_or_default();
    let used = Used {
        failed_attempts: failures.len() as u32,
        since_first_attempt: since(began_at),
        since_last_failure: since(failures.pop().unwrap_or(began_at)),
    };
    let answer = match Retry::Spend.after(used) {
        Some(budget) => flow.call(activity, budget).await,
        None => Err(Failure::retryable("its attempts are used up")),
    };
    flow.write(|state| {
        end(state, &id, answer, flow.now());
        state.note_late_records();
    });
}

fn reservation(state: &MemberState, id: &RequestId) -> ReserveReward {
    let hold = state.account.member().holds()[id].clone();
    ReserveReward {
        customer_id: state.customer_id.clone(),
        redemption_id: id.clone(),
        hold,
        is_first_attempt: false,
    }
}

/// No answer is not a "no". Compensating is safe all the same, since an unconfirmed voucher is void.
fn end(state: &mut MemberState, id: &RequestId, answer: Result<Voucher, Failure>, now: Timestamp) {
    let reserved = answer.map_err(|failure| match failure {
        Failure::Business { code, .. } if code == OUT_OF_STOCK => Refusal::OutOfStock,
        Failure::Business { message, .. } => Refusal::RedemptionRefused(message),
        failure => Refusal::RedemptionUnavailable(failure.to_string()),
    });
    state.sagas.remove(id);
    state.account.end_spend(id, reserved, now);
}
