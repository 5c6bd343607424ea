//! Email over real SMTP, providers, unsubscribing and erasure.

use proto::scenario::{self as pb, scenario_service_client::ScenarioServiceClient};
use serde_json::{Value, json};

use super::{email, push, trigger};
use crate::harness::{Mesh, Port, assert_has, eventually, http_client, start_mailpit};

#[tokio::test]
async fn smtp_decides_each_run_apart_and_only_a_post_unsubscribes() {
    let (smtp, api) = (Port::free(), Port::free());
    let _mailpit = start_mailpit(&smtp, &api, &["--smtp-allowed-recipients", "^ann@"]).await;
    let config =
        format!("email = {{ smtp_url = 'smtp://{}', from = 'shop@example.com' }}", smtp.address);
    let mesh = Mesh::start(&config).await;
    let mut news = email("Hello {{ member.name }}");
    news[1]["html"] = "<p>Hello {{ member.name }}</p>".into();
    mesh.activate("news", json!({ "t": trigger("USER_REGISTERED"), "m": news }), "t>m").await;
    for id in ["ann", "bo"] {
        mesh.create(id, "A & B", &format!("{id}@example.com"), "").await.unwrap();
        mesh.publish(id, "1", "USER_REGISTERED", json!({})).await;
    }
    mesh.until_paths("ann", &["m.delivered COMPLETED"]).await;
    mesh.until_paths("bo", &["m.failed.REFUSED COMPLETED"]).await;

    let mailpit = async |path: &str| -> Value {
        let reply = http_client().get(format!("http://{}/api/v1/{path}", api.address)).send().await;
        reply.unwrap().json().await.unwrap()
    };
    assert_eq!(mailpit("messages").await["total"], 1);
    let shown = json!({ "Text": "Hello A & B…", "HTML": "<p>Hello A &amp; B</p>…" });
    assert_has(&mailpit("message/latest").await, shown);
    let headers = mailpit("message/latest/headers").await;
    assert_eq!(headers["List-Unsubscribe-Post"][0], "List-Unsubscribe=One-Click");
    let link = headers["List-Unsubscribe"][0].as_str().unwrap().trim_matches(['<', '>']);

    // As a link scanner would.
    let page = http_client().get(link).send().await.unwrap().text().await.unwrap();
    assert!(page.contains(r#"<form method="post">"#), "{page}");
    assert_eq!(mesh.get("suppressions").await["suppressions"], json!([]));

    let click = async |link: &str| {
        let request =
            http_client().post(link).header("content-type", "application/x-www-form-urlencoded");
        request.body("List-Unsubscribe=One-Click").send().await.unwrap().status()
    };
    assert_eq!(
        [click(&format!("{link}0")).await, click(link).await, click(link).await],
        [404, 200, 200]
    );
    assert_has(
        &mesh.get("suppressions").await["suppressions"],
        json!([{ "customerId": "ann", "onlyMarketing": true }]),
    );
    mesh.publish("ann", "2", "USER_REGISTERED", json!({})).await;
    mesh.until_paths("ann", &["m.delivered COMPLETED", "m.failed.UNSUBSCRIBED COMPLETED"]).await;
    assert_eq!(mailpit("messages").await["total"], 1);
}

#[tokio::test]
async fn a_provider_takes_its_channel_and_erasure_and_age_leave_nothing() {
    let mesh = Mesh::start("scenario.retention = '1h'").await;
    let sms = json!(["send_sms", { "body": "Hi {{ member.name }}" }]);
    let mut brief = push("Now or never");
    brief[1]["duration"] = "1s".into();
    let nodes =
        json!({ "t": trigger("USER_REGISTERED"), "p": brief, "s": sms, "e": email("Sorry") });
    mesh.activate("text", nodes, "t>p p.timeout>s s.failed>e").await;
    mesh.create("ann", "Zelda", "zelda@example.com", "+15550100").await.unwrap();
    let dry_run = json!({ "graph": mesh.get("scenarios/text").await["scenario"]["graph"], "customer_id": "ann", "receipts": { "p": "timeout" } });
    let played = mesh.ok("POST scenario-dry-runs", dry_run).await;
    assert_eq!(super::path(&played["run"]), "p.timeout s.delivered COMPLETED");
    assert_eq!(mesh.get("outbound").await["messages"], json!([]));

    let request = pb::StreamOutboundRequest { channel: pb::Channel::Sms.into() };
    let mut provider = ScenarioServiceClient::new(mesh.gateway.clone());
    let mut outbound = provider.stream_outbound(request).await.unwrap().into_inner();
    assert_eq!(outbound.message().await.unwrap().unwrap().messages, []);
    mesh.publish("ann", "1", "USER_REGISTERED", json!({})).await;
    let taken = outbound.message().await.unwrap().unwrap().messages.remove(0);
    assert_eq!([taken.to, taken.body], ["+15550100", "Hi Zelda"]);

    let taken = json!({ "id": taken.id });
    for (state, then) in [("ACCEPTED", "ACCEPTED"), ("FAILED", "FAILED"), ("DELIVERED", "FAILED")] {
        assert_eq!(mesh.acknowledge(&taken, state).await, format!("MESSAGE_STATE_{then}"));
    }
    mesh.until_paths("ann", &["p.timeout s.failed e"]).await;
    assert_eq!(mesh.messages_to("ann", 3).await[0]["state"], "MESSAGE_STATE_WITHDRAWN");

    // Suppressed while its message waits for a provider.
    mesh.activate("late", json!({ "t": trigger("ORDER_PAID"), "p": push("Thanks") }), "t>p").await;
    mesh.publish("ann", "2", "ORDER_PAID", json!({})).await;
    mesh.messages_to("ann", 4).await;
    mesh.ok("PUT suppressions/ann", json!({ "channel": "CHANNEL_PUSH" })).await;
    let _pushes = provider
        .stream_outbound(pb::StreamOutboundRequest { channel: pb::Channel::Push.into() })
        .await;
    mesh.until_paths("ann", &["p.timeout s.failed e", "p.failed.SUPPRESSED COMPLETED"]).await;
    mesh.ok("DELETE suppressions/ann?channel=CHANNEL_PUSH", Value::Null).await;
    assert_eq!(mesh.listed("suppressions", "suppressions").await.len(), 0);

    mesh.ok("PUT suppressions/ann", json!({ "channel": "CHANNEL_SMS" })).await;
    mesh.ok("DELETE customers/ann", Value::Null).await;
    let left = async || {
        let keys = |kind| mesh.redis::<Vec<String>>(&["KEYS", &format!("scenario:{{p*}}:{kind}*")]);
        ["run", "message", "queue", "tokens", "suppressed"].map(keys).concat()
    };
    eventually(left, Vec::is_empty).await;
    assert_eq!(mesh.listed("suppressions?customer_id=ann", "suppressions").await.len(), 0);
    let described = async || mesh.workflow(&["describe", "-w", "scenario/text/ann"]).await.unwrap();
    eventually(described, |it| {
        it["workflowExecutionInfo"]["status"] == "WORKFLOW_EXECUTION_STATUS_COMPLETED"
    })
    .await;

    mesh.publish("stranger", "1", "USER_REGISTERED", json!({})).await;
    mesh.until_paths("stranger", &["p.failed.CUSTOMER_NOT_FOUND COMPLETED"]).await;
    // An hour passes.
    let run = mesh.runs_of("stranger").await[0]["id"].as_str().unwrap().to_owned();
    let ended = &mesh.redis::<Vec<String>>(&["KEYS", "scenario:{p*}:ended"])[0];
    mesh.redis::<()>(&["ZINCRBY", ended, "-3600000", &run]);
    eventually(left, Vec::is_empty).await;
}
