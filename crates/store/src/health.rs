//! Health probes. They send write commands that change nothing, so an idle Redis does not fsync.

use futures::future::join_all;

use crate::{Error, Redis, error::has_error_code, hash_tag::build_key_per_tag};

/// The name of keys that never exist.
const PROBE_KEY_NAME: &str = "probe";

impl Redis {
    /// Succeeds if the primary of every hash tag accepts writes and its replicas acknowledge them.
    /// A full Redis passes, because it still serves reads and completes the work that it accepted.
    pub async fn ping(self) -> Result<(), Error> {
        // In a task, so that an unresponsive connection reaches its response timeout, and is
        // replaced, even if the caller's timeout is shorter.
        let probe = tokio::spawn(async move {
            let session = self.link.get_session().await?;
            let keys: Vec<_> = build_key_per_tag(PROBE_KEY_NAME).collect();
            let results = join_all(keys.iter().map(|key| session.check_writable(key))).await;
            results.into_iter().try_for_each(|result| result.map_err(Error::from))
        });
        probe.await.map_err(|error| Error::Unfit(format!("the Redis probe failed: {error}")))?
    }

    /// Fails if a primary has reached `maxmemory`. [`Redis::ping`] reports all other failures.
    pub async fn check_memory(self) -> Result<(), Error> {
        let session = self.link.get_current_session();
        let writes =
            build_key_per_tag(PROBE_KEY_NAME).map(|key| {
                let mut transport = session.transport().clone();
                async move {
                    redis::cmd("SET").arg(key).arg("").arg("XX").exec_async(&mut transport).await
                }
            });
        let mut errors = join_all(writes).await.into_iter().filter_map(Result::err);
        errors
            .find(|error| has_error_code(error, &["OOM"]))
            .map_or(Ok(()), |error| Err(error.into()))
    }
}
