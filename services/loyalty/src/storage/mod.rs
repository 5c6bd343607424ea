//! All that is in Redis: the members with their inboxes, ledgers and outbox, and the programme.

mod attempts;
mod audit;
mod catalogue;
mod commit;
mod currency;
mod events;
mod id_reuse;
mod inbox;
mod keys;
mod notes;
mod outbox;
mod reads;
mod recovery;
mod request;
mod rules;
mod totals;
mod voucher_codes;
mod writes;

use loyalty_rules::CustomerId;
use parking_lot::Mutex;
use store::{Announcements, Listener, Redis};
use tokio::sync::Notify;

pub use self::{
    attempts::FailedAttempt,
    audit::{AuditCheckpoint, LastAudit},
    catalogue::{Reward, RewardUpdate},
    commit::Committed,
    events::Cursor,
    inbox::{Admission, LEASE, Queue, Urgency},
    outbox::{Lane, Parcel, Receipt},
    reads::Head,
    recovery::{Rebase, Stored},
    request::{Outcome, Request, Submission},
    totals::Moved,
    voucher_codes::LOST_CODE,
};

/// Carries the id of a member whose data has changed.
const CHANNEL: &str = "loyalty:changed";

pub struct Storage {
    redis: Redis,
    max_backlog: usize,
    announcements: Announcements,
    outbox_filled: [Notify; Lane::ALL.len()],
    job_awaited: [Notify; Lane::ALL.len()],
    rules: Mutex<rules::RulesCopy>,
}

impl Storage {
    pub fn new(redis: Redis, max_backlog: usize) -> Self {
        let announcements = Announcements::subscribe(&redis, CHANNEL);
        Self {
            redis,
            max_backlog,
            announcements,
            outbox_filled: Default::default(),
            job_awaited: Default::default(),
            rules: Default::default(),
        }
    }

    /// Wakes when any replica commits records of this member, or freezes it.
    pub fn listen(&self, customer_id: &CustomerId) -> Listener {
        self.announcements.listen(&customer_id.0)
    }

    /// The same for every member.
    pub fn listen_to_all(&self) -> Listener {
        self.announcements.listen_to_all()
    }
}
