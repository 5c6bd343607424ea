//! The textbook design, called with no mesh: one update for each earn, a spend that awaits two
//! activities, one query for each read. It has the product's worker settings, and its activities
//! return at once, where a real one would call a service.

use std::{collections::VecDeque, net::SocketAddr, sync::Arc};

use durable::{Activity, Attempt, Config, Engine, Failure, Flow, Handler, Retry, Worker};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use temporalio_macros::workflow_methods;
use temporalio_sdk::{SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};

use crate::shop::{Counter, OPENING_POINTS, new_id};

/// As the product's.
const HISTORY_EVENTS: u32 = 1_000;
const RECENT_TRANSACTIONS: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    points: i64,
    recent: VecDeque<(String, i64)>,
}

#[derive(Serialize, Deserialize)]
struct Redeem(String);

#[derive(Serialize, Deserialize)]
struct SendEmail(String);

durable::activities! {
    Redeem = "redeem" -> ();
    SendEmail = "sendEmail" -> ();
}

struct AtOnce;

impl<A: Activity<Output = ()>> Handler<A> for AtOnce {
    async fn run(&self, _: A, _: Attempt) -> Result<(), Failure> {
        Ok(())
    }
}

#[workflow_methods]
impl Account {
    #[init]
    fn init(_: &WorkflowContextView, account: Account) -> Self {
        account
    }

    #[run(name = "baseline")]
    pub async fn run(flow: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let is_long = |history: durable::History| history.events >= HISTORY_EVENTS;
        flow.until(|_| is_long(flow.history()) && !flow.is_handling_update()).await;
        match flow.continue_as_new(flow.read(Self::clone), Default::default())? {}
    }

    #[update]
    pub fn earn(&mut self, _: &mut SyncWorkflowContext<Self>, purchase: (String, i64)) -> i64 {
        self.enter(purchase)
    }

    #[update]
    pub async fn spend(flow: &mut WorkflowContext<Self>, spend: (String, i64)) -> Option<i64> {
        let (id, points) = spend;
        let left =
            flow.write(|it| (it.points >= points).then(|| it.enter((id.clone(), -points))))?;
        if flow.call(Redeem(id.clone()), Retry::Spend).await.is_err() {
            flow.write(|account| account.enter((id, points)));
            return None;
        }
        let _ = flow.call(SendEmail(id), Retry::Notification).await;
        Some(left)
    }

    #[query]
    pub fn balance(&self, _: &WorkflowContextView) -> i64 {
        self.points
    }
}

impl Account {
    fn enter(&mut self, transaction: (String, i64)) -> i64 {
        self.points += transaction.1;
        self.recent.push_front(transaction);
        self.recent.truncate(RECENT_TRANSACTIONS);
        self.points
    }
}

#[derive(Clone)]
pub struct Baseline(Engine);

impl Baseline {
    pub async fn start(temporal: SocketAddr, members: usize) -> anyhow::Result<(Self, Worker)> {
        let engine = Engine::new(Config::at(temporal), "baseline")?;
        let mut worker = Worker::start(&engine, |registry| {
            let activities = Arc::new(AtOnce);
            registry.workflow::<Account>().activity::<Redeem>(&activities);
            registry.activity::<SendEmail>(&activities);
        });
        worker.ready().await?;
        let account = Account { points: OPENING_POINTS, ..Default::default() };
        let start =
            async |member| engine.keep_running(Account::run, &id(member), account.clone()).await;
        stream::iter(0..members).map(start).buffer_unordered(16).try_collect::<()>().await?;
        Ok((Self(engine), worker))
    }
}

impl Counter for Baseline {
    async fn earn(self, member: usize) -> anyhow::Result<()> {
        Ok(self.0.update(&id(member), Account::earn, (new_id(), 10)).await.map(drop)?)
    }

    async fn spend(self, member: usize) -> anyhow::Result<()> {
        let left = self.0.update(&id(member), Account::spend, (new_id(), 5)).await?;
        left.map(drop).ok_or_else(|| anyhow::anyhow!("the spend did not complete"))
    }

    async fn read(self, member: usize) -> anyhow::Result<()> {
        Ok(self.0.query(&id(member), Account::balance, ()).await.map(drop)?)
    }
}

fn id(member: usize) -> String {
    format!("baseline-{member}")
}
