use std::collections::BTreeMap;

use loyalty_rules::*;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use crate::{Bench, days, give_back, spend};

#[derive(Clone, Debug)]
enum Step {
    Send(Action),
    Buy {
        cents: u32,
        days_ago: i64,
    },
    Return {
        purchase: Index,
        cents: u32,
    },
    /// Ends the oldest open spend, well or badly.
    EndSpend(bool),
    Refund(Index),
    EndRefund(bool),
    Wait {
        days: i64,
        timer_fires: bool,
    },
    ChangeRules {
        percent: u32,
        expiry_days: u16,
        stops_at_zero: bool,
    },
    Redeliver(Index),
    ContinueAsNew,
}

/// The bench, and what the steps have begun.
#[derive(Default)]
struct Run {
    bench: Bench,
    sent: Vec<Batch>,
    /// The cents that are left of each.
    purchases: Vec<(String, u32)>,
    refundable: Vec<String>,
    open_refunds: Vec<String>,
}

fn decimal(hundredths: u32) -> String {
    format!("{}.{:02}", hundredths / 100, hundredths % 100)
}

fn shopping() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (1..70_000u32, prop_oneof![3 => Just(0), 1 => 0..40i64]).prop_map(|(cents, days_ago)| Step::Buy { cents, days_ago }),
        3 => (any::<Index>(), 1..70_000u32).prop_map(|(purchase, cents)| Step::Return { purchase, cents }),
        4 => (1..600i64).prop_map(|points| Step::Send(spend(points))),
        3 => any::<bool>().prop_map(Step::EndSpend),
        1 => any::<Index>().prop_map(Step::Refund),
        1 => any::<bool>().prop_map(Step::EndRefund),
        2 => (0..40i64, any::<bool>()).prop_map(|(days, timer_fires)| Step::Wait { days, timer_fires }),
        1 => (1..300u32, select(vec![0, 5, 30]), any::<bool>())
            .prop_map(|(percent, expiry_days, stops_at_zero)| Step::ChangeRules { percent, expiry_days, stops_at_zero }),
    ]
}

fn anything() -> impl Strategy<Value = Step> {
    let import = |(points, adds): (i64, bool)| {
        let opening = Opening {
            fingerprint: points.to_string(),
            points: Points(points),
            lifetime_points: Points(500),
            ..Default::default()
        };
        Step::Send(Action::Import { opening, adds })
    };
    let membership =
        vec![Action::Enroll, Action::Enroll, Action::Leave, Action::Rejoin, Action::Erase];
    prop_oneof![
        20 => shopping(),
        3 => select(membership).prop_map(Step::Send),
        1 => (-1_200..1_200i64).prop_map(|it| Step::Send(Action::Adjust { points: Points(it), expires_at: None })),
        1 => (-50..500i64, any::<bool>()).prop_map(import),
        2 => any::<Index>().prop_map(Step::Redeliver),
        1 => Just(Step::ContinueAsNew),
    ]
}

impl Run {
    fn new() -> Self {
        let mut bench = Bench::under(|rules| {
            (rules.terms.tiers[1].multiplier, rules.expiry_days) = (2.into(), 30)
        });
        bench.now += days(50);
        Self { bench, ..Default::default() }
    }

    fn send(&mut self, id: &str, action: Action) -> Event {
        let batch = self.bench.batch(id, action);
        let foreseen =
            self.bench.account.member().foresee(&batch.commands[0].command, &batch.context).0;
        self.bench.account.deliver(&batch, self.bench.now).unwrap();
        self.bench.store();
        self.sent.push(batch);
        assert_eq!(
            self.bench.records.iter().rfind(|it| it.request.is_some()).unwrap().event,
            foreseen
        );
        foreseen
    }

    fn take(&mut self, step: Step) {
        let id = format!("{:04}", self.sent.len());
        match step {
            Step::Send(action) => drop(self.send(&id, action)),
            Step::Buy { cents, days_ago } => {
                let earn = self.bench.earn_at(&decimal(cents), self.bench.now - days(days_ago));
                if let Event::Earned(_) = self.send(&id, earn) {
                    self.purchases.push((id, cents));
                }
            }
            Step::Return { purchase, cents } if !self.purchases.is_empty() => {
                let place = purchase.index(self.purchases.len());
                let (order, left) = self.purchases[place].clone();
                let is_taken = matches!(
                    self.send(&id, give_back(&order, &decimal(cents))),
                    Event::Returned(_)
                );
                assert_eq!(is_taken, cents <= left);
                self.purchases[place].1 -= if is_taken { cents } else { 0 };
            }
            Step::EndSpend(succeeds) => {
                let Some(oldest) = self.bench.account.member().holds().keys().next().cloned()
                else {
                    return;
                };
                self.bench.end_spend(&oldest.0, succeeds);
                self.refundable.extend(succeeds.then_some(oldest.0));
            }
            Step::Refund(which) if !self.refundable.is_empty() => {
                let spend = self.refundable.remove(which.index(self.refundable.len()));
                if let Event::RefundOpened(_) = self.send(&spend, Action::Refund) {
                    self.open_refunds.push(spend);
                }
            }
            Step::EndRefund(voided) => {
                let Some(spend) = self.open_refunds.pop() else { return };
                self.send(&spend, Action::EndRefund { voided });
            }
            Step::Wait { days: count, timer_fires: true } => {
                self.bench.wait_until(self.bench.now + days(count))
            }
            Step::Wait { days: count, .. } => self.bench.now += days(count),
            Step::ChangeRules { percent, expiry_days, stops_at_zero } => {
                self.bench.change_rules(|rules| {
                    (rules.terms.earn_rate, rules.expiry_days) =
                        (decimal(percent).parse().unwrap(), expiry_days);
                    rules.terms.return_policy = if stops_at_zero {
                        ReturnPolicy::StopAtZero
                    } else {
                        ReturnPolicy::GoNegative
                    };
                })
            }
            Step::Redeliver(which) if !self.sent.is_empty() => {
                let before = self.bench.account.last_record();
                self.bench.account.deliver(which.get(&self.sent), self.bench.now).unwrap();
                assert_eq!(self.bench.account.last_record(), before);
            }
            Step::ContinueAsNew => {
                let next: Account =
                    serde_json::from_str(&serde_json::to_string(&self.bench.account).unwrap())
                        .unwrap();
                assert_eq!(next.member(), self.bench.account.member());
                self.bench.account = next;
            }
            Step::Return { .. } | Step::Refund(_) | Step::Redeliver(_) => {}
        }
    }

    fn check(&self) {
        let (records, balance, member) =
            (&self.bench.records, self.bench.balance(), self.bench.account.member());
        assert!(records.iter().zip(1..).all(|(record, number)| record.position.number == number));
        let (mut sum, mut held) = (Points::ZERO, Points::ZERO);
        for record in records {
            let (kind, points) = record.event.entry().unwrap_or((EntryKind::Earn, Points::ZERO));
            sum += points;
            assert_eq!(sum, record.balance.points);
            assert_eq!(record.balance_before().held_points, held);
            held = record.balance.held_points;
            let may_overdraw = matches!(
                kind,
                EntryKind::Return | EntryKind::ShortfallRecovery | EntryKind::Import
            );
            assert!(sum >= Points::ZERO || points >= Points::ZERO || may_overdraw, "{record:?}");
        }
        let outstanding: Points =
            records.iter().filter_map(|record| Some(record.event.movement()?.1)).sum();
        assert_eq!((sum, outstanding), (balance.points, balance.points + balance.held_points));

        assert!(member.lots().values().all(|points| *points > Points::ZERO));
        assert!(
            member.lots().values().copied().sum::<Points>() <= balance.points.max(Points::ZERO)
        );
        assert!(balance.lifetime_points >= Points::ZERO);
        assert_eq!(
            balance.tier,
            self.bench.rules.current().terms.tier_at(balance.lifetime_points).name
        );
        assert!(!matches!(member.standing(), Standing::Expired(_)) || balance.points.is_zero());
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..Config::default() })]

    #[test]
    fn no_sequence_of_steps_loses_or_mints_a_point(steps in vec(anything(), 1..80)) {
        let mut run = Run::new();
        for step in steps {
            run.take(step);
            run.check();
        }

        // Each spend is either still open, or has been confirmed or cancelled exactly once.
        let mut ends = BTreeMap::<_, usize>::new();
        for record in &run.bench.records {
            if let Some(Settlement::Confirm(id, _) | Settlement::Cancel(id)) = record.settlement() {
                *ends.entry(id).or_default() += 1;
            }
        }
        for command in run.sent.iter().map(|batch| &batch.commands[0].command).filter(|it| it.action.kind() == Kind::Spend) {
            let is_open = run.bench.account.member().holds().contains_key(&command.id);
            prop_assert_eq!(ends.get(&command.id).unwrap_or(&0) + usize::from(is_open), 1);
        }
    }

    #[test]
    fn whoever_returns_all_that_they_bought_keeps_no_point_and_no_tier(steps in vec(shopping(), 1..60)) {
        let mut run = Run::new();
        steps.into_iter().for_each(|step| run.take(step));
        for (order, left) in run.purchases.clone().into_iter().filter(|(_, left)| *left > 0) {
            run.send(&format!("rest of {order}"), give_back(&order, &decimal(left)));
        }
        while !run.bench.account.member().holds().is_empty() {
            run.take(Step::EndSpend(false));
        }
        while let Some(spend) = run.open_refunds.pop() {
            run.send(&spend, Action::EndRefund { voided: true });
        }
        run.refundable.clone().iter().for_each(|spend| run.bench.refund(spend));

        run.check();
        prop_assert_eq!(run.bench.balance().lifetime_points, Points::ZERO);
        prop_assert!(run.bench.points() <= 0, "{:?}", run.bench.balance());
    }
}
