//! Between `jiff::Timestamp` and `google.protobuf.Timestamp`.

use jiff::Timestamp;
use tonic::Status;

use crate::error::invalid;

/// For a reply. `at` is no earlier than 1970, like all that [`decode`] lets in.
pub fn encode(at: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: at.as_second(), nanos: at.subsec_nanosecond() }
}

/// From a request.
pub fn decode(field: &str, at: prost_types::Timestamp) -> Result<Timestamp, Status> {
    Timestamp::new(at.seconds, at.nanos)
        .ok()
        .filter(|at| *at >= Timestamp::UNIX_EPOCH)
        .ok_or_else(|| invalid(field, "must be a time between the years 1970 and 9999"))
}
