use std::time::Duration;

use serde::{Deserialize, Serialize};
use tonic::{Code, Status};
use tonic_types::StatusExt;

/// Why an activity, a saga or a workflow gave no output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It may work another time, and this time may have had its effect. A workflow sees this only
    /// once its preset's attempts are used up.
    #[error("{0}")]
    Retryable(String),
    /// A refusal, which trying again would not change. Only [`crate::Retry::UntilHeard`] retries it.
    #[error("{message}")]
    Business { code: String, message: String },
    /// A saga has left effects behind, which a person must look at.
    #[error("the saga {saga} needs a person, at {step}: {message}")]
    Compensation { saga: String, step: String, message: String },
    #[error("the workflow was cancelled")]
    Cancelled,
}

impl Failure {
    pub fn retryable(cause: impl ToString) -> Self {
        Self::Retryable(cause.to_string())
    }

    pub fn business(code: &str, message: impl ToString) -> Self {
        Self::Business { code: code.to_owned(), message: message.to_string() }
    }

    pub(crate) fn from_timeout(activity_name: &str, timeout: Duration) -> Self {
        Self::Retryable(format!("activity {activity_name} timed out after {timeout:?}"))
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Retryable(_) => "retryable",
            Self::Business { .. } => "business",
            Self::Compensation { .. } => "compensation",
            Self::Cancelled => "cancelled",
        }
    }
}

/// A refusal's code is its `ErrorInfo` reason, or else the name of its status.
impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let message = format!("{:?}: {}", status.code(), status.message());
        match status.code() {
            Code::InvalidArgument
            | Code::NotFound
            | Code::AlreadyExists
            | Code::PermissionDenied
            | Code::FailedPrecondition
            | Code::OutOfRange => {
                let reason = status.get_details_error_info().map(|info| info.reason);
                let code = reason.unwrap_or_else(|| format!("{:?}", status.code()));
                Self::Business { code, message }
            }
            _ => Self::Retryable(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    #[test]
    fn only_a_status_that_repeating_cannot_change_is_a_business_failure() {
        let is_business =
            |code: &i32| Failure::from(Status::new(Code::from_i32(*code), "")).kind() == "business";
        assert_eq!((1..=16).filter(is_business).collect::<Vec<_>>(), [3, 5, 6, 7, 9, 11]);

        let details = ErrorDetails::with_error_info("NO_FUNDS", "bank", []);
        let status = Status::with_error_details(Code::FailedPrecondition, "short by 5", details);
        assert_eq!(
            Failure::from(status),
            Failure::business("NO_FUNDS", "FailedPrecondition: short by 5")
        );
    }
}
