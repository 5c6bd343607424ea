//! One member's state. The legal transitions are here, and what each does is in the modules beside.

mod clock;
mod membership;
mod purchases;
mod spends;
mod support;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::{
    membership::{Departure, Standing},
    spends::{Hold, MAX_OPEN_SPENDS},
};
use crate::{
    Action, Command, Context, EntryKind, Event, Facts, Lots, Opening, Payment, Points, Refusal,
    RequestId, Terms, Verdict, grants::DailyGrants, is_default, purse::Purse,
    shortfalls::Shortfalls,
};

/// One customer's place in the programme, through any number of memberships. Its size is bounded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    standing: Standing,
    /// Counts the memberships, from 1.
    membership: u32,
    enrolled_at: Timestamp,
    purse: Purse,
    lifetime_points: Points,
    tier: String,
    #[serde(skip_serializing_if = "is_default")]
    holds: BTreeMap<RequestId, Hold>,
    /// Those that wait for the voucher to be voided.
    #[serde(skip_serializing_if = "is_default")]
    refunds: BTreeMap<RequestId, Payment>,
    #[serde(skip_serializing_if = "is_default")]
    shortfalls: Shortfalls,
    expiry_warning_days: u16,
    /// The member has been warned of the lots that expire up to this time.
    #[serde(skip_serializing_if = "is_default")]
    warned_until: Timestamp,
    /// The last import. It outlasts the membership, or importing again would mint points.
    #[serde(skip_serializing_if = "is_default")]
    opening: Option<Opening>,
    /// Whether anything but an import or expiry has moved its points.
    in_use: bool,
    #[serde(skip_serializing_if = "is_default")]
    daily_grants: DailyGrants,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balance {
    pub points: Points,
    pub held_points: Points,
    pub lifetime_points: Points,
    pub tier: String,
}

/// An event, and the member just after it.
#[derive(Clone, Debug)]
pub struct Change {
    pub event: Event,
    pub balance: Balance,
    pub previous_tier: Option<String>,
    /// Whether it answers the request, and is not something that came with it.
    pub is_outcome: bool,
}

impl Member {
    /// Only commands move a member's clock, so one that was accepted in time is in time, however late
    /// it arrives.
    pub fn apply(&mut self, command: &Command, context: &Context) -> Vec<Change> {
        self.follow(&context.terms);
        let mut changes = Vec::new();
        self.advance(command.at, &mut changes);

        // The store has yet to hear of what has just expired.
        let mut facts = context.facts.clone();
        if let Some(Facts::Purchase { earning, lapsed, .. }) = &mut facts {
            let lapses = changes.iter().filter_map(|change| change.event.lapse());
            *lapsed += lapses.filter(|(lot, _)| Some(*lot) == earning.lot).map(|it| it.1).sum();
        }

        let old_tier = self.tier.clone();
        let (event, recoverable) = self.decide_within_threshold(command, context, facts);
        self.shortfalls.compact_entries(context.revision, command.at);
        self.follow(&context.terms);
        let previous_tier = (old_tier != self.tier && !old_tier.is_empty()).then_some(old_tier);
        changes.push(Change { previous_tier, is_outcome: true, ..self.change(event) });

        self.recover_shortfall(recoverable, &mut changes);
        self.advance(command.at, &mut changes);
        changes
    }

    /// The outcome that a command would have, and the balance just after it.
    pub fn foresee(&self, command: &Command, context: &Context) -> (Event, Balance) {
        let changes = self.clone().apply(command, context);
        let outcome = changes.into_iter().find(|change| change.is_outcome);
        outcome.map_or((Event::Unchanged, self.balance()), |it| (it.event, it.balance))
    }

    /// A tier is not earned and kept: it is whatever the rules say of the lifetime points.
    pub fn follow(&mut self, terms: &Terms) {
        if self.standing != Standing::NotEnrolled {
            terms.tier_at(self.lifetime_points).name.clone_into(&mut self.tier);
        }
        self.expiry_warning_days = terms.expiry_warning_days;
    }

    pub fn balance(&self) -> Balance {
        Balance {
            points: self.purse.total(),
            held_points: self.holds.values().map(|hold| hold.payment.points).sum(),
            lifetime_points: self.lifetime_points,
            tier: self.tier.clone(),
        }
    }

    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// The number of the current or last membership, from 1.
    pub fn membership(&self) -> u32 {
        self.membership
    }

    pub fn enrolled_at(&self) -> Timestamp {
        self.enrolled_at
    }

    pub fn lots(&self) -> &Lots {
        self.purse.lots()
    }

    /// The outcome, and how many of the points that it gives back go towards a shortfall.
    fn decide(
        &mut self,
        command: &Command,
        context: &Context,
        facts: Option<Facts>,
    ) -> (Event, Points) {
        use {Action::*, Standing::*};
        let terms = &context.terms;
        let outcome = match (&self.standing, &command.action) {
            (_, EndRefund { voided }) => return self.end_refund(&command.id, *voided),
            (_, Import { opening, adds }) => self.import(command, opening, *adds, context.revision),
            (_, Decide { verdict: verdict @ (Verdict::Rejected | Verdict::Lapsed), .. }) => {
                Ok(Event::Declined(*verdict))
            }
            (_, Decide { membership, .. }) if *membership != self.membership => {
                Err(Refusal::Expired)
            }
            (NotEnrolled | Expired(_), Enroll) => Ok(self.enroll(command.at)),
            (Active, Enroll | Rejoin) | (Leaving(_), Leave) | (NotEnrolled, Erase) | (_, Tick) => {
                Ok(Event::Unchanged)
            }
            (NotEnrolled, _) => Err(Refusal::NotEnrolled),

            (Active, Earn { amount, price, .. }) => self.earn(*amount, price, context),
            (Active, Spend { points, prize }) => self.hold(command, *points, prize, terms),
            (Active, Leave) => Ok(self.leave(command, terms)),
            (Leaving(_), Rejoin) => Ok(self.rejoin()),
            (Active | Leaving(_), Refund) => self.open_refund(&command.id, facts),
            (Active | Leaving(_), Adjust { points, .. })
                if points.0.abs() > terms.approval_threshold.0 =>
            {
                Ok(Event::ApprovalRequested { membership: self.membership })
            }
            (
                Active | Leaving(_),
                Adjust { points, expires_at } | Decide { points, expires_at, .. },
            ) => self.adjust(*points, *expires_at),
            (_, Return { purchase, amount }) => self.take_back(purchase, *amount, facts, terms),
            (_, Erase) => Ok(self.erase(command)),

            (Leaving(_), _) => Err(Refusal::Leaving),
            (Expiring(_), Enroll) => Err(Refusal::ForfeitPending),
            (Expiring(_) | Expired(_), _) => Err(Refusal::Expired),
        };
        (outcome.unwrap_or_else(Event::Refused), Points::ZERO)
    }

    /// For an event that has just had its effect.
    fn change(&mut self, event: Event) -> Change {
        let is_use = |(kind, _)| !matches!(kind, EntryKind::Import | EntryKind::Expiry);
        self.in_use |= event.entry().is_some_and(is_use);
        Change { event, balance: self.balance(), previous_tier: None, is_outcome: false }
    }

    fn check_room(&self, more: Points) -> Result<(), Refusal> {
        let Balance { points, held_points, lifetime_points, .. } = self.balance();
        let most = lifetime_points.max(points + held_points);
        if most + more > Points::MAX { Err(Refusal::TooManyPoints) } else { Ok(()) }
    }

    fn check_funds(&self, asked: Points) -> Result<(), Refusal> {
        match self.purse.total() {
            available if asked > available => Err(Refusal::InsufficientPoints { asked, available }),
            _ => Ok(()),
        }
    }
}
