use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, IntoStaticStr};

use crate::{Amount, Grantor, Lots, Points, Price, RequestId, is_default};

/// What was asked of one member. It holds no free text or name, which could be personal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub id: RequestId,
    /// When it was accepted.
    pub at: Timestamp,
    /// The version of the rules that was current then.
    pub rules: u32,
    pub action: Action,
    /// A W3C `traceparent`, which the rules only hand on to what the command leads to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: Option<String>,
    /// Set if the command's points count towards one person's daily approval threshold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grantor: Option<Grantor>,
}

#[derive(Clone, Debug, Serialize, Deserialize, EnumDiscriminants)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(
    name(Kind),
    derive(Hash, Serialize, Deserialize, IntoStaticStr),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case")
)]
pub enum Action {
    Enroll,
    Import {
        opening: Opening,
        /// Whether it may add to points that have moved here already.
        adds: bool,
    },
    Earn {
        amount: Amount,
        /// `None` if the caller left it to the server.
        #[serde(default, skip_serializing_if = "is_default")]
        occurred_at: Option<Timestamp>,
        price: Price,
    },
    Return {
        purchase: RequestId,
        amount: Amount,
    },
    Spend {
        points: Points,
        #[serde(default, skip_serializing_if = "is_default")]
        prize: Option<Prize>,
    },
    /// Its id is the spend's.
    Refund,
    /// The redemption service's answer to the refund with this id.
    EndRefund {
        voided: bool,
    },
    Adjust {
        points: Points,
        expires_at: Option<Timestamp>,
    },
    /// The end of the wait of the adjustment with this id.
    Decide {
        verdict: Verdict,
        /// The one in which it was asked for.
        membership: u32,
        points: Points,
        expires_at: Option<Timestamp>,
    },
    Leave,
    Rejoin,
    Erase,
    /// From the workflow's timer. Its time does the work, as any command's would.
    Tick,
}

/// What a member had in another system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    /// Stands for the row as it was given. What that comes to depends on the tiers and the time zone.
    pub fingerprint: String,
    pub points: Points,
    pub lifetime_points: Points,
    /// Together no more than `points`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lots: Lots,
    #[serde(default, skip_serializing_if = "is_default")]
    pub enrolled_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub grace_ends_at: Option<Timestamp>,
}

/// A reward from the catalogue, as it was when it was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prize {
    pub id: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub minimum_tier: Option<String>,
    /// If not the cash value of its price.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<Amount>,
    /// The ISO 4217 code of `value`. `None` in format 2, where it is the programme's currency.
    #[serde(default, skip_serializing_if = "is_default")]
    pub currency: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    Rejected,
    Lapsed,
}

/// What has one effect for ever, for one member.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestKey(pub Kind, pub RequestId);

impl Command {
    pub fn key(&self) -> RequestKey {
        RequestKey(self.action.kind(), self.id.clone())
    }

    /// The request whose outcome this command decides: itself, or the one that waited for it.
    pub fn answers(&self) -> RequestKey {
        let kind = match self.action.kind() {
            Kind::EndRefund => Kind::Refund,
            Kind::Decide => Kind::Adjust,
            kind => kind,
        };
        RequestKey(kind, self.id.clone())
    }

    /// The request that it undoes, whose [`crate::Facts`] it needs.
    pub fn undoes(&self) -> Option<RequestKey> {
        match &self.action {
            Action::Return { purchase, .. } => Some(RequestKey(Kind::Earn, purchase.clone())),
            Action::Refund => Some(RequestKey(Kind::Spend, self.id.clone())),
            _ => None,
        }
    }

    pub fn priced_by(&self) -> u32 {
        if let Action::Earn { price, .. } = &self.action { price.version } else { self.rules }
    }

    /// Whether it can follow `first` in a batch, and so share its context. Stored facts are true only
    /// once all earlier commands are stored, so a command that needs some goes alone.
    pub fn goes_with(&self, first: &Self) -> bool {
        let class = |command: &Self| (command.action.kind(), command.rules, command.priced_by());
        class(self) == class(first) && first.undoes().is_none()
    }
}

impl Action {
    /// Ends the wait of an adjustment that nobody has decided.
    pub const LAPSE: Self = Self::Decide {
        verdict: Verdict::Lapsed,
        membership: 0,
        points: Points::ZERO,
        expires_at: None,
    };

    pub fn kind(&self) -> Kind {
        self.into()
    }

    /// The field in which a repeat of this action differs from it, if any. A value that either
    /// left to the server differs from nothing.
    pub fn conflict_with(&self, repeat: &Self) -> Option<&'static str> {
        use Action::*;
        match (self, repeat) {
            (Earn { amount: a, .. }, Earn { amount: b, .. })
            | (Return { amount: a, .. }, Return { amount: b, .. })
                if a != b =>
            {
                Some("amount")
            }
            (Earn { occurred_at: Some(a), .. }, Earn { occurred_at: Some(b), .. }) => {
                (a != b).then_some("occurred_at")
            }
            (Return { purchase: a, .. }, Return { purchase: b, .. }) => {
                (a != b).then_some("purchase_id")
            }
            (Spend { points: a, prize: None }, Spend { points: b, prize: None })
            | (Adjust { points: a, .. }, Adjust { points: b, .. }) => (a != b).then_some("points"),
            (Spend { prize: a, .. }, Spend { prize: b, .. }) => {
                let [a, b] = [a, b].map(|prize| prize.as_ref().map(|prize| &prize.id));
                (a != b).then_some("reward_id")
            }
            _ => None,
        }
    }
}

impl Kind {
    /// Part of the stored format.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its id is one that a caller chose, and not one that was made up for it.
    pub fn has_callers_id(self) -> bool {
        matches!(self, Self::Earn | Self::Return | Self::Spend | Self::Refund | Self::Adjust)
    }

    /// Whether it can make a member of a customer who has never been one.
    pub fn makes_member(self) -> bool {
        matches!(self, Self::Enroll | Self::Import)
    }
}

/// Part of the stored format.
impl fmt::Display for RequestKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.0.name(), self.1)
    }
}
