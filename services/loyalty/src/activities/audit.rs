use durable::{Attempt, Failure, Handler};
use jiff::Timestamp;

use super::Activities;
use crate::{
    storage::{AuditCheckpoint, LastAudit},
    workflows::audit::{AuditMembers, Summary},
};

const FINDINGS_KEPT: usize = 100;

impl Handler<AuditMembers> for Activities {
    async fn run(&self, _: AuditMembers, _: Attempt) -> Result<Summary, Failure> {
        let mut checkpoint =
            self.storage.load_audit_checkpoint().await.map_err(Failure::retryable)?;
        while let Some(findings) = self.auditor.advance(&mut checkpoint.audit).await? {
            for finding in &findings {
                tracing::error!(
                    finding.customer_id,
                    finding.detail,
                    "the audit found a discrepancy"
                );
            }
            let summary = &mut checkpoint.summary;
            summary.discrepancies += findings.len() as u64;
            summary.findings.extend(findings);
            summary.findings.truncate(FINDINGS_KEPT);
            self.storage.save_audit_checkpoint(&checkpoint).await.map_err(Failure::retryable)?;
        }
        let AuditCheckpoint { audit, summary } = checkpoint;
        let result =
            LastAudit { finished_at: Timestamp::now(), discrepancies: summary.discrepancies };
        self.storage.finish_audit(&result).await.map_err(Failure::retryable)?;
        Ok(Summary { members: audit.members, ..summary })
    }
}
