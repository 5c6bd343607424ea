//! The programme's rules. They are synchronous, are handed the time, and return effects as data.
//!
//! A [`Member`] turns each [`Command`] into [`Event`]s. An [`Account`] wraps it in a journal, so
//! that each command is applied once and each [`Record`] is kept until it is stored. These types
//! are also the stored format, in Redis and in workflow histories.

mod account;
mod command;
mod context;
mod effects;
mod event;
mod grants;
mod journal;
mod member;
mod merged_swaps;
mod programme;
mod purse;
mod rulebook;
mod shortfalls;
mod units;

pub use account::{Account, Batch, Snapshot};
pub use command::{Action, Command, Kind, Opening, Prize, RequestKey, Verdict};
pub use context::{Context, Facts, Revision};
pub use effects::{Entry, EntryKind, Movement, Notice, Settlement};
pub use event::{Earning, Event, Payment, Refusal, Return, Voucher};
pub use grants::Grantor;
pub use journal::{Divergence, Numbered, Position, Record, Token};
pub use member::{Balance, Change, Departure, Hold, MAX_OPEN_SPENDS, Member, Standing};
pub use programme::{
    Currency, DEFAULT_MAX_POINTS_PER_PURCHASE, Programme, Promotion, ReturnPolicy, Terms, Tier,
};
pub use purse::Lots;
pub use rulebook::{Boost, Price, Rulebook};
pub use units::{Amount, CustomerId, DecimalError, Money, Points, RequestId, parse_decimal};

/// Leaves a field out of what is stored.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
