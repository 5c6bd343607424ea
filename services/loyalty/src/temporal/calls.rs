//! The calls that reach the workflows.

use std::time::Duration;

use durable::{Checked, Decision, Engine, Failure, When};
use loyalty_rules::{Account, Batch, CustomerId, Kind, Snapshot};
use uuid::Uuid;

use super::{
    ApprovalWorkflow, AuditWorkflow, CustomerCheckWorkflow, DeliveryWorkflow, UpdateOf,
    history::MemberRun,
};
use crate::{
    storage::{Lane, Parcel, Receipt, Request, Submission},
    workflows::{
        approval::Pending,
        member::{Delivery, HistoryLimits, MemberState, Reply},
    },
};

const MEMBER_PREFIX: &str = "loyalty-customer-";
const AUDIT_SCHEDULE: &str = "loyalty-audit";
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Workflows {
    pub engine: Engine,
    pub history_events: u32,
}

impl Workflows {
    /// Sends commands of one `kind` to a member's workflow.
    pub async fn deliver(
        &self,
        customer_id: &CustomerId,
        kind: Kind,
        batch: Batch,
    ) -> Result<Reply, durable::Error> {
        // Only a member with no past may get a fresh workflow, which would know nothing of one.
        let is_new = kind.makes_member() && batch.stored.number == 0;
        let history_events = self.history_events;
        let limits =
            HistoryLimits { history_events, quiet_history_events: Some(history_events / 10) };
        let delivery = Checked(Some(Delivery { batch, limits, uses_regular_activities: true }));
        let id = member_workflow_id(customer_id);
        if !is_new {
            return self.engine.update(&id, UpdateOf(kind), delivery).await;
        }
        let start = MemberState::new(customer_id.clone(), Account::default());
        self.engine.update_or_start((MemberState::run, &id, start), UpdateOf(kind), delivery).await
    }

    /// Has an adjustment wait at its gate, and passes a decision on to that. Safe to repeat.
    pub async fn await_approval(
        &self,
        customer_id: &CustomerId,
        adjustment: &Request,
        decision: Option<Decision>,
    ) -> Result<(), durable::Error> {
        let Submission { command, actor, .. } = &adjustment.submission;
        let id = format!("loyalty-approval-{customer_id}-{}", command.at.as_nanosecond());
        let adjustment = Pending {
            customer_id: customer_id.clone(),
            adjustment_id: command.id.clone(),
            requested_at: command.at,
            requester: adjustment.pseudonym(actor),
        };
        self.engine.keep_running(ApprovalWorkflow::run, &id, adjustment).await?;
        let Some(decision) = decision else { return Ok(()) };
        match self.engine.signal(&id, ApprovalWorkflow::decide, decision).await {
            // Someone else's decision has just ended it.
            Err(durable::Error::NotRunning) => Ok(()),
            signalled => signalled,
        }
    }

    /// Delivers a parcel, unless its lane is busy with another. Returns the receipt of whichever it was.
    pub async fn deliver_parcel(
        &self,
        lane: Lane,
        parcel: Parcel,
    ) -> Result<Receipt, durable::Error> {
        self.engine
            .run_again(DeliveryWorkflow::run, &format!("loyalty-delivery-{}", lane.name()), parcel)
            .await
    }

    /// Tries until Temporal answers.
    pub async fn schedule_audits(self, interval: Duration) {
        loop {
            let scheduled = match interval {
                Duration::ZERO => self.engine.unschedule(AUDIT_SCHEDULE).await,
                _ => {
                    self.engine
                        .schedule(AUDIT_SCHEDULE, When::Every(interval), AuditWorkflow::run, ())
                        .await
                }
            };
            let Err(error) = scheduled else { return };
            tracing::info!(%error, "the audit is not scheduled yet");
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// A member's workflow as it is or was when it ended, and whether it is running.
    pub async fn inspect(
        &self,
        customer_id: &CustomerId,
    ) -> anyhow::Result<(Option<Snapshot>, bool)> {
        let id = member_workflow_id(customer_id);
        if !self.engine.has_ended(&id).await? {
            return Ok((Some(self.engine.query(&id, MemberState::get_snapshot, ()).await?), true));
        }
        // Not by a query, since it may have been terminated because it could no longer be replayed.
        let Some(run) = self.past_run(customer_id, None).await? else { return Ok((None, false)) };
        Ok((
            run.snapshots
                .into_iter()
                .max_by_key(|snapshot| (snapshot.last().number, snapshot.after.number)),
            false,
        ))
    }

    /// A page of those who have a workflow, and the token of the next.
    pub async fn members(
        &self,
        page_token: Vec<u8>,
    ) -> Result<(Vec<CustomerId>, Vec<u8>), durable::Error> {
        let (ids, token) = self.engine.list("member", page_token).await?;
        let ids = ids
            .iter()
            .filter_map(|id| Some(CustomerId(id.strip_prefix(MEMBER_PREFIX)?.to_owned())));
        Ok((ids.collect(), token))
    }

    pub async fn past_run(
        &self,
        customer_id: &CustomerId,
        run_id: Option<String>,
    ) -> anyhow::Result<Option<MemberRun>> {
        let run = self.engine.past_run(&member_workflow_id(customer_id), run_id).await?;
        Ok(run.map(MemberRun::read).transpose()?)
    }

    pub async fn terminate(&self, customer_id: &CustomerId) -> Result<(), durable::Error> {
        self.engine
            .terminate(&member_workflow_id(customer_id), "a repair rebuilds it from Redis")
            .await
    }

    /// Starts a member's workflow in the middle of its life.
    pub async fn resume(
        &self,
        customer_id: &CustomerId,
        account: Account,
    ) -> Result<(), durable::Error> {
        let state = MemberState::new(customer_id.clone(), account);
        self.engine.keep_running(MemberState::run, &member_workflow_id(customer_id), state).await
    }

    /// Those of `ids` that the customer service knows.
    pub async fn existing_customers(
        &self,
        ids: Vec<CustomerId>,
    ) -> Result<Vec<CustomerId>, Failure> {
        let id = format!("loyalty-check-{}", Uuid::new_v4().simple());
        self.engine.run(CustomerCheckWorkflow::run, &id, ids).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot check customers");
            Err(Failure::retryable("Temporal does not answer"))
        })
    }
}

fn member_workflow_id(customer_id: &CustomerId) -> String {
    format!("{MEMBER_PREFIX}{customer_id}")
}
