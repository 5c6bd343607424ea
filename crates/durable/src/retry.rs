use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};

pub(crate) const LOCAL_ACTIVITY_TIMEOUT: Duration = Duration::from_millis(250);
/// Time for queues and restarts, on top of attempts that have been tuned past their overall limit.
const SLACK: Duration = Duration::from_secs(30);

/// All of an activity's timeouts and its retry policy, in one word. The crate's page has the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// For moving money.
    Financial,
    /// For a message that is soon stale.
    Notification,
    /// For a service nearby that answers at once.
    InternalService,
    /// For hours of work. The worker sends heartbeats, so its death is noticed within a minute.
    LongRunning,
    /// For a caller who is waiting.
    Interactive,
    /// For taking payment while something is held.
    Spend,
    /// For a fast path with a fallback: one short attempt, which an update can wait for.
    SingleAttempt,
    /// For what must arrive. It never ends, and even a refusal is retried.
    UntilHeard,
}

/// What is left of a preset.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    retry: Retry,
    used: Used,
    pub(crate) is_cancellable: bool,
}

/// How far a call had come when its run continued as new, which drops a pending activity.
#[derive(Clone, Copy, Debug, Default)]
pub struct Used {
    pub failed_attempts: u32,
    pub since_first_attempt: Duration,
    pub since_last_failure: Duration,
}

/// Changes to a preset's durations: a `[temporal.retry.<preset>]` section.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    #[serde(deserialize_with = "positive")]
    attempt_timeout: Option<Duration>,
    #[serde(deserialize_with = "positive")]
    first_backoff: Option<Duration>,
    #[serde(deserialize_with = "positive")]
    max_backoff: Option<Duration>,
}

/// The numbers behind a [`Budget`]. The backoff doubles, up to its maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Policy {
    pub attempt_timeout: Duration,
    first_backoff: Duration,
    pub heartbeat: Option<Duration>,
    /// The rest of a backoff that an earlier run began. Tuning never decides whether there is one,
    /// or it would change the timers that a replay expects.
    pub wait: Option<Duration>,
    pub max_backoff: Duration,
    /// `None` is without end.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    pub attempts: u32,
    pub overall: Duration,
}

impl Retry {
    /// What is left for the next run, or `None` if no attempt is.
    pub fn after(self, used: Used) -> Option<Budget> {
        let has_more =
            self.policy().limit.is_none_or(|limit| used.failed_attempts < limit.attempts);
        has_more.then_some(Budget { used, ..self.into() })
    }

    fn policy(self) -> Policy {
        const MINUTE: f64 = 60.0;
        const HOUR: f64 = 60.0 * MINUTE;
        // Attempts and their overall limit; an attempt's timeout; the first and longest backoff.
        let (limit, seconds) = match self {
            Self::Financial => (Some((5, 5.0 * MINUTE)), [50.0, 2.0, 30.0]),
            Self::Notification => (Some((3, 2.0 * MINUTE)), [30.0, 5.0, 5.0]),
            // The backoffs take 55.5 s of the minute.
            Self::InternalService => (Some((10, MINUTE)), [0.4, 0.5, 10.0]),
            Self::LongRunning => (Some((3, 24.0 * HOUR)), [7.9 * HOUR, 10.0, 5.0 * MINUTE]),
            Self::Interactive => (Some((4, 30.0)), [3.0, 0.25, 1.0]),
            Self::Spend => (Some((5, 95.0)), [10.0, 1.0, 30.0]),
            Self::SingleAttempt => (Some((1, 5.0)), [0.25, 1.0, 1.0]),
            Self::UntilHeard => (None, [10.0, 1.0, 10.0]),
        };
        let [attempt_timeout, first_backoff, max_backoff] = seconds.map(Duration::from_secs_f64);
        Policy {
            attempt_timeout,
            first_backoff,
            max_backoff,
            wait: None,
            heartbeat: (self == Self::LongRunning).then_some(Duration::from_secs(30)),
            limit: limit.map(|(attempts, overall)| Limit {
                attempts,
                overall: Duration::from_secs_f64(overall),
            }),
        }
    }
}

impl From<Retry> for Budget {
    fn from(retry: Retry) -> Self {
        Self { retry, used: Used::default(), is_cancellable: false }
    }
}

impl Budget {
    /// Cancelling the workflow ends the call, once no attempt is running.
    pub(crate) fn cancellable(self) -> Self {
        Self { is_cancellable: true, ..self }
    }

    pub(crate) fn policy(self, tunings: &BTreeMap<Retry, Tuning>) -> Policy {
        let (preset, tuning) =
            (self.retry.policy(), tunings.get(&self.retry).copied().unwrap_or_default());
        let whole = Policy {
            attempt_timeout: tuning.attempt_timeout.unwrap_or(preset.attempt_timeout),
            first_backoff: tuning.first_backoff.unwrap_or(preset.first_backoff),
            max_backoff: tuning.max_backoff.unwrap_or(preset.max_backoff),
            ..preset
        };
        let Used { failed_attempts, since_first_attempt, since_last_failure } = self.used;
        let is_owed =
            failed_attempts > 0 && preset.backoff_after(failed_attempts) > since_last_failure;
        let wait = is_owed.then(|| {
            whole
                .backoff_after(failed_attempts)
                .saturating_sub(since_last_failure)
                .max(Duration::from_millis(1))
        });
        let limit = preset.limit.map(|Limit { attempts, overall }| {
            let longest = whole.longest(attempts);
            let overall = if longest <= preset.longest(attempts) {
                overall
            } else {
                overall.max(longest + SLACK)
            };
            let overall = overall
                .saturating_sub(since_first_attempt + wait.unwrap_or_default())
                .max(Duration::from_secs(1));
            Limit { attempts: attempts - failed_attempts, overall }
        });
        Policy { first_backoff: whole.backoff_after(failed_attempts + 1), wait, limit, ..whole }
    }
}

impl Policy {
    /// The longest that `attempts` can take, with the backoffs between them.
    fn longest(&self, attempts: u32) -> Duration {
        self.attempt_timeout * attempts
            + (1..attempts).map(|attempt| self.backoff_after(attempt)).sum()
    }

    pub fn backoff_after(&self, attempt: u32) -> Duration {
        self.first_backoff.saturating_mul(2u32.saturating_pow(attempt - 1)).min(self.max_backoff)
    }
}

/// Temporal reads a zero as "no timeout".
fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    match humantime_serde::deserialize(deserializer)? {
        Duration::ZERO => Err(D::Error::custom("must be longer than zero")),
        duration => Ok(Some(duration)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spend_after(used: u32, seconds: u64) -> Option<Policy> {
        let [since_first_attempt, since_last_failure] = [seconds, 1].map(Duration::from_secs);
        Some(
            Retry::Spend
                .after(Used { failed_attempts: used, since_first_attempt, since_last_failure })?
                .policy(&BTreeMap::new()),
        )
    }

    #[test]
    fn attempts_that_are_tuned_longer_still_fit_their_limit() {
        let tuning = serde_json::from_str(r#"{"attempt_timeout": "1m"}"#).unwrap();
        let policy = Budget::from(Retry::Spend).policy(&[(Retry::Spend, tuning)].into());
        assert_eq!(policy.limit.unwrap().overall, Duration::from_secs(5 * 60 + 15) + SLACK);
    }

    #[test]
    fn a_resumed_call_gets_what_is_left() {
        let policy = spend_after(2, 21).unwrap();
        assert_eq!(policy.limit, Some(Limit { attempts: 3, overall: Duration::from_secs(73) }));
        assert_eq!(policy.wait, Some(Duration::from_secs(1)));
        assert_eq!(policy.first_backoff, Duration::from_secs(4));
        assert_eq!(spend_after(0, 9_000).unwrap().limit.unwrap().overall, Duration::from_secs(1));
        assert_eq!(spend_after(5, 15), None);
    }

    #[test]
    fn a_zero_cannot_turn_a_timeout_off() {
        let error = serde_json::from_str::<Tuning>(r#"{"attempt_timeout": "0s"}"#).unwrap_err();
        assert!(error.to_string().contains("longer than zero"));
    }
}
