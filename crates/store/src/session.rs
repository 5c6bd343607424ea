//! A transport whose replies are released only after replication, and which records its own failure.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use parking_lot::Mutex;
use redis::{
    Cmd, ErrorKind, Pipeline, RedisError, RedisFuture, RedisResult, Value, aio::ConnectionLike,
};
use tokio::runtime::Handle;

use crate::{
    error::has_error_code,
    hash_tag::{self, GLOBAL_TAG},
    replication::Barrier,
    transport::{Transport, find_first_key},
};

/// Error codes of a server that is no longer the primary.
const DEMOTION_CODES: [&str; 3] = ["READONLY", "MASTERDOWN", "UNBLOCKED"];

#[derive(Clone)]
pub struct Session(Arc<State>);

struct State {
    transport: Transport,
    replica_timeout: Duration,
    runtime: Handle,
    /// By hash tag. A single server has one barrier for all keys.
    barriers: Mutex<HashMap<String, Arc<Barrier>>>,
    has_failed: AtomicBool,
}

impl Session {
    pub fn new(transport: Transport, replica_timeout: Duration) -> Self {
        let (barriers, has_failed) = Default::default();
        let runtime = Handle::current();
        Self(Arc::new(State { transport, replica_timeout, runtime, barriers, has_failed }))
    }

    pub fn transport(&self) -> &Transport {
        &self.0.transport
    }

    pub fn has_failed(&self) -> bool {
        self.0.has_failed.load(Ordering::Relaxed)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Succeeds if the primary of `key` accepts writes and its replicas acknowledge them.
    pub async fn check_writable(&self, key: &str) -> RedisResult<()> {
        // `key` does not exist, so this costs no fsync. A full Redis accepts `DEL`.
        let (delete, mut transport) = (Cmd::del(key), self.transport().clone());
        let barrier = self.get_barrier(key.as_bytes());
        let checks = tokio::try_join!(delete.exec_async(&mut transport), barrier.synchronize());
        checks.map(drop).inspect_err(|error| self.record_error(error))
    }

    fn get_barrier(&self, key: &[u8]) -> Arc<Barrier> {
        let State { transport, replica_timeout, runtime, barriers, .. } = &*self.0;
        let tag = if transport.is_cluster() { hash_tag::extract_tag(key) } else { GLOBAL_TAG };
        let mut barriers = barriers.lock();
        if let Some(barrier) = barriers.get(tag) {
            return barrier.clone();
        }
        let barrier = Arc::new(Barrier::spawn(runtime, transport.clone(), tag, *replica_timeout));
        barriers.insert(tag.to_owned(), barrier.clone());
        barrier
    }

    /// Sends `request`, whose first command is `command`, behind the barrier of that command's key.
    async fn send_request<T>(
        &self,
        command: Option<&Cmd>,
        request: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let result = match command.and_then(find_first_key) {
            Some(key) => self.get_barrier(key).run_replicated(request).await,
            None => request.await,
        };
        result.inspect_err(|error| self.record_error(error))
    }

    fn record_error(&self, error: &RedisError) {
        let is_demoted = has_error_code(error, &DEMOTION_CODES);
        // The barrier's error: a replica that no longer acknowledges may have been promoted.
        let is_unreplicated = error.kind() == ErrorKind::Client;
        // The cluster client handles closed connections and demotions itself.
        let requires_reconnect = error.is_timeout()
            || !self.transport().is_cluster()
                && (is_demoted
                    || is_unreplicated
                    || error.is_io_error()
                    || error.is_unrecoverable_error());
        if requires_reconnect {
            self.0.has_failed.store(true, Ordering::Relaxed);
        }
    }

    /// An error reply reaches this layer as a value.
    fn record_reply(&self, reply: &Value) {
        if let Value::ServerError(error) = reply {
            self.record_error(&error.clone().into());
        }
    }
}

impl ConnectionLike for Session {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        async move {
            let mut transport = self.transport().clone();
            let request = transport.req_packed_command(command);
            let reply = self.send_request(Some(command), request).await?;
            self.record_reply(&reply);
            Ok(reply)
        }
        .boxed()
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        async move {
            let mut transport = self.transport().clone();
            let first_command = pipeline.cmd_iter().next();
            let request = transport.req_packed_commands(pipeline, offset, count);
            let replies = self.send_request(first_command, request).await?;
            replies.iter().for_each(|reply| self.record_reply(reply));
            Ok(replies)
        }
        .boxed()
    }

    fn get_db(&self) -> i64 {
        self.transport().get_db()
    }
}
