//! `ImportMembers`: matches or creates each customer, and has the loyalty service open its balance.

use std::collections::HashMap;

use futures::future::join_all;
use mesh::Caller;
use proto::{
    customer as pb,
    error::{about, status},
    input,
    loyalty::{ImportResult, ImportState, MemberOpening, OpenMembersRequest, Opening},
    paging::Page,
};
use tonic::{Code, Status};

use crate::{
    api::Api,
    contact::{Contact, email_key, phone_key},
    customer::{Customer, Import},
    errors,
    storage::Replaced,
};

/// What is to become of one member.
struct Plan {
    old: Option<Customer>,
    new: Customer,
    has_own_id: bool,
    opening: Option<Opening>,
}

/// A member that is still on its way in, or its last result.
type Row = Result<Plan, ImportResult>;

impl Api {
    /// The balance is checked before the customer is written, so that a refused member leaves nothing.
    pub(crate) async fn import(
        &self,
        request: pb::ImportMembersRequest,
        caller: &Caller,
    ) -> Result<Vec<ImportResult>, Status> {
        input::batch("members", &request.members)?;
        let plans = join_all(request.members.into_iter().map(|member| self.plan(member))).await;
        let mut rows = plans.into_iter().map(refusal_or_failure).collect::<Result<Vec<_>, _>>()?;
        refuse_duplicates(&mut rows);

        let foreseen = self.open(&rows, true, request.add_to_existing, caller).await?;
        if request.validate_only {
            return Ok(foreseen);
        }
        let writes = rows.into_iter().zip(foreseen).map(async |(row, foreseen)| match row {
            Ok(plan) if foreseen.state() != ImportState::Refused => {
                refusal_or_failure(self.write(plan).await)
            }
            _ => Ok(Err(foreseen)),
        });
        let rows = join_all(writes).await.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.open(&rows, false, request.add_to_existing, caller).await
    }

    async fn plan(&self, member: pb::ImportedMember) -> Result<Plan, Status> {
        let given = Contact::parse_parts("", &member.name, &member.email, &member.phone)?;
        let has_own_id = !member.customer_id.is_empty();
        let (old, origin) = if has_own_id {
            (self.with_id(&member.customer_id, &given).await?, String::new())
        } else {
            self.with_contact(given.clone().reachable("")?).await?
        };

        let consent = member.marketing_consent;
        let new = match &old {
            Some(old) => merged(old, given, consent, origin),
            None => {
                let id = if has_own_id { member.customer_id } else { Customer::new_id() };
                let import = Some(Import { origin, owns_details: true });
                Customer { import, ..Customer::new(id, given.reachable("")?, consent) }
            }
        };
        let email = &new.contact.email;
        if has_own_id
            && !email.is_empty()
            && self.customers.with_email(email).await?.is_some_and(|it| it.id != new.id)
        {
            return Err(errors::email_taken("email"));
        }
        Ok(Plan { old, new, has_own_id, opening: member.opening })
    }

    /// Two systems may well give one id to different people.
    async fn with_id(&self, id: &str, given: &Contact) -> Result<Option<Customer>, Status> {
        input::id("customer_id", id)?;
        match self.customers.get(id).await? {
            Some(old) if !given.may_be(&old.contact) => Err(errors::customer_exists()),
            old => Ok(old),
        }
    }

    /// The customer, if there is one, and the origin by which it will be found from now on.
    async fn with_contact(&self, given: Contact) -> Result<(Option<Customer>, String), Status> {
        let by_email = !given.email.is_empty();
        let origin =
            if by_email { email_key(&given.email) } else { phone_key(&given.phone).to_owned() };
        let found = match self.customers.with_origin(&origin).await? {
            None if by_email => self.customers.with_email(&given.email).await?,
            None => {
                let page = Page::following(None, input::BATCH_MAX_ITEMS);
                let (mut sharing, _) = self.customers.list(Some(&given.phone), &page).await?;
                // A family may share a phone.
                let is_anyones = |it: &Customer| it.import.is_none() && it.contact.email.is_empty();
                sharing.retain(|it| {
                    it.contact.has_name(&given.name) || (given.name.is_empty() && is_anyones(it))
                });
                if sharing.len() > 1 {
                    return Err(ambiguous("several customers have it"));
                }
                sharing.pop()
            }
            Some(found) if !by_email && is_another(&found, &given) => {
                return Err(ambiguous("was imported with another name"));
            }
            found => found,
        };
        Ok((found, origin))
    }

    async fn write(&self, plan: Plan) -> Result<Plan, Status> {
        if plan.old.as_ref().is_some_and(|old| old.etag == plan.new.etag) {
            return Ok(plan);
        }
        match self.customers.replace(&plan.new.id, plan.old.as_ref(), Some(&plan.new)).await? {
            Replaced::Done => Ok(plan),
            Replaced::Erasing => Err(errors::erasure_pending()),
            Replaced::Outdated | Replaced::EmailTaken => Err(errors::contended()),
        }
    }

    /// One result for each row.
    async fn open(
        &self,
        rows: &[Row],
        validate_only: bool,
        add_to_existing: bool,
        caller: &Caller,
    ) -> Result<Vec<ImportResult>, Status> {
        let opening = |plan: &Plan| MemberOpening {
            customer_id: plan.new.id.clone(),
            opening: plan.opening.clone(),
        };
        let members: Vec<_> = rows.iter().flatten().map(opening).collect();
        let mut opened = Vec::new().into_iter();
        if !members.is_empty() {
            let Caller { name: actor, role: actor_role, .. } = caller.clone();
            let request =
                OpenMembersRequest { members, validate_only, add_to_existing, actor, actor_role };
            opened =
                self.loyalty.clone().open_members(request).await?.into_inner().results.into_iter();
        }
        let result = |row: &Row| match row {
            Ok(Plan { old: None, has_own_id: false, .. }) if validate_only => {
                ImportResult { customer_id: String::new(), ..opened.next().unwrap_or_default() }
            }
            Ok(_) => opened.next().unwrap_or_default(),
            Err(result) => result.clone(),
        };
        Ok(rows.iter().map(result).collect())
    }
}

/// A customer who has been renamed here cannot be told from another.
fn is_another(found: &Customer, given: &Contact) -> bool {
    !given.name.is_empty() && !found.contact.name.is_empty() && !found.contact.has_name(&given.name)
}

fn ambiguous(problem: &str) -> Status {
    let problem = format!("{problem}: give the member's id or email");
    about("phone", Code::FailedPrecondition, "AMBIGUOUS_CUSTOMER", problem)
}

/// A file corrects what a file gave, and fills the gaps of a customer who was here first.
fn merged(old: &Customer, given: Contact, consent: Option<bool>, origin: String) -> Customer {
    let (contact, consent) = match &old.import {
        Some(Import { owns_details: true, .. }) => {
            (given.or(&old.contact), consent.or(old.marketing_consent))
        }
        Some(_) => (old.contact.clone(), old.marketing_consent),
        None => (old.contact.clone().or(&given), old.marketing_consent.or(consent)),
    };
    let is_same = (&contact, consent) == (&old.contact, old.marketing_consent);
    let known = old.import.clone().unwrap_or(Import { origin: String::new(), owns_details: false });
    if is_same && (origin.is_empty() || !known.origin.is_empty()) {
        return old.clone();
    }
    let origin = if known.origin.is_empty() { origin } else { known.origin };
    old.revised(contact, consent, Some(Import { origin, ..known }))
}

/// A store that fails is the whole call's failure, so that the caller repeats it.
fn refusal_or_failure(plan: Result<Plan, Status>) -> Result<Row, Status> {
    match plan {
        Err(error) if matches!(error.code(), Code::Unavailable | Code::ResourceExhausted) => {
            Err(error)
        }
        plan => Ok(plan.map_err(|error| ImportResult::refused(&error))),
    }
}

/// Neither of two members that are one person may win.
fn refuse_duplicates(rows: &mut [Row]) {
    let keys = |Plan { new, .. }: &Plan| {
        let origin = new.import.as_ref().map(|import| import.origin.clone()).unwrap_or_default();
        let keys = [new.id.clone(), email_key(&new.contact.email), origin].into_iter().enumerate();
        keys.filter(|(_, key)| !key.is_empty()).collect::<Vec<_>>()
    };
    let mut counts = HashMap::<_, u32>::new();
    rows.iter().flatten().flat_map(keys).for_each(|key| *counts.entry(key).or_default() += 1);
    for row in rows {
        if row.as_ref().is_ok_and(|plan| keys(plan).iter().any(|key| counts[key] > 1)) {
            let message = "another member in the request is the same customer: keep one";
            *row = Err(ImportResult::refused(&status(
                Code::InvalidArgument,
                "DUPLICATE_MEMBER",
                message,
            )));
        }
    }
}
