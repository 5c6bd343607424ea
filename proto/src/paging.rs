//! `page_size` and `page_token`, as in AIP-158.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tonic::Status;

use crate::error::invalid;

const DEFAULT_SIZE: usize = 50;
const MAX_SIZE: usize = 1_000;

/// The part of a list that a request asks for.
#[derive(Debug)]
pub struct Page {
    list: String,
    size: usize,
    after: Option<String>,
}

impl Page {
    /// `list` names the list and its filters: a token is good for no other.
    pub fn parse(list: impl Into<String>, size: i32, token: &str) -> Result<Self, Status> {
        let size = match usize::try_from(size) {
            Ok(0) => DEFAULT_SIZE,
            Ok(size) => size.min(MAX_SIZE),
            Err(_) => return Err(invalid("page_size", "must not be negative")),
        };
        let mut page = Self { list: list.into(), size, after: None };
        if !token.is_empty() {
            let foreign = || invalid("page_token", "is not a next_page_token of this list");
            page.after = Some(page.position_in(token).ok_or_else(foreign)?);
        }
        Ok(page)
    }

    /// For a service's own walk through a list.
    pub fn following(position: Option<&str>, size: usize) -> Self {
        Self { list: String::new(), size, after: position.map(str::to_owned) }
    }

    /// The position of the last item of the page before.
    pub fn after(&self) -> Option<&str> {
        self.after.as_deref()
    }

    /// How many items to read: one more than is shown, to learn whether another page follows.
    pub fn read_ahead(&self) -> usize {
        self.size + 1
    }

    /// Cuts `items` down to the page, and returns its `next_page_token`.
    pub fn cut<T>(&self, items: &mut Vec<T>, position: impl FnOnce(&T) -> String) -> String {
        if items.len() <= self.size {
            return String::new();
        }
        items.truncate(self.size);
        self.token_after(&position(&items[self.size - 1]))
    }

    /// The token of the page that follows `position`.
    pub fn token_after(&self, position: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode([&self.checksum(position), position.as_bytes()].concat())
    }

    fn position_in(&self, token: &str) -> Option<String> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
        let (checksum, position) = bytes.split_first_chunk()?;
        let position = str::from_utf8(position).ok()?;
        (*checksum == self.checksum(position)).then(|| position.to_owned())
    }

    fn checksum(&self, position: &str) -> [u8; 4] {
        crc32fast::hash(format!("{}\0{position}", self.list).as_bytes()).to_be_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_resumes_its_own_list_and_no_other() {
        let mut items = vec!["a", "b", "c"];
        let token = Page::parse("letters", 2, "").unwrap().cut(&mut items, |s| s.to_string());

        assert_eq!(items, ["a", "b"]);
        assert_eq!(Page::parse("letters", 2, &token).unwrap().after(), Some("b"));
        assert!(Page::parse("digits", 2, &token).is_err());
        assert!(Page::parse("letters", 2, "garbage").is_err());
    }

    #[test]
    fn a_last_page_that_is_exactly_full_has_no_token() {
        let page = Page::parse("letters", 2, "").unwrap();
        assert_eq!(page.cut(&mut vec!["a", "b"], |s| s.to_string()), "");
    }
}
