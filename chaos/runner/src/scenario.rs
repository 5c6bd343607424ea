//! The experiment's scenario: an event triggers one award and then one email.

use proto::scenario as pb;
use tonic::Status;

use crate::{
    gateway::Gateway,
    recording::{AWARD_POINTS, Run},
};

const EVENT_TYPE: &str = "ORDER_PAID";
/// The `cart_id` of the clients' events. The trigger ignores every other event.
const CART_ID: &str = "loyalty-chaos";
const AWARD_NODE: &str = "award";

pub fn build_event(customer_id: String, id: String) -> pb::Event {
    let fields = [("order_id".into(), id.clone()), ("cart_id".into(), CART_ID.into())];
    let r#type = EVENT_TYPE.into();
    pb::Event { id, r#type, customer_id, fields: fields.into_iter().collect(), occurred_at: None }
}

fn build_graph() -> pb::Graph {
    let condition = pb::Condition {
        field: "event.cart_id".into(),
        operator: "==".into(),
        value: CART_ID.into(),
    };
    let trigger = pb::NodeData {
        event: EVENT_TYPE.into(),
        condition: Some(condition),
        entry_key: "order_id".into(),
        ..Default::default()
    };
    let award = pb::NodeData { points: AWARD_POINTS, ..Default::default() };
    // Transactional, so that consent, the frequency cap and quiet hours do not apply.
    let email = pb::NodeData {
        subject: "{{ event.order_id }}".into(),
        body: "Sent by a chaos experiment.".into(),
        transactional: true,
        ..Default::default()
    };
    let nodes = [
        ("trigger", "trigger", trigger),
        (AWARD_NODE, "award_points", award),
        ("email", "send_email", email),
    ];
    let nodes = nodes.map(|(id, node_type, data)| pb::Node {
        id: id.into(),
        r#type: node_type.into(),
        data: Some(data),
        position: None,
    });
    let edges = [
        ("trigger", "next", AWARD_NODE),
        (AWARD_NODE, "awarded", "email"),
        (AWARD_NODE, "failed", "email"),
    ];
    let edges = edges.map(|(source, output, target)| pb::Edge {
        id: output.into(),
        source: source.into(),
        source_handle: output.into(),
        target: target.into(),
        ..Default::default()
    });
    pb::Graph { nodes: nodes.into(), edges: edges.into() }
}

impl Gateway {
    /// The ids of the active scenarios. One page holds all scenarios of a stack.
    pub async fn list_active_scenarios(&self) -> Result<Vec<String>, Status> {
        let request = pb::ListScenariosRequest { page_size: 1_000, ..Default::default() };
        let reply = self.create_scenario_client().list_scenarios(self.timed(request)).await?;
        let scenarios = reply.into_inner().scenarios.into_iter();
        let active = scenarios.filter(|scenario| scenario.state() == pb::ScenarioState::Active);
        Ok(active.map(|scenario| scenario.id).collect())
    }

    /// Saves and activates the scenario. Idempotent.
    pub async fn create_scenario(&self, id: &str) -> Result<(), Status> {
        let mut client = self.create_scenario_client();
        let scenario = Some(pb::Scenario {
            id: id.into(),
            name: "Chaos experiment".into(),
            graph: Some(build_graph()),
            ..Default::default()
        });
        client.save_scenario(self.timed(pb::SaveScenarioRequest { scenario })).await?;
        let request = pb::ActivateScenarioRequest { scenario_id: id.into(), etag: String::new() };
        client.activate_scenario(self.timed(request)).await.map(drop)
    }

    /// Fails with SCENARIO_IN_USE if live runs remain for another call to cancel.
    pub async fn delete_scenario(&self, id: &str) -> Result<(), Status> {
        let mut client = self.create_scenario_client();
        client
            .pause_scenario(self.timed(pb::PauseScenarioRequest { scenario_id: id.into() }))
            .await?;
        client.cancel_runs(self.timed(pb::CancelRunsRequest { scenario_id: id.into() })).await?;
        let request = self.timed(pb::DeleteScenarioRequest { scenario_id: id.into() });
        client.delete_scenario(request).await.map(drop)
    }

    pub async fn get_run(&self, run_id: String) -> Result<Run, Status> {
        let request = self.timed(pb::GetRunRequest { run_id });
        let reply = self.create_scenario_client().get_run(request).await?;
        let run = reply.into_inner().run.unwrap_or_default();
        let award = run.steps.into_iter().find(|step| step.node_id == AWARD_NODE);
        let pb::Step { output: award_output, reason: award_reason, .. } = award.unwrap_or_default();
        Ok(Run { event: run.event_id, award_output, award_reason })
    }
}
