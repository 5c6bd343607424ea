//! The SMTP client: its URL, its connections, and the classification of its failures.

mod client;
mod error;
mod settings;

pub use self::{
    client::SmtpClient,
    error::{FailureKind, SendError},
    settings::ConnectionSettings,
};
