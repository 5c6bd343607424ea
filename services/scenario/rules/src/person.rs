use std::collections::BTreeMap;

use proto::{
    customer::Customer,
    loyalty::{Balance, Member, MemberState},
    scenario::{Field, FieldKind},
};

use crate::{Channel, Fields, Suppression};

type Read = fn(&Person) -> Option<String>;

const FIELDS: [(&str, FieldKind, &str, Read); 9] = [
    ("id", FieldKind::Text, "The customer's id.", |it| it.detail(|it| it.id.clone())),
    ("name", FieldKind::Text, "The customer's name.", |it| it.detail(|it| it.name.clone())),
    ("state", FieldKind::Text, "\"active\", \"leaving\", \"expired\" or \"none\".", Person::state),
    ("tier", FieldKind::Text, "The tier's name.", |it| it.figure(|it| it.tier.clone())),
    ("points", FieldKind::Integer, "What can be spent.", |it| it.figure(|it| it.points)),
    ("lifetime_points", FieldKind::Integer, "All that this membership has earned.", |it| {
        it.figure(|it| it.lifetime_points)
    }),
    ("marketing_consent", FieldKind::Boolean, "Whether they have agreed to marketing.", |it| {
        it.detail(Customer::marketing_consent)
    }),
    ("has_email", FieldKind::Boolean, "Whether an email address is known.", |it| {
        it.detail(|it| !it.email.is_empty())
    }),
    ("has_phone", FieldKind::Boolean, "Whether a phone is known.", |it| {
        it.detail(|it| !it.phone.is_empty())
    }),
];

/// What the other services know of a customer now. It must not enter a workflow's history.
#[derive(Clone, Default)]
pub struct Person {
    pub customer: Option<Customer>,
    pub member: Option<Member>,
    /// The opt-outs of the customer's addresses. Loaded only where a message is written.
    pub opt_outs: BTreeMap<Channel, Suppression>,
}

impl Person {
    /// What can follow `member.` in a condition or a template.
    pub fn known() -> impl Iterator<Item = Field> {
        FIELDS.into_iter().map(|(name, kind, description, _)| Field {
            name: name.to_owned(),
            description: description.to_owned(),
            kind: kind.into(),
        })
    }

    pub fn fields(&self) -> Fields {
        FIELDS.iter().filter_map(|(name, .., read)| Some((name.to_string(), read(self)?))).collect()
    }

    /// Empty for a push, whose provider knows the devices.
    pub fn address(&self, channel: Channel) -> Option<&str> {
        let customer = self.customer.as_ref()?;
        let address = match channel {
            Channel::Email => &customer.email,
            Channel::Sms => &customer.phone,
            Channel::Push => return Some(""),
        };
        (!address.is_empty()).then_some(address)
    }

    fn detail<T: ToString>(&self, read: fn(&Customer) -> T) -> Option<String> {
        Some(read(self.customer.as_ref()?).to_string())
    }

    fn figure<T: ToString>(&self, read: fn(&Balance) -> T) -> Option<String> {
        Some(read(self.member.as_ref()?.balance.as_ref()?).to_string())
    }

    fn state(&self) -> Option<String> {
        let status = self.member.as_ref().and_then(|member| member.status.as_ref());
        let state = match status.map(|status| status.state()).unwrap_or_default() {
            MemberState::Active => "active",
            MemberState::Leaving => "leaving",
            MemberState::Expired => "expired",
            MemberState::Unspecified => "none",
        };
        Some(state.to_owned())
    }
}
