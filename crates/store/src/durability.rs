//! Checks that Redis fsyncs each write and evicts no keys.

use std::collections::HashMap;

use redis::{InfoDict, RedisError, RedisResult};

use crate::{Error, error::has_error_code, hash_tag::build_key_per_tag, transport::Transport};

/// Redis's replies to a command that is disabled, unknown, or denied by an ACL.
const UNAVAILABLE_COMMAND_CODES: [&str; 2] = ["ERR", "NOPERM"];
/// `appendfsync everysec` can pass one probe by coincidence, but not consecutive ones.
const FSYNC_PROBE_COUNT: usize = 3;

/// Values by the name of their Redis setting.
type Settings = HashMap<String, String>;

pub async fn check_durability(transport: &Transport) -> Result<(), Error> {
    let nodes = match read_config(transport).await {
        Err(error) if has_error_code(&error, &UNAVAILABLE_COMMAND_CODES) => {
            return check_without_config(transport).await;
        }
        nodes => nodes?,
    };
    nodes.iter().try_for_each(|(node, settings)| check_settings(node, settings))
}

async fn read_config(transport: &Transport) -> RedisResult<Vec<(String, Settings)>> {
    let mut read = redis::cmd("CONFIG");
    read.arg("GET").arg(&["appendonly", "appendfsync", "no-appendfsync-on-rewrite", "maxmemory*"]);
    let nodes = transport.query_all_nodes(&read).await?.into_iter();
    nodes.map(|(node, reply)| Ok((node, redis::from_redis_value(reply)?))).collect()
}

/// Managed services disable `CONFIG`. `INFO` shows all required settings except the fsync policy.
async fn check_without_config(transport: &Transport) -> Result<(), Error> {
    let nodes =
        transport.query_all_nodes(&redis::cmd("INFO")).await.map_err(
            |error| match has_error_code(&error, &UNAVAILABLE_COMMAND_CODES) {
                true => {
                    Error::Unfit(format!("the user in redis.url must be allowed INFO: {error}"))
                }
                false => error.into(),
            },
        )?;
    for (node, reply) in nodes {
        let info: InfoDict = redis::from_redis_value(reply).map_err(RedisError::from)?;
        let get_field = |name| info.get::<String>(name).unwrap_or_default();
        let append_only = if get_field("aof_enabled") == "1" { "yes" } else { "no" };
        let settings = [
            ("appendonly", append_only.to_owned()),
            ("maxmemory", get_field("maxmemory")),
            ("maxmemory-policy", get_field("maxmemory_policy")),
        ];
        check_settings(&node, &settings.map(|(name, value)| (name.to_owned(), value)).into())?;
    }

    let key_count = if transport.is_cluster() { usize::MAX } else { 1 };
    let keys: Vec<_> = build_key_per_tag("fsync-probe").take(key_count).collect();
    for key in keys {
        match is_write_fsynced(transport, &key).await {
            Ok(true) => {}
            Ok(false) => {
                return Err(build_settings_error("", &["`appendfsync always`".to_owned()]));
            }
            Err(error) if has_error_code(&error, &UNAVAILABLE_COMMAND_CODES) => {
                tracing::warn!(%error, "cannot verify `appendfsync always` without CONFIG or WAITAOF");
                break;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Whether the primary of `key` has fsynced a write by the time that it replies to it.
async fn is_write_fsynced(transport: &Transport, key: &str) -> RedisResult<bool> {
    for _ in 0..FSYNC_PROBE_COUNT {
        let mut write = redis::pipe();
        write.cmd("EVAL").arg(include_str!("lua/probe_write.lua")).arg(1).arg(key);
        transport.query_primary(key, write).await?;

        // In a transaction, `WAITAOF` reports the current state and does not block.
        let mut read = redis::pipe();
        read.cmd("MULTI").cmd("WAITAOF").arg(1).arg(0).arg(0).cmd("EXEC");
        let (_, _, fsync_counts): ((), (), Vec<Vec<u32>>) =
            redis::from_redis_value(transport.query_primary(key, read).await?)?;
        if fsync_counts.concat().first() != Some(&1) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check_settings(node: &str, settings: &Settings) -> Result<(), Error> {
    let mut required =
        vec![("appendonly", "yes"), ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];
    if settings.get("maxmemory").is_some_and(|bytes| bytes != "0") {
        required.push(("maxmemory-policy", "noeviction"));
    }
    let changes: Vec<_> = required
        .into_iter()
        .filter(|(name, value)| settings.get(*name).is_some_and(|actual| actual != value))
        .map(|(name, value)| format!("`{name} {value}`"))
        .collect();
    if changes.is_empty() { Ok(()) } else { Err(build_settings_error(node, &changes)) }
}

fn build_settings_error(node: &str, changes: &[String]) -> Error {
    let server = if node.is_empty() { "this Redis" } else { &format!("the Redis node {node}") };
    Error::Unfit(format!(
        "{server} could lose acknowledged points: configure it with {}",
        changes.join(" and ")
    ))
}
