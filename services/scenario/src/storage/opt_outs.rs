//! Suppressions by address. Each is stored under a salted digest, with neither the address nor a
//! customer id, so that it can outlive the erasure of a customer. An address has one entry for each
//! source, so that lifting one customer's suppression leaves the others' opt-outs in force.

use proto::address::{email_key, phone_key};
use redis::Cmd;
use scenario_rules::{Channel, Person, Suppression};
use store::{Error, json};

use super::{Storage, keys, random_text};
use crate::digest;

/// Every `address` is in the form that `proto::address` parses to.
impl Storage {
    pub async fn get_opt_out(
        &self,
        channel: Channel,
        address: &str,
    ) -> Result<Option<Suppression>, Error> {
        let Some(digest) = self.find_address_digest(channel, address).await? else {
            return Ok(None);
        };
        let stored: Vec<String> =
            self.redis.query(&Cmd::hvals(keys::build_opt_outs_key(&digest))).await?;
        let opt_outs: Vec<Suppression> =
            stored.iter().map(|opt_out| json::decode(opt_out)).collect::<Result<_, _>>()?;
        Ok(opt_outs.into_iter().min_by_key(|opt_out| (opt_out.only_marketing, opt_out.since)))
    }

    /// Fills `person.opt_outs`.
    pub async fn load_opt_outs(&self, person: &mut Person) -> Result<(), Error> {
        for channel in Channel::ALL {
            let address = person.address(channel).unwrap_or_default();
            if let Some(opt_out) = self.get_opt_out(channel, address).await? {
                person.opt_outs.insert(channel, opt_out);
            }
        }
        Ok(())
    }

    pub async fn put_opt_out(
        &self,
        channel: Channel,
        address: &str,
        opt_out: Suppression,
    ) -> Result<(), Error> {
        let digest = self.create_address_digest(channel, address).await?;
        self.put_opt_out_by_digest(&digest, None, opt_out).await
    }

    pub async fn delete_opt_out(&self, channel: Channel, address: &str) -> Result<(), Error> {
        match self.find_address_digest(channel, address).await? {
            Some(digest) => self.redis.query(&Cmd::del(keys::build_opt_outs_key(&digest))).await,
            None => Ok(()),
        }
    }

    /// An opt-out of marketing never replaces an opt-out of all messages. `customer_id` is `None` if
    /// the opt-out was recorded for the address alone.
    pub(super) async fn put_opt_out_by_digest(
        &self,
        digest: &str,
        customer_id: Option<&str>,
        opt_out: Suppression,
    ) -> Result<(), Error> {
        let mut write = redis::cmd(if opt_out.only_marketing { "HSETNX" } else { "HSET" });
        write
            .arg(keys::build_opt_outs_key(digest))
            .arg(compute_source_field(digest, customer_id))
            .arg(json::encode(&opt_out));
        self.redis.query(&write).await
    }

    /// Deletes only the entry that was recorded with the suppression of `customer_id`.
    pub(super) async fn delete_customer_opt_out(
        &self,
        digest: &str,
        customer_id: &str,
    ) -> Result<(), Error> {
        let field = compute_source_field(digest, Some(customer_id));
        self.redis.query(&Cmd::hdel(keys::build_opt_outs_key(digest), field)).await
    }

    /// Returns the digest of `address`, and creates the salt on first use.
    pub(super) async fn create_address_digest(
        &self,
        channel: Channel,
        address: &str,
    ) -> Result<String, Error> {
        let (new_salt, mut write) = (random_text(), redis::cmd("SET"));
        write.arg(keys::OPT_OUT_SALT).arg(&new_salt).arg("NX").arg("GET");
        let stored_salt: Option<String> = self.redis.query(&write).await?;
        Ok(compute_digest(&stored_salt.unwrap_or(new_salt), channel, address))
    }

    /// Returns `None` if `address` is empty or no opt-out was ever recorded.
    async fn find_address_digest(
        &self,
        channel: Channel,
        address: &str,
    ) -> Result<Option<String>, Error> {
        if address.is_empty() {
            return Ok(None);
        }
        let salt: Option<String> = self.redis.query(&Cmd::get(keys::OPT_OUT_SALT)).await?;
        Ok(salt.map(|salt| compute_digest(&salt, channel, address)))
    }
}

/// Part of the stored format.
fn compute_digest(salt: &str, channel: Channel, address: &str) -> String {
    let normalized_address = match channel {
        Channel::Email => email_key(address),
        Channel::Sms | Channel::Push => phone_key(address).to_owned(),
    };
    digest::of(&format!("{salt}\0{channel}\0{normalized_address}"))
}

/// Part of the stored format.
fn compute_source_field(address_digest: &str, customer_id: Option<&str>) -> String {
    customer_id.map_or("address".to_owned(), |id| digest::of(&format!("{address_digest}\0{id}")))
}
