//! An experiment's file. `docs/chaos.md` describes it.

use std::{collections::BTreeMap, fs, num::NonZeroU16, time::Duration};

use anyhow::{Context, ensure};
use serde::Deserialize;
use strum::Display;

use crate::{outages::Outage, verdict::Expectations};

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../experiments/", $name, ".toml")))),*]
    };
}

const BUILT_IN: [(&str, &str); 5] =
    files!["email-outage", "redemption-off", "redemption-error", "redemption-slow", "storm"];

/// Keeps a schedule's length in proportion to its run.
pub(crate) const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// The whole recording is kept in memory.
const MAX_DURATION: Duration = Duration::from_secs(24 * 3_600);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Experiment {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    #[serde(with = "humantime_serde")]
    pub duration: Duration,
    /// How many are in use at a time. The fewer, the more the clients race.
    pub(crate) members: NonZeroU16,
    pub(crate) clients: NonZeroU16,
    /// Between a client's calls.
    #[serde(with = "humantime_serde")]
    pub(crate) pause: Duration,
    #[serde(with = "humantime_serde")]
    pub(crate) deadline: Duration,
    /// Relative weights.
    pub(crate) mix: BTreeMap<Action, u16>,
    #[serde(rename = "fault")]
    pub(crate) faults: Vec<Fault>,
    #[serde(rename = "kill")]
    pub(crate) kills: Vec<Kill>,
    #[serde(rename = "outage")]
    pub(crate) outages: Vec<Outage>,
    pub(crate) expect: Expectations,
    pub stack: Stack,
}

/// What a client can do next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// A new member takes an old one's place.
    Enrol,
    Earn,
    Record,
    Spend,
    Return,
    Leave,
    Rejoin,
    Read,
    LookUp,
    /// Sends any client's earlier request again.
    Repeat,
    /// Sends a used id with another value.
    Conflict,
    /// An imported member replaces an old one.
    Import,
    /// Imports a leaving member whose grace period ends in a few seconds.
    ExpireMembership,
    Erase,
    /// Sends a backdated purchase whose points have expired. Needs `--fresh`.
    EarnExpired,
    SpendReward,
    /// Earns, spends the whole balance, returns the purchase and refunds the spend.
    SpendAndReturn,
    Refund,
    /// Sometimes concurrently with a second use or a refund of the same voucher.
    UseVoucher,
    /// Followed by an approval, a rejection or both, if the adjustment is pending.
    Adjust,
    /// Triggers the experiment's scenario.
    Publish,
    /// Calls InspectMember in a loop during a spend.
    Inspect,
    /// Toggles the return policy. Needs `--fresh`.
    ChangePolicy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub services: Vec<Service>,
    pub states: Vec<State>,
    #[serde(default = "all_calls")]
    pub percents: Vec<u8>,
    #[serde(default, with = "humantime_serde")]
    pub at: Duration,
    #[serde(default, with = "humantime_serde")]
    pub every: Option<Duration>,
    /// To the end of the run, if unset.
    #[serde(default, with = "humantime_serde")]
    pub lasts: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kill {
    pub processes: Vec<String>,
    #[serde(default, with = "humantime_serde")]
    pub at: Duration,
    #[serde(default, with = "humantime_serde")]
    pub every: Option<Duration>,
}

/// Those that the chaos service can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Service {
    Customer,
    Loyalty,
    Email,
    Redemption,
    Scenario,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Off,
    Slow,
    Error,
    LostReply,
}

/// The stack that an experiment is meant for.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stack {
    /// Of the loyalty service.
    pub replicas: u8,
    /// A configuration file.
    pub settings: toml::Table,
}

impl Experiment {
    pub fn built_in() -> impl Iterator<Item = anyhow::Result<Self>> {
        BUILT_IN.into_iter().map(|(name, text)| Self::parse(name, text))
    }

    /// `name` is that of a built-in one, or else a path.
    pub fn load(name: &str) -> anyhow::Result<Self> {
        if let Some((name, text)) = BUILT_IN.into_iter().find(|(known, _)| *known == name) {
            return Self::parse(name, text);
        }
        let text = fs::read_to_string(name).with_context(|| {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            format!("{name} is neither a file that can be read, nor one of {names}")
        })?;
        Self::parse(name, &text)
    }

    pub(crate) fn parse(name: &str, text: &str) -> anyhow::Result<Self> {
        let parsed = toml::from_str::<Self>(text).map_err(anyhow::Error::from);
        let checked = parsed.and_then(|experiment| experiment.validate().map(|()| experiment));
        let experiment = checked.with_context(|| format!("{name} is not a valid experiment"))?;
        Ok(Self { name: name.to_owned(), ..experiment })
    }

    /// Whether a fresh stack needs a proxy in front of each store, and a Redis replica.
    pub fn requires_store_proxies(&self) -> bool {
        self.outages.iter().any(Outage::requires_store_proxies)
    }

    pub(crate) fn has_action(&self, action: Action) -> bool {
        self.mix.get(&action).is_some_and(|weight| *weight > 0)
    }

    /// Call this again after changing the duration.
    pub fn validate(&self) -> anyhow::Result<()> {
        for (name, value) in [("duration", self.duration), ("deadline", self.deadline)] {
            ensure!(!value.is_zero() && value <= MAX_DURATION, "{name} must be from 1ms to 24h");
        }
        ensure!(self.pause < self.duration, "pause must be shorter than the duration");
        ensure!(self.mix.values().any(|weight| *weight > 0), "mix needs a weight above 0");
        ensure!((1..=9).contains(&self.stack.replicas), "stack.replicas must be from 1 to 9");
        for Fault { services, states, percents, .. } in &self.faults {
            ensure!(
                !services.is_empty() && !states.is_empty() && !percents.is_empty(),
                "a fault's services, states and percents must not be empty"
            );
            let is_share = |percent| (1..=100).contains(percent);
            ensure!(percents.iter().all(is_share), "a fault's percents must be from 1 to 100");
        }
        let has_victims = |kill: &Kill| !kill.processes.is_empty();
        ensure!(self.kills.iter().all(has_victims), "a kill's processes must not be empty");

        self.outages.iter().try_for_each(|outage| outage.validate(self.duration))?;

        let faults = self.faults.iter().map(|fault| (fault.at, fault.every));
        for (at, every) in faults.chain(self.kills.iter().map(|kill| (kill.at, kill.every))) {
            ensure!(
                at < self.duration,
                "at = {at:?} is not within the duration, {:?}",
                self.duration
            );
            ensure!(
                every.is_none_or(|every| every >= MIN_INTERVAL),
                "every must be at least 100ms"
            );
        }
        Ok(())
    }
}

impl Default for Experiment {
    fn default() -> Self {
        use Action::*;
        let writes = [(Enrol, 1), (Earn, 14), (Record, 20), (Spend, 14), (Return, 8)];
        let membership = [(Leave, 1), (Rejoin, 5)];
        let others = [(Read, 70), (LookUp, 30), (Repeat, 30), (Conflict, 7)];
        Self {
            name: String::new(),
            about: String::new(),
            duration: Duration::from_secs(30),
            members: const { NonZeroU16::new(4).unwrap() },
            clients: const { NonZeroU16::new(8).unwrap() },
            pause: Duration::from_millis(100),
            deadline: Duration::from_secs(30),
            mix: writes.into_iter().chain(membership).chain(others).collect(),
            faults: Vec::new(),
            kills: Vec::new(),
            outages: Vec::new(),
            expect: Expectations::new(),
            stack: Stack::default(),
        }
    }
}

impl Default for Stack {
    fn default() -> Self {
        Self { replicas: 1, settings: toml::Table::new() }
    }
}

fn all_calls() -> Vec<u8> {
    vec![100]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_followed_is_refused_with_the_cause() {
        let fault = |rest| format!("[[fault]]\nservices = ['email']\n{rest}");
        let cases = [
            ("client = 3".to_owned(), "unknown field `client`"),
            ("clients = 0".to_owned(), "nonzero"),
            ("duration = '0s'".to_owned(), "duration must be"),
            ("mix = { earn = 0 }".to_owned(), "mix needs a weight"),
            ("expect.points = { at_least = 1 }".to_owned(), "unknown variant `points`"),
            ("[[kill]]\nprocesses = []".to_owned(), "must not be empty"),
            (fault("states = ['broken']"), "expected one of `off`, `slow`"),
            (fault("states = ['off']\npercents = [0]"), "from 1 to 100"),
            (fault("states = ['off']\nevery = '0s'"), "at least 100ms"),
            (fault("states = ['off']\nat = '1h'"), "not within the duration"),
        ];
        for (text, expected) in cases {
            let said = format!("{:#}", Experiment::parse("mine", &text).err().unwrap());
            assert!(said.contains(expected), "{said}");
        }
    }
}
