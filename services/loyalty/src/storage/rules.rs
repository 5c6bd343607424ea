//! The rules' versions. Nearly every call needs them, so each replica keeps a copy for a moment,
//! and a change is acknowledged only once every older copy has run out.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use loyalty_rules::{Programme, Rulebook};
use redis::{Cmd, Script};
use store::{Error, json};
use tokio::time::{Instant, sleep};

use super::{RewardUpdate, Storage, keys};

const KEPT_FOR: Duration = Duration::from_millis(200);

static APPEND: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/append_version.lua")));

#[derive(Clone, Default)]
pub(super) struct RulesCopy {
    rules: Arc<Rulebook>,
    /// The last version as it is stored, by which to notice a Redis that went back in time.
    last: Option<Arc<str>>,
    /// When the read began.
    read_at: Option<Instant>,
}

impl Storage {
    pub async fn rules(&self) -> Result<Arc<Rulebook>, Error> {
        let RulesCopy { rules, read_at, .. } = self.rules.lock().clone();
        match read_at {
            Some(read_at) if read_at.elapsed() < KEPT_FOR => Ok(rules),
            _ => self.read_rules().await,
        }
    }

    /// As they are this very moment.
    pub async fn read_rules(&self) -> Result<Arc<Rulebook>, Error> {
        let mut copy = self.rules.lock().clone();
        let read_at = Some(Instant::now());
        let from = (copy.rules.current().version as isize - 2).max(0);
        let mut stored: Vec<String> =
            self.redis.query(&Cmd::lrange(keys::VERSIONS, from, -1)).await?;
        match &copy.last {
            Some(last) if stored.first().is_some_and(|first| **first == **last) => {
                stored.remove(0);
            }
            Some(_) => {
                copy = RulesCopy::default();
                stored = self.redis.query(&Cmd::lrange(keys::VERSIONS, 0, -1)).await?;
            }
            None => {}
        }
        for version in stored {
            Arc::make_mut(&mut copy.rules).add(json::decode(&version)?);
            copy.last = Some(version.into());
        }
        let rules = copy.rules.clone();
        *self.rules.lock() = RulesCopy { read_at, ..copy };
        Ok(rules)
    }

    /// Stores `programme` and, atomically with it, the whole `catalogue` if given. Returns `false`
    /// if the version number is taken, or if the catalogue has changed since it was read.
    pub async fn add_version(
        &self,
        programme: &Programme,
        catalogue: Option<&[RewardUpdate]>,
    ) -> Result<bool, Error> {
        let mut call = APPEND.key(&[keys::VERSIONS, keys::REWARDS]);
        call.arg(programme.version - 2).arg(json::encode(programme));
        if let Some(catalogue) = catalogue {
            call.arg(catalogue.len());
            for RewardUpdate { reward, stored_json } in catalogue {
                call.arg(&reward.prize.id).arg(stored_json).arg(json::encode(reward));
            }
        }
        self.redis.script(&call).await
    }

    /// Waits until every replica follows the versions that are stored now.
    pub async fn until_rules_spread(&self) {
        sleep(KEPT_FOR).await;
    }
}
