//! Creates the rewards and the scenario that the experiment's actions need, and deletes them again.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use anyhow::bail;
use proto::{
    access::{GetCallerRequest, access_service_client::AccessServiceClient},
    loyalty as pb,
};
use tokio::time::{Instant, sleep};
use tonic::{Code, Status};

use crate::{
    experiment::{Action, Experiment},
    gateway::Gateway,
    programme::parse_rules,
    recorder::{RETRY_PAUSE, Recorder},
    recording::{AWARD_POINTS, MAX_EVENTS_PER_MEMBER, Reward, Rules},
};

const ID_PREFIX: &str = "chaos-";
const RETRY_TIMEOUT: Duration = Duration::from_secs(120);
/// The clients move to a new reward at this interval, so that they compete for stock throughout.
const REWARD_INTERVAL: Duration = Duration::from_secs(20);
const MAX_REWARD_COUNT: u64 = 100;
const REWARD_POINTS: i64 = 40;
const REWARD_STOCK: i64 = 2;

pub struct Fixtures {
    gateway: Gateway,
    /// Separates this run's members, rewards and scenario from those of any other run.
    pub prefix: String,
    /// Each is added before the call that creates it, which may take effect without a reply.
    created: RefCell<Vec<Fixture>>,
}

enum Fixture {
    Reward(String),
    Scenario(String),
}

pub struct Setup {
    pub rules: Rules,
    /// The experiment's mix without the actions that the stack does not allow.
    pub mix: BTreeMap<Action, u16>,
}

impl Fixtures {
    pub fn new(gateway: Gateway) -> Self {
        let prefix = format!("{ID_PREFIX}{:08x}", rand::random::<u32>());
        Self { gateway, prefix, created: RefCell::default() }
    }

    /// Changes the programme only if `is_fresh`.
    pub async fn create(
        &self,
        experiment: &Experiment,
        is_fresh: bool,
        recorder: &Recorder,
    ) -> anyhow::Result<Setup> {
        let gateway = &self.gateway;
        let has_action = |action| experiment.has_action(action);
        if is_fresh && (has_action(Action::EarnExpired) || has_action(Action::Adjust)) {
            call_with_retry("update the programme", || gateway.configure_programme()).await?;
        }
        let programme = call_with_retry("read the programme", || gateway.get_programme()).await?;
        let mut rules = parse_rules(programme, experiment.duration)?;
        rules.is_mutable = is_fresh;
        let active = call_with_retry("list scenarios", || gateway.list_active_scenarios()).await?;
        rules.has_other_scenarios = active.iter().any(|id| !id.starts_with(ID_PREFIX));
        let is_authenticated =
            call_with_retry("get the caller", || self.is_authenticated()).await?;

        let awards_need_approval =
            AWARD_POINTS * MAX_EVENTS_PER_MEMBER as i64 > rules.approval_threshold;

        let mut mix = experiment.mix.clone();
        for (action, is_skipped, cause) in [
            (Action::EarnExpired, !is_fresh, "it changes the programme, which needs --fresh"),
            (Action::ChangePolicy, !is_fresh, "it changes the programme, which needs --fresh"),
            (Action::Adjust, is_authenticated, "one key cannot approve its own adjustments"),
            (Action::Publish, rules.has_other_scenarios, "the stack has active scenarios"),
            (Action::Publish, awards_need_approval, "its awards could exceed approval_threshold"),
        ] {
            if is_skipped && has_action(action) {
                mix.remove(&action);
                recorder.show(format_args!("skipping {action}: {cause}"));
            }
        }

        if has_action(Action::SpendReward) {
            let reward_count = experiment.duration.as_secs() / REWARD_INTERVAL.as_secs();
            for number in 1..=reward_count.clamp(1, MAX_REWARD_COUNT) {
                rules.rewards.push(self.create_reward(number).await?);
            }
        }
        if has_action(Action::Publish) && mix.contains_key(&Action::Publish) {
            let id = &self.prefix;
            self.created.borrow_mut().push(Fixture::Scenario(id.clone()));
            call_with_retry(&format!("create scenario {id}"), || gateway.create_scenario(id))
                .await?;
            rules.scenario_id = Some(id.clone());
        }
        Ok(Setup { rules, mix })
    }

    pub async fn delete(&self) -> anyhow::Result<()> {
        let gateway = &self.gateway;
        // The scenario first, since it is active.
        for fixture in self.created.take().iter().rev() {
            let delete_fixture = || async move {
                let deleted = match fixture {
                    Fixture::Scenario(id) => gateway.delete_scenario(id).await,
                    Fixture::Reward(id) => {
                        let request = pb::DeleteRewardRequest { reward_id: id.clone() };
                        gateway.loyalty().delete_reward(gateway.timed(request)).await.map(drop)
                    }
                };
                match deleted {
                    Err(status) if status.code() == Code::NotFound => Ok(()),
                    deleted => deleted,
                }
            };
            let operation = format!("delete the scenario and rewards named {}*", self.prefix);
            call_with_retry(&operation, delete_fixture).await?;
        }
        Ok(())
    }

    async fn create_reward(&self, number: u64) -> anyhow::Result<Reward> {
        let id = format!("{}-reward-{number}", self.prefix);
        self.created.borrow_mut().push(Fixture::Reward(id.clone()));
        let reward = pb::Reward {
            id: id.clone(),
            name: "Chaos experiment".into(),
            points: REWARD_POINTS,
            stock: Some(REWARD_STOCK),
            ..Default::default()
        };
        let put_reward = || async {
            let request = self.gateway.timed(pb::PutRewardRequest { reward: Some(reward.clone()) });
            self.gateway.loyalty().put_reward(request).await
        };
        call_with_retry(&format!("create reward {id}"), put_reward).await?;
        Ok(Reward { id, points: REWARD_POINTS, stock: REWARD_STOCK })
    }

    async fn is_authenticated(&self) -> Result<bool, Status> {
        let mut access = AccessServiceClient::new(self.gateway.connection.clone());
        let reply = access.get_caller(self.gateway.timed(GetCallerRequest {})).await?;
        Ok(!reply.into_inner().caller.is_empty())
    }
}

/// Retries `call` for up to `RETRY_TIMEOUT`. `operation` completes "cannot …" in the error.
async fn call_with_retry<T, F: Future<Output = Result<T, Status>>>(
    operation: &str,
    call: impl Fn() -> F,
) -> anyhow::Result<T> {
    let deadline = Instant::now() + RETRY_TIMEOUT;
    loop {
        let status = match call().await {
            Ok(value) => return Ok(value),
            Err(status) => status,
        };
        let is_permanent = matches!(
            status.code(),
            Code::InvalidArgument | Code::Unauthenticated | Code::PermissionDenied
        );
        if is_permanent || Instant::now() >= deadline {
            bail!("cannot {operation}: {}", status.message());
        }
        sleep(RETRY_PAUSE).await;
    }
}
