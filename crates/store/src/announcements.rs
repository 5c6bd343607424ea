use std::{collections::HashMap, io, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use redis::{RedisError, RedisResult};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Redis, link::Link, transport::RESPONSE_TIMEOUT};

/// Pub/sub drops messages while it reconnects, so listeners look for themselves this often.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// How often a subscription is checked with `PING`.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// Woken with every topic.
const ALL: &str = "";

type Topics = Arc<Mutex<HashMap<String, watch::Sender<()>>>>;

/// Wakes this replica's tasks when any replica's script publishes their topic on one channel.
pub struct Announcements {
    topics: Topics,
    _subscription: AbortOnDropHandle<()>,
}

/// Interest in one topic. Take it before reading, and no change can slip in between.
pub struct Listener {
    topics: Topics,
    topic: String,
    changes: watch::Receiver<()>,
}

impl Announcements {
    pub fn subscribe(redis: &Redis, channel: &'static str) -> Self {
        let topics = Topics::default();
        let (Redis { servers, link }, shared) = (redis.clone(), topics.clone());
        let subscription = tokio::spawn(async move {
            // A cluster passes each message to all of its nodes, so any one will do.
            for server in servers.iter().cycle() {
                if let Err(error) = relay_messages(server, &link, channel, &shared).await {
                    tracing::debug!(%error, channel, "not subscribed");
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        });
        Self { topics, _subscription: AbortOnDropHandle::new(subscription) }
    }

    /// Wakes this replica's listeners only.
    pub fn wake(&self, topic: &str) {
        wake(&self.topics, topic);
    }

    pub fn listen_to_all(&self) -> Listener {
        self.listen(ALL)
    }

    pub fn listen(&self, topic: &str) -> Listener {
        let changes = self.topics.lock().entry(topic.to_owned()).or_default().subscribe();
        Listener { topics: self.topics.clone(), topic: topic.to_owned(), changes }
    }
}

impl Listener {
    /// Returns when it is worth reading again: `true` after an announcement, `false` after a
    /// second without one.
    pub async fn next(&mut self) -> bool {
        tokio::time::timeout(POLL_INTERVAL, self.changes.changed()).await.is_ok()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut topics = self.topics.lock();
        // Let go under the lock, or two last listeners could each count the other.
        self.changes = watch::channel(()).1;
        if topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            topics.remove(&self.topic);
        }
    }
}

/// Returns when the subscription closes or times out, or when `link` has reconnected: after a
/// failover the previous server may still answer, but no longer receives the messages.
async fn relay_messages(
    client: &redis::Client,
    link: &Link,
    channel: &str,
    topics: &Topics,
) -> Result<(), Error> {
    let session = link.get_current_session();
    let (mut sink, mut messages) = apply_timeout(client.get_async_pubsub()).await?.split();
    apply_timeout(sink.subscribe(channel)).await?;
    let receive = async {
        while let Some(message) = messages.next().await {
            wake(topics, &message.get_payload::<String>()?);
        }
        Ok::<_, Error>(())
    };
    let send_heartbeats = async {
        while session.is_same(&link.get_current_session()) {
            apply_timeout(sink.ping::<()>()).await?;
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        }
        Ok::<_, Error>(())
    };
    tokio::select! {
        result = receive => result,
        result = send_heartbeats => result,
    }
}

/// The client's pub/sub connections have no timeouts of their own.
async fn apply_timeout<T>(request: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    let result = tokio::time::timeout(RESPONSE_TIMEOUT, request).await;
    result.map_err(|elapsed| RedisError::from(io::Error::from(elapsed)))?
}

fn wake(topics: &Topics, topic: &str) {
    let topics = topics.lock();
    for changes in [topic, ALL].into_iter().filter_map(|topic| topics.get(topic)) {
        changes.send_replace(());
    }
}
