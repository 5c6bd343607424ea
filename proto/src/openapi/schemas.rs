//! The JSON Schema of protobuf's JSON.

use std::collections::HashSet;

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Value, json};

use crate::descriptors::comment;

/// Gathers the schema of each message and enum that is referred to.
pub struct Schemas {
    pub described: Value,
    in_requests: HashSet<String>,
}

impl Schemas {
    pub fn new(described: Value, requests: impl Iterator<Item = MessageDescriptor>) -> Self {
        let (mut in_requests, mut unseen) = (HashSet::new(), Vec::from_iter(requests));
        while let Some(message) = unseen.pop() {
            if in_requests.insert(message.full_name().to_owned()) {
                unseen
                    .extend(message.fields().flat_map(|field| field.kind().as_message().cloned()));
            }
        }
        Self { described, in_requests }
    }

    pub fn message(&mut self, message: &MessageDescriptor) -> Value {
        match message.full_name() {
            "google.protobuf.Duration" => json!({ "type": "string", "examples": ["1.5s"] }),
            "google.protobuf.FieldMask" => json!({ "type": "string", "format": "field-mask" }),
            "google.protobuf.Timestamp" => json!({ "type": "string", "format": "date-time" }),
            name => self.reference(name, |schemas| {
                schemas.object(message, &Vec::from_iter(message.fields()))
            }),
        }
    }

    pub fn object(&mut self, message: &MessageDescriptor, fields: &[FieldDescriptor]) -> Value {
        let about = comment(&message.parent_file(), message.path());
        let mut schema = json!({ "type": "object", "description": about, "properties": {} });
        for field in fields {
            let mut property = self.field(field);
            // The keys of a JSON object have no order.
            property["x-order"] = field.number().into();
            schema["properties"][field.json_name()] = property;
        }
        // The gateway prints zero values too, so a reply lacks only the fields that can be unset.
        let always = fields.iter().filter(|field| !field.supports_presence());
        let always: Vec<_> = always.map(FieldDescriptor::json_name).collect();
        if !always.is_empty() && !self.in_requests.contains(message.full_name()) {
            schema["required"] = always.into();
        }
        schema
    }

    pub fn field(&mut self, field: &FieldDescriptor) -> Value {
        let mut about = comment(&field.parent_file(), field.path());
        if let Some(oneof) = field.containing_oneof().filter(|oneof| oneof.fields().len() > 1) {
            let names: Vec<_> = oneof.fields().map(|one| format!("`{}`", one.name())).collect();
            let rule = comment(&oneof.parent_file(), oneof.path());
            about += &format!("\n\n{}: {rule}", names.join(", "));
        }
        let mut schema = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let values = self.value(entry.map_entry_value_field().kind());
                json!({ "type": "object", "additionalProperties": values })
            }
            kind if field.is_list() => json!({ "type": "array", "items": self.value(kind) }),
            kind => self.value(kind),
        };
        schema["description"] = about.into();
        schema
    }

    fn value(&mut self, kind: Kind) -> Value {
        let (name, format) = match kind {
            Kind::Message(message) => return self.message(&message),
            Kind::Enum(choices) => {
                return self.reference(choices.full_name(), |_| one_of(&choices));
            }
            Kind::Bool => return json!({ "type": "boolean" }),
            Kind::String => return json!({ "type": "string" }),
            Kind::Bytes => return json!({ "type": "string", "contentEncoding": "base64" }),
            Kind::Double | Kind::Float => ("number", "double"),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => ("integer", "int32"),
            Kind::Uint32 | Kind::Fixed32 => ("integer", "uint32"),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => ("string", "int64"),
            Kind::Uint64 | Kind::Fixed64 => ("string", "uint64"),
        };
        json!({ "type": name, "format": format })
    }

    fn reference(&mut self, name: &str, describe: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.described.get(name).is_none() {
            // A message may contain itself.
            self.described[name] = json!({});
            self.described[name] = describe(self);
        }
        json!({ "$ref": format!("#/components/schemas/{name}") })
    }
}

fn one_of(choices: &EnumDescriptor) -> Value {
    let file = choices.parent_file();
    let mut about = comment(&file, choices.path()) + "\n";
    for choice in choices.values() {
        about += &format!("\n- `{}`: {}", choice.name(), comment(&file, choice.path()));
    }
    let names: Vec<_> = choices.values().map(|choice| choice.name().to_owned()).collect();
    json!({ "type": "string", "description": about, "enum": names })
}
