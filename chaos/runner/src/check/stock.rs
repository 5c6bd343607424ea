//! Checks each reward's stock against the vouchers of all members.

use std::collections::{BTreeMap, HashSet};

use super::{Invariant, Violation};
use crate::recording::{Answer, Call, Ending, History, Request, Reward, Rules, VoucherState};

/// The `member` of each violation is the reward's id.
pub fn check_stock(
    members: &BTreeMap<String, History>,
    rules: &Rules,
    remaining_stock: &BTreeMap<String, i64>,
) -> Vec<Violation> {
    let violations = rules.rewards.iter().flat_map(|reward| {
        let remaining = remaining_stock.get(&reward.id).copied();
        let problems =
            [check_remaining(members, reward, remaining), check_refusals(members, reward)];
        problems.into_iter().flatten().map(|what| Violation {
            invariant: Invariant::Stock,
            member: reward.id.clone(),
            what,
        })
    });
    violations.collect()
}

/// `None` also if a member has not settled, since its vouchers are then unknown.
fn check_remaining(
    members: &BTreeMap<String, History>,
    Reward { id, stock, .. }: &Reward,
    remaining: Option<i64>,
) -> Option<String> {
    let mut holders = Vec::new();
    for (member, history) in members {
        let Ending::Settled(end) = &history.end else { return None };
        let vouchers = end.vouchers.iter().filter(|voucher| {
            voucher.reward.as_ref() == Some(id) && voucher.state != VoucherState::Void
        });
        holders.extend(vouchers.map(|voucher| format!("{member}/{}", voucher.spend)));
    }
    let expected = stock - holders.len() as i64;
    (expected < 0 || remaining != Some(expected)).then(|| {
        format!("has a stock of {stock} and the vouchers {holders:?}, with {remaining:?} remaining")
    })
}

/// OUT_OF_STOCK requires at least `stock` other spends on the reward to have been sent.
fn check_refusals(
    members: &BTreeMap<String, History>,
    Reward { id, stock, .. }: &Reward,
) -> Option<String> {
    let is_for_reward = |call: &&Call| matches!(&call.request, Request::Spend { reward: Some(reward), .. } if reward == id);
    let calls: Vec<_> = members.values().flat_map(|it| &it.calls).filter(is_for_reward).collect();
    let refusals = calls.iter().filter(|call| {
        matches!(&call.answer, Answer::Refused { reason } | Answer::Compensated { reason, .. }
            if reason == "OUT_OF_STOCK")
    });
    let first_refusal = refusals.min_by_key(|call| call.ended)?;
    let earlier = calls.iter().filter(|call| call.began <= first_refusal.ended);
    let other_count =
        earlier.map(|call| call.request.id()).collect::<HashSet<_>>().len() as i64 - 1;
    (other_count < *stock).then(|| {
        let request = &first_refusal.request;
        format!("{request:?} was OUT_OF_STOCK after {other_count} spends on a stock of {stock}")
    })
}
