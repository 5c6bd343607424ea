//! How a spend has failed. Temporal knows that only within one run of a workflow.

use jiff::Timestamp;
use loyalty_rules::{CustomerId, RequestId};
use serde::{Deserialize, Serialize};
use store::{Error, json};

use super::{Storage, keys};

/// Far longer than a spend is tried for.
const KEPT_SECONDS: i64 = 24 * 3_600;

#[derive(Serialize, Deserialize)]
pub struct FailedAttempt {
    pub at: Timestamp,
    pub was_quick: bool,
    pub error: String,
}

impl Storage {
    pub async fn note_failed_attempt(
        &self,
        id: &CustomerId,
        spend: &RequestId,
        attempt: &FailedAttempt,
    ) -> Result<(), Error> {
        let (key, mut write) = (keys::failed_attempts(id, spend), redis::pipe());
        write
            .atomic()
            .rpush(&key, json::encode(attempt))
            .ignore()
            .expire(&key, KEPT_SECONDS)
            .ignore();
        self.redis.pipeline(&write).await
    }

    /// Oldest first.
    pub async fn failed_attempts(
        &self,
        id: &CustomerId,
        spend: &RequestId,
    ) -> Result<Vec<FailedAttempt>, Error> {
        let stored: Vec<String> =
            self.redis.query(&redis::Cmd::lrange(keys::failed_attempts(id, spend), 0, -1)).await?;
        stored.iter().map(|attempt| json::decode(attempt)).collect()
    }
}
