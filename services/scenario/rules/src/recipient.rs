use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Channel, Chart, Event, Position, Run, Walk};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// Ends any circle in which scenarios set each other off.
const MAX_ENTRIES_A_DAY: usize = 50;
const MAX_LIVE_RUNS: usize = 100;
const MAX_RECENT_EVENTS: usize = 20;

/// All that scenarios must remember of one customer. It grows only by the id of each scenario
/// that they enter.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipient {
    /// The last event that has had its chance to start runs.
    pub routed: Position,
    pub live: Vec<Live>,
    pub suppressions: BTreeMap<Channel, Suppression>,
    /// The address digests of the opt-outs that were recorded together with each suppression.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub opt_out_digests: BTreeMap<Channel, BTreeSet<String>>,
    /// The secret in its unsubscribe links.
    pub token: Option<String>,
    /// When it was sent marketing lately, oldest first.
    pub(crate) marketed_at: Vec<Timestamp>,
    /// Each scenario that it has ever entered, with the times of the last day's entries.
    entries: BTreeMap<String, Vec<Timestamp>>,
    /// Events that some scenario waits for. They may have overtaken its trigger on another topic.
    recent: Vec<(Position, Event)>,
}

/// A run that has not ended.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Live {
    pub id: String,
    pub scenario_id: String,
    pub version: u32,
    pub entry_key: String,
    /// Where it was last known to be.
    pub node_id: String,
    pub trigger: Position,
    pub triggered_at: Timestamp,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Suppression {
    pub only_marketing: bool,
    pub since: Timestamp,
}

impl Recipient {
    /// Returns the reason code if the customer's suppression, or the `opt_out` of the message's
    /// address, applies to the message.
    pub fn find_rejection_reason(
        &self,
        channel: Channel,
        opt_out: Option<&Suppression>,
        is_transactional: bool,
    ) -> Option<&'static str> {
        let suppressions = self.suppressions.get(&channel).into_iter().chain(opt_out);
        match suppressions.min_by_key(|suppression| suppression.only_marketing)?.only_marketing {
            true => (!is_transactional).then_some("UNSUBSCRIBED"),
            false => Some("SUPPRESSED"),
        }
    }

    /// The live run that keeps `run` out, if any.
    pub fn rival_of(&self, run: &Live) -> Option<&Live> {
        self.live
            .iter()
            .find(|it| it.scenario_id == run.scenario_id && it.entry_key == run.entry_key)
    }

    /// Whether the run begins. An error is a limit, which people should hear of.
    pub fn enter(&mut self, run: &Live, chart: &Chart, now: Timestamp) -> Result<bool, String> {
        let has_entered = self.entries.contains_key(&run.scenario_id);
        if self.rival_of(run).is_some() || (chart.is_once() && has_entered) {
            return Ok(false);
        }
        if self.live.len() >= MAX_LIVE_RUNS {
            return Err(format!("a customer can have {MAX_LIVE_RUNS} live runs"));
        }
        self.entries
            .values_mut()
            .for_each(|times| times.retain(|at| now.duration_since(*at) < DAY));
        let entries = self.entries.entry(run.scenario_id.clone()).or_default();
        if entries.len() >= MAX_ENTRIES_A_DAY {
            return Err(format!("a customer can enter a scenario {MAX_ENTRIES_A_DAY} times a day"));
        }
        entries.push(now);
        self.live.push(run.clone());
        Ok(true)
    }

    /// Keeps [`Recipient::live`] true to a run that has changed.
    pub fn follow(&mut self, run: &Run) {
        self.live.retain(|live| run.is_live() || live.id != run.id);
        let live = self.live.iter_mut().find(|live| live.id == run.id);
        if let Some((live, step)) = live.zip(run.steps.last()) {
            live.node_id.clone_from(&step.node_id);
        }
    }

    /// An event that was routed before must still start nothing.
    pub fn after_erasure(&self) -> Self {
        Self { routed: self.routed, ..Self::default() }
    }

    pub fn remember(&mut self, position: Position, event: &Event) {
        self.recent.retain(|(_, old)| event.at.duration_since(old.at) < 7 * DAY);
        self.recent.push((position, event.clone()));
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT_EVENTS));
    }

    /// The beginning of a run, with the events that happened after its trigger but came before it.
    pub fn begin(&self, run: &Live, chart: &Chart, trigger: &Event, now: Timestamp) -> Walk {
        let mut walk = Walk::new(run.id.clone(), chart, trigger.fields.clone(), now);
        let early = self.recent.iter().filter(|(at, it)| *at < run.trigger && it.at > trigger.at);
        early
            .filter_map(|(at, event)| chart.news_for(run, event, *at))
            .for_each(|it| walk.keep(it));
        walk
    }
}
