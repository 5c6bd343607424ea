//! An experiment's `[[outage]]` tables: paused processes, cut links and Redis failovers.

use std::time::Duration;

use anyhow::ensure;
use serde::Deserialize;
use strum::Display;

use crate::{experiment::MIN_INTERVAL, recording::FaultKind};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Outage {
    /// The processes to pause, named as in `[[kill]]`.
    pause: Vec<String>,
    /// The stores to cut the services' link to.
    cut: Vec<Store>,
    failover: bool,
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    #[serde(with = "humantime_serde")]
    pub every: Option<Duration>,
    /// The duration of a pause or a cut. To the end of the run, if unset.
    #[serde(with = "humantime_serde")]
    pub lasts: Option<Duration>,
    /// Whether a run that cannot include this outage skips it, instead of being refused.
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Store {
    Redis,
    Temporal,
}

#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Target {
    #[strum(to_string = "pause of {0}")]
    Pause(String),
    #[strum(to_string = "cut link to {0}")]
    Cut(Store),
    #[strum(to_string = "failover of redis")]
    Failover,
}

impl Outage {
    pub fn list_targets(&self) -> Vec<Target> {
        let pauses = self.pause.iter().cloned().map(Target::Pause);
        let cuts = self.cut.iter().copied().map(Target::Cut);
        pauses.chain(cuts).chain(self.failover.then_some(Target::Failover)).collect()
    }

    pub fn requires_store_proxies(&self) -> bool {
        self.failover || !self.cut.is_empty()
    }

    pub fn validate(&self, run_duration: Duration) -> anyhow::Result<()> {
        let Self { at, every, lasts, .. } = *self;
        let has_duration = !self.pause.is_empty() || !self.cut.is_empty();
        ensure!(
            has_duration != self.failover,
            "an outage needs either `pause` or `cut`, or else `failover = true`"
        );
        ensure!(has_duration || lasts.is_none(), "`lasts` does not apply to a failover");
        ensure!(
            self.optional || at < run_duration,
            "an outage's at = {at:?} is not within the duration, {run_duration:?}"
        );
        if let Some(every) = every {
            ensure!(every >= MIN_INTERVAL, "an outage's `every` must be at least {MIN_INTERVAL:?}");
            ensure!(
                !has_duration || lasts.is_some_and(|lasts| lasts < every),
                "a repeated pause or cut needs a `lasts` that is shorter than every = {every:?}"
            );
        }
        Ok(())
    }
}

impl Target {
    pub fn get_kind(&self) -> FaultKind {
        match self {
            Self::Pause(_) => FaultKind::Pause,
            Self::Cut(_) => FaultKind::Cut,
            Self::Failover => FaultKind::Failover,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Experiment;

    #[test]
    fn an_invalid_outage_is_refused_with_the_cause() {
        for (table, expected) in [
            ("at = '1s'", "needs either"),
            ("failover = true\ncut = ['redis']", "needs either"),
            ("cut = ['kafka']", "expected `redis` or `temporal`"),
            ("failover = true\nlasts = '1s'", "does not apply"),
            ("failover = true\nat = '1h'", "not within the duration"),
            ("failover = true\nevery = '0s'", "at least 100ms"),
            ("pause = ['email']\nevery = '2s'\nlasts = '2s'", "shorter than every"),
        ] {
            let error = Experiment::parse("test", &format!("[[outage]]\n{table}")).err().unwrap();
            assert!(format!("{error:#}").contains(expected), "{error:#}");
        }
    }
}
