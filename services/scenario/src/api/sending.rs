//! The sending policy and the suppression list.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use jiff::Timestamp;
use proto::{error::invalid, input, paging::Page, scenario as pb, time};
use scenario_rules::{Channel, Policy, Suppression};

use super::{Api, Reply, not_found};

/// How many of a customer's messages `Unsubscribe` searches for addresses.
const RECENT_MESSAGE_COUNT: usize = 100;

impl Api {
    pub(super) async fn get_sending_policy(
        &self,
        _: pb::GetSendingPolicyRequest,
    ) -> Reply<pb::GetSendingPolicyResponse> {
        Ok(pb::GetSendingPolicyResponse { policy: Some(self.storage.policy().await?) })
    }

    pub(super) async fn put_sending_policy(
        &self,
        request: pb::PutSendingPolicyRequest,
    ) -> Reply<pb::PutSendingPolicyResponse> {
        // A call that says nothing would otherwise lift the cap.
        let policy = request.policy.filter(|policy| policy.cap_hours != 0);
        let policy = policy.ok_or_else(|| invalid("policy.cap_hours", "is required"))?;
        Policy::parse(&policy, "UTC")?;
        self.storage.put_policy(policy.clone()).await?;
        Ok(pb::PutSendingPolicyResponse { policy: Some(policy) })
    }

    pub(super) async fn suppress(
        &self,
        request: pb::SuppressRequest,
    ) -> Reply<pb::SuppressResponse> {
        let asked = request.suppression.unwrap_or_default();
        input::id("suppression.customer_id", &asked.customer_id)?;
        let channel = channel("suppression.channel", asked.channel())?;
        let new = Suppression { only_marketing: asked.only_marketing, since: Timestamp::now() };
        self.storage.suppress(&asked.customer_id, channel, |_| Some(new)).await?;
        Ok(pb::SuppressResponse {})
    }

    pub(super) async fn unsuppress(
        &self,
        request: pb::UnsuppressRequest,
    ) -> Reply<pb::UnsuppressResponse> {
        input::id("customer_id", &request.customer_id)?;
        let channel = channel("channel", request.channel())?;
        self.storage.suppress(&request.customer_id, channel, |_| None).await?;
        Ok(pb::UnsuppressResponse {})
    }

    pub(super) async fn list_suppressions(
        &self,
        request: pb::ListSuppressionsRequest,
    ) -> Reply<pb::ListSuppressionsResponse> {
        input::line("customer_id", &request.customer_id, input::ID_MAX_BYTES)?;
        let page = Page::parse("suppressions", request.page_size, &request.page_token)?;
        let (ids, next_page_token) = match request.customer_id.is_empty() {
            true => self.storage.suppressed(&page).await?,
            false => (vec![request.customer_id], String::new()),
        };
        let found = try_join_all(ids.iter().map(|id| self.storage.open(id))).await?;
        let suppressions = ids.iter().zip(found).flat_map(|(id, found)| {
            found.recipient.suppressions.into_iter().map(|(channel, it)| pb::Suppression {
                customer_id: id.clone(),
                channel: pb::Channel::from(channel).into(),
                only_marketing: it.only_marketing,
                created_at: Some(time::encode(it.since)),
            })
        });
        Ok(pb::ListSuppressionsResponse { suppressions: suppressions.collect(), next_page_token })
    }

    pub(super) async fn unsubscribe(
        &self,
        pb::UnsubscribeRequest { token }: pb::UnsubscribeRequest,
    ) -> Reply<pb::UnsubscribeResponse> {
        input::id("token", &token)?;
        let owner = self.storage.owner_of(&token).await?;
        let owner = owner.ok_or_else(|| not_found("token", "token"))?;
        let new = Suppression { only_marketing: true, since: Timestamp::now() };
        // First, so that the customer is suppressed even if the address lookup fails.
        self.storage.suppress_with_address(&owner, Channel::Email, "", new).await?;
        for address in self.find_emailed_addresses(&owner).await? {
            self.storage.suppress_with_address(&owner, Channel::Email, &address, new).await?;
        }
        Ok(pb::UnsubscribeResponse {})
    }

    /// Returns the addresses of the customer's recent marketing emails, all of which have the same
    /// link. If none is still stored, returns the customer's current address.
    async fn find_emailed_addresses(&self, customer_id: &str) -> Reply<BTreeSet<String>> {
        let page = Page::following(None, RECENT_MESSAGE_COUNT);
        let (messages, _) = self.storage.list_messages(customer_id, &page).await?;
        let addresses: BTreeSet<_> = messages
            .into_iter()
            .filter(|message| message.channel() == pb::Channel::Email && !message.transactional)
            .map(|message| message.to)
            .collect();
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        let customers = self.peers.get_customers(vec![customer_id.to_owned()]).await?;
        Ok(customers.into_iter().map(|customer| customer.email).collect())
    }
}

fn channel(field: &str, channel: pb::Channel) -> Reply<Channel> {
    Channel::of(channel).ok_or_else(|| invalid(field, "is required"))
}
