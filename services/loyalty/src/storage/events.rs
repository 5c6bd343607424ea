//! Every member's records, for a while. Each partition has a stream, so a cursor has a place in each.

use std::{fmt, str::FromStr, sync::LazyLock, time::Duration};

use futures::future::try_join_all;
use loyalty_rules::{CustomerId, Record};
use redis::{Cmd, Script};
use store::{Error, Partition, json};

use super::{Storage, keys, reads::StreamItems};

/// With all partitions full, a message stays far below a client's limit of 4 MiB.
const EVENTS_A_PARTITION: usize = 128;

static TRIM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/trim_events.lua")));

/// The last event read of each partition.
#[derive(Clone)]
pub struct Cursor(Vec<StreamId>);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct StreamId(u64, u64);

impl Storage {
    /// Before the oldest event that is kept or, with `only_new`, after the newest.
    pub async fn first_cursor(&self, only_new: bool) -> Result<Cursor, Error> {
        let places = Partition::all().map(async |partition| {
            let mut read = redis::cmd("XREVRANGE");
            read.arg(keys::events(partition)).arg(&["+", "-", "COUNT", "1"]);
            let (trimmed, newest) = self.beside_trimmed(partition, read).await?;
            newest.first().filter(|_| only_new).map_or(Ok(trimmed), |(id, _)| id.parse())
        });
        try_join_all(places).await.map(Cursor)
    }

    /// The next events, which the cursor moves past. `None` if some have been dropped.
    pub async fn events_after(
        &self,
        cursor: &mut Cursor,
    ) -> Result<Option<Vec<(CustomerId, Record)>>, Error> {
        let reads = Partition::all().zip(cursor.0.clone()).map(async |(partition, place)| {
            let mut read = redis::cmd("XRANGE");
            read.arg(keys::events(partition)).arg(format!("({place}")).arg("+");
            read.arg("COUNT").arg(EVENTS_A_PARTITION);
            self.beside_trimmed(partition, read).await
        });
        let partitions = try_join_all(reads).await?;

        let mut events = Vec::new();
        for (place, (trimmed, items)) in cursor.0.iter_mut().zip(partitions) {
            if *place < trimmed {
                return Ok(None);
            }
            for (id, (customer_id, record)) in items {
                *place = id.parse()?;
                events.push((*place, (CustomerId(customer_id), json::decode(&record)?)));
            }
        }
        events.sort_by_key(|(id, _)| *id);
        Ok(Some(events.into_iter().map(|(_, event)| event).collect()))
    }

    /// Whether a result of [`Self::events_after`] with `event_count` events was truncated in no
    /// partition.
    pub fn is_last_event_page(event_count: usize) -> bool {
        event_count < EVENTS_A_PARTITION
    }

    pub async fn drop_events_older_than(&self, age: Duration) -> Result<(), Error> {
        for partition in Partition::all() {
            let mut call = TRIM.key(keys::events(partition));
            call.key(keys::events_trimmed(partition)).arg(age.as_millis().to_string());
            self.redis.script::<()>(&call).await?;
        }
        Ok(())
    }

    /// A read of a stream, and the last event that had been dropped at that moment.
    async fn beside_trimmed(
        &self,
        partition: Partition,
        read: Cmd,
    ) -> Result<(StreamId, StreamItems), Error> {
        let mut both = redis::pipe();
        both.atomic().get(keys::events_trimmed(partition)).add_command(read);
        let (trimmed, items): (Option<String>, _) = self.redis.pipeline(&both).await?;
        Ok((trimmed.as_deref().unwrap_or("0-0").parse()?, items))
    }
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let places: Vec<StreamId> =
            text.split('.').map(|id| id.parse().ok()).collect::<Option<_>>()?;
        (places.len() == usize::from(Partition::COUNT)).then_some(Self(places))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("."))
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.0, self.1)
    }
}

impl FromStr for StreamId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        let (time, sequence) = id.split_once('-').unwrap_or_default();
        let parts = time.parse().ok().filter(|time| *time < u64::MAX).zip(sequence.parse().ok());
        parts
            .map(|(time, sequence)| Self(time, sequence))
            .ok_or_else(|| Error::Unreadable("the id of an event".to_owned()))
    }
}
