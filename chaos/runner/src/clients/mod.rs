//! The clients. They share their members and each other's ids, so that they race.

mod pool;

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use anyhow::bail;
use futures::future::{join_all, try_join_all};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::time::{Instant, sleep};

use self::pool::Pool;
use crate::{
    experiment::{Action, Experiment},
    fixtures::Setup,
    recorder::{Caller, RETRY_PAUSE},
    recording::{Answer, PolicyChange, Request, Reward, Rules},
};

const OPENING_CENTS: i64 = 30_025;
const MAX_PURCHASES_A_CALL: usize = 4;
/// Otherwise the client abandons the request, whose outcome may then never be queried.
const RETRY_PROBABILITY: f64 = 0.6;
/// The share of multi-step actions that abandon no request, so that their later steps run too.
const PERSISTENT_PROBABILITY: f64 = 0.75;
const MAX_INSPECTIONS_PER_SPEND: usize = 20;

pub struct Clients<'a> {
    experiment: &'a Experiment,
    setup: Setup,
    pool: RefCell<Pool>,
    policy_changes: RefCell<Vec<PolicyChange>>,
}

struct Client<'a> {
    shared: &'a Clients<'a>,
    caller: &'a Caller<'a>,
    rng: StdRng,
    end: Instant,
    /// Whether the current action retries each request until it has an outcome.
    is_persistent: bool,
}

impl<'a> Clients<'a> {
    /// The members' ids start with `prefix`.
    pub fn new(experiment: &'a Experiment, prefix: &str, setup: Setup) -> Self {
        let pool = Pool::new(prefix, setup.rules.approval_threshold).into();
        Self { experiment, setup, pool, policy_changes: RefCell::default() }
    }

    /// Enrols the first members, and gives them something to spend.
    pub async fn prepare(&self, runner: &Caller<'_>) -> anyhow::Result<()> {
        let enrolments = (0..self.experiment.members.get()).map(async |_| {
            let id = self.pool.borrow_mut().add_initial_member();
            let opening = Request::Purchase {
                id: "opening".to_owned(),
                cents: OPENING_CENTS,
                queued: false,
                occurred_at: None,
            };
            for request in [Request::Enrol, opening] {
                if let Answer::Refused { reason } = runner.insist(&id, &request).await {
                    bail!("{request:?} for {id} was refused with {reason}");
                }
            }
            Ok(())
        });
        try_join_all(enrolments).await.map(drop)
    }

    /// No action begins after `end`, and no call is cancelled.
    pub async fn run(&self, caller: &Caller<'_>, seed: u64, end: Instant) {
        let mix: Vec<_> = self.setup.mix.iter().collect();
        let mut seeds = StdRng::seed_from_u64(!seed);
        let rngs = (0..self.experiment.clients.get()).map(|_| StdRng::from_rng(&mut seeds));
        join_all(rngs.map(async |rng| {
            let mut client = Client { shared: self, caller, rng, end, is_persistent: false };
            while Instant::now() < end
                && let Ok((action, _)) =
                    mix.choose_weighted(&mut client.rng, |(_, weight)| u32::from(**weight))
            {
                client.perform_action(**action).await;
                // At least 1 ms, so that the task yields to the other clients.
                sleep(self.experiment.pause.max(Duration::from_millis(1))).await;
            }
        }))
        .await;
    }

    /// The rules, with the changes that the clients made.
    pub fn into_rules(self) -> Rules {
        Rules { policy_changes: self.policy_changes.into_inner(), ..self.setup.rules }
    }
}

impl<'a> Client<'a> {
    /// `None` if the action was abandoned before its last step.
    async fn perform_action(&mut self, action: Action) -> Option<()> {
        self.is_persistent =
            matches!(action, Action::SpendAndReturn | Action::Adjust | Action::Inspect)
                && self.rng.random_bool(PERSISTENT_PROBABILITY);
        match action {
            Action::ChangePolicy => return self.toggle_return_policy().await,
            Action::Record => return self.record_purchases().await,
            _ => {}
        }
        let (member, request) = self.generate_request(action)?;
        match action {
            Action::SpendAndReturn => self.spend_and_return(&member, request).await?,
            Action::UseVoucher => self.race_for_voucher(&member, request).await?,
            Action::Adjust => self.adjust_and_decide(&member, request).await?,
            Action::Inspect => self.inspect_during_spend(&member, &request).await,
            _ => _ = self.send_with_retry(&member, &request).await,
        }
        Some(())
    }

    fn generate_request(&mut self, action: Action) -> Option<(String, Request)> {
        let (reward, now) = (self.get_current_reward(), self.caller.recorder.now());
        self.shared.pool.borrow().generate_request(action, reward, now, &mut self.rng)
    }

    /// Each reward is current for an equal part of the run.
    fn get_current_reward(&self) -> Option<&'a Reward> {
        let rewards = &self.shared.setup.rules.rewards;
        let remaining = self.end.saturating_duration_since(Instant::now());
        let fraction = remaining.div_duration_f64(self.shared.experiment.duration);
        rewards.get((fraction * rewards.len() as f64) as usize).or(rewards.last())
    }

    async fn send_with_retry(&mut self, member: &str, request: &Request) -> Answer {
        self.shared.pool.borrow_mut().record_request(member, request);
        let mut last_timeout_at = None;
        loop {
            let answer = self.caller.send(member, request).await;
            let is_open_spend =
                answer == Answer::Undecided && matches!(request, Request::Spend { .. });
            let needs_retry = answer.is_unknown() || (self.is_persistent && is_open_spend);
            if !needs_retry {
                let mut pool = self.shared.pool.borrow_mut();
                if request.creates_member() && answer == Answer::Done {
                    pool.replace_member(member, request, last_timeout_at, &mut self.rng);
                }
                pool.record_response(member, request, &answer);
                return answer;
            }
            last_timeout_at = Some(self.caller.recorder.now());
            if !self.wait_for_retry().await {
                return answer;
            }
        }
    }

    /// Returns whether to retry.
    async fn wait_for_retry(&mut self) -> bool {
        sleep(RETRY_PAUSE).await;
        Instant::now() < self.end && (self.is_persistent || self.rng.random_bool(RETRY_PROBABILITY))
    }

    async fn send_concurrently(&mut self, member: &str, requests: &[Request]) {
        let clients: Vec<_> = requests
            .iter()
            .map(|_| Self { rng: StdRng::from_rng(&mut self.rng), ..*self })
            .collect();
        let calls = clients.into_iter().zip(requests);
        join_all(
            calls.map(async |(mut client, request)| client.send_with_retry(member, request).await),
        )
        .await;
    }

    async fn record_purchases(&mut self) -> Option<()> {
        let purchase_count = self.rng.random_range(1..=MAX_PURCHASES_A_CALL);
        let purchases = (0..purchase_count).map(|_| self.generate_request(Action::Record));
        let purchases: Vec<_> = purchases.collect::<Option<_>>()?;
        for (member, request) in &purchases {
            self.shared.pool.borrow_mut().record_request(member, request);
        }
        while !self.caller.record(&purchases).await && self.wait_for_retry().await {}
        Some(())
    }

    /// Causes a debt under GO_NEGATIVE, and a shortfall and its recovery under STOP_AT_ZERO.
    async fn spend_and_return(&mut self, member: &str, purchase: Request) -> Option<()> {
        let answer = self.send_with_retry(member, &purchase).await;
        let points = answer.balance().map(|balance| balance.points).filter(|points| *points > 0)?;
        let spend = self.generate_id("gift");
        let return_request = Request::Return {
            id: self.generate_id("return"),
            purchase: purchase.id()?.to_owned(),
            cents: purchase.value()?,
        };
        let spend_request = Request::Spend { id: spend.clone(), points, reward: None };
        for request in [spend_request, return_request, Request::Refund { spend }] {
            self.send_with_retry(member, &request).await;
        }
        Some(())
    }

    async fn race_for_voucher(&mut self, member: &str, request: Request) -> Option<()> {
        let Request::UseVoucher { spend, code, .. } = request.clone() else { return None };
        let mut requests = vec![request];
        match self.rng.random_range(0..3) {
            0 => {
                requests.push(Request::UseVoucher { spend, code, use_id: self.generate_id("use") })
            }
            1 => requests.insert(0, Request::Refund { spend }),
            _ => {}
        }
        self.send_concurrently(member, &requests).await;
        Some(())
    }

    async fn adjust_and_decide(&mut self, member: &str, request: Request) -> Option<()> {
        if self.send_with_retry(member, &request).await == Answer::Undecided {
            let id = request.id()?;
            let choices: [&[bool]; 4] = [&[true], &[true], &[false], &[false, true]];
            let decisions = choices.choose(&mut self.rng)?.iter();
            let decisions = decisions.map(|&approves| Request::Decide { id: id.into(), approves });
            self.send_concurrently(member, &decisions.collect::<Vec<_>>()).await;
        }
        Some(())
    }

    async fn inspect_during_spend(&mut self, member: &str, spend: &Request) {
        let (caller, is_spending) = (self.caller, Cell::new(true));
        let inspections = async {
            for _ in (0..MAX_INSPECTIONS_PER_SPEND).take_while(|_| is_spending.get()) {
                if caller.send(member, &Request::Inspect).await.is_unknown() {
                    sleep(RETRY_PAUSE).await;
                }
            }
        };
        let spending = async {
            self.send_with_retry(member, spend).await;
            is_spending.set(false);
        };
        tokio::join!(spending, inspections);
    }

    async fn toggle_return_policy(&self) -> Option<()> {
        let Clients { setup: Setup { rules, .. }, policy_changes, .. } = self.shared;
        let last_version = policy_changes.borrow().iter().map(|change| change.version).max();
        let stops_at_zero = rules.stops_at_zero_in(last_version.unwrap_or(rules.version));
        let version = self.caller.gateway.set_return_policy(!stops_at_zero).await.ok()?;
        let acknowledged_at = self.caller.recorder.now();
        policy_changes.borrow_mut().push(PolicyChange { acknowledged_at, version });
        Some(())
    }

    fn generate_id(&self, kind: &str) -> String {
        self.shared.pool.borrow().ids.generate_id(kind)
    }
}
