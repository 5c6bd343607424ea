//! The scheduled audit. Its result is in the Temporal UI, and in a metric.

use audit::Finding;
use durable::{Failure, Flow, Retry};
use serde::{Deserialize, Serialize};

/// Bounds the history. If all calls fail, the next scheduled run resumes the same audit.
const MAX_CALLS: u32 = 50;

#[derive(Serialize, Deserialize)]
pub struct AuditMembers;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub members: u64,
    pub discrepancies: u64,
    /// Only the first few, since a payload is limited.
    pub findings: Vec<Finding>,
}

durable::activities! {
    AuditMembers = "auditMembers" -> Summary;
}

/// Each call resumes from the stored checkpoint, so a restart of the worker costs one page of members.
pub async fn run(flow: &impl Flow) -> Result<Summary, Failure> {
    for _ in 1..MAX_CALLS {
        if let Ok(summary) = flow.call(AuditMembers, Retry::LongRunning).await {
            return Ok(summary);
        }
    }
    flow.call(AuditMembers, Retry::LongRunning).await
}
