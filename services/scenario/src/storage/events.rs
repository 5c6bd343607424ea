//! Events on their way to the router.

use std::sync::LazyLock;

use futures::future::try_join_all;
use jiff::Timestamp;
use proto::scenario::SetAsideRecord;
use redis::{Cmd, Script};
use scenario_rules::{Event, Position};
use store::{Error, Listener, Partition, json};

use super::{CHANNEL, Change, Lease, Storage, keys};

const MAX_BACKLOG_A_PARTITION: usize = 25_000;

static PUBLISH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/publish.lua")));

/// What became of some events, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Published {
    Known,
    New,
    /// Not all had room. Those before the first that had none are stored.
    Full,
}

impl Storage {
    /// Durably appends each event whose id is new for its customer, in order.
    pub async fn publish(&self, events: &[Event]) -> Result<Published, Error> {
        let groups = Partition::group(events, |event| &event.customer_id);
        let writes = groups.into_iter().map(async |(partition, events)| {
            let mut call = PUBLISH.key(keys::events(partition));
            call.arg(CHANNEL).arg(MAX_BACKLOG_A_PARTITION);
            for event in events {
                call.key(keys::seen(&event.customer_id)).arg(&event.id).arg(json::encode(event));
            }
            self.redis.script::<Vec<String>>(&call).await
        });
        let answers = try_join_all(writes).await?.concat();
        let answers = answers.iter().map(|answer| match answer.as_str() {
            "known" => Published::Known,
            "new" => Published::New,
            _ => Published::Full,
        });
        Ok(answers.max().unwrap_or(Published::Known))
    }

    pub fn listen_to_events(&self, partition: Partition) -> Listener {
        self.announcements.listen(&keys::events(partition))
    }

    pub fn router_lease(partition: Partition) -> Lease {
        Lease::new(keys::router_lease(partition))
    }

    /// Reads the oldest `count` stream entries. One that cannot be decoded is moved to the dead
    /// letters and omitted, so call this only while holding the partition's lease.
    pub async fn read_events(
        &self,
        partition: Partition,
        count: usize,
    ) -> Result<Vec<(Position, Event)>, Error> {
        let mut events = Vec::new();
        for (position, value) in self.read_entries(partition, count).await? {
            match json::decode(&String::from_utf8_lossy(&value)) {
                Ok(event) => events.push((position, event)),
                Err(error) => {
                    let record = SetAsideRecord {
                        topic: keys::events(partition),
                        partition: partition.number().into(),
                        offset: position.0 as i64,
                        problem: error.to_string(),
                        value,
                        ..Default::default()
                    };
                    self.store_dead_letter(record).await?;
                    let id = format!("{}-{}", position.0, position.1);
                    let mut delete = redis::cmd("XDEL");
                    self.redis.query::<()>(delete.arg(keys::events(partition)).arg(id)).await?;
                }
            }
        }
        Ok(events)
    }

    /// The position of the oldest entry in the partition's stream.
    pub async fn get_oldest_position(
        &self,
        partition: Partition,
    ) -> Result<Option<Position>, Error> {
        Ok(self.read_entries(partition, 1).await?.pop().map(|(position, _)| position))
    }

    /// Whether every event that was published for the customer up to `until` has been routed.
    pub async fn is_routed(&self, customer_id: &str, until: Timestamp) -> Result<bool, Error> {
        let is_later = |position: Position| position.0 as i64 > until.as_millisecond();
        // The stream is read first, because an event is deferred before it leaves the stream.
        Ok(self.get_oldest_position(Partition::of(customer_id)).await?.is_none_or(is_later)
            && self.peek_deferred_event(customer_id).await?.is_none_or(|(at, _)| is_later(at)))
    }

    async fn read_entries(
        &self,
        partition: Partition,
        count: usize,
    ) -> Result<Vec<(Position, Vec<u8>)>, Error> {
        let mut read = redis::cmd("XRANGE");
        read.arg(keys::events(partition)).arg(&["-", "+", "COUNT"]).arg(count);
        let entries: Vec<(String, Vec<Vec<u8>>)> = self.redis.query(&read).await?;
        let entries = entries.into_iter();
        entries
            .map(|(id, mut fields)| Ok((parse_position(&id)?, fields.pop().unwrap_or_default())))
            .collect()
    }

    pub async fn drop_routed(&self, partition: Partition, last: Position) -> Result<(), Error> {
        let mut trim = redis::cmd("XTRIM");
        trim.arg(keys::events(partition)).arg("MINID").arg(format!("{}-{}", last.0, last.1 + 1));
        self.redis.query(&trim).await
    }

    /// How many wait in all partitions.
    pub async fn backlog(&self) -> Result<u64, Error> {
        let lengths = Partition::all().map(async |partition| {
            self.redis.query::<u64>(Cmd::new().arg("XLEN").arg(keys::events(partition))).await
        });
        Ok(try_join_all(lengths).await?.into_iter().sum())
    }
}

pub(super) fn parse_position(id: &str) -> Result<Position, Error> {
    let (millisecond, sequence) = id.split_once('-').unwrap_or_default();
    match (millisecond.parse(), sequence.parse()) {
        (Ok(millisecond), Ok(sequence)) => Ok(Position(millisecond, sequence)),
        _ => Err(Error::Unreadable("the stream id of an event".to_owned())),
    }
}

impl Change {
    /// For an event that this change makes true.
    pub(super) fn publish(&mut self, event: &Event) {
        let stream = keys::events(self.partition);
        self.writes.add("SADD", keys::seen(&self.customer_id), &event.id);
        self.writes.add("XADD", &stream, ("*", "event", json::encode(event)));
        self.writes.announce(&stream);
    }
}
