use durable::{Attempt, Failure, Handler};
use jiff::Timestamp;
use loyalty_rules::{Action, Refusal, Voucher};
use proto::{redemption as pb, time};

use super::{Activities, outbox::JobError, traced};
use crate::{
    storage::{FailedAttempt, Urgency},
    workflows::{
        delivery::{CancelRewards, ConfirmRewards, Confirmation, Job, Spend, VoidRewards},
        spend::{OUT_OF_STOCK, ReadFailedAttempts, ReserveReward},
    },
};

impl Handler<ReserveReward> for Activities {
    async fn run(&self, activity: ReserveReward, attempt: Attempt) -> Result<Voucher, Failure> {
        let reserve = self.reserve(activity.clone(), &attempt);
        let ReserveReward { customer_id, redemption_id, hold, is_first_attempt } = activity;
        let reserved = traced::within::<ReserveReward, _, _>(hold.trace.as_deref(), reserve).await;
        if let Err(failure) = &reserved {
            let (was_quick, error) = (is_first_attempt, failure.to_string());
            let failed = FailedAttempt { at: Timestamp::now(), was_quick, error };
            // The attempt's time may be up. Without the note, the preset's overall limit still ends the spend.
            let storage = self.storage.clone();
            tokio::spawn(async move {
                storage.note_failed_attempt(&customer_id, &redemption_id, &failed).await
            });
        }
        reserved
    }
}

impl Handler<ReadFailedAttempts> for Activities {
    async fn run(
        &self,
        ReadFailedAttempts(id, spend): ReadFailedAttempts,
        _: Attempt,
    ) -> Result<Vec<Timestamp>, Failure> {
        let failed = self.storage.failed_attempts(&id, &spend).await.map_err(Failure::retryable)?;
        Ok(failed.iter().filter(|attempt| !attempt.was_quick).map(|attempt| attempt.at).collect())
    }
}

impl Handler<ConfirmRewards> for Activities {
    async fn run(&self, activity: ConfirmRewards, attempt: Attempt) -> Result<(), Failure> {
        let send = |jobs| self.confirm(jobs, &attempt);
        self.deliver_jobs::<ConfirmRewards, _, _>(activity.0, Job::Confirm, &attempt, send).await
    }
}

impl Handler<CancelRewards> for Activities {
    async fn run(&self, activity: CancelRewards, attempt: Attempt) -> Result<(), Failure> {
        let send = |jobs| self.cancel(jobs, &attempt);
        self.deliver_jobs::<CancelRewards, _, _>(activity.0, Job::Cancel, &attempt, send).await
    }
}

impl Handler<VoidRewards> for Activities {
    async fn run(&self, activity: VoidRewards, attempt: Attempt) -> Result<(), Failure> {
        let send = |jobs| self.void(jobs, &attempt);
        self.deliver_jobs::<VoidRewards, _, _>(activity.0, Job::Void, &attempt, send).await
    }
}

impl Activities {
    async fn reserve(
        &self,
        activity: ReserveReward,
        attempt: &Attempt,
    ) -> Result<Voucher, Failure> {
        let ReserveReward { customer_id, redemption_id, hold, .. } = activity;
        let spend = Spend { customer_id, redemption_id };
        if let Some(prize) = &hold.prize
            && !self.storage.take_stock(&spend, &prize.id).await.map_err(Failure::retryable)?
        {
            return Err(Failure::business(OUT_OF_STOCK, Refusal::OutOfStock));
        }
        let (points, prize) = (hold.payment.points, hold.prize);
        let (reward_id, reward_name) = prize.clone().map(|it| (it.id, it.name)).unwrap_or_default();
        let request = attempt.request(pb::ReserveRequest {
            customer_id: spend.customer_id.0,
            redemption_id: spend.redemption_id.0,
            points: points.0,
            value: hold.worth.value.to_string(),
            currency: hold.worth.currency.clone(),
            reward_id,
            reward_name,
        });
        let reserved = self.redemption.clone().reserve(request).await?.into_inner().voucher;
        let reserved = reserved.ok_or_else(|| Failure::retryable("the reply has no voucher"))?;
        let reserved_at = time::decode("reserved_at", reserved.reserved_at.unwrap_or_default())?;
        let mut voucher =
            Voucher { code: reserved.code, points, worth: hold.worth, reserved_at, prize };
        self.storage.encrypt_codes(vec![&mut voucher]).await.map_err(Failure::retryable)?;
        Ok(voucher)
    }

    async fn confirm(&self, jobs: Vec<Confirmation>, attempt: &Attempt) -> Result<(), JobError> {
        let vouchers = self.decrypt_vouchers(jobs).await?;
        let request = attempt.request(pb::ConfirmRequest { vouchers });
        self.redemption.clone().confirm(request).await?;
        Ok(())
    }

    async fn cancel(&self, jobs: Vec<Spend>, attempt: &Attempt) -> Result<(), JobError> {
        self.storage.release_stock(&jobs).await?;
        let redemptions = jobs.into_iter().map(key);
        let request = attempt.request(pb::CancelRequest { redemptions: redemptions.collect() });
        self.redemption.clone().cancel(request).await?;
        Ok(())
    }

    async fn void(&self, jobs: Vec<Confirmation>, attempt: &Attempt) -> Result<(), JobError> {
        let spends: Vec<_> = jobs.iter().map(|job| job.spend.clone()).collect();
        let request = pb::VoidRequest { vouchers: self.decrypt_vouchers(jobs).await? };
        let used = self.redemption.clone().void(attempt.request(request)).await?.into_inner().used;

        let (mut voided, mut answers) = (Vec::new(), Vec::new());
        for spend in spends {
            let is_void = !used.contains(&key(spend.clone()));
            let answer = Action::EndRefund { voided: is_void };
            answers.push((
                spend.customer_id.clone(),
                self.own(spend.redemption_id.clone(), answer).await?,
            ));
            voided.extend(is_void.then_some(spend));
        }
        self.storage.release_stock(&voided).await?;
        Ok(self.queue(answers, Urgency::Now).await?)
    }

    async fn decrypt_vouchers(
        &self,
        mut jobs: Vec<Confirmation>,
    ) -> Result<Vec<pb::Voucher>, store::Error> {
        let vouchers = jobs.iter_mut().map(|job| &mut job.voucher).collect();
        self.storage.decrypt_codes(vouchers).await?;
        Ok(jobs.into_iter().map(voucher).collect())
    }
}

fn key(spend: Spend) -> pb::RedemptionKey {
    pb::RedemptionKey { customer_id: spend.customer_id.0, redemption_id: spend.redemption_id.0 }
}

fn voucher(Confirmation { spend, voucher }: Confirmation) -> pb::Voucher {
    let (reward_id, reward_name) = voucher.prize.map(|it| (it.id, it.name)).unwrap_or_default();
    pb::Voucher {
        customer_id: spend.customer_id.0,
        redemption_id: spend.redemption_id.0,
        code: voucher.code,
        points: voucher.points.0,
        value: voucher.worth.value.to_string(),
        currency: voucher.worth.currency,
        reserved_at: Some(time::encode(voucher.reserved_at)),
        reward_id,
        reward_name,
        ..Default::default()
    }
}
