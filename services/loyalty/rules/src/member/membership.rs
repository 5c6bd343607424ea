//! How a membership begins and ends.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Member;
use crate::{
    Command, Event, Opening, Refusal, RequestId, Revision, Terms, is_default, purse::Purse,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    NotEnrolled,
    Active,
    Leaving(Departure),
    /// The membership is over, and the forfeit waits for open spends and refunds to end.
    Expiring(Departure),
    Expired(Departure),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    /// The request to leave, under which its reason is stored.
    pub request: RequestId,
    pub left_at: Timestamp,
    pub grace_ends_at: Timestamp,
    /// Whether the customer was deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
}

impl Standing {
    pub fn departure(&self) -> Option<&Departure> {
        match self {
            Self::NotEnrolled | Self::Active => None,
            Self::Leaving(left) | Self::Expiring(left) | Self::Expired(left) => Some(left),
        }
    }

    pub fn is_erased(&self) -> bool {
        self.departure().is_some_and(|left| left.erased)
    }

    /// Whether the membership has begun and is not over.
    pub fn is_current(&self) -> bool {
        matches!(self, Self::Active | Self::Leaving(_))
    }
}

impl Departure {
    fn by(command: &Command, grace_ends_at: Timestamp) -> Self {
        let left_at = command.at.min(grace_ends_at);
        Self { request: command.id.clone(), left_at, grace_ends_at, erased: false }
    }
}

impl Member {
    pub(super) fn enroll(&mut self, at: Timestamp) -> Event {
        *self = Self {
            standing: Standing::Active,
            membership: self.membership + 1,
            enrolled_at: at,
            expiry_warning_days: self.expiry_warning_days,
            opening: self.opening.take(),
            in_use: self.in_use,
            daily_grants: std::mem::take(&mut self.daily_grants),
            ..Self::default()
        };
        Event::Enrolled
    }

    /// Until a member is in use, an import says what it has, so a corrected row replaces the first.
    pub(super) fn import(
        &mut self,
        command: &Command,
        opening: &Opening,
        adds: bool,
        revision: Revision,
    ) -> Result<Event, Refusal> {
        if self.standing.is_erased() {
            return Err(Refusal::Erased);
        }
        let is_repeat =
            self.opening.as_ref().is_some_and(|last| last.fingerprint == opening.fingerprint);
        if is_repeat || self.is_described_by(opening, revision) {
            return Ok(Event::Unchanged);
        }
        let before = self.purse.total();
        match (&self.standing, self.in_use) {
            (Standing::NotEnrolled, _) => drop(self.enroll(command.at)),
            (Standing::Expiring(_) | Standing::Expired(_), _) => return Err(Refusal::Expired),
            (_, false) => (self.purse, self.lifetime_points) = Default::default(),
            (_, true) if self.opening.is_some() => return Err(Refusal::ImportedAndInUse),
            (_, true) if adds => self.check_room(opening.points.max(opening.lifetime_points))?,
            (_, true) => return Err(Refusal::InUse),
        }
        // A member who left or came back here is not overruled by a row that says what it said before.
        if self.opening.as_ref().and_then(|last| last.grace_ends_at) != opening.grace_ends_at
            && !self.in_use
        {
            let leaving = |ends_at| Standing::Leaving(Departure::by(command, ends_at));
            self.standing = opening.grace_ends_at.map_or(Standing::Active, leaving);
        }
        self.purse.put_back(opening.points, &opening.lots);
        self.lifetime_points += opening.lifetime_points;
        self.enrolled_at = opening.enrolled_at.unwrap_or(self.enrolled_at);
        // An import sends no email, so what is about to expire does so unannounced.
        self.warned_until = self.warned_until.max(self.horizon(command.at));
        self.opening = Some(opening.clone());
        Ok(Event::Imported { points: self.purse.total() - before })
    }

    pub(super) fn leave(&mut self, command: &Command, terms: &Terms) -> Event {
        let grace_ends_at = command.at.checked_add(terms.grace_period).unwrap_or(Timestamp::MAX);
        self.standing = Standing::Leaving(Departure::by(command, grace_ends_at));
        Event::Left { grace_ends_at }
    }

    pub(super) fn rejoin(&mut self) -> Event {
        self.standing = Standing::Active;
        Event::Rejoined
    }

    pub(super) fn erase(&mut self, command: &Command) -> Event {
        match &mut self.standing {
            Standing::Expiring(left) | Standing::Expired(left) => left.erased = true,
            standing => {
                let left = Departure::by(command, command.at);
                *standing = Standing::Expiring(Departure { erased: true, ..left });
            }
        }
        Event::Erased
    }

    /// The end of the grace period, if one is running.
    pub(super) fn grace_end(&self) -> Option<Timestamp> {
        if let Standing::Leaving(left) = &self.standing { Some(left.grace_ends_at) } else { None }
    }

    pub(super) fn end_grace(&mut self, time: Timestamp) -> Option<Event> {
        self.grace_end().filter(|end| *end <= time)?;
        self.standing = Standing::Expiring(self.standing.departure()?.clone());
        Some(Event::GraceEnded)
    }

    /// Takes the points or writes off the debt, if the membership is over and none can come back.
    pub(super) fn forfeit(&mut self) -> Option<Event> {
        match &self.standing {
            Standing::Expiring(left) if self.holds.is_empty() && self.refunds.is_empty() => {
                self.standing = Standing::Expired(left.clone());
                Some(Event::Forfeited { points: std::mem::take::<Purse>(&mut self.purse).total() })
            }
            _ => None,
        }
    }

    /// Whether it is this member's own row of an export, which has the time to the second.
    fn is_described_by(&self, opening: &Opening, revision: Revision) -> bool {
        let exported = match revision {
            Revision::Format2 => self.purse.clone(),
            Revision::Format3 => self.sum_balance_and_holds(),
        };
        self.standing != Standing::NotEnrolled
            && opening.enrolled_at.map(Timestamp::as_second) == Some(self.enrolled_at.as_second())
            && (opening.points, opening.lifetime_points, &opening.lots)
                == (exported.total(), self.lifetime_points, exported.lots())
    }
}
