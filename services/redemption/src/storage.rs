//! Redemptions in Redis. Each is a field of its member's hash, holding a [`State`], a space and a
//! [`Voucher`].

use std::sync::LazyLock;

use futures::future::try_join_all;
use proto::paging::Page;
use redis::{Cmd, Script};
use store::{Error, Partition, Redis, index, json};

use crate::{
    code,
    voucher::{Key, Spend, State, Voucher},
};

static ADVANCE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/advance.lua")));

pub struct Redemptions {
    pub redis: Redis,
}

impl Redemptions {
    /// Stores `voucher` unless the spend is known, and returns the spend as it is then.
    pub async fn reserve(&self, key: Key, voucher: &Voucher) -> Result<Spend, Error> {
        let (hash, mut write) = (member_key(&key.customer_id), redis::pipe());
        write.hset_nx(&hash, &key.redemption_id, row(State::Reserved, Some(voucher))).ignore();
        write
            .hset(codes_key(Partition::of(&key.customer_id)), &voucher.code, json::encode(&key))
            .ignore();
        let (stored,): (String,) =
            self.redis.pipeline(write.hget(&hash, &key.redemption_id)).await?;
        decode(key, &stored)
    }

    /// Moves to `state` those spends that can go there, and returns all as they are then.
    pub async fn advance(
        &self,
        state: State,
        spends: Vec<(Key, Option<Voucher>)>,
    ) -> Result<Vec<Spend>, Error> {
        let from: Vec<&str> = state.follows().iter().map(Into::into).collect();
        let groups = Partition::group(spends, |(key, _)| &key.customer_id);
        let writes = groups.into_iter().map(async |(partition, spends)| {
            let mut call = ADVANCE.key(index_key(partition));
            call.key(codes_key(partition)).arg(from.join(" "));
            for (key @ Key { customer_id, redemption_id }, voucher) in &spends {
                call.key(member_key(customer_id))
                    .arg(redemption_id)
                    .arg(row(state, voucher.as_ref()));
                call.arg(&voucher.as_ref().map_or_else(Default::default, |voucher| {
                    let entry = index::timed_entry(customer_id, voucher.reserved_at, redemption_id);
                    [entry, voucher.code.clone(), json::encode(key)]
                }));
            }
            let rows: Vec<String> = self.redis.script(&call).await?;
            spends
                .into_iter()
                .zip(rows)
                .map(|((key, _), row)| decode(key, &row))
                .collect::<Result<Vec<_>, _>>()
        });
        Ok(try_join_all(writes).await?.into_iter().flatten().collect())
    }

    /// The spend whose voucher has this code, which must be in its usual spelling.
    pub async fn with_code(&self, code: &str) -> Result<Option<Spend>, Error> {
        let read = Cmd::hget(codes_key(code::partition_of(code)), code);
        let Some(key) = self.redis.query::<Option<String>>(&read).await? else { return Ok(None) };
        let key: Key = json::decode(&key)?;
        let spend = self.spends(&key.customer_id, vec![key.redemption_id]).await?.pop();
        // A repeated Reserve leaves the code that it would have used.
        Ok(spend.filter(|spend| spend.voucher.as_ref().is_some_and(|voucher| voucher.code == code)))
    }

    /// A page of a member's spends that were confirmed, and the token of the next.
    pub async fn issued(
        &self,
        customer_id: &str,
        page: &Page,
    ) -> Result<(Vec<Spend>, String), Error> {
        let keys = [index_key(Partition::of(customer_id))];
        let (ids, token) = index::newest_first(&self.redis, keys, customer_id, page).await?;
        Ok((self.spends(customer_id, ids.into_iter().map(|(_, id)| id).collect()).await?, token))
    }

    async fn spends(&self, customer_id: &str, ids: Vec<String>) -> Result<Vec<Spend>, Error> {
        let rows = self.redis.fields(&member_key(customer_id), &ids).await?;
        let key = |redemption_id| Key { customer_id: customer_id.to_owned(), redemption_id };
        ids.into_iter().zip(rows).filter_map(|(id, row)| Some(decode(key(id), &row?))).collect()
    }
}

fn row(state: State, voucher: Option<&Voucher>) -> String {
    format!("{} {}", <&str>::from(state), json::encode(&voucher))
}

fn decode(key: Key, row: &str) -> Result<Spend, Error> {
    let (state, voucher) = row.split_once(' ').unwrap_or((row, "null"));
    let state = state.parse().map_err(|_| Error::Unreadable("the state of a spend".to_owned()))?;
    Ok(Spend { key, state, voucher: json::decode(voucher)? })
}

fn member_key(customer_id: &str) -> String {
    Partition::of(customer_id).key("redemption", format_args!("member:{customer_id}"))
}

/// The index of confirmed vouchers, by member.
fn index_key(partition: Partition) -> String {
    partition.key("redemption", "issued")
}

/// A hash from a code to its [`Key`].
fn codes_key(partition: Partition) -> String {
    partition.key("redemption", "codes")
}
