//! Reads the programme's rules, and changes them on a stack that was started for the run.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use proto::loyalty as pb;
use tonic::Status;

use crate::{
    gateway::Gateway,
    recording::{Rules, Tier},
};

const DAY: Duration = Duration::from_secs(24 * 3_600);
/// Longer than any run, so that only backdated purchases expire.
const EXPIRY_DAYS: i32 = 30;
/// The age of a backdated purchase. It must exceed `EXPIRY_DAYS`.
pub const EXPIRED_PURCHASE_AGE: Duration = DAY.saturating_mul(90);
/// Low, so that approved adjustments do not dominate the balances.
const APPROVAL_THRESHOLD: i64 = 150;
/// Exceeds the time that preparing and settling take.
const GRACE_MARGIN: Duration = Duration::from_secs(3_600);

impl Gateway {
    pub async fn get_programme(&self) -> Result<pb::Programme, Status> {
        let request = self.timed(pb::GetProgrammeRequest::default());
        Ok(self.loyalty().get_programme(request).await?.into_inner().programme.unwrap_or_default())
    }

    /// Enables expiry from before the backdated purchases, and lowers the approval threshold.
    pub async fn configure_programme(&self) -> Result<(), Status> {
        let programme = pb::Programme {
            expiry_days: EXPIRY_DAYS,
            approval_threshold: APPROVAL_THRESHOLD,
            ..Default::default()
        };
        let effective_from = SystemTime::now() - EXPIRED_PURCHASE_AGE - DAY;
        self.update_programme(programme, Some(effective_from)).await.map(drop)
    }

    /// Returns the version that has the policy. An unchanged policy creates no version.
    pub async fn set_return_policy(&self, stops_at_zero: bool) -> Result<i32, Status> {
        let mut programme = pb::Programme::default();
        programme.set_return_policy(match stops_at_zero {
            true => pb::ReturnPolicy::StopAtZero,
            false => pb::ReturnPolicy::GoNegative,
        });
        self.update_programme(programme, None).await
    }

    async fn update_programme(
        &self,
        programme: pb::Programme,
        effective_from: Option<SystemTime>,
    ) -> Result<i32, Status> {
        let request = self.timed(pb::UpdateProgrammeRequest {
            programme: Some(programme),
            effective_from: effective_from.map(Into::into),
            ..Default::default()
        });
        let reply = self.loyalty().update_programme(request).await?.into_inner();
        Ok(reply.programme.unwrap_or_default().version)
    }
}

/// Fails if the model does not cover `programme` for a run of `duration`.
pub fn parse_rules(programme: pb::Programme, duration: Duration) -> anyhow::Result<Rules> {
    let grace = programme.grace_period.and_then(|grace| Duration::try_from(grace).ok());
    for (is_present, feature) in [
        (!programme.promotions.is_empty(), "promotions"),
        (grace < Some(duration + GRACE_MARGIN), "a grace period that could end during the run"),
    ] {
        ensure!(
            !is_present,
            "the checker does not model {feature}, as this programme has: pass --fresh"
        );
    }
    let stops_at_zero = programme.return_policy() == pb::ReturnPolicy::StopAtZero;
    let tiers = programme.tiers.into_iter().map(|pb::Tier { name, threshold, multiplier }| {
        Ok(Tier { name, threshold, multiplier: multiplier.parse()? })
    });
    Ok(Rules {
        earn_rate: programme.earn_rate.parse()?,
        tiers: tiers.collect::<anyhow::Result<_>>()?,
        approval_threshold: programme.approval_threshold,
        version: programme.version,
        stops_at_zero,
        ..Rules::default()
    })
}
