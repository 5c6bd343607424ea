//! Checks on the kinds of field that several services take.

use tonic::Status;

use crate::error::invalid;

/// The longest id of a customer, purchase or redemption.
pub const ID_MAX_BYTES: usize = 128;
/// The most items in one batch request.
pub const BATCH_MAX_ITEMS: usize = 1_000;

/// An id is any printable text, so it can never contain the NUL that separates it from its
/// neighbour in a key.
pub fn id(field: &str, value: &str) -> Result<(), Status> {
    required_line(field, value, ID_MAX_BYTES)
}

/// One line of printable text that is not blank.
pub fn required_line(field: &str, value: &str, max_bytes: usize) -> Result<(), Status> {
    if value.trim().is_empty() {
        return Err(invalid(field, "is required"));
    }
    line(field, value, max_bytes)
}

/// One line of printable text, possibly empty.
pub fn line(field: &str, value: &str, max_bytes: usize) -> Result<(), Status> {
    text(field, value, max_bytes)?;
    if value.chars().any(char::is_control) {
        return Err(invalid(field, "must not contain line breaks or other control characters"));
    }
    Ok(())
}

/// Any text, possibly empty.
pub fn text(field: &str, value: &str, max_bytes: usize) -> Result<(), Status> {
    if value.len() > max_bytes {
        let problem = format!("is {} bytes long, and the limit is {max_bytes}", value.len());
        return Err(invalid(field, problem));
    }
    Ok(())
}

/// A list that is neither empty nor over [`BATCH_MAX_ITEMS`].
pub fn batch<T>(field: &str, items: &[T]) -> Result<(), Status> {
    match items.len() {
        1..=BATCH_MAX_ITEMS => Ok(()),
        count => Err(invalid(field, format!("needs 1 to {BATCH_MAX_ITEMS} items, not {count}"))),
    }
}
