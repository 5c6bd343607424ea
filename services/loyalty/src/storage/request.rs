//! A row of the idempotency index: a [`Submission`] and, on a second line, its latest [`Outcome`].

use jiff::Timestamp;
use loyalty_rules::{Amount, Balance, Command, Event, Kind, RequestKey};
use serde::{Deserialize, Serialize};
use store::{Error, json};

use super::{Head, keys::field};
use crate::digest;

#[derive(Clone)]
pub struct Request {
    pub submission: Submission,
    /// `None` while it is in the inbox.
    pub outcome: Option<Outcome>,
    /// How much of a purchase has been returned since.
    pub returned: Option<Amount>,
    /// The refund of a spend, or the decision on an adjustment.
    pub sequel: Option<Box<Request>>,
    /// The ISO 4217 code of the amount of a purchase or a return. Derived when the row is read.
    pub currency: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub command: Command,
    /// The caller's reason. Free text may be personal, so it stays here and never reaches Temporal.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// Who sent it, which may be personal too.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub actor: String,
    /// What [`Head::erasure`] must still be, for it to be queued.
    #[serde(skip)]
    pub last_erasure: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub at: Timestamp,
    pub event: Event,
    pub balance: Balance,
}

impl Request {
    pub(super) const FIELDS: usize = 3;

    /// Where a request may be, and what became of it later.
    pub(super) fn fields(key @ RequestKey(kind, id): &RequestKey) -> [String; Self::FIELDS] {
        let later = match kind {
            Kind::Earn => field::returned(id),
            Kind::Spend => RequestKey(Kind::Refund, id.clone()).to_string(),
            Kind::Adjust => RequestKey(Kind::Decide, id.clone()).to_string(),
            _ => String::new(),
        };
        [key.to_string(), field::refused(key), later]
    }

    /// From the values of its [`Request::fields`].
    pub(super) fn assemble(
        key: &RequestKey,
        values: &[Option<String>],
    ) -> Result<Option<Self>, Error> {
        let ([Some(row), _, later] | [None, Some(row), later]) = values else { return Ok(None) };
        let mut request = Self::decode(row)?;
        match (key.0, later) {
            (Kind::Earn, Some(amount)) => request.returned = json::decode(amount)?,
            (_, Some(sequel)) => request.sequel = Some(Self::decode(sequel)?.into()),
            (_, None) => {}
        }
        Ok(Some(request))
    }

    pub(super) fn decode(row: &str) -> Result<Self, Error> {
        let mut lines = row.split('\n');
        let submission = json::decode(lines.next().unwrap_or_default())?;
        let outcome = lines.next().map(json::decode).transpose()?;
        Ok(Self { submission, outcome, returned: None, sequel: None, currency: String::new() })
    }

    pub fn event(&self) -> Option<&Event> {
        self.outcome.as_ref().map(|outcome| &outcome.event)
    }

    /// The membership in which it was asked for, if it is an adjustment that waits for approval.
    pub fn pending_in(&self) -> Option<u32> {
        if let Some(Event::ApprovalRequested { membership }) = self.event() {
            Some(*membership)
        } else {
            None
        }
    }

    /// Stands for a person in this adjustment's workflow, however the name is spaced or capitalised.
    pub fn pseudonym(&self, name: &str) -> String {
        let Command { at, id, .. } = &self.submission.command;
        digest::derive_pseudonym(&format!("{at}\0{id}"), name)
    }

    /// Whether its outcome is the last that it will have, unless a person acts.
    pub fn is_decided(&self) -> bool {
        !matches!(self.event(), None | Some(Event::Held { .. } | Event::RefundOpened(_)))
    }
}

impl Submission {
    /// For a command that makes a member, which an erasure that it crossed would otherwise miss.
    pub fn unless_erased_since(self, head: &Head) -> Self {
        Self { last_erasure: Some(head.erasure.clone()), ..self }
    }

    /// The field in which a repeat differs from this submission, if any.
    pub fn conflict_with(&self, repeat: &Self) -> Option<&'static str> {
        // A refund has no id of its own, so a second person's reason reuses nothing.
        let other_note = self.command.action.kind() != Kind::Refund
            && !self.note.is_empty()
            && !repeat.note.is_empty()
            && self.note != repeat.note;
        self.command.action.conflict_with(&repeat.command.action).or(other_note.then_some("reason"))
    }
}

/// For a command that no caller sent.
impl From<Command> for Submission {
    fn from(command: Command) -> Self {
        Self { command, note: String::new(), actor: String::new(), last_erasure: None }
    }
}
