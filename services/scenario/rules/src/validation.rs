//! What a graph must be like: to be saved, and to be activated.

use std::collections::{BTreeSet, HashSet};

use jiff::SignedDuration;
use petgraph::algo::tarjan_scc;
use proto::{
    error::invalid,
    input,
    scenario::{Condition, FieldKind, Graph, NodeData, Problem},
};
use strum::VariantNames;
use tonic::Status;

use crate::{
    Chart, Facts, Fields, Kind, Letter, Output, Person, TemplateExecutor, TemplateJob, catalogue,
    condition::{self, Operator},
    templates,
};

const MAX_NODES: usize = 100;
const MAX_EDGES: usize = 3 * MAX_NODES;
const MAX_TEXT_BYTES: usize = 1_024 * 1_024;
const MAX_DURATION: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_AWARD: i64 = 1_000_000;

/// The limits that even a draft keeps to. An error names a field under `path`.
pub fn check_size(path: &str, graph: &Graph) -> Result<(), Status> {
    let (nodes, edges) = (format!("{path}.nodes"), format!("{path}.edges"));
    for (list, count, most) in
        [(&nodes, graph.nodes.len(), MAX_NODES), (&edges, graph.edges.len(), MAX_EDGES)]
    {
        if count > most {
            return Err(invalid(list, format!("has {count} items, and the limit is {most}")));
        }
    }
    let (mut ids, mut text_bytes) = (HashSet::new(), 0);
    for (place, node) in graph.nodes.iter().enumerate() {
        let at = |field: &str| format!("{nodes}[{place}].{field}");
        input::required_line(&at("id"), &node.id, 64)?;
        if !ids.insert(&node.id) {
            return Err(invalid(&at("id"), "is that of an earlier node"));
        }
        if node.r#type.parse::<Kind>().is_err() {
            let problem = format!("must be one of {}", Kind::VARIANTS.join(", "));
            return Err(invalid(&at("type"), problem));
        }
        if node.position.is_some_and(|at| !at.x.is_finite() || !at.y.is_finite()) {
            return Err(invalid(&at("position"), "must be finite"));
        }
        let data = node.data.clone().unwrap_or_default();
        let test = data.condition.unwrap_or_default();
        for (field, text, most) in [
            ("label", &data.label, 128),
            ("event", &data.event, 128),
            ("entry_key", &data.entry_key, 128),
            ("condition.field", &test.field, 128),
            ("condition.operator", &test.operator, 128),
            ("condition.value", &test.value, 256),
            ("subject", &data.subject, 1_024),
            ("body", &data.body, 16 * 1_024),
            ("html", &data.html, 128 * 1_024),
        ] {
            input::text(&at(&format!("data.{field}")), text, most)?;
            text_bytes += text.len();
        }
        let is_whole =
            |it: prost_types::Duration| it.nanos == 0 && i32::try_from(it.seconds).is_ok();
        if !data.duration.is_none_or(is_whole) {
            return Err(invalid(&at("data.duration"), "must be whole seconds, up to 400 days"));
        }
    }
    if text_bytes > MAX_TEXT_BYTES {
        return Err(invalid(&nodes, "have more than 1 MiB of text together"));
    }
    for (place, edge) in graph.edges.iter().enumerate() {
        [&edge.id, &edge.source, &edge.source_handle, &edge.target, &edge.target_handle]
            .into_iter()
            .try_for_each(|text| input::line(&format!("{edges}[{place}]"), text, 256))?;
    }
    Ok(())
}

/// All that stops the activation of a graph which [`check_size`] has passed.
pub fn problems(graph: &Graph, executor: TemplateExecutor) -> Vec<Problem> {
    let chart = Chart::read(graph);
    let mut review = Review { chart: &chart, executor, problems: Vec::new() };
    review.check_trigger();
    review.check_edges(graph);
    review.check_loops();
    for (id, kind, data) in chart.nodes() {
        for problem in review.check_settings(id, kind, data) {
            review.add(id, problem);
        }
    }
    review.problems
}

struct Review<'a> {
    chart: &'a Chart,
    executor: TemplateExecutor<'a>,
    problems: Vec<Problem>,
}

impl Review<'_> {
    fn add(&mut self, node_id: &str, message: impl Into<String>) {
        self.problems.push(Problem { node_id: node_id.to_owned(), message: message.into() });
    }

    fn check_trigger(&mut self) {
        let chart = self.chart;
        let triggers: Vec<_> =
            chart.nodes().filter(|(_, kind, _)| *kind == Kind::Trigger).collect();
        let [(trigger, _, data)] = triggers[..] else {
            if triggers.is_empty() {
                self.add("", "a scenario needs a trigger");
            }
            return triggers.iter().for_each(|it| self.add(it.0, "there can be only one trigger"));
        };
        if chart.stations[trigger].next.is_empty() {
            self.add(trigger, "the trigger leads nowhere");
        }
        let reachable = chart.reachable_from(trigger);
        for (id, ..) in chart.nodes().filter(|(id, ..)| !reachable.contains(id)) {
            self.add(id, "no path from the trigger leads here");
        }
        if data.event == catalogue::POINTS_ADJUSTED {
            for (id, ..) in chart.nodes().filter(|(_, kind, _)| *kind == Kind::AwardPoints) {
                self.add(id, "these points are a POINTS_ADJUSTED, so the scenario triggers itself");
            }
        }
    }

    fn check_edges(&mut self, graph: &Graph) {
        let mut taken = BTreeSet::new();
        for edge in &graph.edges {
            let [source, target] = [&edge.source, &edge.target]
                .map(|id| self.chart.stations.get(id).map(|station| station.kind));
            let (Some(source), Some(target)) = (source, target) else {
                let ends = [(source, &edge.source), (target, &edge.target)];
                let end = ends.iter().find(|(kind, _)| kind.is_some()).map_or("", |(_, id)| id);
                self.add(end, format!("the edge {:?} is joined to no node at one end", edge.id));
                continue;
            };
            match source.output(&edge.source_handle) {
                None => {
                    self.add(&edge.source, format!("it has no output {:?}", edge.source_handle))
                }
                Some(output) if !taken.insert((&edge.source, output)) => {
                    self.add(&edge.source, format!("more than one edge leaves by {output}"));
                }
                Some(_) => {}
            }
            if target == Kind::Trigger {
                self.add(&edge.source, "an edge leads from here back to the trigger");
            }
        }
    }

    fn check_loops(&mut self) {
        let chart = self.chart;
        let mut restless = chart.links();
        for (id, kind, data) in chart.nodes() {
            if kind == Kind::Delay || (kind == Kind::WaitEvent && !self.causes(&data.event)) {
                restless.remove_node(id);
            }
        }
        for circle in tarjan_scc(&restless) {
            if circle.len() > 1 || restless.contains_edge(circle[0], circle[0]) {
                let problem = "it is in a loop with no delay, and no wait for an outside event";
                circle.iter().for_each(|id| self.add(id, problem));
            }
        }
    }

    /// Whether the scenario's own nodes bring this event about.
    fn causes(&self, event: &str) -> bool {
        self.chart.nodes().any(|(_, kind, _)| match kind.channel() {
            Some(channel) => [Output::Delivered, Output::Failed]
                .iter()
                .any(|output| channel.receipt_name(*output) == event),
            None => kind == Kind::AwardPoints && event == catalogue::POINTS_ADJUSTED,
        })
    }

    fn check_settings(&self, id: &str, kind: Kind, data: &NodeData) -> Vec<String> {
        let own = match kind {
            Kind::Trigger | Kind::WaitEvent => check_event(kind, data),
            Kind::Condition => {
                check_condition(&data.condition.clone().unwrap_or_default(), &self.fields_at(id))
            }
            Kind::SendEmail | Kind::SendPush | Kind::SendSms => {
                check_templates(kind, data, &self.fields_at(id), self.executor)
            }
            Kind::AwardPoints if !(1..=MAX_AWARD).contains(&data.points) => {
                Err("it must award from 1 to 1,000,000 points".to_owned())
            }
            Kind::AwardPoints | Kind::Delay | Kind::End => Ok(()),
        };
        let waits = kind == Kind::Delay || kind.outputs().contains(&Output::Timeout);
        let lasts = self.chart.stations[id].duration;
        let what = if kind == Kind::Delay { "duration" } else { "timeout" };
        let timing = (waits && !(lasts.is_positive() && lasts <= MAX_DURATION))
            .then(|| format!("its {what} must be from a second to 400 days"));
        own.err().into_iter().chain(timing).collect()
    }

    /// Those of the member, of the trigger's event, and of what a wait before the node receives.
    fn fields_at(&self, id: &str) -> Vec<String> {
        let chart = self.chart;
        let sources = chart.nodes().filter(|(source, kind, _)| match kind {
            Kind::Trigger => true,
            Kind::WaitEvent => (chart.stations[*source].next.get(&Output::Received))
                .is_some_and(|next| chart.reachable_from(next).contains(&id)),
            _ => false,
        });
        let of_events: BTreeSet<_> =
            sources.flat_map(|(.., data)| fields_of(&data.event)).collect();
        let of_member = Person::known().map(|field| format!("member.{}", field.name));
        of_events.into_iter().chain(of_member).collect()
    }
}

fn fields_of(event: &str) -> Vec<String> {
    let fields = catalogue::find(event).into_iter().flat_map(|event| &event.fields);
    fields.map(|field| format!("event.{}", field.name)).collect()
}

fn check_event(kind: Kind, data: &NodeData) -> Result<(), String> {
    let NodeData { event, entry_key, .. } = data;
    if catalogue::find(event).is_none() {
        return Err("it needs an event from the catalogue".to_owned());
    }
    if kind == Kind::Trigger
        && !entry_key.is_empty()
        && catalogue::kind_of(event, entry_key).is_none()
    {
        return Err(format!("its entry key {entry_key:?} is no field of {event}"));
    }
    let filter = data.condition.as_ref().filter(|test| !test.field.is_empty());
    filter.map_or(Ok(()), |test| check_condition(test, &fields_of(event)))
}

fn check_condition(test: &Condition, fields: &[String]) -> Result<(), String> {
    let Condition { field, operator, value } = test;
    let kind = condition::kind_of(field).filter(|_| fields.contains(field));
    let kind = kind.ok_or_else(|| format!("it must test one of [{}]", fields.join(", ")))?;
    match operator.parse() {
        Err(_) => {
            return Err(format!("its operator must be one of {}", Operator::VARIANTS.join(" ")));
        }
        Ok(Operator::Equal | Operator::Unequal) => {}
        Ok(_) if condition::is_number(kind) => {}
        Ok(_) => return Err(format!("{field} is no number, so it can only be == or !=")),
    }
    let parsed = catalogue::parse(kind, value);
    parsed.map(drop).map_err(|wanted| format!("{field} can be compared only with {wanted}"))
}

fn check_templates(
    kind: Kind,
    data: &NodeData,
    fields: &[String],
    executor: TemplateExecutor,
) -> Result<(), String> {
    for (name, source) in templates::parts(kind, data) {
        if source.trim().is_empty() && (name == "body" || kind == Kind::SendEmail) {
            return Err(format!("it needs a {name}"));
        }
        executor(&TemplateJob::Check { source: source.to_owned(), fields: fields.to_vec() })
            .map_err(|error| format!("its {name} {error}"))?;
    }
    // A trial render detects type errors and exceeded resource limits.
    let [event, member] = ["event.", "member."].map(|owner| -> Fields {
        let sample = |field: &String| {
            let is_flag = condition::kind_of(field) == Some(FieldKind::Boolean);
            Some((field.strip_prefix(owner)?.to_owned(), if is_flag { "true" } else { "1" }.into()))
        };
        fields.iter().filter_map(sample).collect()
    });
    let trial = Letter::write(kind, data, Facts { event: &event, member: &member }, "", executor);
    trial.map(drop).map_err(|error| format!("its template fails: {error}"))
}
