//! What returns did not find of their purchases' own points, since spends had taken those. If such
//! a spend is undone, the member ends up as if it had never been made.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Payment, Points, Revision, is_default, merged_swaps::MergedSwaps, purse::Purse};

/// For each kind of [`Cover`]. Further shortfalls are merged, which bounds a member's state.
const MAX_SEPARATE_COUNT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shortfalls {
    count: u64,
    /// Each with its number, from 1.
    open: VecDeque<(u64, Cover, Points)>,
    /// Swaps that are older than those in `open`.
    #[serde(default, skip_serializing_if = "is_default")]
    merged: MergedSwaps,
}

/// What a return did instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cover {
    /// It stopped at zero.
    WrittenOff,
    /// It took points that expire at another time. `None` is never.
    Swapped { own: Option<Timestamp>, other: Option<Timestamp> },
}

impl Shortfalls {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, cover: Cover, points: Points) {
        if points.is_zero() || matches!(cover, Cover::Swapped { own, other } if own == other) {
            return;
        }
        self.count += 1;
        self.open.push_back((self.count, cover, points));
    }

    /// Merges the entries beyond [`MAX_SEPARATE_COUNT`]. A replay of format 2 drops the oldest.
    pub fn compact_entries(&mut self, revision: Revision, now: Timestamp) {
        let excess_count = self.open.len().saturating_sub(MAX_SEPARATE_COUNT);
        if revision == Revision::Format2 {
            self.open.drain(..excess_count);
        } else if excess_count > 0 {
            self.merge_smallest_write_offs();
            self.merge_oldest_swaps(now);
        }
    }

    /// Adds the smallest write-off to the next one. A spend between the two then pays it if it is
    /// undone, though that spend did not cause it. Choosing the smallest minimizes that error.
    fn merge_smallest_write_offs(&mut self) {
        loop {
            let indexes: Vec<_> = (0..self.open.len())
                .filter(|&index| self.open[index].1 == Cover::WrittenOff)
                .collect();
            let smallest = indexes.array_windows().min_by_key(|[index, _]| self.open[*index].2);
            let Some(&[index, next_index]) =
                smallest.filter(|_| indexes.len() > MAX_SEPARATE_COUNT)
            else {
                return;
            };
            let points = self.open[index].2;
            self.open[next_index].2 += points;
            self.open.remove(index);
        }
    }

    fn merge_oldest_swaps(&mut self, now: Timestamp) {
        let swap_count = self.open.iter().filter(|entry| entry.1 != Cover::WrittenOff).count();
        let mut excess_count = swap_count.saturating_sub(MAX_SEPARATE_COUNT);
        self.open.retain(|&(number, cover, points)| match cover {
            Cover::Swapped { own, other } if excess_count > 0 => {
                self.merged.add_swap(number, own, other, points, now);
                excess_count -= 1;
                false
            }
            _ => true,
        });
    }

    /// For a payment that has just gone back into the purse. Swaps dates back, and returns how many
    /// of its points are owed. The oldest go first, since a later spend cannot be their cause.
    pub fn settle(&mut self, payment: &Payment, purse: &mut Purse) -> Points {
        let (mut owed, mut swapped) = (Points::ZERO, self.merged.settle_payment(payment, purse));
        for (_, cover, open) in self.open.iter_mut().filter(|it| it.0 > payment.shortfalls) {
            match *cover {
                Cover::WrittenOff => {
                    let part = (payment.points - owed).min(*open);
                    (*open, owed) = (*open - part, owed + part);
                }
                Cover::Swapped { own, other } => {
                    let most = (payment.points - swapped).min(payment.part_from(own)).min(*open);
                    let part = purse.take_from(own, most);
                    purse.credit(part, other);
                    (*open, swapped) = (*open - part, swapped + part);
                }
            }
        }
        self.open.retain(|(.., open)| !open.is_zero());
        owed
    }
}

impl Payment {
    pub(crate) fn part_from(&self, lot: Option<Timestamp>) -> Points {
        match lot {
            Some(lot) => self.lots.get(&lot).copied().unwrap_or_default(),
            None => self.points - self.lots.values().copied().sum(),
        }
    }
}
