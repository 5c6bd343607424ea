//! Asks the email service what has become of the emails that it was handed.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;
use proto::{
    email::{EmailState, GetEmailStatesRequest, GetEmailStatesResponse},
    scenario::{MessageState, OutboundMessage},
};
use scenario_rules::Channel;
use tokio::time::{sleep, timeout};

use crate::{
    RETRY_INTERVAL,
    peers::Peers,
    storage::{Storage, created_at},
};

const AT_ONCE: usize = 500;
const LEASE: Duration = Duration::from_secs(3);
/// One that is still on its way is asked about again after a quarter of its age, within these.
const SOONEST: Duration = Duration::from_millis(100);
const LATEST: Duration = Duration::from_secs(60);

/// What the email service knows a message by.
pub fn key_of(message_id: &str) -> String {
    format!("scenario/{message_id}")
}

pub async fn run(storage: Arc<Storage>, peers: Peers) {
    let mut handed_over = storage.listen_to_queue(Channel::Email);
    loop {
        // The health check reports a Redis that is down.
        let messages = storage.claim(Channel::Email, AT_ONCE, LEASE).await.unwrap_or_default();
        if messages.is_empty() {
            handed_over.next().await;
        } else if let Err(error) = ask(&storage, &peers, &messages).await {
            tracing::warn!(%error, "emails' receipts are held up");
            sleep(RETRY_INTERVAL).await;
        } else if messages.len() < AT_ONCE {
            sleep(SOONEST).await;
        }
    }
}

async fn ask(storage: &Storage, peers: &Peers, messages: &[OutboundMessage]) -> anyhow::Result<()> {
    let idempotency_keys = messages.iter().map(|message| key_of(&message.id)).collect();
    let (mut email, request) = (peers.email.clone(), GetEmailStatesRequest { idempotency_keys });
    let known = timeout(LEASE, email.get_email_states(request)).await??.into_inner();

    // A message whose receipt fails is claimed again after `LEASE`, and does not affect the others.
    let results = join_all(messages.iter().map(|message| record_receipt(storage, message, &known)));
    for (message, result) in messages.iter().zip(results.await) {
        if let Err(error) = result {
            tracing::warn!(%error, message.id, "cannot record the receipt of an email");
        }
    }
    Ok(())
}

async fn record_receipt(
    storage: &Storage,
    message: &OutboundMessage,
    response: &GetEmailStatesResponse,
) -> Result<(), store::Error> {
    let key = key_of(&message.id);
    let (state, reason) = match response.get_states(&key).unwrap_or_default() {
        EmailState::Sent => (MessageState::Delivered, ""),
        EmailState::Failed => (MessageState::Failed, "REFUSED"),
        EmailState::Suppressed => {
            let reason = response.suppression_reasons.get(&key);
            (MessageState::Failed, reason.map_or("SUPPRESSED", String::as_str))
        }
        EmailState::InMailbox => (MessageState::Accepted, ""),
        // Its run was cancelled while the email service was away.
        EmailState::Unspecified
            if !storage.run(&message.run_id).await?.is_some_and(|it| it.is_live()) =>
        {
            (MessageState::Withdrawn, "")
        }
        EmailState::Queued | EmailState::Unspecified => {
            let age = Timestamp::now().duration_since(created_at(message)).unsigned_abs();
            let delay = (age / 4).clamp(SOONEST, LATEST);
            return storage.postpone(Channel::Email, &message.id, delay).await;
        }
    };
    storage.acknowledge(message, state, reason).await.map(drop)
}
