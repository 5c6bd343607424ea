//! Events and messages as the JSON of Kafka records.

use jiff::Timestamp;
use proto::{
    scenario::{self as pb, EventType, FieldKind, OutboundMessage},
    time,
};
use scenario_rules::{Channel, Event, catalogue};
use serde_json::{Map, Value, json};

/// What a record's envelope gives, for where its JSON is silent.
pub struct Envelope {
    /// Its topic, partition and offset.
    pub place: String,
    pub key: Option<String>,
    pub at: Option<Timestamp>,
}

/// Names may be in snake case or camel case. Other systems' records say more than the catalogue
/// knows, and that is left out.
pub fn read(known: &EventType, value: &[u8], envelope: Envelope) -> Result<Event, String> {
    let record: Map<String, Value> = serde_json::from_slice(value)
        .map_err(|error| format!("it is no JSON object (column {})", error.column()))?;
    let text = |name: &str| read_field(&record, name);
    let at = text("occurred_at")?.map(|at| at.parse::<Timestamp>()).transpose();
    let at = at.map_err(|_| "occurred_at: must be a time like 2030-01-31T09:00:00Z")?;
    let mut event = pb::Event {
        id: text("event_id")?.unwrap_or(envelope.place),
        r#type: known.name.clone(),
        customer_id: text("customer_id")?.or(envelope.key).unwrap_or_default(),
        occurred_at: at.or(envelope.at).map(time::encode),
        ..Default::default()
    };
    for field in &known.fields {
        event.fields.extend(text(&field.name)?.map(|value| (field.name.clone(), value)));
    }
    Event::parse("", event, Timestamp::now()).map_err(|status| status.message().to_owned())
}

/// The `customer_id` of a record that may otherwise be invalid.
pub fn find_customer_id(value: &[u8]) -> Option<String> {
    read_field(&serde_json::from_slice(value).ok()?, "customer_id").ok()?
}

fn read_field(record: &Map<String, Value>, name: &str) -> Result<Option<String>, String> {
    let fold = |name: &str| name.replace('_', "").to_lowercase();
    match record.iter().find(|(given, _)| fold(given) == fold(name)) {
        None | Some((_, Value::Null)) => Ok(None),
        Some((_, Value::String(text))) => Ok(Some(text.clone())),
        Some((_, Value::Array(_) | Value::Object(_))) => Err(format!("{name}: must be one value")),
        Some((_, scalar)) => Ok(Some(scalar.to_string())),
    }
}

pub fn of_event(event: &Event) -> Value {
    // An event's own id is unique only for its customer.
    let id = format!("{}/{}", event.id, event.customer_id);
    let mut record =
        json!({ "event_id": id, "customer_id": event.customer_id, "occurred_at": event.at });
    for (name, text) in &event.fields {
        record[name] = match (catalogue::kind_of(&event.name, name), text.parse::<i64>()) {
            (Some(FieldKind::Integer), Ok(number)) => number.into(),
            _ => text.as_str().into(),
        };
    }
    record
}

pub fn of_message(channel: Channel, message: &OutboundMessage) -> Value {
    json!({
        "message_id": message.id,
        "channel": channel,
        "customer_id": message.customer_id,
        "to": message.to,
        "subject": message.subject,
        "body": message.body,
        "transactional": message.transactional,
        "scenario_id": message.scenario_id,
    })
}
