use std::sync::Arc;

use jiff::Timestamp;
use loyalty_rules::{
    Action, Balance, Command, CustomerId, Event, Grantor, Member, Programme, RequestId, Rulebook,
};
use mesh::{Caller, Deadline, trace};
use proto::input;
use uuid::Uuid;

use super::Reply;
use crate::{digest, storage::Submission};

const REASON_MAX_BYTES: usize = 512;
/// The roles whose purchases and imports do not count towards the approval threshold. A till is not
/// a person, and an operator can issue a till's key. The role is empty without credentials.
const UNLIMITED_ROLES: [&str; 3] = ["till", "operator", ""];

/// What a method takes from its call, besides the message.
#[derive(Clone)]
pub struct Call {
    pub deadline: Deadline,
    /// Empty where the gateway asks for no credentials.
    pub actor: String,
    pub role: String,
    pub at: Timestamp,
    pub rules: Arc<Rulebook>,
}

impl Call {
    pub fn of<T>(request: &tonic::Request<T>, rules: Arc<Rulebook>) -> Self {
        let Caller { name: actor, role, .. } = Caller::of(request);
        Self { deadline: Deadline::of(request), actor, role, at: Timestamp::now(), rules }
    }

    pub fn programme(&self) -> &Programme {
        self.rules.current()
    }

    pub fn submission(&self, id: RequestId, action: Action, reason: String) -> Reply<Submission> {
        input::text("reason", &reason, REASON_MAX_BYTES)?;
        let trace = trace::context_of(&tracing::Span::current());
        let command = Command {
            id,
            at: self.at,
            rules: self.programme().version,
            action,
            trace,
            grantor: None,
        };
        Ok(Submission { note: reason, actor: self.actor.clone(), ..command.into() })
    }

    /// For the actions that callers give no id, since repeating them changes nothing.
    pub fn without_id(&self, action: Action, reason: String) -> Reply<Submission> {
        self.submission(RequestId(Uuid::new_v4().simple().to_string()), action, reason)
    }

    /// Identifies `actor` for the daily approval threshold of the member `customer_id`.
    pub fn build_grantor(&self, customer_id: &CustomerId, actor: &str) -> Grantor {
        let day = self.programme().day_of(self.at);
        Grantor {
            pseudonym: digest::derive_pseudonym(&format!("{customer_id}\0{day}"), actor),
            day_ends_at: self.programme().end_of(day),
        }
    }

    /// Returns the grantor of a purchase or an import, or `None` if the caller's role is exempt.
    pub fn build_staff_grantor(&self, customer_id: &CustomerId) -> Option<Grantor> {
        let is_limited = !UNLIMITED_ROLES.contains(&self.role.as_str());
        is_limited.then(|| self.build_grantor(customer_id, &self.actor))
    }

    /// What the workflow would make of a command of this call, were it next.
    pub fn foresee(&self, member: &Member, command: &Command) -> (Event, Balance) {
        let context = self.rules.context(command, None);
        member.foresee(command, &context.expect("a call's commands name its own rules"))
    }
}
