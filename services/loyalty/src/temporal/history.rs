//! What one run of a member's workflow did, from its history.

use durable::{Activity, Run};
use loyalty_rules::{Numbered, Snapshot};
use store::json;

use crate::workflows::member::{Delivery, MemberState, Reply, StoreRecords};

pub struct MemberRun {
    /// The run that continued as this one.
    pub previous: Option<String>,
    /// The first is what it began with.
    pub snapshots: Vec<Snapshot>,
    /// Those that it applied.
    pub commands: Vec<Numbered>,
}

impl MemberRun {
    pub fn read(run: Run) -> Result<Self, store::Error> {
        let mut snapshots = vec![json::decode::<MemberState>(&run.input)?.account.snapshot()];
        for reply in &run.update_replies {
            snapshots.extend(json::decode::<Reply>(reply)?);
        }
        for (_, input) in run.activity_inputs.iter().filter(|(name, _)| name == StoreRecords::NAME)
        {
            snapshots.push(json::decode::<StoreRecords>(input)?.snapshot);
        }

        // A Redis that went back hands numbers out again, and the workflow applied the first of each.
        let (mut commands, mut applied) = (Vec::new(), snapshots[0].applied);
        for input in &run.update_inputs {
            for numbered in json::decode::<Delivery>(input)?.batch.commands {
                if (numbered.position.number, numbered.previous)
                    == (applied.number + 1, applied.token)
                {
                    applied = numbered.position;
                    commands.push(numbered);
                }
            }
        }
        Ok(Self { previous: run.previous, snapshots, commands })
    }
}
