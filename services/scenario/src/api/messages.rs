//! What runs have sent, and the providers who carry it.

use std::{collections::HashMap, time::Duration};

use async_stream::try_stream;
use futures::StreamExt;
use proto::{
    error::{invalid, status},
    input,
    paging::Page,
    scenario::{self as pb, MessageState},
};
use scenario_rules::Channel;
use tokio::time::{Instant, sleep};
use tonic::Code;

use super::{Api, Outbound, Reply, not_found};
use crate::{
    outbox,
    send_check::{SendDecision, check_message},
};

/// How many messages a stream may have unacknowledged, and for how long.
const WINDOW: usize = 100;
const LEASE: Duration = Duration::from_secs(60);
/// Each look reads every partition, so messages may gather for this long.
const GATHERING_TIME: Duration = Duration::from_millis(25);

impl Api {
    pub(super) async fn list_messages(
        &self,
        request: pb::ListMessagesRequest,
    ) -> Reply<pb::ListMessagesResponse> {
        let pb::ListMessagesRequest { customer_id, page_size, page_token } = request;
        input::line("customer_id", &customer_id, input::ID_MAX_BYTES)?;
        let page = Page::parse(format!("messages of {customer_id}"), page_size, &page_token)?;
        let (mut messages, next_page_token) =
            self.storage.list_messages(&customer_id, &page).await?;
        messages.iter_mut().for_each(|message| message.html.clear());
        Ok(pb::ListMessagesResponse { messages, next_page_token })
    }

    pub(super) async fn stream_outbound(
        &self,
        request: pb::StreamOutboundRequest,
    ) -> Reply<Outbound> {
        let channel = Channel::of(request.channel()).filter(|channel| *channel != Channel::Email);
        let channel =
            channel.ok_or_else(|| invalid("channel", "must be CHANNEL_PUSH or CHANNEL_SMS"))?;
        let too_many =
            |_| status(Code::ResourceExhausted, "OVERLOADED", "too many streams are open");
        let place = self.streams.clone().try_acquire_owned().map_err(too_many)?;

        let (storage, peers) = (self.storage.clone(), self.peers.clone());
        let stopping = self.stopping.clone();
        let mut changes = storage.listen_to_queue(channel);
        let replies = try_stream! {
            let (_place, mut handed_at) = (place, HashMap::<String, Instant>::new());
            yield pb::StreamOutboundResponse::default();
            while !stopping.is_cancelled() {
                handed_at.retain(|_, at| at.elapsed() < LEASE);
                for message in storage.messages(&Vec::from_iter(handed_at.keys().cloned())).await? {
                    if message.state() != MessageState::Queued {
                        handed_at.remove(&message.id);
                    }
                }
                let messages = outbox::take(&storage, &peers, (channel, WINDOW - handed_at.len(), LEASE)).await?;
                if messages.is_empty() {
                    stopping.run_until_cancelled(changes.next()).await;
                    sleep(GATHERING_TIME).await;
                } else {
                    handed_at.extend(messages.iter().map(|it| (it.id.clone(), Instant::now())));
                    yield pb::StreamOutboundResponse { messages };
                }
            }
            Err(status(Code::Unavailable, "STOPPING", "this replica is stopping: call again"))?;
        };
        Ok(replies.boxed())
    }

    pub(super) async fn acknowledge_message(
        &self,
        request: pb::AcknowledgeMessageRequest,
    ) -> Reply<pb::AcknowledgeMessageResponse> {
        input::id("message_id", &request.message_id)?;
        input::line("reason", &request.reason, 256)?;
        let reason = match request.state() {
            MessageState::Failed => request.reason.as_str(),
            MessageState::Accepted | MessageState::Delivered => "",
            _ => return Err(invalid("state", "must be ACCEPTED, DELIVERED or FAILED")),
        };
        let message = self.storage.message(&request.message_id).await?;
        let message = message.ok_or_else(|| not_found("message_id", "message"))?;
        let (mut state, mut reason) = (request.state(), reason);
        // The simulator delivers a message without taking it, so this is its last check.
        if state != MessageState::Failed
            && is_awaiting_handover(&message)
            && let SendDecision::Reject(rejection_reason) =
                check_message(&self.storage, &self.peers, &message).await?
        {
            (state, reason) = (MessageState::Failed, rejection_reason);
        }
        let state = self.storage.acknowledge(&message, state, reason).await?;
        Ok(pb::AcknowledgeMessageResponse { state: state.into() })
    }

    pub(super) async fn check_email_recipient(
        &self,
        request: pb::CheckEmailRecipientRequest,
    ) -> Reply<pb::CheckEmailRecipientResponse> {
        input::id("customer_id", &request.customer_id)?;
        input::required_line("address", &request.address, 256)?;
        let message = pb::OutboundMessage {
            channel: pb::Channel::Email.into(),
            customer_id: request.customer_id,
            to: request.address,
            transactional: request.transactional,
            ..Default::default()
        };
        let mut response = pb::CheckEmailRecipientResponse::default();
        match check_message(&self.storage, &self.peers, &message).await? {
            SendDecision::Send => {}
            SendDecision::Reject(reason) => response.rejection_reason = reason.to_owned(),
            SendDecision::Delay(delay) => {
                response.delay = Some(delay.try_into().unwrap_or_default())
            }
        }
        Ok(response)
    }
}

/// An ACCEPTED email is in the mailbox, from which only the simulator delivers it.
fn is_awaiting_handover(message: &pb::OutboundMessage) -> bool {
    match message.state() {
        MessageState::Queued => message.handed_over_at.is_none(),
        MessageState::Accepted => message.channel() == pb::Channel::Email,
        _ => false,
    }
}
