//! Adjustments, and their approval.

use durable::Decision;
use loyalty_rules::{Action, Event, Kind, Points, Verdict};
use proto::{
    error::{invalid, status},
    input, loyalty as pb,
    paging::Page,
};
use tokio::time::timeout_at;
use tonic::{Code, Status};

use super::{Api, Call, Reply, errors, parse, present, writes::PATIENCE};
use crate::storage::Submission;

/// What ApproveAdjustment and RejectAdjustment share.
struct Ruling {
    customer_id: String,
    adjustment_id: String,
    actor: String,
    reason: String,
    approves: bool,
}

impl Api {
    pub(super) async fn adjust_points(
        &self,
        request: pb::AdjustPointsRequest,
        call: &Call,
    ) -> Reply<pb::AdjustPointsResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let adjustment_id = parse::request_id(Kind::Adjust, request.adjustment_id)?;
        let points = parse::points("points", request.points, -Points::MAX.0)?;
        if points.is_zero() {
            return Err(invalid("points", "is required, and cannot be 0"));
        }
        if request.reason.trim().is_empty() {
            return Err(invalid("reason", "is required"));
        }
        let adjust = Action::Adjust { points, expires_at: call.programme().expiry_of(call.at) };
        let adjust = call.submission(adjustment_id, adjust, request.reason)?;
        let mut adjust = signed(adjust, request.actor)?;
        adjust.command.grantor = Some(call.build_grantor(&id, &adjust.actor));

        let applied = self.apply(&id, adjust, call).await?;
        Ok(pb::AdjustPointsResponse {
            adjustment: present::adjustment(&id, &applied.request),
            balance: present::balance(&applied.outcome.balance),
        })
    }

    pub(super) async fn approve_adjustment(
        &self,
        request: pb::ApproveAdjustmentRequest,
        call: &Call,
    ) -> Reply<pb::ApproveAdjustmentResponse> {
        let pb::ApproveAdjustmentRequest { customer_id, adjustment_id, actor, reason } = request;
        let ruling = Ruling { customer_id, adjustment_id, actor, reason, approves: true };
        let (adjustment, balance) = self.decide(ruling, call).await?;
        Ok(pb::ApproveAdjustmentResponse { adjustment, balance })
    }

    pub(super) async fn reject_adjustment(
        &self,
        request: pb::RejectAdjustmentRequest,
        call: &Call,
    ) -> Reply<pb::RejectAdjustmentResponse> {
        let pb::RejectAdjustmentRequest { customer_id, adjustment_id, actor, reason } = request;
        let ruling = Ruling { customer_id, adjustment_id, actor, reason, approves: false };
        let (adjustment, balance) = self.decide(ruling, call).await?;
        Ok(pb::RejectAdjustmentResponse { adjustment, balance })
    }

    pub(super) async fn get_adjustment(
        &self,
        request: pb::GetAdjustmentRequest,
        _: &Call,
    ) -> Reply<pb::GetAdjustmentResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let adjustment = self.look_up(&id, Kind::Adjust, request.adjustment_id).await?;
        Ok(pb::GetAdjustmentResponse { adjustment: present::adjustment(&id, &adjustment) })
    }

    pub(super) async fn list_pending_adjustments(
        &self,
        request: pb::ListPendingAdjustmentsRequest,
        _: &Call,
    ) -> Reply<pb::ListPendingAdjustmentsResponse> {
        let page = Page::parse("pending adjustments", request.page_size, &request.page_token)?;
        let (pending, next_page_token) = self.storage.pending_adjustments(&page).await?;
        let adjustments =
            pending.iter().filter_map(|(id, it)| present::adjustment(id, it)).collect();
        Ok(pb::ListPendingAdjustmentsResponse { adjustments, next_page_token })
    }

    async fn decide(
        &self,
        ruling: Ruling,
        call: &Call,
    ) -> Reply<(Option<pb::Adjustment>, Option<pb::Balance>)> {
        let Ruling { customer_id, adjustment_id, actor, reason, approves } = ruling;
        let id = parse::customer_id(customer_id)?;
        let look = || self.look_up(&id, Kind::Adjust, adjustment_id.clone());
        let (changes, mut adjustment) = (self.storage.listen(&id), look().await?);

        let asked = &adjustment.submission.command;
        let Action::Adjust { points, .. } = asked.action else {
            return Err(errors::request_lost());
        };
        let verdict = if approves { Verdict::Approved } else { Verdict::Rejected };
        let (pending_in, expires_at) =
            (adjustment.pending_in(), call.programme().expiry_of(call.at));
        let decide =
            Action::Decide { verdict, membership: pending_in.unwrap_or(0), points, expires_at };
        let vote = signed(call.submission(asked.id.clone(), decide, reason)?, actor)?;
        let approver = adjustment.pseudonym(&vote.actor);
        if approver == adjustment.pseudonym(&adjustment.submission.actor) {
            let message = "an adjustment must be decided by someone other than who asked for it";
            return Err(status(Code::PermissionDenied, "OWN_ADJUSTMENT", message));
        }

        if pending_in.is_some() {
            self.storage.put_vote(&id, (&approver, approves), &vote).await?;
            let decision =
                Decision { request: asked.id.0.clone(), approver, approved: approves, at: call.at };
            let until = call.deadline.just_before(PATIENCE);
            let passing_on = self.workflows.await_approval(&id, &adjustment, Some(decision));
            if !matches!(timeout_at(until, passing_on).await, Ok(Ok(()))) {
                let message = "Temporal does not answer: repeat the call";
                return Err(status(Code::Unavailable, "STORE_UNAVAILABLE", message));
            }
            adjustment =
                self.wait(&id, changes, until, look, |it| it.pending_in().is_none()).await?;
        }
        let balance =
            adjustment.outcome.as_ref().and_then(|outcome| present::balance(&outcome.balance));
        let shown = present::adjustment(&id, &adjustment);
        let state = shown.as_ref().map(pb::Adjustment::state).unwrap_or_default();
        match (adjustment.event(), approves) {
            (Some(Event::Adjusted { .. }), true)
            | (Some(Event::Declined(Verdict::Rejected)), false) => Ok((shown, balance)),
            (Some(Event::Refused(refusal)), true) => Err(errors::refused(refusal)),
            (None | Some(Event::ApprovalRequested { .. }), _) => Err(errors::still_queued()),
            _ => {
                let message = format!("the adjustment is {} already", state.as_str_name());
                Err(status(Code::FailedPrecondition, "ALREADY_DECIDED", message))
            }
        }
    }
}

/// The name that a caller gives counts only where the gateway has not named it.
fn signed(mut submission: Submission, given: String) -> Result<Submission, Status> {
    if submission.actor.is_empty() {
        input::required_line("actor", &given, parse::NAME_MAX_BYTES)?;
        submission.actor = given.trim().to_owned();
    }
    Ok(submission)
}
