//! Saving, activating and pausing.

use jiff::Timestamp;
use proto::{
    error::{DOMAIN, about, invalid, status},
    input,
    json::Json,
    paging::Page,
    scenario::{self as pb, Graph, Problem, ScenarioState},
    time,
};
use scenario_rules::{Chart, Kind, validation};
use store::json;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::{Api, Reply, not_found};
use crate::{
    follower::{self, Sink, ToScenarios},
    loyalty_events,
    storage::{Definition, Directory, RunFilter},
};

const MAX_SCENARIOS: usize = 1_000;
const READY_MADE: [&str; 3] = [
    include_str!("../../ready-made/gold-member.json"),
    include_str!("../../ready-made/first-purchase.json"),
    include_str!("../../ready-made/abandoned-cart.json"),
];

impl Api {
    pub(super) async fn save_scenario(
        &self,
        request: pb::SaveScenarioRequest,
    ) -> Reply<pb::SaveScenarioResponse> {
        let pb::Scenario { id, name, graph, etag, .. } = request.scenario.unwrap_or_default();
        check_id("scenario.id", &id)?;
        input::required_line("scenario.name", &name, 128)?;
        let graph = graph.unwrap_or_default();
        let problems = self.problems("scenario.graph", &graph).await?;
        loop {
            let directory = self.storage.directory().await?;
            let mut definition = match directory.get(&id) {
                Some(old) if old.etag == etag => old.clone(),
                // A repeat of a call whose reply was lost.
                Some(old) if old.name == name && self.graph(&id, 0).await? == graph => {
                    let scenario = present(&id, old, Some(graph));
                    return Ok(pb::SaveScenarioResponse { scenario, problems });
                }
                Some(_) => return Err(changed("scenario.etag")),
                None if etag.is_empty() => successor(&directory, &id)?,
                None => return Err(not_found("scenario.id", "scenario")),
            };
            definition.name.clone_from(&name);
            definition.has_changes =
                definition.version > 0 && self.graph(&id, definition.version).await? != graph;
            let mut edit = directory.edit(&id);
            edit.put_graph(0, graph.clone(), String::new());
            if self.storage.define(edit, &mut definition).await? {
                let scenario = present(&id, &definition, Some(graph));
                return Ok(pb::SaveScenarioResponse { scenario, problems });
            }
        }
    }

    pub(super) async fn get_scenario(
        &self,
        pb::GetScenarioRequest { scenario_id: id, version }: pb::GetScenarioRequest,
    ) -> Reply<pb::GetScenarioResponse> {
        // Before the graph: an etag that is too old fails a save, and one that is too new loses work.
        let definition = find(&*self.storage.directory().await?, &id, "")?;
        let graph = self.graph(&id, version.try_into().unwrap_or(u32::MAX)).await?;
        Ok(pb::GetScenarioResponse { scenario: present(&id, &definition, Some(graph)) })
    }

    pub(super) async fn list_scenarios(
        &self,
        request: pb::ListScenariosRequest,
    ) -> Reply<pb::ListScenariosResponse> {
        let page = Page::parse("scenarios", request.page_size, &request.page_token)?;
        let directory = self.storage.directory().await?;
        let listed = directory.definitions.iter();
        let listed = listed.filter(|(id, it)| !it.is_deleted && Some(id.as_str()) > page.after());
        let mut scenarios: Vec<_> = listed.filter_map(|(id, it)| present(id, it, None)).collect();
        let next_page_token = page.cut(&mut scenarios, |scenario| scenario.id.clone());
        Ok(pb::ListScenariosResponse { scenarios, next_page_token })
    }

    pub(super) async fn list_ready_made(
        &self,
        _: pb::ListReadyMadeRequest,
    ) -> Reply<pb::ListReadyMadeResponse> {
        let scenarios = READY_MADE.iter().map(|it| json::decode(it).map(|Json(scenario)| scenario));
        Ok(pb::ListReadyMadeResponse { scenarios: scenarios.collect::<Result<_, _>>()? })
    }

    pub(super) async fn validate_graph(
        &self,
        request: pb::ValidateGraphRequest,
    ) -> Reply<pb::ValidateGraphResponse> {
        let problems = self.problems("graph", &request.graph.unwrap_or_default()).await?;
        Ok(pb::ValidateGraphResponse { problems })
    }

    pub(super) async fn activate(
        &self,
        pb::ActivateScenarioRequest { scenario_id: id, etag }: pb::ActivateScenarioRequest,
        caller: String,
    ) -> Reply<pb::ActivateScenarioResponse> {
        loop {
            let directory = self.storage.directory().await?;
            let (mut definition, graph) =
                (find(&directory, &id, &etag)?, self.graph(&id, 0).await?);
            let (chart, mut edit) = (self.valid_chart(&graph).await?, directory.edit(&id));
            if definition.version == 0 || definition.has_changes {
                definition.last_number += 1;
                (definition.version, definition.has_changes) = (definition.last_number, false);
                edit.put_graph(definition.version, graph.clone(), caller.clone());
            }
            let trigger = chart.node(&chart.trigger).1.event.clone();
            if definition.active_since.is_none() || definition.trigger != trigger {
                (definition.trigger, definition.active_since) = (trigger, Some(Timestamp::now()));
            }
            definition.awaited.extend(chart.events_of(Kind::WaitEvent).map(str::to_owned));

            let is_wanted = |name| definition.trigger == name || definition.awaited.contains(name);
            if !ToScenarios.is_open(&directory) && loyalty_events::names().any(is_wanted) {
                edit.put_cursor(ToScenarios::NAME, &follower::cursor_now(&self.peers).await?);
            }
            if self.storage.define(edit, &mut definition).await? {
                let scenario = present(&id, &definition, Some(graph));
                return Ok(pb::ActivateScenarioResponse { scenario });
            }
        }
    }

    pub(super) async fn pause_scenario(
        &self,
        pb::PauseScenarioRequest { scenario_id: id }: pb::PauseScenarioRequest,
    ) -> Reply<pb::PauseScenarioResponse> {
        loop {
            let directory = self.storage.directory().await?;
            let mut definition = Definition { active_since: None, ..find(&directory, &id, "")? };
            let graph = self.graph(&id, 0).await?;
            if self.storage.define(directory.edit(&id), &mut definition).await? {
                let scenario = present(&id, &definition, Some(graph));
                return Ok(pb::PauseScenarioResponse { scenario });
            }
        }
    }

    pub(super) async fn delete_scenario(
        &self,
        pb::DeleteScenarioRequest { scenario_id: id }: pb::DeleteScenarioRequest,
    ) -> Reply<pb::DeleteScenarioResponse> {
        loop {
            let directory = self.storage.directory().await?;
            let Definition { last_number, active_since, .. } = find(&directory, &id, "")?;
            let (live, _) = self
                .storage
                .runs(RunFilter::LiveInScenario(&id), &Page::following(None, 1))
                .await?;
            if active_since.is_some() || !live.is_empty() {
                let message = "pause the scenario, and cancel its runs or let them end, first";
                return Err(status(Code::FailedPrecondition, "SCENARIO_IN_USE", message));
            }
            let mut trace = Definition { last_number, is_deleted: true, ..Default::default() };
            let mut edit = directory.edit(&id);
            edit.put_graph(0, Graph::default(), String::new());
            if self.storage.define(edit, &mut trace).await? {
                self.storage.drop_counts(&id).await?;
                return Ok(pb::DeleteScenarioResponse {});
            }
        }
    }

    /// The error has a violation for each problem.
    pub(super) async fn valid_chart(&self, graph: &Graph) -> Reply<Chart> {
        let problems = self.problems("graph", graph).await?;
        let mut details = ErrorDetails::with_error_info("SCENARIO_INVALID", DOMAIN, []);
        let mut lines = Vec::new();
        // Details travel in a header, whose size clients limit. ValidateGraph tells of them all.
        for Problem { node_id, message } in problems.iter().take(8) {
            let message: String = message.chars().take(120).collect();
            lines.push(format!("{node_id}: {message}").trim_start_matches(": ").to_owned());
            details.add_precondition_failure_violation("NODE", node_id, message);
        }
        match problems.len() {
            0 => Ok(Chart::read(graph)),
            count => {
                let message = format!("the graph has {count} problem(s). {}", lines.join("; "));
                Err(Status::with_error_details(Code::FailedPrecondition, message, details))
            }
        }
    }

    async fn problems(&self, path: &str, graph: &Graph) -> Reply<Vec<Problem>> {
        validation::check_size(path, graph)?;
        let mut problems =
            self.sandbox.run_task(|executor| validation::problems(graph, executor)).await?;
        if self.peers.unsubscribe_link("").is_none() {
            let chart = Chart::read(graph);
            let marketing = chart.nodes().filter(|(_, kind, data)| kind.is_marketing_email(data));
            problems.extend(marketing.map(|(id, ..)| Problem {
                node_id: id.to_owned(),
                message: "its unsubscribe link needs the setting gateway.public_url".to_owned(),
            }));
        }
        Ok(problems)
    }

    async fn graph(&self, id: &str, version: u32) -> Reply<Graph> {
        self.storage.graph(id, version).await?.ok_or_else(|| not_found("version", "version"))
    }
}

pub fn check_id(field: &str, id: &str) -> Reply<()> {
    input::required_line(field, id, 64)?;
    let is_plain = id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_plain.then_some(()).ok_or_else(|| invalid(field, "can have only a-z, 0-9 and dashes"))
}

/// The scenario, if it exists and has the `etag` that the caller gave, if any.
pub fn find(directory: &Directory, id: &str, etag: &str) -> Reply<Definition> {
    check_id("scenario_id", id)?;
    let definition = directory.get(id).ok_or_else(|| not_found("scenario_id", "scenario"))?;
    let is_expected = etag.is_empty() || etag == definition.etag;
    is_expected.then(|| definition.clone()).ok_or_else(|| changed("etag"))
}

/// A new scenario, whose versions follow those of any that had its id.
fn successor(directory: &Directory, id: &str) -> Reply<Definition> {
    if directory.definitions.values().filter(|it| !it.is_deleted).count() >= MAX_SCENARIOS {
        let message = format!("there can be {MAX_SCENARIOS} scenarios: delete one");
        return Err(status(Code::FailedPrecondition, "TOO_MANY_SCENARIOS", message));
    }
    let last_number = directory.definitions.get(id).map_or(0, |old| old.last_number);
    Ok(Definition { last_number, ..Default::default() })
}

fn changed(field: &str) -> Status {
    let problem = "a scenario has this id and another etag: read it again, or take another id";
    about(field, Code::Aborted, "ETAG_MISMATCH", problem)
}

fn present(id: &str, definition: &Definition, graph: Option<Graph>) -> Option<pb::Scenario> {
    let state = match definition.active_since {
        Some(_) => ScenarioState::Active,
        None if definition.version == 0 => ScenarioState::Draft,
        None => ScenarioState::Paused,
    };
    Some(pb::Scenario {
        id: id.to_owned(),
        name: definition.name.clone(),
        graph,
        state: state.into(),
        version: definition.version as i32,
        has_changes: definition.has_changes,
        etag: definition.etag.clone(),
        updated_at: Some(time::encode(definition.updated_at)),
        active_since: definition.active_since.map(time::encode),
    })
}
