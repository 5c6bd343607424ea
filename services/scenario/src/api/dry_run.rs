//! `DryRun`.

use jiff::{SignedDuration, Timestamp};
use proto::{error::invalid, input, scenario as pb, time};
use scenario_rules::{DryRun, Event};

use super::{Api, Reply, not_found};

const MAX_EVENTS: usize = 100;

impl Api {
    pub(super) async fn dry_run(&self, request: pb::DryRunRequest) -> Reply<pb::DryRunResponse> {
        let pb::DryRunRequest { graph, customer_id, fields, start_at, events, receipts } = request;
        input::id("customer_id", &customer_id)?;
        let chart = self.valid_chart(&graph.unwrap_or_default()).await?;
        let start = start_at.map_or(Ok(Timestamp::now()), |at| time::decode("start_at", at))?;
        if events.len() > MAX_EVENTS {
            return Err(invalid("events", format!("can have {MAX_EVENTS} items")));
        }

        let event = |path: &str, r#type, fields, at| {
            let (id, customer_id) = ("dry".to_owned(), customer_id.clone());
            Event::parse(path, pb::Event { id, r#type, customer_id, fields, occurred_at: None }, at)
        };
        let trigger = event("", chart.node(&chart.trigger).1.event.clone(), fields, start)?;
        let later = events.into_iter().enumerate().map(|(place, later)| {
            let after = SignedDuration::from_secs(later.after.unwrap_or_default().seconds);
            let at = start.checked_add(after).ok().filter(|at| *at >= start);
            let path = format!("events[{place}].");
            let at = at.ok_or_else(|| invalid(&format!("{path}after"), "is out of range"))?;
            event(&path, later.r#type, later.fields, at)
        });
        let later = later.collect::<Reply<_>>()?;
        let receipts = receipts.into_iter().map(|(node, receipt)| {
            let send = chart.nodes().find(|(id, kind, _)| *id == node && kind.channel().is_some());
            let problem = "must give delivered, failed or timeout for the id of a send";
            let output = send.and_then(|(_, kind, _)| kind.output(&receipt));
            Ok((node, output.ok_or_else(|| invalid("receipts", problem))?))
        });
        let receipts = receipts.collect::<Reply<_>>()?;

        let mut person = self.peers.person(&customer_id).await?;
        self.storage.load_opt_outs(&mut person).await?;
        person.customer.as_ref().ok_or_else(|| not_found("customer_id", "customer"))?;
        let policy = &self.peers.policy(&self.storage.policy().await?).await?;
        let recipient = self.storage.open(&customer_id).await?.recipient;
        let link = &self.peers.unsubscribe_link("example").unwrap_or_default();
        let played = self.sandbox.run_task(|executor| {
            DryRun { chart: &chart, policy, person, recipient, link, receipts, executor }
                .play(trigger, later)
        });
        played.await
    }
}
