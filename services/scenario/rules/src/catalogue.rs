//! The types of event, as `catalogue.proto` defines them.

use std::sync::LazyLock;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use proto::{
    descriptors::{self, comment},
    scenario::{EventType, Field, FieldKind},
};
use rust_decimal::Decimal;

static TYPES: LazyLock<Vec<EventType>> = LazyLock::new(|| {
    let file = descriptors::pool().get_file_by_name("loyaltymesh/scenario/v1/catalogue.proto");
    file.expect("it is one of the contracts").messages().map(event_type).collect()
});

/// What giving points leads to.
pub const POINTS_ADJUSTED: &str = "POINTS_ADJUSTED";

pub fn event_types() -> &'static [EventType] {
    &TYPES
}

pub fn find(name: &str) -> Option<&'static EventType> {
    TYPES.iter().find(|event| event.name == name)
}

/// The kind of a field of an event, if it has that field.
pub fn kind_of(event: &str, field: &str) -> Option<FieldKind> {
    find(event)?.fields.iter().find(|known| known.name == field).map(Field::kind)
}

/// Text as a field of `kind` holds it, or what it must be.
pub fn parse(kind: FieldKind, text: &str) -> Result<String, &'static str> {
    let bare = text.trim();
    match kind {
        FieldKind::Integer => {
            bare.parse::<i64>().map(|number| number.to_string()).or(Err("a whole number"))
        }
        FieldKind::Decimal => Decimal::from_str_exact(bare)
            .map(|number| number.to_string())
            .or(Err("a number such as 19.99")),
        FieldKind::Boolean => {
            bare.to_lowercase().parse::<bool>().map(|it| it.to_string()).or(Err("true or false"))
        }
        FieldKind::Text | FieldKind::Unspecified => Ok(text.to_owned()),
    }
}

fn event_type(message: MessageDescriptor) -> EventType {
    EventType {
        name: message.name().to_shouty_snake_case(),
        description: comment(&message.parent_file(), message.path()),
        topic: message.name().to_snake_case().replace('_', "."),
        fields: message.fields().map(field).collect(),
        ..Default::default()
    }
}

fn field(field: FieldDescriptor) -> Field {
    let kind = match field.kind() {
        Kind::Bool => FieldKind::Boolean,
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 => FieldKind::Integer,
        Kind::Message(message) if message.name() == "Decimal" => FieldKind::Decimal,
        _ => FieldKind::Text,
    };
    let description = comment(&field.parent_file(), field.path());
    Field { name: field.name().to_owned(), description, kind: kind.into() }
}
