//! Produces loyalty's events and the outbound messages. Each is keyed by its customer, and written
//! at least once.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use proto::scenario::{MessageState, OutboundMessage};
use scenario_rules::{Channel, Event, catalogue};
use tokio::time::sleep;

use super::{producer::RecoveringProducer, records};
use crate::{
    RETRY_INTERVAL,
    follower::Sink,
    outbox,
    peers::Peers,
    storage::{Directory, Storage},
};

const OUTBOUND_TOPIC: &str = "comm.outbound";
const MESSAGES_AT_ONCE: usize = 500;
/// Longer than the producer tries for.
const LEASE: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub struct ToKafka {
    pub producer: Arc<RecoveringProducer>,
}

impl Sink for ToKafka {
    const NAME: &str = "kafka";

    fn is_open(&self, _: &Directory) -> bool {
        true
    }

    /// Tries only the failed ones again, or one missing topic would flood the others with repeats.
    async fn take(&self, _: &Storage, mut events: Vec<Event>) -> anyhow::Result<()> {
        while !events.is_empty() {
            let mut writes = Vec::new();
            for event in std::mem::take(&mut events) {
                let topic = catalogue::find(&event.name).map_or("", |known| &known.topic);
                writes.push((
                    self.producer.send_record(
                        topic,
                        &event.customer_id,
                        &records::of_event(&event),
                    ),
                    event,
                ));
            }
            let mut problem = None;
            for (written, event) in writes {
                if let Err(error) = written.await {
                    problem = Some((error, event.name.clone()));
                    events.push(event);
                }
            }
            if let Some((error, event)) = problem {
                tracing::warn!(%error, event, "cannot produce to Kafka");
                sleep(RETRY_INTERVAL).await;
            }
        }
        Ok(())
    }
}

impl ToKafka {
    /// Takes a channel's messages as a provider would.
    pub async fn carry(self, channel: Channel, storage: Arc<Storage>, peers: Peers) {
        let mut changes = storage.listen_to_queue(channel);
        loop {
            let messages = outbox::take(&storage, &peers, (channel, MESSAGES_AT_ONCE, LEASE))
                .await
                .inspect_err(
                    |error| tracing::warn!(%error, %channel, "cannot claim outbound messages"),
                )
                .unwrap_or_default();
            let mut handovers = Vec::new();
            for message in &messages {
                handovers.push(self.hand_over(channel, message, &storage));
            }
            if messages.is_empty() {
                changes.next().await;
            } else if let Err(error) = try_join_all(handovers).await {
                tracing::warn!(%error, "outbound messages are held up");
            }
        }
    }

    async fn hand_over(
        &self,
        channel: Channel,
        message: &OutboundMessage,
        storage: &Storage,
    ) -> anyhow::Result<()> {
        let record = records::of_message(channel, message);
        match self.producer.send_record(OUTBOUND_TOPIC, &message.customer_id, &record).await {
            Ok(()) => _ = storage.acknowledge(message, MessageState::Accepted, "").await?,
            Err(error) => tracing::warn!(%error, message.id, "cannot produce to Kafka"),
        }
        Ok(())
    }
}
