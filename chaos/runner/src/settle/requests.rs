//! Brings each of a member's requests to an outcome that can no longer change.
//!
//! A member's commands are applied in order, so the reply to a last command shows that every
//! earlier one has been applied, including those whose calls timed out.

use std::cell::Cell;

use tokio::time::sleep;

use super::ProgressTimer;
use crate::{
    recorder::{Caller, RETRY_PAUSE},
    recording::{Answer, Call, Request},
};

const CLOSING_CENTS: i64 = 100_000;
const MAX_CLOSING_ATTEMPTS: u32 = 20;

pub struct RequestResolver<'a> {
    runner: &'a Caller<'a>,
    member: &'a str,
    timer: &'a ProgressTimer,
    /// The calls from before this phase.
    calls: Vec<Call>,
    step: Cell<&'static str>,
}

impl<'a> RequestResolver<'a> {
    pub fn new(runner: &'a Caller<'a>, member: &'a str, timer: &'a ProgressTimer) -> Self {
        let calls = runner.recorder.members.borrow()[member].calls.clone();
        Self { runner, member, timer, calls, step: Cell::new("") }
    }

    /// The current step, with the last call that had no outcome.
    pub fn describe_step(&self) -> String {
        let (step, members) = (self.step.get(), self.runner.recorder.members.borrow());
        let is_open = |call: &&Call| call.answer.is_unknown() || call.answer == Answer::Undecided;
        members[self.member].calls.iter().rfind(is_open).map_or(step.to_owned(), |call| {
            format!("{step} (last open call: {:?}, answered {:?})", call.request, call.answer)
        })
    }

    /// Returns false if the member is active but cannot spend.
    pub async fn resolve_all(&self) -> bool {
        let has_sent = |request| self.calls.iter().any(|call| call.request == request);
        let creation = self.calls.iter().map(|call| &call.request).find(|it| it.creates_member());
        if let Some(creation) = creation.filter(|creation| !self.is_acknowledged(creation)) {
            self.send_until_final("its enrolment", creation).await;
        }

        // Before any write, which would trigger the dispatch or the expiry that is under test.
        let queued = self.calls.iter().filter(|call| call.answer == Answer::Undecided);
        let mut look_ups = queued.filter_map(|call| call.request.look_up());
        if let Some(last) = look_ups.rfind(|it| matches!(it, Request::LookUpPurchase { .. })) {
            self.send_until_final("its queued purchases", &last).await;
        }
        if creation.is_some_and(Request::imports_leaving_member) && !has_sent(Request::Rejoin) {
            let is_current =
                |answer: &Answer| matches!(answer, Answer::Status { has_ended: false, .. });
            self.poll_status_while("the end of its grace period", is_current).await;
        }

        let has_erasure = has_sent(Request::Erase);
        if has_erasure {
            self.resolve_erasure().await;
        }
        let rejoined = self.send_until_final("a last rejoin", &Request::Rejoin).await;
        let has_hold = |answer: &Answer| answer.balance().is_some_and(|balance| balance.held != 0);
        self.poll_status_while("its open spends", has_hold).await;
        for request in self.find_open_requests(has_erasure) {
            self.timer.reset();
            self.send_until_final("its refunds, adjustments and events", &request).await;
        }
        if let Some(import @ Request::Import { .. }) = creation.filter(|_| !has_erasure) {
            self.send_until_final("a repeat of its import", import).await;
        }
        // Shows a freeze that began after the last write.
        self.send_until_final("a last query", &Request::Inspect).await;
        has_erasure || rejoined != Answer::Done || self.complete_last_spend().await
    }

    fn is_acknowledged(&self, request: &Request) -> bool {
        self.calls.iter().any(|call| call.request == *request && call.answer == Answer::Done)
    }

    /// An acknowledged erasure is not repeated, since that would hide its loss.
    async fn resolve_erasure(&self) {
        let is_answered = |call: &Call| call.request == Request::Erase && !call.answer.is_unknown();
        if !self.calls.iter().any(is_answered) {
            self.begin_step("its erasure");
            while self.runner.send(self.member, &Request::Erase).await.is_unknown() {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// The requests that end the refunds, adjustments and events whose outcome is not known.
    fn find_open_requests(&self, has_erasure: bool) -> Vec<Request> {
        let mut requests = Vec::new();
        for call in &self.calls {
            let has_outcome = |is_related: &dyn Fn(&Request) -> bool| {
                self.calls.iter().any(|other| is_related(&other.request) && other.answer.is_final())
            };
            let request = match &call.request {
                Request::Refund { spend }
                    if call.answer.is_unknown() && !has_outcome(&|it| it.is_refund_of(spend)) =>
                {
                    call.request.clone()
                }
                Request::Adjust { id, .. } if !has_outcome(&|it| it.id() == Some(id.as_str())) => {
                    Request::Decide { id: id.clone(), approves: false }
                }
                Request::Publish { .. } if !has_erasure && !self.is_acknowledged(&call.request) => {
                    call.request.clone()
                }
                _ => continue,
            };
            if !requests.contains(&request) {
                requests.push(request);
            }
        }
        requests
    }

    async fn complete_last_spend(&self) -> bool {
        for number in 1..=MAX_CLOSING_ATTEMPTS {
            let id = format!("closing-gift-{number}");
            let spend = Request::Spend { id, points: 1, reward: None };
            if let Answer::Completed { .. } = self.send_until_final("a last spend", &spend).await {
                return true;
            }
            let id = format!("closing-order-{number}");
            let purchase =
                Request::Purchase { id, cents: CLOSING_CENTS, queued: false, occurred_at: None };
            self.send_until_final("a last spend", &purchase).await;
        }
        false
    }

    async fn poll_status_while(&self, step: &'static str, condition: impl Fn(&Answer) -> bool) {
        while condition(&self.send_until_final(step, &Request::Read).await) {
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn send_until_final(&self, step: &'static str, request: &Request) -> Answer {
        self.begin_step(step);
        self.runner.insist(self.member, request).await
    }

    fn begin_step(&self, step: &'static str) {
        if self.step.replace(step) != step {
            self.timer.reset();
        }
    }
}
