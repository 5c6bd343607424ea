//! Classifies SMTP failures by command stage, reply code (RFC 5321) and enhanced status code
//! (RFC 3463).

use std::{error::Error as _, time::Duration};

use lettre::transport::smtp::Error;

/// Substrings that mark a reply without a specific enhanced status code as possibly caused by the
/// sender's account or configuration.
const SENDER_KEYWORDS: [&str; 9] =
    ["sender", "relay", "auth", "verif", "quota", "limit", "too many", "blocked", "suspended"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The server is unreachable or replied 4xx.
    Transient,
    /// The server rejects the sender's credentials, address or quota, which affects every message.
    SenderRejected,
    /// The cause can be this message or the sender, or is specific to the message but can clear.
    Ambiguous,
    /// The server will never accept this recipient or this content.
    Permanent,
}

#[derive(Debug)]
pub struct SendError {
    pub kind: FailureKind,
    /// Can contain the recipient's address, so it must not be logged.
    pub description: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// The greeting, EHLO, STARTTLS, AUTH and MAIL, none of which depends on the message.
    Session,
    /// RCPT.
    Recipient,
    /// DATA and the message content.
    Content,
}

impl SendError {
    pub fn new(kind: FailureKind, description: impl ToString) -> Self {
        Self { kind, description: description.to_string() }
    }

    pub(super) fn from_timeout(kind: FailureKind, operation: &str, timeout: Duration) -> Self {
        Self::new(kind, format!("SMTP {operation} timed out after {timeout:?}"))
    }

    pub(super) fn from_smtp(stage: Stage, error: &Error) -> Self {
        let reply_text = error.source().map(ToString::to_string).unwrap_or_default();
        let kind = error
            .status()
            .map_or(FailureKind::Transient, |code| classify_reply(stage, code.into(), &reply_text));
        Self::new(kind, error)
    }
}

fn classify_reply(stage: Stage, reply_code: u16, reply_text: &str) -> FailureKind {
    use FailureKind::{Ambiguous, Permanent, SenderRejected, Transient};

    let enhanced_code = reply_text.split_whitespace().find_map(parse_enhanced_code);
    match (reply_code, enhanced_code) {
        // X.2.X is the state of one mailbox, which may never change.
        (..500, Some([_, 2, _])) if stage != Stage::Session => Ambiguous,
        (..500, _) => Transient,
        _ if stage == Stage::Session => SenderRejected,
        // Authentication or encryption is required. Servers may defer this and the next to RCPT.
        (530 | 534 | 535 | 538, _) => SenderRejected,
        // The sender's address, the server's storage or configuration, or a sending quota.
        (_, Some([_, 1, 7 | 8] | [_, 3, 1 | 2 | 5] | [_, 4, 5])) => SenderRejected,
        // An invalid or disabled address, an oversized message, or unsupported content.
        (_, Some([5, 1, 1..=4 | 6 | 10] | [5, 2, 1 | 3] | [5, 3, 4] | [5, 6, _])) => Permanent,
        _ if has_sender_keyword(reply_text) => Ambiguous,
        (_, None | Some([5, 0..=2, 0])) => match (stage, reply_code) {
            (_, 550 | 551 | 553) | (Stage::Recipient, 501 | 556) | (Stage::Content, 552) => {
                Permanent
            }
            _ => Ambiguous,
        },
        _ => Ambiguous,
    }
}

/// Returns the class, subject and detail of a word such as `5.1.1` or `(#5.1.1)`.
fn parse_enhanced_code(word: &str) -> Option<[u16; 3]> {
    let parts = word.trim_matches(|c: char| c.is_ascii_punctuation()).split('.');
    let numbers: Vec<u16> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    <[u16; 3]>::try_from(numbers).ok().filter(|[class, ..]| matches!(class, 4 | 5))
}

/// Ignores addresses and URLs, which can contain any keyword.
fn has_sender_keyword(reply_text: &str) -> bool {
    let words = reply_text.split_whitespace().filter(|word| !word.contains(['@', '/']));
    let text = Vec::from_iter(words).join(" ").to_lowercase();
    SENDER_KEYWORDS.iter().any(|keyword| text.contains(keyword))
}
