//! A JSON value under one key, which several processes update by compare-and-set.

use std::sync::LazyLock;

use redis::{Cmd, Script};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Redis, json};

static COMPARE_AND_SET: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/compare_and_set.lua")));

pub struct Register<'a> {
    redis: &'a Redis,
    key: &'a str,
    /// The value that was last read from Redis.
    encoded_value: Option<String>,
}

impl<'a> Register<'a> {
    pub async fn load(redis: &'a Redis, key: &'a str) -> Result<Self, Error> {
        Ok(Self { redis, key, encoded_value: redis.query(&Cmd::get(key)).await? })
    }

    pub fn decode_value<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        self.encoded_value.as_deref().map(json::decode).transpose()
    }

    /// Stores `value`, unless another process has changed the key since it was last read. In both
    /// cases `self` then has the current value.
    pub async fn compare_and_set(&mut self, value: &impl Serialize) -> Result<(), Error> {
        let mut invocation = COMPARE_AND_SET.key(self.key);
        invocation.arg(self.encoded_value.as_deref().unwrap_or_default()).arg(json::encode(value));
        self.encoded_value = self.redis.script(&invocation).await?;
        Ok(())
    }
}
