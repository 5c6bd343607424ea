//! A loan: reserve the funds, check for fraud, wait for a person, pay out, and set up repayment.

use std::{sync::Arc, time::Duration};

use durable::{
    Activity, Approval, Attempt, Change, ChangeSet, Decision, Failure, Flow, Gate, Handler,
    Registry, Retry, Saga, Verdict,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowResult};

/// Loans that were under way when this was added go on without it.
pub const FRAUD_CHECK: Change = Change::new("fraud-check");
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(48 * 3_600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Application {
    pub id: String,
    /// Who may not approve it.
    pub officer: String,
}

pub async fn disburse(
    flow: &impl Flow<State = Loan>,
    Application { id, officer }: Application,
) -> Result<(), Failure> {
    let changes = ChangeSet::declare(flow, &[FRAUD_CHECK]);
    let id = || id.clone();
    Saga::run(flow, "loan", async |saga| {
        saga.step(ReserveFunds(id()), ReleaseFunds(id()), Retry::Financial).await?;
        if changes.has(FRAUD_CHECK) {
            saga.call(CheckFraud(id()), Retry::InternalService).await?;
        }

        let approval =
            Approval { request: &id(), timeout: APPROVAL_TIMEOUT, approver: &|who| who != officer };
        match approval.wait(flow).await {
            Verdict::Approved { .. } => {}
            Verdict::Rejected { by } => {
                return Err(Failure::business("REJECTED", format!("{by} said no")));
            }
            Verdict::TimedOut => {
                return Err(Failure::business("NOT_APPROVED", "nobody decided in time"));
            }
        }

        saga.step(PayOut(id()), RecallPayout(id()), Retry::Financial).await?;
        saga.pivot()?;
        saga.step(ScheduleRepayments(id()), DropRepayments(id()), Retry::Financial).await
    })
    .await?;

    // Outside the saga: a lost message is no reason to undo anything.
    if let Err(failure) = flow.call(TellBorrower(id()), Retry::Notification).await {
        durable::log!(flow, WARN, %failure, "the borrower was not told");
    }
    Ok(())
}

macro_rules! loan_steps {
    ($($step:ident = $name:literal;)*) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $step(String);
        durable::activities! { $step = $name -> (); }
    )*};
}

loan_steps! {
    ReserveFunds = "reserveFunds";
    ReleaseFunds = "releaseFunds";
    CheckFraud = "checkFraud";
    PayOut = "payOut";
    RecallPayout = "recallPayout";
    ScheduleRepayments = "scheduleRepayments";
    DropRepayments = "dropRepayments";
    TellBorrower = "tellBorrower";
}

/// Stands in for a lender's systems, and notes what it has done.
#[derive(Default)]
pub struct Lender {
    pub done: Mutex<Vec<&'static str>>,
    /// The step whose first attempt fails.
    pub flaky: &'static str,
    /// The step that is refused.
    pub refused: &'static str,
}

impl<A: Activity<Output = ()>> Handler<A> for Lender {
    async fn run(&self, _: A, attempt: Attempt) -> Result<(), Failure> {
        if A::NAME == self.refused {
            return Err(Failure::business("REFUSED", format!("{} was refused", A::NAME)));
        } else if A::NAME == self.flaky && attempt.number == 1 {
            return Err(Failure::retryable("try again"));
        }
        self.done.lock().push(A::NAME);
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
pub struct Loan {
    gate: Gate,
}

impl AsRef<Gate> for Loan {
    fn as_ref(&self) -> &Gate {
        &self.gate
    }
}

impl AsMut<Gate> for Loan {
    fn as_mut(&mut self) -> &mut Gate {
        &mut self.gate
    }
}

#[workflow_methods]
impl Loan {
    #[run(name = "loan")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        application: Application,
    ) -> WorkflowResult<()> {
        Ok(disburse(context, application).await?)
    }

    #[signal]
    pub fn decide(&mut self, _: &mut SyncWorkflowContext<Self>, decision: Decision) {
        self.gate.record(decision);
    }
}

pub fn register(lender: &Arc<Lender>) -> impl FnOnce(&mut Registry) + Send + use<> {
    let lender = lender.clone();
    move |registry| {
        registry
            .workflow::<Loan>()
            .activity::<ReserveFunds>(&lender)
            .activity::<ReleaseFunds>(&lender)
            .activity::<CheckFraud>(&lender)
            .activity::<PayOut>(&lender)
            .activity::<RecallPayout>(&lender)
            .activity::<ScheduleRepayments>(&lender)
            .activity::<DropRepayments>(&lender)
            .activity::<TellBorrower>(&lender);
    }
}
