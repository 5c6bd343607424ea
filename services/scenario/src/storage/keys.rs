//! Every key of the scenario service. All of a customer's are in that customer's partition.

use scenario_rules::Channel;
use store::Partition;

const SERVICE: &str = "scenario";

/// A hash: the `revision` of the two below, the sending `policy`, and each follower's cursor.
pub const HEAD: &str = "scenario:{all}:head";
/// A hash from id to [`super::Definition`].
pub const DEFINITIONS: &str = "scenario:{all}:definitions";
/// A hash from `id/version` to a graph. Version 0 is the one that was last saved.
pub const GRAPHS: &str = "scenario:{all}:graphs";
/// A list of dead letters, newest first.
pub const SET_ASIDE: &str = "scenario:{all}:set-aside";

pub fn follower_lease(name: &str) -> String {
    format!("scenario:{{all}}:lease:{name}")
}

/// A stream of the events that have yet to be routed.
pub fn events(partition: Partition) -> String {
    partition.key(SERVICE, "events")
}

/// A [`store::DueSet`] of the customers that have deferred events.
pub fn build_deferred_customers_key(partition: Partition) -> String {
    partition.key(SERVICE, "deferred")
}

/// A lexicographically sorted set of a customer's deferred events, each prefixed by its position.
pub fn build_deferred_events_key(customer_id: &str) -> String {
    Partition::of(customer_id).key(SERVICE, format_args!("deferred:{customer_id}"))
}

pub fn router_lease(partition: Partition) -> String {
    partition.key(SERVICE, "lease")
}

/// A set of the ids of a customer's events, kept for ever.
pub fn seen(customer_id: &str) -> String {
    Partition::of(customer_id).key(SERVICE, format_args!("seen:{customer_id}"))
}

/// A hash: the `recipient`, and the `revision` of all that is this customer's.
pub fn recipient(customer_id: &str) -> String {
    Partition::of(customer_id).key(SERVICE, format_args!("recipient:{customer_id}"))
}

pub fn run(id: &str) -> String {
    partition_in(id).key(SERVICE, format_args!("run:{id}"))
}

/// A [`store::index`] of runs: by scenario, by customer, and the live ones by scenario.
pub fn runs(partition: Partition) -> String {
    partition.key(SERVICE, "runs")
}

/// A [`store::DueSet`] of the runs that have ended, due when they are to be dropped.
pub fn ended(partition: Partition) -> String {
    partition.key(SERVICE, "ended")
}

/// A hash from a version, a node and what is counted, with NULs between them, to the count.
pub fn counts(partition: Partition, scenario_id: &str) -> String {
    partition.key(SERVICE, format_args!("counts:{scenario_id}"))
}

pub fn message(id: &str) -> String {
    partition_in(id).key(SERVICE, format_args!("message:{id}"))
}

/// A [`store::index`] of messages: everyone's, and by customer.
pub fn messages(partition: Partition) -> String {
    partition.key(SERVICE, "messages")
}

/// A [`store::DueSet`] of a channel's QUEUED messages.
pub fn queue(partition: Partition, channel: Channel) -> String {
    partition.key(SERVICE, format_args!("queue:{channel}"))
}

/// A [`store::index`] of the customers who have a suppression.
pub fn suppressed(partition: Partition) -> String {
    partition.key(SERVICE, "suppressed")
}

/// The random salt of the address digests in [`build_opt_outs_key`].
pub const OPT_OUT_SALT: &str = "scenario:{all}:opt-out-salt";

/// The opt-outs of the address with this digest: a hash with one field for each source.
pub fn build_opt_outs_key(digest: &str) -> String {
    Partition::of(digest).key(SERVICE, format_args!("opt-outs:{digest}"))
}

/// A hash from an unsubscribe token to its customer.
pub fn tokens(partition: Partition) -> String {
    partition.key(SERVICE, "tokens")
}

/// The id of a run or a message, and a token, begin with their customer's partition.
pub fn locatable(customer_id: &str, rest: &str) -> String {
    format!("{:x}{rest}", Partition::of(customer_id).number())
}

/// An id that was made up leads to some partition, which does not have it.
pub fn partition_in(id: &str) -> Partition {
    let number = id.chars().next().and_then(|digit| digit.to_digit(16));
    number.and_then(|number| Partition::all().nth(number as usize)).unwrap_or(Partition::of(id))
}
