//! The check that every queued message passes immediately before it is sent. Suppressions, consent
//! and quiet hours can all have changed since the message was written.

use std::{collections::HashMap, slice, time::Duration};

use jiff::Timestamp;
use proto::scenario::OutboundMessage;
use scenario_rules::{Channel, Policy};
use tokio::time::timeout;
use tonic::Status;

use crate::{peers::Peers, storage::Storage};

/// Bounds how long an unresponsive service delays the transactional messages of a batch.
const LOAD_TIMEOUT: Duration = Duration::from_secs(5);

pub enum SendDecision {
    Send,
    /// The message must fail with this reason code.
    Reject(&'static str),
    /// Quiet hours end after this duration.
    Delay(Duration),
}

/// The check for one batch of messages.
pub struct SendCheck<'a> {
    storage: &'a Storage,
    /// `None` if the batch has no marketing message. An error affects only marketing messages.
    marketing: Option<Result<MarketingContext, Status>>,
}

struct MarketingContext {
    policy: Policy,
    consent_by_customer: HashMap<String, Option<bool>>,
}

impl<'a> SendCheck<'a> {
    /// Takes at most 1,000 `messages`.
    pub async fn load(storage: &'a Storage, peers: &Peers, messages: &[OutboundMessage]) -> Self {
        let marketing_messages = messages.iter().filter(|message| !message.transactional);
        let customer_ids: Vec<_> =
            marketing_messages.map(|message| message.customer_id.clone()).collect();
        if customer_ids.is_empty() {
            return Self { storage, marketing: None };
        }
        let context = timeout(LOAD_TIMEOUT, MarketingContext::load(storage, peers, customer_ids));
        let context = context.await.unwrap_or_else(|_| {
            let problem = format!("loading consent and policy timed out after {LOAD_TIMEOUT:?}");
            Err(Status::unavailable(problem))
        });
        Self { storage, marketing: Some(context) }
    }

    /// `message` must be one of the batch. After an error it must not be sent.
    pub async fn get_decision(&self, message: &OutboundMessage) -> Result<SendDecision, Status> {
        let channel = Channel::of(message.channel());
        let channel = channel.ok_or_else(|| Status::data_loss("the message has no channel"))?;
        let (change, opt_out) = tokio::try_join!(
            self.storage.open(&message.customer_id),
            self.storage.get_opt_out(channel, &message.to)
        )?;
        if let Some(reason) =
            change.recipient.find_rejection_reason(channel, opt_out.as_ref(), message.transactional)
        {
            return Ok(SendDecision::Reject(reason));
        }
        match self.marketing.as_ref().filter(|_| !message.transactional) {
            Some(Ok(context)) => Ok(context.get_decision(&message.customer_id, Timestamp::now())),
            Some(Err(status)) => Err(status.clone()),
            None => Ok(SendDecision::Send),
        }
    }
}

impl MarketingContext {
    async fn load(
        storage: &Storage,
        peers: &Peers,
        customer_ids: Vec<String>,
    ) -> Result<Self, Status> {
        let policy = peers.policy(&storage.policy().await?).await?;
        let customers = peers.get_customers(customer_ids).await?.into_iter();
        let consent_by_customer =
            customers.map(|customer| (customer.id, customer.marketing_consent)).collect();
        Ok(Self { policy, consent_by_customer })
    }

    fn get_decision(&self, customer_id: &str, now: Timestamp) -> SendDecision {
        let Some(consent) = self.consent_by_customer.get(customer_id) else {
            return SendDecision::Reject("CUSTOMER_NOT_FOUND");
        };
        match (self.policy.check_consent(*consent), self.policy.end_of_quiet(now)) {
            (Err(reason), _) => SendDecision::Reject(reason),
            (Ok(()), Some(end)) => SendDecision::Delay(end.duration_since(now).unsigned_abs()),
            (Ok(()), None) => SendDecision::Send,
        }
    }
}

pub async fn check_message(
    storage: &Storage,
    peers: &Peers,
    message: &OutboundMessage,
) -> Result<SendDecision, Status> {
    SendCheck::load(storage, peers, slice::from_ref(message)).await.get_decision(message).await
}
