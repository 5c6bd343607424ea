//! The names and free text that stay out of Temporal, and their erasure.

use std::sync::LazyLock;

use loyalty_rules::{CustomerId, RequestId};
use redis::{Cmd, Script};
use store::{Error, json};

use super::{
    Storage, Submission,
    keys::{self, field},
};

const ROWS_A_STEP: usize = 500;

static REPLACE: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/replace_submissions.lua")));

impl Storage {
    /// Keeps the command that is to be queued if this person's decision is the one that counts.
    pub async fn put_vote(
        &self,
        id: &CustomerId,
        (voter, approved): (&str, bool),
        decision: &Submission,
    ) -> Result<(), Error> {
        let vote = field::vote(voter, approved);
        self.redis.query(&Cmd::hset(keys::requests(id), vote, json::encode(decision))).await
    }

    pub async fn vote(
        &self,
        id: &CustomerId,
        (voter, approved): (&str, bool),
    ) -> Result<Option<Submission>, Error> {
        let read = Cmd::hget(keys::requests(id), field::vote(voter, approved));
        self.redis.query::<Option<String>>(&read).await?.as_deref().map(json::decode).transpose()
    }

    /// Also for a customer who is no member, but may be about to become one.
    pub async fn note_erasure(&self, id: &CustomerId, erasure: &RequestId) -> Result<(), Error> {
        self.redis.query(&Cmd::hset(keys::head(id), "erasure", &erasure.0)).await
    }

    /// Removes the reason from each of a member's requests. Safe to repeat.
    pub async fn erase_notes(&self, id: &CustomerId) -> Result<(), Error> {
        let (key, mut cursor) = (keys::requests(id), 0u64);
        loop {
            let mut scan = redis::cmd("HSCAN");
            scan.arg(&key).arg(cursor).arg("COUNT").arg(ROWS_A_STEP);
            let rows: Vec<(String, String)>;
            (cursor, rows) = self.redis.query(&scan).await?;

            let mut call = REPLACE.key(&key);
            for (field, row) in rows.iter().filter(|(_, row)| row.starts_with('{')) {
                let line = row.lines().next().unwrap_or_default();
                let submission: Submission = json::decode(line)?;
                if !submission.note.is_empty() {
                    let bare = Submission { note: String::new(), ..submission };
                    call.arg(field).arg(line).arg(json::encode(&bare));
                }
            }
            self.redis.script::<()>(&call).await?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}
