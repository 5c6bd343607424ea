//! A graph, read for running it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use petgraph::{graphmap::DiGraphMap, visit::Dfs};
use proto::scenario::{self as pb, NodeData};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Event, Facts, Fields, Live, News, Outcome, Person, Position, walk::MAX_STEPS};

const DEFAULT_RECEIPT_TIMEOUT: SignedDuration = SignedDuration::from_hours(24);

/// A node's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Trigger,
    SendEmail,
    SendPush,
    SendSms,
    WaitEvent,
    Delay,
    Condition,
    AwardPoints,
    End,
}

/// An edge's `sourceHandle`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Output {
    Next,
    Delivered,
    Failed,
    Timeout,
    Received,
    True,
    False,
    Awarded,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Channel {
    Email,
    Push,
    Sms,
}

/// As much of a node as a walk needs. It has none of the manager's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Station {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "SignedDuration::is_zero")]
    pub duration: SignedDuration,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub next: BTreeMap<Output, String>,
}

/// It leaves out what [`crate::validation`] would refuse, so a stored version can always be read.
pub struct Chart {
    pub(crate) stations: BTreeMap<String, Station>,
    data: BTreeMap<String, NodeData>,
    pub trigger: String,
}

impl Kind {
    pub fn outputs(self) -> &'static [Output] {
        use Output::*;
        match self {
            Self::Trigger | Self::Delay => &[Next],
            Self::SendEmail | Self::SendPush | Self::SendSms => &[Delivered, Failed, Timeout],
            Self::WaitEvent => &[Received, Timeout],
            Self::Condition => &[True, False],
            Self::AwardPoints => &[Awarded, Failed],
            Self::End => &[],
        }
    }

    /// The output that an edge with this handle leaves by.
    pub fn output(self, handle: &str) -> Option<Output> {
        self.outputs().iter().copied().find(|it| handle.is_empty() || handle.parse() == Ok(*it))
    }

    /// Whether a node of this kind needs an unsubscribe link.
    pub fn is_marketing_email(self, node: &NodeData) -> bool {
        self == Self::SendEmail && !node.transactional
    }

    pub fn channel(self) -> Option<Channel> {
        match self {
            Self::SendEmail => Some(Channel::Email),
            Self::SendPush => Some(Channel::Push),
            Self::SendSms => Some(Channel::Sms),
            _ => None,
        }
    }
}

impl Channel {
    pub const ALL: [Self; 3] = [Self::Email, Self::Push, Self::Sms];

    /// Such as `SMS_FAILED`.
    pub fn receipt_name(self, output: Output) -> String {
        format!("{self}_{output}").to_uppercase()
    }

    pub fn of(channel: pb::Channel) -> Option<Self> {
        Self::ALL.into_iter().find(|ours| pb::Channel::from(*ours) == channel)
    }
}

impl From<Channel> for pb::Channel {
    fn from(channel: Channel) -> Self {
        match channel {
            Channel::Email => Self::Email,
            Channel::Push => Self::Push,
            Channel::Sms => Self::Sms,
        }
    }
}

impl Chart {
    pub fn read(graph: &pb::Graph) -> Self {
        let (mut stations, mut data) = (BTreeMap::new(), BTreeMap::new());
        for node in &graph.nodes {
            let Ok(kind) = node.r#type.parse::<Kind>() else { continue };
            let settings = node.data.clone().unwrap_or_default();
            let duration = match (settings.duration, kind) {
                (Some(given), _) => SignedDuration::from_secs(given.seconds),
                (None, _) if kind.channel().is_some() => DEFAULT_RECEIPT_TIMEOUT,
                (None, _) => SignedDuration::ZERO,
            };
            stations.insert(node.id.clone(), Station { kind, duration, next: BTreeMap::new() });
            data.insert(node.id.clone(), settings);
        }
        for edge in graph.edges.iter().filter(|edge| data.contains_key(&edge.target)) {
            if let Some(source) = stations.get_mut(&edge.source)
                && let Some(output) = source.kind.output(&edge.source_handle)
            {
                source.next.insert(output, edge.target.clone());
            }
        }
        let trigger = stations.iter().find(|(_, station)| station.kind == Kind::Trigger);
        Self { trigger: trigger.map(|(id, _)| id.clone()).unwrap_or_default(), stations, data }
    }

    /// Of a node that it has.
    pub fn node(&self, id: &str) -> (Kind, &NodeData) {
        (self.stations[id].kind, &self.data[id])
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&str, Kind, &NodeData)> {
        self.stations.iter().map(|(id, station)| (id.as_str(), station.kind, &self.data[id]))
    }

    /// The names of the events that its nodes of one kind are for.
    pub fn events_of(&self, wanted: Kind) -> impl Iterator<Item = &str> {
        self.nodes().filter(move |(_, kind, _)| *kind == wanted).map(|(.., data)| &*data.event)
    }

    /// What follows on sending a node's message at `now`.
    pub fn sent(&self, node_id: &str, message_id: String, now: Timestamp) -> Outcome {
        let until = now.checked_add(self.stations[node_id].duration).unwrap_or(Timestamp::MAX);
        Outcome::Sent { message_id, until }
    }

    /// The outcome of a condition.
    pub fn test(&self, node_id: &str, event: &Fields, person: &Person) -> Outcome {
        let facts = Facts { event, member: &person.fields() };
        let passes = self.data[node_id].condition.as_ref().is_some_and(|test| facts.pass(test));
        Outcome::take(if passes { Output::True } else { Output::False })
    }

    pub fn is_once(&self) -> bool {
        self.data[&self.trigger].once
    }

    /// The entry key of the run that an event would start, if it would.
    pub fn entry_key_of(&self, event: &Event) -> Option<String> {
        let trigger = &self.data[&self.trigger];
        let key = || event.fields.get(&trigger.entry_key).cloned().unwrap_or_default();
        accepts(trigger, event).then(key)
    }

    /// What a run is to hear of an event, if it wants it: as a receipt for its message, or for a
    /// wait that it can still come to.
    pub fn news_for(&self, run: &Live, event: &Event, position: Position) -> Option<News> {
        let receipt = event.receipt().map(|(_, receipt)| receipt);
        let receipt = receipt.filter(|receipt| receipt.run_id() == run.id);

        let key = &self.data[&self.trigger].entry_key;
        let is_about_another = event.fields.get(key).is_some_and(|value| *value != run.entry_key);
        let mut waits = Vec::new();
        if !is_about_another && event.at >= run.triggered_at {
            let ahead = self.reachable_from(&run.node_id).into_iter();
            let takes_it = |id: &&str| matches!(self.node(id), (Kind::WaitEvent, data) if accepts(data, event));
            waits.extend(ahead.filter(takes_it).map(str::to_owned));
            waits.sort();
        }
        (receipt.is_some() || !waits.is_empty()).then(|| News {
            position,
            at: event.at,
            receipt,
            capacity: Some(self.count_max_visits(&waits)),
            waits,
            fields: event.fields.clone(),
        })
    }

    /// An upper bound on the total number of visits that one run makes to `node_ids`.
    fn count_max_visits(&self, node_ids: &[String]) -> usize {
        let is_in_cycle = |id: &String| {
            let mut successors = self.stations[id].next.values();
            successors.any(|successor| self.reachable_from(successor).contains(&id.as_str()))
        };
        if node_ids.iter().any(is_in_cycle) { MAX_STEPS } else { node_ids.len() }
    }

    /// That node too.
    pub(crate) fn reachable_from<'a>(&'a self, id: &'a str) -> Vec<&'a str> {
        let links = self.links();
        let mut search = Dfs::new(&links, id);
        std::iter::from_fn(|| search.next(&links)).collect()
    }

    pub(crate) fn links(&self) -> DiGraphMap<&str, ()> {
        let stations = self.stations.iter();
        stations.flat_map(|(id, from)| from.next.values().map(move |to| (&**id, &**to))).collect()
    }
}

fn accepts(node: &NodeData, event: &Event) -> bool {
    let facts = Facts { event: &event.fields, member: &Default::default() };
    let filter = node.condition.as_ref().filter(|test| !test.field.is_empty());
    node.event == event.name && filter.is_none_or(|test| facts.pass(test))
}
