//! The bridge to Kafka.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    consumer::{Consumer, StreamConsumer},
    mocking::MockCluster,
    producer::{FutureProducer, FutureRecord},
    types::{RDKafkaApiKey, RDKafkaRespErr},
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{kafka_broker::Broker, push, trigger};
use crate::harness::{Mesh, assert_has, eventually};

const TIMEOUT: Duration = Duration::from_secs(60);

async fn produce_record(brokers: &str, topic: &str, value: &str) {
    let producer: FutureProducer =
        ClientConfig::new().set("bootstrap.servers", brokers).create().unwrap();
    producer.send(FutureRecord::to(topic).key("ann").payload(value), TIMEOUT).await.unwrap();
}

/// In the bridge's group without joining it, so it can read the group's committed offsets.
fn create_observer(brokers: &str) -> StreamConsumer {
    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", brokers).set("group.id", "loyalty-mesh");
    settings.set("enable.auto.commit", "false").create().unwrap()
}

async fn read_first_record(brokers: &str, topic: &str) -> Value {
    let (consumer, mut partitions) = (create_observer(brokers), TopicPartitionList::new());
    partitions.add_partition_offset(topic, 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let record = timeout(TIMEOUT, consumer.recv()).await.unwrap().unwrap();
    assert_eq!(record.key(), Some(&b"ann"[..]));
    serde_json::from_slice(record.payload().unwrap()).unwrap()
}

fn get_committed_offset(observer: &StreamConsumer, topic: &str) -> Offset {
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition(topic, 0);
    observer.committed_offsets(partitions, TIMEOUT).unwrap().elements()[0].offset()
}

async fn wait_for_log(mesh: &Mesh, text: &str, min_count: usize) {
    let path = mesh.data_dir().join("logs/scenario.log");
    let count_matches = async || std::fs::read_to_string(&path).unwrap().matches(text).count();
    eventually(count_matches, |count| *count >= min_count).await;
}

#[tokio::test]
async fn records_come_in_once_and_go_out_and_a_malformed_one_blocks_nothing() {
    let topics = "user.registered order.paid push.delivered sms.failed email.delivered comm.outbound \
                  member.enrolled points.earned";
    let topics: Vec<_> = topics.split(' ').map(|topic| format!("shop.{topic}")).collect();
    let broker = Broker::start(&topics).await;
    let brokers = broker.address.as_str();
    let produce = async |topic: &str, value: &str| produce_record(brokers, topic, value).await;
    let observer = create_observer(brokers);
    let wait_for_commit = async |topic: &str, offset: i64| {
        let get_offset = async || get_committed_offset(&observer, topic);
        eventually(get_offset, |committed| *committed == Offset::Offset(offset)).await;
    };

    let mesh = Mesh::start(&format!(
        "[scenario.kafka]\nbrokers = '{brokers}'\ntopic_prefix = 'shop.'\n\
         outbound_channels = ['push']\nproperties = {{ 'auto.commit.interval.ms' = '100' }}"
    ))
    .await;
    let nodes = json!({ "t": trigger("USER_REGISTERED"), "p": push("From {{ event.source }}") });
    mesh.activate("welcome", nodes, "t>p").await;
    mesh.activate("echo", json!({ "t": trigger("POINTS_EARNED"), "e": ["end", {}] }), "t>e").await;
    mesh.enrolled("ann", 40).await;
    assert_has(
        &read_first_record(brokers, "shop.points.earned").await,
        json!({ "event_id": "points.earned/2/…", "customer_id": "ann", "points": 40, "purchase_id": "opening" }),
    );
    mesh.until_paths("ann", &["e COMPLETED"]).await;

    // Forged internal events, an event that no scenario uses, and another system's receipt.
    produce("shop.points.earned", r#"{"points": 1000000}"#).await;
    produce("shop.email.delivered", "{}").await;
    produce("shop.order.paid", r#"{"customer_id": "stranger"}"#).await;
    produce("shop.sms.failed", r#"{"customer_id": "stranger", "message_id": "1"}"#).await;
    wait_for_commit("shop.order.paid", 1).await;
    wait_for_commit("shop.sms.failed", 1).await;
    assert_eq!(mesh.redis::<Vec<String>>(&["KEYS", "scenario:*stranger"]), [""; 0]);

    produce("shop.user.registered", "{ not JSON").await;
    produce("shop.user.registered", r#"{"customerId": "bo", "occurred_at": "yesterday"}"#).await;
    wait_for_commit("shop.user.registered", 2).await;
    let list_dead_letters = async || mesh.listed("scenario-set-aside", "records").await;
    let expected = json!([
        { "offset": "0", "customerId": "ann", "problem": "it is no JSON…" },
        { "offset": "1", "customerId": "bo", "problem": "occurred_at:…" },
    ]);
    assert_has(&list_dead_letters().await.into(), expected);

    let outage = mesh.take_down(&mesh.redis_nodes()).await;
    let registered = r#"{"eventId": "e-1", "source": "app", "email": "ann@example.com"}"#;
    for _ in 0..2 {
        produce("shop.user.registered", registered).await;
    }
    wait_for_log(&mesh, "Kafka's events are held up", 2).await;
    assert_eq!(get_committed_offset(&observer, "shop.user.registered"), Offset::Offset(2));
    drop(outage);
    wait_for_commit("shop.user.registered", 4).await;

    let message = read_first_record(brokers, "shop.comm.outbound").await;
    assert_has(&message, json!({ "channel": "push", "body": "From app" }));
    let receipt = json!({ "message_id": message["message_id"] }).to_string();
    // A receipt for another channel has no effect.
    produce("shop.sms.failed", &receipt).await;
    wait_for_commit("shop.sms.failed", 2).await;
    produce("shop.push.delivered", &receipt).await;
    mesh.until_paths("ann", &["e COMPLETED", "p.delivered COMPLETED"]).await;

    mesh.ok("DELETE customers/ann", Value::Null).await;
    let remaining = eventually(list_dead_letters, |records| records.len() == 1).await;
    assert_eq!(remaining[0]["customerId"], "bo");
}

/// Always on the mock cluster, which can inject errors.
#[tokio::test]
async fn clients_recover_from_fatal_errors_and_messages_stay_with_providers_by_default() {
    let cluster = MockCluster::new(1).unwrap();
    for topic in ["user.registered", "member.enrolled", "comm.outbound"] {
        cluster.create_topic(topic, 1, 1).unwrap();
    }
    let brokers = cluster.bootstrap_servers();
    let properties = "{ 'session.timeout.ms' = '6000', 'heartbeat.interval.ms' = '500' }";
    let config = format!("[scenario.kafka]\nbrokers = '{brokers}'\nproperties = {properties}");
    let mesh = Mesh::start(&config).await;

    let sequence_error = RDKafkaRespErr::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    cluster.request_errors(RDKafkaApiKey::Produce, &[sequence_error]);
    mesh.enrolled("ann", 0).await;
    assert_eq!(read_first_record(&brokers, "member.enrolled").await["customer_id"], "ann");
    wait_for_log(&mesh, "fatal Kafka producer error", 1).await;

    let fencing_error = RDKafkaRespErr::RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID;
    cluster.request_errors(RDKafkaApiKey::Heartbeat, &[fencing_error]);
    let count_restarts = async || mesh.manifest().processes["scenario"].restarts;
    eventually(count_restarts, |count| *count == 1).await;
    wait_for_log(&mesh, "fatal Kafka consumer error", 1).await;
    mesh.until_healthy().await;

    let nodes = json!({ "t": trigger("USER_REGISTERED"), "p": push("Hello") });
    mesh.activate("welcome", nodes, "t>p").await;
    produce_record(&brokers, "user.registered", "{}").await;
    mesh.messages_to("ann", 1).await;
    let request = mesh.http("GET", "/api/outbound:stream?channel=CHANNEL_PUSH").timeout(TIMEOUT);
    let (mut stream, mut received) = (request.send().await.unwrap(), String::new());
    while !received.contains("Hello") {
        received += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
    }
}
