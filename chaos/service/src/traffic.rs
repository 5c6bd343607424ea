//! How many calls each service gets. Its sidecars count them, so that a call which a fault stops
//! counts too, and report each second over Envoy's metrics service.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, SystemTime},
};

use envoy_types::pb::{
    envoy::service::metrics::v3::{
        StreamMetricsMessage, StreamMetricsResponse, metrics_service_server::MetricsService,
    },
    io::prometheus::client::MetricFamily,
};
use futures::StreamExt;
use mesh::Service;
use proto::chaos as pb;
use store::{Error, Redis};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

const SECONDS_SHOWN: u64 = 60;
/// A stream is ended before the deadline that every call has. Envoy then opens another.
const REPORTS_A_STREAM: usize = 60;

#[derive(Clone)]
pub struct Traffic {
    pub redis: Redis,
    pub stopping: CancellationToken,
}

impl Traffic {
    pub async fn last_minute(&self) -> Result<Vec<pb::ServiceTraffic>, Error> {
        let (now, mut pipeline) = (this_second(), redis::pipe());
        for second in now - SECONDS_SHOWN..now {
            pipeline.hgetall(key(second));
        }
        let seconds: Vec<HashMap<String, i32>> = self.redis.pipeline(&pipeline).await?;
        let series = |field: String| {
            seconds.iter().map(|counts| counts.get(&field).copied().unwrap_or(0)).collect()
        };
        let describe = |service: Service| pb::ServiceTraffic {
            service: service.to_string(),
            callees: service.callees().iter().map(Service::to_string).collect(),
            calls: series(format!("{service}:calls")),
            errors: series(format!("{service}:errors")),
        };
        Ok(Service::BREAKABLE.map(describe).into())
    }

    async fn add(&self, report: &[MetricFamily]) -> Result<(), Error> {
        let mut counts = BTreeMap::<String, i64>::new();
        for (field, count) in report.iter().filter_map(read_counter) {
            *counts.entry(field).or_default() += count;
        }
        if counts.is_empty() {
            return Ok(());
        }
        let (key, mut pipeline) = (key(this_second()), redis::pipe());
        for (field, count) in counts {
            pipeline.hincr(&key, field, count).ignore();
        }
        pipeline.expire(&key, 2 * SECONDS_SHOWN as i64).ignore();
        self.redis.pipeline(&pipeline).await
    }
}

#[tonic::async_trait]
impl MetricsService for Traffic {
    async fn stream_metrics(
        &self,
        reports: Request<Streaming<StreamMetricsMessage>>,
    ) -> Result<Response<StreamMetricsResponse>, Status> {
        let mut reports = reports.into_inner().take(REPORTS_A_STREAM);
        while let Some(Some(Ok(report))) = self.stopping.run_until_cancelled(reports.next()).await {
            self.add(&report.envoy_metrics).await?;
        }
        Ok(Response::new(StreamMetricsResponse {}))
    }
}

/// The field and the increase, from one of the counters that `mesh/envoy/sidecar.yaml` names.
fn read_counter(family: &MetricFamily) -> Option<(String, i64)> {
    let name = family.name();
    let service =
        Service::BREAKABLE.into_iter().find(|service| name.contains(service.contract()))?;
    let what = if name.ends_with(".failure") { "errors" } else { "calls" };
    let increase = family.metric.first()?.counter.as_ref()?.value() as i64;
    (increase > 0).then(|| (format!("{service}:{what}"), increase))
}

/// A hash from `SERVICE:calls` and `SERVICE:errors` to a count.
fn key(second: u64) -> String {
    format!("chaos:{{all}}:traffic:{second}")
}

fn this_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO).as_secs()
}
