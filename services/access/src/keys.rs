//! API keys in Redis. A secret is 256 random bits, so a plain hash of it is safe to store.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use proto::paging::Page;
use redis::Script;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use store::{Error, Redis, index, json};

use crate::policy::Role;

/// Tells a key from a JWT, and lets secret scanners find one.
pub const SECRET_PREFIX: &str = "lmk_";

/// A hash from name to [`Key`].
const KEYS: &str = "access:{all}:keys";
/// A hash from digest to [`Key`], of those that are not revoked.
const LIVE: &str = "access:{all}:live";
const INDEX: &str = "access:{all}:index";

static CREATE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/create.lua")));

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
    digest: String,
}

#[derive(Clone)]
pub struct Keys {
    pub redis: Redis,
}

impl Keys {
    /// The key and its secret, or `None` if the name is taken.
    pub async fn create(&self, name: String, role: Role) -> Result<Option<(Key, String)>, Error> {
        let secret =
            SECRET_PREFIX.to_owned() + &BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
        let key = Key {
            name,
            role,
            created_at: Timestamp::now(),
            revoked_at: None,
            digest: digest(&secret),
        };
        let mut call = CREATE.prepare_invoke();
        call.key(&[KEYS, LIVE, INDEX])
            .arg(&key.name)
            .arg(&key.digest)
            .arg(index::entry("", &key.name));
        let created: bool = self.redis.script(call.arg(json::encode(&key))).await?;
        Ok(created.then_some((key, secret)))
    }

    /// Read for every call, so that revoking needs no cache to expire.
    pub async fn with_secret(&self, secret: &str) -> Result<Option<Key>, Error> {
        Ok(self.read(LIVE, &[digest(secret)]).await?.pop())
    }

    /// Reads `LIVE`, since a revocation on a full Redis does not set `revoked_at`.
    pub async fn is_valid(&self, name: String) -> Result<bool, Error> {
        let Some(key) = self.read(KEYS, &[name]).await?.pop() else { return Ok(false) };
        self.redis.query(&redis::Cmd::hexists(LIVE, key.digest)).await
    }

    pub async fn list(&self, page: &Page) -> Result<(Vec<Key>, String), Error> {
        let (names, token) = index::by_id(&self.redis, [INDEX.to_owned()], "", page).await?;
        Ok((self.read(KEYS, &names).await?, token))
    }

    /// `None` if no key has this name.
    pub async fn revoke(&self, name: String) -> Result<Option<Key>, Error> {
        let Some(mut key) = self.read(KEYS, &[name]).await?.pop() else { return Ok(None) };
        key.revoked_at.get_or_insert_with(Timestamp::now);
        // No transaction: a full Redis would refuse all of it, and still takes the first step.
        let mut write = redis::pipe();
        write.hdel(LIVE, &key.digest).ignore().hset(KEYS, &key.name, json::encode(&key)).ignore();
        self.redis.pipeline(&write).await.map(|()| Some(key))
    }

    async fn read(&self, hash: &str, fields: &[String]) -> Result<Vec<Key>, Error> {
        self.redis
            .fields(hash, fields)
            .await?
            .iter()
            .flatten()
            .map(|key| json::decode(key))
            .collect()
    }
}

fn digest(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}
