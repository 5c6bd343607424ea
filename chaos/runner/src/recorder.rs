//! Makes calls and notes them down, and shows the timeline.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fmt::Display,
    io::{Write, stderr},
    time::Duration,
};

use tokio::time::{Instant, interval_at, sleep};

use crate::{
    gateway::Gateway,
    recording::{Answer, Call, FaultKind, History, Injected, Micros, Request},
};

pub const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Shared by futures of one task.
pub struct Recorder {
    pub started: Instant,
    pub members: RefCell<BTreeMap<String, History>>,
    pub faults: RefCell<Vec<Injected>>,
    since_last_line: RefCell<Counts>,
}

#[derive(Default)]
struct Counts {
    accepted: u32,
    refused: u32,
    unanswered: u32,
}

/// One who calls: a client, or the runner itself.
pub struct Caller<'a> {
    pub recorder: &'a Recorder,
    pub gateway: Gateway,
    pub is_client: bool,
}

impl Recorder {
    pub fn start() -> Self {
        let (members, faults, since_last_line) = Default::default();
        Self { started: Instant::now(), members, faults, since_last_line }
    }

    /// A closed pipe must not end the run with its faults in force.
    pub fn show(&self, line: impl Display) {
        let _ = writeln!(stderr(), "{:>6.1}s  {line}", self.started.elapsed().as_secs_f32());
    }

    pub fn record_fault(&self, what: String, kind: FaultKind) {
        self.show(format_args!("! {what}"));
        self.faults.borrow_mut().push(Injected { at: self.now(), what, kind });
    }

    /// Shows what the clients are told, for ever.
    pub async fn show_counts(&self, every: Duration) {
        let mut ticks = interval_at(Instant::now() + every, every);
        loop {
            ticks.tick().await;
            let Counts { accepted, refused, unanswered } = self.since_last_line.take();
            self.show(format_args!(
                "{accepted:>6} ok {refused:>5} refused {unanswered:>5} unanswered"
            ));
        }
    }

    pub fn now(&self) -> Micros {
        self.started.elapsed().as_micros() as Micros
    }
}

impl Caller<'_> {
    pub async fn send(&self, member: &str, request: &Request) -> Answer {
        let began = self.recorder.now();
        let answer = self.gateway.send(member, request).await;
        self.note(member, began, request.clone(), answer.clone());
        answer
    }

    /// Repeats a request until it has an outcome.
    pub async fn insist(&self, member: &str, request: &Request) -> Answer {
        loop {
            match self.send(member, request).await {
                Answer::Unknown { .. } | Answer::Undecided => sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    /// Returns whether every purchase had an answer.
    pub async fn record(&self, purchases: &[(String, Request)]) -> bool {
        let began = self.recorder.now();
        let answers = self.gateway.record(purchases).await;
        let is_answered = !answers.iter().any(Answer::is_unknown);
        for ((member, request), answer) in purchases.iter().zip(answers) {
            self.note(member, began, request.clone(), answer);
        }
        is_answered
    }

    fn note(&self, member: &str, began: Micros, request: Request, answer: Answer) {
        let mut counts = self.recorder.since_last_line.borrow_mut();
        *match answer {
            Answer::Unknown { .. } => &mut counts.unanswered,
            Answer::Refused { .. } => &mut counts.refused,
            _ => &mut counts.accepted,
        } += u32::from(self.is_client);
        let call =
            Call { by_client: self.is_client, began, ended: self.recorder.now(), request, answer };
        self.recorder.members.borrow_mut().entry(member.to_owned()).or_default().calls.push(call);
    }
}
