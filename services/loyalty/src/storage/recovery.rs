//! What auditing and repairing a member need of Redis.

use std::{collections::BTreeSet, sync::LazyLock, time::Duration};

use loyalty_rules::{CustomerId, Kind, Member, Position, RequestKey};
use redis::{Cmd, Script};
use store::{Error, Partition, index, json};

use super::{Lane, Outcome, Request, Storage, Urgency, inbox::decode_position, keys};
use crate::workflows::delivery::{Job, Traced};

static REBASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/rebase.lua")));

/// All of a member's head, even if its view is damaged.
pub struct Stored {
    pub member: Option<Member>,
    pub last_command: u64,
    pub applied: Position,
    pub last_record: Position,
    pub frozen: Option<String>,
    /// Whether a repair has requests to queue again, or losses to tell of.
    pub has_unfinished_repair: bool,
}

/// Readies a member for the records that follow `after`.
pub struct Rebase {
    pub applied: Position,
    pub after: Position,
    /// The requests to queue again.
    pub unseen: Vec<RequestKey>,
    /// The requests to close with `outcome`.
    pub unknown: Vec<RequestKey>,
    pub outcome: Outcome,
    /// What is lost, for a person.
    pub notes: Vec<String>,
}

impl Storage {
    pub async fn stored(&self, id: &CustomerId) -> Result<Stored, Error> {
        let fields =
            ["view", "frozen", "command", "applied", "applied_token", "record", "record_token"];
        let mut read = redis::pipe();
        read.atomic().hmget(keys::head(id), &fields).exists(&[keys::parked(id), keys::lost(id)]);
        let (
            (view, frozen, command, applied, applied_token, record, record_token),
            has_unfinished_repair,
        ): ((Option<String>, _, Option<u64>, _, _, _, _), _) = self.redis.pipeline(&read).await?;
        Ok(Stored {
            member: view.and_then(|view| json::decode(&view).ok()),
            last_command: command.unwrap_or(0),
            applied: decode_position(applied, applied_token)?,
            last_record: decode_position(record, record_token)?,
            frozen,
            has_unfinished_repair,
        })
    }

    /// Whether the caller has the member to itself, for `lease` or until [`Storage::end_repair`].
    pub async fn begin_repair(&self, id: &CustomerId, lease: Duration) -> Result<bool, Error> {
        let mut claim = redis::cmd("SET");
        claim.arg(keys::repairing(id)).arg("").arg("NX").arg("EX").arg(lease.as_secs());
        self.redis.query(&claim).await
    }

    pub async fn end_repair(&self, id: &CustomerId) -> Result<(), Error> {
        self.redis.query(&Cmd::del(keys::repairing(id))).await
    }

    /// Returns whether the member still was as `stored`.
    pub async fn rebase(
        &self,
        id: &CustomerId,
        stored: &Stored,
        rebase: Rebase,
    ) -> Result<bool, Error> {
        let partition = Partition::of(&id.0);
        let mut call =
            REBASE.key(&[keys::head(id), keys::inbox(id), keys::requests(id), keys::parked(id)]);
        call.key(&[keys::lost(id), keys::approvals(partition), keys::backlog(partition)]);
        call.arg(stored.last_command).arg(stored.last_record.number);
        for position in [rebase.applied, rebase.after] {
            call.arg(position.number).arg(position.token.to_string());
        }
        call.arg(json::encode(&rebase.outcome));
        for key in rebase.unseen {
            call.arg(&["park", &key.to_string(), ""]);
        }
        for key in rebase.unknown {
            let listed =
                (key.0 == Kind::Adjust).then(|| index::entry("", &format!("{id}\0{}", key.1)));
            call.arg(&["close", &key.to_string(), &listed.unwrap_or_default()]);
        }
        for note in &rebase.notes {
            call.arg(&["note", note, ""]);
        }
        self.redis.script(&call).await
    }

    /// What repairs have found to be lost, and nobody has been told yet.
    pub async fn take_losses(&self, id: &CustomerId) -> Result<BTreeSet<String>, Error> {
        let mut take = redis::pipe();
        take.atomic().smembers(keys::lost(id)).del(keys::lost(id)).ignore();
        Ok(self.redis.pipeline::<(_,)>(&take).await?.0)
    }

    /// Queues the requests that were set aside. One that turns out to be a repeat changes nothing.
    pub async fn unpark(&self, id: &CustomerId) -> Result<usize, Error> {
        let rows: Vec<String> = self.redis.query(&Cmd::lrange(keys::parked(id), 0, -1)).await?;
        let submissions = rows.iter().map(|row| Ok((id.clone(), Request::decode(row)?.submission)));
        let submissions: Vec<_> = submissions.collect::<Result<_, Error>>()?;
        let admissions = self.enqueue(&submissions, Urgency::Now).await?;
        if admissions.iter().all(super::Admission::is_stored) {
            self.redis.query::<()>(&Cmd::del(keys::parked(id))).await?;
        }
        Ok(rows.len())
    }

    /// Adds a job for the redemption service that no new record calls for.
    pub async fn queue_again(&self, job: Job) -> Result<(), Error> {
        self.append_job(Lane::Rewards, &Traced { job, trace: None }).await
    }
}
