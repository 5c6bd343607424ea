use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Flow;

/// The oldest decision that nobody has asked for is dropped past this many.
const MAX_KEPT: usize = 1_000;

/// A person's answer to one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub request: String,
    pub approver: String,
    pub approved: bool,
    /// When it was made. A workflow knows only when a worker got round to it.
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved { by: String },
    Rejected { by: String },
    TimedOut,
}

/// The decisions that have come in. Keep it in the workflow's state, and have a signal fill it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gate(VecDeque<Decision>);

/// A request that waits for a person.
pub struct Approval<'a> {
    pub request: &'a str,
    pub timeout: Duration,
    /// Whose decision counts.
    pub approver: &'a dyn Fn(&str) -> bool,
}

impl Gate {
    /// A decision is kept until its request is made, so it cannot come too early.
    pub fn record(&mut self, decision: Decision) {
        if self.0.len() == MAX_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(decision);
    }
}

impl Approval<'_> {
    /// The first decision on this request by someone who may make it.
    pub async fn wait<F: Flow<State: AsRef<Gate> + AsMut<Gate>>>(&self, flow: &F) -> Verdict {
        let deadline = flow.now().checked_add(self.timeout).unwrap_or(Timestamp::MAX);
        let is_ours = |decision: &Decision| {
            decision.request == self.request && (self.approver)(&decision.approver)
        };
        // A signal can overtake a timer that was due before it, so compare the times.
        let find = |state: &F::State| {
            state
                .as_ref()
                .0
                .iter()
                .find(|decision| is_ours(decision) && decision.at < deadline)
                .cloned()
        };
        flow.until_or(deadline, |state| find(state).is_some()).await;

        let decision = flow.read(find);
        flow.write(|state| state.as_mut().0.retain(|decision| !is_ours(decision)));
        match decision {
            Some(Decision { approved: true, approver: by, .. }) => Verdict::Approved { by },
            Some(Decision { approver: by, .. }) => Verdict::Rejected { by },
            None => Verdict::TimedOut,
        }
    }
}
