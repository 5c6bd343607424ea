//! `grpc.health.v1`, kept true to a service's dependencies.

use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;
use tonic_health::{
    ServingStatus,
    pb::{HealthCheckRequest, health_check_response, health_client::HealthClient},
    server::HealthReporter,
};

use crate::Service;

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const INTERVAL_WHILE_UP: Duration = Duration::from_secs(1);
const INTERVAL_WHILE_DOWN: Duration = Duration::from_millis(100);

pub type Probe = Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Reports each dependency under its own name, and all of them together under both the empty name
/// and the service's. The name `process` is serving for as long as anything answers.
pub struct Health {
    pub service: Service,
    pub reporter: HealthReporter,
    pub probes: Vec<(&'static str, Probe)>,
}

impl Health {
    pub async fn keep_current(&self) {
        let mut were_up = vec![None; self.probes.len()];
        loop {
            let results = self.probes.iter().map(|(_, probe)| timeout(PROBE_TIMEOUT, probe()));
            let results = join_all(results).await;
            let before = were_up.clone();
            for (((name, _), result), was_up) in self.probes.iter().zip(results).zip(&mut were_up) {
                let result = result.unwrap_or_else(|_| Err("no answer".to_owned()));
                if was_up.replace(result.is_ok()) != Some(result.is_ok()) {
                    match &result {
                        Ok(()) => tracing::info!("{name} is up"),
                        Err(error) => tracing::warn!(%error, "{name} is down"),
                    }
                    self.set(name, result.is_ok()).await;
                    metrics::gauge!("loyalty_dependency_up", "dependency" => *name)
                        .set(u8::from(result.is_ok()));
                }
            }
            let all_up = were_up.iter().all(|up| *up == Some(true));
            if were_up != before {
                self.set_overall(all_up).await;
            }
            sleep(if all_up { INTERVAL_WHILE_UP } else { INTERVAL_WHILE_DOWN }).await;
        }
    }

    /// For before the first probe, and after the last.
    pub async fn withdraw(&self) {
        self.set("process", true).await;
        self.set_overall(false).await;
        for (name, _) in &self.probes {
            self.set(name, false).await;
        }
    }

    async fn set_overall(&self, up: bool) {
        self.set("", up).await;
        self.set(self.service.contract(), up).await;
    }

    async fn set(&self, name: &str, up: bool) {
        let status = if up { ServingStatus::Serving } else { ServingStatus::NotServing };
        self.reporter.set_service_status(name, status).await;
    }
}

/// Whether `service` is healthy, asked through the gateway or a sidecar.
pub async fn is_serving(channel: Channel, service: Service) -> bool {
    let request = HealthCheckRequest { service: service.contract().to_owned() };
    let reply = timeout(PROBE_TIMEOUT, HealthClient::new(channel).check(request)).await;
    let serving = health_check_response::ServingStatus::Serving;
    matches!(reply, Ok(Ok(reply)) if reply.get_ref().status() == serving)
}
