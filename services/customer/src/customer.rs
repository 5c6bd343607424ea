use jiff::Timestamp;
use proto::{customer as pb, time};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::contact::Contact;

#[derive(Clone, Serialize, Deserialize)]
pub struct Customer {
    /// First, where `replace.lua` finds it without parsing.
    pub etag: String,
    pub id: String,
    pub contact: Contact,
    pub marketing_consent: Option<bool>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import: Option<Import>,
}

/// What it takes to import a customer again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    /// The email or phone that a row with no id had, which finds the customer even after that changes.
    pub origin: String,
    /// Whether the details come from imports alone. If not, an old file must not undo a change.
    pub owns_details: bool,
}

impl Customer {
    pub fn new(id: String, contact: Contact, marketing_consent: Option<bool>) -> Self {
        let now = Timestamp::now();
        Self {
            etag: new_etag(),
            id,
            contact,
            marketing_consent,
            created_at: now,
            updated_at: now,
            import: None,
        }
    }

    /// These sort by time, so that a list shows customers in the order they came.
    pub fn new_id() -> String {
        Uuid::now_v7().to_string()
    }

    pub fn revised(
        &self,
        contact: Contact,
        marketing_consent: Option<bool>,
        import: Option<Import>,
    ) -> Self {
        Self {
            created_at: self.created_at,
            import,
            ..Self::new(self.id.clone(), contact, marketing_consent)
        }
    }
}

fn new_etag() -> String {
    Uuid::new_v4().simple().to_string()
}

impl From<Customer> for pb::Customer {
    fn from(customer: Customer) -> Self {
        let Contact { name, email, phone } = customer.contact;
        Self {
            id: customer.id,
            name,
            email,
            phone,
            created_at: Some(time::encode(customer.created_at)),
            updated_at: Some(time::encode(customer.updated_at)),
            etag: customer.etag,
            marketing_consent: customer.marketing_consent,
        }
    }
}
