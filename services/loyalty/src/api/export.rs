//! `ExportLedger`.

use futures::{StreamExt, stream};
use loyalty_rules::CustomerId;
use proto::{loyalty as pb, paging::Page};
use sheets::{Cell, Sheet};

use super::{Api, Call, Reply, present};

/// Even with the longest reasons and ids, a page stays below a client's limit of 4 MiB.
const ROWS_A_PAGE: usize = 2_000;
const ENTRIES_A_READ: usize = 500;
const MEMBERS_A_PAGE: usize = 1_000;
const READS_AHEAD: usize = 32;

const HEADER: [&str; 13] = [
    "customer_id",
    "number",
    "recorded_at",
    "kind",
    "points",
    "points_after",
    "request_id",
    "purchase_id",
    "amount",
    "actor",
    "reason",
    "rules_version",
    "currency",
];

impl Api {
    /// A page ends after some entry of some member, and its token names both.
    pub(super) async fn export_ledger(
        &self,
        request: pb::ExportLedgerRequest,
        _: &Call,
    ) -> Reply<pb::ExportLedgerResponse> {
        let page = Page::parse("ledger export", 0, &request.page_token)?;
        let begun = page.after().and_then(|position| position.split_once('\0'));
        let following = Page::following(begun.map(|(id, _)| id), MEMBERS_A_PAGE);
        let (ids, more_members) = self.storage.member_ids(&following).await?;
        let begun =
            begun.map(|(id, number)| (CustomerId(id.to_owned()), number.parse().unwrap_or(0)));

        let starts = begun.into_iter().chain(ids.into_iter().map(|id| (id, 0)));
        let mut reads = stream::iter(starts)
            .map(|(id, after)| self.transactions_after(id, after))
            .buffered(READS_AHEAD);
        let mut sheet = Sheet::new(page.after().is_none().then_some(&HEADER));
        let (mut rows, mut position, mut is_cut) = (0, String::new(), false);
        while !is_cut && let Some(read) = reads.next().await {
            let (id, last, transactions) = read?;
            rows += transactions.len();
            (position, is_cut) = (
                format!("{id}\0{last}"),
                transactions.len() == ENTRIES_A_READ || rows >= ROWS_A_PAGE,
            );
            transactions.into_iter().for_each(|transaction| sheet.add(row(&id, transaction)));
        }
        let is_last = !is_cut && more_members.is_empty();
        let next_page_token = if is_last { String::new() } else { page.token_after(&position) };
        Ok(pb::ExportLedgerResponse { csv: sheet.finish(), next_page_token })
    }

    /// With the number of the last.
    async fn transactions_after(
        &self,
        id: CustomerId,
        after: u64,
    ) -> Reply<(CustomerId, u64, Vec<pb::Transaction>)> {
        let (entries, _) = self.storage.entries_after(&id, after, ENTRIES_A_READ).await?;
        let last = entries.last().map_or(after, |entry| entry.number);
        let transactions =
            present::transactions(&id, self.storage.with_requests(&id, entries).await?);
        Ok((id, last, transactions))
    }
}

fn row(id: &CustomerId, entry: pb::Transaction) -> [Cell; HEADER.len()] {
    let (kind, none) = (entry.kind(), String::new);
    let currency = match &entry {
        pb::Transaction { purchase: Some(purchase), .. } => purchase.currency.clone(),
        pb::Transaction { purchase_return: Some(returned), .. } => returned.currency.clone(),
        _ => none(),
    };
    let [request_id, purchase_id, amount, actor, reason] = match entry.clone() {
        pb::Transaction { purchase: Some(it), .. } => {
            [it.purchase_id.clone(), it.purchase_id, it.amount, it.actor, none()]
        }
        pb::Transaction { purchase_return: Some(it), .. } => {
            [it.return_id, it.purchase_id, it.amount, it.actor, none()]
        }
        pb::Transaction { redemption: Some(it), .. } if kind == pb::TransactionKind::Refund => {
            [it.redemption_id, none(), none(), it.refund_actor, it.refund_reason]
        }
        pb::Transaction { redemption: Some(it), .. } => {
            [it.redemption_id, none(), none(), it.actor, it.reason]
        }
        pb::Transaction { adjustment: Some(it), .. } => {
            [it.adjustment_id, none(), none(), it.actor, it.reason]
        }
        _ => Default::default(),
    };
    [
        id.0.clone().into(),
        entry.number.into(),
        entry.recorded_at.into(),
        kind.as_str_name().trim_start_matches("TRANSACTION_KIND_").to_lowercase().into(),
        entry.points.into(),
        entry.points_after.into(),
        request_id.into(),
        purchase_id.into(),
        amount.into(),
        actor.into(),
        reason.into(),
        i64::from(entry.rules_version).into(),
        currency.into(),
    ]
}
