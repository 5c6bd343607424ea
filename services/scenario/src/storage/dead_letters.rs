//! Records that are not valid events. They can contain personal data, so their count, size and
//! age are bounded.

use jiff::{SignedDuration, Timestamp};
use proto::{json::Json, scenario::SetAsideRecord, time};
use redis::Cmd;
use store::{Error, json};

use super::{Storage, keys};
use crate::digest;

pub const MAX_DEAD_LETTERS: usize = 1_000;
const MAX_VALUE_BYTES: usize = 2 * 1_024;
const RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Storage {
    /// Truncates the value of `record`, and sets its `set_aside_at`.
    pub async fn store_dead_letter(&self, mut record: SetAsideRecord) -> Result<(), Error> {
        record.value.truncate(MAX_VALUE_BYTES);
        record.set_aside_at = Some(time::encode(Timestamp::now()));
        let mut write = redis::pipe();
        write.atomic().lpush(keys::SET_ASIDE, json::encode(&Json(record.clone())));
        write.ltrim(keys::SET_ASIDE, 0, MAX_DEAD_LETTERS as isize - 1);
        write.expire(keys::SET_ASIDE, RETENTION.as_secs());
        self.redis.pipeline::<()>(&write).await?;

        let SetAsideRecord { topic, partition, offset, problem, .. } = record;
        tracing::warn!(
            topic,
            partition,
            offset,
            problem,
            "stored an invalid record as a dead letter"
        );
        metrics::counter!("loyalty_scenario_set_aside_total").increment(1);
        Ok(())
    }

    /// Newest first.
    pub async fn list_dead_letters(&self) -> Result<Vec<SetAsideRecord>, Error> {
        Ok(self.read_dead_letters().await?.iter().map(|stored| decode_record(stored)).collect())
    }

    /// Returns the number of deleted records.
    pub async fn delete_dead_letters(
        &self,
        predicate: impl Fn(&SetAsideRecord) -> bool,
    ) -> Result<i32, Error> {
        let mut write = redis::pipe();
        for stored in self.read_dead_letters().await? {
            if predicate(&decode_record(&stored)) {
                write.lrem(keys::SET_ASIDE, 0, stored);
            }
        }
        if write.is_empty() {
            return Ok(0);
        }
        Ok(self.redis.pipeline::<Vec<i32>>(write.atomic()).await?.into_iter().sum())
    }

    pub async fn delete_expired_dead_letters(&self) -> Result<(), Error> {
        let cutoff = (Timestamp::now() - RETENTION).as_second();
        let is_expired =
            |record: &SetAsideRecord| record.set_aside_at.is_none_or(|at| at.seconds < cutoff);
        let oldest: Option<String> = self.redis.query(&Cmd::lindex(keys::SET_ASIDE, -1)).await?;
        if oldest.is_some_and(|stored| is_expired(&decode_record(&stored))) {
            self.delete_dead_letters(is_expired).await?;
        }
        Ok(())
    }

    /// A value may be malformed JSON, so it is searched as text.
    pub(super) async fn erase_dead_letters(&self, customer_id: &str) -> Result<(), Error> {
        let refers_to_customer = |record: &SetAsideRecord| {
            record.customer_id == customer_id
                || contains_token(&String::from_utf8_lossy(&record.value), customer_id)
        };
        self.delete_dead_letters(refers_to_customer).await.map(drop)
    }

    async fn read_dead_letters(&self) -> Result<Vec<String>, Error> {
        self.redis.query(&Cmd::lrange(keys::SET_ASIDE, 0, -1)).await
    }
}

/// A corrupt record is reported in `problem`, so that it can still be listed and deleted.
fn decode_record(stored: &str) -> SetAsideRecord {
    let record = match json::decode(stored) {
        Ok(Json(record)) => record,
        Err(error) => SetAsideRecord { problem: error.to_string(), ..Default::default() },
    };
    SetAsideRecord { id: digest::of(stored), ..record }
}

/// Whether `token` occurs in `text` with no adjacent letter or digit.
fn contains_token(text: &str, token: &str) -> bool {
    text.match_indices(token).any(|(index, _)| {
        !text[..index].ends_with(char::is_alphanumeric)
            && !text[index + token.len()..].starts_with(char::is_alphanumeric)
    })
}
