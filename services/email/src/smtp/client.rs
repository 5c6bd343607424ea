//! Pooled SMTP connections. Commands are issued individually, because lettre's transport does not
//! report which command a reply rejects.

use std::time::{Duration, Instant};

use lettre::{
    Address, Message,
    transport::smtp::{
        Error,
        authentication::DEFAULT_MECHANISMS,
        client::{AsyncSmtpConnection, Tls},
        commands::{Data, Mail, Rcpt},
        extension::{Extension, MailBodyParameter, MailParameter},
    },
};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{ConnectionSettings, FailureKind, SendError, error::Stage};

/// Covers the TCP connection, the greeting, TLS and authentication.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(40);
/// A server can take minutes to accept a message, and an earlier timeout would send it twice.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct SmtpClient {
    settings: ConnectionSettings,
    /// Each connection with the time of its release.
    idle_connections: Mutex<Vec<(AsyncSmtpConnection, Instant)>>,
}

impl SmtpClient {
    pub fn new(settings: ConnectionSettings) -> Self {
        Self { settings, idle_connections: Mutex::default() }
    }

    /// Returns an authenticated connection on which the server has just replied.
    pub async fn acquire_connection(&self) -> Result<AsyncSmtpConnection, SendError> {
        let acquire = async {
            let idle = self.idle_connections.lock().pop();
            if let Some((mut connection, _)) = idle
                && connection.test_connected().await
            {
                return Ok(connection);
            }
            self.open_connection().await
        };
        match timeout(CONNECT_TIMEOUT, acquire).await {
            Ok(result) => result.map_err(|error| SendError::from_smtp(Stage::Session, &error)),
            Err(_) => {
                Err(SendError::from_timeout(FailureKind::Transient, "connect", CONNECT_TIMEOUT))
            }
        }
    }

    pub fn release_connection(&self, connection: AsyncSmtpConnection) {
        self.idle_connections.lock().push((connection, Instant::now()));
    }

    /// Releases `connection` on success and closes it on failure.
    pub async fn send_message(
        &self,
        mut connection: AsyncSmtpConnection,
        message: &Message,
    ) -> Result<(), SendError> {
        let result = timeout(TRANSACTION_TIMEOUT, run_transaction(&mut connection, message)).await;
        // The server was responsive before the transaction, so the message may cause the timeout.
        let result = result.map_err(|_| {
            SendError::from_timeout(FailureKind::Ambiguous, "transaction", TRANSACTION_TIMEOUT)
        })?;
        match result {
            Ok(()) => self.release_connection(connection),
            Err(_) => close_connection(connection).await,
        }
        result
    }

    /// Closes the connections that have been idle for longer than `IDLE_TIMEOUT`.
    pub async fn close_expired_connections(&self) {
        let expired: Vec<_> = self
            .idle_connections
            .lock()
            .extract_if(.., |(_, released_at)| released_at.elapsed() > IDLE_TIMEOUT)
            .collect();
        for (connection, _) in expired {
            close_connection(connection).await;
        }
    }

    async fn open_connection(&self) -> Result<AsyncSmtpConnection, Error> {
        let ConnectionSettings { host, port, tls, credentials, hello_name } = &self.settings;
        let implicit_tls = match tls {
            Tls::Wrapper(parameters) => Some(parameters.clone()),
            _ => None,
        };
        // The timeout applies to each resolved address, so that the next one is tried in time.
        let (server, tcp_timeout) = ((host.as_str(), *port), Some(CONNECT_TIMEOUT / 4));
        let mut connection = AsyncSmtpConnection::connect_tokio1(
            server,
            tcp_timeout,
            hello_name,
            implicit_tls,
            None,
        )
        .await?;
        let starttls = match tls {
            Tls::Required(parameters) => Some(parameters),
            Tls::Opportunistic(parameters) if connection.can_starttls() => Some(parameters),
            _ => None,
        };
        if let Some(parameters) = starttls {
            connection.starttls(parameters.clone(), hello_name).await?;
        }
        if let Some(credentials) = credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }
}

async fn run_transaction(
    connection: &mut AsyncSmtpConnection,
    message: &Message,
) -> Result<(), SendError> {
    let (envelope, content) = (message.envelope(), message.formatted());
    let mut parameters = Vec::new();
    let is_international = |address: &Address| !address.to_string().is_ascii();
    let has_international_sender = envelope.from().is_some_and(is_international);
    if has_international_sender || envelope.to().iter().any(is_international) {
        if !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
            let kind = match has_international_sender {
                true => FailureKind::SenderRejected,
                false => FailureKind::Permanent,
            };
            return Err(SendError::new(
                kind,
                "a non-ASCII address requires SMTPUTF8 on the server",
            ));
        }
        parameters.push(MailParameter::SmtpUtfEight);
    }
    if !content.is_ascii() {
        parameters.push(MailParameter::Body(MailBodyParameter::EightBitMime));
    }

    let classify_at = |stage: Stage| move |error: Error| SendError::from_smtp(stage, &error);
    let mail = Mail::new(envelope.from().cloned(), parameters);
    connection.command(mail).await.map_err(classify_at(Stage::Session))?;
    for recipient in envelope.to() {
        let rcpt = Rcpt::new(recipient.clone(), Vec::new());
        connection.command(rcpt).await.map_err(classify_at(Stage::Recipient))?;
    }
    let mut reply = connection.command(Data).await.map_err(classify_at(Stage::Content))?;
    if reply.has_code(354) {
        reply = connection.message(&content).await.map_err(classify_at(Stage::Content))?;
        if u16::from(reply.code()) < 300 {
            return Ok(());
        }
    }
    Err(SendError::new(FailureKind::Transient, format!("unexpected reply code {}", reply.code())))
}

async fn close_connection(mut connection: AsyncSmtpConnection) {
    // On timeout, dropping the connection closes its socket.
    let _ = timeout(QUIT_TIMEOUT, connection.abort()).await;
}
