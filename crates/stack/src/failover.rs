//! A Redis primary and its replica, which exchange roles in a chaos experiment.

use std::{fs, io, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Context;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, InfoDict, RedisResult};
use store::{REPLICA_DETECTION_DELAY, Redis};
use tokio::time::{Instant, sleep};

use crate::{DataDir, Manifest, Ports, data_dir, redis_nodes::Node, store_proxy};

const PROCESS_NAMES: [&str; 2] = ["redis", "redis-2"];
/// How long the old primary goes on receiving writes that the new primary never gets.
const SPLIT_DURATION: Duration = Duration::from_secs(1);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a role change is retried. Other faults may have killed or paused the server.
const ROLE_CHANGE_TIMEOUT: Duration = Duration::from_secs(45);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub struct RedisPair {
    data_dir: DataDir,
    primary: Server,
    replica: Server,
}

struct Server {
    name: &'static str,
    address: SocketAddr,
}

/// Returns a replica of `primary`. Each server reads its role from a file, to keep it on restart.
pub(crate) fn prepare_replica(
    data_dir: &DataDir,
    primary: &mut Node,
    ports: &mut Ports,
) -> anyhow::Result<Node> {
    let mut replica = Node::new(ports.claim_any()?, data_dir.redis().join("replica"));
    fs::create_dir_all(&replica.directory)?;
    let upstreams = [None, Some(primary.address)];
    for ((node, name), upstream) in
        [primary, &mut replica].into_iter().zip(PROCESS_NAMES).zip(upstreams)
    {
        write_role(data_dir, name, upstream)?;
        node.arguments.insert(0, get_role_file(data_dir, name).into());
        node.arguments.extend(["--repl-diskless-sync-delay".into(), "0".into()]);
    }
    Ok(replica)
}

impl RedisPair {
    /// Reads the current roles of the running stack in `data_dir`.
    pub fn load(data_dir: DataDir) -> anyhow::Result<Self> {
        let manifest = Manifest::read(&data_dir)?;
        let [first, second] = PROCESS_NAMES.map(|name| {
            let process = manifest.processes.get(name);
            let server = process.map(|process| Server { name, address: process.address });
            server.with_context(|| format!("the stack has no process {name}"))
        });
        let (first, second) = (first?, second?);
        let is_first_primary = fs::read(get_role_file(&data_dir, first.name))?.is_empty();
        let (primary, replica) = if is_first_primary { (first, second) } else { (second, first) };
        Ok(Self { data_dir, primary, replica })
    }

    /// Promotes the replica while the primary still receives writes, as happens in a network
    /// partition. Then moves the proxy, and demotes the primary, which discards those writes.
    /// Returns the new primary's name, or `None` if the replica is not in sync.
    pub async fn fail_over(self) -> anyhow::Result<Option<String>> {
        if !self.is_replica_promotable().await {
            return Ok(None);
        }
        let Self { data_dir, primary, replica } = &self;
        write_role(data_dir, replica.name, None)?;
        replica.set_upstream(None).await?;
        sleep(SPLIT_DURATION).await;
        write_role(data_dir, primary.name, Some(replica.address))?;
        store_proxy::set_upstream(data_dir, "redis", replica.address)?;
        primary.set_upstream(Some(replica.address)).await?;
        Ok(Some(replica.name.to_owned()))
    }

    /// The guarantee covers a replica that is synchronized, and that the services have detected.
    async fn is_replica_promotable(&self) -> bool {
        if !self.replica.is_synchronized().await {
            return false;
        }
        sleep(REPLICA_DETECTION_DELAY).await;
        // Connecting records the replica in Redis, even if no service has been able to.
        let url = Some(format!("redis://{}", self.primary.address));
        Redis::connect(&store::Config { url, ..Default::default() }).await.is_ok()
            && self.replica.is_synchronized().await
    }
}

impl Server {
    /// After a full synchronization, a replica's data is on disk only once it has rewritten its AOF.
    async fn is_synchronized(&self) -> bool {
        let expected_fields = [
            ("master_link_status", "up"),
            ("aof_rewrite_in_progress", "0"),
            ("aof_rewrite_scheduled", "0"),
        ];
        self.query::<InfoDict>(&redis::cmd("INFO")).await.is_ok_and(|info| {
            expected_fields
                .into_iter()
                .all(|(name, expected)| info.get::<String>(name).as_deref() == Some(expected))
        })
    }

    /// Makes this server a replica of `upstream`, or a primary if that is `None`.
    async fn set_upstream(&self, upstream: Option<SocketAddr>) -> anyhow::Result<()> {
        let mut command = redis::cmd("REPLICAOF");
        match upstream {
            Some(upstream) => command.arg(upstream.ip().to_string()).arg(upstream.port()),
            None => command.arg("NO").arg("ONE"),
        };
        let deadline = Instant::now() + ROLE_CHANGE_TIMEOUT;
        loop {
            let result = self.query::<()>(&command).await;
            if result.is_ok() || Instant::now() >= deadline {
                return result.with_context(|| format!("cannot change the role of {}", self.name));
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let client = redis::Client::open(format!("redis://{}", self.address))?;
        let options = AsyncConnectionConfig::new().set_response_timeout(Some(COMMAND_TIMEOUT));
        let mut connection = client.get_multiplexed_async_connection_with_config(&options).await?;
        command.query_async(&mut connection).await
    }
}

fn get_role_file(data_dir: &DataDir, name: &str) -> PathBuf {
    data_dir.run().join(format!("{name}-role.conf"))
}

fn write_role(data_dir: &DataDir, name: &str, upstream: Option<SocketAddr>) -> io::Result<()> {
    let config = upstream.map(|address| format!("replicaof {} {}\n", address.ip(), address.port()));
    data_dir::replace(&get_role_file(data_dir, name), &config.unwrap_or_default())
}
