//! One run's way through a chart. Whoever drives it does what [`Walk::advance`] asks for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Chart, Ending, Fields, Kind, Output, Position, Progress, Step, chart::Station};

pub(crate) const MAX_STEPS: usize = 500;
/// The buffer capacity for a signal without [`News::capacity`]. Recorded histories depend on it.
const LEGACY_CAPACITY: usize = 10;
/// Keeps the continue-as-new input below Temporal's payload limit of 2 MiB.
const MAX_BUFFER_BYTES: usize = 1_536 * 1_024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Walk {
    pub run_id: String,
    /// The trigger's, under those of each event that a wait has received.
    pub fields: Fields,
    stations: BTreeMap<String, Station>,
    /// The step that the run is at, and how many came before it.
    step: Step,
    number: usize,
    /// Those of them that are not known to be stored.
    unsaved: Vec<Step>,
    kept: Vec<News>,
    receipt: Option<(Timestamp, Receipt)>,
    heard: Position,
    ending: Option<(Timestamp, Ending)>,
}

/// An event, as one run is to hear it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    pub position: Position,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// The nodes that would receive it.
    pub waits: Vec<String>,
    pub fields: Fields,
    /// An upper bound on the number of events that the nodes in `waits` can consume in one run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<usize>,
}

impl News {
    /// An upper bound on the length of its JSON, in which escaping at most doubles a string.
    fn estimate_bytes(&self) -> usize {
        let strings = self.waits.iter().chain(self.fields.keys()).chain(self.fields.values());
        160 + strings.map(|text| 2 * text.len() + 4).sum::<usize>()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub message_id: String,
    pub output: Output,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Carry the node out, and give [`Walk::settle`] the outcome.
    Act(Kind),
    /// Its time is up. Let it hear all that happened until then, and settle [`Outcome::CaughtUp`].
    CatchUp,
    /// Come back then, or once [`Walk::can_go_on`].
    Wait(Timestamp),
    End,
}

/// What came of a send, a condition or an award.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Take {
        output: Output,
        reason: String,
    },
    Sent {
        message_id: String,
        until: Timestamp,
    },
    NotBefore {
        at: Timestamp,
        reason: String,
    },
    CaughtUp,
    /// The run has been cancelled or erased.
    Gone,
}

impl Outcome {
    pub fn take(output: Output) -> Self {
        Self::Take { output, reason: String::new() }
    }

    pub fn fail(reason: &str) -> Self {
        Self::Take { output: Output::Failed, reason: reason.to_owned() }
    }
}

impl Receipt {
    pub fn run_id(&self) -> &str {
        self.message_id.rsplit_once('-').unwrap_or_default().0
    }
}

impl Walk {
    pub fn new(run_id: String, chart: &Chart, fields: Fields, now: Timestamp) -> Self {
        Self {
            run_id,
            fields,
            stations: chart.stations.clone(),
            step: Step { node_id: chart.trigger.clone(), entered_at: now, ..Step::default() },
            number: 0,
            unsaved: Vec::new(),
            kept: Vec::new(),
            receipt: None,
            heard: Position::default(),
            ending: None,
        }
    }

    pub fn node_id(&self) -> &str {
        &self.step.node_id
    }

    /// Names what this step does, such as its message, in every attempt.
    pub fn effect_id(&self) -> String {
        Self::effect_id_of(&self.run_id, self.number)
    }

    /// That of the step with `number` steps before it.
    pub fn effect_id_of(run_id: &str, number: usize) -> String {
        format!("{run_id}-{number}")
    }

    /// News comes in order, and may come again.
    pub fn hear(&mut self, mut news: News) {
        if news.position <= self.heard {
            return;
        }
        self.heard = news.position;
        if let Some(receipt) = news.receipt.take().filter(|it| it.message_id == self.effect_id()) {
            self.receipt.get_or_insert((news.at, receipt));
        }
        self.keep(news);
    }

    /// Buffers an event until the run reaches a wait for it. The event is omitted only if the
    /// events before it already cover every remaining visit to its waits.
    pub fn keep(&mut self, news: News) {
        if news.waits.is_empty() {
            return;
        }
        let same_waits = self.kept.iter().filter(|kept| kept.waits == news.waits);
        let Some(capacity) = news.capacity else {
            if same_waits.count() < LEGACY_CAPACITY {
                self.kept.push(news);
            }
            return;
        };
        // A buffered event with a later timestamp can miss a deadline that `news` meets.
        let timestamp = news.at.max(self.step.entered_at);
        let preceding_count = same_waits.filter(|kept| kept.at <= timestamp).count();
        if preceding_count >= capacity.min(MAX_STEPS - self.number) {
            return;
        }
        let buffer_bytes: usize = self.kept.iter().chain([&news]).map(News::estimate_bytes).sum();
        if buffer_bytes > MAX_BUFFER_BYTES {
            let reason = format!("its buffered events exceed {MAX_BUFFER_BYTES} bytes");
            return self.end(Ending::Stopped(reason), timestamp);
        }
        self.kept.push(news);
    }

    /// Whether a wait has been cut short.
    pub fn can_go_on(&self) -> bool {
        self.ending.is_some() || self.awaited_event().is_some() || self.awaited_receipt().is_some()
    }

    pub fn cancel(&mut self, now: Timestamp) {
        self.end(Ending::Cancelled, now);
    }

    /// Goes as far as it can by itself.
    pub fn advance(&mut self, now: Timestamp) -> Next {
        while self.ending.is_none() {
            let Station { kind, duration, .. } = self.stations[&self.step.node_id];
            if matches!(kind, Kind::Delay | Kind::WaitEvent) {
                let until = self.step.entered_at.checked_add(duration);
                self.step.until = Some(until.unwrap_or(Timestamp::MAX));
            }
            if let Some(place) = self.awaited_event() {
                let event = self.kept.remove(place);
                self.fields.extend(event.fields);
                self.leave(Output::Received, String::new(), now);
            } else if let Some(Receipt { output, reason, .. }) = self.awaited_receipt().cloned() {
                self.leave(output, reason, now);
            } else if let Some(until) = self.step.until.filter(|until| now < *until) {
                return Next::Wait(until);
            } else {
                match kind {
                    Kind::Trigger | Kind::Delay => self.leave(Output::Next, String::new(), now),
                    Kind::End => self.end(Ending::Completed, now),
                    _ if kind == Kind::WaitEvent || self.is_sent() => return Next::CatchUp,
                    _ => return Next::Act(kind),
                }
            }
        }
        Next::End
    }

    pub fn settle(&mut self, outcome: Outcome, now: Timestamp) {
        self.step.stay(&outcome);
        match outcome {
            Outcome::Take { output, reason } => self.leave(output, reason, now),
            Outcome::Gone => self.cancel(now),
            Outcome::CaughtUp if !self.can_go_on() => {
                self.leave(Output::Timeout, String::new(), now)
            }
            Outcome::CaughtUp | Outcome::Sent { .. } | Outcome::NotBefore { .. } => {}
        }
    }

    pub fn has_unsaved_steps(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// For storing. The steps before the present one are given once.
    pub fn take_progress(&mut self) -> Progress {
        let mut steps = std::mem::take(&mut self.unsaved);
        let after = self.number - steps.len();
        steps.push(self.step.clone());
        Progress { after, steps, ending: self.ending.clone() }
    }

    /// News can reach a workflow before a timer that ran out earlier, so its own time decides.
    fn is_in_time(&self, at: Timestamp) -> bool {
        self.step.until.is_some_and(|until| at <= until)
    }

    fn awaited_event(&self) -> Option<usize> {
        let is_awaited =
            |it: &News| it.waits.contains(&self.step.node_id) && self.is_in_time(it.at);
        self.kept.iter().position(is_awaited)
    }

    fn awaited_receipt(&self) -> Option<&Receipt> {
        let (at, receipt) = self.receipt.as_ref()?;
        (self.is_sent() && self.is_in_time(*at)).then_some(receipt)
    }

    fn is_sent(&self) -> bool {
        !self.step.message_id.is_empty()
    }

    fn leave(&mut self, output: Output, reason: String, now: Timestamp) {
        (self.step.left, self.step.reason) = (Some((now, output)), reason);
        (self.step.until, self.receipt) = (None, None);
        let Some(node_id) = self.stations[&self.step.node_id].next.get(&output).cloned() else {
            return self.end(Ending::Completed, now);
        };
        if self.number + 1 == MAX_STEPS {
            return self.end(Ending::Stopped(format!("a run can take {MAX_STEPS} steps")), now);
        }
        let next = Step { node_id, entered_at: now, ..Step::default() };
        self.unsaved.push(std::mem::replace(&mut self.step, next));
        self.number += 1;
    }

    fn end(&mut self, ending: Ending, now: Timestamp) {
        self.ending.get_or_insert((now, ending));
    }
}
