//! Logs, traces, metrics and the handling of panics.

pub mod panics;
pub mod trace;

use std::{
    io::{IsTerminal, stderr},
    net::SocketAddr,
};

use anyhow::{Context, ensure};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{Sampler, SdkTracerProvider, TracerProviderBuilder},
};
use serde::Deserialize;
use tracing::Level;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};
use url::Url;

const DURATION_BUCKETS: [f64; 12] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 100.0];

/// The `[telemetry]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A collector's OTLP/gRPC port. Without it, nothing is traced.
    pub otlp_endpoint: Option<Url>,
    /// The share of new traces to keep.
    pub sample_percent: f64,
    /// Where to serve Prometheus metrics.
    pub metrics_listen: Option<SocketAddr>,
}

impl Default for Config {
    fn default() -> Self {
        Self { otlp_endpoint: None, sample_percent: 100.0, metrics_listen: None }
    }
}

impl Config {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.otlp_endpoint
                .as_ref()
                .is_none_or(|url| url.scheme() == "http" && url.path() == "/"),
            "telemetry.otlp_endpoint must be a collector's gRPC port, like http://collector:4317"
        );
        ensure!(
            (0.0..=100.0).contains(&self.sample_percent),
            "telemetry.sample_percent must be from 0 to 100"
        );
        Ok(())
    }
}

/// Call [`Telemetry::flush`] before the process ends.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Logs go to standard error, as JSON unless that is a terminal. `RUST_LOG` chooses which.
    pub fn start(service: &'static str, config: &Config) -> anyhow::Result<Self> {
        Self::start_on(SdkTracerProvider::builder(), service, config)
    }

    /// Like [`Telemetry::start`], with a tracer provider that the caller has begun to build.
    pub fn start_on(
        provider: TracerProviderBuilder,
        service: &'static str,
        config: &Config,
    ) -> anyhow::Result<Self> {
        config.check()?;
        let provider = config.otlp_endpoint.as_ref().map(|endpoint| {
            let exporter =
                SpanExporter::builder().with_tonic().with_endpoint(endpoint.as_str()).build()?;
            let resource = Resource::builder().with_service_name(service).build();
            let sampler = Sampler::ParentBased(
                Sampler::TraceIdRatioBased(config.sample_percent / 100.0).into(),
            );
            let provider = provider
                .with_batch_exporter(exporter)
                .with_resource(resource)
                .with_sampler(sampler)
                .build();
            opentelemetry::global::set_tracer_provider(provider.clone());
            anyhow::Ok(provider)
        });
        let provider = provider.transpose()?;
        // Only our own spans, and no log lines: a library's could hold anything.
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_location(false).with_threads(false);
            let layer = layer.with_tracer(provider.tracer(service));
            layer.with_filter(Targets::new().with_target(trace::TARGET, Level::INFO))
        });

        let logs = fmt::layer().with_writer(stderr);
        let logs = match stderr().is_terminal() {
            true => logs.boxed(),
            false => logs.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // Redis's cluster client warns of every call to a node that is down.
        let wanted = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| EnvFilter::new("info,temporalio=warn,redis=error"));
        // Whatever the level, a line needs its span for the trace id.
        let wanted = wanted.add_directive(format!("{}=info", trace::TARGET).parse()?);
        tracing_subscriber::registry().with(logs.with_filter(wanted)).with(traces).init();

        if let Some(address) = config.metrics_listen {
            let exporter = PrometheusBuilder::new()
                .with_http_listener(address)
                .set_buckets(&DURATION_BUCKETS)?;
            exporter.install().with_context(|| {
                format!("cannot listen on {address} (telemetry.metrics_listen)")
            })?;
        }
        Ok(Self(provider))
    }

    pub async fn flush(self) {
        let _ = tokio::task::spawn_blocking(|| self.0.map(|provider| provider.shutdown())).await;
    }
}
