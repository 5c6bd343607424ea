//! A run on virtual time, which sends and stores nothing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proto::{loyalty::MemberState, scenario as pb};

use crate::{
    Chart, Ending, Event, Kind, Live, Next, Outcome, Output, Person, Policy, Position, Receipt,
    Recipient, Run, TemplateExecutor, Walk, catalogue,
};

const MESSAGES_SHOWN: usize = 20;

pub struct DryRun<'a> {
    pub chart: &'a Chart,
    pub policy: &'a Policy,
    pub person: Person,
    pub recipient: Recipient,
    /// What stands for the unsubscribe link.
    pub link: &'a str,
    /// What becomes of a node's message, if it is not delivered.
    pub receipts: BTreeMap<String, Output>,
    pub executor: TemplateExecutor<'a>,
}

impl DryRun<'_> {
    /// The run that `trigger` starts, if `later` follow it, and the messages that it sends.
    pub fn play(mut self, trigger: Event, mut later: Vec<Event>) -> pb::DryRunResponse {
        let (mut now, mut messages) = (trigger.at, Vec::new());
        let entry_key = self.chart.entry_key_of(&trigger);
        let live = Live {
            id: "dry".to_owned(),
            entry_key: entry_key.clone().unwrap_or_default(),
            node_id: self.chart.trigger.clone(),
            triggered_at: now,
            ..Live::default()
        };
        let mut run = Run::begun(&live, &trigger, now);
        if entry_key.is_none() {
            let why = "the event does not pass the trigger's condition".to_owned();
            run.ending = Some((now, Ending::Stopped(why)));
            return pb::DryRunResponse { run: Some(run.into()), messages };
        }
        let mut walk = Walk::new(live.id.clone(), self.chart, trigger.fields, now);

        later.sort_by_key(|event| event.at);
        let mut later = later.into_iter().peekable();
        let mut positions = (1..).map(|number| Position(0, number));
        let mut tell = |walk: &mut Walk, event: Event| {
            let news = positions.next().and_then(|at| self.chart.news_for(&live, &event, at));
            news.into_iter().for_each(|news| walk.hear(news));
        };
        loop {
            match walk.advance(now) {
                Next::End => break,
                Next::CatchUp => walk.settle(Outcome::CaughtUp, now),
                Next::Wait(until) => match later.next_if(|event| event.at <= until) {
                    Some(event) => {
                        now = now.max(event.at);
                        tell(&mut walk, event);
                    }
                    None => now = until,
                },
                Next::Act(kind) => {
                    let (outcome, caused) = self.act(kind, &walk, now, &mut messages);
                    walk.settle(outcome, now);
                    caused.into_iter().for_each(|event| tell(&mut walk, event));
                }
            }
        }
        run.record(walk.take_progress());
        messages.truncate(MESSAGES_SHOWN);
        pb::DryRunResponse { run: Some(run.into()), messages }
    }

    /// The outcome, and the event that follows it.
    fn act(
        &mut self,
        kind: Kind,
        walk: &Walk,
        now: Timestamp,
        messages: &mut Vec<pb::OutboundMessage>,
    ) -> (Outcome, Option<Event>) {
        let node_id = walk.node_id();
        let Some(channel) = kind.channel() else {
            return match kind {
                Kind::AwardPoints => self.award(self.chart.node(node_id).1.points, now),
                _ => (self.chart.test(node_id, &walk.fields, &self.person), None),
            };
        };
        let (node, to) = ((self.chart, node_id), (&self.person, &mut self.recipient));
        let message =
            match self.policy.release(node, to, &walk.fields, self.link, now, self.executor) {
                Ok(released) => released,
                Err(outcome) => return (outcome, None),
            };
        let output = self.receipts.get(node_id).copied().unwrap_or(Output::Delivered);
        let receipt = Receipt { message_id: walk.effect_id(), output, reason: String::new() };
        let receipt = Event::of_receipt(channel, &message.customer_id, receipt, now);
        messages.push(pb::OutboundMessage { id: walk.effect_id(), ..message });
        (self.chart.sent(node_id, walk.effect_id(), now), Some(receipt))
    }

    fn award(&mut self, points: i64, at: Timestamp) -> (Outcome, Option<Event>) {
        let Some(member) = &mut self.person.member else {
            return (Outcome::fail("MEMBER_NOT_FOUND"), None);
        };
        if member.status.as_ref().is_some_and(|status| status.state() == MemberState::Expired) {
            return (Outcome::fail("MEMBER_EXPIRED"), None);
        }
        let balance = member.balance.get_or_insert_default();
        balance.points += points;
        let fields = [("points", points), ("balance", balance.points)];
        let adjusted = Event {
            id: String::new(),
            name: catalogue::POINTS_ADJUSTED.to_owned(),
            customer_id: member.customer_id.clone(),
            at,
            fields: fields.map(|(name, value)| (name.to_owned(), value.to_string())).into(),
            trace: None,
        };
        (Outcome::take(Output::Awarded), Some(adjusted))
    }
}
