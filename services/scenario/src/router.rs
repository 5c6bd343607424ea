//! Routes each partition's events to the runs, in order for each customer. An event leaves its
//! stream only after it has been routed or deferred, and every step is idempotent.
//!
//! If routing fails for one customer while Redis and Temporal are available, that customer's events
//! are deferred to a retry queue, so that they do not block the partition.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use futures::future::join_all;
use jiff::Timestamp;
use mesh::panics::catch_panic;
use scenario_rules::{Ending, Event, Live, Position, Recipient, Run};
use store::Partition;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use crate::{
    RETRY_INTERVAL,
    storage::{Directory, Lease, Storage, Version},
    temporal::{Runs, workflow_id},
    workflow::RunState,
};

const EVENTS_AT_ONCE: usize = 32;
/// Few, so that a flood of events leaves Temporal time for callers who are waiting.
const CUSTOMERS_AT_ONCE: usize = 8;
const EVENT_TIMEOUT: Duration = Duration::from_secs(30);
/// Per partition. More failures than this are systemic, so the stream applies backpressure instead.
const MAX_DEFERRED_CUSTOMERS: usize = 100;
const DEFERRED_BATCH_SIZE: usize = 8;
const DEFERRED_RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub struct Router {
    storage: Arc<Storage>,
    runs: Runs,
    turns: Semaphore,
}

impl Router {
    pub fn new(storage: Arc<Storage>, runs: Runs) -> Arc<Self> {
        Arc::new(Self { storage, runs, turns: Semaphore::new(CUSTOMERS_AT_ONCE) })
    }

    pub async fn run(self: Arc<Self>, partition: Partition) {
        let mut arrivals = self.storage.listen_to_events(partition);
        let mut lease = Storage::router_lease(partition);
        loop {
            match self.route_some(partition, &mut lease).await {
                Ok(true) => {}
                Ok(false) => _ = arrivals.next().await,
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "routing failed; retrying");
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    /// Retries the deferred events of every partition.
    pub async fn run_retry_loop(self: Arc<Self>) {
        loop {
            match self.retry_due_customers().await {
                Ok(count) => {
                    metrics::gauge!("loyalty_scenario_deferred_customers").set(count as f64)
                }
                Err(error) => tracing::warn!(%error, "cannot read the deferred events"),
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Returns the number of customers that had deferred events.
    async fn retry_due_customers(&self) -> Result<usize, store::Error> {
        let (mut customer_count, mut due_customers) = (0, Vec::new());
        for partition in Partition::all() {
            let customers = self.storage.list_deferred_customers(partition).await?;
            customer_count += customers.len();
            if !customers.is_empty() {
                let (count, lease) = (DEFERRED_BATCH_SIZE, DEFERRED_RETRY_INTERVAL);
                let claimed = self.storage.claim_deferred_customers(partition, count, lease);
                due_customers.extend(claimed.await?);
            }
        }
        let results = join_all(due_customers.iter().map(|id| self.retry_customer(id))).await;
        for (customer_id, result) in due_customers.iter().zip(results) {
            if let Err(error) = result {
                let error = format!("{error:#}");
                tracing::warn!(customer_id, error, "routing of a deferred event failed again");
            }
        }
        Ok(customer_count)
    }

    async fn retry_customer(&self, customer_id: &str) -> anyhow::Result<()> {
        while let Some((position, event)) = self.storage.peek_deferred_event(customer_id).await? {
            let directory = self.storage.directory().await?;
            self.route_event(&directory, position, &event).await?;
            self.storage.dequeue_deferred_events(customer_id, position).await?;
        }
        Ok(())
    }

    /// Whether there was anything for this replica to do.
    async fn route_some(&self, partition: Partition, lease: &mut Lease) -> anyhow::Result<bool> {
        let is_empty = self.storage.get_oldest_position(partition).await?.is_none();
        if is_empty || !self.storage.hold(lease).await? {
            return Ok(false);
        }
        let events = self.storage.read_events(partition, EVENTS_AT_ONCE).await?;
        let Some(&(last, _)) = events.last() else { return Ok(true) };
        // Read after the events, to include every activation and deferral that preceded them.
        let (directory, deferred_customers) = tokio::try_join!(
            self.storage.directory(),
            self.storage.list_deferred_customers(partition)
        )?;

        let event_count = events.len() as u64;
        let mut by_customer = BTreeMap::<_, Vec<_>>::new();
        for (position, event) in events {
            by_customer.entry(event.customer_id.clone()).or_default().push((position, event));
        }
        let can_defer = deferred_customers.len() < MAX_DEFERRED_CUSTOMERS;
        let mut routes = Vec::new();
        for (customer_id, events) in &by_customer {
            if deferred_customers.contains(customer_id) {
                self.storage.defer_events(customer_id, events).await?;
            } else {
                routes.push(self.route_or_defer(&directory, events, can_defer));
            }
        }
        join_all(routes).await.into_iter().collect::<anyhow::Result<()>>()?;
        self.storage.drop_routed(partition, last).await?;
        metrics::counter!("loyalty_scenario_events_total").increment(event_count);
        Ok(true)
    }

    /// Routes one customer's `events` in order, and defers those from the first failure onwards.
    async fn route_or_defer(
        &self,
        directory: &Directory,
        events: &[(Position, Event)],
        can_defer: bool,
    ) -> anyhow::Result<()> {
        for (index, (position, event)) in events.iter().enumerate() {
            let permit = self.turns.acquire().await?;
            let Err(error) = self.route_event(directory, *position, event).await else { continue };
            drop(permit);
            let (customer_id, error) = (&event.customer_id, format!("{error:#}"));
            ensure!(can_defer, "{MAX_DEFERRED_CUSTOMERS} customers are already deferred: {error}");
            let ping = timeout(EVENT_TIMEOUT, self.runs.0.clone().ping()).await;
            ensure!(matches!(ping, Ok(Ok(()))), "Temporal is unavailable: {error}");
            self.storage.defer_events(customer_id, &events[index..]).await?;
            tracing::warn!(customer_id, error, "routing failed; deferred the customer's events");
            break;
        }
        Ok(())
    }

    /// Attempts every run of the event's customer, and returns the first error.
    async fn route_event(
        &self,
        directory: &Directory,
        position: Position,
        event: &Event,
    ) -> anyhow::Result<()> {
        let routing = async {
            if event.receipt().is_some() && !self.storage.note_receipt(event).await? {
                return anyhow::Ok(());
            }
            let recipient = self.admit(directory, position, event).await?;
            let mut result = Ok(());
            for run in recipient.live.iter().filter(|run| run.trigger <= position) {
                let delivery = match run.trigger == position {
                    true => self.start(&recipient, run, event).await,
                    false => self.tell(run, position, event).await,
                };
                result = result.and(delivery.with_context(|| format!("run {}", run.id)));
            }
            result
        };
        let routed = timeout(EVENT_TIMEOUT, catch_panic(routing)).await;
        routed
            .with_context(|| format!("routing timed out after {EVENT_TIMEOUT:?}"))?
            .ok()
            .context("routing panicked")?
    }

    /// Decides, once and for all, which runs the event begins. Returns its customer after that.
    async fn admit(
        &self,
        directory: &Directory,
        position: Position,
        event: &Event,
    ) -> anyhow::Result<Recipient> {
        let candidates = self.candidates(directory, position, event).await?;
        let (customer_id, is_awaited) = (&event.customer_id, directory.is_awaited(&event.name));
        'deciding: loop {
            let mut change = self.storage.open(customer_id).await?;
            if position <= change.recipient.routed || (candidates.is_empty() && !is_awaited) {
                return Ok(change.recipient);
            }
            let now = Timestamp::now();
            for (run, version) in &candidates {
                if let Some(rival) = change.recipient.rival_of(run)
                    && self.runs.has_ended(&id_of(rival, event)).await?
                {
                    self.give_up(customer_id, rival).await?;
                    continue 'deciding;
                }
                let ending = match change.recipient.enter(run, &version.chart, now) {
                    Ok(false) => continue,
                    Ok(true) => None,
                    Err(limit) => Some((now, Ending::Stopped(limit))),
                };
                change.put_run(None, &Run { ending, ..Run::begun(run, event, now) });
            }
            change.recipient.routed = position;
            if is_awaited {
                change.recipient.remember(position, event);
            }
            let recipient = change.recipient.clone();
            if self.storage.commit(change).await? {
                return Ok(recipient);
            }
        }
    }

    /// The runs that the event would begin for a customer who had no past.
    async fn candidates(
        &self,
        directory: &Directory,
        position: Position,
        event: &Event,
    ) -> anyhow::Result<Vec<(Live, Arc<Version>)>> {
        let mut candidates = Vec::new();
        let triggered: Vec<_> = directory.triggered_by(&event.name).collect();
        for (scenario_id, number, active_since) in triggered {
            let version = self.storage.version(scenario_id, number).await?;
            let entry_key = version.chart.entry_key_of(event).filter(|_| active_since <= event.at);
            let Some(entry_key) = entry_key else { continue };
            let run = Live {
                id: Storage::run_id(scenario_id, &event.customer_id, &event.id),
                scenario_id: scenario_id.to_owned(),
                version: number,
                entry_key,
                node_id: version.chart.trigger.clone(),
                trigger: position,
                triggered_at: event.at,
            };
            // A receipt can be published just as it is acknowledged.
            if event.receipt().is_none() || self.storage.run(&run.id).await?.is_none() {
                candidates.push((run, version));
            }
        }
        Ok(candidates)
    }

    async fn start(&self, recipient: &Recipient, run: &Live, event: &Event) -> anyhow::Result<()> {
        let version = self.storage.version(&run.scenario_id, run.version).await?;
        let state = RunState {
            customer_id: event.customer_id.clone(),
            walk: recipient.begin(run, &version.chart, event, Timestamp::now()),
            trace: event.trace.clone(),
            is_dropped: false,
        };
        let id = id_of(run, event);
        // The workflow of the run before may not have closed yet, or not have heard of its end.
        while !self.runs.start(&id, state.clone()).await?
            && self.storage.run(&run.id).await?.is_some_and(|run| run.is_live())
        {
            self.runs.evict(&id).await?;
        }
        Ok(())
    }

    async fn tell(&self, run: &Live, position: Position, event: &Event) -> anyhow::Result<()> {
        let version = self.storage.version(&run.scenario_id, run.version).await?;
        let Some(news) = version.chart.news_for(run, event, position) else { return Ok(()) };
        match self.runs.tell(&id_of(run, event), &run.id, news).await {
            Err(durable::Error::NotRunning) => self.give_up(&event.customer_id, run).await,
            told => Ok(told?),
        }
    }

    /// For a run whose workflow has ended. Unless that was terminated or lost, so has the run.
    async fn give_up(&self, customer_id: &str, run: &Live) -> anyhow::Result<()> {
        let ending = Ending::Stopped("Temporal no longer runs its workflow".to_owned());
        self.storage.end(customer_id, &run.id, ending).await?;
        Ok(())
    }
}

fn id_of(run: &Live, event: &Event) -> String {
    workflow_id(&run.scenario_id, &event.customer_id, &run.entry_key)
}
