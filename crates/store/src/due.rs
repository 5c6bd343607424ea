use std::{sync::LazyLock, time::Duration};

use redis::Script;

use crate::{Error, Redis};

static CLAIM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/claim.lua")));
static POSTPONE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/postpone.lua")));

/// A sorted set of ids that have work waiting, scored by when it is due, in milliseconds on
/// Redis's clock. The scripts that add and finish the work add and remove the ids.
pub struct DueSet<'a> {
    pub redis: &'a Redis,
    pub key: String,
}

impl DueSet<'_> {
    /// Takes up to `count` ids that are due. They fall due again after `lease`, in case the
    /// claimant dies.
    pub async fn claim(&self, count: usize, lease: Duration) -> Result<Vec<String>, Error> {
        self.redis.script(CLAIM.key(&self.key).arg(count).arg(lease.as_millis() as u64)).await
    }

    /// Makes `id` due after `delay`, if it still has work.
    pub async fn postpone(&self, id: &str, delay: Duration) -> Result<(), Error> {
        self.redis.script(POSTPONE.key(&self.key).arg(id).arg(delay.as_millis() as u64)).await
    }
}
