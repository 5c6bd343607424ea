//! Looking at runs, and ending them.

use futures::future::try_join_all;
use proto::{
    error::invalid, input, loyalty::RejectAdjustmentRequest, paging::Page, scenario as pb,
};
use scenario_rules::{Ending, Run, Walk};
use tonic::Code;

use super::{
    Api, Reply, not_found,
    scenarios::{check_id, find},
};
use crate::{
    activities::{AWAITING_APPROVAL, award_id},
    storage::RunFilter,
    temporal::workflow_id,
};

const CANCELLED_AT_ONCE: usize = 500;

impl Api {
    pub(super) async fn get_counts(
        &self,
        pb::GetCountsRequest { scenario_id, version }: pb::GetCountsRequest,
    ) -> Reply<pb::GetCountsResponse> {
        find(&*self.storage.directory().await?, &scenario_id, "")?;
        let version = u32::try_from(version).map_err(|_| not_found("version", "version"))?;
        let tally = self.storage.counts(&scenario_id, (version > 0).then_some(version)).await?;
        let mut reply = pb::GetCountsResponse::default();
        for ((node_id, what), count) in tally {
            let node = reply.nodes.entry(node_id).or_default();
            match what.as_str() {
                "entered" => node.entered = count,
                "live" => node.live = count,
                _ => _ = node.outputs.insert(what, count),
            }
        }
        let all = reply.nodes.remove("").unwrap_or_default();
        Ok(pb::GetCountsResponse { started: all.entered, live: all.live, ..reply })
    }

    pub(super) async fn list_runs(
        &self,
        request: pb::ListRunsRequest,
    ) -> Reply<pb::ListRunsResponse> {
        let pb::ListRunsRequest { scenario_id, customer_id, only_live, .. } = &request;
        input::line("customer_id", customer_id, input::ID_MAX_BYTES)?;
        if !scenario_id.is_empty() {
            check_id("scenario_id", scenario_id)?;
        }
        let filter = match (scenario_id.as_str(), customer_id.as_str()) {
            ("", "") => {
                return Err(invalid("scenario_id", "is required unless there is a customer_id"));
            }
            (id, "") if *only_live => RunFilter::LiveInScenario(id),
            (id, "") => RunFilter::Scenario(id),
            (_, id) => RunFilter::Customer(id),
        };
        let list = format!("runs {scenario_id} {only_live} {customer_id}");
        let page = Page::parse(list, request.page_size, &request.page_token)?;
        let (mut runs, next_page_token) = self.storage.runs(filter, &page).await?;
        runs.retain(|run| scenario_id.is_empty() || run.scenario_id == *scenario_id);
        runs.retain(|run| !only_live || run.is_live());
        let runs = runs.into_iter().map(|mut run| {
            run.steps.drain(..run.steps.len().saturating_sub(1));
            present(run)
        });
        Ok(pb::ListRunsResponse { runs: runs.collect(), next_page_token })
    }

    pub(super) async fn get_run(&self, request: pb::GetRunRequest) -> Reply<pb::GetRunResponse> {
        Ok(pb::GetRunResponse { run: Some(present(self.run(&request.run_id).await?)) })
    }

    pub(super) async fn cancel_run(
        &self,
        request: pb::CancelRunRequest,
    ) -> Reply<pb::CancelRunResponse> {
        let run = self.run(&request.run_id).await?;
        Ok(pb::CancelRunResponse { run: self.cancel(&[run]).await?.pop().map(present) })
    }

    pub(super) async fn cancel_runs(
        &self,
        pb::CancelRunsRequest { scenario_id }: pb::CancelRunsRequest,
    ) -> Reply<pb::CancelRunsResponse> {
        find(&*self.storage.directory().await?, &scenario_id, "")?;
        let page = Page::following(None, CANCELLED_AT_ONCE);
        let (runs, more) =
            self.storage.runs(RunFilter::LiveInScenario(&scenario_id), &page).await?;
        let cancelled = self.cancel(&runs).await?.len() as i32;
        Ok(pb::CancelRunsResponse { cancelled, has_more: !more.is_empty() })
    }

    pub(super) async fn erase_recipient(
        &self,
        pb::EraseRecipientRequest { customer_id }: pb::EraseRecipientRequest,
    ) -> Reply<pb::EraseRecipientResponse> {
        input::id("customer_id", &customer_id)?;
        self.runs.drop_soon(self.storage.erase(&customer_id).await?);
        Ok(pb::EraseRecipientResponse {})
    }

    async fn run(&self, id: &str) -> Reply<Run> {
        input::id("run_id", id)?;
        self.storage.run(id).await?.ok_or_else(|| not_found("run_id", "run"))
    }

    async fn cancel(&self, runs: &[Run]) -> Reply<Vec<Run>> {
        let ends =
            runs.iter().map(|it| self.storage.end(&it.customer_id, &it.id, Ending::Cancelled));
        let ended: Vec<_> = try_join_all(ends).await?.into_iter().flatten().collect();
        self.runs.drop_soon(ended.clone());
        try_join_all(ended.iter().map(|run| self.reject_award(run))).await?;
        Ok(ended)
    }

    /// One that waits for approval would otherwise still be paid.
    async fn reject_award(&self, run: &Run) -> Reply<()> {
        let is_waiting = run.steps.last().is_some_and(|step| step.reason == AWAITING_APPROVAL);
        if !is_waiting || !matches!(run.ending, Some((_, Ending::Cancelled))) {
            return Ok(());
        }
        let request = RejectAdjustmentRequest {
            customer_id: run.customer_id.clone(),
            adjustment_id: award_id(&Walk::effect_id_of(&run.id, run.steps.len() - 1)),
            actor: "scenario".to_owned(),
            reason: "Its run was cancelled".to_owned(),
        };
        match self.peers.loyalty.clone().reject_adjustment(request).await {
            // It has been decided.
            Err(status) if status.code() == Code::FailedPrecondition => Ok(()),
            rejected => rejected.map(drop),
        }
    }
}

fn present(run: Run) -> pb::Run {
    let workflow_id = workflow_id(&run.scenario_id, &run.customer_id, &run.entry_key);
    pb::Run { workflow_id, ..run.into() }
}
