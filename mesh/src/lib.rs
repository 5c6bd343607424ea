//! The crate that every service starts through, and the Envoy configuration that joins them.

mod caller;
mod certificate_expiry;
mod config;
pub mod envoy;
mod health;
pub mod identity;
mod layers;
mod node;
mod process;
mod server;
mod service;
pub mod shutdown;
mod sidecar;
mod site;

pub use caller::Caller;
pub use config::{
    AccessConfig, ChaosConfig, DashboardConfig, GatewayConfig, JwtConfig, MeshConfig, ServerConfig,
};
pub use health::is_serving;
pub use layers::deadline::Deadline;
pub use node::Node;
pub use server::Server;
pub use service::Service;
pub use sidecar::Sidecar;
pub use site::Site;
pub use telemetry::{Config as TelemetryConfig, Telemetry, panics, trace};
