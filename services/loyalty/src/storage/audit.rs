//! The progress and the result of the scheduled audit.

use audit::Audit;
use jiff::Timestamp;
use redis::Cmd;
use serde::{Deserialize, Serialize};
use store::{Error, json};

use super::{Storage, keys};
use crate::workflows::audit::Summary;

/// An audit that makes no progress for this long starts again, since its page token may be invalid.
const CHECKPOINT_TTL_SECONDS: u64 = 2 * 24 * 3_600;

/// The result of the last scheduled audit.
#[derive(Serialize, Deserialize)]
pub struct LastAudit {
    pub finished_at: Timestamp,
    pub discrepancies: u64,
}

/// The position of an unfinished audit, and its findings up to there.
#[derive(Default, Serialize, Deserialize)]
pub struct AuditCheckpoint {
    pub audit: Audit,
    pub summary: Summary,
}

impl Storage {
    /// Returns the start of a new audit if there is no checkpoint, or one that cannot be decoded.
    pub async fn load_audit_checkpoint(&self) -> Result<AuditCheckpoint, Error> {
        let stored: Option<String> = self.redis.query(&Cmd::get(keys::AUDIT_CHECKPOINT)).await?;
        Ok(stored.and_then(|stored| json::decode(&stored).ok()).unwrap_or_default())
    }

    pub async fn save_audit_checkpoint(&self, checkpoint: &AuditCheckpoint) -> Result<(), Error> {
        let write =
            Cmd::set_ex(keys::AUDIT_CHECKPOINT, json::encode(checkpoint), CHECKPOINT_TTL_SECONDS);
        self.redis.query(&write).await
    }

    /// Stores the result and deletes the checkpoint, atomically.
    pub async fn finish_audit(&self, result: &LastAudit) -> Result<(), Error> {
        let mut write = redis::pipe();
        write.atomic().set(keys::LAST_AUDIT, json::encode(result)).ignore();
        self.redis.pipeline(write.del(keys::AUDIT_CHECKPOINT).ignore()).await
    }

    pub async fn get_last_audit(&self) -> Result<Option<LastAudit>, Error> {
        let stored: Option<String> = self.redis.query(&Cmd::get(keys::LAST_AUDIT)).await?;
        stored.as_deref().map(json::decode).transpose()
    }
}
