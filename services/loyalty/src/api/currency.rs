//! The money values that a change of currency must restate.

use std::collections::BTreeMap;

use loyalty_rules::{Currency, Programme};
use proto::{
    error::{about, invalid},
    loyalty as pb,
    paging::Page,
};
use tonic::{Code, Status};

use super::{Api, Reply, rewards::set_value};
use crate::storage::{Reward, RewardUpdate};

const REWARD_VALUES_FIELD: &str = "programme.reward_values";
/// How many reward ids an error message lists.
const MAX_LISTED_IDS: usize = 10;

impl Api {
    /// Refuses a change from `old` to `new_currency` unless `updated_fields` has both rates. The
    /// default rates of a programme without members were never stated, so they need no restating.
    pub(super) async fn check_rates_restated(
        &self,
        old: &Programme,
        new_currency: &Currency,
        updated_fields: &[&str],
    ) -> Reply<()> {
        let missing_field =
            ["earn_rate", "point_value"].into_iter().find(|name| !updated_fields.contains(name));
        let Some(missing_field) = missing_field else { return Ok(()) };
        let defaults = Programme::default().terms;
        if (old.terms.earn_rate, old.terms.point_value)
            == (defaults.earn_rate, defaults.point_value)
            && self.storage.member_ids(&Page::following(None, 1)).await?.0.is_empty()
        {
            return Ok(());
        }
        let problem = format!(
            "is required, because the currency changes from {} to {}",
            old.terms.currency.code, new_currency.code
        );
        Err(build_missing_value_error(&format!("programme.{missing_field}"), problem))
    }

    /// Returns the whole catalogue with `values` applied. Every reward with a value needs an entry.
    pub(super) async fn restate_rewards(
        &self,
        values: &[pb::RewardValue],
        currency: &Currency,
    ) -> Reply<Vec<RewardUpdate>> {
        let mut indexes = BTreeMap::new();
        for (index, value) in values.iter().enumerate() {
            if indexes.insert(value.reward_id.as_str(), index).is_some() {
                return Err(invalid(&format_field(index, "reward_id"), "is listed twice"));
            }
        }
        let mut updates = self.storage.read_rewards_for_update().await?;
        let mut missing_ids = Vec::new();
        for RewardUpdate { reward: Reward { prize, .. }, .. } in &mut updates {
            match indexes.remove(prize.id.as_str()) {
                Some(index) => {
                    set_value(prize, &format_field(index, "value"), &values[index].value, currency)?
                }
                None if prize.value.is_some() => missing_ids.push(prize.id.clone()),
                None => {}
            }
        }
        if let Some(index) = indexes.into_values().min() {
            return Err(invalid(&format_field(index, "reward_id"), "is not the id of a reward"));
        }
        if !missing_ids.is_empty() {
            missing_ids.sort_unstable();
            let missing_count = missing_ids.len();
            missing_ids.truncate(MAX_LISTED_IDS);
            let problem = format!(
                "needs a value in {} for each reward that has a value; {missing_count} missing: {}",
                currency.code,
                missing_ids.join(", ")
            );
            return Err(build_missing_value_error(REWARD_VALUES_FIELD, problem));
        }
        Ok(updates)
    }

    /// For an update that keeps `currency`. It may be a repeat, so `values` may equal the stored ones.
    pub(super) async fn check_reward_values_unchanged(
        &self,
        values: &[pb::RewardValue],
        currency: &Currency,
    ) -> Reply<()> {
        if values.is_empty() {
            return Ok(());
        }
        let rewards = self.storage.all_rewards().await?;
        let prizes: BTreeMap<_, _> = rewards.iter().map(|it| (&it.prize.id, &it.prize)).collect();
        for (index, pb::RewardValue { reward_id, value }) in values.iter().enumerate() {
            let Some(&stored) = prizes.get(reward_id) else { continue };
            let (field, mut restated) = (format_field(index, "value"), stored.clone());
            set_value(&mut restated, &field, value, currency)?;
            if restated.value != stored.value {
                return Err(invalid(&field, "can change only with the currency: use PutReward"));
            }
        }
        Ok(())
    }
}

fn format_field(index: usize, name: &str) -> String {
    format!("{REWARD_VALUES_FIELD}[{index}].{name}")
}

fn build_missing_value_error(field: &str, problem: String) -> Status {
    about(field, Code::FailedPrecondition, "CURRENCY_VALUES_REQUIRED", problem)
}
