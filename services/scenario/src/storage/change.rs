//! Load, decide, write, for one customer. Whatever of theirs is read after [`Storage::open`] is
//! still so if [`Storage::commit`] succeeds.

use std::time::Duration;

use redis::Cmd;
use scenario_rules::Recipient;
use store::{Error, Partition, json};

use super::{Storage, keys, writes::Writes};

pub struct Change {
    pub recipient: Recipient,
    pub(super) customer_id: String,
    pub(super) partition: Partition,
    pub(super) writes: Writes,
    pub(super) retention: Duration,
    as_stored: String,
}

impl Storage {
    pub async fn open(&self, customer_id: &str) -> Result<Change, Error> {
        let key = keys::recipient(customer_id);
        let (revision, stored): (Option<String>, Option<String>) =
            self.redis.query(&Cmd::hmget(&key, &["revision", "recipient"])).await?;
        let as_stored = stored.unwrap_or_else(|| json::encode(&Recipient::default()));
        Ok(Change {
            recipient: json::decode(&as_stored)?,
            customer_id: customer_id.to_owned(),
            partition: Partition::of(customer_id),
            writes: Writes::unless_changed(key, revision.unwrap_or_default()),
            retention: self.retention,
            as_stored,
        })
    }

    /// Whether it was written. If not, another change got in first: open it and decide again.
    pub async fn commit(&self, mut change: Change) -> Result<bool, Error> {
        let recipient = json::encode(&change.recipient);
        if recipient != change.as_stored {
            let key = keys::recipient(&change.customer_id);
            change.writes.add("HSET", key, ("recipient", recipient));
        }
        change.writes.commit(&self.redis).await
    }
}
