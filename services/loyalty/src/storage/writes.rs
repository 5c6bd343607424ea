//! What storing one record writes, as `commit.lua` takes it.

use loyalty_rules::{
    Command, CustomerId, Event, Kind, Member, Programme, Record, RequestKey, Settlement,
};
use store::{Partition, index, json};
use strum::VariantArray;

use super::{
    Lane, Outcome, Submission,
    keys::{self, field},
    totals,
};
use crate::workflows::delivery::{Confirmation, Job, Letter, Spend, Traced};

/// The keys that follow the script's own.
#[derive(Clone, Copy, VariantArray)]
pub enum Target {
    Requests,
    Ledger,
    Events,
    Refused,
    Approvals,
    Members,
    Lifetimes,
    RewardOutbox,
    EmailOutbox,
}

/// The script's arguments for one record.
pub struct Writes {
    pub arguments: Vec<String>,
    /// The lanes that it adds a job to.
    pub lanes: Vec<Lane>,
}

impl Target {
    /// How many keys come before these.
    pub const OFFSET: usize = 7;

    pub fn key(self, id: &CustomerId) -> String {
        let partition = Partition::of(&id.0);
        match self {
            Self::Requests => keys::requests(id),
            Self::Ledger => keys::ledger(id),
            Self::Events => keys::events(partition),
            Self::Refused => keys::refused(partition),
            Self::Approvals => keys::approvals(partition),
            Self::Members => keys::members(partition),
            Self::Lifetimes => keys::lifetimes(partition),
            Self::RewardOutbox => keys::outbox(partition, Lane::Rewards),
            Self::EmailOutbox => keys::outbox(partition, Lane::Email),
        }
    }
}

impl Writes {
    pub fn of(id: &CustomerId, record: &Record, programme: &Programme) -> Self {
        let outcome =
            Outcome { at: record.at, event: record.event.clone(), balance: record.balance.clone() };
        let mut arguments = vec![
            record.position.token.to_string(),
            record.request.as_ref().map(ToString::to_string).unwrap_or_default(),
            json::encode(&outcome),
            u8::from(record.frees_id()).to_string(),
        ];
        arguments.extend(record.event.movement().map_or_else(
            Default::default,
            |(movement, points)| {
                let day = Some(programme.day_of(record.at));
                [totals::field(day, movement), totals::field(None, movement), points.to_string()]
            },
        ));

        let mut writes = Self { arguments, lanes: Vec::new() };
        writes.append(id, record);
        writes.index(id, record);
        writes.queue_jobs(id, record);
        writes
    }

    /// For a record whose request Redis may have lost.
    pub fn restore(&mut self, command: Command) {
        let key = command.key().to_string();
        self.add("HSETNX", Target::Requests, [key, json::encode(&Submission::from(command))]);
    }

    /// For the last record of a snapshot.
    pub fn rank(&mut self, id: &CustomerId, member: &Member) {
        if member.standing().is_current() {
            let lifetime_points = member.balance().lifetime_points.to_string();
            self.add("ZADD", Target::Lifetimes, [lifetime_points, id.0.clone()]);
        } else {
            self.add("ZREM", Target::Lifetimes, [id.0.clone()]);
        }
    }

    fn append(&mut self, id: &CustomerId, record: &Record) {
        if let Some(entry) = record.entry() {
            let stream_id = format!("{}-0", entry.number);
            self.add("XADD", Target::Ledger, [stream_id, "entry".into(), json::encode(&entry)]);
        }
        if !matches!(record.event, Event::Unchanged | Event::RefundOpened(_)) {
            self.add("XADD", Target::Events, ["*".into(), id.0.clone(), json::encode(record)]);
        }
    }

    fn index(&mut self, id: &CustomerId, record: &Record) {
        if let Some((lot, points)) = record.event.lapse() {
            self.add("HINCRBY", Target::Requests, [field::lapsed(lot), points.to_string()]);
        }
        if matches!(record.event, Event::Enrolled | Event::Imported { .. } | Event::Restored { .. })
        {
            self.add("ZADD", Target::Members, ["0".into(), index::entry("", &id.0)]);
        }
        let Some(key @ RequestKey(kind, request)) = &record.request else { return };
        let ids = || format!("{id}\0{request}");
        match (kind, &record.event) {
            (_, Event::Returned(taken)) => {
                let returned = json::encode(&taken.returned);
                self.add("HSET", Target::Requests, [field::returned(&taken.purchase), returned]);
            }
            (Kind::Earn, Event::Refused(_)) => {
                let entry = index::timed_entry("", record.at, &ids());
                self.add("ZADD", Target::Refused, ["0".into(), entry.clone()]);
                self.add("HSET", Target::Requests, [field::listed(key), entry]);
            }
            (_, Event::ApprovalRequested { .. }) => {
                self.add("ZADD", Target::Approvals, ["0".into(), index::entry("", &ids())]);
            }
            (Kind::Adjust, _) => self.add("ZREM", Target::Approvals, [index::entry("", &ids())]),
            _ => {}
        }
    }

    fn queue_jobs(&mut self, id: &CustomerId, record: &Record) {
        for (lane, target, job) in [
            (Lane::Rewards, Target::RewardOutbox, reward_job(id, record)),
            (Lane::Email, Target::EmailOutbox, email_job(id, record)),
        ] {
            let Some(job) = job else { continue };
            let job = json::encode(&Traced { job, trace: record.trace.clone() });
            self.add("XADD", target, ["*".into(), "job".into(), job]);
            self.lanes.push(lane);
        }
    }

    fn add<const N: usize>(&mut self, command: &str, target: Target, arguments: [String; N]) {
        let place = Target::OFFSET + target as usize + 1;
        self.arguments.extend([N.to_string(), command.to_owned(), place.to_string()]);
        self.arguments.extend(arguments);
    }
}

fn reward_job(id: &CustomerId, record: &Record) -> Option<Job> {
    if let (Event::ApprovalRequested { .. }, Some(RequestKey(_, adjustment))) =
        (&record.event, &record.request)
    {
        return Some(Job::Gate { customer_id: id.clone(), adjustment_id: adjustment.clone() });
    }
    let spend = |redemption_id| Spend { customer_id: id.clone(), redemption_id };
    Some(match record.settlement()? {
        Settlement::Confirm(id, voucher) => {
            Job::Confirm(Confirmation { spend: spend(id), voucher })
        }
        Settlement::Cancel(id) => Job::Cancel(spend(id)),
        Settlement::Void(id, voucher) => Job::Void(Confirmation { spend: spend(id), voucher }),
    })
}

fn email_job(id: &CustomerId, record: &Record) -> Option<Job> {
    let position = record.position;
    Some(Job::Email(Letter {
        notice: record.notice()?,
        idempotency_key: format!("loyalty/{id}/{}-{}", position.number, position.token),
        customer_id: id.clone(),
        caused_at: record.at,
        balance: record.balance.clone(),
    }))
}
