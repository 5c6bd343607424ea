//! Real-time order. A call takes effect between its start and its end, so it must observe a state
//! no earlier than any that was reported before it began.

use std::ops::RangeInclusive;

use super::{Findings, Invariant::ReadAfterWrite, model::Model};
use crate::recording::{Call, Micros, Request};

pub struct Order<'a> {
    model: &'a Model<'a>,
    /// The time of each answer, and the index of the state that it reported.
    observations: Vec<(Micros, usize)>,
}

impl<'a> Order<'a> {
    pub fn check(calls: &[Call], model: &'a Model<'a>, findings: &mut Findings) -> Self {
        let mut order = Self { model, observations: Vec::new() };
        for call in calls {
            let Some(index) = model.find_reported_entry_index(call) else { continue };
            if model.states[index].not_before > call.ended {
                let problem = "the ledger has it after a request that was sent later";
                findings.about(call, ReadAfterWrite, problem);
            }
            order.observations.push((call.ended, index));
        }

        let is_read = |call: &&Call| matches!(call.request, Request::Read | Request::Inspect);
        let mut reads: Vec<_> = calls.iter().filter(is_read).collect();
        reads.sort_by_key(|call| call.began);
        for read in reads {
            let Some(balance) = read.answer.balance() else { continue };
            // The earliest matching state constrains the later reads least.
            let indexes = order.get_possible_indexes(read.began, read.ended);
            match indexes.clone().find(|index| model.matches_balance(*index, balance)) {
                Some(index) => order.observations.push((read.ended, index)),
                None => {
                    let problem = format!("no balance after ledger entries {indexes:?} matches");
                    findings.about(read, ReadAfterWrite, &problem);
                }
            }
        }
        order
    }

    /// The indexes of the states that the member can have been in between `from` and `to`.
    pub fn get_possible_indexes(&self, from: Micros, to: Micros) -> RangeInclusive<usize> {
        let earlier = self.observations.iter().filter(|(time, _)| *time < from);
        let state_count = self.model.states.partition_point(|state| state.not_before <= to);
        earlier.map(|(_, index)| *index).max().unwrap_or(0)..=state_count - 1
    }
}
