//! Has the other services forget a deleted customer, however long that takes.

use std::time::Duration;

use futures::future::join_all;
use mesh::trace::Channel;
use proto::{
    email::{EraseMailboxRequest, email_service_client::EmailServiceClient},
    loyalty::{EraseMemberRequest, loyalty_service_client::LoyaltyServiceClient},
    scenario::{EraseRecipientRequest, scenario_service_client::ScenarioServiceClient},
};
use tokio::time::{Instant, sleep, timeout_at};
use tonic::Status;

use crate::storage::Customers;

pub const ATTEMPT_LIMIT: Duration = Duration::from_secs(4);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 16;
/// Lets erasures share a rewrite of Redis's log, which is costly.
const LOG_REWRITE_DELAY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Eraser {
    pub customers: Customers,
    pub loyalty: LoyaltyServiceClient<Channel>,
    pub email: EmailServiceClient<Channel>,
    pub scenario: ScenarioServiceClient<Channel>,
}

impl Eraser {
    /// Finishes the erasures that could not be finished at once.
    pub async fn run(self) {
        loop {
            // The health check reports a Redis that is down.
            let due =
                self.customers.erasures().claim(AT_ONCE, RETRY_AFTER).await.unwrap_or_default();
            join_all(due.iter().map(|id| self.attempt(id, Instant::now() + ATTEMPT_LIMIT))).await;
            let _ = self.customers.rewrite_log_if_due(LOG_REWRITE_DELAY).await;
            if due.len() < AT_ONCE {
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Whether the erasure is complete.
    pub async fn attempt(&self, id: &str, until: Instant) -> bool {
        let erased = timeout_at(until, self.erase(id)).await;
        let erased = erased.unwrap_or_else(|_| Err(Status::deadline_exceeded("it takes too long")));
        let warn = |error: &Status| {
            tracing::warn!(customer_id = id, error = error.message(), "an erasure is held up")
        };
        erased.inspect_err(warn).is_ok()
    }

    async fn erase(&self, id: &str) -> Result<(), Status> {
        let Some(erasure_id) = self.customers.erasure_id(id).await? else { return Ok(()) };
        let (mut loyalty, mut email) = (self.loyalty.clone(), self.email.clone());
        let mut scenario = self.scenario.clone();
        // Not `try_join`: one service being down must not keep the others from their parts.
        let (member, mailbox, runs) = tokio::join!(
            loyalty.erase_member(EraseMemberRequest { customer_id: id.to_owned(), erasure_id }),
            email.erase_mailbox(EraseMailboxRequest { customer_id: id.to_owned() }),
            scenario.erase_recipient(EraseRecipientRequest { customer_id: id.to_owned() }),
        );
        member.and(mailbox).and(runs)?;
        Ok(self.customers.end_erasure(id, LOG_REWRITE_DELAY).await?)
    }
}
