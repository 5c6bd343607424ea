//! The loyalty service's errors. `docs/api.md` lists their reasons, which are stable.

use loyalty_rules::{Kind, Refusal};
use proto::error::{about, status};
use tonic::{Code, Status};

use super::parse::id_field;
use crate::storage::{Head, Request, Submission};

pub fn refused(refusal: &Refusal) -> Status {
    let reason = match refusal {
        Refusal::NotEnrolled => return member_not_found(),
        Refusal::UnknownPurchase => return request_not_found(Kind::Earn),
        Refusal::Leaving => "MEMBER_LEAVING",
        Refusal::Expired | Refusal::Erased => "MEMBER_EXPIRED",
        Refusal::ForfeitPending => "FORFEIT_PENDING",
        Refusal::InsufficientPoints { .. } => "INSUFFICIENT_POINTS",
        Refusal::TooManyOpenSpends => "TOO_MANY_OPEN_SPENDS",
        Refusal::TooManyPoints => "TOO_MANY_POINTS",
        Refusal::PurchaseTooLarge { .. } => "PURCHASE_TOO_LARGE",
        Refusal::ApprovalRequired { .. } => "APPROVAL_REQUIRED",
        Refusal::ReturnTooLarge { .. } => "RETURN_TOO_LARGE",
        Refusal::TierTooLow(_) => "TIER_TOO_LOW",
        Refusal::OutcomeLost => "OUTCOME_LOST",
        Refusal::OutOfStock => "OUT_OF_STOCK",
        Refusal::NotRefundable => "NOT_REFUNDABLE",
        Refusal::VoucherUsed => "VOUCHER_USED",
        Refusal::InUse | Refusal::ImportedAndInUse => "MEMBER_IN_USE",
        Refusal::RedemptionRefused(_) => "REDEMPTION_REFUSED",
        Refusal::RedemptionUnavailable(_) => "REDEMPTION_UNAVAILABLE",
    };
    status(Code::FailedPrecondition, reason, refusal.to_string())
}

/// Refuses a submission that reuses an id with other values.
pub fn check_repeat(first: &Request, repeat: &Submission) -> Result<(), Status> {
    let kind = repeat.command.action.kind();
    first.submission.conflict_with(repeat).map_or(Ok(()), |field| Err(conflict(kind, field)))
}

pub fn conflict(kind: Kind, field: &str) -> Status {
    let problem = format!("has been used with a different value of {field}");
    about(id_field(kind), Code::AlreadyExists, "ID_CONFLICT", problem)
}

pub fn customer_not_found() -> Status {
    about(
        "customer_id",
        Code::NotFound,
        "CUSTOMER_NOT_FOUND",
        "no customer has this id: create it first",
    )
}

pub fn member_not_found() -> Status {
    about(
        "customer_id",
        Code::NotFound,
        "MEMBER_NOT_FOUND",
        "no member has this id: enrol the customer first",
    )
}

/// For a head that has no member.
pub fn no_member_in(head: &Head) -> Status {
    match head {
        Head { frozen: true, .. } => frozen(),
        Head { is_known: true, .. } => status(
            Code::Unavailable,
            "STILL_QUEUED",
            "the member is still being enrolled or imported",
        ),
        _ => member_not_found(),
    }
}

pub fn request_not_found(kind: Kind) -> Status {
    let (reason, problem) = match kind {
        Kind::Spend => ("REDEMPTION_NOT_FOUND", "has not been used for this member"),
        Kind::Adjust => ("ADJUSTMENT_NOT_FOUND", "has not been used for this member"),
        _ => ("PURCHASE_NOT_FOUND", "has not been credited to this member"),
    };
    about(id_field(kind), Code::NotFound, reason, problem)
}

pub fn reward_not_found() -> Status {
    about("reward_id", Code::NotFound, "REWARD_NOT_FOUND", "no reward has this id")
}

pub fn stopping() -> Status {
    status(
        Code::Unavailable,
        "SERVICE_UNAVAILABLE",
        "the server is stopping: open the stream again",
    )
}

pub fn frozen() -> Status {
    let message =
        "Redis and Temporal disagree about this member, so its writes wait until that is repaired";
    status(Code::FailedPrecondition, "MEMBER_FROZEN", message)
}

pub fn backlog_full() -> Status {
    status(
        Code::ResourceExhausted,
        "BACKLOG_FULL",
        "too many commands are waiting: try again shortly",
    )
}

pub fn overloaded() -> Status {
    let message = "too many members are being worked on: try again shortly";
    status(Code::ResourceExhausted, "OVERLOADED", message)
}

pub fn still_queued() -> Status {
    let message = "the request is stored and will be applied: repeat it to learn its outcome";
    status(Code::Unavailable, "STILL_QUEUED", message)
}

pub fn request_lost() -> Status {
    status(Code::Unavailable, "STORE_UNAVAILABLE", "Redis no longer has the request: send it again")
}
