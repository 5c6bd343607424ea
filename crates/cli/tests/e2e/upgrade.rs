//! Data from a released build opens in this one. `fixtures/record.py` records the fixture.
//!
//! The answers are compared while the services cannot reach Temporal or SMTP, so no timer has had an
//! effect, however old the fixture is. The services are then restarted, and the open work finishes.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    process::{Child, Command},
    time::sleep,
};

use crate::harness::{
    Mesh, Port, assert_has, eventually, is_part_of, loyalty, start_mailpit, text,
};

const CONFIG: &str = "
    access.required = true
    loyalty.event_retention = '500years'
    redis.cluster = false
    scenario.retention = '500years'
";
const APPROVAL_TIMEOUT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Longer than the test can take.
const DEADLINE_MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// `answers.json`.
#[derive(Deserialize)]
struct Recording {
    /// Secrets by key name. They are valid only in a stack that is restored from the fixture.
    keys: BTreeMap<String, String>,
    lot_expires_at: Timestamp,
    approvals_requested_at: Timestamp,
    event_cursor: String,
    events: Vec<Value>,
    answers: Vec<Answer>,
    queued_writes: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    route: String,
    body: Value,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(flatten)]
    call: Call,
    key: String,
    status: u16,
    reply: Value,
}

struct RestoredStack {
    mesh: Mesh,
    recording: Recording,
}

#[tokio::test]
async fn a_format_2_backup_gives_the_same_answers_and_finishes_its_open_work() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-2");
    let recording: Recording =
        serde_json::from_slice(&fs::read(directory.join("answers.json")).unwrap()).unwrap();
    let approvals_lapsed = has_passed(recording.approvals_requested_at + APPROVAL_TIMEOUT).await;
    let lot_expired = has_passed(recording.lot_expires_at).await;

    let arguments = ["--external=email", "--external=loyalty", "--external=scenario"];
    let mesh = Mesh::start_from_backup(&directory.join("backup.tar.gz"), CONFIG, &arguments).await;
    let stack = RestoredStack { mesh, recording };
    assert_has(
        &serde_json::from_str(&stack.mesh.redis::<String>(&["GET", "loyaltymesh:format"])).unwrap(),
        json!({ "version": store::FORMAT_VERSION }),
    );

    let closed_port = Port::free();
    let closed_address = closed_port.address.to_string();
    let services = ["email", "loyalty", "scenario"]
        .map(|name| stack.start_service(name, &[("TEMPORAL__ADDRESS", &closed_address)]));
    stack.clear_recorded_fault().await;
    stack.compare_answers().await;
    stack.compare_events().await;
    for mut service in services {
        service.kill().await.unwrap();
    }

    let (smtp_port, mailpit_port) = (Port::free(), Port::free());
    let _mailpit = start_mailpit(&smtp_port, &mailpit_port, &[]).await;
    let smtp_url = format!("smtp://{}", smtp_port.address);
    let smtp_settings = [("EMAIL__SMTP_URL", &*smtp_url), ("EMAIL__FROM", "shop@example.com")];
    let _services = ["email", "loyalty"].map(|name| stack.start_service(name, &smtp_settings));
    stack.finish_approvals(approvals_lapsed).await;
    // Last, because a run that finds its award still pending checks again only after an hour.
    let _scenario = stack.start_service("scenario", &[]);
    stack.mesh.until_healthy().await;
    stack.check_members(lot_expired).await;
    stack.check_runs(approvals_lapsed).await;
    stack.check_emails().await;
    stack.check_duplicates().await;
    stack.check_new_writes().await;
    stack.check_audit().await;
}

/// If `deadline` could pass during the test, waits for it first.
async fn has_passed(deadline: Timestamp) -> bool {
    let remaining = deadline.duration_since(Timestamp::now());
    if remaining > DEADLINE_MARGIN {
        return false;
    }
    sleep(remaining.try_into().unwrap_or_default()).await;
    true
}

impl RestoredStack {
    /// Runs an external service, with `settings` as environment variables.
    fn start_service(&self, name: &str, settings: &[(&str, &str)]) -> Child {
        let command_line = self.mesh.manifest().processes[name].external.clone().unwrap();
        let words = shlex::split(&command_line).unwrap();
        let log_file = self.mesh.data_dir().join(format!("logs/{name}.log"));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).kill_on_drop(true);
        command.envs(settings.iter().map(|(name, value)| (format!("LOYALTY_{name}"), value)));
        command.stderr(File::options().create(true).append(true).open(log_file).unwrap());
        command.spawn().unwrap()
    }

    fn create_request(&self, key_name: &str, route: &str) -> reqwest::RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.mesh.http(method, &format!("/api/{path}")).bearer_auth(&self.recording.keys[key_name])
    }

    /// Returns the status and the reply. Retries while the service is unavailable.
    async fn send_as(&self, key_name: &str, route: &str, body: &Value) -> (u16, Value) {
        let send = async || {
            let body = if body.is_null() { String::new() } else { body.to_string() };
            let response = self.create_request(key_name, route).body(body).send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap(), route)
        };
        let (status, reply, _) = eventually(send, |(status, ..)| *status != 503).await;
        (status, reply)
    }

    async fn call(&self, route: &str, body: Value) -> Value {
        let (status, reply) = self.send_as("operator", route, &body).await;
        assert_eq!(status, 200, "{route}: {reply}");
        reply
    }

    async fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}"), Value::Null).await
    }

    async fn wait_for_reply(&self, path: &str, expected: Value) -> Value {
        let route = format!("GET {path}");
        let read =
            async || (self.send_as("operator", &route, &Value::Null).await.1, path, &expected);
        eventually(read, |(reply, ..)| is_part_of(&expected, reply)).await.0
    }

    async fn wait_for_points(&self, customer_id: &str, points: i64) {
        let balance = json!({ "points": points.to_string(), "heldPoints": "0" });
        let path = format!("members/{customer_id}/balance");
        self.wait_for_reply(&path, json!({ "balance": balance })).await;
    }

    async fn clear_recorded_fault(&self) {
        let reply = self.get("chaos/services").await;
        let fault = json!({ "service": "redemption", "state": "off" });
        assert!(reply["services"].as_array().unwrap().iter().any(|it| is_part_of(&fault, it)));
        self.call("POST chaos/reset", json!({})).await;
    }

    /// A reply must have every recorded value, and may have more fields.
    async fn compare_answers(&self) {
        assert!(self.recording.answers.len() > 150);
        let mut differences = Vec::new();
        for Answer { call: Call { route, body }, key, status, reply } in &self.recording.answers {
            let (actual_status, actual_reply) = self.send_as(key, route, body).await;
            if actual_status != *status || !is_part_of(reply, &actual_reply) {
                differences.push(format!(
                    "{route} {body}\nrecorded {status} {reply}\nactual   {actual_status} {actual_reply}"
                ));
            }
        }
        assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    }

    async fn compare_events(&self) {
        let mut response = self.create_request("operator", "GET events").send().await.unwrap();
        let (mut buffer, mut events) = (Vec::new(), Vec::new());
        while events.len() < self.recording.events.len() {
            let chunk = tokio::time::timeout(DEADLINE_MARGIN.unsigned_abs(), response.chunk());
            buffer.extend(chunk.await.unwrap().unwrap().unwrap());
            while let Some(index) = buffer.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = buffer.drain(..=index).collect();
                let message: Value = serde_json::from_slice(&line).unwrap();
                events.extend(message["events"].as_array().unwrap().iter().cloned());
            }
        }
        // Only the events of one member have a defined order.
        let mut expected = self.recording.events.clone();
        for list in [&mut events, &mut expected] {
            list.sort_by_key(|event| event["customerId"].to_string());
        }
        assert_has(&events.into(), expected.into());

        let route = format!("GET events?cursor={}", self.recording.event_cursor);
        assert_eq!(self.create_request("operator", &route).send().await.unwrap().status(), 200);
    }

    async fn finish_approvals(&self, approvals_lapsed: bool) {
        if !approvals_lapsed {
            for adjustment in
                self.get("adjustments/pending").await["adjustments"].as_array().unwrap()
            {
                let [customer_id, adjustment_id] = ["customerId", "adjustmentId"]
                    .map(|field| adjustment[field].as_str().unwrap().replace('/', "%2F"));
                let route =
                    format!("POST members/{customer_id}/adjustments/{adjustment_id}/approve");
                let (status, reply) = self.send_as("manager", &route, &json!({})).await;
                assert_eq!(status, 200, "{reply}");
            }
        }
        self.wait_for_reply("adjustments/pending", json!({ "adjustments": [] })).await;
        let (state, points) = if approvals_lapsed { ("LAPSED", 500) } else { ("APPLIED", 5_500) };
        let adjustment = json!({ "adjustment": { "state": format!("ADJUSTMENT_STATE_{state}") } });
        self.wait_for_reply("members/approval/adjustments/pending", adjustment).await;
        self.wait_for_points("approval", points).await;
        self.wait_for_points("at-award", if approvals_lapsed { 500 } else { 3_500 }).await;
    }

    async fn check_members(&self, lot_expired: bool) {
        for (customer_id, points) in [
            // The open spend is past its retry budget, so it is compensated.
            ("spending", 500),
            ("refunding", 500),
            ("confirming", 400),
            // Two purchases, a spend, a return and an adjustment.
            ("queued", 500 + 2 * 10 - 100 - 5 + 7),
            ("importing", 60),
            ("departing", 0),
            ("erasing", 0),
            ("leaving", 80),
            ("expiring", if lot_expired { 0 } else { 500 }),
        ] {
            self.wait_for_points(customer_id, points).await;
        }
        for (customer_id, status) in [
            ("departing", json!({ "state": "MEMBER_STATE_EXPIRED" })),
            ("erasing", json!({ "state": "MEMBER_STATE_EXPIRED", "erased": true })),
            ("leaving", json!({ "state": "MEMBER_STATE_LEAVING" })),
        ] {
            let path = format!("members/{customer_id}/status");
            self.wait_for_reply(&path, json!({ "status": status })).await;
        }
        self.wait_for_reply("emails?customer_id=erasing", json!({ "emails": [] })).await;
        self.mesh.until_delivered().await;
        for (customer_id, vouchers) in [
            ("spending", json!([])),
            ("refunding", json!([{ "state": "VOUCHER_STATE_VOID" }])),
            ("confirming", json!([{ "state": "VOUCHER_STATE_USABLE" }])),
            ("queued", json!([{ "state": "VOUCHER_STATE_USABLE" }])),
        ] {
            let path = format!("members/{customer_id}/vouchers");
            self.wait_for_reply(&path, json!({ "vouchers": vouchers })).await;
        }
        assert_eq!(self.mesh.backlog(), 0);
    }

    async fn check_runs(&self, approvals_lapsed: bool) {
        for (customer_id, expected_outputs) in [
            ("at-award", if approvals_lapsed { &["failed"][..] } else { &["awarded"] }),
            ("at-condition", &["true"]),
            ("at-delay", &["next received"]),
            // The receipt of the queued email races the overdue timer.
            ("at-email", &["timeout", "delivered"]),
            ("at-event", &["received"]),
            ("at-push", &["timeout"]),
            ("at-quiet-hours", &["timeout"]),
            ("at-sms", &["delivered"]),
            ("at-timeout", &["timeout"]),
        ] {
            let completed = json!({ "runs": [{ "state": "RUN_STATE_COMPLETED" }] });
            let path = format!("scenario-runs?customer_id={customer_id}");
            let run_id = self.wait_for_reply(&path, completed).await["runs"][0]["id"].take();
            let reply = self.get(&format!("scenario-runs/{}", run_id.as_str().unwrap())).await;
            let steps = reply["run"]["steps"].as_array().unwrap().iter().skip(1);
            let outputs: Vec<_> = steps.filter_map(|step| step["output"].as_str()).collect();
            assert!(expected_outputs.contains(&outputs.join(" ").trim()), "{reply:#}");
        }
    }

    async fn check_emails(&self) {
        // One was in the SMTP queue, and the other in loyalty's outbox.
        for (customer_id, template) in [("at-email", "scenario"), ("departing", "left")] {
            let sent = json!({ "template": template, "state": "EMAIL_STATE_SENT" });
            let path = format!("emails?customer_id={customer_id}");
            let list_emails = async || self.get(&path).await["emails"].as_array().unwrap().clone();
            eventually(list_emails, |emails| emails.iter().any(|it| is_part_of(&sent, it))).await;
        }
    }

    async fn check_duplicates(&self) {
        let ledger = self.get("export/ledger").await;
        let calls = self.recording.answers.iter().map(|answer| &answer.call);
        let writes = calls.filter(|call| call.route.starts_with("POST"));
        for Call { route, body } in writes.chain(&self.recording.queued_writes) {
            let reply = self.call(route, body.clone()).await;
            assert!(route != "POST scenario-events" || reply["duplicate"] == true, "{body}");
        }
        assert_eq!(self.mesh.backlog(), 0);
        assert_eq!(self.get("export/ledger").await, ledger);
    }

    /// These depend on state that no reply shows.
    async fn check_new_writes(&self) {
        // The refund pays the shortfall, or the debt, and creates no points.
        for customer_id in ["shortfall", "negative"] {
            let route = format!("POST members/{customer_id}/redemptions/most/refund");
            self.call(&route, json!({})).await;
            let balance = self.get(&format!("members/{customer_id}/balance")).await;
            assert_has(&balance, json!({ "balance": { "points": "0" } }));
        }
        // The points return to the lot that they were taken from.
        self.call("POST members/lots/redemptions/first-lot/refund", json!({})).await;
        let members = self.call("POST members:batchGet", json!({ "customer_ids": ["lots"] })).await;
        let lots = json!([{ "points": "100" }, { "points": "200" }]);
        assert_has(&members, json!({ "members": [{ "lots": lots }] }));

        let route = "POST members/active/redemptions/used/refund";
        let (_, error) = self.send_as("operator", route, &json!({})).await;
        assert_eq!(error["details"][0]["reason"], "VOUCHER_USED");
        self.call("POST members/leaving/rejoin", json!({})).await;
        let purchase = json!({ "purchase_id": "new", "amount": "5" });
        self.call("POST members/imported/earn", purchase).await;
        self.wait_for_points("imported", 75).await;
    }

    async fn check_audit(&self) {
        let mut audit = loyalty();
        audit.args(["audit", "--address", &self.mesh.address.to_string()]);
        let output = audit.env("LOYALTY_API_KEY", &self.recording.keys["operator"]).output().await;
        let output = output.unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(text(&output.stdout).contains("19 members audited"), "{output:?}");
    }
}
