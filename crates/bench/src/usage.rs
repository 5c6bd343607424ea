//! What a stack's processes use.

use std::{collections::BTreeMap, fs, time::Duration};

use anyhow::Context;
use http_body_util::BodyExt;
use tokio::time::sleep;

use crate::mesh::Mesh;

pub const GROUPS: [&str; 5] = ["Temporal", "Services", "Envoys", "Redis", "Bench"];
/// `/proc` counts in hundredths of a second.
const TICK_MS: f64 = 10.0;
const QUIET_FOR: Duration = Duration::from_millis(600);

/// A figure for each of [`GROUPS`].
pub type ByGroup = BTreeMap<&'static str, f64>;

impl Mesh {
    /// Since each process began. The baseline's worker and all callers are the bench.
    pub fn processor_ms(&self) -> anyhow::Result<ByGroup> {
        self.by_group(|pid| {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
            let user_and_system = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11);
            user_and_system.take(2).map(|ticks| Ok(ticks.parse::<f64>()? * TICK_MS)).sum()
        })
    }

    /// Proportional set size, in which processes divide the pages that they share.
    pub fn megabytes(&self) -> anyhow::Result<ByGroup> {
        self.by_group(|pid| {
            let sizes = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
            Ok(figure_after("Pss:", &sizes)? * 1_024.0 / 1e6)
        })
    }

    /// Waits until the work that the last calls left behind is done.
    pub async fn until_quiet(&self) -> anyhow::Result<()> {
        let total = || Ok::<f64, anyhow::Error>(self.processor_ms()?.values().sum());
        loop {
            let before = total()?;
            sleep(QUIET_FOR).await;
            if total()? - before < QUIET_FOR.as_millis() as f64 / 6.0 {
                return Ok(());
            }
        }
    }

    /// Each is one write of a workflow's state, and what Temporal's cost is usually counted in.
    pub async fn state_transitions(&self) -> anyhow::Result<f64> {
        let address = self.manifest()?.processes["temporal"].metrics.context("no metrics")?;
        let reply = self.http.get(format!("http://{address}/metrics").parse()?).await?;
        let metrics = String::from_utf8(reply.collect().await?.to_bytes().into())?;
        let counts =
            metrics.lines().filter(|line| line.starts_with("state_transition_count_count"));
        counts.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
    }

    /// What Redis has in memory, and what Temporal has on disk.
    pub fn stored_bytes(&self) -> anyhow::Result<[f64; 2]> {
        let address = self.manifest()?.processes["redis"].address;
        let mut redis = redis::Client::open(format!("redis://{address}"))?.get_connection()?;
        let memory: String = redis::cmd("INFO").arg("memory").query(&mut redis)?;
        let files = walkdir::WalkDir::new(self.directory.path().join("data")).into_iter().flatten();
        let database = files.filter(|file| file.file_name() == "temporal.db");
        let on_disk: u64 = database.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        Ok([figure_after("used_memory:", &memory)?, on_disk as f64])
    }

    fn by_group(&self, read: impl Fn(u32) -> anyhow::Result<f64>) -> anyhow::Result<ByGroup> {
        let mut sums = ByGroup::from([
            ("Bench", read(std::process::id())?),
            ("Services", read(self.up.id().context("`loyalty up` has ended")?)?),
        ]);
        for (name, process) in self.manifest()?.processes {
            let group = match name.as_str() {
                "temporal" => "Temporal",
                "redis" => "Redis",
                _ if process.service.is_some() => "Services",
                _ => "Envoys",
            };
            *sums.entry(group).or_default() += read(process.pid.context("a process is down")?)?;
        }
        Ok(sums)
    }
}

fn figure_after(label: &str, text: &str) -> anyhow::Result<f64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(label));
    Ok(rest.and_then(|rest| rest.split_whitespace().next()).context("no such figure")?.parse()?)
}
