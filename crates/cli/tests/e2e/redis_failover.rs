//! Redis replication, failover, health and startup checks, against real servers.

use std::time::Duration;

use futures::future::join_all;
use nix::sys::signal::Signal;
use redis::{Cmd, FromRedisValue, InfoDict};
use serde_json::Value;
use store::{Announcements, Config, Redis};
use tempfile::TempDir;
use tokio::process::Child;
use tonic::Code;

use crate::harness::{
    Mesh, Port, assert_refused, eventually, loyalty, redis_query, retrying, send, start_redis, text,
};

const KEY: &str = "test:{p0}:key";

struct Server {
    process: Child,
    port: Port,
    bus_port: Port,
    _directory: TempDir,
}

impl Server {
    /// Starts a durable server, with `settings` overriding the defaults.
    async fn start(settings: &str) -> Self {
        let (port, bus_port, directory) =
            (Port::free(), Port::free(), tempfile::tempdir().unwrap());
        let settings = format!(
            "--appendonly yes --appendfsync always --repl-diskless-sync-delay 0 --cluster-port {} {settings}",
            bus_port.address.port()
        );
        let arguments: Vec<_> = settings.split_whitespace().collect();
        let process = start_redis(&port, directory.path(), &arguments).await;
        Self { process, port, bus_port, _directory: directory }
    }

    /// Returns a primary and its replica.
    async fn start_pair() -> (Self, Self) {
        let (primary, replica) = (Self::start("").await, Self::start("").await);
        replica.replicate(&primary);
        primary.wait_for_replica().await;
        (primary, replica)
    }

    /// Returns the only primary of a cluster, and its replica.
    async fn start_cluster() -> (Self, Self) {
        let settings = "--cluster-enabled yes --cluster-require-full-coverage no";
        let (primary, replica) = (Self::start(settings).await, Self::start(settings).await);
        primary.query::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
        let (port, bus_port) = (primary.port.address.port(), primary.bus_port.address.port());
        replica.query::<()>(&format!("CLUSTER MEET 127.0.0.1 {port} {bus_port}"));
        let id: String = primary.query("CLUSTER MYID");
        replica.wait_for_reply("CLUSTER NODES", &id).await;
        replica.query::<()>(&format!("CLUSTER REPLICATE {id}"));
        primary.wait_for_reply("CLUSTER INFO", "cluster_state:ok").await;
        primary.wait_for_replica().await;
        (primary, replica)
    }

    fn query<T: FromRedisValue>(&self, command: &str) -> T {
        redis_query(self.port.address, &command.split(' ').collect::<Vec<_>>())
    }

    fn get_info(&self, field: &str) -> String {
        self.query::<InfoDict>("INFO everything").get(field).unwrap_or_default()
    }

    fn count_calls(&self, command: &str) -> u32 {
        let statistics = self.get_info(&format!("cmdstat_{command}"));
        statistics.split(['=', ',']).nth(1).map_or(0, |count| count.parse().unwrap())
    }

    async fn wait_for_reply(&self, command: &str, expected: &str) {
        eventually(async || self.query::<String>(command), |reply| reply.contains(expected)).await;
    }

    /// Waits until the replica has acknowledged a write.
    async fn wait_for_replica(&self) {
        let write_and_read_status = async || {
            self.query::<()>("SET test:{p0}:setup 1");
            self.get_info("slave0")
        };
        let has_acknowledged =
            |status: &String| status.contains("state=online") && !status.contains("offset=0,");
        eventually(write_and_read_status, has_acknowledged).await;
    }

    fn replicate(&self, primary: &Self) {
        self.query::<()>(&format!("REPLICAOF 127.0.0.1 {}", primary.port.address.port()));
    }

    /// Gives this server's address to `successor`. Open connections stay, as when DNS changes.
    fn move_address_to(&mut self, successor: &mut Self) {
        let released_port = self.change_port(Port::free());
        successor.change_port(released_port);
    }

    /// Returns the previous port.
    fn change_port(&mut self, port: Port) -> Port {
        self.query::<()>(&format!("CONFIG SET port {}", port.address.port()));
        std::mem::replace(&mut self.port, port)
    }

    fn send_signal(&self, signal: Signal) {
        send(self.process.id().unwrap(), signal);
    }

    fn get_url(&self) -> String {
        format!("redis://{}", self.port.address)
    }

    fn build_config(&self) -> Config {
        Config { url: Some(self.get_url()), ..Config::default() }
    }
}

async fn connect_client(config: &Config) -> Redis {
    let connect = async || Redis::connect(config).await.map(drop);
    eventually(connect, Result::is_ok).await.unwrap();
    Redis::connect(config).await.unwrap()
}

async fn write_value(redis: &Redis, value: &str) -> Result<(), store::Error> {
    redis.query(&Cmd::set(KEY, value)).await
}

async fn write_with_retries(redis: &Redis, value: &str) {
    eventually(async || write_value(redis, value).await, Result::is_ok).await.unwrap();
}

#[track_caller]
fn assert_unreplicated<T>(result: Result<T, store::Error>) {
    let message = result.err().expect("acknowledged without the replica").to_string();
    assert!(message.contains("0 of 1 replicas acknowledged"), "{message}");
}

async fn is_serving(mesh: &Mesh) -> bool {
    mesh::is_serving(crate::harness::channel(mesh.address_of("loyalty")), mesh::Service::Loyalty)
        .await
}

#[tokio::test]
async fn a_failover_to_a_lagging_replica_loses_nothing_that_was_acknowledged() {
    let (mut primary, mut replica) = Server::start_pair().await;
    let config = format!(
        "redis = {{ url = '{}', cluster = false, replica_timeout = '1h' }}",
        primary.get_url()
    );
    let mesh = Mesh::start(&config).await;
    let (ann, _bob) = (mesh.enrolled("ann", 100).await, mesh.enrolled("bob", 0).await);
    ann.spend("gift", 40).await.unwrap();
    let vouchers = eventually(async || ann.vouchers().await, |vouchers| vouchers.len() == 1).await;
    let use_path = format!("/api/vouchers/{}/use", vouchers[0].code);
    let use_voucher =
        async |id: &str| mesh.rest("POST", &use_path, &format!(r#"{{"use_id": "{id}"}}"#)).await.0;
    let erase_bob = async || mesh.rest("DELETE", "/api/customers/bob", "").await.0;

    // The replica stops replicating. The second round would be answered from unreplicated data.
    replica.query::<()>("REPLICAOF NO ONE");
    for _ in 0..2 {
        let (earn, use_status, erase_status) =
            tokio::join!(ann.earn("order", "10"), use_voucher("first"), erase_bob());
        assert_refused(earn, Code::Unavailable, "STORE_UNAVAILABLE");
        assert_eq!((use_status, erase_status), (503, 503));
    }
    eventually(async || is_serving(&mesh).await, |is_serving| !is_serving).await;

    // The services' connections stay with the demoted primary, which answers READONLY.
    primary.move_address_to(&mut replica);
    primary.replicate(&replica);
    mesh.until_healthy().await;
    assert_eq!(retrying(async || ann.earn("order", "10").await).await.balance.unwrap().points, 70);
    eventually(async || use_voucher("first").await, |status| *status == 200).await;
    assert_eq!(use_voucher("second").await, 400);
    eventually(erase_bob, |status| *status == 200).await;
    let audit = mesh.cli(&["audit"]).await;
    assert!(audit.status.success(), "{audit:?}");
}

#[tokio::test]
async fn writes_follow_the_address_whether_or_not_the_old_primary_is_demoted() {
    for is_demoted in [true, false] {
        let (mut primary, mut replica) = Server::start_pair().await;
        let replica_timeout = Some(Duration::from_secs(3_600));
        let redis = connect_client(&Config { replica_timeout, ..primary.build_config() }).await;
        write_with_retries(&redis, "before").await;

        replica.query::<()>("REPLICAOF NO ONE");
        primary.move_address_to(&mut replica);
        if is_demoted {
            primary.replicate(&replica);
        }
        write_with_retries(&redis, "after").await;
        assert_eq!(replica.query::<String>(&format!("GET {KEY}")), "after");
    }
}

#[tokio::test]
async fn a_disconnected_replica_is_required_until_the_replica_timeout() {
    let (primary, replica) = Server::start_pair().await;
    let build_config = |seconds| Config {
        replica_timeout: Some(Duration::from_secs(seconds)),
        ..primary.build_config()
    };
    let redis = connect_client(&build_config(3_600)).await;
    let short_timeout_redis = connect_client(&build_config(5)).await;

    let wait_count = primary.count_calls("wait");
    let writes = join_all((0..200).map(|_| write_value(&redis, "replicated"))).await;
    assert!(writes.iter().all(Result::is_ok), "{writes:?}");
    assert_eq!(replica.query::<String>(&format!("GET {KEY}")), "replicated");
    assert!((1..100).contains(&(primary.count_calls("wait") - wait_count)), "WAIT is not shared");

    replica.query::<()>("REPLICAOF NO ONE");
    // Another connection's write, which this client's read would reveal.
    primary.query::<()>(&format!("SET {KEY} unreplicated"));
    assert_unreplicated(redis.query::<String>(&Cmd::get(KEY)).await);
    assert_unreplicated(write_value(&redis, "refused").await);
    // A client that starts now has never seen the replica.
    assert_unreplicated(Redis::connect(&build_config(3_600)).await);
    write_with_retries(&short_timeout_redis, "without replica").await;

    let error = Redis::connect(&build_config(1)).await.err().unwrap();
    assert!(error.to_string().contains("must be at least 5s"), "{error}");
}

#[tokio::test]
async fn a_cluster_waits_for_its_replica_and_leaves_an_unresponsive_primary() {
    let (primary, replica) = Server::start_cluster().await;
    let config = Config {
        url: Some(format!("{},{}", primary.get_url(), replica.get_url())),
        cluster: true,
        replica_timeout: Some(Duration::from_secs(3_600)),
    };
    let redis = connect_client(&config).await;

    replica.send_signal(Signal::SIGSTOP);
    assert_unreplicated(write_value(&redis, "unreplicated").await);
    assert_unreplicated(redis.query::<String>(&Cmd::get(KEY)).await);
    replica.send_signal(Signal::SIGCONT);
    write_with_retries(&redis, "replicated").await;

    let slot: u16 = primary.query("CLUSTER KEYSLOT {programme}");
    primary.query::<()>(&format!("CLUSTER DELSLOTS {slot}"));
    assert!(redis.clone().ping().await.is_err());
    primary.query::<()>(&format!("CLUSTER ADDSLOTS {slot}"));
    eventually(async || redis.clone().ping().await, Result::is_ok).await.unwrap();

    primary.send_signal(Signal::SIGSTOP);
    replica.query::<()>("CLUSTER FAILOVER TAKEOVER");
    let value =
        eventually(async || redis.query::<String>(&Cmd::get(KEY)).await, Result::is_ok).await;
    assert_eq!(value.unwrap(), "replicated");
    write_with_retries(&redis, "after failover").await;
}

#[tokio::test]
async fn commands_and_subscriptions_leave_an_unresponsive_server() {
    let (mut primary, mut successor) = (Server::start("").await, Server::start("").await);
    // Separate clients, so that the subscription has to detect the failure itself.
    let redis = connect_client(&primary.build_config()).await;
    let announcements =
        Announcements::subscribe(&connect_client(&primary.build_config()).await, "channel");
    let mut listener = announcements.listen("topic");
    let count_subscribers = |server: &Server| server.query::<u32>("PUBLISH channel other");
    eventually(async || count_subscribers(&primary), |count| *count == 1).await;

    primary.move_address_to(&mut successor);
    primary.send_signal(Signal::SIGSTOP);
    // With a timeout shorter than the response timeout, as the health check has.
    let probe = async || tokio::time::timeout(Duration::from_secs(2), redis.clone().ping()).await;
    eventually(probe, |result| matches!(result, Ok(Ok(())))).await.unwrap().unwrap();
    write_value(&redis, "moved").await.unwrap();
    assert_eq!(successor.query::<String>(&format!("GET {KEY}")), "moved");

    eventually(async || count_subscribers(&successor), |count| *count == 1).await;
    successor.query::<()>("PUBLISH channel topic");
    eventually(async || listener.next().await, |is_announced| *is_announced).await;
}

#[tokio::test]
async fn health_requires_writes_and_a_server_without_replicas_pays_nothing() {
    let server = Server::start("").await;
    let redis = connect_client(&server.build_config()).await;
    let aof_size = server.get_info("aof_current_size");
    redis.clone().ping().await.unwrap();
    redis.clone().check_memory().await.unwrap();
    assert_eq!(server.get_info("aof_current_size"), aof_size);

    let eval_count = server.count_calls("eval");
    for _ in 0..100 {
        write_value(&redis, "value").await.unwrap();
    }
    assert!(server.count_calls("eval") - eval_count < 50);
    assert_eq!(server.count_calls("wait"), 0);

    server.query::<()>("CONFIG SET maxmemory 1");
    assert!(redis.clone().check_memory().await.is_err());
    redis.clone().ping().await.unwrap();
    assert_eq!(redis.query::<String>(&Cmd::get(KEY)).await.unwrap(), "value");

    server.query::<()>("CONFIG SET maxmemory 0 min-replicas-to-write 1");
    let error = redis.clone().ping().await.unwrap_err();
    assert!(error.to_string().contains("NOREPLICAS"), "{error}");
}

#[tokio::test]
async fn durability_is_checked_without_config_and_after_a_failover() {
    for (settings, expected) in [
        ("", None),
        ("--appendonly no", Some("`appendonly yes`")),
        ("--appendfsync everysec", Some("`appendfsync always`")),
        ("--maxmemory 1gb --maxmemory-policy volatile-lru", Some("`maxmemory-policy noeviction`")),
    ] {
        let server = Server::start(settings).await;
        server.query::<()>("ACL SETUSER default -config");
        let error = Redis::connect(&server.build_config()).await.err().map(|it| it.to_string());
        match expected {
            Some(setting) => assert!(error.as_ref().unwrap().contains(setting), "{error:?}"),
            None => assert_eq!(error, None),
        }
    }

    let (mut primary, mut successor) =
        (Server::start("").await, Server::start("--appendonly no").await);
    let redis = connect_client(&primary.build_config()).await;
    primary.move_address_to(&mut successor);
    primary.process.kill().await.unwrap();
    let write = async || write_value(&redis, "refused").await.unwrap_err().to_string();
    eventually(write, |error| error.contains("`appendonly yes`")).await;
}

#[tokio::test]
async fn an_experiment_counts_its_outages_and_refuses_an_impossible_one() {
    let directory = tempfile::tempdir().unwrap();
    let run_experiment = async |experiment: &str| {
        let path = directory.path().join("experiment.toml");
        std::fs::write(&path, experiment).unwrap();
        let mut command = loyalty();
        command.args(["chaos", "run", "--fresh", "--json"]).arg(&path);
        command.env("TMPDIR", directory.path()).output().await.unwrap()
    };
    let output = run_experiment(
        "duration = '24s'
        deadline = '2s'
        outage = [
            { failover = true, at = '1s', every = '12s' },
            { cut = ['redis', 'temporal'], at = '8s', lasts = '3s' },
            { pause = ['loyalty'], at = '20s' },
            { pause = ['absent'], optional = true },
        ]",
    )
    .await;
    let timeline = text(&output.stderr);
    assert!(output.status.success(), "{timeline}\n{}", text(&output.stdout));
    let figures = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["figures"];
    let counts = ["failovers", "cuts", "pauses", "faults"].map(|name| figures[name].as_u64());
    assert_eq!(counts, [2, 2, 1, 5].map(Some), "{timeline}");
    assert!(figures["unanswered"].as_u64() > Some(0), "{timeline}");
    for expected in
        ["redis-2 is the primary", "redis is the primary", "skipping the pause of absent"]
    {
        assert!(timeline.contains(expected), "{timeline}");
    }

    let output =
        run_experiment("outage = [{ failover = true }]\nstack.settings.redis.cluster = true").await;
    assert!(text(&output.stderr).contains("the failover of redis is not possible"), "{output:?}");
}
