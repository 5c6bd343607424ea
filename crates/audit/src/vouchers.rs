//! The ledger's spends against the redemption service's vouchers. Each follows the other by a moment.

use proto::{
    loyalty::{Redemption, RedemptionState},
    redemption::{Voucher, VoucherState},
};

use crate::{Finding, Kind, ledger::Ledger};

pub fn compare(id: &str, mut ledger: Ledger, vouchers: Vec<Voucher>) -> Vec<Finding> {
    let mut problems = Vec::new();
    for voucher in vouchers {
        // The repair that wrote a restoration has said that such spends are lost.
        let is_excused = voucher.reserved_at.map(|at| at.seconds) <= ledger.restored_at;
        let problem = match ledger.spends.remove(&voucher.redemption_id) {
            Some(spend) if spend.state() != RedemptionState::Pending => mismatch(&spend, &voucher),
            _ if is_excused => None,
            _ => Some("has a voucher, but has not completed in the ledger"),
        };
        problems.extend(problem.map(|problem| (voucher.redemption_id, problem)));
    }
    let unmet = ledger.spends.into_iter().filter(|(_, spend)| spend.voucher.is_some());
    problems.extend(unmet.map(|(spend, _)| (spend, "took points, but has no voucher")));
    problems.sort();

    let finding = |(spend, problem): (String, &str)| Finding {
        redemption_id: Some(spend.clone()),
        ..Finding::suspected(id, Kind::Voucher, format!("the spend {spend:?} {problem}"))
    };
    problems.into_iter().map(finding).collect()
}

fn mismatch(spend: &Redemption, voucher: &Voucher) -> Option<&'static str> {
    let Some(promised) = &spend.voucher else {
        return Some("gave its points back, but has a voucher");
    };
    let is_as_promised =
        (&promised.code, &promised.value, &promised.currency, spend.points, &spend.reward_id)
            == (
                &voucher.code,
                &voucher.value,
                &voucher.currency,
                voucher.points,
                &voucher.reward_id,
            );
    match (spend.state() == RedemptionState::Refunded, voucher.state() == VoucherState::Void) {
        _ if !is_as_promised => {
            Some("has a voucher with another code or value than the member was given")
        }
        (true, false) => Some("was refunded, but its voucher is not void"),
        (false, true) => Some("has a void voucher, but was not refunded"),
        _ => None,
    }
}
