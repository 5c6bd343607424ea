use jiff::Timestamp;
use loyalty_rules::*;

use crate::{amount, spend};

/// An account, and a stand-in for the Redis that numbers its commands and stores its records.
#[derive(Clone, Default)]
pub struct Bench {
    pub account: Account,
    pub now: Timestamp,
    pub rules: Rulebook,
    pub records: Vec<Record>,
    commands: Vec<Numbered>,
}

impl Bench {
    /// A new member under these rules.
    pub fn under(change: impl FnOnce(&mut Programme)) -> Self {
        let mut bench = Self::default();
        bench.change_rules(change);
        bench.send("", Action::Enroll);
        bench
    }

    pub fn with_points(points: u32) -> Self {
        let mut bench = Self::under(|_| ());
        bench.buy("opening", &points.to_string());
        bench
    }

    pub fn change_rules(&mut self, change: impl FnOnce(&mut Programme)) {
        let mut programme = self.rules.current().clone();
        (programme.version, programme.effective_from) = (programme.version + 1, self.now);
        change(&mut programme);
        self.rules.add(programme);
    }

    pub fn earn(&self, paid: &str) -> Action {
        self.earn_at(paid, self.now)
    }

    pub fn earn_at(&self, paid: &str, time: Timestamp) -> Action {
        Action::Earn {
            amount: amount(paid),
            occurred_at: Some(time),
            price: self.rules.price(time),
        }
    }

    /// Returns what it earned.
    pub fn buy(&mut self, id: &str, paid: &str) -> i64 {
        self.send(id, self.earn(paid)).entry().unwrap().1.0
    }

    /// A spend that completes.
    pub fn spend(&mut self, id: &str, points: i64) {
        assert_eq!(self.send(id, spend(points)), Event::Held { points: Points(points) });
        self.end_spend(id, true);
    }

    pub fn refund(&mut self, id: &str) {
        assert!(matches!(self.send(id, Action::Refund), Event::RefundOpened(_)));
        self.send(id, Action::EndRefund { voided: true });
    }

    pub fn batch(&mut self, id: &str, action: Action) -> Batch {
        let last = self.commands.last().map(|last| last.position).unwrap_or_default();
        let number = last.number + 1;
        let position = Position { number, token: Token(number * 7 + self.now.as_second() as u64) };
        let rules = self.rules.current().version;
        let command = Command {
            id: RequestId(id.into()),
            at: self.now,
            rules,
            action,
            trace: None,
            grantor: None,
        };
        let facts = command.undoes().and_then(|undone| self.facts(&undone));
        let context = self.rules.context(&command, facts).unwrap();
        self.commands.push(Numbered { position, previous: last.token, command });

        let stored = self.records.last().map(|record| record.position).unwrap_or_default();
        Batch { commands: self.commands[self.commands.len() - 1..].to_vec(), stored, context }
    }

    /// Returns its outcome.
    pub fn send(&mut self, id: &str, action: Action) -> Event {
        let batch = self.batch(id, action);
        self.account.deliver(&batch, self.now).unwrap();
        self.store();
        self.records.iter().rfind(|record| record.request.is_some()).unwrap().event.clone()
    }

    /// Lets time pass as the workflow's timer would.
    pub fn wait_until(&mut self, time: Timestamp) {
        while let Some(deadline) = self.account.member().next_deadline().filter(|it| *it <= time) {
            let before = self.account.member().clone();
            self.now = self.now.max(deadline);
            self.send("timer", Action::Tick);
            assert_ne!(*self.account.member(), before, "the timer would fire for ever");
        }
        self.now = time;
    }

    pub fn end_spend(&mut self, id: &str, succeeds: bool) {
        let id = RequestId(id.into());
        let hold = self.account.member().holds().get(&id).cloned();
        let voucher = hold.filter(|_| succeeds).map(|Hold { payment, worth, prize, .. }| Voucher {
            code: id.0.clone(),
            points: payment.points,
            worth,
            reserved_at: self.now,
            prize,
        });
        self.account.end_spend(
            &id,
            voucher.ok_or(Refusal::RedemptionRefused(String::new())),
            self.now,
        );
        self.store();
    }

    pub fn store(&mut self) {
        let stored = self.records.len() as u64;
        let records = self.account.snapshot().records;
        self.records.extend(records.into_iter().filter(|record| record.position.number > stored));
    }

    pub fn balance(&self) -> Balance {
        self.account.member().balance()
    }

    pub fn points(&self) -> i64 {
        self.balance().points.0
    }

    pub fn moved(&self, wanted: Movement) -> i64 {
        let movements = self.records.iter().filter_map(|record| record.event.movement());
        movements.filter(|(movement, _)| *movement == wanted).map(|(_, points)| points.0).sum()
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.records.iter().filter_map(Record::notice).collect()
    }

    fn facts(&self, key: &RequestKey) -> Option<Facts> {
        let events = || self.records.iter().map(|record| &record.event);
        let outcome = self.records.iter().rfind(|record| record.request.as_ref() == Some(key))?;
        let command = &self.commands.iter().rfind(|it| it.command.key() == *key)?.command;
        match (&command.action, outcome.event.clone()) {
            (Action::Earn { amount, .. }, Event::Earned(earning)) => {
                let returned = events().rev().find_map(|event| match event {
                    Event::Returned(taken) if taken.purchase == key.1 => Some(taken.returned),
                    _ => None,
                });
                let lapses =
                    events().filter_map(Event::lapse).filter(|it| Some(it.0) == earning.lot);
                let lapsed = lapses.map(|(_, points)| points).sum();
                Some(Facts::Purchase {
                    amount: *amount,
                    earning,
                    returned: returned.unwrap_or_default(),
                    lapsed,
                })
            }
            (_, Event::Spent { voucher, payment }) => Some(Facts::Spend { voucher, payment }),
            _ => None,
        }
    }
}
