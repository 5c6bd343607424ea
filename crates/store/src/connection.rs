use std::{sync::Arc, time::Duration};

use redis::{Client, Cmd, FromRedisValue, Pipeline, ScriptInvocation};
use serde::Deserialize;

use crate::{Error, link::Link};

const DEFAULT_REPLICA_TIMEOUT: Duration = Duration::from_secs(60);
/// Several times the interval at which a replica acknowledges, and at which services probe.
const MIN_REPLICA_TIMEOUT: Duration = Duration::from_secs(5);

/// The `[redis]` section.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `redis://` or `rediss://`, with any password in it. A cluster may have several, with commas
    /// between them.
    pub url: Option<String>,
    /// Whether it is a Redis Cluster.
    pub cluster: bool,
    /// How long replies are withheld for a replica that is disconnected or unresponsive.
    #[serde(with = "humantime_serde")]
    pub replica_timeout: Option<Duration>,
}

/// One multiplexed connection to each node, which reconnects by itself. Concurrent writes share an
/// fsync. A reply is returned only once the node's replicas have the data that it reflects.
#[derive(Clone)]
pub struct Redis {
    /// Those of `redis.url`.
    pub(crate) servers: Arc<[Client]>,
    pub(crate) link: Arc<Link>,
}

impl Redis {
    /// Refuses a server that could lose acknowledged writes, or that holds a newer format.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let unset = || Error::Unfit("no Redis is configured: set redis.url".to_owned());
        let unusable = |error| Error::Unfit(format!("redis.url is not a Redis URL: {error}"));

        let urls = config.url.as_deref().ok_or_else(unset)?;
        let servers =
            urls.split(|c| config.cluster && c == ',').map(|url| Client::open(url.trim()));
        let servers: Arc<[_]> = servers.collect::<Result<_, _>>().map_err(unusable)?;
        let replica_timeout = config.replica_timeout.unwrap_or(DEFAULT_REPLICA_TIMEOUT);
        if replica_timeout < MIN_REPLICA_TIMEOUT {
            return Err(Error::Unfit(format!(
                "redis.replica_timeout is {replica_timeout:?}, and must be at least {MIN_REPLICA_TIMEOUT:?}"
            )));
        }
        let redis = async {
            let link = Link::connect(servers.clone(), config.cluster, replica_timeout).await?;
            let redis = Self { servers, link: Arc::new(link) };
            redis.clone().ping().await.map(|()| redis)
        };
        let redis = redis.await.map_err(|error| match error {
            Error::Redis(error) if !config.cluster && error.code() == Some("MOVED") => {
                Error::Unfit(
                    "redis.url is a node of a Redis Cluster: set redis.cluster = true".to_owned(),
                )
            }
            error => error,
        })?;

        crate::format::check_format(&redis).await?;
        Ok(redis)
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Error> {
        Ok(command.query_async(&mut self.link.get_session().await?).await?)
    }

    /// The values of any number of a hash's fields.
    pub async fn fields(&self, key: &str, fields: &[String]) -> Result<Vec<Option<String>>, Error> {
        if fields.is_empty() {
            return Ok(Vec::new());
        }
        self.query(redis::cmd("HMGET").arg(key).arg(fields)).await
    }

    /// All keys of the pipeline must share a hash tag, and its first command must start with one.
    pub async fn pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T, Error> {
        Ok(pipeline.query_async(&mut self.link.get_session().await?).await?)
    }

    /// All keys of the script must share a hash tag.
    pub async fn script<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, Error> {
        Ok(call.invoke_async(&mut self.link.get_session().await?).await?)
    }

    /// Has every node write its log afresh, without the values that have been deleted.
    pub async fn rewrite_log(&self) -> Result<(), Error> {
        // The cluster client leaves out a node that it has lost.
        self.clone().ping().await?;
        let session = self.link.get_session().await?;
        session.transport().query_all_nodes(&redis::cmd("BGREWRITEAOF")).await?;
        Ok(())
    }
}
