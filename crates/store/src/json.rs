//! Stored values are JSON on one line. Scripts treat them as opaque bytes.

use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have no map with non-text keys")
}

pub fn decode<T: DeserializeOwned>(stored: &str) -> Result<T, Error> {
    // serde's own message can quote the value, which may be personal.
    serde_json::from_str(stored).map_err(|error| {
        Error::Unreadable(format!("{}, at column {}", std::any::type_name::<T>(), error.column()))
    })
}
