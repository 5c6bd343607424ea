//! Suppressions by address.

use jiff::Timestamp;
use proto::{
    address::{parse_email, parse_phone},
    error::invalid,
    input, scenario as pb, time,
};
use scenario_rules::{Channel, Suppression};

use super::{Api, Reply, not_found};

impl Api {
    pub(super) async fn record_opt_out(
        &self,
        request: pb::RecordOptOutRequest,
    ) -> Reply<pb::RecordOptOutResponse> {
        let opt_out =
            Suppression { only_marketing: request.only_marketing, since: Timestamp::now() };
        if request.message_id.is_empty() {
            let (channel, address) = parse_address(request.channel(), &request.address)?;
            self.storage.put_opt_out(channel, &address, opt_out).await?;
            return Ok(pb::RecordOptOutResponse {});
        }
        input::id("message_id", &request.message_id)?;
        if !request.address.is_empty() {
            return Err(invalid("address", "must be empty if message_id is set"));
        }
        let message = self.storage.message(&request.message_id).await?.unwrap_or_default();
        let channel = Channel::of(message.channel());
        let channel = channel.ok_or_else(|| not_found("message_id", "message"))?;
        if ![pb::Channel::Unspecified, message.channel()].contains(&request.channel()) {
            return Err(invalid("channel", "must be unset or the channel of message_id"));
        }
        self.storage
            .suppress_with_address(&message.customer_id, channel, &message.to, opt_out)
            .await?;
        Ok(pb::RecordOptOutResponse {})
    }

    pub(super) async fn find_opt_out(
        &self,
        request: pb::FindOptOutRequest,
    ) -> Reply<pb::FindOptOutResponse> {
        let (channel, address) = parse_address(request.channel(), &request.address)?;
        let opt_out = self.storage.get_opt_out(channel, &address).await?.map(|stored| pb::OptOut {
            only_marketing: stored.only_marketing,
            created_at: Some(time::encode(stored.since)),
        });
        Ok(pb::FindOptOutResponse { opt_out })
    }

    pub(super) async fn delete_opt_out(
        &self,
        request: pb::DeleteOptOutRequest,
    ) -> Reply<pb::DeleteOptOutResponse> {
        let (channel, address) = parse_address(request.channel(), &request.address)?;
        self.storage.delete_opt_out(channel, &address).await?;
        Ok(pb::DeleteOptOutResponse {})
    }
}

fn parse_address(channel: pb::Channel, address: &str) -> Reply<(Channel, String)> {
    match Channel::of(channel) {
        Some(Channel::Email) => Ok((Channel::Email, parse_email("address", address)?)),
        Some(Channel::Sms) => Ok((Channel::Sms, parse_phone("address", address)?)),
        _ => Err(invalid("channel", "must be CHANNEL_EMAIL or CHANNEL_SMS for an address")),
    }
}
