//! Finding customers by the start of a word.

use std::collections::BTreeSet;

use crate::{
    contact::{email_key, parse_phone, phone_key},
    customer::Customer,
};

/// Keeps an odd name from filling the index.
const MAX_NAME_WORDS: usize = 12;

/// Words in lower case, each of which must begin one of a customer's [`terms`].
pub struct Query(Vec<String>);

pub fn terms(customer: &Customer) -> BTreeSet<String> {
    let (contact, name) = (&customer.contact, customer.contact.name.to_lowercase());
    let words = name
        .split_whitespace()
        .chain(name.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1));
    let mut terms: BTreeSet<_> = words.take(MAX_NAME_WORDS).map(str::to_owned).collect();
    terms.extend([
        customer.id.to_lowercase(),
        email_key(&contact.email),
        phone_key(&contact.phone).to_owned(),
    ]);
    terms.remove("");
    terms
}

impl Query {
    /// `None` if it is blank.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let words = match parse_phone("", &text) {
            Ok(phone) if text.contains(['+', ' ', '(']) => vec![phone_key(&phone).to_owned()],
            _ => text
                .split_whitespace()
                .map(|word| word.trim_start_matches('+').to_owned())
                .collect(),
        };
        (!words.is_empty()).then_some(Self(words))
    }

    /// The word to look up: the longest, which is likely to have the fewest customers.
    pub fn lead(&self) -> &str {
        self.0.iter().max_by_key(|word| word.len()).map_or("", String::as_str)
    }

    /// Whether the customer matches, and `term` is the first under which the lead word finds it.
    pub fn first_finds(&self, customer: &Customer, term: &str) -> bool {
        let terms = terms(customer);
        let first = |word: &str| terms.iter().find(|term| term.starts_with(word));
        first(self.lead()).is_some_and(|first| first == term)
            && self.0.iter().all(|word| first(word).is_some())
    }
}
