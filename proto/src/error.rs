//! Every error is a gRPC status with a `google.rpc.ErrorInfo`. Messages never repeat a name,
//! address or phone number, since they end up in logs and workflow histories.

use std::{collections::HashMap, fmt::Display};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::loyalty::{ImportResult, ImportState, Refusal};

/// The `ErrorInfo.domain` of all our errors.
pub const DOMAIN: &str = "loyaltymesh";

/// An error that callers can tell apart by its `reason`.
pub fn status(code: Code, reason: &str, message: impl Into<String>) -> Status {
    let details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new());
    Status::with_error_details(code, message, details)
}

/// An error that one field of the request is to blame for. The message starts with its name.
pub fn about(field: &str, code: Code, reason: &str, problem: impl Display) -> Status {
    let metadata = HashMap::from([("field".to_owned(), field.to_owned())]);
    let mut details = ErrorDetails::with_error_info(reason, DOMAIN, metadata);
    if code == Code::InvalidArgument {
        details.add_bad_request_violation(field, problem.to_string());
    }
    Status::with_error_details(code, format!("{field}: {problem}"), details)
}

/// Input that is wrong whatever the state of the system.
pub fn invalid(field: &str, problem: impl Display) -> Status {
    about(field, Code::InvalidArgument, "INVALID_FIELD", problem)
}

/// An error as a value, for replies that are OK as a whole.
impl From<&Status> for Refusal {
    fn from(error: &Status) -> Self {
        let info = error.get_details_error_info();
        let (reason, mut metadata) =
            info.map(|info| (info.reason, info.metadata)).unwrap_or_default();
        let field = metadata.remove("field").unwrap_or_default();
        Self { reason, message: error.message().to_owned(), field }
    }
}

impl ImportResult {
    pub fn refused(error: &Status) -> Self {
        Self { state: ImportState::Refused.into(), refusal: Some(error.into()), ..Self::default() }
    }
}
