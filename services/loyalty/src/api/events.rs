//! `StreamEvents`.

use std::time::Duration;

use async_stream::try_stream;
use futures::StreamExt;
use jiff::Timestamp;
use loyalty_rules::{CustomerId, Event, Record};
use proto::{
    error::{about, invalid},
    loyalty::{self as pb, EventKind},
    time,
};
use tokio::time::{Instant, sleep};
use tonic::Code;

use super::{Api, Call, Reply, Stream, errors, present};
use crate::storage::{Cursor, Storage};

/// Each look reads every partition, so a busy mesh's events may gather for this long.
const GATHERING_TIME: Duration = Duration::from_millis(25);
/// The minimum interval between a response and a following checkpoint without events.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);

impl Api {
    pub(super) async fn stream_events(
        &self,
        request: pb::StreamEventsRequest,
        _: &Call,
    ) -> Reply<Stream<pb::StreamEventsResponse>> {
        let place = self.place_for_stream()?;
        let mut changes = self.storage.listen_to_all();
        let mut cursor = match request.cursor.as_str() {
            "" => self.storage.first_cursor(request.only_new).await?,
            cursor => Cursor::parse(cursor)
                .ok_or_else(|| invalid("cursor", "is not a cursor of this stream"))?,
        };
        // Before the stream begins, so that an expired cursor is an error over REST too.
        let include_checkpoints = request.include_checkpoints;
        let first = self.next_events(&mut cursor, include_checkpoints).await?;

        let api = self.clone();
        let messages = try_stream! {
            let _place = place;
            yield first;
            let mut sent_at = Instant::now();
            while !api.stopping.is_cancelled() {
                let message = api.next_events(&mut cursor, include_checkpoints).await?;
                let is_checkpoint_due =
                    include_checkpoints && sent_at.elapsed() >= CHECKPOINT_INTERVAL;
                if message.events.is_empty() && !is_checkpoint_due {
                    api.stopping.run_until_cancelled(changes.next()).await;
                    sleep(GATHERING_TIME).await;
                } else {
                    yield message;
                    sent_at = Instant::now();
                }
            }
            Err(errors::stopping())?;
        };
        Ok(messages.boxed())
    }

    async fn next_events(
        &self,
        cursor: &mut Cursor,
        include_checkpoint: bool,
    ) -> Reply<pb::StreamEventsResponse> {
        let problem = "some of the events after it are no longer kept: begin again without one";
        let read_at = Timestamp::now();
        let records = self.storage.events_after(cursor).await?;
        let records =
            records.ok_or_else(|| about("cursor", Code::OutOfRange, "CURSOR_EXPIRED", problem))?;
        let is_complete = include_checkpoint && Storage::is_last_event_page(records.len());
        Ok(pb::StreamEventsResponse {
            complete_until: is_complete.then(|| time::encode(read_at)),
            events: records.into_iter().map(event).collect(),
            cursor: cursor.to_string(),
        })
    }
}

fn event((id, record): (CustomerId, Record)) -> pb::Event {
    let kind = match record.event {
        Event::Enrolled => EventKind::Enrolled,
        Event::Imported { .. } => EventKind::Imported,
        Event::Earned(_) => EventKind::Earned,
        Event::Returned(_) => EventKind::Returned,
        Event::Held { .. } => EventKind::Held,
        Event::Spent { .. } => EventKind::Spent,
        Event::Compensated { .. } => EventKind::Compensated,
        Event::Refunded { .. } => EventKind::Refunded,
        Event::ShortfallRecovered { .. } => EventKind::ShortfallRecovered,
        Event::ApprovalRequested { .. } => EventKind::ApprovalRequested,
        Event::Adjusted { .. } => EventKind::Adjusted,
        Event::Declined(_) => EventKind::AdjustmentDeclined,
        Event::ExpiryWarned { .. } => EventKind::ExpiryWarned,
        Event::PointsExpired { .. } => EventKind::PointsExpired,
        Event::Left { .. } => EventKind::Left,
        Event::Rejoined => EventKind::Rejoined,
        Event::GraceEnded => EventKind::GraceEnded,
        Event::Erased => EventKind::Erased,
        Event::Forfeited { .. } => EventKind::Forfeited,
        Event::Restored { .. } => EventKind::Restored,
        Event::Refused(_) => EventKind::Refused,
        // These are not in the stream.
        Event::Unchanged | Event::RefundOpened(_) => EventKind::Unspecified,
    };
    let request = record.request.filter(|request| request.0.has_callers_id());
    pb::Event {
        customer_id: id.0,
        number: record.position.number as i64,
        kind: kind.into(),
        recorded_at: Some(time::encode(record.at)),
        points: record.event.entry().map_or(0, |(_, points)| points.0),
        balance: present::balance(&record.balance),
        previous_tier: record.previous_tier.unwrap_or_default(),
        request_id: request.map(|request| request.1.0).unwrap_or_default(),
        refusal: present::refusal_in(Some(&record.event)),
        from_import: record.imported,
    }
}
