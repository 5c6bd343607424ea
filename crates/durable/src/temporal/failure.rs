//! A [`Failure`] crosses Temporal whole, in the details of an application failure.

use temporalio_common::error::IncomingError;
use temporalio_sdk::{ApplicationFailure, WorkflowTermination};

use crate::Failure;

/// The type of the failures that trying again would not change. The retry policy decides whether one
/// ends a call, since an activity is not always told which policy it runs under.
pub const REFUSAL: &str = "Refusal";

pub fn write(failure: Failure) -> ApplicationFailure {
    let type_name = (!matches!(failure, Failure::Retryable(_))).then(|| REFUSAL.to_owned());
    ApplicationFailure::builder(failure.to_string())
        .maybe_type_name(type_name)
        .details(failure)
        .build()
}

pub fn read(error: &IncomingError) -> Failure {
    let ours = match error {
        IncomingError::Application(failure) => failure.details().ok().flatten(),
        IncomingError::Cancelled(_) => Some(Failure::Cancelled),
        _ => None,
    };
    ours.unwrap_or_else(|| Failure::retryable(&error.failure().message))
}

/// Lets a workflow's shell end with `?`.
impl From<Failure> for WorkflowTermination {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Cancelled => Self::cancelled(),
            failure => write(failure).into(),
        }
    }
}
