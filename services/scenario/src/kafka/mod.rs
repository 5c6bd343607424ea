//! The bridge to Kafka: the catalogue's topics in; pushes, SMS and loyalty's events out.

mod inbound;
mod outbound;
mod producer;
mod records;

use std::sync::Arc;

use anyhow::ensure;
use rdkafka::ClientConfig;
use scenario_rules::Channel;
use tokio::task::JoinSet;

use self::{outbound::ToKafka, producer::RecoveringProducer};
use crate::{KafkaConfig, follower, peers::Peers, storage::Storage};

pub fn start(
    config: &KafkaConfig,
    storage: &Arc<Storage>,
    peers: &Peers,
    background: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    ensure!(
        !config.outbound_channels.contains(&Channel::Email),
        "scenario.kafka.outbound_channels can contain only \"push\" and \"sms\""
    );
    let consumer = inbound::create_consumer(config)?;
    background.spawn(inbound::run(consumer, config.topic_prefix.clone(), storage.clone()));

    let export_events = config.export_events.unwrap_or(true);
    if !export_events && config.outbound_channels.is_empty() {
        return Ok(());
    }
    let kafka = ToKafka { producer: Arc::new(RecoveringProducer::new(config)?) };
    for channel in &config.outbound_channels {
        background.spawn(kafka.clone().carry(*channel, storage.clone(), peers.clone()));
    }
    if export_events {
        background.spawn(follower::run(storage.clone(), peers.clone(), kafka));
    }
    Ok(())
}

/// The user's properties override `defaults`.
fn settings(config: &KafkaConfig, defaults: &[(&str, &str)]) -> ClientConfig {
    let mut settings = ClientConfig::new();
    // A topic that is made later is otherwise noticed only after five minutes.
    settings.set("topic.metadata.refresh.interval.ms", "10000");
    settings.set("bootstrap.servers", &config.brokers);
    let own = defaults.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    settings.extend(own.chain(config.properties.clone()));
    settings.extend(config.password.clone().map(|secret| ("sasl.password".to_owned(), secret)));
    settings
}

/// A property's value may be a secret.
fn without_value(error: rdkafka::error::KafkaError) -> anyhow::Error {
    match error {
        rdkafka::error::KafkaError::ClientConfig(_, problem, name, _) => {
            anyhow::anyhow!("scenario.kafka.properties: {name}: {problem}")
        }
        error => anyhow::anyhow!("scenario.kafka: {error}"),
    }
}
