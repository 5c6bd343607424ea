//! Brings a member's two stores together again, from whichever has more of its past.
//!
//! Redis writes no record of its own, so its records are always a beginning of the true ones. If the
//! workflow has those and more, Redis went back in time. In every other case Temporal did, and Redis
//! has what callers were told. Each step is safe to repeat.

mod past;
mod redis;

use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;
use loyalty_rules::{
    Account, Action, Command, CustomerId, Event, Kind, RequestId, RequestKey, Snapshot,
};
use proto::paging::Page;

use crate::{
    storage::{Committed, Storage, Stored, Urgency},
    temporal::Workflows,
    workflows::delivery::{Confirmation, Job, Spend},
};

/// Longer than a call may take.
const LEASE: Duration = Duration::from_secs(120);

pub struct Repair<'a> {
    pub storage: &'a Storage,
    pub workflows: &'a Workflows,
    pub id: &'a CustomerId,
    pub rebuilt: Vec<String>,
    pub lost: Vec<String>,
}

impl Repair<'_> {
    pub async fn run(&mut self, spends: Vec<RequestId>) -> anyhow::Result<()> {
        ensure!(
            self.storage.begin_repair(self.id, LEASE).await?,
            "another repair of this member is under way"
        );
        let repaired = self.reunite().await;
        self.storage.end_repair(self.id).await?;
        repaired?;
        for spend in spends {
            self.tell_redemption_again(spend).await?;
        }
        Ok(())
    }

    async fn reunite(&mut self) -> anyhow::Result<()> {
        let before = self.storage.stored(self.id).await?;
        let (workflow, is_running) = self.workflows.inspect(self.id).await?;
        let stored = self.storage.stored(self.id).await?;

        // The stores of a member who is being served agree, and could not be compared anyway.
        if before.last_record == stored.last_record {
            let workflow = workflow.filter(|workflow| continues(workflow, &stored));
            let has_workflow = workflow.is_some() && is_running;
            if let Some(workflow) = workflow
                && !self.catch_redis_up(workflow, &stored).await?
            {
                return Ok(());
            }
            if !has_workflow {
                self.restart_workflow().await?;
            }
        }
        let unparked = self.storage.unpark(self.id).await?;
        self.requeue_due_tick().await?;
        match unparked {
            0 => {}
            count => {
                self.rebuilt.push(format!("queued {count} requests again, which had come in since"))
            }
        }
        Ok(())
    }

    async fn restart_workflow(&mut self) -> anyhow::Result<()> {
        if !self.is_sound(&self.storage.stored(self.id).await?).await? {
            self.lost.push("its workflow cannot be rebuilt, since Redis has no view that agrees with its ledger".to_owned());
            return Ok(());
        }
        // First, so that the old one can add nothing to what the new one begins from.
        self.workflows.terminate(self.id).await?;
        let Stored { member, applied, last_record, .. } = self.storage.stored(self.id).await?;
        let account = Account::resumed(member.unwrap_or_default(), applied, last_record);
        self.workflows.resume(self.id, account.clone()).await?;
        self.store(&account.snapshot(), Vec::new()).await?;
        for adjustment_id in self.storage.pending_adjustment_ids(self.id).await? {
            self.storage
                .queue_again(Job::Gate { customer_id: self.id.clone(), adjustment_id })
                .await?;
        }
        self.rebuilt.push(format!(
            "started its workflow again, from record {} in Redis",
            last_record.number
        ));
        Ok(())
    }

    /// Queues a tick if the command of a timer that has fired may have been lost, or if a spend is open.
    /// The repair may have stored a snapshot from the middle of that spend's update, which removes its
    /// command from the inbox. The reply to the tick then carries the spend's remaining records.
    async fn requeue_due_tick(&self) -> anyhow::Result<()> {
        let Some(member) = self.storage.stored(self.id).await?.member else { return Ok(()) };
        let now = Timestamp::now();
        let due_deadline = member.next_deadline().filter(|at| *at <= now);
        if let Some(at) = due_deadline.or((!member.holds().is_empty()).then_some(now)) {
            let (id, rules) = (
                RequestId(format!("repair {}", Timestamp::now())),
                self.storage.rules().await?.current().version,
            );
            let tick = Command { id, at, rules, action: Action::Tick, trace: None, grantor: None };
            self.storage.enqueue(&[(self.id.clone(), tick.into())], Urgency::Background).await?;
        }
        Ok(())
    }

    async fn is_sound(&self, stored: &Stored) -> anyhow::Result<bool> {
        let Some(member) = &stored.member else { return Ok(false) };
        let (newest, _) = self.storage.ledger(self.id, &Page::following(None, 1)).await?;
        Ok(newest.first().map(|entry| entry.points_after).unwrap_or_default()
            == member.balance().points)
    }

    /// It also thaws the member.
    async fn store(&self, snapshot: &Snapshot, commands: Vec<Command>) -> anyhow::Result<()> {
        let committed = self.storage.commit_with(self.id, snapshot, Some(commands)).await?;
        ensure!(
            matches!(committed, Committed::Stored { .. }),
            "the member changed during the repair: repeat it"
        );
        Ok(())
    }

    async fn tell_redemption_again(&mut self, redemption_id: RequestId) -> anyhow::Result<()> {
        let key = RequestKey(Kind::Spend, redemption_id.clone());
        let Some(spend) = self.storage.request(self.id, &key).await?.0 else { return Ok(()) };
        let Some(Event::Spent { voucher, .. }) = spend.event() else { return Ok(()) };
        let is_refunded = spend
            .sequel
            .as_ref()
            .is_some_and(|it| matches!(it.event(), Some(Event::Refunded { .. })));

        self.rebuilt
            .push(format!("told the redemption service of the spend {:?} again", redemption_id.0));
        let job = Confirmation {
            spend: Spend { customer_id: self.id.clone(), redemption_id },
            voucher: voucher.clone(),
        };
        Ok(self
            .storage
            .queue_again(if is_refunded { Job::Void(job) } else { Job::Confirm(job) })
            .await?)
    }
}

/// Whether the workflow's past begins with Redis's. Only Redis can have told it that a record is stored.
fn continues(workflow: &Snapshot, stored: &Stored) -> bool {
    let mut known =
        [workflow.after].into_iter().chain(workflow.records.iter().map(|record| record.position));
    workflow.after.number > stored.last_record.number
        || known.any(|position| position == stored.last_record)
}
