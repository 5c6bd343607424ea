//! Runs as people see them, and their counts.

use std::{collections::HashMap, time::Duration};

use futures::future::try_join_all;
use jiff::Timestamp;
use proto::paging::Page;
use redis::Cmd;
use scenario_rules::{Ending, Position, Progress, Run, Tally};
use store::{DueSet, Error, Partition, index, json};

use super::{Change, Storage, keys};
use crate::digest;

const DROPPED_AT_ONCE: usize = 100;
const DROP_LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum RunFilter<'a> {
    Scenario(&'a str),
    LiveInScenario(&'a str),
    Customer(&'a str),
}

impl RunFilter<'_> {
    fn scope(self) -> String {
        match self {
            Self::Scenario(id) => format!("scenario {id}"),
            Self::LiveInScenario(id) => format!("live {id}"),
            Self::Customer(id) => format!("customer {id}"),
        }
    }

    fn entry(self, run: &Run) -> String {
        index::timed_entry(&self.scope(), run.started_at, &run.id)
    }
}

impl Storage {
    /// The id of the run that an event starts in a scenario.
    pub fn run_id(scenario_id: &str, customer_id: &str, event_id: &str) -> String {
        let digits = digest::of(&format!("{scenario_id}\0{customer_id}\0{event_id}"));
        keys::locatable(customer_id, &digits[1..])
    }

    pub async fn run(&self, id: &str) -> Result<Option<Run>, Error> {
        let stored: Option<String> = self.redis.query(&Cmd::get(keys::run(id))).await?;
        stored.as_deref().map(json::decode).transpose()
    }

    /// A page of runs, newest first, and the token of the next.
    pub async fn runs(
        &self,
        filter: RunFilter<'_>,
        page: &Page,
    ) -> Result<(Vec<Run>, String), Error> {
        let indexes = Partition::all().map(keys::runs);
        let (ids, token) = index::newest_first(&self.redis, indexes, &filter.scope(), page).await?;
        let runs = try_join_all(ids.iter().map(|(_, id)| self.run(id))).await?;
        Ok((runs.into_iter().flatten().collect(), token))
    }

    /// Stores how far a run has come, and returns it as it then is.
    pub async fn record(
        &self,
        customer_id: &str,
        run_id: &str,
        progress: &Progress,
    ) -> Result<Option<Run>, Error> {
        self.revise(customer_id, run_id, |run| run.record(progress.clone())).await
    }

    /// Ends a run where it is, unless it has ended.
    pub async fn end(
        &self,
        customer_id: &str,
        run_id: &str,
        ending: Ending,
    ) -> Result<Option<Run>, Error> {
        let end = |run: &mut Run| _ = run.ending.get_or_insert((Timestamp::now(), ending.clone()));
        self.revise(customer_id, run_id, end).await
    }

    /// Of one version, or of all.
    pub async fn counts(&self, scenario_id: &str, version: Option<u32>) -> Result<Tally, Error> {
        let reads = Partition::all().map(async |partition| {
            let read = Cmd::hgetall(keys::counts(partition, scenario_id));
            self.redis.query::<HashMap<String, i64>>(&read).await
        });
        let mut tally = Tally::new();
        for (field, count) in try_join_all(reads).await?.into_iter().flatten() {
            if let [of, node, what] = field.split('\0').collect::<Vec<_>>()[..]
                && version.is_none_or(|version| of.parse() == Ok(version))
            {
                *tally.entry((node.to_owned(), what.to_owned())).or_default() += count;
            }
        }
        Ok(tally)
    }

    pub async fn drop_counts(&self, scenario_id: &str) -> Result<(), Error> {
        let drops = Partition::all().map(async |partition| {
            self.redis.query::<()>(&Cmd::del(keys::counts(partition, scenario_id))).await
        });
        try_join_all(drops).await.map(drop)
    }

    /// Whether there were any.
    pub async fn drop_some_old_runs(&self) -> Result<bool, Error> {
        let mut found_any = false;
        for partition in Partition::all() {
            let ended = DueSet { redis: &self.redis, key: keys::ended(partition) };
            for id in ended.claim(DROPPED_AT_ONCE, DROP_LEASE).await? {
                found_any = true;
                if let Some(run) = self.run(&id).await? {
                    self.drop_run(&run).await?;
                }
            }
        }
        Ok(found_any)
    }

    /// Forgets a customer, but for the ids of its events. Returns the runs that were live.
    pub async fn erase(&self, customer_id: &str) -> Result<Vec<Run>, Error> {
        self.erase_dead_letters(customer_id).await?;
        self.dequeue_deferred_events(customer_id, Position(u64::MAX, u64::MAX)).await?;
        let (mut cancelled, page) = (Vec::new(), Page::following(None, DROPPED_AT_ONCE));
        loop {
            let mut change = self.open(customer_id).await?;
            let (runs, _) = self.runs(RunFilter::Customer(customer_id), &page).await?;
            if runs.is_empty() {
                change.forget_choices();
                change.recipient = change.recipient.after_erasure();
                if self.commit(change).await? {
                    return Ok(cancelled);
                }
            }
            for run in runs {
                let ended = self.end(customer_id, &run.id, Ending::Cancelled).await?;
                self.drop_run(ended.as_ref().unwrap_or(&run)).await?;
                cancelled.extend(run.is_live().then_some(run));
            }
        }
    }

    async fn revise(
        &self,
        customer_id: &str,
        run_id: &str,
        revise: impl Fn(&mut Run),
    ) -> Result<Option<Run>, Error> {
        loop {
            let mut change = self.open(customer_id).await?;
            let Some(old) = self.run(run_id).await? else { return Ok(None) };
            let mut new = old.clone();
            revise(&mut new);
            if new == old {
                return Ok(Some(old));
            }
            let has_left = !new.is_live() || new.steps.len() > old.steps.len();
            if let Some(step) = old.steps.last().filter(|_| has_left) {
                self.withdraw(&mut change, &step.message_id).await?;
            }
            change.put_run(Some(&old), &new);
            if self.commit(change).await? {
                return Ok(Some(new));
            }
        }
    }

    /// One that has ended, with its messages. Its counts stay.
    async fn drop_run(&self, run: &Run) -> Result<(), Error> {
        loop {
            let mut change = self.open(&run.customer_id).await?;
            for step in &run.steps {
                self.drop_message(&mut change, &step.message_id).await?;
            }
            let (writes, partition) = (&mut change.writes, change.partition);
            writes.add("DEL", keys::run(&run.id), None::<&str>);
            writes.add("ZREM", keys::ended(partition), &run.id);
            writes.add("ZREM", keys::runs(partition), &lasting_entries(run));
            if self.commit(change).await? {
                return Ok(());
            }
        }
    }
}

impl Change {
    /// Keeps the recipient's live runs, the indexes and the counts in step with it.
    pub fn put_run(&mut self, old: Option<&Run>, new: &Run) {
        let (index, writes) = (keys::runs(self.partition), &mut self.writes);
        writes.add("SET", keys::run(&new.id), json::encode(new));
        let live = RunFilter::LiveInScenario(&new.scenario_id).entry(new);
        if old.is_none() {
            let [scenario, customer] = lasting_entries(new);
            writes.add("ZADD", &index, (0, scenario, 0, customer, 0, &live));
        }
        if let Some((at, _)) = new.ending {
            writes.add("ZREM", &index, live);
            let drop_at = at.as_millisecond() as u128 + self.retention.as_millis();
            writes.add("ZADD", keys::ended(self.partition), (drop_at.to_string(), &new.id));
        }
        self.recipient.follow(new);

        let mut changes = new.tally();
        for (counted, count) in old.map(Run::tally).unwrap_or_default() {
            *changes.entry(counted).or_default() -= count;
        }
        for ((node, what), change) in changes.into_iter().filter(|(_, change)| *change != 0) {
            let field = format!("{}\0{node}\0{what}", new.version);
            writes.add("HINCRBY", keys::counts(self.partition, &new.scenario_id), (field, change));
        }
    }
}

fn lasting_entries(run: &Run) -> [String; 2] {
    [RunFilter::Scenario(&run.scenario_id), RunFilter::Customer(&run.customer_id)]
        .map(|filter| filter.entry(run))
}
