//! Messages in Redis, partitioned by idempotency key.

use std::{sync::LazyLock, time::Duration};

use futures::future::try_join_all;
use jiff::Timestamp;
use proto::paging::Page;
use redis::Script;
use serde::{Deserialize, Serialize};
use store::{DueSet, Error, Partition, Redis, index, json};

/// The index lists each message under its customer, and under this.
const EVERYONE: &str = "";
const ERASED_A_STEP: usize = 500;

static ACCEPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/accept.lua")));

static ERASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/erase.lua")));

static RECORD_ATTEMPT: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/record_attempt.lua")));

#[derive(Serialize, Deserialize)]
pub struct Email {
    pub key: String,
    pub customer_id: String,
    pub to: String,
    pub template: String,
    pub subject: String,
    pub body: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub html: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unsubscribe_url: String,
    /// Whether the scenario service must check the recipient before each attempt.
    #[serde(rename = "is_expendable", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_scenario: bool,
    /// The same in every attempt, so that a recipient's server can drop a repeat.
    pub message_id: String,
    pub caused_at: Timestamp,
    pub created_at: Timestamp,
    pub state: State,
    pub attempts: u32,
    /// In the state `Suppressed`, the reason code of the recipient check.
    pub last_error: String,
    /// The start of the limited retry period.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_ambiguous_failure_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    InMailbox,
    Queued,
    Sent,
    Failed,
    Suppressed,
}

#[derive(Clone)]
pub struct Mailbox {
    pub redis: Redis,
}

impl Mailbox {
    /// Stores the messages whose keys are new, and returns how many those were.
    pub async fn accept(&self, emails: Vec<Email>) -> Result<usize, Error> {
        let groups = Partition::group(emails, |email| &email.key);
        let writes = groups.into_iter().map(async |(partition, emails)| {
            let mut call = ACCEPT.key(&self.keys(partition));
            for email in &emails {
                call.arg(&email.key).arg(json::encode(email)).arg(email.state == State::Queued);
                call.arg(&entries(&email.customer_id, email.created_at, &email.key));
                call.arg(&email.customer_id).arg(email.caused_at.as_microsecond());
            }
            self.redis.script::<usize>(&call).await
        });
        Ok(try_join_all(writes).await?.into_iter().sum())
    }

    /// Removes a customer's messages, and refuses any that was caused before now. Safe to repeat.
    pub async fn erase(&self, customer_id: &str) -> Result<(), Error> {
        let (now, step) = (Timestamp::now(), Page::following(None, ERASED_A_STEP));
        let erasures = Partition::all().map(async |partition| {
            // The first round only shuts the door, so that nothing comes in behind the others.
            let mut found: Vec<(Timestamp, String)> = Vec::new();
            loop {
                let mut call = ERASE.key(&self.keys(partition));
                call.arg(customer_id).arg(now.as_microsecond());
                for (created_at, key) in &found {
                    call.arg(key).arg(&entries(customer_id, *created_at, key));
                }
                self.redis.script::<()>(&call).await?;
                (found, _) =
                    index::newest_first(&self.redis, [index_key(partition)], customer_id, &step)
                        .await?;
                if found.is_empty() {
                    return Ok(());
                }
            }
        });
        try_join_all(erasures).await.map(drop)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Email>, Error> {
        let hash = messages_key(Partition::of(key));
        let stored: Option<String> =
            self.redis.query(redis::cmd("HGET").arg(hash).arg(key)).await?;
        stored.as_deref().filter(|email| !email.is_empty()).map(json::decode).transpose()
    }

    /// A page of one customer's messages, or everyone's if the id is empty, and the token of the next.
    pub async fn list(
        &self,
        customer_id: &str,
        page: &Page,
    ) -> Result<(Vec<Email>, String), Error> {
        let indexes = Partition::all().map(index_key);
        let (keys, token) = index::newest_first(&self.redis, indexes, customer_id, page).await?;
        let emails = try_join_all(keys.iter().map(|(_, key)| self.get(key))).await?;
        Ok((emails.into_iter().flatten().collect(), token))
    }

    /// The keys of the messages that wait for the SMTP server.
    pub fn queue(&self, partition: Partition) -> DueSet<'_> {
        DueSet { redis: &self.redis, key: partition.key("email", "queue") }
    }

    /// Saves the outcome of an attempt. A message that is still queued is due again after `backoff`.
    pub async fn record_attempt(&self, email: &Email, backoff: Duration) -> Result<(), Error> {
        let partition = Partition::of(&email.key);
        let due_in = (email.state == State::Queued).then(|| backoff.as_millis().to_string());
        let mut call = RECORD_ATTEMPT.key(messages_key(partition));
        call.key(self.queue(partition).key).arg(&email.key).arg(json::encode(email));
        self.redis.script(call.arg(due_in.unwrap_or_default())).await
    }

    /// The last is a hash from a customer's id to when it was erased.
    fn keys(&self, partition: Partition) -> [String; 4] {
        [
            messages_key(partition),
            index_key(partition),
            self.queue(partition).key,
            partition.key("email", "erased"),
        ]
    }
}

fn entries(customer_id: &str, created_at: Timestamp, key: &str) -> [String; 2] {
    [EVERYONE, customer_id].map(|scope| index::timed_entry(scope, created_at, key))
}

fn messages_key(partition: Partition) -> String {
    partition.key("email", "messages")
}

fn index_key(partition: Partition) -> String {
    partition.key("email", "index")
}
