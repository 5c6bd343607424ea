use proto::error::status;
use tokio::sync::oneshot::error::RecvError;
use tonic::{Code, Status};

/// Why Redis did not do what was asked. Unless it is `Unfit`, a write may still have happened.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    #[error("Redis holds a value that cannot be read: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Unfit(String),
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::Redis(error)
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match &error {
            Error::Redis(cause) if has_error_code(cause, &["OOM"]) => {
                let message = "Redis is full, and takes no new writes until it has more memory";
                status(Code::ResourceExhausted, "STORE_FULL", message)
            }
            Error::Redis(cause) if has_error_code(cause, &["WRONGTYPE"]) => {
                status(Code::DataLoss, "STORE_UNREADABLE", error.to_string())
            }
            Error::Redis(cause) => status(
                Code::Unavailable,
                "STORE_UNAVAILABLE",
                format!("Redis is unavailable: {cause}"),
            ),
            Error::Unfit(_) => status(Code::Unavailable, "STORE_UNAVAILABLE", error.to_string()),
            Error::Unreadable(_) => status(Code::DataLoss, "STORE_UNREADABLE", error.to_string()),
        }
    }
}

/// Whether any reply in `error` has one of `codes`. A pipeline's error holds several replies.
pub fn has_error_code(error: &redis::RedisError, codes: &[&str]) -> bool {
    let replies = error.clone().into_server_errors();
    replies.is_some_and(|replies| replies.iter().any(|(_, reply)| codes.contains(&reply.code())))
}

/// For a call whose background task ended with the runtime.
pub fn build_shutdown_error(_: RecvError) -> redis::RedisError {
    (redis::ErrorKind::Client, "the connection's background task has stopped").into()
}
