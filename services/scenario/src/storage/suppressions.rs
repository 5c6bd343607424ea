//! Whom not to write to, and the tokens with which people say so themselves.

use proto::paging::Page;
use redis::Cmd;
use scenario_rules::{Channel, Suppression};
use store::{Error, Partition, index};

use super::{Change, Storage, keys, random_text};

impl Storage {
    /// Replaces a channel's suppression with what `decide` makes of it.
    pub async fn suppress(
        &self,
        customer_id: &str,
        channel: Channel,
        decide: impl Fn(Option<Suppression>) -> Option<Suppression>,
    ) -> Result<(), Error> {
        loop {
            let mut change = self.open(customer_id).await?;
            let all = &mut change.recipient.suppressions;
            let new = decide(all.remove(&channel));
            all.extend(new.map(|suppression| (channel, suppression)));
            let is_listed = !all.is_empty();
            change.list_as_suppressed(is_listed);
            if new.is_none() {
                // Deleted before the commit, which drops the only reference to them.
                for digest in change.recipient.opt_out_digests.remove(&channel).unwrap_or_default()
                {
                    self.delete_customer_opt_out(&digest, customer_id).await?;
                }
            }
            if self.commit(change).await? {
                return Ok(());
            }
        }
    }

    /// Suppresses `channel` for the customer and for `address`, unless that is empty. An existing
    /// suppression is never weakened.
    pub async fn suppress_with_address(
        &self,
        customer_id: &str,
        channel: Channel,
        address: &str,
        suppression: Suppression,
    ) -> Result<(), Error> {
        let digest = match address {
            "" => None,
            _ => Some(self.create_address_digest(channel, address).await?),
        };
        loop {
            let mut change = self.open(customer_id).await?;
            let stored = change.recipient.suppressions.entry(channel).or_insert(suppression);
            stored.only_marketing &= suppression.only_marketing;
            if let Some(digest) = &digest {
                change.recipient.opt_out_digests.entry(channel).or_default().insert(digest.clone());
            }
            change.list_as_suppressed(true);
            if self.commit(change).await? {
                break;
            }
        }
        match digest {
            Some(digest) => {
                self.put_opt_out_by_digest(&digest, Some(customer_id), suppression).await
            }
            None => Ok(()),
        }
    }

    /// A page of the customers who have a suppression, and the token of the next.
    pub async fn suppressed(&self, page: &Page) -> Result<(Vec<String>, String), Error> {
        index::by_id(&self.redis, Partition::all().map(keys::suppressed), "", page).await
    }

    pub async fn owner_of(&self, token: &str) -> Result<Option<String>, Error> {
        self.redis.query(&Cmd::hget(keys::tokens(keys::partition_in(token)), token)).await
    }
}

impl Change {
    /// The customer's one token, which is made on first use.
    pub fn token(&mut self) -> String {
        let new = || {
            let token = keys::locatable(&self.customer_id, &(random_text() + &random_text()[..7]));
            self.writes.add("HSET", keys::tokens(self.partition), (&token, &self.customer_id));
            token
        };
        self.recipient.token.get_or_insert_with(new).clone()
    }

    /// Takes the token and the suppressions out of their indexes.
    pub(super) fn forget_choices(&mut self) {
        if let Some(token) = &self.recipient.token {
            self.writes.add("HDEL", keys::tokens(self.partition), token);
        }
        if !self.recipient.suppressions.is_empty() {
            self.list_as_suppressed(false);
        }
    }

    fn list_as_suppressed(&mut self, is_listed: bool) {
        let (key, entry) = (keys::suppressed(self.partition), index::entry("", &self.customer_id));
        match is_listed {
            true => self.writes.add("ZADD", key, (0, entry)),
            false => self.writes.add("ZREM", key, entry),
        }
    }
}
