//! Scenarios, their versions and the sending policy.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use proto::{json::Json, scenario as pb};
use redis::Cmd;
use scenario_rules::{Chart, Policy};
use serde::{Deserialize, Serialize};
use store::{Error, json};

use super::{Lease, Storage, keys, random_text, writes::Writes};

/// A scenario, without its graphs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub etag: String,
    pub updated_at: Timestamp,
    /// Zero for a draft.
    pub version: u32,
    /// The last version under this id, even of a scenario that was deleted, whose runs may be listed.
    pub last_number: u32,
    pub has_changes: bool,
    pub active_since: Option<Timestamp>,
    /// The event that triggers the latest version, and those that any version waits for.
    pub trigger: String,
    pub awaited: BTreeSet<String>,
    pub is_deleted: bool,
}

/// All scenarios at one moment.
#[derive(Default)]
pub struct Directory {
    revision: String,
    pub definitions: BTreeMap<String, Definition>,
    /// Those that have been needed since.
    versions: Mutex<HashMap<String, Arc<Version>>>,
}

pub struct Version {
    pub chart: Chart,
    /// Empty where the gateway asks for no credentials.
    pub activated_by: String,
}

#[derive(Serialize, Deserialize)]
struct StoredGraph {
    #[serde(with = "proto::json")]
    graph: pb::Graph,
    activated_by: String,
}

/// Changes to one scenario, which are written only if no scenario has changed meanwhile.
pub struct Edit<'a> {
    id: &'a str,
    writes: Writes,
}

impl Directory {
    pub fn get(&self, id: &str) -> Option<&Definition> {
        self.definitions.get(id).filter(|definition| !definition.is_deleted)
    }

    pub fn is_awaited(&self, event: &str) -> bool {
        self.definitions.values().any(|definition| definition.awaited.contains(event))
    }

    /// The active scenarios that have this trigger, each with the time from which it counts.
    pub fn triggered_by(&self, event: &str) -> impl Iterator<Item = (&str, u32, Timestamp)> {
        let triggered = self.definitions.iter().filter(move |(_, it)| it.trigger == event);
        triggered.filter_map(|(id, it)| Some((id.as_str(), it.version, it.active_since?)))
    }

    pub fn wants(&self, event: &str) -> bool {
        self.is_awaited(event) || self.triggered_by(event).next().is_some()
    }

    pub fn edit<'a>(&self, id: &'a str) -> Edit<'a> {
        Edit { id, writes: Writes::unless_changed(keys::HEAD.to_owned(), self.revision.clone()) }
    }
}

impl Edit<'_> {
    pub fn put_graph(&mut self, version: u32, graph: pb::Graph, activated_by: String) {
        let stored = json::encode(&StoredGraph { graph, activated_by });
        self.writes.add("HSET", keys::GRAPHS, (graph_field(self.id, version), stored));
    }

    pub fn put_cursor(&mut self, follower: &str, cursor: &str) {
        self.writes.add("HSET", keys::HEAD, (cursor_field(follower), cursor));
    }
}

impl Storage {
    /// As it is now.
    pub async fn directory(&self) -> Result<Arc<Directory>, Error> {
        let revision: Option<String> = self.redis.query(&Cmd::hget(keys::HEAD, "revision")).await?;
        let known = self.directory.lock().clone();
        if known.revision == revision.unwrap_or_default() {
            return Ok(known);
        }
        let mut read = redis::pipe();
        read.atomic().hget(keys::HEAD, "revision").hgetall(keys::DEFINITIONS);
        let (revision, stored): (Option<String>, HashMap<String, String>) =
            self.redis.pipeline(&read).await?;
        let definitions = stored.into_iter().map(|(id, it)| Ok((id, json::decode(&it)?)));
        let directory = Arc::new(Directory {
            revision: revision.unwrap_or_default(),
            definitions: definitions.collect::<Result<_, Error>>()?,
            versions: Mutex::default(),
        });
        *self.directory.lock() = directory.clone();
        Ok(directory)
    }

    /// Gives the scenario a new etag. Returns whether it was written.
    pub async fn define(&self, mut edit: Edit<'_>, it: &mut Definition) -> Result<bool, Error> {
        (it.etag, it.updated_at) = (random_text(), Timestamp::now());
        edit.writes.add("HSET", keys::DEFINITIONS, (edit.id, json::encode(it)));
        edit.writes.commit(&self.redis).await
    }

    /// Version 0 is the one that was last saved.
    pub async fn graph(&self, id: &str, version: u32) -> Result<Option<pb::Graph>, Error> {
        Ok(self.stored_graph(id, version).await?.map(|stored| stored.graph))
    }

    pub async fn version(&self, id: &str, number: u32) -> Result<Arc<Version>, Error> {
        let (directory, name) = (self.directory.lock().clone(), graph_field(id, number));
        if let Some(version) = directory.versions.lock().get(&name) {
            return Ok(version.clone());
        }
        let stored = self.stored_graph(id, number).await?;
        let StoredGraph { graph, activated_by } =
            stored.ok_or_else(|| Error::Unreadable(format!("the version {name} is missing")))?;
        let version = Arc::new(Version { chart: Chart::read(&graph), activated_by });
        directory.versions.lock().insert(name, version.clone());
        Ok(version)
    }

    pub async fn policy(&self) -> Result<pb::SendingPolicy, Error> {
        let stored: Option<String> = self.redis.query(&Cmd::hget(keys::HEAD, "policy")).await?;
        let policy = stored.as_deref().map(json::decode).transpose()?;
        Ok(policy.map_or_else(Policy::default_settings, |Json(policy)| policy))
    }

    pub async fn put_policy(&self, policy: pb::SendingPolicy) -> Result<(), Error> {
        self.redis.query(&Cmd::hset(keys::HEAD, "policy", json::encode(&Json(policy)))).await
    }

    /// How far a follower has come in loyalty's events.
    pub async fn cursor(&self, follower: &str) -> Result<Option<String>, Error> {
        self.redis.query(&Cmd::hget(keys::HEAD, cursor_field(follower))).await
    }

    /// Every event that loyalty stored before `checkpoint` has been delivered. `None` leaves the
    /// stored checkpoint unchanged.
    pub async fn put_cursor(
        &self,
        follower: &str,
        cursor: &str,
        checkpoint: Option<Timestamp>,
    ) -> Result<(), Error> {
        let mut fields = vec![(cursor_field(follower), cursor.to_owned())];
        fields.extend(checkpoint.map(|at| (until_field(follower), json::encode(&at))));
        self.redis.query(&Cmd::hset_multiple(keys::HEAD, &fields)).await
    }

    pub async fn followed_until(&self, follower: &str) -> Result<Timestamp, Error> {
        let read = Cmd::hget(keys::HEAD, until_field(follower));
        let stored: Option<String> = self.redis.query(&read).await?;
        stored.as_deref().map_or(Ok(Timestamp::UNIX_EPOCH), json::decode)
    }

    pub fn follower_lease(follower: &str) -> Lease {
        Lease::new(keys::follower_lease(follower))
    }

    async fn stored_graph(&self, id: &str, version: u32) -> Result<Option<StoredGraph>, Error> {
        let read = Cmd::hget(keys::GRAPHS, graph_field(id, version));
        self.redis.query::<Option<String>>(&read).await?.as_deref().map(json::decode).transpose()
    }
}

fn graph_field(id: &str, version: u32) -> String {
    format!("{id}/{version}")
}

fn cursor_field(follower: &str) -> String {
    format!("cursor {follower}")
}

fn until_field(follower: &str) -> String {
    format!("until {follower}")
}
