//! Hands pushes and SMS to a provider or to Kafka.

use std::time::Duration;

use futures::future::join_all;
use proto::scenario::{MessageState, OutboundMessage};
use scenario_rules::Channel;
use store::Partition;
use tonic::Status;

use crate::{
    peers::Peers,
    send_check::{SendCheck, SendDecision},
    storage::Storage,
};

/// The delay before a message whose check failed is claimed again.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Returns up to `count` messages that have just passed the [`SendCheck`]. They are due again after
/// `lease`. An error for one message postpones only that message.
pub async fn take(
    storage: &Storage,
    peers: &Peers,
    (channel, count, lease): (Channel, usize, Duration),
) -> Result<Vec<OutboundMessage>, Status> {
    let claimed = storage.claim(channel, count, lease).await?;
    let check = SendCheck::load(storage, peers, &claimed).await;
    // Sequential within a partition, because concurrent writes for one customer conflict.
    let mut batches = Vec::new();
    for messages in Partition::group(claimed, |message| &message.customer_id).into_values() {
        batches.push(release_messages(storage, &check, channel, messages));
    }
    Ok(join_all(batches).await.concat())
}

async fn release_messages(
    storage: &Storage,
    check: &SendCheck<'_>,
    channel: Channel,
    messages: Vec<OutboundMessage>,
) -> Vec<OutboundMessage> {
    let mut released = Vec::new();
    for message in messages {
        match release_message(storage, check, channel, &message).await {
            Ok(message) => released.extend(message),
            Err(status) => {
                let error = status.message();
                tracing::warn!(error, message.id, "send check failed; retrying in {RETRY_DELAY:?}");
                // If this fails too, the message is due again when its lease ends.
                let _ = storage.postpone(channel, &message.id, RETRY_DELAY).await;
            }
        }
    }
    released
}

/// Returns the message if it is to be sent now.
async fn release_message(
    storage: &Storage,
    check: &SendCheck<'_>,
    channel: Channel,
    message: &OutboundMessage,
) -> Result<Option<OutboundMessage>, Status> {
    match check.get_decision(message).await? {
        SendDecision::Send => return Ok(storage.record_handover(message).await?),
        SendDecision::Reject(reason) => {
            storage.acknowledge(message, MessageState::Failed, reason).await?;
        }
        SendDecision::Delay(delay) => storage.postpone(channel, &message.id, delay).await?,
    }
    Ok(None)
}
