use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Change, Command, Context, Divergence, Entry, Kind, Member, Numbered, Position, Record, Refusal,
    RequestId, RequestKey, Voucher, journal::Journal,
};

const RECENT_ENTRIES: usize = 20;

/// A member with its journal: all that the member's workflow knows. Its size is bounded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    member: Member,
    journal: Journal,
    recent: VecDeque<Entry>,
}

/// Commands from the head of a member's inbox, all of which [`Command::goes_with`] the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub commands: Vec<Numbered>,
    /// The last record that Redis holds.
    pub stored: Position,
    pub context: Context,
}

/// What Redis needs to catch up with an account. Storing it twice, or late, changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// The record before the first of `records`.
    pub after: Position,
    pub records: Vec<Record>,
    /// The last command applied.
    pub applied: Position,
    pub member: Member,
}

impl Snapshot {
    /// The last record that the account has written.
    pub fn last(&self) -> Position {
        self.records.last().map_or(self.after, |record| record.position)
    }
}

impl Account {
    /// An account that goes on from what Redis holds.
    pub fn resumed(member: Member, applied: Position, stored: Position) -> Self {
        let journal = Journal { applied, stored, unstored: VecDeque::new() };
        Self { member, journal, recent: VecDeque::new() }
    }

    /// Applies the commands that are new.
    pub fn deliver(&mut self, batch: &Batch, now: Timestamp) -> Result<(), Divergence> {
        self.journal.acknowledge(batch.stored)?;
        for numbered in &batch.commands {
            if self.journal.admit(numbered)? {
                let command = &numbered.command;
                let changes = self.member.apply(command, &batch.context);
                self.record(changes, Cause::of(command), now);
            }
        }
        Ok(())
    }

    /// Ends an open spend: with a voucher it is the pivot, and without one the points return.
    pub fn end_spend(
        &mut self,
        id: &RequestId,
        reserved: Result<Voucher, Refusal>,
        now: Timestamp,
    ) {
        let Some(hold) = self.member.holds().get(id) else { return };
        let request = RequestKey(Kind::Spend, id.clone());
        let cause = Cause { request, rules: hold.rules, trace: hold.trace.clone() };
        let changes = self.member.end_spend(id, reserved);
        self.record(changes, cause, now);
    }

    /// Lets go of the records up to `stored`.
    pub fn acknowledge(&mut self, stored: Position) -> Result<(), Divergence> {
        self.journal.acknowledge(stored)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            after: self.journal.stored,
            records: self.journal.unstored.iter().cloned().collect(),
            applied: self.journal.applied,
            member: self.member.clone(),
        }
    }

    pub fn last_record(&self) -> Position {
        self.journal.last_record()
    }

    pub fn last_stored(&self) -> Position {
        self.journal.stored
    }

    pub fn member(&self) -> &Member {
        &self.member
    }

    /// The last few entries of the ledger, newest first.
    pub fn recent_entries(&self) -> Vec<Entry> {
        self.recent.iter().cloned().collect()
    }

    fn record(&mut self, changes: Vec<Change>, cause: Cause, now: Timestamp) {
        for Change { event, balance, previous_tier, is_outcome } in changes {
            let record = Record {
                position: self.journal.next_position(now),
                at: now,
                request: is_outcome.then(|| cause.request.clone()),
                event,
                balance,
                previous_tier,
                rules: cause.rules,
                imported: cause.request.0 == Kind::Import,
                erased: self.member.standing().is_erased(),
                trace: cause.trace.clone(),
            };
            if let Some(entry) = record.entry() {
                self.recent.truncate(RECENT_ENTRIES - 1);
                self.recent.push_front(entry);
            }
            self.journal.unstored.push_back(record);
        }
    }
}

/// What the records of one step share.
struct Cause {
    request: RequestKey,
    rules: u32,
    trace: Option<String>,
}

impl Cause {
    fn of(command: &Command) -> Self {
        Self {
            request: command.answers(),
            rules: command.priced_by(),
            trace: command.trace.clone(),
        }
    }
}
