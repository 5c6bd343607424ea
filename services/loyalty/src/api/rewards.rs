//! The catalogue.

use loyalty_rules::{Currency, Prize};
use proto::{
    error::{about, invalid, status},
    input, loyalty as pb,
    paging::Page,
};
use tonic::Code;

use super::{Api, Call, Reply, errors, parse};
use crate::storage::Reward;

const MAX_REWARDS: usize = 10_000;
const MAX_STOCK: i64 = 1_000_000_000;

impl Api {
    pub(super) async fn put_reward(
        &self,
        request: pb::PutRewardRequest,
        call: &Call,
    ) -> Reply<pb::PutRewardResponse> {
        let reward = reward(request.reward.ok_or_else(|| invalid("reward", "is required"))?, call)?;
        let id = &reward.prize.id;
        if self.storage.reward_count().await? >= MAX_REWARDS
            && self.storage.reward(id).await?.is_none()
        {
            let message = format!("the catalogue has {MAX_REWARDS} rewards: delete one first");
            return Err(status(Code::FailedPrecondition, "CATALOGUE_FULL", message));
        }
        let currency = &call.programme().terms.currency;
        let mut version = call.programme().version;
        while !self.storage.put_reward(&reward, version).await? {
            let rules = self.storage.read_rules().await?;
            check_currency(&currency.code, &rules.current().terms.currency)?;
            version = rules.current().version;
        }
        let reward = self.storage.reward(id).await?.map(|reward| present(reward, currency));
        Ok(pb::PutRewardResponse { reward })
    }

    pub(super) async fn list_rewards(
        &self,
        request: pb::ListRewardsRequest,
        call: &Call,
    ) -> Reply<pb::ListRewardsResponse> {
        let currency = &call.programme().terms.currency;
        let page = Page::parse("rewards", request.page_size, &request.page_token)?;
        let (rewards, next_page_token) = self.storage.catalogue(&page).await?;
        Ok(pb::ListRewardsResponse {
            rewards: rewards.into_iter().map(|reward| present(reward, currency)).collect(),
            next_page_token,
        })
    }

    pub(super) async fn delete_reward(
        &self,
        request: pb::DeleteRewardRequest,
        _: &Call,
    ) -> Reply<pb::DeleteRewardResponse> {
        input::id("reward_id", &request.reward_id)?;
        let existed = self.storage.delete_reward(&request.reward_id).await?;
        existed.then_some(pb::DeleteRewardResponse {}).ok_or_else(errors::reward_not_found)
    }
}

fn reward(reward: pb::Reward, call: &Call) -> Reply<Reward> {
    let terms = &call.programme().terms;
    input::id("reward.id", &reward.id)?;
    input::required_line("reward.name", &reward.name, parse::NAME_MAX_BYTES)?;
    let points = parse::points("reward.points", reward.points, 1)?;
    let stock = reward
        .stock
        .map(|stock| parse::number("reward.stock", stock, 0..=MAX_STOCK))
        .transpose()?;

    let mut prize =
        Prize { id: reward.id, name: reward.name, minimum_tier: None, value: None, currency: None };
    if !reward.minimum_tier.is_empty() {
        prize.minimum_tier =
            Some(parse::tier("reward.minimum_tier", &reward.minimum_tier, terms)?.name.clone());
    }
    if !reward.currency.is_empty() {
        check_currency(&reward.currency, &terms.currency)?;
    }
    set_value(&mut prize, "reward.value", &reward.value, &terms.currency)?;
    Ok(Reward { prize, points, stock, taken: 0 })
}

/// Parses `text` as the value of `prize` in `currency`. Empty text removes the value.
pub fn set_value(prize: &mut Prize, field: &str, text: &str, currency: &Currency) -> Reply<()> {
    let value = (!text.is_empty()).then(|| parse::amount(field, text, currency.decimal_places));
    prize.value = value.transpose()?;
    prize.currency = prize.value.map(|_| currency.code.clone());
    Ok(())
}

fn check_currency(code: &str, expected: &Currency) -> Reply<()> {
    if code.eq_ignore_ascii_case(&expected.code) {
        return Ok(());
    }
    let problem = format!("must be the programme's currency, which is {}", expected.code);
    Err(about("reward.currency", Code::FailedPrecondition, "CURRENCY_MISMATCH", problem))
}

fn present(reward: Reward, programme_currency: &Currency) -> pb::Reward {
    pb::Reward {
        currency: reward.prize.currency.clone().unwrap_or_else(|| programme_currency.code.clone()),
        remaining: reward.remaining().map(i64::from),
        stock: reward.stock.map(i64::from),
        points: reward.points.0,
        id: reward.prize.id,
        name: reward.prize.name,
        minimum_tier: reward.prize.minimum_tier.unwrap_or_default(),
        value: reward.prize.value.map(|value| value.to_string()).unwrap_or_default(),
    }
}
