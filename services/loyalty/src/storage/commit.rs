//! Records on their way from a workflow.

use std::{collections::HashMap, fmt::Display, sync::LazyLock, time::Duration};

use loyalty_rules::{Command, CustomerId, Event, Record, Snapshot};
use redis::Script;
use store::{Error, Partition, json};
use strum::VariantArray;

use super::{
    CHANNEL, Lane, Queue, Storage, keys,
    writes::{Target, Writes},
};
use crate::metrics;

/// A frozen member is tried again this often, and thaws if the stores agree once more.
const THAW_INTERVAL: Duration = Duration::from_secs(30);

static COMMIT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/commit.lua")));

pub enum Committed {
    Stored { waiting: i64 },
    Frozen,
}

impl Storage {
    /// Stores the records that are new, or freezes the member if they do not continue its past.
    pub async fn commit(&self, id: &CustomerId, snapshot: &Snapshot) -> Result<Committed, Error> {
        self.commit_with(id, snapshot, None).await
    }

    /// A repair also gives the commands that it has `recovered`, oldest first.
    pub async fn commit_with(
        &self,
        id: &CustomerId,
        snapshot: &Snapshot,
        recovered: Option<Vec<Command>>,
    ) -> Result<Committed, Error> {
        let Snapshot { after, records, applied, member } = snapshot;
        let records = &*self.decrypt_records(records).await?;
        let (partition, rules) = (Partition::of(&id.0), self.rules().await?);
        let own_keys: [_; Target::OFFSET] = [
            keys::head(id),
            keys::inbox(id),
            keys::requests(id),
            keys::due(partition, Queue::Live),
            keys::due(partition, Queue::Idle),
            keys::backlog(partition),
            keys::totals(partition),
        ];
        let mut call = COMMIT.key(&own_keys);
        for target in Target::VARIANTS {
            call.key(target.key(id));
        }
        call.arg(CHANNEL).arg(&id.0).arg(json::encode(member));
        for position in [after, applied] {
            call.arg(position.number).arg(position.token.to_string());
        }
        call.arg(records.len()).arg(recovered.is_some());
        let commands = recovered.unwrap_or_default();

        let mut filled = Vec::new();
        for ((record, command), place) in records.iter().zip(pair(records, commands)).zip(1..) {
            let mut writes = Writes::of(id, record, rules.current());
            command.into_iter().for_each(|command| writes.restore(command));
            if place == records.len() {
                writes.rank(id, member);
            }
            call.arg(writes.arguments.len()).arg(writes.arguments);
            filled.extend(writes.lanes);
        }

        let answer: redis::Value = self.redis.script(&call).await?;
        let Ok((waiting, new)) = redis::from_redis_value_ref::<(i64, usize)>(&answer) else {
            return self
                .freeze(id, &redis::from_redis_value::<String>(answer).unwrap_or_default())
                .await;
        };
        records.iter().rev().take(new).for_each(metrics::count);
        for lane in filled {
            self.outbox_filled(lane).notify_one();
        }
        if records.iter().any(|record| matches!(record.event, Event::RefundOpened(_))) {
            self.job_awaited(Lane::Rewards).notify_one();
        }
        Ok(Committed::Stored { waiting })
    }

    /// Stops a member's writes, since one of the stores has lost some.
    pub async fn freeze(
        &self,
        id: &CustomerId,
        cause: &(impl Display + Sync),
    ) -> Result<Committed, Error> {
        tracing::error!(customer_id = %id, %cause, "Redis and Temporal disagree: the member is frozen");
        metrics::freezes().increment(1);
        let mut write = redis::pipe();
        write
            .hset(keys::head(id), "frozen", cause.to_string())
            .ignore()
            .publish(CHANNEL, &id.0)
            .ignore();
        self.redis.pipeline::<()>(&write).await?;
        self.postpone(id, THAW_INTERVAL).await?;
        Ok(Committed::Frozen)
    }
}

/// The command behind each record, if it is there. A freed id has several, so they pair up from the end.
fn pair(records: &[Record], commands: Vec<Command>) -> Vec<Option<Command>> {
    let mut by_request = HashMap::<_, Vec<_>>::new();
    for command in commands {
        by_request.entry(command.answers()).or_default().push(command);
    }
    let behind = |record: &Record| by_request.get_mut(record.request.as_ref()?)?.pop();
    let mut paired: Vec<_> = records.iter().rev().map(behind).collect();
    paired.reverse();
    paired
}
