//! Customers in Redis. An email is unique across all of them, so their keys share one hash tag.

use std::{sync::LazyLock, time::Duration};

use jiff::Timestamp;
use proto::paging::Page;
use redis::{Cmd, Script};
use store::{DueSet, Error, Redis, index, json};

use crate::{
    contact::{email_key, phone_key},
    customer::Customer,
    search::{self, Query},
};

/// A hash from id to [`Customer`].
const RECORDS: &str = "customer:{all}:records";
/// Hashes from an email's key, and from an import's origin, to an id.
const EMAILS: &str = "customer:{all}:emails";
const ORIGINS: &str = "customer:{all}:origins";
/// Ids, listed under [`EVERYONE`] and their phone key; and under [`SEARCH`], each after a term and a NUL.
const INDEX: &str = "customer:{all}:index";
const EVERYONE: &str = "";
const SEARCH: &str = "search";
/// A hash from a deleted customer's id to its last etag, until the other services have erased it too.
const ERASING: &str = "customer:{all}:erasing";
/// [`DueSet`]s: of those ids, and of the one job of rewriting Redis's log.
const ERASURES: &str = "customer:{all}:erasures";
const LOG_REWRITES: &str = "customer:{all}:log-rewrites";

/// How many index entries one search may look at.
const SEARCH_STEP: usize = 250;
const SEARCH_STEPS: usize = 20;

static REPLACE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/replace.lua")));

pub enum Replaced {
    Done,
    /// The stored customer was not the one expected.
    Outdated,
    EmailTaken,
    /// An earlier customer with this id is still being erased.
    Erasing,
}

#[derive(Clone)]
pub struct Customers {
    pub redis: Redis,
}

impl Customers {
    pub async fn get(&self, id: &str) -> Result<Option<Customer>, Error> {
        Ok(self.get_many(&[id.to_owned()]).await?.pop())
    }

    /// Leaves out those that do not exist.
    pub async fn get_many(&self, ids: &[String]) -> Result<Vec<Customer>, Error> {
        let records = self.redis.fields(RECORDS, ids).await?;
        records.iter().flatten().map(|record| json::decode(record)).collect()
    }

    pub async fn with_email(&self, email: &str) -> Result<Option<Customer>, Error> {
        self.named_in(EMAILS, &email_key(email)).await
    }

    pub async fn with_origin(&self, origin: &str) -> Result<Option<Customer>, Error> {
        self.named_in(ORIGINS, origin).await
    }

    /// A page of everyone, or of those with this phone, and the token of the next.
    pub async fn list(
        &self,
        phone: Option<&str>,
        page: &Page,
    ) -> Result<(Vec<Customer>, String), Error> {
        let scope = phone.map_or(EVERYONE, phone_key);
        let (ids, token) = index::by_id(&self.redis, [INDEX.to_owned()], scope, page).await?;
        Ok((self.get_many(&ids).await?, token))
    }

    /// A page of those that match, and the token of the next.
    pub async fn search(
        &self,
        query: &Query,
        page: &Page,
    ) -> Result<(Vec<Customer>, String), Error> {
        let (mut found, mut position) =
            (Vec::new(), page.after().unwrap_or(query.lead()).to_owned());
        let mut is_exhausted = false;
        for _ in 0..SEARCH_STEPS {
            let step = Page::following(Some(&position), SEARCH_STEP);
            let (mut entries, _) =
                index::by_id(&self.redis, [INDEX.to_owned()], SEARCH, &step).await?;
            entries.retain(|entry| entry.starts_with(query.lead()));
            let (terms, ids): (Vec<_>, Vec<_>) = entries
                .iter()
                .filter_map(|entry| entry.split_once('\0'))
                .map(|(term, id)| (term, id.to_owned()))
                .unzip();
            for ((entry, term), record) in
                entries.iter().zip(terms).zip(self.redis.fields(RECORDS, &ids).await?)
            {
                let customer: Option<Customer> = record.as_deref().map(json::decode).transpose()?;
                found.extend(
                    customer.filter(|it| query.first_finds(it, term)).map(|it| (entry.clone(), it)),
                );
            }
            is_exhausted = entries.len() < SEARCH_STEP;
            if is_exhausted || found.len() >= page.read_ahead() {
                break;
            }
            position = entries.pop().unwrap_or_default();
        }
        let mut token = page.cut(&mut found, |(entry, _)| entry.clone());
        if token.is_empty() && !is_exhausted {
            token = page.token_after(&position);
        }
        Ok((found.into_iter().map(|(_, customer)| customer).collect(), token))
    }

    /// Swaps `old` for `new`, if `old` is still what is stored. `None` is "no such customer", and
    /// deleting one makes its erasure due.
    pub async fn replace(
        &self,
        id: &str,
        old: Option<&Customer>,
        new: Option<&Customer>,
    ) -> Result<Replaced, Error> {
        let [old_entries, new_entries] =
            [old, new].map(|customer| customer.map(entries).unwrap_or_default());
        let mut call = REPLACE.key(&[RECORDS, EMAILS, ORIGINS, INDEX, ERASING, ERASURES]);
        call.arg(id).arg(old.map_or("", |old| &old.etag)).arg(&unique_keys(old));
        call.arg(new.map(json::encode).unwrap_or_default()).arg(&unique_keys(new));
        call.arg(old_entries.len()).arg(old_entries).arg(new_entries);
        Ok(match self.redis.script::<String>(&call).await?.as_str() {
            "outdated" => Replaced::Outdated,
            "email taken" => Replaced::EmailTaken,
            "erasing" => Replaced::Erasing,
            _ => Replaced::Done,
        })
    }

    pub fn erasures(&self) -> DueSet<'_> {
        DueSet { redis: &self.redis, key: ERASURES.to_owned() }
    }

    /// What names the deletion of a customer, until its erasure is complete.
    pub async fn erasure_id(&self, id: &str) -> Result<Option<String>, Error> {
        self.redis.query(&Cmd::hget(ERASING, id)).await
    }

    /// Also has Redis's log rewritten after `delay`, unless that is due already.
    pub async fn end_erasure(&self, id: &str, delay: Duration) -> Result<(), Error> {
        let (due_ms, mut write) =
            (Timestamp::now().as_millisecond() + delay.as_millis() as i64, redis::pipe());
        write.atomic().hdel(ERASING, id).zrem(ERASURES, id);
        write.cmd("ZADD").arg(LOG_REWRITES).arg("NX").arg(due_ms).arg("log");
        self.redis.pipeline(&write).await
    }

    /// Redis's log holds deleted values until it is rewritten.
    pub async fn rewrite_log_if_due(&self, retry_after: Duration) -> Result<(), Error> {
        let due = DueSet { redis: &self.redis, key: LOG_REWRITES.to_owned() };
        for job in due.claim(1, retry_after).await? {
            match self.redis.rewrite_log().await {
                // Managed services keep that to themselves.
                Err(Error::Redis(error))
                    if error.code().is_some() && !error.to_string().contains("in progress") =>
                {
                    tracing::warn!(%error, "erased details stay in Redis's log until it is next rewritten");
                }
                rewritten => rewritten?,
            }
            self.redis.query::<()>(&Cmd::zrem(LOG_REWRITES, job)).await?;
        }
        Ok(())
    }

    async fn named_in(&self, hash: &str, key: &str) -> Result<Option<Customer>, Error> {
        let id: Option<String> = self.redis.query(&Cmd::hget(hash, key)).await?;
        Ok(self.get_many(id.as_slice()).await?.pop())
    }
}

/// A customer's email key and origin. Each is empty if there is none.
fn unique_keys(customer: Option<&Customer>) -> [String; 2] {
    let Some(Customer { contact, import, .. }) = customer else { return Default::default() };
    [
        email_key(&contact.email),
        import.as_ref().map(|import| import.origin.clone()).unwrap_or_default(),
    ]
}

fn entries(customer @ Customer { id, contact, .. }: &Customer) -> Vec<String> {
    let phone = (!contact.phone.is_empty()).then(|| index::entry(phone_key(&contact.phone), id));
    let terms = search::terms(customer)
        .into_iter()
        .map(|term| index::entry(SEARCH, &format!("{term}\0{id}")));
    [index::entry(EVERYONE, id)].into_iter().chain(phone).chain(terms).collect()
}
