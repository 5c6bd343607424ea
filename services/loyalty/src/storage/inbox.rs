//! Commands on their way to a workflow.

use std::{sync::LazyLock, time::Duration};

use futures::future::try_join_all;
use loyalty_rules::{CustomerId, Kind, Numbered, Position, Token};
use redis::Script;
use store::{DueSet, Error, Partition, json};

use super::{Request, Storage, Submission, keys};

/// How long a replica has a due member to itself.
pub const LEASE: Duration = Duration::from_secs(3);

const MAX_INBOX: usize = 10_000;

static ENQUEUE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/enqueue.lua")));

#[derive(Clone, Copy)]
pub enum Urgency {
    /// The caller waits, and its replica dispatches at once.
    Now,
    Background,
    /// For work that comes in floods, and that nobody waits for.
    Idle,
}

/// Where a member waits for its turn. A flood in one queue holds up nobody in the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Live,
    Idle,
}

impl Urgency {
    pub fn queue(self) -> Queue {
        if matches!(self, Self::Idle) { Queue::Idle } else { Queue::Live }
    }
}

impl Queue {
    pub const ALL: [Self; 2] = [Self::Live, Self::Idle];
}

#[derive(Clone)]
pub enum Admission {
    Queued,
    /// The id has been used.
    Known(Box<Request>),
    NoMember,
    /// See [`Submission::unless_erased_since`].
    Erased,
    Frozen,
    Full,
}

impl Admission {
    pub fn is_stored(&self) -> bool {
        matches!(self, Self::Queued | Self::Known(_))
    }
}

impl Storage {
    /// Durably queues each submission whose id is new. The answers are in the same order.
    pub async fn enqueue(
        &self,
        submissions: &[(CustomerId, Submission)],
        urgency: Urgency,
    ) -> Result<Vec<Admission>, Error> {
        let share = self.max_backlog.div_ceil(Partition::COUNT.into());
        let (due_in, max_backlog) = match urgency {
            // More, so that a backlog of background work does not turn waiting callers away.
            Urgency::Now => (LEASE, share + share.div_ceil(4)),
            Urgency::Background => (Duration::ZERO, share),
            Urgency::Idle => (Duration::ZERO, share.div_ceil(2)),
        };
        let groups = Partition::group(submissions.iter().enumerate(), |(_, (id, _))| &id.0);
        let writes = groups.into_iter().map(async |(partition, group)| {
            let mut call = ENQUEUE.key(keys::due(partition, urgency.queue()));
            call.key(keys::backlog(partition))
                .key(keys::refused(partition))
                .arg(due_in.as_millis() as u64)
                .arg(MAX_INBOX)
                .arg(max_backlog);
            for (_, (id, submission)) in &group {
                let command = &submission.command;
                call.key(keys::head(id)).key(keys::inbox(id)).key(keys::requests(id));
                call.arg(&id.0).arg(command.key().to_string()).arg(json::encode(submission));
                call.arg(Token(rand::random()).to_string()).arg(json::encode(command));
                call.arg(nature(command.action.kind()));
                call.arg(submission.last_erasure.as_deref().unwrap_or("any"));
            }
            let answers: Vec<String> = self.redis.script(&call).await?;
            Ok::<Vec<_>, Error>(group.into_iter().map(|(index, _)| index).zip(answers).collect())
        });

        let mut answers = try_join_all(writes).await?.concat();
        answers.sort_unstable_by_key(|(index, _)| *index);
        let admissions = answers.into_iter().map(|(_, answer)| {
            Ok(match answer.as_str() {
                "queued" => Admission::Queued,
                "no member" => Admission::NoMember,
                "erased" => Admission::Erased,
                "frozen" => Admission::Frozen,
                "full" => Admission::Full,
                row => Admission::Known(Request::decode(row)?.into()),
            })
        });
        admissions.collect()
    }

    /// The last record stored, and up to `count` commands from the head of the inbox.
    pub async fn peek(
        &self,
        id: &CustomerId,
        count: usize,
    ) -> Result<(Position, Vec<Numbered>), Error> {
        let mut read = redis::pipe();
        read.atomic().hmget(keys::head(id), &["record", "record_token"]).lrange(
            keys::inbox(id),
            0,
            count as isize - 1,
        );
        let ((number, token), items): ((Option<u64>, Option<String>), Vec<String>) =
            self.redis.pipeline(&read).await?;

        let commands = items.iter().map(|item| decode_item(item)).collect::<Result<_, _>>()?;
        Ok((decode_position(number, token)?, commands))
    }

    pub async fn waiting(&self, id: &CustomerId) -> Result<usize, Error> {
        self.redis.query(&redis::Cmd::llen(keys::inbox(id))).await
    }

    /// How many commands wait in all inboxes.
    pub async fn backlog(&self) -> Result<u64, Error> {
        let counts = Partition::all().map(async |partition| {
            self.redis.query::<Option<u64>>(redis::cmd("GET").arg(keys::backlog(partition))).await
        });
        Ok(try_join_all(counts).await?.into_iter().flatten().sum())
    }

    pub fn due(&self, partition: Partition, queue: Queue) -> DueSet<'_> {
        DueSet { redis: &self.redis, key: keys::due(partition, queue) }
    }

    /// Makes a member due after `delay`, if it still has work.
    pub async fn postpone(&self, id: &CustomerId, delay: Duration) -> Result<(), Error> {
        let [live, idle] = Queue::ALL.map(|queue| self.due(Partition::of(&id.0), queue));
        tokio::try_join!(live.postpone(&id.0, delay), idle.postpone(&id.0, delay)).map(drop)
    }

    /// Whether the member's last round failed.
    pub async fn is_failing(&self, id: &CustomerId) -> Result<bool, Error> {
        self.redis.query(&redis::Cmd::hexists(keys::head(id), "failures")).await
    }

    /// Counts a failed round, and waits longer after each.
    pub async fn back_off(&self, id: &CustomerId) -> Result<(), Error> {
        let failures: u32 = self
            .redis
            .query(redis::cmd("HINCRBY").arg(keys::head(id)).arg("failures").arg(1))
            .await?;
        let delay = Duration::from_millis(125) * 2u32.pow(failures.min(6));
        self.postpone(id, delay).await
    }
}

fn nature(kind: Kind) -> &'static str {
    match kind {
        _ if kind.makes_member() => "makes a member",
        // Each ends something that has begun, so they are few, and refusing one would hold up others.
        Kind::EndRefund | Kind::Decide | Kind::Erase | Kind::Tick => "must pass",
        _ => "ordinary",
    }
}

fn decode_item(item: &str) -> Result<Numbered, Error> {
    let [number, token, previous, command] = item.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return Err(Error::Unreadable("a command in an inbox".to_owned()));
    };
    let position = Position { number: json::decode(number)?, token: decode_token(token)? };
    Ok(Numbered { position, previous: decode_token(previous)?, command: json::decode(command)? })
}

pub(super) fn decode_position(
    number: Option<u64>,
    token: Option<String>,
) -> Result<Position, Error> {
    let token = token.as_deref().map_or(Ok(Token::default()), decode_token)?;
    Ok(Position { number: number.unwrap_or(0), token })
}

fn decode_token(hex: &str) -> Result<Token, Error> {
    hex.to_owned().try_into().map_err(|_| Error::Unreadable("a token".to_owned()))
}
