//! Every email arrives, once, whatever is down in between.

use proto::email::{self as pb, EmailState, email_service_client::EmailServiceClient};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::harness::{Mesh, Port, assert_invalid, eventually, http_client, start_mailpit};

#[tokio::test]
async fn the_welcome_arrives_once_after_an_outage_longer_than_any_retry_policy() {
    let mesh = Mesh::start("temporal.retry.until_heard.max_backoff = '50ms'").await;
    mesh.set("email", "off").await;
    let ann = mesh.enrolled("ann", 500).await;

    // No preset that ends has more than ten attempts.
    let send = mesh.pending("loyalty-delivery-email", "sendEmails", 15).await;
    assert_eq!(send["lastFailure"]["message"], "Unavailable: chaos: email is off");
    assert!(send["maximumAttempts"].is_null() && send["expirationTime"].is_null(), "{send}");
    ann.spend("gift", 100).await.unwrap();
    eventually(async || ann.vouchers().await, |vouchers| vouchers.len() == 1).await;

    // Now the service gets each message many times.
    mesh.set("email", "lost_reply").await;
    let attempt =
        mesh.pending("loyalty-delivery-email", "sendEmails", 1).await["attempt"].as_u64().unwrap();
    mesh.pending("loyalty-delivery-email", "sendEmails", attempt + 3).await;

    mesh.set("email", "on").await;
    assert_eq!(mesh.mailed(&ann).await, ["welcome", "tier_upgrade", "spend_completed"]);
    assert!(ann.emails().await.iter().all(|email| email.state() == EmailState::InMailbox));
}

#[tokio::test]
async fn the_mailbox_keeps_one_message_a_key_and_pages_newest_first() {
    let mesh = Mesh::start("").await;
    let mut service = EmailServiceClient::new(mesh.inside("loyalty", "email"));
    let welcome = |n: usize| pb::OutgoingEmail {
        idempotency_key: format!("key-{n}"),
        customer_id: format!("customer-{}", n % 2),
        to: "someone@example.com".into(),
        template: "welcome".into(),
        ..Default::default()
    };
    let mut send = async |emails| {
        service.send(pb::SendRequest { emails }).await.map(|reply| reply.into_inner().accepted)
    };
    assert_eq!(send((0..30).map(welcome).collect()).await.unwrap(), 30);
    assert_eq!(send((20..40).map(welcome).collect()).await.unwrap(), 10);
    assert_invalid(
        send(vec![welcome(50), pb::OutgoingEmail { template: "other".into(), ..welcome(51) }])
            .await,
        "template",
    );

    let (mut keys, mut request) =
        (Vec::new(), pb::ListEmailsRequest { page_size: 7, ..Default::default() });
    while {
        let page = EmailServiceClient::new(mesh.gateway.clone())
            .list_emails(request.clone())
            .await
            .unwrap()
            .into_inner();
        keys.extend(page.emails.into_iter().map(|email| email.idempotency_key));
        request.page_token = page.next_page_token;
        !request.page_token.is_empty()
    } {}
    assert_eq!(keys, (0..40).rev().map(|n| format!("key-{n}")).collect::<Vec<_>>());
    assert_eq!(mesh.member("customer-1").emails().await.len(), 20);
}

#[tokio::test]
async fn smtp_gets_each_message_once_through_its_own_outage_and_a_restart() {
    let (smtp, api) = (Port::free(), Port::free());
    let config = format!(
        "email = {{ smtp_url = 'smtp://{}', from = 'Shop <points@shop.example>' }}",
        smtp.address
    );
    let mesh = Mesh::start(&config).await;
    mesh.create("zoe", "Zoë <b>", "zoe@example.com", "").await.unwrap();
    mesh.create("phone-only", "", "", "555 0100").await.unwrap();
    let [zoe, phone_only] = ["zoe", "phone-only"].map(|id| mesh.member(id));
    for member in [&phone_only, &zoe] {
        member.enroll().await.unwrap();
    }

    let tried = eventually(
        async || zoe.emails().await.pop(),
        |email| email.as_ref().is_some_and(|e| e.attempts > 0),
    );
    assert_eq!(tried.await.unwrap().state(), EmailState::Queued);
    assert!(mesh.cli(&["restart", "email"]).await.status.success());
    let _mailpit = start_mailpit(&smtp, &api, &[]).await;
    eventually(async || zoe.emails().await[0].state(), |state| *state == EmailState::Sent).await;

    assert_eq!(phone_only.emails().await, []);

    let inbox =
        http_client().get(format!("http://{}/api/v1/messages", api.address)).send().await.unwrap();
    let inbox: Value = inbox.json().await.unwrap();
    assert_eq!(inbox["total"], 1);
    let message = &inbox["messages"][0];
    assert_eq!(
        [&message["From"]["Address"], &message["To"][0]["Address"]],
        ["points@shop.example", "zoe@example.com"]
    );
    assert_eq!(message["Subject"], "Welcome to the loyalty programme");
    assert!(message["Snippet"].as_str().unwrap().starts_with("Hello Zoë <b>,"), "{message}");
}

/// Knows no `gone@`, lacks SMTPUTF8, refuses every sender until it `has_quota`, and counts what it accepts.
async fn fussy_smtp(
    stream: TcpStream,
    has_quota: watch::Receiver<bool>,
    accepted: watch::Sender<u32>,
) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let (mut lines, mut is_in_message) = (BufReader::new(reader).lines(), false);
    writer.write_all(b"220 hello\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let reply = match line.as_str() {
            "." => {
                is_in_message = false;
                accepted.send_modify(|count| *count += 1);
                "250 accepted"
            }
            _ if is_in_message => continue,
            "DATA" => {
                is_in_message = true;
                "354 go on"
            }
            line if line.starts_with("MAIL") && !*has_quota.borrow() => {
                "550 5.4.5 Daily quota exceeded"
            }
            line if line.contains("gone@") => "550 5.1.1 No such user",
            _ => "250 fine",
        };
        writer.write_all(format!("{reply}\r\n").as_bytes()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn only_a_bad_recipient_fails_a_message_and_a_full_redis_repeats_none() {
    let port = Port::free();
    let listener = TcpListener::bind(port.address).await.unwrap();
    let ((quota, has_quota), (count, accepted)) = (watch::channel(false), watch::channel(0));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(fussy_smtp(stream, has_quota.clone(), count.clone()));
        }
    });
    let mesh = Mesh::start(&format!(
        "email = {{ smtp_url = 'smtp://{}', from = 'points@shop.example' }}",
        port.address
    ))
    .await;
    let [ann, gone, zoe] = [
        mesh.enrolled("ann", 0).await,
        mesh.enrolled("gone", 0).await,
        mesh.enrolled("zoë", 0).await,
    ];
    mesh.until_delivered().await;
    let refused =
        eventually(async || ann.emails().await.remove(0), |email| email.attempts > 0).await;
    assert!(
        refused.state() == EmailState::Queued && refused.last_error.contains("quota"),
        "{refused:?}"
    );

    mesh.redis::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    quota.send_replace(true);
    for (member, state) in
        [(ann, EmailState::Sent), (gone, EmailState::Failed), (zoe, EmailState::Failed)]
    {
        eventually(async || member.emails().await[0].state(), |seen| *seen == state).await;
    }
    assert_eq!(*accepted.borrow(), 1);
}
