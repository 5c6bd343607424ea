//! The producer of each event type. An entry point accepts only its own producers' types, because
//! a forged event could trigger an award.

use proto::scenario::EventSource;
use scenario_rules::{Channel, Output};

use crate::loyalty_events;

pub fn get_event_source(event_name: &str) -> EventSource {
    let is_receipt_on = |channel: &Channel| {
        let outputs = [Output::Delivered, Output::Failed];
        outputs.into_iter().any(|output| channel.receipt_name(output) == event_name)
    };
    match Channel::ALL.into_iter().find(is_receipt_on) {
        Some(Channel::Email) => EventSource::Email,
        Some(Channel::Push | Channel::Sms) => EventSource::Provider,
        None if loyalty_events::names().any(|name| name == event_name) => EventSource::Loyalty,
        None => EventSource::External,
    }
}
