//! Queues a command, and waits for its outcome. Whichever replica applies it, the answer is read
//! from Redis, so a first call and a repeat of it are answered alike.

use std::time::Duration;

use loyalty_rules::{CustomerId, Event, Kind, RequestKey};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Api, Call, Reply, errors, parse};
use crate::storage::{Admission, Head, Outcome, Request, Submission, Urgency};

/// How long to wait for a caller who set no deadline.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long to wait once the server is stopping, or too many spends are waiting.
pub const SHORT_PATIENCE: Duration = Duration::from_secs(2);

/// A request that has been carried out.
pub struct Applied {
    pub request: Request,
    pub outcome: Outcome,
    pub head: Head,
}

impl Api {
    /// For a command that is decided at once. A refusal is an error.
    pub(super) async fn apply(
        &self,
        id: &CustomerId,
        submission: Submission,
        call: &Call,
    ) -> Reply<Applied> {
        let (request, head) =
            self.submit(id, submission, call.deadline.just_before(PATIENCE)).await?;
        match request.outcome.clone().filter(|_| request.is_decided()) {
            Some(Outcome { event: Event::Refused(refusal), .. }) => Err(errors::refused(&refusal)),
            Some(outcome) => Ok(Applied { request, outcome, head }),
            None => Err(errors::still_queued()),
        }
    }

    /// A request when it is decided, or as it stands when time is up.
    pub(super) async fn submit(
        &self,
        id: &CustomerId,
        submission: Submission,
        until: Instant,
    ) -> Reply<(Request, Head)> {
        let room = self.dispatcher.make_room_for(id).ok_or_else(errors::overloaded)?;
        let changes = self.storage.listen(id);
        let batch = [(id.clone(), submission)];
        let admission = self.storage.enqueue(&batch, Urgency::Now).await?.remove(0);
        drop(room);
        let [(_, submission)] = batch;
        let known = admitted(&submission, admission)?;

        let look = || self.look_again(id, &submission);
        if known.as_ref().is_some_and(Request::is_decided) {
            return look().await;
        }
        self.wait(id, changes, until, look, |(request, _)| request.is_decided()).await
    }

    /// Hurries a member along, and looks after each change until what it sees is done or time is up.
    pub(super) async fn wait<T, F: Future<Output = Reply<T>>>(
        &self,
        id: &CustomerId,
        mut changes: store::Listener,
        until: Instant,
        look: impl Fn() -> F,
        is_done: impl Fn(&T) -> bool,
    ) -> Reply<T> {
        let mut time_is_up = std::pin::pin!(self.time_is_up(until));
        self.dispatcher.hurry(id);
        loop {
            let announced = tokio::select! {
                announced = changes.next() => announced,
                () = &mut time_is_up => return look().await,
            };
            let seen = look().await?;
            if is_done(&seen) {
                return Ok(seen);
            }
            // A quiet second may mean that a round has failed.
            if !announced {
                self.dispatcher.hurry(id);
            }
        }
    }

    /// A request that a caller names by its id.
    pub(super) async fn look_up(
        &self,
        id: &CustomerId,
        kind: Kind,
        name: String,
    ) -> Reply<Request> {
        let key = RequestKey(kind, parse::request_id(kind, name)?);
        match self.storage.request(id, &key).await? {
            (Some(request), _) => Ok(request),
            (None, head) if head.is_known => Err(errors::request_not_found(kind)),
            (None, _) => Err(errors::member_not_found()),
        }
    }

    async fn look_again(&self, id: &CustomerId, submission: &Submission) -> Reply<(Request, Head)> {
        let (request, head) = self.storage.request(id, &submission.command.key()).await?;
        let request = request.ok_or_else(errors::request_lost)?;
        let is_erased = head.member.as_ref().is_some_and(|member| member.standing().is_erased());
        if is_erased && !request.submission.note.is_empty() {
            self.storage.erase_notes(id).await?;
        }
        // A refused purchase frees its id, which another caller may have taken since.
        errors::check_repeat(&request, submission)?;
        if head.frozen && !request.is_decided() {
            return Err(errors::frozen());
        }
        Ok((request, head))
    }

    async fn time_is_up(&self, until: Instant) {
        let stopped = async {
            self.stopping.cancelled().await;
            sleep(SHORT_PATIENCE).await;
        };
        tokio::select! {
            () = sleep_until(until) => {}
            () = stopped => {}
        }
    }
}

/// The earlier request that a submission repeats, or `None` if it is new and now queued.
pub fn admitted(submission: &Submission, admission: Admission) -> Reply<Option<Request>> {
    match admission {
        Admission::Queued => Ok(None),
        Admission::Known(first) => errors::check_repeat(&first, submission).map(|()| Some(*first)),
        Admission::NoMember => Err(errors::member_not_found()),
        Admission::Erased => Err(errors::customer_not_found()),
        Admission::Frozen => Err(errors::frozen()),
        Admission::Full => Err(errors::backlog_full()),
    }
}
