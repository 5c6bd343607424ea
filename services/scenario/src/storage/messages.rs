//! What runs have sent, and the queue of each channel.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use proto::{
    json::Json,
    paging::Page,
    scenario::{MessageState, OutboundMessage},
    time,
};
use rand::seq::SliceRandom;
use redis::Cmd;
use scenario_rules::{Channel, Event, Output, Receipt};
use store::{DueSet, Error, Listener, Partition, index, json};

use super::{Change, Storage, keys};

const EVERYONE: &str = "";

impl Storage {
    pub async fn message(&self, id: &str) -> Result<Option<OutboundMessage>, Error> {
        if id.is_empty() {
            return Ok(None);
        }
        let stored: Option<String> = self.redis.query(&Cmd::get(keys::message(id))).await?;
        Ok(stored.as_deref().map(json::decode).transpose()?.map(|Json(message)| message))
    }

    /// Leaves out those that are gone.
    pub async fn messages(&self, ids: &[String]) -> Result<Vec<OutboundMessage>, Error> {
        let messages = try_join_all(ids.iter().map(|id| self.message(id))).await?;
        Ok(messages.into_iter().flatten().collect())
    }

    /// A page of one customer's, or everyone's if the id is empty, and the token of the next.
    pub async fn list_messages(
        &self,
        customer_id: &str,
        page: &Page,
    ) -> Result<(Vec<OutboundMessage>, String), Error> {
        let indexes = Partition::all().map(keys::messages);
        let (listed, token) = index::newest_first(&self.redis, indexes, customer_id, page).await?;
        let ids: Vec<_> = listed.into_iter().map(|(_, id)| id).collect();
        Ok((self.messages(&ids).await?, token))
    }

    /// Wakes when a message joins or leaves a channel's queue.
    pub fn listen_to_queue(&self, channel: Channel) -> Listener {
        self.announcements.listen(&channel.to_string())
    }

    pub fn announce_queue(&self, channel: Channel) {
        self.announcements.wake(&channel.to_string());
    }

    /// Takes up to `count` QUEUED messages, which are due again after `lease`.
    pub async fn claim(
        &self,
        channel: Channel,
        count: usize,
        lease: Duration,
    ) -> Result<Vec<OutboundMessage>, Error> {
        let (mut partitions, mut ids): (Vec<_>, _) = (Partition::all().collect(), Vec::new());
        partitions.shuffle(&mut rand::rng());
        while let Some(partition) = partitions.pop().filter(|_| ids.len() < count) {
            ids.extend(self.queue(partition, channel).claim(count - ids.len(), lease).await?);
        }
        let results = join_all(ids.iter().map(|id| self.message(id))).await;
        let mut messages = Vec::new();
        for (id, result) in ids.iter().zip(results) {
            match result {
                Ok(message) => messages.extend(message),
                // One corrupt record must not block the messages that are claimed with it.
                Err(error @ Error::Unreadable(_)) => {
                    tracing::warn!(%error, id, "skipping a queued message for {lease:?}");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(messages)
    }

    /// Sets `handed_over_at` and returns the message, or `None` if it is no longer QUEUED.
    pub async fn record_handover(
        &self,
        OutboundMessage { id, customer_id, .. }: &OutboundMessage,
    ) -> Result<Option<OutboundMessage>, Error> {
        loop {
            let mut change = self.open(customer_id).await?;
            let stored = self.message(id).await?;
            let Some(mut message) = stored.filter(|stored| stored.state() == MessageState::Queued)
            else {
                return Ok(None);
            };
            if message.handed_over_at.is_none() {
                message.handed_over_at = Some(time::encode(Timestamp::now()));
                // `put_message` would end the lease.
                change.writes.add("SET", keys::message(id), json::encode(&Json(message.clone())));
            }
            if self.commit(change).await? {
                return Ok(Some(message));
            }
        }
    }

    pub async fn postpone(&self, channel: Channel, id: &str, delay: Duration) -> Result<(), Error> {
        self.queue(keys::partition_in(id), channel).postpone(id, delay).await
    }

    /// Moves a message on, and publishes its receipt if that is its end. Returns its state then.
    pub async fn acknowledge(
        &self,
        message: &OutboundMessage,
        state: MessageState,
        reason: &str,
    ) -> Result<MessageState, Error> {
        self.advance(message, state, reason, true).await
    }

    /// Notes a receipt that came as an event. Returns whether it stands: it is for a message of that
    /// customer and channel, which has had no other.
    pub async fn note_receipt(&self, event: &Event) -> Result<bool, Error> {
        let Some((channel, receipt)) = event.receipt() else { return Ok(false) };
        let message = self.message(&receipt.message_id).await?;
        let is_meant = |it: &OutboundMessage| {
            it.customer_id == event.customer_id && it.channel() == channel.into()
        };
        let Some(message) = message.filter(is_meant) else { return Ok(false) };
        let state = match receipt.output {
            Output::Delivered => MessageState::Delivered,
            _ => MessageState::Failed,
        };
        Ok(message.state() == state
            || self.advance(&message, state, &receipt.reason, false).await? == state)
    }

    /// An email is with the email service, which checks its recipient before sending it.
    pub(super) async fn withdraw(&self, change: &mut Change, id: &str) -> Result<(), Error> {
        if let Some(mut message) = self.message(id).await?
            && message.state() == MessageState::Queued
            && Channel::of(message.channel()) != Some(Channel::Email)
        {
            message.set_state(MessageState::Withdrawn);
            change.put_message(&message);
        }
        Ok(())
    }

    pub(super) async fn drop_message(&self, change: &mut Change, id: &str) -> Result<(), Error> {
        let Some(message) = self.message(id).await? else { return Ok(()) };
        change.writes.add("DEL", keys::message(id), None::<&str>);
        change.writes.add("ZREM", keys::messages(change.partition), &entries(&message));
        for channel in Channel::ALL {
            change.writes.add("ZREM", keys::queue(change.partition, channel), id);
        }
        Ok(())
    }

    async fn advance(
        &self,
        OutboundMessage { id, customer_id, .. }: &OutboundMessage,
        state: MessageState,
        reason: &str,
        publishes: bool,
    ) -> Result<MessageState, Error> {
        loop {
            let mut change = self.open(customer_id).await?;
            let Some(mut message) = self.message(id).await? else { return Ok(state) };
            if [state, MessageState::Delivered, MessageState::Failed].contains(&message.state()) {
                return Ok(message.state());
            }
            message.set_state(state);
            (message.reason, message.html) = (reason.to_owned(), String::new());
            change.put_message(&message);

            let output = match state {
                MessageState::Delivered => Some(Output::Delivered),
                MessageState::Failed => Some(Output::Failed),
                _ => None,
            };
            let channel = Channel::of(message.channel()).filter(|_| publishes);
            if let Some((channel, output)) = channel.zip(output) {
                let receipt = Receipt { message_id: message.id, output, reason: message.reason };
                change.publish(&Event::of_receipt(channel, customer_id, receipt, Timestamp::now()));
            }
            if self.commit(change).await? {
                return Ok(state);
            }
        }
    }

    fn queue(&self, partition: Partition, channel: Channel) -> DueSet<'_> {
        DueSet { redis: &self.redis, key: keys::queue(partition, channel) }
    }
}

impl Change {
    /// It is in its channel's queue for as long as it is QUEUED.
    pub fn put_message(&mut self, message: &OutboundMessage) {
        let Some(channel) = Channel::of(message.channel()) else { return };
        let (queue, writes) = (keys::queue(self.partition, channel), &mut self.writes);
        writes.add("SET", keys::message(&message.id), json::encode(&Json(message.clone())));
        if message.state() == MessageState::Queued {
            let [everyone, customer] = entries(message);
            writes.add("ZADD", keys::messages(self.partition), (0, everyone, 0, customer));
            // Long ago, in order, whatever Redis's clock says.
            writes.add("ZADD", queue, (created_at(message).as_second(), &message.id));
        } else {
            writes.add("ZREM", queue, &message.id);
        }
        if channel != Channel::Email {
            writes.announce(&channel.to_string());
        }
    }
}

pub fn created_at(message: &OutboundMessage) -> Timestamp {
    time::decode("created_at", message.created_at.unwrap_or_default()).unwrap_or_default()
}

fn entries(message: &OutboundMessage) -> [String; 2] {
    [EVERYONE, &message.customer_id]
        .map(|scope| index::timed_entry(scope, created_at(message), &message.id))
}
