#![doc = include_str!("../README.md")]

mod activity;
mod approval;
mod changes;
mod checked;
mod config;
mod engine;
mod failure;
mod flow;
mod inspect;
mod retention;
mod retry;
mod saga;
mod schedule;
mod tasks;
mod temporal;
pub mod testing;
mod worker;

pub use activity::{Activity, Attempt, Handler};
pub use approval::{Approval, Decision, Gate, Verdict};
pub use changes::{Change, ChangeSet};
pub use checked::Checked;
pub use config::{Config, Tls};
pub use engine::{Engine, Error, start_telemetry};
pub use failure::Failure;
pub use flow::{Flow, History};
pub use inspect::Run;
pub use retry::{Budget, Retry, Tuning, Used};
pub use saga::Saga;
pub use schedule::When;
pub use tasks::Tasks;
pub use telemetry::{Config as TelemetryConfig, Telemetry, panics::exit_on_panic};
pub use worker::{Registry, Worker};

#[doc(hidden)]
pub use tracing as __tracing;
