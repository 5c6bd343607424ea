//! The rewards, and their stock.

use std::sync::LazyLock;

use loyalty_rules::{Points, Prize};
use proto::paging::Page;
use redis::{Cmd, Script};
use serde::{Deserialize, Serialize};
use store::{Error, index, json};

use super::{
    Storage,
    keys::{REWARD_INDEX, REWARDS, STOCK, VERSIONS},
};
use crate::workflows::delivery::Spend;

static PUT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/put_reward.lua")));
static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/take_stock.lua")));
static RELEASE: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/release_stock.lua")));

#[derive(Serialize, Deserialize)]
pub struct Reward {
    pub prize: Prize,
    pub points: Points,
    /// Counts those that are taken, so that editing a reward cannot undo a spend that raced it.
    pub stock: Option<u32>,
    #[serde(skip)]
    pub taken: u32,
}

/// A reward to modify, with the stored value that a compare-and-set expects.
pub struct RewardUpdate {
    pub reward: Reward,
    pub(super) stored_json: String,
}

impl Reward {
    pub fn remaining(&self) -> Option<u32> {
        self.stock.map(|stock| stock.saturating_sub(self.taken))
    }
}

impl Storage {
    /// Returns `false`, and stores nothing, unless `rules_version` is the current version.
    pub async fn put_reward(&self, reward: &Reward, rules_version: u32) -> Result<bool, Error> {
        let id = &reward.prize.id;
        let mut call = PUT.key(&[VERSIONS, REWARDS, REWARD_INDEX, STOCK[0]]);
        call.arg(rules_version - 1).arg(id).arg(json::encode(reward)).arg(index::entry("", id));
        call.arg(reward.stock.map(|stock| stock.to_string()).unwrap_or_default());
        self.redis.script(&call).await
    }

    /// Whether there was one. Its stock stays, for the spends that are under way.
    pub async fn delete_reward(&self, id: &str) -> Result<bool, Error> {
        let mut write = redis::pipe();
        write.atomic().hdel(REWARDS, id).zrem(REWARD_INDEX, index::entry("", id)).ignore();
        Ok(self.redis.pipeline::<(bool,)>(&write).await?.0)
    }

    pub async fn reward(&self, id: &str) -> Result<Option<Reward>, Error> {
        Ok(self.rewards(&[id.to_owned()]).await?.pop())
    }

    /// A page of the catalogue, and the token of the next.
    pub async fn catalogue(&self, page: &Page) -> Result<(Vec<Reward>, String), Error> {
        let (ids, token) = index::by_id(&self.redis, [REWARD_INDEX.to_owned()], "", page).await?;
        Ok((self.rewards(&ids).await?, token))
    }

    /// Without their `taken`.
    pub async fn all_rewards(&self) -> Result<Vec<Reward>, Error> {
        Ok(self.read_rewards_for_update().await?.into_iter().map(|update| update.reward).collect())
    }

    /// Reads the whole catalogue, for [`Storage::add_version`].
    pub async fn read_rewards_for_update(&self) -> Result<Vec<RewardUpdate>, Error> {
        let stored: Vec<String> = self.redis.query(&Cmd::hvals(REWARDS)).await?;
        let decode_reward = |stored_json: String| {
            Ok(RewardUpdate { reward: json::decode(&stored_json)?, stored_json })
        };
        stored.into_iter().map(decode_reward).collect()
    }

    pub async fn reward_count(&self) -> Result<usize, Error> {
        self.redis.query(&Cmd::hlen(REWARDS)).await
    }

    /// Whether the spend has one of the reward's stock. Safe to repeat.
    pub async fn take_stock(&self, spend: &Spend, reward_id: &str) -> Result<bool, Error> {
        self.redis.script(TAKE.key(&STOCK).arg(claim(spend)).arg(reward_id)).await
    }

    /// Safe to repeat, and to call for spends that took none, or have yet to.
    pub async fn release_stock(&self, spends: &[Spend]) -> Result<(), Error> {
        let claims: Vec<_> = spends.iter().map(claim).collect();
        self.redis.script(RELEASE.key(&STOCK).arg(claims)).await
    }

    async fn rewards(&self, ids: &[String]) -> Result<Vec<Reward>, Error> {
        let (stored, taken) =
            tokio::try_join!(self.redis.fields(REWARDS, ids), self.redis.fields(STOCK[1], ids))?;
        let found =
            stored.into_iter().zip(taken).filter_map(|(reward, taken)| Some((reward?, taken)));
        let decode = |(reward, taken): (String, Option<String>)| {
            let taken = json::decode(taken.as_deref().unwrap_or("0"))?;
            Ok(Reward { taken, ..json::decode(&reward)? })
        };
        found.map(decode).collect()
    }
}

fn claim(spend: &Spend) -> String {
    format!("{}\0{}", spend.customer_id, spend.redemption_id)
}
