//! `loyalty export`.

use std::io::{self, ErrorKind, Write};

use anyhow::ensure;
use proto::{
    customer::{ExportMembersRequest, customer_service_client::CustomerServiceClient},
    loyalty::{ExportLedgerRequest, loyalty_service_client::LoyaltyServiceClient},
};

use crate::target::{Target, patiently};

#[derive(clap::Args)]
pub struct Arguments {
    subject: Subject,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// A row for each member, which `loyalty import` can read
    Members,
    /// A row for each entry of each member
    Ledger,
}

pub async fn run(Arguments { subject, target }: Arguments) -> anyhow::Result<()> {
    ensure!(!target.json, "an export is CSV: for JSON, call ListMembers and ListTransactions");
    let gateway = target.gateway().await?;
    let mut customers =
        CustomerServiceClient::new(gateway.clone()).max_decoding_message_size(usize::MAX);
    let mut loyalty = LoyaltyServiceClient::new(gateway).max_decoding_message_size(usize::MAX);

    let mut page_token = String::new();
    loop {
        let csv;
        (csv, page_token) = match subject {
            Subject::Members => {
                let request = ExportMembersRequest { page_token };
                let page =
                    patiently(async || customers.export_members(request.clone()).await).await?;
                (page.csv, page.next_page_token)
            }
            Subject::Ledger => {
                let request = ExportLedgerRequest { page_token };
                let page = patiently(async || loyalty.export_ledger(request.clone()).await).await?;
                (page.csv, page.next_page_token)
            }
        };
        match io::stdout().write_all(csv.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written if page_token.is_empty() => return Ok(written?),
            written => written?,
        }
    }
}
