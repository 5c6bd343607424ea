//! Waits until the mesh has finished its work after the faults, and reads the final state.
//!
//! First each member's open requests are resolved. Vouchers, emails, scenario runs, erasures and
//! stock follow asynchronously, so the final state is then read until it passes the checks or
//! stops changing.

mod requests;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until};

use self::requests::RequestResolver;
use crate::{
    check,
    recorder::Caller,
    recording::{Answer, End, Ending, Request, Rules},
};

/// The time without progress on any member after which a phase ends. It exceeds the overall timeout
/// of a spend. There is no limit while any member progresses.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(180);
const MAX_CONCURRENT_MEMBERS: usize = 32;
const PROGRESS_POLL_INTERVAL: Duration = Duration::from_secs(20);
const READ_INTERVAL: Duration = Duration::from_secs(1);

/// The time of the last progress.
struct ProgressTimer(Cell<Instant>);

impl ProgressTimer {
    fn start() -> Self {
        Self(Instant::now().into())
    }

    fn reset(&self) {
        self.0.set(Instant::now());
    }

    fn has_timed_out(&self) -> bool {
        self.0.get().elapsed() >= PROGRESS_TIMEOUT
    }

    async fn wait_for_timeout(&self) {
        while !self.has_timed_out() {
            sleep_until(self.0.get() + PROGRESS_TIMEOUT).await;
        }
    }
}

/// Records each member's end. Returns the remaining stock of each of `rules.rewards`, by id.
pub async fn settle_members(runner: &Caller<'_>, rules: &Rules) -> BTreeMap<String, i64> {
    let members = resolve_requests(runner).await;
    runner.recorder.show("reading the final state");
    read_ends(runner, rules, members).await;

    let timer = ProgressTimer::start();
    loop {
        let remaining_stock = runner.gateway.read_remaining_stock(rules).await.unwrap_or_default();
        let violations =
            check::check_stock(&runner.recorder.members.borrow(), rules, &remaining_stock);
        if violations.is_empty() || timer.has_timed_out() {
            return remaining_stock;
        }
        sleep(READ_INTERVAL).await;
    }
}

/// Returns the members whose requests are all resolved.
async fn resolve_requests(runner: &Caller<'_>) -> Vec<String> {
    let members: Vec<_> = runner.recorder.members.borrow().keys().cloned().collect();
    let (timer, resolved) = (ProgressTimer::start(), RefCell::new(Vec::new()));
    let resolve_member = async |member: String| {
        let resolver = RequestResolver::new(runner, &member, &timer);
        let is_resolved = tokio::select! {
            biased;
            is_resolved = resolver.resolve_all() => is_resolved,
            () = timer.wait_for_timeout() => false,
            () = watch_balance(runner, &member, &timer) => false,
        };
        match is_resolved {
            true => resolved.borrow_mut().push(member.clone()),
            false => record_ending(runner, &member, Ending::WaitedFor(resolver.describe_step())),
        }
    };
    stream::iter(members).for_each_concurrent(MAX_CONCURRENT_MEMBERS, resolve_member).await;
    resolved.into_inner()
}

/// Resets `timer` whenever the balance of `member` changes, as it does while a long queue of its
/// commands is applied. Never returns.
async fn watch_balance(runner: &Caller<'_>, member: &str, timer: &ProgressTimer) {
    let mut last_balance = None;
    loop {
        sleep(PROGRESS_POLL_INTERVAL).await;
        if let Answer::Status { balance, .. } = runner.send(member, &Request::Read).await
            && last_balance.replace(balance.clone()).is_some_and(|last| last != balance)
        {
            timer.reset();
        }
    }
}

/// Progress is a new minimum of a member's violation count.
async fn read_ends(runner: &Caller<'_>, rules: &Rules, members: Vec<String>) {
    let mut minimum_counts: BTreeMap<_, _> =
        members.into_iter().map(|member| (member, Cell::new(usize::MAX))).collect();
    let timer = ProgressTimer::start();
    while !minimum_counts.is_empty() && !timer.has_timed_out() {
        sleep(READ_INTERVAL).await;
        let read_member = async |(member, minimum_count): (&String, &Cell<usize>)| match runner
            .gateway
            .read_end(member, rules)
            .await
        {
            Ok(end) => {
                look_up_missing_entries(runner, member, &end).await;
                record_ending(runner, member, Ending::Settled(Box::new(end)));
                let history = &runner.recorder.members.borrow()[member];
                let violation_count = check::count_end_violations(history, rules);
                if violation_count < minimum_count.get() {
                    minimum_count.set(violation_count);
                    timer.reset();
                }
            }
            Err(status) if minimum_count.get() == usize::MAX => {
                let step = format!("its final state ({}: {})", status.code(), status.message());
                record_ending(runner, member, Ending::WaitedFor(step));
            }
            Err(_) => {}
        };
        stream::iter(&minimum_counts)
            .for_each_concurrent(MAX_CONCURRENT_MEMBERS, read_member)
            .await;
        minimum_counts.retain(|_, count| count.get() > 0);
    }
}

/// A purchase or spend that was accepted and has no ledger entry must read as refused.
async fn look_up_missing_entries(runner: &Caller<'_>, member: &str, end: &End) {
    let look_ups: Vec<_> = {
        let members = runner.recorder.members.borrow();
        let mut known_ids: HashSet<_> = end.ledger.iter().map(|entry| entry.id.as_str()).collect();
        let accepted = members[member].calls.iter().filter(|call| call.answer == Answer::Undecided);
        let missing =
            accepted.filter(|call| call.request.id().is_some_and(|id| known_ids.insert(id)));
        missing.filter_map(|call| call.request.look_up()).collect()
    };
    for look_up in &look_ups {
        runner.send(member, look_up).await;
    }
}

fn record_ending(runner: &Caller<'_>, member: &str, ending: Ending) {
    runner.recorder.members.borrow_mut().entry(member.to_owned()).or_default().end = ending;
}
