use std::collections::BTreeMap;

use jiff::Timestamp;
use proto::{error::invalid, input, scenario as pb, time};
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::{Channel, Output, Receipt, catalogue};

const VALUE_MAX_BYTES: usize = 256;
const CODE_MAX_DIGITS: usize = 5;

/// A field with no value is left out.
pub type Fields = BTreeMap<String, String>;

/// An event's place among those of its customer, which rises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub u64, pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: String,
    pub name: String,
    pub customer_id: String,
    pub at: Timestamp,
    pub fields: Fields,
    /// A W3C `traceparent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
}

impl Event {
    /// Checks an event against the catalogue. An error names a field under `path`.
    pub fn parse(path: &str, event: pb::Event, now: Timestamp) -> Result<Self, Status> {
        let pb::Event { id, r#type: name, customer_id, occurred_at, fields: given } = event;
        input::id(&format!("{path}id"), &id)?;
        input::id(&format!("{path}customer_id"), &customer_id)?;
        let at = occurred_at.map(|at| time::decode(&format!("{path}occurred_at"), at));
        let at = at.transpose()?.unwrap_or(now).min(now);

        let Some(known) = catalogue::find(&name) else {
            let names: Vec<_> = catalogue::event_types().iter().map(|it| &*it.name).collect();
            let problem = format!("must be one of {}", names.join(", "));
            return Err(invalid(&format!("{path}type"), problem));
        };
        let mut fields = Fields::new();
        for (field, value) in given {
            let Some(kind) = catalogue::kind_of(&name, &field) else {
                let names: Vec<_> = known.fields.iter().map(|it| &*it.name).collect();
                let problem = format!("{name} has only the fields [{}]", names.join(", "));
                return Err(invalid(&format!("{path}fields"), problem));
            };
            let place = format!("{path}fields.{field}");
            input::line(&place, &value, VALUE_MAX_BYTES)?;
            if !value.is_empty() {
                let value = catalogue::parse(kind, &value);
                fields.insert(field, value.map_err(|it| invalid(&place, format!("must be {it}")))?);
            }
        }
        let event = Self { id, name, customer_id, at, fields, trace: None };
        match event.receipt() {
            Some((_, receipt)) if receipt.message_id.is_empty() => {
                Err(invalid(&format!("{path}fields.message_id"), "is required"))
            }
            Some((channel, receipt)) => {
                Ok(Self::of_receipt(channel, &event.customer_id, receipt, at))
            }
            None => Ok(event),
        }
    }

    /// The event that tells of a receipt. A message has one id for all of its receipts.
    pub fn of_receipt(
        channel: Channel,
        customer_id: &str,
        receipt: Receipt,
        at: Timestamp,
    ) -> Self {
        let Receipt { message_id, output, reason } = receipt;
        // A carrier's own words often have the phone number in them.
        let is_code =
            reason.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_')
                && reason.bytes().filter(u8::is_ascii_digit).count() <= CODE_MAX_DIGITS;
        let reason = if is_code { reason } else { "PROVIDER_FAILED".to_owned() };
        let fields = [("message_id", message_id.clone()), ("reason", reason)];
        let fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
        Self {
            id: format!("receipt/{channel}/{message_id}"),
            name: channel.receipt_name(output),
            customer_id: customer_id.to_owned(),
            at,
            fields: fields.map(|(name, value)| (name.to_owned(), value)).collect(),
            trace: None,
        }
    }

    /// What it says of a message, if it is a receipt.
    pub fn receipt(&self) -> Option<(Channel, Receipt)> {
        let (channel, output) = self.name.split_once('_')?;
        let (channel, output) = (channel.parse().ok()?, output.parse().ok()?);
        let [message_id, reason] =
            ["message_id", "reason"].map(|name| self.fields.get(name).cloned().unwrap_or_default());
        matches!(output, Output::Delivered | Output::Failed)
            .then_some((channel, Receipt { message_id, output, reason }))
    }
}
