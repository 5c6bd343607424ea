//! Replaces a session that has failed.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use redis::Client;
use tokio::runtime::Handle;

use crate::{
    Error, coalescer::Coalescer, durability::check_durability, error::build_shutdown_error,
    session::Session, transport::Transport,
};

/// While Redis is down a call fails immediately, and a later call reconnects.
pub struct Link {
    session: Arc<Mutex<Session>>,
    reconnector: Coalescer<Result<Session, Error>>,
}

impl Link {
    /// Refuses a server that could lose acknowledged writes.
    pub async fn connect(
        servers: Arc<[Client]>,
        is_cluster: bool,
        replica_timeout: Duration,
    ) -> Result<Self, Error> {
        let transport = connect_transport(&servers, is_cluster).await?;
        check_durability(&transport).await?;
        let session = Arc::new(Mutex::new(Session::new(transport, replica_timeout)));

        let shared_session = session.clone();
        let reconnector = Coalescer::spawn(&Handle::current(), move || {
            reconnect(servers.clone(), shared_session.clone(), replica_timeout)
        });
        Ok(Self { session, reconnector })
    }

    /// Returns the latest session, even if it has failed.
    pub fn get_current_session(&self) -> Session {
        self.session.lock().clone()
    }

    /// Reconnects if the latest session has failed.
    pub async fn get_session(&self) -> Result<Session, Error> {
        let session = self.get_current_session();
        if !session.has_failed() {
            return Ok(session);
        }
        let replacement = self.reconnector.request_run();
        if session.transport().is_cluster() {
            // One unresponsive node delays the replacement. The other nodes are usable meanwhile.
            return Ok(session);
        }
        replacement.await.map_err(build_shutdown_error)?
    }
}

async fn connect_transport(servers: &[Client], is_cluster: bool) -> Result<Transport, Error> {
    Ok(match is_cluster {
        true => Transport::connect_to_cluster(servers).await?,
        false => Transport::connect_to_server(&servers[0]).await?,
    })
}

async fn reconnect(
    servers: Arc<[Client]>,
    current: Arc<Mutex<Session>>,
    replica_timeout: Duration,
) -> Result<Session, Error> {
    let previous = current.lock().clone();
    if !previous.has_failed() {
        return Ok(previous);
    }
    let transport = connect_transport(&servers, previous.transport().is_cluster()).await?;
    // The address may now be a promoted replica's. A cluster's replicas were checked at startup.
    if !transport.is_cluster() {
        check_durability(&transport).await?;
    }
    let session = Session::new(transport, replica_timeout);
    *current.lock() = session.clone();
    Ok(session)
}
