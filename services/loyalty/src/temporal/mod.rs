//! The workflows as Temporal sees them: their names and their SDK shells.

mod calls;
mod history;

use std::sync::Arc;

use durable::{Checked, Decision, Engine, Failure, Gate, Registry, Worker};
use loyalty_rules::{Balance, CustomerId, Entry, Kind, Member, Snapshot};
use temporalio_common::UpdateDefinition;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

pub use self::calls::Workflows;
use crate::{
    activities::Activities,
    storage::{Parcel, Receipt},
    workflows::{
        approval::{self, OpenGates, Pending, QueueVerdict},
        audit::{self, AuditMembers, Summary},
        customer_check::{self, FindCustomers},
        delivery::{self, CancelRewards, ConfirmRewards, SendEmails, VoidRewards},
        member::{self, Delivery, MemberState, QueueTick, Reply, StoreRecords},
        spend::{ReadFailedAttempts, ReserveReward},
    },
};

pub const TASK_QUEUE: &str = "loyalty";

const USE_THE_API: &str = "updates take numbered commands from the member's inbox, and cannot be sent by \
    hand: call loyaltymesh.loyalty.v1.LoyaltyService through the gateway instead";

type Validation = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type Update = Result<Reply, Box<dyn std::error::Error + Send + Sync>>;

pub fn start_worker(engine: &Engine, activities: Activities) -> Worker {
    let activities = Arc::new(activities);
    Worker::start(engine, move |registry| {
        register_workflows(registry)
            .activity::<StoreRecords>(&activities)
            .activity::<QueueTick>(&activities)
            .activity::<ReserveReward>(&activities)
            .activity::<ReadFailedAttempts>(&activities)
            .activity::<ConfirmRewards>(&activities)
            .activity::<CancelRewards>(&activities)
            .activity::<VoidRewards>(&activities)
            .activity::<OpenGates>(&activities)
            .activity::<QueueVerdict>(&activities)
            .activity::<AuditMembers>(&activities)
            .activity::<SendEmails>(&activities)
            .activity::<FindCustomers>(&activities);
    })
}

fn register_workflows(registry: &mut Registry) -> &mut Registry {
    registry
        .workflow::<MemberState>()
        .workflow::<DeliveryWorkflow>()
        .workflow::<ApprovalWorkflow>()
        .workflow::<AuditWorkflow>()
        .workflow::<CustomerCheckWorkflow>()
}

fn validate(delivery: &Checked<Delivery>) -> Validation {
    match &delivery.0 {
        Some(delivery) if !delivery.batch.commands.is_empty() => Ok(()),
        _ => Err(USE_THE_API.into()),
    }
}

async fn deliver(context: &WorkflowContext<MemberState>, delivery: Checked<Delivery>) -> Update {
    Ok(member::deliver(context, delivery.0.ok_or(USE_THE_API)?).await)
}

/// Whichever update takes commands of this kind. With a type for each, the client is compiled for each.
struct UpdateOf(Kind);

/// The updates differ only in name, so that a history reads as the member's life. All are `async`:
/// the SDK lets a synchronous handler overtake an asynchronous one.
macro_rules! member_workflow {
    ($($kind:ident => $update:ident, $validator:ident: $name:literal;)*) => {
        impl UpdateDefinition for UpdateOf {
            type Workflow = member_state::Run;
            type Input = Checked<Delivery>;
            type Output = Reply;

            fn name(&self) -> &str {
                match self.0 {
                    $(Kind::$kind => $name,)*
                }
            }
        }

        #[workflow_methods]
        impl MemberState {
            #[init]
            fn init(_: &WorkflowContextView, state: MemberState) -> Self {
                state
            }

            #[run(name = "member")]
            pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
                let next = member::run(context).await;
                match context.continue_as_new(next, Default::default())? {}
            }

            #[query(name = "getBalance")]
            pub fn get_balance(&self, _: &WorkflowContextView) -> Balance {
                self.account.member().balance()
            }

            #[query(name = "getCustomerStatus")]
            pub fn get_customer_status(&self, _: &WorkflowContextView) -> Member {
                self.account.member().clone()
            }

            #[query(name = "getSnapshot")]
            pub fn get_snapshot(&self, _: &WorkflowContextView) -> Snapshot {
                self.account.snapshot()
            }

            #[query(name = "getTransactions")]
            pub fn get_transactions(&self, _: &WorkflowContextView) -> Vec<Entry> {
                self.account.recent_entries()
            }

            $(
                #[update(name = $name)]
                pub async fn $update(context: &mut WorkflowContext<Self>, delivery: Checked<Delivery>) -> Result<Reply, Box<dyn std::error::Error + Send + Sync>> {
                    deliver(context, delivery).await
                }

                #[update_validator($update)]
                fn $validator(&self, _: &WorkflowContextView, delivery: &Checked<Delivery>) -> Validation {
                    validate(delivery)
                }
            )*
        }
    };
}

member_workflow! {
    Enroll => enroll, validate_enroll: "enroll";
    Import => import_member, validate_import_member: "importMember";
    Earn => earn_points, validate_earn_points: "earnPoints";
    Return => return_purchase, validate_return_purchase: "returnPurchase";
    Spend => spend_points, validate_spend_points: "spendPoints";
    Refund => refund_redemption, validate_refund_redemption: "refundRedemption";
    EndRefund => end_refund, validate_end_refund: "endRefund";
    Adjust => adjust_points, validate_adjust_points: "adjustPoints";
    Decide => decide_adjustment, validate_decide_adjustment: "decideAdjustment";
    Leave => leave_program, validate_leave_program: "leaveProgram";
    Rejoin => rejoin_program, validate_rejoin_program: "rejoinProgram";
    Erase => erase_member, validate_erase_member: "eraseMember";
    Tick => tick, validate_tick: "tick";
}

#[workflow]
#[derive(Default)]
struct DeliveryWorkflow;

#[workflow_methods]
impl DeliveryWorkflow {
    #[run(name = "delivery")]
    async fn run(context: &mut WorkflowContext<Self>, parcel: Parcel) -> WorkflowResult<Receipt> {
        delivery::run(context, parcel.jobs, parcel.uses_local_activity).await?;
        Ok(parcel.receipt)
    }
}

#[workflow]
#[derive(Default)]
pub struct ApprovalWorkflow {
    gate: Gate,
}

#[workflow_methods]
impl ApprovalWorkflow {
    #[run(name = "approval")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        adjustment: Pending,
    ) -> WorkflowResult<()> {
        Ok(approval::run(context, adjustment).await?)
    }

    #[signal]
    pub fn decide(&mut self, _: &mut SyncWorkflowContext<Self>, decision: Decision) {
        self.gate.record(decision);
    }
}

impl AsRef<Gate> for ApprovalWorkflow {
    fn as_ref(&self) -> &Gate {
        &self.gate
    }
}

impl AsMut<Gate> for ApprovalWorkflow {
    fn as_mut(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

#[workflow]
#[derive(Default)]
struct AuditWorkflow;

#[workflow_methods]
impl AuditWorkflow {
    #[run(name = "audit")]
    async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<Summary> {
        Ok(audit::run(context).await?)
    }
}

#[workflow]
#[derive(Default)]
struct CustomerCheckWorkflow;

#[workflow_methods]
impl CustomerCheckWorkflow {
    #[run(name = "customerCheck")]
    async fn run(
        context: &mut WorkflowContext<Self>,
        ids: Vec<CustomerId>,
    ) -> WorkflowResult<Result<Vec<CustomerId>, Failure>> {
        Ok(customer_check::run(context, ids).await)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const HISTORIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/histories");

    async fn replay(history: &str) -> anyhow::Result<()> {
        durable::testing::replay(|registry| _ = register_workflows(registry), history.as_bytes())
            .await
    }

    /// If this fails, the change would break running members. Put it behind a `durable::Change`.
    #[tokio::test]
    async fn recorded_histories_replay() {
        let files = fs::read_dir(HISTORIES).unwrap().map(|file| file.unwrap().path());
        let histories: Vec<_> =
            files.filter(|file| file.extension().is_some_and(|ending| ending == "json")).collect();
        assert!(histories.len() >= 5);
        for history in histories {
            let replayed = replay(&fs::read_to_string(&history).unwrap()).await;
            assert!(replayed.is_ok(), "{}: {replayed:?}", history.display());
        }
    }

    #[tokio::test]
    async fn a_history_that_the_code_would_not_have_written_does_not_replay() {
        let history = fs::read_to_string(format!("{HISTORIES}/member-run-1.json")).unwrap();
        let error = replay(&history.replace("storeRecords", "otherActivity")).await.unwrap_err();
        assert!(format!("{error:?}").contains("otherActivity"), "{error:?}");
    }
}
