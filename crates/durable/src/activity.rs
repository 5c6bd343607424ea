use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use crate::Failure;

/// A step with side effects. The value is its input, shown as JSON in the Temporal UI.
pub trait Activity: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The activity type in Temporal. Running workflows depend on it.
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// Carries out an activity. It may run more than once for one call, so it must be idempotent.
pub trait Handler<A: Activity>: Send + Sync + 'static {
    fn run(
        &self,
        activity: A,
        attempt: Attempt,
    ) -> impl Future<Output = Result<A::Output, Failure>> + Send;
}

/// One try at an activity.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// From 1.
    pub number: u32,
    /// The handler is dropped after this long, since Temporal no longer waits for it.
    pub timeout: Duration,
    /// The same for every attempt of one call, and for no other call, in any run of any workflow.
    /// A call that is made again after a reset has a new one.
    pub idempotency_key: String,
}

impl Attempt {
    /// For a service that would answer a repeated key with the first attempt's error.
    pub fn attempt_key(&self) -> String {
        format!("{}/{}", self.idempotency_key, self.number)
    }

    /// A gRPC request whose deadline is just before this attempt's, so that the handler sees it pass.
    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.set_timeout(self.timeout - (self.timeout / 10).min(Duration::from_millis(50)));
        request
    }
}

/// Implements [`Activity`] for types: `activities! { Debit = "debit" -> Receipt; }`.
#[macro_export]
macro_rules! activities {
    ($($activity:ty = $name:literal -> $output:ty;)*) => {$(
        impl $crate::Activity for $activity {
            const NAME: &'static str = $name;
            type Output = $output;
        }
    )*};
}
