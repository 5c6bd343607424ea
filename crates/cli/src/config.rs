//! Configuration: TOML files, then environment variables. `docs/configuration.md` lists the settings.

use std::{env, path::PathBuf};

use anyhow::Context;
use config::{ConfigError, Environment, File, FileFormat};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub redis: store::Config,
    pub temporal: durable::Config,
    pub server: mesh::ServerConfig,
    pub gateway: mesh::GatewayConfig,
    pub access: mesh::AccessConfig,
    pub dashboard: mesh::DashboardConfig,
    pub telemetry: mesh::TelemetryConfig,
    pub chaos: mesh::ChaosConfig,
    pub email: email_service::Config,
    pub loyalty: loyalty_service::Config,
    pub scenario: scenario_service::Config,
}

impl Config {
    pub fn mesh(&self) -> mesh::MeshConfig {
        let Self { gateway, access, chaos, telemetry, .. } = self;
        mesh::MeshConfig {
            gateway: gateway.clone(),
            access: access.clone(),
            chaos: chaos.clone(),
            telemetry: telemetry.clone(),
            site: mesh::Site {
                files: &dashboard::FILES,
                config: self.dashboard.clone(),
                temporal_namespace: self.temporal.namespace.clone(),
            },
        }
    }

    /// A later file overrides an earlier one, and `LOYALTY_SECTION__KEY` overrides them all.
    pub fn load(files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut sources = config::Config::builder();
        for file in files {
            sources = sources.add_source(File::from(file.as_path()).format(FileFormat::Toml));
        }
        // Variables with no section, such as LOYALTY_ADDRESS, are not settings.
        let variables = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| name.contains("__"));
        let variables = Environment::with_prefix("LOYALTY")
            .prefix_separator("_")
            .separator("__")
            .source(Some(variables.collect()));
        let merged = sources.add_source(variables).build().map_err(without_excerpt);
        merged.and_then(config::Config::try_deserialize).context("the configuration is not valid")
    }
}

/// A syntax error quotes its line, which may hold a password.
fn without_excerpt(error: ConfigError) -> ConfigError {
    let ConfigError::FileParse { uri, cause } = error else { return error };
    let cause = cause.to_string();
    let (place, problem) = (cause.lines().next(), cause.trim_end().lines().last());
    ConfigError::Message(format!(
        "{}: {}: {}",
        uri.unwrap_or_default(),
        place.unwrap_or_default(),
        problem.unwrap_or_default()
    ))
}
