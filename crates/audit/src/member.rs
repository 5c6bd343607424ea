//! One look at one member.

use proto::{loyalty as pb, redemption};
use tonic::{Code, Status};

use crate::{Auditor, Finding, Kind, Transport, ledger::Ledger, stores, vouchers};

const ROWS_A_PAGE: i32 = 1_000;

impl<T: Transport> Auditor<T> {
    pub(crate) async fn look_at_member(&self, id: String) -> Vec<Finding> {
        self.compare(&id).await.unwrap_or_else(|error| {
            let unchecked = Finding::suspected(
                &id,
                Kind::Unchecked,
                format!("cannot be checked: {}", error.message()),
            );
            vec![Finding { is_certain: error.code() == Code::DataLoss, ..unchecked }]
        })
    }

    async fn compare(&self, id: &str) -> Result<Vec<Finding>, Status> {
        let request = pb::InspectMemberRequest { customer_id: id.to_owned() };
        let inspected = self.loyalty.clone().inspect_member(request).await?.into_inner();
        let mut findings = stores::compare(id, &inspected);
        let Some(view) = inspected.view.filter(|view| view.balance.is_some()) else {
            return Ok(findings);
        };

        // While the stores agree, the ledger can be held against both, whatever each has reached.
        let workflow = inspected
            .workflow
            .filter(|it| findings.is_empty() && it.last_record < view.last_record);
        let mut ledger = Ledger::new(id, [("the view", Some(view)), ("the workflow", workflow)]);
        let mut request = pb::ListTransactionsRequest {
            customer_id: id.to_owned(),
            page_size: ROWS_A_PAGE,
            include_erased: true,
            ..Default::default()
        };
        loop {
            let page = self.loyalty.clone().list_transactions(request.clone()).await?.into_inner();
            page.transactions.into_iter().for_each(|entry| ledger.add(entry));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        findings.extend(ledger.finish());
        findings.extend(vouchers::compare(id, ledger, self.vouchers(id).await?));
        Ok(findings)
    }

    async fn vouchers(&self, id: &str) -> Result<Vec<redemption::Voucher>, Status> {
        let mut request = redemption::ListVouchersRequest {
            customer_id: id.to_owned(),
            page_size: ROWS_A_PAGE,
            include_erased: true,
            ..Default::default()
        };
        let mut vouchers = Vec::new();
        loop {
            let page = self.redemption.clone().list_vouchers(request.clone()).await?.into_inner();
            vouchers.extend(page.vouchers);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok(vouchers);
            }
        }
    }
}
