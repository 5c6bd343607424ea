//! From what is stored to the messages of `member.proto`.

use jiff::Timestamp;
use loyalty_rules::{
    Action, Balance, Command, CustomerId, Entry, EntryKind, Event, Member, Points, Standing,
    Verdict,
};
use proto::{loyalty as pb, time};

use super::{Call, errors};
use crate::storage::Request;

pub fn balance(balance: &Balance) -> Option<pb::Balance> {
    Some(pb::Balance {
        points: balance.points.0,
        held_points: balance.held_points.0,
        lifetime_points: balance.lifetime_points.0,
        tier: balance.tier.clone(),
    })
}

pub fn expiring_soon(member: &Member, call: &Call) -> Option<pb::ExpiringSoon> {
    let lots = lots(member.expiring_soon(call.at), call);
    Some(pb::ExpiringSoon { points: lots.iter().map(|lot| lot.points).sum(), lots })
}

pub fn lots<'a>(
    lots: impl Iterator<Item = (&'a Timestamp, &'a Points)>,
    call: &Call,
) -> Vec<pb::Lot> {
    let last_day = |end| call.programme().last_day_before(end).to_string();
    lots.map(|(end, points)| pb::Lot { points: points.0, last_day: last_day(*end) }).collect()
}

/// Without the reason for leaving.
pub fn status(member: &Member, frozen: bool) -> pb::MemberStatus {
    let state = match member.standing() {
        Standing::NotEnrolled => pb::MemberState::Unspecified,
        Standing::Active => pb::MemberState::Active,
        Standing::Leaving(_) => pb::MemberState::Leaving,
        Standing::Expiring(_) | Standing::Expired(_) => pb::MemberState::Expired,
    };
    let departure = member.standing().departure();
    pb::MemberStatus {
        state: state.into(),
        enrolled_at: Some(time::encode(member.enrolled_at())),
        left_at: departure.map(|departure| time::encode(departure.left_at)),
        grace_ends_at: departure.map(|departure| time::encode(departure.grace_ends_at)),
        leave_reason: String::new(),
        frozen,
        erased: member.standing().is_erased(),
    }
}

pub fn transactions(
    id: &CustomerId,
    entries: Vec<(Entry, Option<Request>)>,
) -> Vec<pb::Transaction> {
    let transaction = |(entry, request): (Entry, Option<Request>)| {
        let kind = match entry.kind {
            EntryKind::Earn => pb::TransactionKind::Earn,
            EntryKind::Spend => pb::TransactionKind::Spend,
            EntryKind::Compensation => pb::TransactionKind::Compensation,
            EntryKind::Forfeit => pb::TransactionKind::Forfeit,
            EntryKind::Return => pb::TransactionKind::Return,
            EntryKind::Expiry => pb::TransactionKind::Expiry,
            EntryKind::Refund => pb::TransactionKind::Refund,
            EntryKind::Adjustment => pb::TransactionKind::Adjustment,
            EntryKind::Restoration => pb::TransactionKind::Restoration,
            EntryKind::Import => pb::TransactionKind::Import,
            EntryKind::ShortfallRecovery => pb::TransactionKind::ShortfallRecovery,
        };
        let request = request.as_ref();
        pb::Transaction {
            number: entry.number as i64,
            kind: kind.into(),
            points: entry.points.0,
            points_after: entry.points_after.0,
            recorded_at: Some(time::encode(entry.at)),
            purchase: request.and_then(|request| purchase(id, request)),
            redemption: request.and_then(redemption),
            purchase_return: request.and_then(purchase_return),
            adjustment: request.and_then(|request| adjustment(id, request)),
            rules_version: entry.rules as i32,
        }
    };
    entries.into_iter().map(transaction).collect()
}

/// `None` if the request is no purchase. The same goes for the other kinds below.
pub fn purchase(id: &CustomerId, request: &Request) -> Option<pb::Purchase> {
    let command = &request.submission.command;
    let Action::Earn { amount, occurred_at, .. } = command.action else { return None };
    Some(pb::Purchase {
        customer_id: id.0.clone(),
        purchase_id: command.id.0.clone(),
        amount: amount.to_string(),
        currency: request.currency.clone(),
        occurred_at: Some(time::encode(occurred_at.unwrap_or(command.at))),
        state: purchase_state(request.event()).into(),
        points_earned: earned(request.event()),
        refusal: refusal_in(request.event()),
        actor: request.submission.actor.clone(),
        returned_amount: request.returned.map(|amount| amount.to_string()).unwrap_or_default(),
        ..priced(command)
    })
}

/// The part of a purchase that its time decides.
pub fn priced(command: &Command) -> pb::Purchase {
    let Action::Earn { price, .. } = &command.action else { return pb::Purchase::default() };
    pb::Purchase {
        rules_version: price.version as i32,
        promotion: price.promotion.as_ref().map(|boost| boost.name.clone()).unwrap_or_default(),
        expires_at: price.expires_at.map(time::encode),
        ..Default::default()
    }
}

pub fn purchase_return(request: &Request) -> Option<pb::PurchaseReturn> {
    let command = &request.submission.command;
    let (Action::Return { amount, .. }, Some(Event::Returned(taken))) =
        (&command.action, request.event())
    else {
        return None;
    };
    Some(pb::PurchaseReturn {
        return_id: command.id.0.clone(),
        purchase_id: taken.purchase.0.clone(),
        amount: amount.to_string(),
        currency: request.currency.clone(),
        points_taken: taken.points.0,
        shortfall: taken.shortfall.0,
        points_expired: taken.lapsed.0,
        actor: request.submission.actor.clone(),
    })
}

pub fn redemption(request: &Request) -> Option<pb::Redemption> {
    let command = &request.submission.command;
    let Action::Spend { points, prize } = &command.action else { return None };
    let refund =
        request.sequel.as_ref().filter(|it| matches!(it.event(), Some(Event::Refunded { .. })));
    let voucher = request.event().and_then(|event| {
        let Event::Spent { voucher, .. } = event else { return None };
        let (value, currency) = (voucher.worth.value.to_string(), voucher.worth.currency.clone());
        Some(pb::Voucher { code: voucher.code.clone(), value, currency })
    });
    let state = match (refund, &voucher) {
        (Some(_), _) => pb::RedemptionState::Refunded,
        (_, Some(_)) => pb::RedemptionState::Completed,
        _ if request.is_decided() => pb::RedemptionState::Compensated,
        _ => pb::RedemptionState::Pending,
    };
    let (reward_id, reward_name) = prize.clone().map(|it| (it.id, it.name)).unwrap_or_default();
    let (refund_actor, refund_reason) = signature(refund.map(AsRef::as_ref));
    Some(pb::Redemption {
        redemption_id: command.id.0.clone(),
        state: state.into(),
        points: points.0,
        reason: request.submission.note.clone(),
        voucher,
        refusal: refusal_in(request.event()),
        actor: request.submission.actor.clone(),
        requested_at: Some(time::encode(command.at)),
        reward_id,
        reward_name,
        refund_actor,
        refund_reason,
    })
}

pub fn adjustment(id: &CustomerId, request: &Request) -> Option<pb::Adjustment> {
    let command = &request.submission.command;
    let Action::Adjust { points, .. } = command.action else { return None };
    let state = match request.event() {
        Some(Event::Adjusted { .. }) => pb::AdjustmentState::Applied,
        Some(Event::Declined(Verdict::Lapsed)) => pb::AdjustmentState::Lapsed,
        Some(Event::Declined(_)) => pb::AdjustmentState::Rejected,
        Some(Event::Refused(_)) => pb::AdjustmentState::Refused,
        _ => pb::AdjustmentState::Pending,
    };
    let (decided_by, decision_reason) = signature(request.sequel.as_deref());
    Some(pb::Adjustment {
        customer_id: id.0.clone(),
        adjustment_id: command.id.0.clone(),
        points: points.0,
        reason: request.submission.note.clone(),
        actor: request.submission.actor.clone(),
        requested_at: Some(time::encode(command.at)),
        state: state.into(),
        decided_by,
        decision_reason,
        refusal: refusal_in(request.event()),
    })
}

pub fn earned(event: Option<&Event>) -> i64 {
    if let Some(Event::Earned(earning)) = event { earning.points.0 } else { 0 }
}

pub fn purchase_state(event: Option<&Event>) -> pb::PurchaseState {
    match event {
        None => pb::PurchaseState::Queued,
        Some(Event::Refused(_)) => pb::PurchaseState::Refused,
        Some(_) => pb::PurchaseState::Applied,
    }
}

pub fn refusal_in(event: Option<&Event>) -> Option<pb::Refusal> {
    match event? {
        Event::Refused(cause) | Event::Compensated { cause, .. } => {
            Some((&errors::refused(cause)).into())
        }
        _ => None,
    }
}

/// Who sent a request, and why.
fn signature(request: Option<&Request>) -> (String, String) {
    request.map(|it| (it.submission.actor.clone(), it.submission.note.clone())).unwrap_or_default()
}
