//! Runs the whole mesh on one machine: Temporal, Redis, the services and their Envoys.

pub mod backup;
mod certificates;
mod data_dir;
mod failover;
pub mod log_rotation;
mod manifest;
mod plan;
mod ports;
mod reaper;
mod redis_nodes;
mod stack;
mod store_proxy;
mod supervisor;

pub use data_dir::DataDir;
pub use failover::RedisPair;
pub use manifest::{Manifest, ProcessEntry};
pub use ports::Ports;
pub use stack::{Options, Stack};
pub use tools;
