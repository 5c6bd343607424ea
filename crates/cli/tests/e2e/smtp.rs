//! SMTP transport security and the classification of SMTP replies.

use std::path::Path;

use email_service::smtp::{ConnectionSettings, SmtpClient};
use serde_json::{Value, json};
use store::Partition;

use crate::harness::{
    Mesh, Port, eventually,
    smtp::{ScriptedSmtpServer, SmtpCertificate},
};

/// Returns whether the connection is encrypted, or the error.
async fn connect_to(url: &str, ca_file: Option<&Path>) -> Result<bool, String> {
    let client = SmtpClient::new(ConnectionSettings::parse(url, ca_file).unwrap());
    let connection = client.acquire_connection().await.map_err(|error| error.description)?;
    Ok(connection.is_encrypted())
}

#[tokio::test]
async fn credentials_require_verified_tls_unless_the_url_disables_tls() {
    let plaintext_server = ScriptedSmtpServer::start(|_| None).await;
    let url = format!("smtp://user:secret@{}", plaintext_server.address);
    for query in ["", "?tls=opportunistic", "?tls=required"] {
        let error = connect_to(&format!("{url}{query}"), None).await.unwrap_err();
        assert!(error.contains("STARTTLS"), "{query}: {error}");
    }
    assert_eq!(plaintext_server.count_commands("AUTH"), 0);
    let url = format!("smtp://user:s%23cret@{}?tls=none", plaintext_server.address);
    assert_eq!(connect_to(&url, None).await, Ok(false));
    // The Base64 encoding of "\0user\0s#cret".
    assert_eq!(plaintext_server.count_commands("AUTH PLAIN AHVzZXIAcyNjcmV0"), 1);
    assert_eq!(connect_to(&format!("smtp://{}", plaintext_server.address), None).await, Ok(false));

    let certificate = SmtpCertificate::generate();
    let ca_file = Some(certificate.certificate_file.as_path());
    for (scheme, options) in [("smtp", &[][..]), ("smtps", &["--smtp-require-tls"][..])] {
        let (smtp, api) = (Port::free(), Port::free());
        let _mailpit = certificate.start_mailpit(&smtp, &api, options).await;
        let url = format!("{scheme}://user:secret@{}", smtp.address);
        assert_eq!(connect_to(&url, ca_file).await, Ok(true), "{scheme}");
        let error = connect_to(&url, None).await.unwrap_err();
        assert!(error.contains("certificate"), "{scheme}: {error}");
        if scheme == "smtp" {
            assert_eq!(connect_to(&format!("smtp://{}", smtp.address), None).await, Ok(true));
        }
    }
}

#[test]
fn an_invalid_url_is_rejected_without_quoting_its_password() {
    for (url, expected_error) in [
        ("smtp://user:secret@localhost?tls=secret", "must be tls=required"),
        ("smtps://user:secret@localhost?tls=none", "takes no query"),
        ("http://user:secret@localhost", "must be smtp or smtps"),
        ("smtp://secret@localhost", "no password"),
        ("smtp://user:1#secret@localhost", "%23"),
        ("smtp://user:secret/1@localhost", "not a valid URL"),
    ] {
        let error = format!("{:#}", ConnectionSettings::parse(url, None).err().unwrap());
        assert!(error.contains(expected_error) && !error.contains("secret"), "{url}: {error}");
    }
}

/// The rejected command, its reply, and the expected state after a first failure and after five
/// days of ambiguous failures.
const REPLIES: [(&str, &str, [&str; 2]); 15] = [
    ("RCPT", "550 5.4.5 Daily user sending quota exceeded", ["queued", "queued"]),
    (".", "550-5.4.5 Daily user sending\r\n550 5.4.5 quota exceeded", ["queued", "queued"]),
    ("RCPT", "530 Authentication required", ["queued", "queued"]),
    ("RCPT", "553 5.1.8 Domain not found", ["queued", "queued"]),
    ("RCPT", "451 4.3.0 Try again later", ["queued", "queued"]),
    ("RCPT", "550 No such user <relay@example.com>", ["failed", "failed"]),
    ("RCPT", "550", ["failed", "failed"]),
    ("RCPT", "550 5.1.1 Unknown in relay recipient table", ["failed", "failed"]),
    (".", "550 Message rejected", ["failed", "failed"]),
    (".", "552 5.3.4 Message size exceeds fixed limit", ["failed", "failed"]),
    ("RCPT", "550 relay not permitted", ["queued", "failed"]),
    ("RCPT", "554 5.7.1 Access denied", ["queued", "failed"]),
    ("RCPT", "552 5.2.2 Mailbox full", ["queued", "failed"]),
    ("RCPT", "452 4.2.2 Mailbox full", ["queued", "failed"]),
    ("DATA", "554 Transaction failed", ["queued", "failed"]),
];

/// Rejects `N@example.com` as `REPLIES[N]` specifies, and never replies to `stalled@example.com`.
fn select_reply(transaction: &[String]) -> Option<&'static str> {
    let recipient = transaction.iter().find_map(|command| command.strip_prefix("RCPT TO:<"))?;
    let (local_part, _) = recipient.split_once('@')?;
    if local_part == "stalled" {
        return Some("");
    }
    let (command, reply, _) = REPLIES[local_part.parse::<usize>().ok()?];
    transaction.last()?.starts_with(command).then_some(reply)
}

impl Mesh {
    /// Queues an email in stored format 2, with the additional `fields`.
    fn enqueue_email(&self, key: &str, local_part: &str, fields: Value) {
        let created_at = "2026-01-01T00:00:00Z";
        let mut email = json!({
            "key": key, "customer_id": "ann", "to": format!("{local_part}@example.com"),
            "template": "welcome", "subject": "Welcome", "body": "Hello", "message_id": key,
            "caused_at": created_at, "created_at": created_at,
            "state": "queued", "attempts": 0, "last_error": "",
        });
        email.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let [messages, queue] =
            ["messages", "queue"].map(|name| Partition::of(key).key("email", name));
        self.redis::<()>(&["HSET", &messages, key, &email.to_string()]);
        self.redis::<()>(&["ZADD", &queue, "0", key]);
    }

    /// Returns the stored email once an attempt is recorded.
    async fn wait_for_attempt(&self, key: &str) -> Value {
        let messages = Partition::of(key).key("email", "messages");
        let read_email =
            async || self.redis::<String>(&["HGET", &messages, key]).parse::<Value>().unwrap();
        eventually(read_email, |email| email["attempts"] != 0).await
    }
}

#[tokio::test]
async fn replies_are_classified_alike_for_all_emails_and_a_stalled_email_blocks_no_other() {
    let server = ScriptedSmtpServer::start(select_reply).await;
    let config =
        format!("email = {{ smtp_url = 'smtp://{}', from = 'shop@example.com' }}", server.address);
    let mesh = Mesh::start(&config).await;
    mesh.enqueue_email("stalled", "stalled", json!({}));
    mesh.enqueue_email("corrupt", "corrupt", json!({ "state": 1 }));
    eventually(async || server.count_commands("stalled@"), |count| *count == 1).await;

    let mut expected_states = vec![("accepted".to_owned(), "sent")];
    mesh.enqueue_email("accepted", "accepted", json!({}));
    for (index, (_, _, [first_state, expired_state])) in REPLIES.into_iter().enumerate() {
        for (variant, fields, expected_state) in [
            ("programme", json!({}), first_state),
            ("scenario", json!({ "is_expendable": true }), first_state),
            (
                "expired",
                json!({ "first_ambiguous_failure_at": "2026-01-01T00:00:00Z" }),
                expired_state,
            ),
        ] {
            let key = format!("{variant}-{index}");
            mesh.enqueue_email(&key, &index.to_string(), fields);
            expected_states.push((key, expected_state));
        }
    }
    for (key, expected_state) in expected_states {
        let email = mesh.wait_for_attempt(&key).await;
        assert_eq!(email["state"], expected_state, "{email}");
        let is_rejected = email["last_error"].as_str().unwrap().contains(" error (");
        assert_eq!(is_rejected, key != "accepted", "{email}");
    }
}
