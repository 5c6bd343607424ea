//! All that a verdict rests on. It is saved as JSON, and can be checked again without a stack.

use std::{collections::BTreeMap, time::SystemTime};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::verdict::Expectations;

/// Microseconds since the run began, on one clock that never goes back.
pub type Micros = u64;

/// A call that timed out is assumed to reach its service within this time after its end, or never.
/// A service drops a call at its deadline, but a paused process reads its sockets late.
pub const MAX_ARRIVAL_DELAY: Micros = 60_000_000;
/// The points that each run of the experiment's scenario awards.
pub const AWARD_POINTS: i64 = 5;
/// Below a customer's daily limit of entries to one scenario.
pub const MAX_EVENTS_PER_MEMBER: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub(crate) experiment: String,
    pub(crate) seed: u64,
    pub(crate) expect: Expectations,
    pub(crate) rules: Rules,
    /// Only those that took effect.
    pub(crate) faults: Vec<Injected>,
    pub(crate) members: BTreeMap<String, History>,
    /// The wall-clock time at 0 [`Micros`], for finding a call in the stack's logs.
    #[serde(default, with = "humantime_serde")]
    pub(crate) started_at: Option<SystemTime>,
    /// The final `remaining` of each of [`Rules::rewards`], by id.
    #[serde(default)]
    pub(crate) remaining_stock: BTreeMap<String, i64>,
    /// Failures of the runner's own steps after the clients had started.
    #[serde(default)]
    pub(crate) runner_errors: Vec<String>,
}

/// The programme's settings, and the rewards and the scenario that the run created.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub earn_rate: Decimal,
    /// Lowest first.
    pub tiers: Vec<Tier>,
    pub approval_threshold: i64,
    /// The programme's version when the clients started.
    pub version: i32,
    /// The return policy of `version`.
    pub stops_at_zero: bool,
    /// Whether the run may change the programme. Each later version then toggles the return policy.
    pub is_mutable: bool,
    /// Only the acknowledged ones.
    pub policy_changes: Vec<PolicyChange>,
    pub rewards: Vec<Reward>,
    pub scenario_id: Option<String>,
    /// Whether the stack has active scenarios of its own, whose awards and emails are not checked.
    pub has_other_scenarios: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PolicyChange {
    pub acknowledged_at: Micros,
    pub version: i32,
}

#[derive(Serialize, Deserialize)]
pub struct Reward {
    pub id: String,
    pub points: i64,
    pub stock: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Tier {
    pub name: String,
    pub threshold: i64,
    pub multiplier: Decimal,
}

#[derive(Serialize, Deserialize)]
pub struct Injected {
    pub at: Micros,
    pub what: String,
    #[serde(default)]
    pub kind: FaultKind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// A state that the chaos service sets on a service.
    #[default]
    State,
    Kill,
    Pause,
    Cut,
    Failover,
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub calls: Vec<Call>,
    pub end: Ending,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Unread,
    /// What the member was still waiting for when time ran out.
    WaitedFor(String),
    #[serde(untagged)]
    Settled(Box<End>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    /// Otherwise it is from before or after the faults.
    pub by_client: bool,
    pub began: Micros,
    pub ended: Micros,
    pub request: Request,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request {
    Enrol,
    /// With `queued` by RecordPurchases, and otherwise by EarnPoints.
    Purchase {
        id: String,
        cents: i64,
        queued: bool,
        /// Unix seconds. Set only to backdate the purchase so far that its points have expired.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        occurred_at: Option<u64>,
    },
    Spend {
        id: String,
        /// With `reward`, its price.
        points: i64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reward: Option<String>,
    },
    Return {
        id: String,
        purchase: String,
        cents: i64,
    },
    Leave,
    Rejoin,
    Read,
    LookUpPurchase {
        id: String,
    },
    LookUpSpend {
        id: String,
    },
    Refund {
        spend: String,
    },
    UseVoucher {
        spend: String,
        code: String,
        use_id: String,
    },
    Adjust {
        id: String,
        points: i64,
    },
    /// Approves or rejects the adjustment `id`.
    Decide {
        id: String,
        approves: bool,
    },
    /// Creates the customer and the member.
    Import {
        points: i64,
        /// The part of `points` in a lot whose last day has passed.
        expired_points: i64,
        /// Unix seconds. If set, the member is leaving and expires then.
        grace_ends_at: Option<u64>,
    },
    /// DeleteCustomer.
    Erase,
    /// Publishes the event that triggers the experiment's scenario.
    Publish {
        event: String,
    },
    /// InspectMember, which queries the member's workflow.
    Inspect,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    /// It may have taken effect, or may yet.
    Unknown {
        error: String,
    },
    Refused {
        reason: String,
    },
    /// Success, for a request whose reply has no value to check.
    Done,
    /// A purchase is queued, a spend or an adjustment is pending, or an erasure is incomplete.
    Undecided,
    /// The absolute value of the points of a purchase, a return or an adjustment.
    Applied {
        points: i64,
        balance: Option<Balance>,
    },
    Completed {
        code: String,
        balance: Option<Balance>,
    },
    Compensated {
        reason: String,
        balance: Option<Balance>,
    },
    /// `left_at` is set during a grace period, and tells one from another.
    Status {
        balance: Balance,
        left_at: Option<String>,
        #[serde(default)]
        has_ended: bool,
        #[serde(default)]
        is_frozen: bool,
    },
    Refunded {
        balance: Option<Balance>,
    },
    /// An adjustment was rejected or has lapsed.
    Declined,
    Inspected {
        /// The balance in Redis. `None` while an import is queued.
        balance: Option<Balance>,
        /// Empty unless the member is frozen.
        frozen_reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balance {
    pub points: i64,
    pub held: i64,
    pub lifetime: i64,
    pub tier: String,
}

/// What the services hold about a member once all is quiet.
#[derive(Serialize, Deserialize)]
pub struct End {
    pub balance: Balance,
    /// Oldest first.
    pub ledger: Vec<Entry>,
    pub vouchers: Vec<Voucher>,
    /// How many of each template.
    pub emails: BTreeMap<String, usize>,
    /// The balance in the member's workflow, if Temporal has one.
    #[serde(default)]
    pub workflow_balance: Option<Balance>,
    #[serde(default)]
    pub is_erased: bool,
    #[serde(default)]
    pub is_customer_deleted: bool,
    /// The runs of the experiment's scenario.
    #[serde(default)]
    pub runs: Vec<Run>,
    /// The number of scenario emails in the mailbox, by subject. The subject is the event's id.
    #[serde(default)]
    pub scenario_emails: BTreeMap<String, usize>,
    /// The number of messages that the scenario service stores.
    #[serde(default)]
    pub message_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub id: String,
    pub points: i64,
    pub points_after: i64,
    #[serde(default)]
    pub rules_version: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Earn,
    Spend,
    Compensation,
    Return,
    Refund,
    Adjustment,
    Import,
    Expiry,
    ShortfallRecovery,
    Forfeit,
    /// One that no client asks for.
    Other,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Voucher {
    pub spend: String,
    pub points: i64,
    pub code: String,
    #[serde(default)]
    pub reward: Option<String>,
    #[serde(default)]
    pub state: VoucherState,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VoucherState {
    #[default]
    Usable,
    /// With its `use_id`.
    Used(String),
    Void,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub event: String,
    /// The output of the award node. Empty until the run has left that node.
    pub award_output: String,
    /// The code that explains `award_output`, or the wait at that node.
    pub award_reason: String,
}

impl Rules {
    /// Whether returns stop at zero under the programme's `version`.
    pub fn stops_at_zero_in(&self, version: i32) -> bool {
        self.stops_at_zero != (self.is_mutable && version.abs_diff(self.version) % 2 == 1)
    }
}

impl History {
    /// Whether a client tried to delete the customer. The runner then completes the erasure.
    pub fn has_erasure(&self) -> bool {
        self.calls.iter().any(|call| call.request == Request::Erase)
    }
}

impl Request {
    /// The id that it is about. A member's ids differ across kinds too.
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Purchase { id, .. }
            | Self::Spend { id, .. }
            | Self::Return { id, .. }
            | Self::LookUpPurchase { id }
            | Self::LookUpSpend { id }
            | Self::Adjust { id, .. }
            | Self::Decide { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The cents or points of a write.
    pub fn value(&self) -> Option<i64> {
        match self {
            Self::Purchase { cents, .. } | Self::Return { cents, .. } => Some(*cents),
            Self::Spend { points, .. } | Self::Adjust { points, .. } => Some(*points),
            _ => None,
        }
    }

    pub fn creates_member(&self) -> bool {
        matches!(self, Self::Enrol | Self::Import { .. })
    }

    /// Whether it imports a member whose grace period ends during the run.
    pub fn imports_leaving_member(&self) -> bool {
        matches!(self, Self::Import { grace_ends_at: Some(_), .. })
    }

    pub fn is_refund_of(&self, spend_id: &str) -> bool {
        matches!(self, Self::Refund { spend } if spend == spend_id)
    }

    /// Asks what became of a purchase or a spend.
    pub fn look_up(&self) -> Option<Self> {
        match self {
            Self::Purchase { id, .. } | Self::LookUpPurchase { id } => {
                Some(Self::LookUpPurchase { id: id.clone() })
            }
            Self::Spend { id, .. } | Self::LookUpSpend { id } => {
                Some(Self::LookUpSpend { id: id.clone() })
            }
            _ => None,
        }
    }
}

impl Answer {
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown { .. })
    }

    /// Whether it is an outcome that its id keeps for ever.
    pub fn is_final(&self) -> bool {
        matches!(
            self,
            Self::Applied { .. }
                | Self::Completed { .. }
                | Self::Compensated { .. }
                | Self::Refunded { .. }
                | Self::Declined
        )
    }

    pub fn is_refused_with(&self, expected_reason: &str) -> bool {
        matches!(self, Self::Refused { reason } if reason == expected_reason)
    }

    pub fn balance(&self) -> Option<&Balance> {
        match self {
            Self::Applied { balance, .. }
            | Self::Completed { balance, .. }
            | Self::Compensated { balance, .. }
            | Self::Refunded { balance }
            | Self::Inspected { balance, .. } => balance.as_ref(),
            Self::Status { balance, .. } => Some(balance),
            _ => None,
        }
    }
}
