//! Holds a large adjustment at the gate until a second person decides, or nobody has in time.

use std::time::Duration;

use durable::{Approval, Failure, Flow, Gate, Retry, Verdict};
use jiff::Timestamp;
use loyalty_rules::{CustomerId, RequestId};
use serde::{Deserialize, Serialize};

const PATIENCE: Duration = Duration::from_secs(7 * 24 * 3_600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    pub customer_id: CustomerId,
    pub adjustment_id: RequestId,
    pub requested_at: Timestamp,
    /// A pseudonym, like those of the deciders, since names stay out of histories.
    pub requester: String,
}

/// Puts the decision into the member's inbox.
#[derive(Serialize, Deserialize)]
pub struct QueueVerdict {
    pub adjustment: Pending,
    pub verdict: Verdict,
}

/// Starts this workflow for each of the adjustments that still waits.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenGates(pub Vec<(CustomerId, RequestId)>);

durable::activities! {
    OpenGates = "openGates" -> ();
    QueueVerdict = "queueVerdict" -> ();
}

pub async fn run(
    flow: &impl Flow<State: AsRef<Gate> + AsMut<Gate>>,
    adjustment: Pending,
) -> Result<(), Failure> {
    let waited = flow.now().duration_since(adjustment.requested_at).try_into().unwrap_or_default();
    let approval = Approval {
        request: &adjustment.adjustment_id.0,
        timeout: PATIENCE.saturating_sub(waited),
        approver: &|person| person != adjustment.requester,
    };
    let verdict = approval.wait(flow).await;
    flow.call(QueueVerdict { adjustment, verdict }, Retry::UntilHeard).await
}
