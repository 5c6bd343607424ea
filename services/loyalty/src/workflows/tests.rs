//! The member's workflow on virtual time.

use std::{cell::RefCell, rc::Rc, time::Duration};

use durable::{Decision, Failure, Flow, Gate, History, testing::TestFlow};
use loyalty_rules::*;
use tokio::time::sleep;

use super::{
    approval::{self, Pending, QueueVerdict},
    audit::{self, AuditMembers, Summary},
    delivery::{self, CancelRewards, Job, Spend, Traced},
    member::{self, Delivery, HistoryLimits, MemberState, QueueTick, StoreRecords},
    spend::{ReadFailedAttempts, ReserveReward},
};

const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(24 * 3_600);

/// A workflow, and a stand-in for the Redis around it.
struct Rig {
    flow: TestFlow<MemberState>,
    last_command: RefCell<Position>,
    records: Rc<RefCell<Vec<Record>>>,
}

fn store(records: &RefCell<Vec<Record>>, snapshot: Snapshot) {
    let stored = records.borrow().len() as u64;
    assert!(snapshot.after.number <= stored, "a record was lost");
    records
        .borrow_mut()
        .extend(snapshot.records.into_iter().filter(|record| record.position.number > stored));
}

async fn reserve(reward: ReserveReward, _: durable::Attempt) -> Result<Voucher, Failure> {
    let Hold { payment: Payment { points, .. }, worth, prize, .. } = reward.hold;
    Ok(Voucher { code: "CODE".into(), points, worth, reserved_at: Default::default(), prize })
}

impl Rig {
    /// For a member with 500 points.
    async fn new() -> Self {
        let rig = Self::on(
            MemberState::new(CustomerId("ann".into()), Account::default()),
            Position::default(),
            Rc::default(),
        );
        rig.send("", Action::Enroll).await;
        rig.send("opening", earn("500")).await;
        rig
    }

    fn on(state: MemberState, last_command: Position, records: Rc<RefCell<Vec<Record>>>) -> Self {
        let (flow, stored) = (TestFlow::new(state), records.clone());
        flow.on::<StoreRecords>(async move |activity, _| {
            store(&stored, activity.snapshot);
            Ok(())
        });
        flow.on::<ReserveReward>(reserve).answers::<QueueTick>([Ok(())]);
        Self { flow, last_command: last_command.into(), records }
    }

    /// The next run, whose input has been through JSON.
    fn continued(&self, state: &MemberState) -> Self {
        let state = serde_json::from_value(serde_json::to_value(state).unwrap()).unwrap();
        Self::on(state, *self.last_command.borrow(), self.records.clone())
    }

    /// Runs the workflow for as long as the test takes.
    async fn during(&self, test: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            _ = member::run(&self.flow) => panic!("it continued as new"),
            () = test => {}
        }
    }

    async fn send(&self, id: &str, action: Action) -> Event {
        let previous = self.last_command.replace_with(|last| Position {
            number: last.number + 1,
            token: Token(last.number + 7),
        });
        let command = Command {
            id: RequestId(id.into()),
            at: self.flow.now(),
            rules: 1,
            action,
            trace: None,
            grantor: None,
        };
        let context = Rulebook::default().context(&command, None).unwrap();
        let commands = vec![Numbered {
            position: *self.last_command.borrow(),
            previous: previous.token,
            command,
        }];
        let stored = self.records.borrow().last().map(|record| record.position).unwrap_or_default();
        let limits = HistoryLimits { history_events: 100, quiet_history_events: Some(20) };
        let delivery = Delivery {
            batch: Batch { commands, stored, context },
            limits,
            uses_regular_activities: true,
        };
        store(
            &self.records,
            self.flow.update(member::deliver(&self.flow, delivery)).await.unwrap(),
        );
        self.last().event
    }

    /// The last record that Redis has.
    fn last(&self) -> Record {
        self.records.borrow().last().unwrap().clone()
    }

    fn points(&self) -> (i64, i64) {
        (self.last().balance.points.0, self.last().balance.held_points.0)
    }
}

fn earn(amount: &str) -> Action {
    expiring(amount, None)
}

fn expiring(amount: &str, expires_at: Option<jiff::Timestamp>) -> Action {
    let price = Price { version: 1, promotion: None, expires_at };
    Action::Earn { amount: Amount::parse(amount, 2).unwrap(), occurred_at: None, price }
}

const SPEND_100: Action = Action::Spend { points: Points(100), prize: None };

#[tokio::test(start_paused = true)]
async fn a_healthy_spend_ends_within_its_update_and_leaves_the_tier() {
    let rig = Rig::new().await;
    rig.during(async {
        assert!(matches!(rig.send("gift", SPEND_100).await, Event::Spent { .. }));
        assert!(matches!(
            rig.send("big", Action::Spend { points: Points(401), prize: None }).await,
            Event::Refused(_)
        ));
        sleep(DAY).await;
    })
    .await;
    assert_eq!((rig.points(), rig.last().balance.tier.as_str()), ((400, 0), "Gold"));
    assert_eq!(rig.flow.calls(), ["reserveReward"]);
}

#[tokio::test(start_paused = true)]
async fn off_is_compensated_after_15_seconds_slow_after_65_and_a_refusal_at_once() {
    for (answer, seconds) in [
        (Some(Failure::retryable("off")), 15),
        (None, 65),
        (Some(Failure::business("NO", "no")), 0),
    ] {
        let rig = Rig::new().await;
        match answer {
            Some(failure) => rig.flow.answers::<ReserveReward>([Err(failure)]),
            None => rig.flow.hangs::<ReserveReward>(),
        };
        rig.during(async {
            rig.send("gift", SPEND_100).await;
            if seconds > 0 {
                sleep(Duration::from_secs(seconds - 1)).await;
                rig.send("meanwhile", earn("0.50")).await;
                assert_eq!(rig.points(), (400, 100));
            }
            sleep(Duration::from_secs(2)).await;
        })
        .await;
        assert_eq!(
            (rig.points(), rig.last().settlement()),
            ((500, 0), Some(Settlement::Cancel(RequestId("gift".into()))))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_spend_that_ends_late_is_stored_however_long_redis_is_down() {
    let rig = Rig::new().await;
    rig.flow.on::<ReserveReward>(async |reward, attempt| match attempt.number {
        3 => reserve(reward, attempt).await,
        _ => Err(Failure::retryable("off")),
    });
    let records = rig.records.clone();
    rig.flow.on::<StoreRecords>(async move |activity, attempt| {
        (attempt.number > 1_000)
            .then(|| store(&records, activity.snapshot))
            .ok_or(Failure::retryable("down"))
    });
    rig.during(async {
        assert_eq!(rig.send("gift", SPEND_100).await, Event::Held { points: Points(100) });
        sleep(DAY).await;
    })
    .await;
    assert!(matches!(rig.last().settlement(), Some(Settlement::Confirm(..))));
}

#[tokio::test(start_paused = true)]
async fn the_grace_period_ends_thirty_days_after_the_last_leaving() {
    let rig = Rig::new().await;
    rig.during(async {
        rig.send("first", Action::Leave).await;
        sleep(DAY * 29).await;
        rig.send("back", Action::Rejoin).await;
        rig.send("second", Action::Leave).await;
        sleep(DAY * 29).await;
        assert_eq!(rig.send("again", Action::Leave).await, Event::Unchanged);
        sleep(DAY + HOUR).await;

        let [queued] = &rig.flow.attempts::<QueueTick>()[..] else {
            panic!("{:?}", rig.flow.calls())
        };
        assert_eq!(queued.at, DAY * 59);
        rig.send("second", Action::Tick).await;
        assert_eq!(rig.points(), (0, 0));
        assert_eq!(rig.send("late", Action::Rejoin).await, Event::Refused(Refusal::Expired));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_quiet_member_continues_as_new_with_a_history_that_a_busy_one_keeps() {
    let rig = Rig::new().await;
    tokio::join!(member::run(&rig.flow), async {
        rig.flow.set_history(History { events: 20, near_limit: false });
        rig.send("soon", earn("1")).await;
        sleep(HOUR).await;
        rig.send("later", earn("1")).await;
    });
    assert_eq!(rig.flow.elapsed(), HOUR);
}

#[tokio::test(start_paused = true)]
async fn a_delivery_is_retried_after_a_rejection() {
    let spend =
        Spend { customer_id: CustomerId("ann".into()), redemption_id: RequestId("gift".into()) };
    let flow = TestFlow::new(());
    flow.answers::<CancelRewards>([Err(Failure::business("NO", "no")), Ok(())]);
    let jobs = vec![Traced { job: Job::Cancel(spend), trace: None }];
    delivery::run(&flow, jobs, false).await.unwrap();
    assert_eq!(flow.attempts::<CancelRewards>().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_audit_continues_after_more_worker_restarts_than_one_call_allows() {
    let flow = TestFlow::new(());
    let failures = std::iter::repeat_with(|| Err(Failure::retryable("worker restarted"))).take(7);
    let summary = Summary { members: 3, ..Summary::default() };
    flow.answers::<AuditMembers>(failures.chain([Ok(summary)]).collect::<Vec<_>>());
    assert_eq!(audit::run(&flow).await.unwrap().members, 3);
}

#[tokio::test(start_paused = true)]
async fn a_long_history_waits_for_an_open_spend_and_at_last_hands_it_on_with_the_timer() {
    let rig = Rig::new().await;
    rig.flow.hangs::<ReserveReward>();
    let (state, ()) = tokio::join!(member::run(&rig.flow), async {
        rig.send("gift", SPEND_100).await;
        rig.send("leave", Action::Leave).await;
        for events in [100, 300] {
            sleep(Duration::from_secs(12)).await;
            rig.flow.set_history(History { events, near_limit: false });
        }
    });
    assert_eq!(rig.flow.elapsed().as_secs(), 24);

    let next = rig.continued(&state);
    next.flow
        .hangs::<ReserveReward>()
        .answers::<ReadFailedAttempts>([Ok(vec![next.flow.now(); 3])]);
    next.during(sleep(DAY * 31 + DAY / 24)).await;
    assert_eq!((next.flow.attempts::<ReserveReward>().len(), next.points()), (2, (500, 0)));
    assert_eq!(
        next.flow.attempts::<ReserveReward>()[0].at.as_secs(),
        4,
        "it owes the third backoff"
    );
    assert_eq!(
        next.flow.attempts::<QueueTick>().len(),
        5,
        "a tick that has no effect is queued again"
    );
}

#[tokio::test(start_paused = true)]
async fn the_timer_warns_then_expires_and_fires_again_for_points_that_come_back_late() {
    let rig = Rig::new().await;
    rig.flow.hangs::<ReserveReward>();
    let ticks = || rig.flow.attempts::<QueueTick>().iter().map(|tick| tick.at).collect::<Vec<_>>();
    let second = Duration::from_secs(1);
    rig.during(async {
        rig.send("dated", expiring("150", Some(rig.flow.now() + DAY * 30))).await;
        sleep(DAY * 16 + second).await;
        assert!(matches!(rig.send("warn", Action::Tick).await, Event::Unchanged));
        sleep(DAY * 14 - second * 2).await;
        rig.send("gift", SPEND_100).await;
        sleep(second * 2).await;
        rig.send("expire", Action::Tick).await;
        assert_eq!((ticks(), rig.points()), (vec![DAY * 16, DAY * 30], (500, 100)));

        sleep(HOUR).await;
        assert_eq!((ticks().len(), rig.points()), (3, (600, 0)));
        rig.send("expire again", Action::Tick).await;
        sleep(DAY * 100).await;
    })
    .await;
    assert_eq!((ticks().len(), rig.points()), (3, (500, 0)));
    let ids: Vec<_> =
        rig.flow.attempts::<QueueTick>().iter().map(|tick| tick.input["id"].clone()).collect();
    assert_ne!(ids[1], ids[2]);
}

#[tokio::test(start_paused = true)]
async fn an_adjustment_ignores_who_asked_for_it_and_lapses_after_a_week() {
    for (approver, verdict, waited) in [("asker", "timed_out", DAY * 7), ("other", "approved", DAY)]
    {
        let flow = TestFlow::new(crate::temporal::ApprovalWorkflow::default());
        flow.answers::<QueueVerdict>([Ok(())]);
        let pending = Pending {
            customer_id: CustomerId("ann".into()),
            adjustment_id: RequestId("ticket".into()),
            requested_at: flow.now(),
            requester: "asker".into(),
        };
        let (ended, ()) = tokio::join!(approval::run(&flow, pending), async {
            sleep(DAY).await;
            let decision = Decision {
                request: "ticket".into(),
                approver: approver.into(),
                approved: true,
                at: flow.now(),
            };
            flow.write(|state| AsMut::<Gate>::as_mut(state).record(decision));
        });
        ended.unwrap();
        let queued = &flow.attempts::<QueueVerdict>()[0];
        assert!(queued.input["verdict"].to_string().contains(verdict));
        assert_eq!(queued.at, waited);
    }
}
