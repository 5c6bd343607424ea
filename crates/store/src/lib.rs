//! Redis plumbing: a connection that is fit to hold points, keys that suit Redis Cluster, paged
//! indexes, queues of due work, and announcements between replicas.

mod announcements;
mod coalescer;
mod connection;
mod due;
mod durability;
mod error;
mod format;
mod hash_tag;
mod health;
pub mod index;
pub mod json;
mod link;
mod migration;
mod partition;
mod register;
mod replication;
mod session;
mod transport;

pub use announcements::{Announcements, Listener};
pub use connection::{Config, Redis};
pub use due::DueSet;
pub use error::Error;
pub use format::{FORMAT_VERSION, check_format_version};
pub use migration::{Migration, MigrationCursor, run_migrations};
pub use partition::Partition;
pub use replication::REPLICA_DETECTION_DELAY;
