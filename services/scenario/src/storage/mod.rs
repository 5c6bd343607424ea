//! All that is in Redis. What belongs to one customer changes through a [`Change`].

mod change;
mod dead_letters;
mod deferred;
mod definitions;
mod events;
mod keys;
mod messages;
mod opt_outs;
mod runs;
mod suppressions;
mod writes;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::Mutex;
use redis::Script;
use store::{Announcements, Error, Redis};
use tokio::time::Instant;

pub use self::{
    change::Change,
    dead_letters::MAX_DEAD_LETTERS,
    definitions::{Definition, Directory, Version},
    events::Published,
    messages::created_at,
    runs::RunFilter,
};

/// Carries the key of a stream or a queue that has changed.
const CHANNEL: &str = "scenario:changed";
/// How long a dead replica's work waits for another.
const LEASE: Duration = Duration::from_secs(3);

static TAKE_LEASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/lease.lua")));

pub struct Storage {
    redis: Redis,
    retention: Duration,
    announcements: Announcements,
    directory: Mutex<Arc<Directory>>,
}

/// Saves replicas from doing the same work twice. All such work is safe to do twice.
pub struct Lease {
    key: String,
    holder: u64,
    renewed_at: Option<Instant>,
}

impl Storage {
    pub fn new(redis: Redis, retention: Duration) -> Self {
        let announcements = Announcements::subscribe(&redis, CHANNEL);
        Self { redis, retention, announcements, directory: Mutex::default() }
    }

    /// Whether the lease is this replica's, for a second at least.
    pub async fn hold(&self, lease: &mut Lease) -> Result<bool, Error> {
        if lease.renewed_at.is_none_or(|at| at.elapsed() > LEASE / 2) {
            let (asked_at, mut call) = (Instant::now(), TAKE_LEASE.key(&lease.key));
            call.arg(lease.holder).arg(LEASE.as_millis() as u64);
            lease.renewed_at = self.redis.script::<bool>(&call).await?.then_some(asked_at);
        }
        Ok(lease.renewed_at.is_some())
    }
}

impl Lease {
    fn new(key: String) -> Self {
        Self { key, holder: rand::random(), renewed_at: None }
    }
}

/// Twenty-four hexadecimal digits that nobody can guess.
fn random_text() -> String {
    format!("{:024x}", rand::random::<u128>() >> 32)
}
