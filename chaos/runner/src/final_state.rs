//! Reads what the services store about a member and about the rewards after a run.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use proto::{
    customer::GetCustomerRequest,
    email::{ListEmailsRequest, email_service_client::EmailServiceClient},
    loyalty::{self as pb, ListRewardsRequest, ListTransactionsRequest},
    redemption::{self, ListVouchersRequest},
    scenario::{ListMessagesRequest, ListRunsRequest},
};
use tonic::{Code, Status};

use crate::{
    gateway::{Gateway, balance},
    recording::{End, Entry, EntryKind, Rules, Voucher, VoucherState},
};

const PAGE_SIZE: i32 = 1_000;

/// Collects `$items` from every page of a list.
macro_rules! list_all {
    ($gateway:ident, $client:expr, $method:ident($request:ident { $($field:ident: $value:expr),* }).$items:ident) => {{
        let mut request =
            $request { $($field: $value.to_owned(),)* page_size: PAGE_SIZE, ..Default::default() };
        let mut items = Vec::new();
        while {
            let page = $client.$method($gateway.timed(request.clone())).await?.into_inner();
            items.extend(page.$items);
            request.page_token = page.next_page_token;
            !request.page_token.is_empty()
        } {}
        items
    }};
}

impl Gateway {
    /// The reads are not atomic, so the result is consistent only if the member is idle.
    pub async fn read_end(&self, member: &str, rules: &Rules) -> Result<End, Status> {
        let (mut loyalty, mut scenario) = (self.loyalty(), self.create_scenario_client());
        let mut redemption = self.create_redemption_client();
        let mut email = EmailServiceClient::new(self.connection.clone());

        // Before the ledger, which must contain every award that a run reports.
        let mut runs = Vec::new();
        if let Some(id) = &rules.scenario_id {
            let listed = list_all!(
                self,
                scenario,
                list_runs(ListRunsRequest { customer_id: member, scenario_id: id }).runs
            );
            runs = try_join_all(listed.into_iter().map(|run| self.get_run(run.id))).await?;
        }
        let request = self.timed(pb::GetCustomerStatusRequest { customer_id: member.into() });
        let status = loyalty.get_customer_status(request).await?.into_inner();
        let request = self.timed(pb::InspectMemberRequest { customer_id: member.into() });
        let workflow = loyalty.inspect_member(request).await?.into_inner().workflow;
        let ledger = list_all!(
            self,
            loyalty,
            list_transactions(ListTransactionsRequest { customer_id: member }).transactions
        );
        let vouchers = list_all!(
            self,
            redemption,
            list_vouchers(ListVouchersRequest { customer_id: member }).vouchers
        );
        let emails =
            list_all!(self, email, list_emails(ListEmailsRequest { customer_id: member }).emails);
        let messages = list_all!(
            self,
            scenario,
            list_messages(ListMessagesRequest { customer_id: member }).messages
        );

        let mut end = End {
            balance: balance(status.balance.unwrap_or_default()),
            ledger: ledger.into_iter().rev().map(convert_entry).collect(),
            vouchers: vouchers.into_iter().filter_map(convert_voucher).collect(),
            emails: BTreeMap::new(),
            workflow_balance: workflow.and_then(|workflow| workflow.balance).map(balance),
            is_erased: status.status.unwrap_or_default().erased,
            is_customer_deleted: self.is_customer_deleted(member).await?,
            runs,
            scenario_emails: BTreeMap::new(),
            message_count: messages.len(),
        };
        for email in emails {
            if email.template == "scenario" {
                *end.scenario_emails.entry(email.subject).or_default() += 1;
            }
            *end.emails.entry(email.template).or_default() += 1;
        }
        Ok(end)
    }

    /// The `remaining` of each of `rules.rewards` that the catalogue has, by id.
    pub async fn read_remaining_stock(
        &self,
        rules: &Rules,
    ) -> Result<BTreeMap<String, i64>, Status> {
        let mut loyalty = self.loyalty();
        let mut rewards = list_all!(self, loyalty, list_rewards(ListRewardsRequest {}).rewards);
        rewards.retain(|listed| rules.rewards.iter().any(|reward| reward.id == listed.id));
        Ok(rewards.into_iter().filter_map(|reward| Some((reward.id, reward.remaining?))).collect())
    }

    async fn is_customer_deleted(&self, id: &str) -> Result<bool, Status> {
        let request = self.timed(GetCustomerRequest { customer_id: id.into() });
        match self.create_customer_client().get_customer(request).await {
            Err(status) if status.code() == Code::NotFound => Ok(true),
            reply => reply.map(|_| false),
        }
    }
}

/// `None` for a reservation that was never confirmed.
fn convert_voucher(voucher: redemption::Voucher) -> Option<Voucher> {
    let state = match voucher.state() {
        redemption::VoucherState::Unspecified => return None,
        redemption::VoucherState::Usable => VoucherState::Usable,
        redemption::VoucherState::Used => VoucherState::Used(voucher.use_id),
        redemption::VoucherState::Void => VoucherState::Void,
    };
    Some(Voucher {
        spend: voucher.redemption_id,
        points: voucher.points,
        code: voucher.code,
        reward: Some(voucher.reward_id).filter(|id| !id.is_empty()),
        state,
    })
}

fn convert_entry(entry: pb::Transaction) -> Entry {
    use pb::TransactionKind::*;
    let spend_id = entry.redemption.as_ref().map(|spend| spend.redemption_id.clone());
    let (kind, id) = match entry.kind() {
        Earn => (EntryKind::Earn, entry.purchase.map(|purchase| purchase.purchase_id)),
        Spend => (EntryKind::Spend, spend_id),
        Compensation => (EntryKind::Compensation, spend_id),
        Refund => (EntryKind::Refund, spend_id),
        Return => (EntryKind::Return, entry.purchase_return.map(|returned| returned.return_id)),
        Adjustment => (EntryKind::Adjustment, entry.adjustment.map(|change| change.adjustment_id)),
        Import => (EntryKind::Import, None),
        Expiry => (EntryKind::Expiry, None),
        ShortfallRecovery => (EntryKind::ShortfallRecovery, None),
        Forfeit => (EntryKind::Forfeit, None),
        other => (EntryKind::Other, Some(other.as_str_name().to_owned())),
    };
    Entry {
        kind,
        id: id.unwrap_or_default(),
        points: entry.points,
        points_after: entry.points_after,
        rules_version: entry.rules_version,
    }
}
