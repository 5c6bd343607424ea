use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// Names one spend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub customer_id: String,
    pub redemption_id: String,
}

pub struct Spend {
    pub key: Key,
    pub state: State,
    /// `None` if it is cancelled.
    pub voucher: Option<Voucher>,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Reserved,
    Cancelled,
    Confirmed,
    Used,
    Void,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Voucher {
    pub code: String,
    pub points: i64,
    pub value: String,
    pub currency: String,
    pub reserved_at: Timestamp,
    pub reward_id: String,
    pub reward_name: String,
    pub used: Option<Use>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Use {
    pub at: Timestamp,
    /// The caller's, or else one that no repeat can have.
    pub id: String,
    pub actor: String,
}

impl State {
    /// The states from which a spend can come to this one.
    pub fn follows(self) -> &'static [Self] {
        match self {
            Self::Reserved => &[],
            Self::Cancelled | Self::Confirmed => &[Self::Reserved],
            Self::Used => &[Self::Confirmed],
            Self::Void => &[Self::Reserved, Self::Confirmed],
        }
    }
}
