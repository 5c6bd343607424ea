use serde::{Deserialize, Serialize};

use crate::{Amount, Earning, Payment, Points, Terms, Voucher, is_default};

/// What a command needs besides its member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Context {
    /// Those in force when it was accepted.
    pub terms: Terms,
    /// Those that price a purchase, if they differ.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pricing: Option<Terms>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Option<Facts>,
    /// The limit in force when the command was accepted. `None` in histories of format 2.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_points_per_purchase: Option<Points>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Revision,
}

/// The revision of the rules' code that applies a batch. It is recorded with the batch, so that a
/// replay gives the original results after the code has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    #[default]
    Format2,
    /// Merges old shortfalls instead of dropping them, and compares an imported row with the
    /// balance including held points.
    Format3,
}

/// What a command undoes. A member cannot remember that for ever, so it comes from the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Facts {
    Purchase {
        amount: Amount,
        earning: Earning,
        /// By earlier returns.
        returned: Amount,
        /// What expired of the purchase's lot, less what earlier returns have counted.
        lapsed: Points,
    },
    Spend {
        voucher: Voucher,
        payment: Payment,
    },
}
