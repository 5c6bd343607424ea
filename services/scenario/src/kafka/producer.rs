//! An idempotent producer. After a fatal error librdkafka rejects every record, so the client is
//! then replaced.

use parking_lot::Mutex;
use rdkafka::{
    message::{Header, OwnedHeaders},
    producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer},
};
use serde_json::Value;

use super::{settings, without_value};
use crate::KafkaConfig;

/// Identifies the records that this service produced.
const ORIGIN_HEADER: &str = "loyalty-mesh-origin";

pub struct RecoveringProducer {
    config: KafkaConfig,
    client: Mutex<FutureProducer>,
}

impl RecoveringProducer {
    pub fn new(config: &KafkaConfig) -> anyhow::Result<Self> {
        Ok(Self { config: config.clone(), client: Mutex::new(create_client(config)?) })
    }

    /// Enqueues the record before it returns, so records keep the order of these calls. The future
    /// resolves when the broker has acknowledged the record.
    pub fn send_record(
        &self,
        topic: &str,
        key: &str,
        value: &Value,
    ) -> impl Future<Output = anyhow::Result<()>> + use<> {
        let delivery = self.enqueue_record(topic, key, value);
        async move { delivery?.await?.map(drop).map_err(|(error, _)| error.into()) }
    }

    fn enqueue_record(
        &self,
        topic: &str,
        key: &str,
        value: &Value,
    ) -> anyhow::Result<DeliveryFuture> {
        let mut client = self.client.lock();
        if let Some((code, reason)) = client.client().fatal_error() {
            tracing::error!(%code, reason, "fatal Kafka producer error; creating a new producer");
            *client = create_client(&self.config)?;
        }
        let (topic, value) = (format!("{}{topic}", self.config.topic_prefix), value.to_string());
        let origin = OwnedHeaders::new().insert(Header { key: ORIGIN_HEADER, value: Some("1") });
        let record = FutureRecord::to(&topic).key(key).payload(&value).headers(origin);
        client.send_result(record).map_err(|(error, _)| error.into())
    }
}

fn create_client(config: &KafkaConfig) -> anyhow::Result<FutureProducer> {
    settings(config, &[("message.timeout.ms", "30000")])
        .set("enable.idempotence", "true")
        .create()
        .map_err(without_value)
}
