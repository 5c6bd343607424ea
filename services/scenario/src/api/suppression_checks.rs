//! `BatchCheckSuppressions`.

use futures::future::try_join_all;
use proto::{input, scenario as pb};
use scenario_rules::Channel;

use super::{Api, Reply};

impl Api {
    pub(super) async fn batch_check_suppressions(
        &self,
        request: pb::BatchCheckSuppressionsRequest,
    ) -> Reply<pb::BatchCheckSuppressionsResponse> {
        input::batch("contacts", &request.contacts)?;
        let checks = request.contacts.into_iter().map(async |contact| {
            Reply::Ok(self.is_contact_suppressed(&contact).await?.then_some(contact.customer_id))
        });
        let suppressed_customer_ids = try_join_all(checks).await?.into_iter().flatten().collect();
        Ok(pb::BatchCheckSuppressionsResponse { suppressed_customer_ids })
    }

    async fn is_contact_suppressed(&self, contact: &pb::CustomerContact) -> Reply<bool> {
        input::id("contacts.customer_id", &contact.customer_id)?;
        let (change, email_opt_out, sms_opt_out) = tokio::try_join!(
            self.storage.open(&contact.customer_id),
            self.storage.get_opt_out(Channel::Email, &contact.email),
            self.storage.get_opt_out(Channel::Sms, &contact.phone)
        )?;
        Ok(!change.recipient.suppressions.is_empty() || email_opt_out.or(sms_opt_out).is_some())
    }
}
