//! The part of a member's past that Redis lacks, from its workflow's history.

use std::collections::BTreeMap;

use loyalty_rules::{CustomerId, Numbered, Position, Record, Snapshot};

use crate::temporal::Workflows;

/// Each by its number.
#[derive(Default)]
pub struct Past {
    pub commands: BTreeMap<u64, Numbered>,
    pub records: BTreeMap<u64, Record>,
    /// Whether the history has another record in the place of Redis's last.
    pub is_fork: bool,
}

impl Past {
    /// Goes back from `now` until a run began no later than `stored`, or Temporal has no more.
    pub async fn read(
        workflows: &Workflows,
        id: &CustomerId,
        now: &Snapshot,
        stored: Position,
    ) -> anyhow::Result<Self> {
        let (mut past, mut run_id) = (Self::default(), None);
        past.add(now.clone(), stored);
        while let Some(run) = workflows.past_run(id, run_id).await? {
            let began_at = run.snapshots[0].last().number;
            run.snapshots.into_iter().for_each(|snapshot| past.add(snapshot, stored));
            past.commands.extend(run.commands.into_iter().map(|it| (it.position.number, it)));
            run_id = run.previous;
            if run_id.is_none() || began_at <= stored.number {
                break;
            }
        }
        // The workflow may have gone on since.
        past.records.retain(|number, _| (stored.number + 1..=now.last().number).contains(number));
        past.commands.retain(|number, _| *number <= now.applied.number);
        Ok(past)
    }

    fn add(&mut self, snapshot: Snapshot, stored: Position) {
        let mut positions =
            snapshot.records.iter().map(|record| record.position).chain([snapshot.after]);
        self.is_fork |=
            positions.any(|position| position.number == stored.number && position != stored);
        self.records
            .extend(snapshot.records.into_iter().map(|record| (record.position.number, record)));
    }
}
