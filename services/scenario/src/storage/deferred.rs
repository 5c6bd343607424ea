//! The events of customers whose routing has failed. Each such customer has a retry queue, which
//! preserves the order of that customer's events while the rest of the partition proceeds.

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use redis::{Cmd, Script};
use scenario_rules::{Event, Position};
use store::{DueSet, Error, Partition, json};

use super::{Storage, keys};

static DEQUEUE: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/dequeue_deferred.lua")));

impl Storage {
    /// Appends to the customer's retry queue. Repeating the call adds no duplicates.
    pub async fn defer_events(
        &self,
        customer_id: &str,
        events: &[(Position, Event)],
    ) -> Result<(), Error> {
        let mut write = redis::pipe();
        for (position, event) in events {
            let member = format_position(*position) + &json::encode(event);
            write.zadd(keys::build_deferred_events_key(customer_id), member, 0);
        }
        let customers = keys::build_deferred_customers_key(Partition::of(customer_id));
        write.cmd("ZADD").arg(customers).arg("NX").arg(0).arg(customer_id);
        self.redis.pipeline(write.atomic()).await
    }

    pub async fn list_deferred_customers(
        &self,
        partition: Partition,
    ) -> Result<BTreeSet<String>, Error> {
        let read = Cmd::zrange(keys::build_deferred_customers_key(partition), 0, -1);
        Ok(self.redis.query::<Vec<String>>(&read).await?.into_iter().collect())
    }

    /// Returns up to `count` customers whose retry is due. They are due again after `lease`.
    pub async fn claim_deferred_customers(
        &self,
        partition: Partition,
        count: usize,
        lease: Duration,
    ) -> Result<Vec<String>, Error> {
        let key = keys::build_deferred_customers_key(partition);
        DueSet { redis: &self.redis, key }.claim(count, lease).await
    }

    /// The oldest event in the customer's retry queue.
    pub async fn peek_deferred_event(
        &self,
        customer_id: &str,
    ) -> Result<Option<(Position, Event)>, Error> {
        let read = Cmd::zrange(keys::build_deferred_events_key(customer_id), 0, 0);
        let Some(member) = self.redis.query::<Vec<String>>(&read).await?.pop() else {
            return Ok(None);
        };
        let (position, event) = member.split_once(' ').unwrap_or_default();
        Ok(Some((super::events::parse_position(position)?, json::decode(event)?)))
    }

    /// Removes the events up to and including `last` from the customer's retry queue.
    pub async fn dequeue_deferred_events(
        &self,
        customer_id: &str,
        last: Position,
    ) -> Result<(), Error> {
        let mut call = DEQUEUE.key(keys::build_deferred_events_key(customer_id));
        call.key(keys::build_deferred_customers_key(Partition::of(customer_id)));
        // `~` sorts after the `{` that begins an event.
        call.arg(customer_id).arg(format!("[{}~", format_position(last)));
        self.redis.script(&call).await
    }
}

/// Zero-padded, so that lexicographic order is stream order.
fn format_position(Position(millisecond, sequence): Position) -> String {
    format!("{millisecond:020}-{sequence:020} ")
}
