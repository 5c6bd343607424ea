use std::cmp::Ordering;

use proto::scenario::{Condition, FieldKind};
use rust_decimal::Decimal;
use strum::{EnumString, VariantNames};

use crate::{Fields, Person, catalogue};

/// What conditions test and templates show.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The trigger's fields, under those of each event that a wait has received.
    pub event: &'a Fields,
    pub member: &'a Fields,
}

#[derive(Clone, Copy, EnumString, VariantNames)]
pub(crate) enum Operator {
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    Unequal,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    AtMost,
    #[strum(serialize = ">")]
    More,
    #[strum(serialize = ">=")]
    AtLeast,
}

impl Facts<'_> {
    pub fn pass(self, test: &Condition) -> bool {
        let (Some(order), Ok(operator)) = (self.compare(test), test.operator.parse()) else {
            return false;
        };
        match operator {
            Operator::Equal => order.is_eq(),
            Operator::Unequal => order.is_ne(),
            Operator::Less => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::More => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
        }
    }

    fn compare(self, test: &Condition) -> Option<Ordering> {
        let (owner, name) = test.field.split_once('.')?;
        let value = if owner == "member" { self.member } else { self.event }.get(name)?;
        let [ours, theirs] = [value, &test.value].map(|text| text.trim().to_lowercase());
        if !is_number(kind_of(&test.field)?) {
            return Some(ours.cmp(&theirs));
        }
        Some(ours.parse::<Decimal>().ok()?.cmp(&theirs.parse().ok()?))
    }
}

/// Of a field such as `event.total`. A name has one kind throughout the catalogue.
pub(crate) fn kind_of(field: &str) -> Option<FieldKind> {
    match field.split_once('.')? {
        ("member", name) => Person::known().find(|it| it.name == name).map(|it| it.kind()),
        ("event", name) => {
            catalogue::event_types().iter().find_map(|event| catalogue::kind_of(&event.name, name))
        }
        _ => None,
    }
}

pub(crate) fn is_number(kind: FieldKind) -> bool {
    matches!(kind, FieldKind::Integer | FieldKind::Decimal)
}
