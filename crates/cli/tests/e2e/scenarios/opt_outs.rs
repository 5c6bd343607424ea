//! Opt-outs by address, and the check of a queued message immediately before it is sent.

use proto::scenario::{self as pb, scenario_service_client::ScenarioServiceClient};
use serde_json::{Value, json};
use store::Partition;
use tonic::Streaming;

use super::{email, trigger};
use crate::harness::{Mesh, Port, assert_has, eventually, http_client, smtp::SmtpCertificate};

impl Mesh {
    /// Activates a scenario in which `event` sends the message of `node`.
    async fn activate_single_send(&self, id: &str, event: &str, node: Value) {
        self.activate(id, json!({ "t": trigger(event), "m": node }), "t>m").await;
    }

    /// Creates a customer, publishes `event`, and returns the resulting message.
    async fn queue_message(&self, customer_id: &str, phone: &str, event: &str) -> Value {
        self.create(customer_id, "", &format!("{customer_id}@example.com"), phone).await.unwrap();
        self.publish(customer_id, "1", event, json!({})).await;
        self.messages_to(customer_id, 1).await.remove(0)
    }

    async fn withdraw_consent(&self, customer_id: &str) {
        let route = format!("PATCH customers/{customer_id}");
        self.ok(&route, json!({ "marketing_consent": false })).await;
    }

    /// Follows the unsubscribe link at the end of `message`.
    async fn unsubscribe_from(&self, message: &Value) {
        let (_, token) = message["body"].as_str().unwrap().trim().rsplit_once('/').unwrap();
        self.ok(&format!("POST unsubscribe/{token}"), Value::Null).await;
    }

    async fn wait_for_failure(&self, customer_id: &str, reason: &str) {
        self.until_paths(customer_id, &[&format!("m.failed.{reason} COMPLETED")]).await;
    }

    async fn find_opt_out(&self, address: &Value) -> Value {
        self.ok("POST opt-outs:find", address.clone()).await["optOut"].take()
    }
}

#[tokio::test]
async fn an_email_queued_during_an_smtp_outage_is_checked_before_it_is_sent() {
    let (smtp, api, certificate) = (Port::free(), Port::free(), SmtpCertificate::generate());
    let mesh = Mesh::start(&format!(
        "[email]\nsmtp_url = 'smtp://user:secret@{}'\nsmtp_ca_file = '{}'\nfrom = 'shop@example.com'",
        smtp.address,
        certificate.certificate_file.display()
    ))
    .await;
    let receipt =
        json!(["send_email", { "subject": "Receipt", "body": "Paid", "transactional": true }]);
    mesh.activate_single_send("news", "USER_REGISTERED", email("News")).await;
    mesh.activate_single_send("receipt", "ORDER_PAID", receipt).await;
    let ann_message = mesh.queue_message("ann", "", "USER_REGISTERED").await;
    for (id, event) in [("bo", "USER_REGISTERED"), ("cy", "USER_REGISTERED"), ("di", "ORDER_PAID")]
    {
        mesh.queue_message(id, "", event).await;
    }
    let list_emails = async || mesh.listed("emails", "emails").await;
    eventually(list_emails, |emails| emails.len() == 4).await;
    mesh.unsubscribe_from(&ann_message).await;
    mesh.withdraw_consent("bo").await;
    mesh.withdraw_consent("di").await;

    // While the check is unavailable, no scenario's email is sent.
    mesh.set("scenario", "off").await;
    let _mailpit = certificate.start_mailpit(&smtp, &api, &["--smtp-require-starttls"]).await;
    let is_postponed =
        |email: &Value| email["lastError"].as_str().unwrap().contains("recipient check");
    eventually(list_emails, |emails| emails.len() == 4 && emails.iter().all(is_postponed)).await;
    mesh.set("scenario", "on").await;

    mesh.wait_for_failure("ann", "UNSUBSCRIBED").await;
    mesh.wait_for_failure("bo", "NO_CONSENT").await;
    for id in ["cy", "di"] {
        mesh.until_paths(id, &["m.delivered COMPLETED"]).await;
    }
    assert_has(
        &mesh.get("emails?customer_id=ann").await["emails"],
        json!([{ "state": "EMAIL_STATE_SUPPRESSED", "lastError": "UNSUBSCRIBED" }]),
    );
    let inbox = http_client().get(format!("http://{}/api/v1/messages", api.address)).send().await;
    assert_eq!(inbox.unwrap().json::<Value>().await.unwrap()["total"], 2);
}

#[tokio::test]
async fn an_unsubscribe_during_an_email_outage_stops_the_email_and_outlives_erasure() {
    let mesh = Mesh::start("temporal.retry.until_heard.max_backoff = '200ms'").await;
    mesh.activate_single_send("news", "USER_REGISTERED", email("News")).await;
    mesh.set("email", "off").await;
    let ann_message = mesh.queue_message("ann", "", "USER_REGISTERED").await;
    let bo_message = mesh.queue_message("bo", "", "USER_REGISTERED").await;
    mesh.unsubscribe_from(&ann_message).await;
    // An attempt whose check preceded the unsubscribe must end before the outage does.
    let get_pending =
        async |attempt| mesh.pending("scenario/news/ann", "sendMessage", attempt).await;
    get_pending(get_pending(1).await["attempt"].as_u64().unwrap() + 2).await;
    mesh.set("email", "on").await;
    mesh.wait_for_failure("ann", "UNSUBSCRIBED").await;
    assert_eq!(mesh.member("ann").emails().await, []);

    // The simulator cannot deliver an email from the mailbox after an unsubscribe.
    let is_accepted = |messages: &Vec<Value>| messages[0]["state"] == "MESSAGE_STATE_ACCEPTED";
    eventually(async || mesh.messages_to("bo", 1).await, is_accepted).await;
    mesh.unsubscribe_from(&bo_message).await;
    assert_eq!(mesh.acknowledge(&bo_message, "DELIVERED").await, "MESSAGE_STATE_FAILED");
    mesh.wait_for_failure("bo", "UNSUBSCRIBED").await;

    let bo_address = json!({ "channel": "CHANNEL_EMAIL", "address": "bo@example.com" });
    assert_eq!(mesh.find_opt_out(&bo_address).await["onlyMarketing"], true);
    mesh.ok("DELETE suppressions/bo?channel=CHANNEL_EMAIL", Value::Null).await;
    assert_eq!(mesh.find_opt_out(&bo_address).await, Value::Null);

    mesh.ok("DELETE customers/ann", Value::Null).await;
    eventually(async || mesh.runs_of("ann").await, Vec::is_empty).await;
    mesh.create("ann-2", "", "ANN@example.com", "").await.unwrap();
    mesh.publish("ann-2", "1", "USER_REGISTERED", json!({})).await;
    mesh.wait_for_failure("ann-2", "UNSUBSCRIBED").await;
    let graph = mesh.get("scenarios/news").await["scenario"]["graph"].take();
    let dry_run =
        mesh.ok("POST scenario-dry-runs", json!({ "graph": graph, "customer_id": "ann-2" })).await;
    assert_eq!(super::path(&dry_run["run"]), "m.failed.UNSUBSCRIBED COMPLETED");

    let keys: Vec<String> = mesh.redis(&["KEYS", "scenario:{p*}:opt-outs:*"]);
    let stored: Vec<String> =
        keys.iter().flat_map(|key| mesh.redis::<Vec<String>>(&["HGETALL", key])).collect();
    assert!(stored.len() == 2 && !stored.concat().contains("ann"), "{stored:?}");
}

async fn receive_customer_ids(stream: &mut Streaming<pb::StreamOutboundResponse>) -> Vec<String> {
    let response = stream.message().await.unwrap().unwrap();
    response.messages.into_iter().map(|message| message.customer_id).collect()
}

#[tokio::test]
async fn a_provider_records_stop_and_a_failing_message_blocks_no_other() {
    let mesh = Mesh::start("").await;
    for (id, event, transactional) in
        [("news", "USER_REGISTERED", false), ("receipt", "ORDER_PAID", true)]
    {
        let sms = json!(["send_sms", { "body": "Hello", "transactional": transactional }]);
        mesh.activate_single_send(id, event, sms).await;
    }
    let allowed_message = mesh.queue_message("allowed", "+15550101", "USER_REGISTERED").await;
    mesh.queue_message("withdrawn", "+15550102", "USER_REGISTERED").await;
    mesh.queue_message("stopped", "+15550103", "ORDER_PAID").await;
    let simulated_message = mesh.queue_message("simulated", "1 555 0103", "ORDER_PAID").await;
    mesh.queue_message("transactional", "+15550104", "ORDER_PAID").await;
    let corrupt_message = mesh.queue_message("corrupt-message", "+15550105", "ORDER_PAID").await;
    mesh.queue_message("corrupt-recipient", "+15550106", "ORDER_PAID").await;
    let name = format!("message:{}", corrupt_message["id"].as_str().unwrap());
    mesh.redis::<()>(&["SET", &Partition::of("corrupt-message").key("scenario", name), "{"]);
    let key = Partition::of("corrupt-recipient").key("scenario", "recipient:corrupt-recipient");
    mesh.redis::<()>(&["HSET", &key, "recipient", "{"]);

    mesh.withdraw_consent("withdrawn").await;
    let address = json!({ "channel": "CHANNEL_SMS", "address": "+1 (555) 0103" });
    mesh.ok("POST opt-outs", address.clone()).await;
    let weaker = json!({ "channel": "CHANNEL_SMS", "address": "15550103", "only_marketing": true });
    mesh.ok("POST opt-outs", weaker).await;
    assert_eq!(mesh.find_opt_out(&address).await["onlyMarketing"], false);
    assert_eq!(mesh.acknowledge(&simulated_message, "DELIVERED").await, "MESSAGE_STATE_FAILED");

    // While consent cannot be read, only marketing waits.
    mesh.set("customer", "off").await;
    let request = pb::StreamOutboundRequest { channel: pb::Channel::Sms.into() };
    let mut provider = ScenarioServiceClient::new(mesh.gateway.clone());
    let mut stream = provider.stream_outbound(request).await.unwrap().into_inner();
    assert_eq!(receive_customer_ids(&mut stream).await.len(), 0);
    assert_eq!(receive_customer_ids(&mut stream).await, ["transactional"]);
    mesh.set("customer", "on").await;
    assert_eq!(receive_customer_ids(&mut stream).await, ["allowed"]);
    mesh.wait_for_failure("withdrawn", "NO_CONSENT").await;
    mesh.wait_for_failure("stopped", "SUPPRESSED").await;
    mesh.wait_for_failure("simulated", "SUPPRESSED").await;

    // A STOP in reply to a message does not change that message's receipt.
    mesh.ok("POST opt-outs", json!({ "message_id": allowed_message["id"] })).await;
    assert_eq!(mesh.acknowledge(&allowed_message, "DELIVERED").await, "MESSAGE_STATE_DELIVERED");
    assert_has(
        &mesh.get("suppressions").await["suppressions"],
        json!([{ "customerId": "allowed", "channel": "CHANNEL_SMS", "onlyMarketing": false }]),
    );
    let replied_address = json!({ "channel": "CHANNEL_SMS", "address": "+15550101" });
    assert_eq!(mesh.find_opt_out(&replied_address).await["onlyMarketing"], false);

    // Lifting the customer's suppression leaves an opt-out that was recorded for the address.
    let complaint =
        json!({ "channel": "CHANNEL_SMS", "address": "+15550101", "only_marketing": true });
    mesh.ok("POST opt-outs", complaint).await;
    let request =
        pb::UnsuppressRequest { customer_id: "allowed".into(), channel: pb::Channel::Sms.into() };
    provider.unsuppress(request).await.unwrap();
    assert_eq!(mesh.find_opt_out(&replied_address).await["onlyMarketing"], true);

    // The customer export must not show consent for an address that has opted out.
    let contacts = [("stopped", "+15550103"), ("transactional", "+15550104")].map(|(id, phone)| {
        pb::CustomerContact { customer_id: id.into(), phone: phone.into(), ..Default::default() }
    });
    let request = pb::BatchCheckSuppressionsRequest { contacts: contacts.into() };
    let mut exporter = ScenarioServiceClient::new(mesh.inside("customer", "scenario"));
    let response = exporter.batch_check_suppressions(request).await.unwrap().into_inner();
    assert_eq!(response.suppressed_customer_ids, ["stopped"]);

    mesh.ok("POST opt-outs:delete", address).await;
    mesh.publish("stopped", "2", "ORDER_PAID", json!({})).await;
    assert_eq!(receive_customer_ids(&mut stream).await, ["stopped"]);

    for (request, expected_reason) in [
        (json!({ "channel": "CHANNEL_SMS", "address": "ann@example.com" }), "INVALID_FIELD"),
        (json!({ "channel": "CHANNEL_PUSH", "address": "+15550101" }), "INVALID_FIELD"),
        (json!({ "message_id": "1", "address": "+15550101" }), "INVALID_FIELD"),
        (json!({ "message_id": "1" }), "MESSAGE_NOT_FOUND"),
    ] {
        assert_eq!(mesh.reason("POST opt-outs", request).await, expected_reason);
    }
}
