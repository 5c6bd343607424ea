//! Consumes the topics of external events and of providers' receipts.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use proto::{
    input,
    scenario::{EventSource, EventType, SetAsideRecord},
};
use rdkafka::{
    Message,
    consumer::{Consumer, StreamConsumer},
    error::RDKafkaErrorCode,
    message::BorrowedMessage,
};
use scenario_rules::{Event, catalogue};
use tokio::time::sleep;

use super::{
    records::{self, Envelope},
    settings, without_value,
};
use crate::{
    KafkaConfig, RETRY_INTERVAL,
    event_source::get_event_source,
    storage::{Directory, Published, Storage},
};

const RECORDS_AT_ONCE: usize = 500;

pub fn create_consumer(config: &KafkaConfig) -> anyhow::Result<StreamConsumer> {
    let defaults = [("group.id", "loyalty-mesh"), ("auto.offset.reset", "earliest")];
    // An offset is committed in the background, but only after it has been stored explicitly.
    let consumer: StreamConsumer = settings(config, &defaults)
        .set("enable.auto.commit", "true")
        .set("enable.auto.offset.store", "false")
        .create()
        .map_err(without_value)?;
    let topics =
        list_inbound_types().map(|event| format!("{}{}", config.topic_prefix, event.topic));
    let topics: Vec<_> = topics.collect();
    let subscribed = consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)));
    subscribed.context("scenario.kafka.topic_prefix makes no valid topics")?;
    Ok(consumer)
}

/// # Panics
///
/// After a fatal consumer error, so that the process restarts. The consumer cannot be replaced in
/// place, because `rd_kafka_destroy` can spin indefinitely after such an error.
pub async fn run(consumer: StreamConsumer, topic_prefix: String, storage: Arc<Storage>) {
    let reason = consume_until_fatal_error(&consumer, &topic_prefix, &storage).await;
    std::mem::forget(consumer);
    panic!("fatal Kafka consumer error: {reason}");
}

/// Returns the description of the error.
async fn consume_until_fatal_error(
    consumer: &StreamConsumer,
    topic_prefix: &str,
    storage: &Storage,
) -> String {
    let mut batches = consumer.stream().ready_chunks(RECORDS_AT_ONCE);
    while let Some(batch) = batches.next().await {
        let (mut records, mut events, mut malformed) = (Vec::new(), Vec::new(), Vec::new());
        for record in batch {
            match record {
                Ok(record) => records.push(record),
                // A shop need not have every topic of the catalogue.
                Err(error)
                    if error.rdkafka_error_code()
                        == Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
                Err(error) => tracing::warn!(%error, "cannot consume from Kafka"),
            }
        }
        for record in &records {
            match read(record, topic_prefix) {
                Ok(event) => events.push(event),
                Err(problem) => malformed.push(build_dead_letter(record, problem)),
            }
        }
        while let Err(error) = store_batch(storage, &events, &mut malformed).await {
            tracing::warn!(%error, "Kafka's events are held up");
            sleep(RETRY_INTERVAL).await;
        }
        for record in &records {
            // This fails if the partition has gone to another replica, which reads the record again.
            let _ = consumer.store_offset_from_message(record);
        }
        if let Some((_, reason)) = consumer.client().fatal_error() {
            return reason;
        }
    }
    "the record stream ended".to_owned()
}

/// Stores only the relevant `events`, because the id of a stored event is never deleted.
async fn store_batch(
    storage: &Storage,
    events: &[Event],
    malformed: &mut Vec<SetAsideRecord>,
) -> anyhow::Result<()> {
    let (directory, mut relevant_events) = (storage.directory().await?, Vec::new());
    for event in events {
        if is_relevant(storage, &directory, event).await? {
            relevant_events.push(event.clone());
        }
    }
    ensure!(storage.publish(&relevant_events).await? != Published::Full, "the backlog is full");
    while let Some(record) = malformed.first() {
        storage.store_dead_letter(record.clone()).await?;
        malformed.remove(0);
    }
    Ok(())
}

/// Whether `event` is a receipt for a stored message, or can start or resume a run.
async fn is_relevant(
    storage: &Storage,
    directory: &Directory,
    event: &Event,
) -> Result<bool, store::Error> {
    if let Some((_, receipt)) = event.receipt() {
        let message = storage.message(&receipt.message_id).await?;
        return Ok(message.is_some_and(|message| message.customer_id == event.customer_id));
    }
    let mut triggered = directory.triggered_by(&event.name);
    Ok(directory.is_awaited(&event.name)
        || triggered.any(|(.., active_since)| active_since <= event.at))
}

fn list_inbound_types() -> impl Iterator<Item = &'static EventType> {
    static TYPES: LazyLock<Vec<&EventType>> = LazyLock::new(|| {
        let is_inbound = |event: &&EventType| {
            matches!(get_event_source(&event.name), EventSource::External | EventSource::Provider)
        };
        catalogue::event_types().iter().filter(is_inbound).collect()
    });
    TYPES.iter().copied()
}

fn read(record: &BorrowedMessage, topic_prefix: &str) -> Result<Event, String> {
    let topic = record.topic().strip_prefix(topic_prefix).unwrap_or_default();
    let known = list_inbound_types().find(|event| event.topic == topic);
    let millis = record.timestamp().to_millis().filter(|millis| *millis > 0);
    let envelope = Envelope {
        // With the time, since a topic that is made anew begins its offsets again.
        place: format!(
            "{topic}/{}/{}/{}",
            record.partition(),
            record.offset(),
            millis.unwrap_or(0)
        ),
        key: read_key(record),
        at: millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()),
    };
    let known = known.ok_or("its topic is not in the catalogue")?;
    records::read(known, record.payload().unwrap_or_default(), envelope)
}

fn read_key(record: &BorrowedMessage) -> Option<String> {
    String::from_utf8(record.key()?.to_vec()).ok()
}

fn build_dead_letter(record: &BorrowedMessage, problem: String) -> SetAsideRecord {
    let value = record.payload().unwrap_or_default();
    let customer_id = records::find_customer_id(value).or_else(|| read_key(record));
    SetAsideRecord {
        topic: record.topic().to_owned(),
        partition: record.partition(),
        offset: record.offset(),
        problem,
        value: value.to_vec(),
        customer_id: customer_id.filter(|id| input::id("", id).is_ok()).unwrap_or_default(),
        ..Default::default()
    }
}
