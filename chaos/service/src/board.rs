//! What the replicas of the chaos service share through Redis: the fault that each service should
//! have, and the fault that each of its sidecars has.

use std::{collections::HashMap, time::Duration};

use mesh::Service;
use store::{Announcements, Error, Listener, Redis, json};
use tokio::time::Instant;

use crate::fault::Fault;

/// A hash from service to [`Fault`].
const FAULTS: &str = "chaos:{all}:faults";
/// Carries the name of a service whose fault or sidecars have changed.
const CHANNEL: &str = "chaos:changed";
/// Longer than a sidecar takes to reconnect to a chaos service that has just started.
const SIDECAR_PATIENCE: Duration = Duration::from_secs(3);

pub struct Board {
    redis: Redis,
    announcements: Announcements,
}

impl Board {
    pub fn new(redis: Redis) -> Self {
        Self { announcements: Announcements::subscribe(&redis, CHANNEL), redis }
    }

    pub fn listen(&self, service: Service) -> Listener {
        self.announcements.listen(service.name())
    }

    pub async fn fault(&self, service: Service) -> Result<Fault, Error> {
        let stored: Option<String> =
            self.redis.query(redis::cmd("HGET").arg(FAULTS).arg(service.name())).await?;
        stored.as_deref().map_or(Ok(Fault::NONE), json::decode)
    }

    /// Returns once the service's sidecars have the fault, so that the caller's next call meets it.
    pub async fn set_fault(&self, service: Service, fault: Fault) -> Result<(), Error> {
        let mut changes = self.listen(service);
        self.write(service, FAULTS, service.name(), &json::encode(&fault)).await?;

        let (key, version) = (sidecars_key(service), fault.to_string());
        let give_up = Instant::now() + SIDECAR_PATIENCE;
        loop {
            let mut sidecars: HashMap<String, String> =
                self.redis.query(redis::cmd("HGETALL").arg(&key)).await?;
            let any = !sidecars.is_empty();
            sidecars.retain(|_, has| *has != version);
            if any && sidecars.is_empty() {
                return Ok(());
            }
            if Instant::now() >= give_up {
                // They are gone. One that comes back gets the fault before it takes a call.
                for node in sidecars.keys() {
                    self.redis.query::<()>(redis::cmd("HDEL").arg(&key).arg(node)).await?;
                }
                return Ok(());
            }
            changes.next().await;
        }
    }

    /// Notes that the sidecar `node` has acknowledged a version.
    pub async fn acknowledge(
        &self,
        service: Service,
        node: &str,
        version: &str,
    ) -> Result<(), Error> {
        self.write(service, &sidecars_key(service), node, version).await
    }

    async fn write(
        &self,
        service: Service,
        key: &str,
        field: &str,
        value: &str,
    ) -> Result<(), Error> {
        let mut pipeline = redis::pipe();
        pipeline.hset(key, field, value).ignore().publish(CHANNEL, service.name()).ignore();
        self.redis.pipeline(&pipeline).await
    }
}

/// A hash from Envoy's node id to the version that it has.
fn sidecars_key(service: Service) -> String {
    format!("chaos:{{all}}:sidecars:{service}")
}
