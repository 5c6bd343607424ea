//! A customer's personal data, and when two spellings of it are the same.

pub use proto::address::{email_key, parse_email, parse_phone, phone_key};
use proto::{error::invalid, input};
use serde::{Deserialize, Serialize};
use tonic::Status;

const NAME_MAX_BYTES: usize = 256;

/// Each part is valid or empty. A stored one has an email or a phone.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    pub name: String,
    pub email: String,
    pub phone: String,
}

impl Contact {
    /// `prefix` leads to the three fields in the request, for error messages.
    pub fn parse(prefix: &str, name: &str, email: &str, phone: &str) -> Result<Self, Status> {
        Self::parse_parts(prefix, name, email, phone)?.reachable(prefix)
    }

    pub fn parse_parts(prefix: &str, name: &str, email: &str, phone: &str) -> Result<Self, Status> {
        let (name, email, phone) = (name.trim(), email.trim(), phone.trim());
        let field = |name| format!("{prefix}{name}");
        input::line(&field("name"), name, NAME_MAX_BYTES)?;
        let mut contact =
            Self { name: name.to_owned(), email: String::new(), phone: String::new() };
        if !email.is_empty() {
            contact.email = parse_email(&field("email"), email)?;
        }
        if !phone.is_empty() {
            contact.phone = parse_phone(&field("phone"), phone)?;
        }
        Ok(contact)
    }

    pub fn reachable(self, prefix: &str) -> Result<Self, Status> {
        if self.email.is_empty() && self.phone.is_empty() {
            return Err(invalid(&format!("{prefix}email"), "is required unless there is a phone"));
        }
        Ok(self)
    }

    /// With its empty parts taken from `other`.
    pub fn or(self, other: &Self) -> Self {
        let or = |part: String, other: &str| if part.is_empty() { other.to_owned() } else { part };
        Self {
            name: or(self.name, &other.name),
            email: or(self.email, &other.email),
            phone: or(self.phone, &other.phone),
        }
    }

    /// Whether the two share a part, or have none that can be compared.
    pub fn may_be(&self, other: &Self) -> bool {
        let parts = |it: &Self| {
            [it.name.to_lowercase(), email_key(&it.email), phone_key(&it.phone).to_owned()]
        };
        let pairs = parts(self)
            .into_iter()
            .zip(parts(other))
            .filter(|(a, b)| !a.is_empty() && !b.is_empty());
        pairs.map(|(a, b)| a == b).max().unwrap_or(true)
    }

    pub fn has_name(&self, name: &str) -> bool {
        !name.is_empty() && self.name.to_lowercase() == name.to_lowercase()
    }
}
