//! Servers that tests run beside a stack, and a look into a stack's Redis.

use std::{net::SocketAddr, path::Path, process::Stdio};

use redis::{FromRedisValue, cluster::ClusterClient};
use stack::{Ports, tools::Tool};
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use super::{Mesh, eventually};

/// A free port, claimed as stacks claim theirs.
pub struct Port {
    pub address: SocketAddr,
    _claim: Ports,
}

impl Port {
    pub fn free() -> Self {
        let mut claim = Ports::default();
        Self { address: claim.claim_any().unwrap(), _claim: claim }
    }
}

pub async fn start_redis(port: &Port, directory: &Path, settings: &[&str]) -> Child {
    let mut redis = Command::new(Tool::RedisServer.ensure().unwrap());
    redis.args(["--bind", "127.0.0.1", "--port", &port.address.port().to_string()]).args(settings);
    listening(redis.current_dir(directory), &[port]).await
}

pub async fn start_mailpit(smtp: &Port, api: &Port, options: &[&str]) -> Child {
    let mut mailpit = Command::new(Tool::Mailpit.ensure().unwrap());
    mailpit.args(["--smtp", &smtp.address.to_string(), "--listen", &api.address.to_string()]);
    mailpit.args(options);
    listening(mailpit.args(["--disable-version-check", "--smtp-disable-rdns"]), &[smtp, api]).await
}

async fn listening(command: &mut Command, ports: &[&Port]) -> Child {
    let server = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    for port in ports {
        eventually(async || TcpStream::connect(port.address).await, Result::is_ok).await.unwrap();
    }
    server
}

pub fn redis_query<T: FromRedisValue>(address: SocketAddr, words: &[&str]) -> T {
    let mut connection =
        redis::Client::open(format!("redis://{address}")).unwrap().get_connection().unwrap();
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
}

impl Mesh {
    /// The names of its Redis processes.
    pub fn redis_nodes(&self) -> Vec<String> {
        self.manifest().processes.into_keys().filter(|name| name.starts_with("redis")).collect()
    }

    /// On a cluster, a command goes to its key's node. `KEYS` and `CONFIG SET` go to all of them.
    pub fn redis<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let first = self.address_of("redis");
        if self.redis_nodes().len() == 1 {
            return redis_query(first, words);
        }
        let cluster = ClusterClient::new([format!("redis://{first}")]).unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut cluster.get_connection().unwrap()).unwrap()
    }

    /// How many commands wait in all inboxes.
    pub fn backlog(&self) -> usize {
        let counts: Vec<String> = self.redis(&["KEYS", "loyalty:{*}:backlog"]);
        counts.iter().map(|count| self.redis::<usize>(&["GET", count])).sum()
    }

    /// Waits until the other services have heard every job in the outbox. Only then does the
    /// absence of an email or a voucher prove anything.
    pub async fn until_delivered(&self) {
        let waiting = async || {
            let outboxes: Vec<String> = self.redis(&["KEYS", "loyalty:{*}:outbox:*"]);
            outboxes.iter().map(|outbox| self.redis::<u64>(&["XLEN", outbox])).sum::<u64>()
        };
        eventually(waiting, |jobs| *jobs == 0).await;
    }
}
