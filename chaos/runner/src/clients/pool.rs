//! The members that the clients currently use, and the generation of requests for them.

use std::{cell::Cell, time::SystemTime};

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

use crate::{
    experiment::Action,
    programme::EXPIRED_PURCHASE_AGE,
    recording::{Answer, MAX_ARRIVAL_DELAY, MAX_EVENTS_PER_MEMBER, Micros, Request, Reward},
};

const MAX_PURCHASE_CENTS: i64 = 10_000;
/// Enough to empty a balance occasionally.
const MAX_SPEND_POINTS: i64 = 400;
const MAX_IMPORT_POINTS: i64 = 700;
const MAX_ADJUSTMENT_POINTS: i64 = 50;
/// Bounds a large adjustment if the programme's approval threshold is very high.
const MAX_APPROVAL_THRESHOLD: i64 = 10_000;
const MAX_GRACE_SECONDS: u64 = 10;
/// Half of all choices among earlier requests are from this many latest, which may be in flight.
const RECENT_REQUEST_COUNT: usize = 3;

pub struct Pool {
    prefix: String,
    approval_threshold: i64,
    /// Unix seconds. The same for all backdated purchases, so that they share one lot.
    expired_purchase_time: u64,
    pub ids: IdGenerator,
    members: Vec<Member>,
}

#[derive(Default)]
pub struct IdGenerator(Cell<u64>);

#[derive(Default)]
struct Member {
    id: String,
    /// The idempotent writes that have been sent.
    sent: Vec<Request>,
    /// Those of `sent` whose id is known to be permanently in use.
    decided: Vec<Request>,
    /// The id and the voucher code of each spend that is known to have completed.
    vouchers: Vec<(String, String)>,
    /// Until then, a creation call that timed out could still arrive and recreate the customer.
    erasable_from: Micros,
    /// Whether it was imported with a grace period. Awards to it could fail, so it gets no events.
    may_expire: bool,
    has_ended: bool,
}

impl IdGenerator {
    pub fn generate_id(&self, kind: &str) -> String {
        self.0.update(|number| number + 1);
        format!("{kind}-{}", self.0.get())
    }
}

impl Pool {
    pub fn new(prefix: &str, approval_threshold: i64) -> Self {
        Self {
            prefix: prefix.to_owned(),
            approval_threshold: approval_threshold.min(MAX_APPROVAL_THRESHOLD),
            expired_purchase_time: get_unix_time() - EXPIRED_PURCHASE_AGE.as_secs(),
            ids: IdGenerator::default(),
            members: Vec::new(),
        }
    }

    /// Returns its id.
    pub fn add_initial_member(&mut self) -> String {
        let id = self.ids.generate_id(&self.prefix);
        self.members.push(Member { id: id.clone(), ..Member::default() });
        id
    }

    /// Adds the member that `creation` created in place of an ended one, or else of a random one.
    pub fn replace_member(
        &mut self,
        id: &str,
        creation: &Request,
        last_timeout_at: Option<Micros>,
        rng: &mut StdRng,
    ) {
        let may_expire = creation.imports_leaving_member();
        // Half of these get no command, so that only the workflow's timer can end the membership.
        if may_expire && rng.random() {
            return;
        }
        let index = self.members.iter().position(|member| member.has_ended);
        let index = index.unwrap_or_else(|| rng.random_range(..self.members.len()));
        let erasable_from = last_timeout_at.map_or(0, |time| time + MAX_ARRIVAL_DELAY);
        self.members[index] =
            Member { id: id.to_owned(), erasable_from, may_expire, ..Member::default() };
    }

    /// A member's id and the first request of `action`. `None` if the member that was drawn does
    /// not meet the action's precondition.
    pub fn generate_request(
        &self,
        action: Action,
        reward: Option<&Reward>,
        now: Micros,
        rng: &mut StdRng,
    ) -> Option<(String, Request)> {
        let (member, ids) = (self.members.choose(rng)?, &self.ids);
        let request = match action {
            Action::Enrol => return Some((ids.generate_id(&self.prefix), Request::Enrol)),
            Action::Import | Action::ExpireMembership => {
                return Some((ids.generate_id(&self.prefix), generate_import(action, rng)));
            }
            Action::Earn | Action::Record | Action::EarnExpired | Action::SpendAndReturn => {
                Request::Purchase {
                    id: ids.generate_id("order"),
                    cents: rng.random_range(1..=MAX_PURCHASE_CENTS),
                    queued: action == Action::Record,
                    occurred_at: (action == Action::EarnExpired)
                        .then_some(self.expired_purchase_time),
                }
            }
            Action::Spend | Action::Inspect => Request::Spend {
                id: ids.generate_id("gift"),
                points: rng.random_range(1..=MAX_SPEND_POINTS),
                reward: None,
            },
            Action::SpendReward => Request::Spend {
                id: ids.generate_id("gift"),
                points: reward?.points,
                reward: Some(reward?.id.clone()),
            },
            Action::Return => {
                let is_purchase = |request: &Request| matches!(request, Request::Purchase { .. });
                let purchase = choose_request(&member.sent, is_purchase, rng)?;
                let cents = purchase.value()?;
                Request::Return {
                    id: ids.generate_id("return"),
                    purchase: purchase.id()?.to_owned(),
                    cents: if rng.random() { cents } else { rng.random_range(1..=cents) },
                }
            }
            Action::Refund => {
                let is_spend = |request: &Request| matches!(request, Request::Spend { .. });
                let requests = if rng.random() { &member.sent } else { &member.decided };
                Request::Refund { spend: choose_request(requests, is_spend, rng)?.id()?.to_owned() }
            }
            Action::UseVoucher => {
                let (spend, code) = member.vouchers.choose(rng)?.clone();
                Request::UseVoucher { spend, code, use_id: ids.generate_id("use") }
            }
            Action::Adjust => {
                let base = if rng.random() { self.approval_threshold } else { 0 };
                let points = base + rng.random_range(1..=MAX_ADJUSTMENT_POINTS);
                let sign = if rng.random() { 1 } else { -1 };
                Request::Adjust { id: ids.generate_id("ticket"), points: sign * points }
            }
            Action::Publish if member.can_get_event() => {
                Request::Publish { event: ids.generate_id("event") }
            }
            Action::Erase if now >= member.erasable_from => Request::Erase,
            Action::Publish | Action::Erase | Action::ChangePolicy => return None,
            Action::Leave => Request::Leave,
            Action::Rejoin => Request::Rejoin,
            Action::Read => Request::Read,
            Action::LookUp => {
                choose_request(&member.sent, |sent| sent.look_up().is_some(), rng)?.look_up()?
            }
            Action::Repeat => {
                let mut request = choose_request(&member.sent, |_| true, rng)?;
                if let Request::Purchase { queued, .. } = &mut request {
                    *queued = rng.random();
                }
                request
            }
            Action::Conflict => change_value(choose_request(&member.decided, |_| true, rng)?),
        };
        Some((member.id.clone(), request))
    }

    /// Makes a write available to the other clients. Repeats and conflicts are ignored.
    pub fn record_request(&mut self, member_id: &str, request: &Request) {
        let Some(member) = self.find_member(member_id) else { return };
        let is_new = match request {
            Request::Refund { .. }
            | Request::UseVoucher { .. }
            | Request::Decide { .. }
            | Request::Publish { .. } => !member.sent.contains(request),
            _ => {
                request.value().is_some()
                    && member.sent.iter().all(|sent| sent.id() != request.id())
            }
        };
        member.sent.extend(is_new.then(|| request.clone()));
    }

    pub fn record_response(&mut self, member_id: &str, request: &Request, answer: &Answer) {
        let Some(member) = self.find_member(member_id) else { return };
        member.has_ended |=
            *request == Request::Erase || matches!(answer, Answer::Status { has_ended: true, .. });
        if answer.is_final() && request.value().is_some() {
            member.decided.push(request.clone());
        }
        if let (Some(id), Answer::Completed { code, .. }) = (request.id(), answer) {
            member.vouchers.push((id.to_owned(), code.clone()));
        }
    }

    fn find_member(&mut self, id: &str) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.id == id)
    }
}

impl Member {
    fn can_get_event(&self) -> bool {
        let events = self.sent.iter().filter(|sent| matches!(sent, Request::Publish { .. }));
        !self.may_expire && events.count() < MAX_EVENTS_PER_MEMBER
    }
}

fn generate_import(action: Action, rng: &mut StdRng) -> Request {
    let points = rng.random_range(1..=MAX_IMPORT_POINTS);
    let expired_points = if rng.random() { rng.random_range(1..=points) } else { 0 };
    let grace_ends_at = (action == Action::ExpireMembership)
        .then(|| get_unix_time() + rng.random_range(1..=MAX_GRACE_SECONDS));
    Request::Import { points, expired_points, grace_ends_at }
}

/// Returns `request` with the same id and another value.
fn change_value(mut request: Request) -> Request {
    match &mut request {
        Request::Purchase { cents, .. } | Request::Return { cents, .. } => *cents += 100,
        Request::Spend { points, reward, .. } => (*points, *reward) = (*points + 1, None),
        Request::Adjust { points, .. } => *points *= 2,
        _ => {}
    }
    request
}

fn choose_request(
    requests: &[Request],
    is_eligible: impl Fn(&Request) -> bool,
    rng: &mut StdRng,
) -> Option<Request> {
    let eligible: Vec<_> = requests.iter().filter(|request| is_eligible(request)).collect();
    let start = if rng.random() { eligible.len().saturating_sub(RECENT_REQUEST_COUNT) } else { 0 };
    eligible[start..].choose(rng).map(|&request| request.clone())
}

fn get_unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
