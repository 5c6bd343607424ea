//! Carries a parcel of outbox jobs to the other services, however long that takes.

use durable::{Activity, Failure, Flow, Retry};
use jiff::Timestamp;
use loyalty_rules::{Balance, CustomerId, Notice, RequestId, Voucher};
use serde::{Deserialize, Serialize};

use super::approval::OpenGates;

/// Something that a stored record obliges us to do. Each is safe to repeat.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Confirm(Confirmation),
    Cancel(Spend),
    Void(Confirmation),
    Gate { customer_id: CustomerId, adjustment_id: RequestId },
    Email(Letter),
}

impl Job {
    pub fn get_customer_id(&self) -> &CustomerId {
        match self {
            Self::Confirm(Confirmation { spend, .. })
            | Self::Void(Confirmation { spend, .. })
            | Self::Cancel(spend) => &spend.customer_id,
            Self::Gate { customer_id, .. } | Self::Email(Letter { customer_id, .. }) => customer_id,
        }
    }

    /// Returns the voucher, if the job contains one.
    pub fn voucher_mut(&mut self) -> Option<&mut Voucher> {
        match self {
            Self::Confirm(job) | Self::Void(job) => Some(&mut job.voucher),
            Self::Email(job) => job.voucher_mut(),
            Self::Cancel(_) | Self::Gate { .. } => None,
        }
    }
}

/// A job, and the `traceparent` of the request that led to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Traced<J> {
    #[serde(flatten)]
    pub job: J,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    pub customer_id: CustomerId,
    pub redemption_id: RequestId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Confirmation {
    pub spend: Spend,
    pub voucher: Voucher,
}

/// An email without its recipient's name and address, which must stay out of workflow histories.
#[derive(Clone, Serialize, Deserialize)]
pub struct Letter {
    pub idempotency_key: String,
    pub customer_id: CustomerId,
    pub notice: Notice,
    pub caused_at: Timestamp,
    pub balance: Balance,
}

impl Letter {
    /// Returns the voucher, if the email contains one.
    pub fn voucher_mut(&mut self) -> Option<&mut Voucher> {
        if let Notice::SpendCompleted(voucher) = &mut self.notice { Some(voucher) } else { None }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ConfirmRewards(pub Vec<Traced<Confirmation>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct CancelRewards(pub Vec<Traced<Spend>>);

/// Voids vouchers, and tells each member whether it was in time.
#[derive(Clone, Serialize, Deserialize)]
pub struct VoidRewards(pub Vec<Traced<Confirmation>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct SendEmails(pub Vec<Traced<Letter>>);

durable::activities! {
    ConfirmRewards = "confirmRewards" -> ();
    CancelRewards = "cancelRewards" -> ();
    VoidRewards = "voidRewards" -> ();
    SendEmails = "sendEmails" -> ();
}

/// Runs one activity for each kind of job. `uses_local_activity` is set only in inputs of format 2.
pub async fn run(
    flow: &impl Flow,
    jobs: Vec<Traced<Job>>,
    uses_local_activity: bool,
) -> Result<(), Failure> {
    let (mut confirmations, mut cancellations, mut voids, mut letters) =
        (vec![], vec![], vec![], vec![]);
    let mut gates = Vec::new();
    for Traced { job, trace } in jobs {
        match job {
            Job::Confirm(job) => confirmations.push(Traced { job, trace }),
            Job::Cancel(job) => cancellations.push(Traced { job, trace }),
            Job::Void(job) => voids.push(Traced { job, trace }),
            Job::Gate { customer_id, adjustment_id } => gates.push((customer_id, adjustment_id)),
            Job::Email(job) => letters.push(Traced { job, trace }),
        }
    }
    deliver(flow, uses_local_activity, confirmations, ConfirmRewards).await?;
    deliver(flow, uses_local_activity, cancellations, CancelRewards).await?;
    deliver(flow, uses_local_activity, voids, VoidRewards).await?;
    deliver(flow, uses_local_activity, gates, OpenGates).await?;
    deliver(flow, uses_local_activity, letters, SendEmails).await
}

async fn deliver<J, A: Activity<Output = ()> + Clone>(
    flow: &impl Flow,
    uses_local_activity: bool,
    jobs: Vec<J>,
    activity: fn(Vec<J>) -> A,
) -> Result<(), Failure> {
    if jobs.is_empty() {
        return Ok(());
    }
    let activity = activity(jobs);
    if uses_local_activity && flow.execute_local_activity(activity.clone()).await.is_ok() {
        return Ok(());
    }
    flow.call(activity, Retry::UntilHeard).await
}
