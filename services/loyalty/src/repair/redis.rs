//! Gives Redis the records that it lacks.

use anyhow::ensure;
use jiff::Timestamp;
use loyalty_rules::{
    Balance, Event, Kind, Numbered, Position, Record, Refusal, RequestKey, Snapshot,
};

use super::{Repair, past::Past};
use crate::{
    storage::{Committed, LOST_CODE, Outcome, Rebase, Stored},
    workflows::delivery::Spend,
};

const FORK: &str = "Redis and the workflow have different pasts, so it stays frozen. To go on from Redis, delete \
    the workflow in Temporal and repair again";

impl Repair<'_> {
    /// Returns whether it could.
    pub(super) async fn catch_redis_up(
        &mut self,
        mut workflow: Snapshot,
        stored: &Stored,
    ) -> anyhow::Result<bool> {
        // The ordinary way is enough for a write on its way, or a view that is damaged.
        if let Committed::Stored { .. } = self.storage.commit(self.id, &workflow).await? {
            if workflow.last() == stored.last_record
                && stored.member.as_ref() != Some(&workflow.member)
            {
                self.rebuilt.push("wrote its view again, from the workflow".to_owned());
            }
            return Ok(true);
        }
        let past = Past::read(self.workflows, self.id, &workflow, stored.last_record).await?;
        if past.is_fork {
            self.lost.push(FORK.to_owned());
            return Ok(false);
        }

        let (last, mut after, mut notes) = (workflow.last(), stored.last_record, Vec::new());
        let (mut unseen, mut unknown) = self.sort_inbox(&past, &workflow).await?;
        let mut records: Vec<_> = past.records.into_values().collect();
        let recovered = records.len();
        let first = records.first().map_or(last.number + 1, |record| record.position.number);
        if first > after.number + 1 {
            notes.push(format!(
                "records {} to {} are no longer in Temporal. One entry makes up for their points, but their \
                 vouchers are gone, and their ids would count again if they were sent again",
                after.number + 1, first - 1
            ));
            let position =
                if records.is_empty() { last } else { Position { number: first - 1, ..last } };
            records.insert(0, self.bridge(position, records.first(), &workflow, stored).await?);
            after.number = first - 2;
            unknown.extend(self.open_requests(&workflow, stored).await?);
        }
        ensure!(
            records.len() as u64 == last.number - after.number,
            "the workflow's history has a gap"
        );

        unknown.retain(|key| !records.iter().any(|record| record.request.as_ref() == Some(key)));
        unseen.retain(|key| {
            key.0 != Kind::Decide || !unknown.contains(&RequestKey(Kind::Adjust, key.1.clone()))
        });
        notes.extend(
            unknown.iter().map(|key| {
                format!("what became of the request {key} is not known, so it is closed")
            }),
        );
        notes.extend(self.review(&mut records).await?);

        let (at, balance) = (Timestamp::now(), workflow.member.balance());
        let outcome = Outcome { at, event: Event::Refused(Refusal::OutcomeLost), balance };
        let rebase = Rebase { applied: workflow.applied, after, unseen, unknown, outcome, notes };
        ensure!(
            self.storage.rebase(self.id, stored, rebase).await?,
            "the member changed during the repair: repeat it"
        );
        (workflow.after, workflow.records) = (after, records);
        self.store(&workflow, past.commands.into_values().map(|it| it.command).collect()).await?;
        self.rebuilt.push(format!("stored {recovered} records again, from the workflow's history"));
        Ok(true)
    }

    /// The queued requests that the workflow has not applied, and those of which that is not known.
    async fn sort_inbox(
        &self,
        past: &Past,
        workflow: &Snapshot,
    ) -> anyhow::Result<(Vec<RequestKey>, Vec<RequestKey>)> {
        let (mut unseen, mut unknown) = (Vec::new(), Vec::new());
        let latest = past.commands.values().map(|it| it.command.at).max().unwrap_or(Timestamp::MAX);
        for Numbered { position, command, .. } in
            self.storage.peek(self.id, isize::MAX as usize).await?.1
        {
            match past.commands.get(&position.number) {
                Some(applied) if applied.position == position => {}
                None if position.number <= workflow.applied.number && command.at <= latest => {
                    unknown.push(command.key())
                }
                _ => unseen.push(command.key()),
            }
        }
        Ok((unseen, unknown))
    }

    /// What is open in Redis, and may have ended in records that are lost.
    async fn open_requests(
        &self,
        workflow: &Snapshot,
        stored: &Stored,
    ) -> anyhow::Result<Vec<RequestKey>> {
        let still_open: Vec<_> = workflow.member.open_requests().collect();
        let ended = stored
            .member
            .iter()
            .flat_map(|it| it.open_requests())
            .filter(|key| !still_open.contains(key));
        let mut open: Vec<_> = ended.collect();
        let adjustments = self.storage.pending_adjustment_ids(self.id).await?;
        open.extend(adjustments.into_iter().map(|id| RequestKey(Kind::Adjust, id)));
        Ok(open)
    }

    /// One record in place of those that are lost, which takes the ledger to where `next` begins.
    async fn bridge(
        &self,
        position: Position,
        next: Option<&Record>,
        workflow: &Snapshot,
        stored: &Stored,
    ) -> anyhow::Result<Record> {
        let balance = next.map_or_else(|| workflow.member.balance(), Record::balance_before);
        let had = stored.member.as_ref().map(|member| member.balance()).unwrap_or_default();
        let outstanding = |it: &Balance| it.points + it.held_points;
        let event = Event::Restored {
            points: balance.points - had.points,
            outstanding: outstanding(&balance) - outstanding(&had),
        };
        let rules = self.storage.rules().await?.current().version;
        let (request, previous_tier, imported, erased, trace) = Default::default();
        Ok(Record {
            position,
            at: Timestamp::now(),
            request,
            event,
            balance,
            previous_tier,
            rules,
            imported,
            erased,
            trace,
        })
    }

    /// Sees to what the records tell of the other data that went back with them. Returns what is lost.
    async fn review(&self, records: &mut [Record]) -> anyhow::Result<Vec<String>> {
        let (mut notes, mut used) = (Vec::new(), Vec::new());
        let known_rules = self.storage.read_rules().await?.current().version;
        if let Some(version) =
            records.iter().map(|record| record.rules).max().filter(|it| *it > known_rules)
        {
            notes.push(format!("version {version} of the rules is gone: make that change again"));
        }
        for record in self.storage.decrypt_records(records).await?.iter() {
            if let (Event::Spent { voucher, .. }, Some(request)) = (&record.event, &record.request)
                && voucher.code == LOST_CODE
            {
                notes.push(format!(
                    "Redis lost the key that decrypts the voucher code of spend {:?}: refund it, \
                     unless the voucher was used",
                    request.1.0
                ));
            }
        }
        for record in records.iter_mut().rev() {
            match (&record.event, &record.request) {
                (Event::Erased, _) => {
                    notes.push("the customer had been erased: delete it again".to_owned())
                }
                (Event::Spent { voucher, .. }, Some(RequestKey(_, spend)))
                    if let Some(prize) = &voucher.prize =>
                {
                    let spend =
                        Spend { customer_id: self.id.clone(), redemption_id: spend.clone() };
                    self.storage.take_stock(&spend, &prize.id).await?;
                }
                (Event::Refused(Refusal::VoucherUsed), Some(refund)) => {
                    notes.push(format!(
                        "the voucher of the spend {:?} had been used: use it again",
                        refund.1.0
                    ));
                    used.push(refund.clone());
                }
                // The redemption service may have forgotten that use, and would now void the voucher.
                (Event::RefundOpened(_), Some(refund)) if used.contains(refund) => {
                    record.event = Event::Unchanged
                }
                _ => {}
            }
        }
        Ok(notes)
    }
}
