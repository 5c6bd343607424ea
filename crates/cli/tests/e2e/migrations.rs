//! The format check and the migration runner, on a real Redis.

use std::fs;

use futures::{FutureExt, future::try_join_all};
use redis::Cmd;
use store::{Error, Migration, MigrationCursor, Redis, run_migrations};
use tempfile::TempDir;
use tokio::process::Child;

use crate::harness::{Port, loyalty, redis_query, start_redis, text};

const FORMAT_KEY: &str = "loyaltymesh:format";
const BATCH_COUNT: u32 = 5;

struct RedisServer {
    _process: Child,
    port: Port,
    _directory: TempDir,
}

impl RedisServer {
    async fn start() -> Self {
        let (port, directory) = (Port::free(), tempfile::tempdir().unwrap());
        let settings = ["--appendonly", "yes", "--appendfsync", "always"];
        let process = start_redis(&port, directory.path(), &settings).await;
        Self { _process: process, port, _directory: directory }
    }

    async fn connect(&self) -> Result<Redis, Error> {
        let mut config = store::Config::default();
        config.url.replace(format!("redis://{}", self.port.address));
        Redis::connect(&config).await
    }

    fn query<T: redis::FromRedisValue>(&self, arguments: &[&str]) -> T {
        redis_query(self.port.address, arguments)
    }
}

/// Appends each batch's index to `batches`, and fails at the index that `failing-batch` has.
async fn record_batch(redis: Redis, cursor: MigrationCursor) -> Result<MigrationCursor, Error> {
    let index: u32 = cursor.map_or(0, |cursor| cursor.parse().unwrap());
    if redis.query::<Option<u32>>(&Cmd::get("failing-batch")).await? == Some(index) {
        return Err(Error::Unfit("injected failure".to_owned()));
    }
    redis.query::<()>(&Cmd::rpush("batches", index)).await?;
    Ok((index + 1 < BATCH_COUNT).then(|| (index + 1).to_string()))
}

const fn create_migration(name: &'static str) -> Migration {
    Migration { name, migrate_batch: |redis, cursor| record_batch(redis, cursor).boxed() }
}

const MIGRATIONS: [Migration; 2] = [create_migration("first"), create_migration("second")];

#[tokio::test]
async fn an_interrupted_migration_resumes_and_a_finished_one_is_not_repeated() {
    let server = RedisServer::start().await;
    let redis = server.connect().await.unwrap();
    let list_batches = || server.query::<Vec<u32>>(&["LRANGE", "batches", "0", "-1"]);

    server.query::<()>(&["SET", "failing-batch", "3"]);
    run_migrations(&redis, "email", &MIGRATIONS[..1]).await.unwrap_err();
    assert_eq!(list_batches(), [0, 1, 2]);
    let error = run_migrations(&redis, "email", &[]).await.unwrap_err().to_string();
    assert!(error.contains("partly migrated"), "{error}");

    server.query::<()>(&["DEL", "failing-batch"]);
    for _ in 0..2 {
        run_migrations(&redis, "email", &MIGRATIONS).await.unwrap();
        assert_eq!(list_batches(), [0, 1, 2, 3, 4, 0, 1, 2, 3, 4]);
    }

    let error = run_migrations(&redis, "email", &MIGRATIONS[..1]).await.unwrap_err().to_string();
    assert!(error.contains("`second`") && error.contains("upgrade loyalty"), "{error}");
    // Each service has its own progress.
    run_migrations(&redis, "customer", &MIGRATIONS[..1]).await.unwrap();
    assert_eq!(list_batches().len(), 3 * BATCH_COUNT as usize);
}

#[tokio::test]
async fn concurrent_replicas_each_return_only_after_every_batch() {
    let server = RedisServer::start().await;
    server.query::<()>(&["SET", FORMAT_KEY, r#"{"version":2,"partitions":16}"#]);
    let start_replica = async |_| {
        let redis = server.connect().await?;
        run_migrations(&redis, "email", &MIGRATIONS[..1]).await?;
        let batches: Vec<u32> = redis.query(&Cmd::lrange("batches", 0, -1)).await?;
        assert!((0..BATCH_COUNT).all(|index| batches.contains(&index)), "{batches:?}");
        Ok::<_, Error>(())
    };
    try_join_all((0..4).map(start_replica)).await.unwrap();
    assert_eq!(
        server.query::<String>(&["GET", "loyaltymesh:migrations:email"]),
        r#"{"completed":["first"],"cursor":null}"#
    );
    assert_eq!(server.query::<String>(&["GET", FORMAT_KEY]), r#"{"version":3,"partitions":16}"#);
}

#[tokio::test]
async fn an_unsupported_format_is_rejected_and_left_unchanged() {
    let server = RedisServer::start().await;
    for (version, remedy) in [(1, "start from empty stores"), (4, "upgrade loyalty")] {
        let expected = format!(
            "holds data in format {version}, and this version of loyalty reads formats 2 to 3: {remedy}"
        );
        let stored = format!(r#"{{"version":{version},"partitions":16}}"#);
        server.query::<()>(&["SET", FORMAT_KEY, &stored]);
        assert_eq!(server.connect().await.err().unwrap().to_string(), format!("Redis {expected}"));
        assert_eq!(server.query::<String>(&["GET", FORMAT_KEY]), stored);

        let directory = tempfile::tempdir().unwrap();
        let format_file = directory.path().join("format");
        fs::write(&format_file, version.to_string()).unwrap();
        let mut command = loyalty();
        command.args(["up", "--port=0", "--data-dir"]).arg(directory.path());
        let output = command.output().await.unwrap();
        assert!(text(&output.stderr).contains(&expected), "{output:?}");
        assert_eq!(fs::read_to_string(&format_file).unwrap(), version.to_string());
    }
}

#[tokio::test]
async fn a_backup_keeps_an_older_format_and_a_restore_upgrades_it() {
    let directory = tempfile::tempdir().unwrap();
    let original = directory.path().join("original");
    for store_name in ["redis", "temporal"] {
        fs::create_dir_all(original.join(store_name)).unwrap();
        fs::write(original.join(store_name).join("data"), "data").unwrap();
    }
    fs::write(original.join("format"), "2\n").unwrap();

    for (subcommand, data_directory, expected) in
        [("backup", "original", "2\n"), ("restore", "restored", "3\n")]
    {
        let mut command = loyalty();
        command.args([subcommand, "backup.tar.gz", "--data-dir", data_directory]);
        let output = command.current_dir(&directory).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        let format_file = directory.path().join(data_directory).join("format");
        assert_eq!(fs::read_to_string(format_file).unwrap(), expected);
    }
}
