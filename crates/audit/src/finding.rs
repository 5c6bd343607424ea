use std::fmt;

use serde::{Deserialize, Serialize};

/// One discrepancy. It has ids and numbers, and neither personal data nor a voucher's code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Empty if it is about the programme as a whole.
    pub customer_id: String,
    pub kind: Kind,
    pub detail: String,
    /// The spend whose voucher is at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redemption_id: Option<String>,
    /// Whether no write on its way could explain it.
    #[serde(skip)]
    pub(crate) is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Frozen,
    NoWorkflow,
    TemporalBehind,
    RedisBehind,
    View,
    Ledger,
    Voucher,
    Totals,
    /// A service would not say, which is no proof of health.
    Unchecked,
}

impl Finding {
    pub(crate) fn certain(customer_id: &str, kind: Kind, detail: String) -> Self {
        Self {
            customer_id: customer_id.to_owned(),
            kind,
            detail,
            redemption_id: None,
            is_certain: true,
        }
    }

    pub(crate) fn suspected(customer_id: &str, kind: Kind, detail: String) -> Self {
        Self { is_certain: false, ..Self::certain(customer_id, kind, detail) }
    }

    /// Whether it goes on from an earlier look at its member, and is not new traffic. A look that
    /// failed neither clears a suspicion nor is cleared by one.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        let has_failed = [self.kind, earlier.kind].contains(&Kind::Unchecked);
        self == earlier || (has_failed && self.customer_id == earlier.customer_id)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.customer_id.is_empty() { "the programme" } else { &self.customer_id };
        write!(formatter, "{subject}: {}", self.detail)
    }
}
