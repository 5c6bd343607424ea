use std::{fmt::Display, time::Duration};

use anyhow::Context;
use futures::{FutureExt, TryFutureExt, future::OptionFuture};
use proto::{chaos::process_service_server::ProcessServiceServer, descriptors};
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Channel, Endpoint, server::TcpIncoming},
};
use tonic_health::{
    pb::health_server::{self, HealthServer},
    server::{HealthReporter, HealthService},
};

use crate::{
    ChaosConfig, ServerConfig, Service, Sidecar, certificate_expiry::report_expiry, health::Health,
    layers, process::Process, shutdown,
};

/// How long calls in flight get to finish once the process is told to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

/// One service's gRPC server.
pub struct Server {
    config: ServerConfig,
    chaos: ChaosConfig,
    health: Health,
    stopping: CancellationToken,
}

impl Server {
    pub fn new(service: Service, config: ServerConfig, chaos: ChaosConfig) -> anyhow::Result<Self> {
        let health = Health { service, reporter: HealthReporter::new(), probes: Vec::new() };
        Ok(Self { config, chaos, health, stopping: shutdown::on_signal()? })
    }

    pub fn sidecar(&self) -> Sidecar {
        Sidecar(self.config.sidecar)
    }

    /// To the service's own API, for the parts of it that are to know no more than a client does.
    pub fn own_channel(&self) -> anyhow::Result<Channel> {
        Ok(Endpoint::from_shared(format!("http://{}", self.config.listen))?.connect_lazy())
    }

    /// Cancelled when draining starts. Streams and long waits should end then.
    pub fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    /// The service is healthy only while `probe` succeeds on `dependency`.
    pub fn depends_on<D, F, E>(&mut self, name: &'static str, dependency: &D, probe: fn(D) -> F)
    where
        D: Clone + Send + Sync + 'static,
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Display,
    {
        let dependency = dependency.clone();
        let probe = move || probe(dependency.clone()).map_err(|error| error.to_string()).boxed();
        self.health.probes.push((name, Box::new(probe)));
    }

    /// Serves `api` until SIGTERM or Ctrl-C, and then until the calls in flight have finished.
    pub async fn serve(self, api: Routes) -> anyhow::Result<()> {
        // Only the service's own methods pass the layers: an overloaded one must still answer
        // health checks, or it would be restarted for being busy.
        let access = self.sidecar().channel_to(Service::Access)?;
        let api = layers::wrap(api, self.config.max_in_flight, access);
        let routes = self.add_built_in_services(api)?;
        let incoming = TcpIncoming::bind(self.config.listen)
            .with_context(|| format!("cannot listen on {} (server.listen)", self.config.listen))?
            .with_nodelay(Some(true));

        self.health.withdraw().await;
        tracing::info!("{} is listening on {}", self.health.service, self.config.listen);
        let serve = tonic::transport::Server::builder()
            .add_routes(routes)
            .serve_with_incoming_shutdown(incoming, self.stopping.cancelled());
        let live_then_drain = async {
            self.stopping.run_until_cancelled(self.health.keep_current()).await;
            self.health.withdraw().await;
            tracing::info!("draining");
            tokio::time::sleep(DRAIN_LIMIT).await;
            tracing::warn!("some calls did not finish in time");
        };
        let expiry_reporting =
            OptionFuture::from(self.config.certificate.clone().map(report_expiry));
        tokio::select! {
            served = serve => Ok(served?),
            () = live_then_drain => Ok(()),
            Some(never) = expiry_reporting => match never {},
        }
    }

    fn add_built_in_services(&self, mut routes: Routes) -> anyhow::Result<Routes> {
        // Each service describes the whole mesh, so any of them can answer `grpcurl list`.
        let descriptors = descriptors::pool().encode_to_vec();
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(&descriptors)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(health_server::SERVICE_NAME);
            Service::running(&self.chaos)
                .fold(builder, |builder, service| builder.with_service_name(service.contract()))
        };
        let health = HealthService::from_health_reporter(self.health.reporter.clone());
        routes = routes
            .add_service(HealthServer::new(health))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        if self.chaos.is_enabled() {
            routes = routes.add_service(ProcessServiceServer::new(Process));
        }
        Ok(routes)
    }
}
