//! `loyalty serve`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use mesh::{Server, Service, Telemetry};
use store::{Migration, Redis};

use crate::config::Config;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = crate::service_parser())]
    service: Service,
    /// A TOML file of settings. A later one overrides an earlier one
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
}

pub async fn run(Arguments { service, config }: Arguments) -> anyhow::Result<()> {
    let config = Config::load(&config)?;
    ensure!(
        service != Service::Chaos || config.chaos.is_enabled(),
        "set chaos.enabled to run the chaos service"
    );

    config.mesh().check()?;
    let telemetry = Telemetry::start(service.name(), &config.telemetry)?;
    mesh::panics::exit_on_panic();
    let served = serve(service, config).await;
    telemetry.flush().await;
    served
}

async fn serve(service: Service, config: Config) -> anyhow::Result<()> {
    let redis = Redis::connect(&config.redis).await?;
    store::run_migrations(&redis, service.name(), get_migrations(service))
        .await
        .with_context(|| format!("cannot migrate the data of the {service} service"))?;
    let mut server = Server::new(service, config.server, config.chaos)?;
    // Separate from `redis`, which decides readiness: a full Redis must still serve reads.
    server.depends_on("redis_memory", &redis, Redis::check_memory);
    match service {
        Service::Customer => customer_service::serve(server, redis).await,
        Service::Loyalty => {
            loyalty_service::serve(server, redis, config.temporal, config.loyalty).await
        }
        Service::Email => email_service::serve(server, redis, config.email).await,
        Service::Redemption => redemption_service::serve(server, redis).await,
        Service::Scenario => {
            let (temporal, public_url) = (config.temporal, config.gateway.public_url);
            scenario_service::serve(server, redis, temporal, public_url, config.scenario).await
        }
        Service::Access => access_service::serve(server, redis, config.access).await,
        Service::Chaos => chaos_service::serve(server, redis).await,
    }
}

fn get_migrations(service: Service) -> &'static [Migration] {
    match service {
        Service::Customer => customer_service::MIGRATIONS,
        Service::Loyalty => loyalty_service::MIGRATIONS,
        Service::Email => email_service::MIGRATIONS,
        Service::Redemption => redemption_service::MIGRATIONS,
        Service::Scenario => scenario_service::MIGRATIONS,
        Service::Access => access_service::MIGRATIONS,
        Service::Chaos => &[],
    }
}
