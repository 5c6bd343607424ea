//! `CustomerService`.

use mesh::{Caller, Deadline, trace::Channel};
use proto::{
    customer::{self as pb, customer_service_server::CustomerService, find_customers_request},
    error::{about, invalid},
    input,
    loyalty::loyalty_service_client::LoyaltyServiceClient,
    paging::Page,
    scenario::scenario_service_client::ScenarioServiceClient,
};
use tonic::{Code, Request, Response, Status};

use crate::{
    contact::{self, Contact},
    customer::{Customer, Import},
    erasure::{self, Eraser},
    errors::{self, not_found},
    files,
    search::Query,
    storage::{Customers, Replaced},
};

const QUERY_MAX_BYTES: usize = 256;
const FIELDS: [&str; 5] = ["name", "email", "phone", "marketing_consent", "*"];
/// How often a write starts over because another got in first.
const MAX_RACES: usize = 20;

type Reply<T> = Result<Response<T>, Status>;

pub struct Api {
    pub customers: Customers,
    pub loyalty: LoyaltyServiceClient<Channel>,
    pub scenario: ScenarioServiceClient<Channel>,
    pub eraser: Eraser,
}

#[tonic::async_trait]
impl CustomerService for Api {
    async fn create_customer(
        &self,
        request: Request<pb::CreateCustomerRequest>,
    ) -> Reply<pb::CreateCustomerResponse> {
        let pb::CreateCustomerRequest {
            customer_id: mut id,
            name,
            email,
            phone,
            marketing_consent,
        } = request.into_inner();
        if id.is_empty() {
            id = Customer::new_id();
        }
        input::id("customer_id", &id)?;
        let contact = Contact::parse("", &name, &email, &phone)?;

        let customer = self.change(&id, "email", |old| match old {
            None => Ok(Some(Customer::new(id.clone(), contact.clone(), marketing_consent))),
            Some(old)
                if old.contact == contact
                    && marketing_consent.or(old.marketing_consent) == old.marketing_consent =>
            {
                Ok(Some(old.clone()))
            }
            Some(_) => Err(errors::customer_exists()),
        });
        Ok(Response::new(pb::CreateCustomerResponse { customer: customer.await?.map(Into::into) }))
    }

    async fn get_customer(
        &self,
        request: Request<pb::GetCustomerRequest>,
    ) -> Reply<pb::GetCustomerResponse> {
        let id = request.into_inner().customer_id;
        input::id("customer_id", &id)?;
        let customer = self.customers.get(&id).await?.ok_or_else(|| not_found("customer_id"))?;
        Ok(Response::new(pb::GetCustomerResponse { customer: Some(customer.into()) }))
    }

    async fn batch_get_customers(
        &self,
        request: Request<pb::BatchGetCustomersRequest>,
    ) -> Reply<pb::BatchGetCustomersResponse> {
        let ids = request.into_inner().customer_ids;
        input::batch("customer_ids", &ids)?;
        let customers = present(self.customers.get_many(&ids).await?);
        Ok(Response::new(pb::BatchGetCustomersResponse { customers }))
    }

    async fn list_customers(
        &self,
        request: Request<pb::ListCustomersRequest>,
    ) -> Reply<pb::ListCustomersResponse> {
        let request = request.into_inner();
        input::line("query", &request.query, QUERY_MAX_BYTES)?;
        let page = Page::parse(
            format!("customers {}", request.query),
            request.page_size,
            &request.page_token,
        )?;
        let (customers, next_page_token) = match Query::parse(&request.query) {
            Some(query) => self.customers.search(&query, &page).await?,
            None => self.customers.list(None, &page).await?,
        };
        Ok(Response::new(pb::ListCustomersResponse {
            customers: present(customers),
            next_page_token,
        }))
    }

    async fn find_customers(
        &self,
        request: Request<pb::FindCustomersRequest>,
    ) -> Reply<pb::FindCustomersResponse> {
        let request = request.into_inner();
        let (customers, next_page_token) = match request.contact {
            Some(find_customers_request::Contact::Email(email)) => {
                let email = contact::parse_email("email", &email)?;
                (Vec::from_iter(self.customers.with_email(&email).await?), String::new())
            }
            Some(find_customers_request::Contact::Phone(phone)) => {
                let phone = contact::parse_phone("phone", &phone)?;
                let page = Page::parse(&phone, request.page_size, &request.page_token)?;
                self.customers.list(Some(&phone), &page).await?
            }
            None => return Err(invalid("email", "is required unless there is a phone")),
        };
        Ok(Response::new(pb::FindCustomersResponse {
            customers: present(customers),
            next_page_token,
        }))
    }

    async fn update_customer(
        &self,
        request: Request<pb::UpdateCustomerRequest>,
    ) -> Reply<pb::UpdateCustomerResponse> {
        let request = request.into_inner();
        let new = request.customer.ok_or_else(|| invalid("customer", "is required"))?;
        input::id("customer.id", &new.id)?;
        let mask = request.update_mask.unwrap_or_default().paths;
        if mask.iter().any(|path| !FIELDS.contains(&path.as_str())) {
            return Err(invalid(
                "update_mask",
                "can name only name, email, phone and marketing_consent, or be *",
            ));
        }
        let is_set = |field: &str, value: &str| match mask.as_slice() {
            [] => !value.trim().is_empty(),
            paths => paths.iter().any(|path| path == field || path == "*"),
        };

        let customer = self.change(&new.id, "customer.email", |old| {
            let old = expected(old, "customer.id", &new.etag)?;
            let contact = Contact::parse(
                "customer.",
                if is_set("name", &new.name) { &new.name } else { &old.contact.name },
                if is_set("email", &new.email) { &new.email } else { &old.contact.email },
                if is_set("phone", &new.phone) { &new.phone } else { &old.contact.phone },
            )?;
            let consent =
                new.marketing_consent.map(|agrees| agrees.to_string()).unwrap_or_default();
            let consent = if is_set("marketing_consent", &consent) {
                new.marketing_consent
            } else {
                old.marketing_consent
            };
            let origin = old.import.clone().map(|import| import.origin).unwrap_or_default();
            Ok(Some(old.revised(contact, consent, Some(Import { origin, owns_details: false }))))
        });
        Ok(Response::new(pb::UpdateCustomerResponse { customer: customer.await?.map(Into::into) }))
    }

    async fn delete_customer(
        &self,
        request: Request<pb::DeleteCustomerRequest>,
    ) -> Reply<pb::DeleteCustomerResponse> {
        let until = Deadline::of(&request).just_before(erasure::ATTEMPT_LIMIT);
        let pb::DeleteCustomerRequest { customer_id: id, etag } = request.into_inner();
        input::id("customer_id", &id)?;
        self.change(&id, "email", |old| expected(old, "customer_id", &etag).map(|_| None)).await?;
        let until = until.min(tokio::time::Instant::now() + erasure::ATTEMPT_LIMIT);
        Ok(Response::new(pb::DeleteCustomerResponse {
            complete: self.eraser.attempt(&id, until).await,
        }))
    }

    async fn import_members(
        &self,
        request: Request<pb::ImportMembersRequest>,
    ) -> Reply<pb::ImportMembersResponse> {
        let caller = Caller::of(&request);
        Ok(Response::new(pb::ImportMembersResponse {
            results: self.import(request.into_inner(), &caller).await?,
        }))
    }

    async fn read_import_file(
        &self,
        request: Request<pb::ReadImportFileRequest>,
    ) -> Reply<pb::ReadImportFileResponse> {
        tokio::task::block_in_place(|| files::read(request.into_inner())).map(Response::new)
    }

    async fn export_members(
        &self,
        request: Request<pb::ExportMembersRequest>,
    ) -> Reply<pb::ExportMembersResponse> {
        self.export(&request.get_ref().page_token).await.map(Response::new)
    }
}

impl Api {
    /// Loads a customer, decides what it becomes, and writes that unless it has changed meanwhile.
    async fn change(
        &self,
        id: &str,
        email_field: &str,
        decide: impl Fn(Option<&Customer>) -> Result<Option<Customer>, Status>,
    ) -> Result<Option<Customer>, Status> {
        for _ in 0..MAX_RACES {
            let old = self.customers.get(id).await?;
            let new = decide(old.as_ref())?;
            match self.customers.replace(id, old.as_ref(), new.as_ref()).await? {
                Replaced::Done => return Ok(new),
                Replaced::Outdated => {}
                Replaced::EmailTaken => return Err(errors::email_taken(email_field)),
                Replaced::Erasing => return Err(errors::erasure_pending()),
            }
        }
        Err(errors::contended())
    }
}

/// The stored customer, if it exists and has the `etag` that the caller gave, if any.
fn expected<'a>(
    stored: Option<&'a Customer>,
    id_field: &str,
    etag: &str,
) -> Result<&'a Customer, Status> {
    let stored = stored.ok_or_else(|| not_found(id_field))?;
    if etag.is_empty() || etag == stored.etag {
        return Ok(stored);
    }
    Err(about("etag", Code::Aborted, "ETAG_MISMATCH", "the customer has changed: read it again"))
}

fn present(customers: Vec<Customer>) -> Vec<pb::Customer> {
    customers.into_iter().map(Into::into).collect()
}
