//! A payment: debit one account and credit another, or reverse the debit.

use std::{collections::HashMap, sync::Arc};

use durable::{Attempt, Failure, Flow, Handler, Registry, Retry, Saga, log};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

#[derive(Clone, Serialize, Deserialize)]
pub struct Payment {
    pub from: String,
    pub to: String,
    pub cents: i64,
}

pub async fn pay(flow: &impl Flow, Payment { from, to, cents }: Payment) -> Result<(), Failure> {
    let (debit, credit) = (flow.idempotency_key("debit"), flow.idempotency_key("credit"));
    Saga::run(flow, "payment", async |saga| {
        saga.step(
            Debit { key: debit.clone(), account: from, cents },
            Reverse(debit),
            Retry::Financial,
        )
        .await?;
        log!(flow, INFO, cents, "debited");
        // A credit that gave no answer may have happened, so it needs its reversal too.
        saga.step(
            Credit { key: credit.clone(), account: to, cents },
            Reverse(credit),
            Retry::Financial,
        )
        .await
    })
    .await
}

#[derive(Serialize, Deserialize)]
pub struct Debit {
    key: String,
    account: String,
    cents: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Credit {
    key: String,
    account: String,
    cents: i64,
}

/// Takes back the posting with this key, if there is one, and refuses a late one.
#[derive(Serialize, Deserialize)]
pub struct Reverse(String);

durable::activities! {
    Debit = "debit" -> ();
    Credit = "credit" -> ();
    Reverse = "reverse" -> ();
}

/// A bank in memory.
#[derive(Default)]
pub struct Bank {
    /// By key: the account and its change, or `None` once reversed.
    postings: Mutex<HashMap<String, Option<(String, i64)>>>,
    /// How many replies to a credit get lost, counted by attempt.
    pub lost_replies: u32,
}

impl Bank {
    const OPENING_BALANCE: i64 = 10_000;

    pub fn losing(lost_replies: u32) -> Arc<Self> {
        Arc::new(Self { lost_replies, ..Self::default() })
    }

    pub fn balance(&self, account: &str) -> i64 {
        let postings = self.postings.lock();
        Self::OPENING_BALANCE
            + postings
                .values()
                .flatten()
                .filter(|(to, _)| to == account)
                .map(|(_, cents)| cents)
                .sum::<i64>()
    }

    fn post(&self, key: String, account: String, cents: i64) -> Result<(), Failure> {
        if account == "closed" {
            return Err(Failure::business("ACCOUNT_CLOSED", "the account is closed"));
        }
        self.postings.lock().entry(key).or_insert(Some((account, cents)));
        Ok(())
    }
}

impl Handler<Debit> for Bank {
    async fn run(&self, Debit { key, account, cents }: Debit, _: Attempt) -> Result<(), Failure> {
        self.post(key, account, -cents)
    }
}

impl Handler<Credit> for Bank {
    async fn run(
        &self,
        Credit { key, account, cents }: Credit,
        attempt: Attempt,
    ) -> Result<(), Failure> {
        self.post(key, account, cents)?;
        if attempt.number <= self.lost_replies {
            Err(Failure::retryable("the reply was lost"))
        } else {
            Ok(())
        }
    }
}

impl Handler<Reverse> for Bank {
    async fn run(&self, Reverse(key): Reverse, _: Attempt) -> Result<(), Failure> {
        self.postings.lock().insert(key, None);
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
pub struct PaymentWorkflow;

#[workflow_methods]
impl PaymentWorkflow {
    #[run(name = "payment")]
    pub async fn run(context: &mut WorkflowContext<Self>, payment: Payment) -> WorkflowResult<()> {
        Ok(pay(context, payment).await?)
    }
}

pub fn register(bank: &Arc<Bank>) -> impl FnOnce(&mut Registry) + Send + use<> {
    let bank = bank.clone();
    move |registry| {
        registry
            .workflow::<PaymentWorkflow>()
            .activity::<Debit>(&bank)
            .activity::<Credit>(&bank)
            .activity::<Reverse>(&bank);
    }
}
