//! Writes that happen together, and only if what they were decided on has not changed.

use std::sync::LazyLock;

use redis::{Script, ToRedisArgs};
use store::{Error, Redis};

use super::{CHANNEL, random_text};

static WRITE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/write.lua")));

pub struct Writes {
    /// The first has the revision.
    keys: Vec<String>,
    revision: String,
    arguments: Vec<Vec<u8>>,
}

impl Writes {
    pub fn unless_changed(key: String, revision: String) -> Self {
        Self { keys: vec![key], revision, arguments: Vec::new() }
    }

    pub fn add(&mut self, command: &str, key: impl Into<String>, arguments: impl ToRedisArgs) {
        self.keys.push(key.into());
        self.push(command, self.keys.len(), arguments.to_redis_args());
    }

    pub fn announce(&mut self, topic: &str) {
        self.push("PUBLISH", 0, (CHANNEL, topic).to_redis_args());
    }

    /// Whether they were made. If not, read and decide again.
    pub async fn commit(self, redis: &Redis) -> Result<bool, Error> {
        if self.arguments.is_empty() {
            return Ok(true);
        }
        let mut call = WRITE.key(self.keys);
        redis.script(call.arg(self.revision).arg(random_text()).arg(self.arguments)).await
    }

    fn push(&mut self, command: &str, place: usize, arguments: Vec<Vec<u8>>) {
        self.arguments.extend((arguments.len(), command, place).to_redis_args());
        self.arguments.extend(arguments);
    }
}
