//! What a run does at a node. Names and addresses stay inside an activity.

use std::{sync::Arc, time::Duration};

use durable::{Activity, Attempt, Failure, Handler};
use jiff::{SignedDuration, Timestamp};
use mesh::trace;
use proto::{
    email::{Content, GetEmailStatesRequest, OutgoingEmail, SendRequest},
    loyalty::{AdjustPointsRequest, AdjustmentState},
    scenario::{MessageState, OutboundMessage},
};
use scenario_rules::{Channel, Kind, Outcome, Output, Run, Step};
use tokio::time::{Instant, sleep};
use tonic::Status;
use tracing::Instrument;

use crate::{
    follower::{Sink, ToScenarios},
    loyalty_events,
    peers::Peers,
    sandbox::SandboxPool,
    send_check::{SendDecision, check_message},
    storage::{Storage, Version, created_at},
    workflow::{AwardPoints, CatchUp, RecordProgress, SendMessage, TestCondition, Visit},
};

/// How soon and how late an award that waits for approval is looked at again.
const APPROVAL_CHECKS: [SignedDuration; 2] =
    [SignedDuration::from_secs(2), SignedDuration::from_hours(1)];
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// After this, a stream that is never empty need only be past the deadline.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(5);
pub const AWAITING_APPROVAL: &str = "AWAITING_APPROVAL";

pub struct Activities {
    pub storage: Arc<Storage>,
    pub peers: Peers,
    pub sandbox: Arc<SandboxPool>,
}

/// A live run at a node.
struct Place {
    run: Run,
    step: Step,
    version: Arc<Version>,
}

macro_rules! handlers {
    ($($activity:ident => $method:ident, else $gone:expr;)*) => {$(
        impl Handler<$activity> for Activities {
            async fn run(&self, $activity(visit): $activity, _: Attempt) -> Result<<$activity as Activity>::Output, Failure> {
                let span = trace::span(&format!("activity {}", $activity::NAME), visit.trace.as_deref());
                let work = async {
                    let Some(place) = self.arrive(&visit).await? else { return Ok($gone) };
                    self.$method(&visit, &place).await
                };
                work.instrument(span).await.map_err(Status::into)
            }
        }
    )*};
}

handlers! {
    SendMessage => send, else Outcome::Gone;
    TestCondition => test, else Outcome::Gone;
    AwardPoints => award, else Outcome::Gone;
    CatchUp => catch_up, else Outcome::Gone;
    RecordProgress => go_on, else false;
}

impl Activities {
    async fn arrive(&self, visit: &Visit) -> Result<Option<Place>, Status> {
        let run = self.storage.record(&visit.customer_id, &visit.run_id, &visit.progress).await?;
        let Some((run, step)) = run.filter(Run::is_live).zip(visit.progress.steps.last()) else {
            return Ok(None);
        };
        let version = self.storage.version(&run.scenario_id, run.version).await?;
        Ok(Some(Place { run, step: step.clone(), version }))
    }

    /// Shows an outcome that keeps the run where it is, so that the wait needs no activity of its own.
    async fn stay(&self, visit: &Visit, outcome: Outcome) -> Result<Outcome, Status> {
        let progress = visit.progress.staying(&outcome);
        self.storage.record(&visit.customer_id, &visit.run_id, &progress).await?;
        Ok(outcome)
    }

    async fn go_on(&self, _: &Visit, _: &Place) -> Result<bool, Status> {
        Ok(true)
    }

    async fn catch_up(&self, visit: &Visit, place: &Place) -> Result<Outcome, Status> {
        let deadline = place.step.until.unwrap_or_default();
        let (kind, node) = place.version.chart.node(&place.step.node_id);
        if kind == Kind::WaitEvent && loyalty_events::names().any(|name| name == node.event) {
            while self.storage.followed_until(ToScenarios::NAME).await? < deadline {
                sleep(POLL_INTERVAL).await;
            }
        }
        let (began, mut until) = (Instant::now(), Timestamp::now());
        while !self.storage.is_routed(&visit.customer_id, until).await? {
            sleep(POLL_INTERVAL).await;
            until = if began.elapsed() < BACKLOG_PATIENCE { until } else { deadline };
        }
        Ok(Outcome::CaughtUp)
    }

    async fn test(&self, visit: &Visit, place: &Place) -> Result<Outcome, Status> {
        let person = self.peers.person(&visit.customer_id).await?;
        Ok(place.version.chart.test(&place.step.node_id, &visit.fields, &person))
    }

    /// An adjustment, which loyalty applies once for its id, and holds for approval if it is large.
    async fn award(&self, visit: &Visit, place: &Place) -> Result<Outcome, Status> {
        let (scenario, by) = (&place.run.scenario_id, &place.version.activated_by);
        let request = AdjustPointsRequest {
            customer_id: visit.customer_id.clone(),
            adjustment_id: award_id(&visit.effect_id),
            points: place.version.chart.node(&place.step.node_id).1.points,
            reason: format!("Scenario {scenario}"),
            // The award counts towards the activator's daily total, and they cannot approve it.
            actor: if by.is_empty() { format!("scenario:{scenario}") } else { by.clone() },
        };
        let adjustment = match self.peers.loyalty.clone().adjust_points(request).await {
            Ok(reply) => reply.into_inner().adjustment.unwrap_or_default(),
            Err(status) => {
                return match Failure::from(status.clone()) {
                    Failure::Business { code, .. } if code != "MEMBER_FROZEN" => {
                        Ok(Outcome::fail(&code))
                    }
                    _ => Err(status),
                };
            }
        };
        match adjustment.state() {
            AdjustmentState::Applied => Ok(Outcome::take(Output::Awarded)),
            AdjustmentState::Pending => {
                let ([soonest, latest], now) = (APPROVAL_CHECKS, Timestamp::now());
                let wait = (now.duration_since(place.step.entered_at) / 4).clamp(soonest, latest);
                let reason = AWAITING_APPROVAL.to_owned();
                self.stay(visit, Outcome::NotBefore { at: now + wait, reason }).await
            }
            _ => Ok(Outcome::fail("NOT_APPROVED")),
        }
    }

    async fn send(&self, visit: &Visit, place: &Place) -> Result<Outcome, Status> {
        let stored = self.storage.message(&visit.effect_id).await?;
        let is_retry = stored.is_some();
        let message = match stored {
            Some(written) => written,
            None => match self.write(visit, place).await? {
                Ok(message) => message,
                Err(later @ Outcome::NotBefore { .. }) => return self.stay(visit, later).await,
                Err(outcome) => return Ok(outcome),
            },
        };
        let is_email = Channel::of(message.channel()) == Some(Channel::Email);
        if is_email
            && message.state() == MessageState::Queued
            && !(is_retry && self.recheck_email(&message).await?)
        {
            self.hand_to_email(message.clone()).await?;
        }
        Ok(place.version.chart.sent(&message.node_id, message.id.clone(), created_at(&message)))
    }

    /// Checks the policy and stores the message in one step, so that two runs cannot both be the
    /// last under the cap, and no attempt writes a second message.
    async fn write(
        &self,
        visit: &Visit,
        place: &Place,
    ) -> Result<Result<OutboundMessage, Outcome>, Status> {
        let mut person = self.peers.person(&visit.customer_id).await?;
        self.storage.load_opt_outs(&mut person).await?;
        let policy = self.peers.policy(&self.storage.policy().await?).await?;
        let node @ (chart, node_id) = (&place.version.chart, place.step.node_id.as_str());
        loop {
            let mut change = self.storage.open(&visit.customer_id).await?;
            let (run, written) = tokio::try_join!(
                self.storage.run(&visit.run_id),
                self.storage.message(&visit.effect_id)
            )?;
            if let Some(written) = written {
                return Ok(Ok(written));
            }
            // An attempt that Temporal has given up on may find that the run has gone on.
            let is_here = |run: &Run| run.is_live() && run.steps.len() == visit.progress.length();
            let Some(old) = run.filter(is_here) else { return Ok(Err(Outcome::Gone)) };

            let mut link = String::new();
            let (kind, settings) = chart.node(node_id);
            if kind.is_marketing_email(settings) {
                link = self.link(&change.token())?;
            }
            let (now, to) = (Timestamp::now(), (&person, &mut change.recipient));
            let released = self
                .sandbox
                .run_task(|executor| policy.release(node, to, &visit.fields, &link, now, executor));
            let message = match released.await? {
                Ok(message) => OutboundMessage {
                    id: visit.effect_id.clone(),
                    scenario_id: old.scenario_id.clone(),
                    run_id: old.id.clone(),
                    ..message
                },
                Err(outcome) => return Ok(Err(outcome)),
            };
            let mut new = old.clone();
            new.record(visit.progress.staying(&chart.sent(node_id, message.id.clone(), now)));
            change.put_run(Some(&old), &new);
            change.put_message(&message);
            if self.storage.commit(change).await? {
                let channel = message.channel().as_str_name();
                metrics::counter!("loyalty_scenario_messages_total", "channel" => channel)
                    .increment(1);
                return Ok(Ok(message));
            }
        }
    }

    /// Repeats the recipient check after a failed handover. Returns whether it rejects `message`.
    async fn recheck_email(&self, message: &OutboundMessage) -> Result<bool, Status> {
        let decision = check_message(&self.storage, &self.peers, message).await?;
        let SendDecision::Reject(reason) = decision else { return Ok(false) };
        // If only the reply was lost, the email service has the message and reports its outcome.
        let idempotency_keys = vec![crate::email_receipts::key_of(&message.id)];
        let request = GetEmailStatesRequest { idempotency_keys };
        if self.peers.email.clone().get_email_states(request).await?.get_ref().states.is_empty() {
            self.storage.acknowledge(message, MessageState::Failed, reason).await?;
        }
        Ok(true)
    }

    async fn hand_to_email(&self, message: OutboundMessage) -> Result<(), Status> {
        let OutboundMessage { id, customer_id, to, subject, body, html, .. } = message;
        let token = self.storage.open(&customer_id).await?.recipient.token;
        let link = token.filter(|_| !message.transactional).map(|token| self.link(&token));
        let unsubscribe_url = link.transpose()?.unwrap_or_default();
        let email = OutgoingEmail {
            idempotency_key: crate::email_receipts::key_of(&id),
            customer_id,
            to,
            template: "scenario".to_owned(),
            caused_at: message.created_at,
            content: Some(Content { subject, body, html, unsubscribe_url }),
            ..Default::default()
        };
        self.peers.email.clone().send(SendRequest { emails: vec![email] }).await?;
        self.storage.announce_queue(Channel::Email);
        Ok(())
    }

    fn link(&self, token: &str) -> Result<String, Status> {
        let unset = || Status::unavailable("marketing email needs gateway.public_url");
        self.peers.unsubscribe_link(token).ok_or_else(unset)
    }
}

/// The id of the adjustment that a step makes.
pub fn award_id(effect_id: &str) -> String {
    format!("scenario/{effect_id}")
}
