//! What the examples share.

use durable::{Config, Engine, Registry, Telemetry, TelemetryConfig, Worker};

/// Starts a worker on the Temporal at `TEMPORAL_ADDRESS`. `OTLP_ENDPOINT` and `METRICS_LISTEN` are optional.
pub async fn start(
    task_queue: &'static str,
    register: impl FnOnce(&mut Registry) + Send + 'static,
) -> anyhow::Result<(Engine, Worker, Telemetry)> {
    let variable = |name| std::env::var(name).ok();
    let telemetry = TelemetryConfig {
        otlp_endpoint: variable("OTLP_ENDPOINT").map(|url| url.parse()).transpose()?,
        metrics_listen: variable("METRICS_LISTEN").map(|address| address.parse()).transpose()?,
        ..TelemetryConfig::default()
    };
    let telemetry = durable::start_telemetry(task_queue, &telemetry)?;
    durable::exit_on_panic();

    let address = variable("TEMPORAL_ADDRESS").unwrap_or_else(|| "localhost:7233".to_owned());
    let engine = Engine::new(Config::at(&address), task_queue)?.traced();
    if engine.clone().ping().await.is_err() {
        anyhow::bail!("there is no Temporal at {address}: set TEMPORAL_ADDRESS");
    }
    let mut worker = Worker::start(&engine, register);
    worker.ready().await?;
    Ok((engine, worker, telemetry))
}

/// An id runs once, and an example may be run again.
pub fn fresh_id(name: &str) -> String {
    format!("{name}-{}", jiff::Timestamp::now().as_millisecond())
}
