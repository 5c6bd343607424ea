//! Members as CSV.

use std::{
    collections::{HashMap, HashSet},
    io::Cursor,
};

use proto::{
    customer as pb,
    error::about,
    loyalty::BatchGetMembersRequest,
    paging::Page,
    scenario::{BatchCheckSuppressionsRequest, CustomerContact},
};
use sheets::{MEMBER_HEADER, MemberFile, Sheet, member_row};
use tonic::{Code, Status};

use crate::{api::Api, customer::Customer};

const CUSTOMERS_A_PAGE: i32 = 500;
/// More than fit into a request, unless they are next to empty.
const MAX_ROWS: u64 = 200_000;

impl Api {
    pub(crate) async fn export(
        &self,
        page_token: &str,
    ) -> Result<pb::ExportMembersResponse, Status> {
        let page = Page::parse("member export", CUSTOMERS_A_PAGE, page_token)?;
        let (customers, next_page_token) = self.customers.list(None, &page).await?;
        let mut sheet = Sheet::new(page.after().is_none().then_some(&MEMBER_HEADER));
        if !customers.is_empty() {
            let customer_ids = customers.iter().map(|customer| customer.id.clone()).collect();
            let members = self
                .loyalty
                .clone()
                .batch_get_members(BatchGetMembersRequest { customer_ids })
                .await?;
            let mut members: HashMap<_, _> = members
                .into_inner()
                .members
                .into_iter()
                .map(|it| (it.customer_id.clone(), it))
                .collect();
            let suppressed_ids = self.find_suppressed_ids(&customers).await?;
            for mut customer in customers {
                if let Some(member) = members.remove(&customer.id) {
                    if suppressed_ids.contains(&customer.id) {
                        customer.marketing_consent = Some(false);
                    }
                    sheet.add(member_row(customer.into(), member));
                }
            }
        }
        Ok(pb::ExportMembersResponse { csv: sheet.finish(), next_page_token })
    }

    /// The file has one consent column for all channels, so a suppression on any channel counts.
    async fn find_suppressed_ids(&self, customers: &[Customer]) -> Result<HashSet<String>, Status> {
        let contacts = customers.iter().map(|customer| CustomerContact {
            customer_id: customer.id.clone(),
            email: customer.contact.email.clone(),
            phone: customer.contact.phone.clone(),
        });
        let request = BatchCheckSuppressionsRequest { contacts: contacts.collect() };
        let response = self.scenario.clone().batch_check_suppressions(request).await?;
        Ok(response.into_inner().suppressed_customer_ids.into_iter().collect())
    }
}

/// It takes a while, so call it off the runtime's threads.
pub fn read(request: pb::ReadImportFileRequest) -> Result<pb::ReadImportFileResponse, Status> {
    let read = || {
        let mut file = MemberFile::open(
            Cursor::new(&request.content),
            &request.options.clone().unwrap_or_default(),
        )?;
        if file.row_count() > MAX_ROWS {
            return Err(sheets::Error::Unreadable(format!(
                "it has over {MAX_ROWS} rows: use `loyalty import`"
            )));
        }
        Ok(pb::ReadImportFileResponse {
            columns: file.columns(),
            rows: file.rows()?.collect::<Result<_, _>>()?,
        })
    };
    read().map_err(|error| about("content", Code::InvalidArgument, "UNREADABLE_FILE", error))
}
