use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{Amount, Lots, MAX_OPEN_SPENDS, Money, Points, Prize, RequestId, Verdict, is_default};

/// What happened to a member. Every command has exactly one as its outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Enrolled,
    Imported {
        points: Points,
    },
    Earned(Earning),
    Returned(Return),
    /// A spend is open. It ends in `Spent` or `Compensated`.
    Held {
        points: Points,
    },
    Spent {
        voucher: Voucher,
        payment: Payment,
    },
    Compensated {
        points: Points,
        cause: Refusal,
    },
    /// A refund is open. It ends in `Refunded`, or is refused because the voucher has been used.
    RefundOpened(Voucher),
    Refunded {
        points: Points,
    },
    /// Points that have just come back were missing when a return stopped at zero.
    ShortfallRecovered {
        points: Points,
    },
    /// It ends in `Adjusted` or `Declined`, or is refused.
    ApprovalRequested {
        membership: u32,
    },
    Adjusted {
        points: Points,
    },
    Declined(Verdict),
    ExpiryWarned {
        points: Points,
        first_lot: Timestamp,
    },
    PointsExpired {
        points: Points,
        lot: Timestamp,
    },
    Left {
        grace_ends_at: Timestamp,
    },
    Rejoined,
    /// This and `Erased` are followed by `Forfeited`, once no spend or refund is open.
    GraceEnded,
    Erased,
    Forfeited {
        points: Points,
    },
    /// From a repair and not from the rules: it stands for records that are lost.
    Restored {
        points: Points,
        /// With the change in held points.
        outstanding: Points,
    },
    /// The member already was as the command asked.
    Unchanged,
    Refused(Refusal),
}

/// What a purchase earned, with all that a return needs to undo it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earning {
    pub points: Points,
    /// Points for each unit of currency, after every multiplier.
    pub rate: Decimal,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lot: Option<Timestamp>,
    pub membership: u32,
}

/// What a return took back: `points`, `shortfall` and `lapsed` add up to what the goods had earned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Return {
    pub purchase: RequestId,
    /// By this return and those before it.
    pub returned: Amount,
    pub points: Points,
    pub shortfall: Points,
    /// Points that had expired, which the member does not lose twice.
    pub lapsed: Points,
    pub lot: Option<Timestamp>,
}

/// The points that a spend took, with all that giving them back needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payment {
    pub points: Points,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lots: Lots,
    /// How many shortfalls the member had had. Only a later one can be due to this spend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shortfalls: u64,
    pub membership: u32,
}

/// A reservation, as the redemption service made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Voucher {
    pub code: String,
    pub points: Points,
    pub worth: Money,
    pub reserved_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub prize: Option<Box<Prize>>,
}

/// The rule that a command broke, or why a spend was compensated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("the customer is not enrolled")]
    NotEnrolled,
    #[error("the member has left, and must rejoin first")]
    Leaving,
    #[error("the membership has expired, so the customer must enrol again")]
    Expired,
    #[error("the expired membership still has a spend open: try again shortly")]
    ForfeitPending,
    #[error("{asked} points were asked for, and the member has {available}")]
    InsufficientPoints { asked: Points, available: Points },
    #[error("the member has {MAX_OPEN_SPENDS} spends open already")]
    TooManyOpenSpends,
    #[error("a member can have {} points at most", Points::MAX)]
    TooManyPoints,
    #[error("the purchase would earn {points} points, and max_points_per_purchase is {limit}")]
    PurchaseTooLarge { points: Points, limit: Points },
    #[error(
        "the request would give {points} points, and the caller can give this member only \
         {remaining} more today under approval_threshold: request an adjustment for approval"
    )]
    ApprovalRequired { points: Points, remaining: Points },
    #[error("no purchase with this id has been credited to the member")]
    UnknownPurchase,
    #[error("only {left} of the purchase is left to return")]
    ReturnTooLarge { left: Amount },
    #[error("the reward is for members of the tier {0} and above")]
    TierTooLow(String),
    #[error("the reward is out of stock")]
    OutOfStock,
    #[error("only a spend that has completed, in this membership, can be refunded")]
    NotRefundable,
    #[error("the voucher has been used")]
    VoucherUsed,
    #[error("the member has earned or spent here already, and importing could count points twice")]
    InUse,
    #[error("Redis lost what became of this request. The balance is right, whichever it was")]
    OutcomeLost,
    #[error("the customer with this id has been erased")]
    Erased,
    #[error(
        "the member was imported with other values and has been active since: adjust it instead"
    )]
    ImportedAndInUse,
    #[error("the redemption service refused ({0})")]
    RedemptionRefused(String),
    #[error("the redemption service gave no answer ({0})")]
    RedemptionUnavailable(String),
}
