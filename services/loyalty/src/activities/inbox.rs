//! The commands that come from timers and from other workflows.

use durable::{Attempt, Failure, Handler, Verdict};
use futures::future::try_join_all;
use jiff::Timestamp;
use loyalty_rules::{Action, Command, CustomerId, Kind, RequestId, RequestKey};

use super::{Activities, outbox::JobError};
use crate::{
    storage::{Admission, Submission, Urgency},
    workflows::{
        approval::{OpenGates, QueueVerdict},
        delivery::{Job, Traced},
        member::QueueTick,
    },
};

impl Handler<QueueTick> for Activities {
    async fn run(&self, tick: QueueTick, _: Attempt) -> Result<(), Failure> {
        let mut submission =
            self.own(RequestId(tick.id), Action::Tick).await.map_err(Failure::retryable)?;
        submission.command.at = tick.at;
        // Many members' points expire at the same midnight.
        self.queue(vec![(tick.customer_id, submission)], Urgency::Idle)
            .await
            .map_err(Failure::retryable)
    }
}

impl Handler<OpenGates> for Activities {
    async fn run(&self, activity: OpenGates, attempt: Attempt) -> Result<(), Failure> {
        let jobs = activity.0.into_iter().map(|job| Traced { job, trace: None }).collect();
        let into_job = |(customer_id, adjustment_id)| Job::Gate { customer_id, adjustment_id };
        let send = |adjustments| self.start_approval_workflows(adjustments);
        self.deliver_jobs::<OpenGates, _, _>(jobs, into_job, &attempt, send).await
    }
}

impl Handler<QueueVerdict> for Activities {
    async fn run(&self, activity: QueueVerdict, _: Attempt) -> Result<(), Failure> {
        let QueueVerdict { adjustment, verdict } = activity;
        let id = adjustment.customer_id;
        let decision = match &verdict {
            Verdict::Approved { by } | Verdict::Rejected { by } => {
                let approved = matches!(verdict, Verdict::Approved { .. });
                let vote =
                    self.storage.vote(&id, (by, approved)).await.map_err(Failure::retryable)?;
                // The gate was signalled by hand. The next decision through the API opens it anew.
                let Some(decision) = vote else { return Ok(()) };
                decision
            }
            Verdict::TimedOut => self
                .own(adjustment.adjustment_id, Action::LAPSE)
                .await
                .map_err(Failure::retryable)?,
        };
        self.queue(vec![(id, decision)], Urgency::Now).await.map_err(Failure::retryable)
    }
}

impl Activities {
    async fn start_approval_workflows(
        &self,
        adjustments: Vec<(CustomerId, RequestId)>,
    ) -> Result<(), JobError> {
        let starts = adjustments.into_iter().map(async |(id, adjustment)| {
            let (adjustment, _) =
                self.storage.request(&id, &RequestKey(Kind::Adjust, adjustment)).await?;
            if let Some(adjustment) = adjustment.filter(|it| it.pending_in().is_some()) {
                self.workflows.await_approval(&id, &adjustment, None).await?;
            }
            Ok(())
        });
        try_join_all(starts).await.map(drop)
    }

    /// A command that no caller sent.
    pub(super) async fn own(
        &self,
        id: RequestId,
        action: Action,
    ) -> Result<Submission, store::Error> {
        let rules = self.storage.rules().await?.current().version;
        let command =
            Command { id, at: Timestamp::now(), rules, action, trace: None, grantor: None };
        Ok(command.into())
    }

    pub(super) async fn queue(
        &self,
        submissions: Vec<(CustomerId, Submission)>,
        urgency: Urgency,
    ) -> Result<(), store::Error> {
        let admitted = self.storage.enqueue(&submissions, urgency).await?;
        for ((id, _), admission) in submissions.iter().zip(admitted) {
            match (admission, urgency) {
                (Admission::NoMember, _) => {
                    tracing::error!(customer_id = %id, "Redis has lost a member")
                }
                (_, Urgency::Now) => self.dispatcher.hurry(id),
                _ => self.dispatcher.wake(urgency.queue()),
            }
        }
        Ok(())
    }
}
