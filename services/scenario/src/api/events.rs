//! The catalogue, and events from outside.

use jiff::Timestamp;
use mesh::trace;
use proto::{
    error::{invalid, status},
    scenario::{self as pb, EventSource},
};
use scenario_rules::{Event, Person, catalogue};
use tonic::Code;

use super::{Api, Reply};
use crate::{
    event_source::get_event_source,
    storage::{MAX_DEAD_LETTERS, Published},
};

impl Api {
    pub(super) async fn get_catalogue(
        &self,
        _: pb::GetCatalogueRequest,
    ) -> Reply<pb::GetCatalogueResponse> {
        let mut event_types = catalogue::event_types().to_vec();
        for event_type in &mut event_types {
            event_type.set_source(get_event_source(&event_type.name));
        }
        Ok(pb::GetCatalogueResponse { event_types, member_fields: Person::known().collect() })
    }

    pub(super) async fn publish(&self, request: pb::PublishRequest) -> Reply<pb::PublishResponse> {
        let event = request.event.unwrap_or_default();
        check_publishable(&event.r#type)?;
        let mut event = Event::parse("event.", event, Timestamp::now())?;
        event.trace = trace::context_of(&tracing::Span::current());
        match self.storage.publish(&[event]).await? {
            Published::Full => {
                let message = "too many events are waiting: try again later";
                Err(status(Code::ResourceExhausted, "BACKLOG_FULL", message))
            }
            published => Ok(pb::PublishResponse { duplicate: published == Published::Known }),
        }
    }

    pub(super) async fn list_set_aside(
        &self,
        _: pb::ListSetAsideRequest,
    ) -> Reply<pb::ListSetAsideResponse> {
        Ok(pb::ListSetAsideResponse { records: self.storage.list_dead_letters().await? })
    }

    pub(super) async fn delete_set_aside(
        &self,
        pb::DeleteSetAsideRequest { ids }: pb::DeleteSetAsideRequest,
    ) -> Reply<pb::DeleteSetAsideResponse> {
        if !(1..=MAX_DEAD_LETTERS).contains(&ids.len()) {
            let problem = format!("needs 1 to {MAX_DEAD_LETTERS} items, not {}", ids.len());
            return Err(invalid("ids", problem));
        }
        let deleted = self.storage.delete_dead_letters(|record| ids.contains(&record.id));
        Ok(pb::DeleteSetAsideResponse { deleted_count: deleted.await? })
    }
}

fn check_publishable(event_name: &str) -> Reply<()> {
    let producer = match get_event_source(event_name) {
        EventSource::External => return Ok(()),
        EventSource::Loyalty => "the loyalty service",
        _ => "a message's receipt: call AcknowledgeMessage",
    };
    Err(invalid("event.type", format!("{event_name} is produced only by {producer}")))
}
