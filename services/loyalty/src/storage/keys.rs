//! Every key of the loyalty service. Those of one partition share a hash tag.

use jiff::Timestamp;
use loyalty_rules::{CustomerId, RequestId, RequestKey};
use store::Partition;

use super::{Lane, Queue};

const SERVICE: &str = "loyalty";

/// A list of the rules' versions, from the second on.
pub const VERSIONS: &str = "loyalty:{programme}:versions";
/// A hash from id to [`super::Reward`].
pub const REWARDS: &str = "loyalty:{programme}:rewards";
/// A [`store::index`] of the rewards' ids.
pub const REWARD_INDEX: &str = "loyalty:{programme}:reward-index";
/// Hashes: from a reward's id to its stock, and to how much of that is taken; and from a spend to the
/// reward that it has taken, or to nothing once it never will.
pub const STOCK: [&str; 3] =
    ["loyalty:{programme}:stock", "loyalty:{programme}:taken", "loyalty:{programme}:claims"];

/// A [`super::LastAudit`].
pub const LAST_AUDIT: &str = "loyalty:{programme}:last-audit";
/// The [`super::AuditCheckpoint`] of the scheduled audit that is in progress.
pub const AUDIT_CHECKPOINT: &str = "loyalty:{programme}:audit-checkpoint";
/// The key that encrypts voucher codes in workflow histories.
pub const VOUCHER_CODE_KEY: &str = "loyalty:{programme}:voucher-code-key";

/// A hash: the `view`, the last command queued (`command`, `command_token`), the last one applied
/// (`applied`, `applied_token`), the last record stored (`record`, `record_token`) and, while they
/// apply, `failures`, `frozen`, `rebased`, the last `erasure` and the cached `id_reuse`.
pub fn head(customer_id: &CustomerId) -> String {
    of_member("head", customer_id)
}

/// A list of the commands after `applied`, each as `number token previous-token json`.
pub fn inbox(customer_id: &CustomerId) -> String {
    of_member("inbox", customer_id)
}

/// A hash from `kind:id` to a [`super::Request`], kept for ever, with the [`field`]s beside those.
pub fn requests(customer_id: &CustomerId) -> String {
    of_member("requests", customer_id)
}

/// The other fields of [`requests`].
pub mod field {
    use super::*;

    /// Where a request moves if its refusal frees its id.
    pub fn refused(key: &RequestKey) -> String {
        format!("refused {key}")
    }

    /// A refused purchase's entry in [`super::refused`].
    pub fn listed(key: &RequestKey) -> String {
        format!("listed {key}")
    }

    /// How much of a purchase has been returned.
    pub fn returned(purchase: &RequestId) -> String {
        format!("returned {purchase}")
    }

    /// How many of a lot's points expired, less those that returns have claimed.
    pub fn lapsed(lot: Timestamp) -> String {
        format!("lapsed {lot}")
    }

    /// The command with which one person would decide an adjustment.
    pub fn vote(voter: &str, approved: bool) -> String {
        format!("vote {voter} {approved}")
    }
}

/// A list of the requests that a repair has taken out of the inbox, and is to queue again.
pub fn parked(customer_id: &CustomerId) -> String {
    of_member("parked", customer_id)
}

/// A set of the losses that a repair has yet to tell of.
pub fn lost(customer_id: &CustomerId) -> String {
    of_member("lost", customer_id)
}

/// Exists while a repair has the member.
pub fn repairing(customer_id: &CustomerId) -> String {
    of_member("repairing", customer_id)
}

/// A stream of entries, whose ids are their numbers.
pub fn ledger(customer_id: &CustomerId) -> String {
    of_member("ledger", customer_id)
}

/// A list of [`super::FailedAttempt`]s, which expires.
pub fn failed_attempts(customer_id: &CustomerId, spend: &RequestId) -> String {
    format!("{}\0{spend}", of_member("attempts", customer_id))
}

/// A [`store::DueSet`]. A member whose inbox is not empty is in one of the two.
pub fn due(partition: Partition, queue: Queue) -> String {
    partition.key(SERVICE, if queue == Queue::Idle { "idle" } else { "due" })
}

/// The number of commands in all of the partition's inboxes.
pub fn backlog(partition: Partition) -> String {
    partition.key(SERVICE, "backlog")
}

/// A [`store::index`] of refused purchases, each as the customer's id, a NUL and the purchase's.
pub fn refused(partition: Partition) -> String {
    partition.key(SERVICE, "refused")
}

/// The same for the adjustments that wait for approval.
pub fn approvals(partition: Partition) -> String {
    partition.key(SERVICE, "approvals")
}

/// A [`store::index`] of all who are or were members.
pub fn members(partition: Partition) -> String {
    partition.key(SERVICE, "members")
}

/// A sorted set of the current members, scored by their lifetime points.
pub fn lifetimes(partition: Partition) -> String {
    partition.key(SERVICE, "lifetimes")
}

/// A hash from `day movement`, and from `movement` for all time, to the change in points.
pub fn totals(partition: Partition) -> String {
    partition.key(SERVICE, "totals")
}

/// A stream of records, each in a field that is named for its member.
pub fn events(partition: Partition) -> String {
    partition.key(SERVICE, "events")
}

/// The id of the last event that has been dropped.
pub fn events_trimmed(partition: Partition) -> String {
    partition.key(SERVICE, "events-trimmed")
}

/// A stream of jobs.
pub fn outbox(partition: Partition, lane: Lane) -> String {
    partition.key(SERVICE, format_args!("outbox:{}", lane.name()))
}

fn of_member(what: &str, customer_id: &CustomerId) -> String {
    Partition::of(&customer_id.0).key(SERVICE, format_args!("{what}:{customer_id}"))
}
