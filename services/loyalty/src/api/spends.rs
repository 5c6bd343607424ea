//! Spending, and refunds.

use std::time::Duration;

use loyalty_rules::{Action, CustomerId, Event, Kind, Refusal, RequestId, RequestKey};
use proto::{
    error::invalid,
    input,
    loyalty::{self as pb, spend_points_request::Price},
    time,
};
use tokio::time::Instant;

use super::{Api, Call, Reply, errors, members::current, parse, present, writes::SHORT_PATIENCE};

/// How long to wait for a caller who set no deadline.
const SPEND_PATIENCE: Duration = Duration::from_secs(90);
/// Well below the limit on calls in flight, so that slow spends cannot crowd other calls out.
pub const MAX_LONG_WAITS: usize = 1_024;

impl Api {
    pub(super) async fn spend_points(
        &self,
        request: pb::SpendPointsRequest,
        call: &Call,
    ) -> Reply<pb::SpendPointsResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let redemption_id = parse::request_id(Kind::Spend, request.redemption_id)?;
        let action = match request.price.ok_or_else(|| invalid("points", "is required"))? {
            Price::Points(points) => {
                Action::Spend { points: parse::points("points", points, 1)?, prize: None }
            }
            Price::RewardId(reward_id) => self.buy(&id, &redemption_id, &reward_id).await?,
        };
        let spend = call.submission(redemption_id, action, request.reason)?;

        let mut until = call.deadline.just_before(SPEND_PATIENCE);
        let long_wait = self.long_waits.try_acquire();
        if long_wait.is_err() {
            until = until.min(Instant::now() + SHORT_PATIENCE);
        }
        let (mut spend, head) = self.submit(&id, spend, until).await?;
        // A repeat gets the first outcome, even if that has been refunded since.
        spend.sequel = None;
        let balance = match &spend.outcome {
            Some(outcome) if let Event::Refused(refusal) = &outcome.event => {
                return Err(errors::refused(refusal));
            }
            Some(outcome) if spend.is_decided() => outcome.balance.clone(),
            _ => current(head, call)?.balance(),
        };
        let (balance, redemption) = (present::balance(&balance), present::redemption(&spend));
        Ok(pb::SpendPointsResponse { balance, redemption })
    }

    pub(super) async fn refund_redemption(
        &self,
        request: pb::RefundRedemptionRequest,
        call: &Call,
    ) -> Reply<pb::RefundRedemptionResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let mut spend = self.look_up(&id, Kind::Spend, request.redemption_id).await?;
        let refund =
            call.submission(spend.submission.command.id.clone(), Action::Refund, request.reason)?;
        let applied = self.apply(&id, refund, call).await?;
        spend.sequel = Some(applied.request.into());
        let balance = present::balance(&applied.outcome.balance);
        Ok(pb::RefundRedemptionResponse { balance, redemption: present::redemption(&spend) })
    }

    pub(super) async fn get_redemption(
        &self,
        request: pb::GetRedemptionRequest,
        _: &Call,
    ) -> Reply<pb::GetRedemptionResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let spend = self.look_up(&id, Kind::Spend, request.redemption_id).await?;
        let mut counted = 0;
        let failed = self.storage.failed_attempts(&id, &spend.submission.command.id).await?;
        let failed_attempts = failed.into_iter().map(|attempt| {
            counted += i32::from(!attempt.was_quick);
            pb::FailedAttempt {
                number: if attempt.was_quick { 0 } else { counted },
                failed_at: Some(time::encode(attempt.at)),
                error: attempt.error,
            }
        });
        let redemption = present::redemption(&spend);
        Ok(pb::GetRedemptionResponse { redemption, failed_attempts: failed_attempts.collect() })
    }

    /// A reward that is gone or sold out is refused without using the id up, unless this is a repeat.
    async fn buy(&self, id: &CustomerId, spend: &RequestId, reward_id: &str) -> Reply<Action> {
        input::id("reward_id", reward_id)?;
        let refusal = match self.storage.reward(reward_id).await? {
            None => errors::reward_not_found(),
            Some(reward) if reward.remaining() == Some(0) => errors::refused(&Refusal::OutOfStock),
            Some(reward) => {
                return Ok(Action::Spend { points: reward.points, prize: Some(reward.prize) });
            }
        };
        let (first, _) = self.storage.request(id, &RequestKey(Kind::Spend, spend.clone())).await?;
        let first = first.ok_or(refusal)?.submission.command.action;
        match &first {
            Action::Spend { prize: Some(prize), .. } if prize.id == reward_id => Ok(first),
            _ => Err(errors::conflict(Kind::Spend, "reward_id")),
        }
    }
}
