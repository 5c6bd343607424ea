//! Earning, and returns.

use jiff::SignedDuration;
use loyalty_rules::{
    Action, Amount, Command, CustomerId, Event, Kind, Refusal, RequestId, RequestKey,
};
use proto::{error::invalid, input, loyalty as pb, paging::Page, time};

use super::{Api, Call, Reply, errors, members::current, parse, present, writes::admitted};
use crate::storage::{Queue, Request, Submission, Urgency};

/// A till's clock may be wrong by a time zone, but a later time is a mistake.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

impl Api {
    pub(super) async fn earn_points(
        &self,
        request: pb::EarnPointsRequest,
        call: &Call,
    ) -> Reply<pb::EarnPointsResponse> {
        let (id, purchase) = self.purchase(request, call).await?;
        let outcome = self.apply(&id, purchase, call).await?.outcome;
        Ok(pb::EarnPointsResponse {
            balance: present::balance(&outcome.balance),
            points_earned: present::earned(Some(&outcome.event)),
        })
    }

    /// One purchase that is refused does not stop the others.
    pub(super) async fn record_purchases(
        &self,
        request: pb::RecordPurchasesRequest,
        call: &Call,
    ) -> Reply<pb::RecordPurchasesResponse> {
        input::batch("purchases", &request.purchases)?;
        let (mut results, mut valid, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (place, sent) in request.purchases.into_iter().enumerate() {
            let (customer_id, purchase_id) = (sent.customer_id.clone(), sent.purchase_id.clone());
            results.push(pb::PurchaseResult { customer_id, purchase_id, ..Default::default() });
            match self.validate_batch_purchase(sent, call).await {
                Ok(purchase) => {
                    valid.push(purchase);
                    places.push(place);
                }
                Err(error) => fill(&mut results[place], Err(error)),
            }
        }

        let admissions = self.storage.enqueue(&valid, Urgency::Background).await?;
        self.dispatcher.note_call();
        self.dispatcher.wake(Queue::Live);
        for ((place, (_, purchase)), admission) in places.into_iter().zip(&valid).zip(admissions) {
            fill(&mut results[place], admitted(purchase, admission));
        }
        Ok(pb::RecordPurchasesResponse { results })
    }

    /// Runs the very command that earning would, on a copy of the member.
    pub(super) async fn preview_points(
        &self,
        request: pb::PreviewPointsRequest,
        call: &Call,
    ) -> Reply<pb::PreviewPointsResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let earn = earn(&request.amount, None, request.occurred_at, call)?;
        let mut command = call.without_id(earn, String::new())?.command;
        command.grantor = call.build_staff_grantor(&id);
        let member = current(self.head(&id, call).await?, call)?;
        let (event, balance) = call.foresee(&member, &command);
        if let Event::Refused(refusal) = event {
            return Err(errors::refused(&refusal));
        }
        let pb::Purchase { rules_version, promotion, expires_at, .. } = present::priced(&command);
        let (points, tier) = (present::earned(Some(&event)), balance.tier);
        Ok(pb::PreviewPointsResponse { points, tier, rules_version, promotion, expires_at })
    }

    pub(super) async fn return_purchase(
        &self,
        request: pb::ReturnPurchaseRequest,
        call: &Call,
    ) -> Reply<pb::ReturnPurchaseResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let purchase = parse::request_id(Kind::Earn, request.purchase_id)?;
        let return_id = parse::request_id(Kind::Return, request.return_id)?;
        let decimal_places = self.decimal_places_of(&id, &purchase).await?;
        let decimal_places =
            decimal_places.unwrap_or(call.programme().terms.currency.decimal_places);
        let amount = parse::amount("amount", &request.amount, decimal_places)?;

        let submission =
            call.submission(return_id, Action::Return { purchase, amount }, String::new())?;
        let applied = self.apply(&id, submission, call).await?;
        Ok(pb::ReturnPurchaseResponse {
            balance: present::balance(&applied.outcome.balance),
            purchase_return: present::purchase_return(&applied.request),
        })
    }

    pub(super) async fn get_purchase(
        &self,
        request: pb::GetPurchaseRequest,
        _: &Call,
    ) -> Reply<pb::GetPurchaseResponse> {
        let id = parse::customer_id(request.customer_id)?;
        let purchase = self.look_up(&id, Kind::Earn, request.purchase_id).await?;
        Ok(pb::GetPurchaseResponse { purchase: present::purchase(&id, &purchase) })
    }

    pub(super) async fn list_refused_purchases(
        &self,
        request: pb::ListRefusedPurchasesRequest,
        _: &Call,
    ) -> Reply<pb::ListRefusedPurchasesResponse> {
        let page = Page::parse("refused purchases", request.page_size, &request.page_token)?;
        let (refused, next_page_token) = self.storage.refused_purchases(&page).await?;
        let purchases = refused.iter().filter_map(|(id, it)| present::purchase(id, it)).collect();
        Ok(pb::ListRefusedPurchasesResponse { purchases, next_page_token })
    }

    /// Refuses a new purchase that exceeds the limit at every tier, so that the batch's reply
    /// reports it. A repeat keeps its first outcome, whatever the limit is now.
    async fn validate_batch_purchase(
        &self,
        request: pb::EarnPointsRequest,
        call: &Call,
    ) -> Reply<(CustomerId, Submission)> {
        let (customer_id, submission) = self.purchase(request, call).await?;
        if let Some(refusal) = check_limit_at_lowest_rate(&submission.command, call)
            && self.find_purchase_amount(&customer_id, &submission.command.id).await?.is_none()
        {
            return Err(errors::refused(&refusal));
        }
        Ok((customer_id, submission))
    }

    async fn purchase(
        &self,
        request: pb::EarnPointsRequest,
        call: &Call,
    ) -> Reply<(CustomerId, Submission)> {
        let customer_id = parse::customer_id(request.customer_id)?;
        let id = parse::request_id(Kind::Earn, request.purchase_id)?;
        let mut action = earn(&request.amount, None, request.occurred_at, call);
        if action.is_err() && call.programme().version > 1 {
            let as_at_first = self.decimal_places_of(&customer_id, &id).await?;
            action = earn(&request.amount, as_at_first, request.occurred_at, call);
        }
        let mut submission = call.submission(id, action?, String::new())?;
        submission.command.grantor = call.build_staff_grantor(&customer_id);
        Ok((customer_id, submission))
    }

    /// Those of a purchase that is stored. The currency may have changed since.
    async fn decimal_places_of(&self, id: &CustomerId, purchase: &RequestId) -> Reply<Option<u32>> {
        Ok(self.find_purchase_amount(id, purchase).await?.map(Amount::decimal_places))
    }

    /// Returns `None` unless the purchase is queued or applied.
    async fn find_purchase_amount(
        &self,
        id: &CustomerId,
        purchase: &RequestId,
    ) -> Reply<Option<Amount>> {
        let (bought, _) =
            self.storage.request(id, &RequestKey(Kind::Earn, purchase.clone())).await?;
        let bought = bought.filter(|bought| !matches!(bought.event(), Some(Event::Refused(_))));
        Ok(match bought.map(|bought| bought.submission.command.action) {
            Some(Action::Earn { amount, .. }) => Some(amount),
            _ => None,
        })
    }
}

/// Returns the refusal of a purchase that exceeds `max_points_per_purchase` at the lowest tier rate.
fn check_limit_at_lowest_rate(command: &Command, call: &Call) -> Option<Refusal> {
    let Action::Earn { amount, price, .. } = &command.action else { return None };
    let pricing = &call.rules.version(price.version)?.terms;
    let lowest_rate =
        pricing.tiers.iter().map(|tier| pricing.compute_earn_rate(tier, price)).min()?;
    let (points, limit) = (amount.points_at(lowest_rate), call.programme().max_points_per_purchase);
    (points > limit).then_some(Refusal::PurchaseTooLarge { points, limit })
}

fn earn(
    amount: &str,
    decimal_places: Option<u32>,
    occurred_at: Option<prost_types::Timestamp>,
    call: &Call,
) -> Reply<Action> {
    let occurred_at = occurred_at.map(|at| time::decode("occurred_at", at)).transpose()?;
    let time = occurred_at.unwrap_or(call.at);
    if time.duration_since(call.at) > MAX_CLOCK_SKEW {
        return Err(invalid("occurred_at", "is more than a day in the future"));
    }
    let decimal_places =
        decimal_places.unwrap_or(call.rules.at(time).terms.currency.decimal_places);
    let amount = parse::amount("amount", amount, decimal_places)?;
    Ok(Action::Earn { amount, occurred_at, price: call.rules.price(time) })
}

/// Completes a purchase's result from the earlier request that it repeats, if any, or from its error.
fn fill(result: &mut pb::PurchaseResult, admitted: Reply<Option<Request>>) {
    match admitted {
        Ok(first) => {
            let event = first.as_ref().and_then(Request::event);
            result.set_state(present::purchase_state(event));
            (result.duplicate, result.points_earned) = (first.is_some(), present::earned(event));
        }
        Err(error) => {
            result.set_state(pb::PurchaseState::Refused);
            result.refusal = Some(pb::Refusal::from(&error));
        }
    }
}
