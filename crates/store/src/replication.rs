//! Withholds replies until the primary's replicas have the data that the replies reflect.
//!
//! Reads wait as well as writes. Otherwise the retry of an unconfirmed write would be acknowledged
//! as a duplicate, and a workflow could act on a command that a failover then removes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::{ErrorKind, RedisError, RedisResult, Value};
use tokio::{runtime::Handle, time::Instant};

use crate::{coalescer::Coalescer, error::build_shutdown_error, hash_tag, transport::Transport};

/// The longest time for which a new replica can go undetected. Health probes run more often than
/// this, so requests to a primary without replicas do not pay for the detection.
pub const REPLICA_DETECTION_DELAY: Duration = Duration::from_secs(2);
/// How long a synchronization waits for the replicas.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(2);
/// `WAIT` blocks all requests on its connection, so it is repeated with this short timeout.
const WAIT_TIMEOUT_MS: u32 = 100;
/// The script's argument for the primary's current offset.
const CURRENT_OFFSET: i64 = -1;

/// The replication barrier of one primary. Concurrent requests share one `WAIT`.
pub struct Barrier {
    primary: Arc<Primary>,
    synchronizer: Coalescer<RedisResult<Topology>>,
}

/// A primary's state at one synchronization.
#[derive(Clone)]
pub struct Topology {
    /// Changes when the primary restarts or is replaced.
    replication_id: Arc<str>,
    /// Includes replicas that are in their initial synchronization, or recently disconnected.
    has_replicas: bool,
    observed_at: Instant,
}

struct Primary {
    transport: Transport,
    /// The key in which the script records the replicas.
    key: String,
    replica_timeout: Duration,
    /// `None` before the first synchronization, and after one that failed.
    topology: Mutex<Option<Topology>>,
    required_count: Mutex<u32>,
}

/// The result of `check_replicas.lua` and the `WAIT` after it.
struct Progress {
    replication_id: String,
    target_offset: i64,
    connected_count: u32,
    required_count: u32,
    acknowledged_count: u32,
}

impl Barrier {
    /// For the primary that serves the hash tag `tag`.
    pub fn spawn(
        runtime: &Handle,
        transport: Transport,
        tag: &str,
        replica_timeout: Duration,
    ) -> Self {
        let key = hash_tag::build_key(tag, "replicas");
        let (topology, required_count) = Default::default();
        let primary =
            Arc::new(Primary { transport, key, replica_timeout, topology, required_count });
        let shared_primary = primary.clone();
        let synchronizer = Coalescer::spawn(runtime, move || {
            let primary = shared_primary.clone();
            async move {
                let result = primary.wait_for_replicas().await;
                *primary.topology.lock() = result.as_ref().ok().cloned();
                result
            }
        });
        Self { primary, synchronizer }
    }

    /// Returns the reply to `request` once the replicas have all data that it wrote or read. While
    /// the replicas are known to be behind, `request` is not sent.
    pub async fn run_replicated<T>(
        &self,
        request: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let before = match self.get_recent_topology() {
            Some(topology) => topology,
            None => self.synchronize().await?,
        };
        let reply = request.await?;
        if !before.has_replicas && self.get_recent_topology().is_some_and(|now| !now.has_replicas) {
            return Ok(reply);
        }
        let after = self.synchronize().await?;
        check_same_primary(&before.replication_id, &after.replication_id).map(|()| reply)
    }

    /// Waits until the replicas have all data that the primary had at the time of this call.
    pub async fn synchronize(&self) -> RedisResult<Topology> {
        self.synchronizer.request_run().await.map_err(build_shutdown_error)?
    }

    fn get_recent_topology(&self) -> Option<Topology> {
        let topology = self.primary.topology.lock().clone();
        topology.filter(|topology| topology.observed_at.elapsed() < REPLICA_DETECTION_DELAY)
    }
}

impl Primary {
    async fn wait_for_replicas(&self) -> RedisResult<Topology> {
        let observed_at = Instant::now();
        let mut progress = self.poll_replicas(CURRENT_OFFSET).await?;
        let deadline = Instant::now() + ACKNOWLEDGEMENT_TIMEOUT;
        while progress.acknowledged_count < progress.required_count {
            if Instant::now() >= deadline {
                let Progress { acknowledged_count, required_count, .. } = progress;
                let detail = format!(
                    "{acknowledged_count} of {required_count} replicas acknowledged within {ACKNOWLEDGEMENT_TIMEOUT:?}"
                );
                return Err((ErrorKind::Client, "replication is behind", detail).into());
            }
            let next = self.poll_replicas(progress.target_offset).await?;
            check_same_primary(&progress.replication_id, &next.replication_id)?;
            progress = next;
        }
        Ok(Topology {
            replication_id: progress.replication_id.into(),
            has_replicas: progress.connected_count > 0 || progress.required_count > 0,
            observed_at,
        })
    }

    async fn poll_replicas(&self, target_offset: i64) -> RedisResult<Progress> {
        let previous_count = *self.required_count.lock();
        let mut pipeline = redis::pipe();
        pipeline.cmd("EVAL").arg(include_str!("lua/check_replicas.lua")).arg(1).arg(&self.key);
        pipeline.arg(self.replica_timeout.as_millis() as u64).arg(target_offset);
        // In the same pipeline, so that both commands use one connection to one node.
        if previous_count > 0 {
            pipeline.cmd("WAIT").arg(previous_count).arg(WAIT_TIMEOUT_MS);
        }
        let replies: Vec<Value> =
            redis::from_redis_value(self.transport.query_primary(&self.key, pipeline).await?)?;
        let mut replies = replies.into_iter();
        let (replication_id, target_offset, connected_count, required_count, reached_count): (
            String,
            i64,
            u32,
            u32,
            u32,
        ) = redis::from_redis_value(replies.next().unwrap_or(Value::Nil))?;
        let wait_count: u32 = replies.next().map_or(Ok(0), redis::from_redis_value)?;

        *self.required_count.lock() = required_count;
        if required_count < previous_count {
            tracing::warn!(
                required_count,
                previous_count,
                "Redis has fewer replicas, after a failover or after redis.replica_timeout"
            );
        }
        let acknowledged_count = reached_count.max(wait_count);
        Ok(Progress {
            replication_id,
            target_offset,
            connected_count,
            required_count,
            acknowledged_count,
        })
    }
}

/// Offsets of different replication ids are not comparable.
fn check_same_primary(previous_id: &str, current_id: &str) -> RedisResult<()> {
    if previous_id == current_id {
        return Ok(());
    }
    Err(RedisError::from((ErrorKind::Client, "the primary changed during the request")))
}
