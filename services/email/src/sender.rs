//! Sends queued emails to the SMTP server, and retries them according to the kind of failure.

use std::{panic::resume_unwind, sync::Arc, time::Duration};

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use lettre::{
    Message,
    message::{
        Mailbox as NamedAddress, MultiPart,
        header::{ContentType, HeaderName, HeaderValue},
    },
};
use mesh::{
    Server, Service,
    trace::{self, Channel},
};
use proto::scenario::{
    CheckEmailRecipientRequest, CheckEmailRecipientResponse,
    scenario_service_client::ScenarioServiceClient,
};
use store::Partition;
use tokio::{sync::Notify, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    Config,
    mailbox::{Email, Mailbox, State},
    smtp::{ConnectionSettings, FailureKind, SendError, SmtpClient},
};

const MAX_CONCURRENT_ATTEMPTS: usize = 8;
/// Exceeds the sum of an attempt's timeouts, so that no other replica claims an email in flight.
const LEASE: Duration = Duration::from_secs(6 * 60);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RECIPIENT_CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TRANSIENT_BACKOFF: Duration = Duration::from_secs(60);
const MAX_REJECTION_BACKOFF: Duration = Duration::from_secs(3_600);
/// The give-up time of RFC 5321, section 4.5.4.1.
const AMBIGUOUS_RETRY_PERIOD: SignedDuration = SignedDuration::from_hours(5 * 24);

pub struct SmtpSender {
    mailbox: Mailbox,
    client: SmtpClient,
    scenario: ScenarioServiceClient<Channel>,
    from: NamedAddress,
    new_emails: Notify,
}

enum AttemptOutcome {
    Sent,
    /// The recipient check rejected the email with this reason code.
    Suppressed(String),
    /// The email was not offered to the server, and is due again after `delay`.
    Postponed {
        delay: Duration,
        error: String,
    },
}

impl SmtpSender {
    /// Returns `None` if `config.smtp_url` is not set.
    pub fn from_config(
        config: Config,
        mailbox: Mailbox,
        server: &Server,
    ) -> anyhow::Result<Option<Self>> {
        let Some(url) = config.smtp_url else { return Ok(None) };
        let from = config.from.context("email.smtp_url needs email.from, the sender's address")?;
        let client =
            SmtpClient::new(ConnectionSettings::parse(&url, config.smtp_ca_file.as_deref())?);
        let channel = trace::propagating(server.sidecar().channel_to(Service::Scenario)?);
        let scenario = ScenarioServiceClient::new(channel);
        Ok(Some(Self { mailbox, client, scenario, from, new_emails: Notify::new() }))
    }

    pub fn notify_new_emails(&self) {
        self.new_emails.notify_one();
    }

    /// Runs each attempt as its own task, so that a stalled one occupies only one slot. After
    /// `stopping` it waits for them: an email that is accepted but not recorded is sent twice.
    pub async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let mut attempts = JoinSet::<bool>::new();
        while !stopping.is_cancelled() {
            let mut has_progressed = false;
            for partition in Partition::all() {
                while let Some(result) = match attempts.len() {
                    MAX_CONCURRENT_ATTEMPTS => attempts.join_next().await,
                    _ => attempts.try_join_next(),
                } {
                    has_progressed |=
                        result.unwrap_or_else(|error| resume_unwind(error.into_panic()));
                }
                if stopping.is_cancelled() {
                    break;
                }
                let free_slots = MAX_CONCURRENT_ATTEMPTS - attempts.len();
                match self.mailbox.queue(partition).claim(free_slots, LEASE).await {
                    Ok(keys) => {
                        for key in keys {
                            attempts.spawn(self.clone().run_attempt(key));
                        }
                    }
                    // The health check reports an unavailable Redis.
                    Err(error) => tracing::debug!(%error, "cannot claim queued emails"),
                }
            }
            self.client.close_expired_connections().await;
            if !has_progressed {
                let notified = timeout(POLL_INTERVAL, self.new_emails.notified());
                stopping.run_until_cancelled(notified).await;
            }
        }
        attempts.join_all().await;
    }

    /// Returns whether the email left the queue.
    async fn run_attempt(self: Arc<Self>, key: String) -> bool {
        self.process_email(&key).await.unwrap_or_else(|error| {
            tracing::warn!(%error, key, "cannot load or update an email; retrying in {LEASE:?}");
            false
        })
    }

    async fn process_email(&self, key: &str) -> Result<bool, store::Error> {
        let Some(mut email) = self.mailbox.get(key).await? else { return Ok(false) };
        let mut retry_delay = Duration::ZERO;
        match self.send_email(&email).await {
            Ok(AttemptOutcome::Sent) => {
                email.attempts += 1;
                (email.state, email.last_error) = (State::Sent, String::new());
            }
            Ok(AttemptOutcome::Suppressed(reason)) => {
                (email.state, email.last_error) = (State::Suppressed, reason);
            }
            Ok(AttemptOutcome::Postponed { delay, error }) => {
                (retry_delay, email.last_error) = (delay, error);
            }
            Err(error) => {
                let kind = error.kind;
                retry_delay = apply_failure(&mut email, error, Timestamp::now());
                tracing::warn!(
                    key,
                    email.attempts,
                    ?kind,
                    "email not sent; ListEmails has the error"
                );
            }
        }
        self.mailbox.record_attempt(&email, retry_delay).await?;
        Ok(email.state != State::Queued)
    }

    async fn send_email(&self, email: &Email) -> Result<AttemptOutcome, SendError> {
        let message = self
            .build_message(email)
            .map_err(|error| SendError::new(FailureKind::Permanent, error))?;
        // The check follows the connection, which can take as long as an outage of the server.
        let connection = self.client.acquire_connection().await?;
        if email.is_from_scenario
            && let Some(outcome) = self.check_recipient(email).await
        {
            self.client.release_connection(connection);
            return Ok(outcome);
        }
        self.client.send_message(connection, &message).await?;
        Ok(AttemptOutcome::Sent)
    }

    /// Returns `None` if the scenario service allows `email` now. Without a reply, `email` waits.
    async fn check_recipient(&self, email: &Email) -> Option<AttemptOutcome> {
        let request = CheckEmailRecipientRequest {
            customer_id: email.customer_id.clone(),
            address: email.to.clone(),
            transactional: email.unsubscribe_url.is_empty(),
        };
        let mut scenario = self.scenario.clone();
        let reply = timeout(RECIPIENT_CHECK_TIMEOUT, scenario.check_email_recipient(request)).await;
        let reply = reply.unwrap_or_else(|_| {
            Err(Status::deadline_exceeded(format!("timed out after {RECIPIENT_CHECK_TIMEOUT:?}")))
        });
        match reply.map(tonic::Response::into_inner) {
            Ok(CheckEmailRecipientResponse { rejection_reason, .. })
                if !rejection_reason.is_empty() =>
            {
                Some(AttemptOutcome::Suppressed(rejection_reason))
            }
            Ok(CheckEmailRecipientResponse { delay, .. }) => {
                let delay = Duration::try_from(delay?).unwrap_or(POLL_INTERVAL);
                Some(AttemptOutcome::Postponed { delay, error: String::new() })
            }
            Err(status) => {
                let error = format!("the recipient check failed: {}", status.message());
                tracing::warn!(email.key, error, "email postponed");
                let age = Timestamp::now().duration_since(email.created_at).unsigned_abs();
                let delay = (age / 4).clamp(POLL_INTERVAL, MAX_TRANSIENT_BACKOFF);
                Some(AttemptOutcome::Postponed { delay, error })
            }
        }
    }

    fn build_message(&self, email: &Email) -> anyhow::Result<Message> {
        let mut message = Message::builder()
            .from(self.from.clone())
            .to(NamedAddress::new(None, email.to.parse()?))
            .subject(&email.subject)
            .message_id(Some(format!("<{}@{}>", email.message_id, self.from.email.domain())));
        if !email.unsubscribe_url.is_empty() {
            for (name, value) in [
                ("List-Unsubscribe", format!("<{}>", email.unsubscribe_url)),
                ("List-Unsubscribe-Post", "List-Unsubscribe=One-Click".to_owned()),
            ] {
                let name = HeaderName::new_from_ascii_str(name);
                message = message.raw_header(HeaderValue::new(name, value));
            }
        }
        let (text, html) = (email.body.clone(), email.html.clone());
        Ok(match html.is_empty() {
            true => message.header(ContentType::TEXT_PLAIN).body(text)?,
            false => message.multipart(MultiPart::alternative_plain_html(text, html))?,
        })
    }
}

/// Records a failed attempt in `email`. Returns the delay before the next, if it is still queued.
fn apply_failure(email: &mut Email, error: SendError, now: Timestamp) -> Duration {
    let is_final = match error.kind {
        FailureKind::Transient | FailureKind::SenderRejected => false,
        FailureKind::Ambiguous => {
            let first_failure_at = *email.first_ambiguous_failure_at.get_or_insert(now);
            now.duration_since(first_failure_at) >= AMBIGUOUS_RETRY_PERIOD
        }
        FailureKind::Permanent => true,
    };
    let max_backoff = match error.kind {
        FailureKind::Transient => MAX_TRANSIENT_BACKOFF,
        _ => MAX_REJECTION_BACKOFF,
    };
    let backoff = Duration::from_secs(2u64.saturating_pow(email.attempts)).min(max_backoff);
    email.attempts += 1;
    email.last_error = error.description;
    email.state = if is_final { State::Failed } else { State::Queued };
    backoff
}
