//! The programme's totals, which each commit keeps current.

use futures::future::try_join_all;
use jiff::civil::Date;
use loyalty_rules::{Movement, Tier};
use store::{Error, Partition};
use strum::VariantArray;

use super::{Storage, keys};

/// The change in outstanding points under each heading.
pub struct Moved(Vec<i64>);

/// `None` is all time.
pub(super) fn field(day: Option<Date>, movement: Movement) -> String {
    let movement: &str = movement.into();
    day.map_or(movement.to_owned(), |day| format!("{day} {movement}"))
}

impl Moved {
    pub fn by(&self, movement: Movement) -> i64 {
        self.0[movement as usize]
    }

    pub fn net(&self) -> i64 {
        self.0.iter().sum()
    }
}

impl Storage {
    /// For each of `days`, and how many current members have reached each of `tiers`.
    pub async fn totals(
        &self,
        days: &[Option<Date>],
        tiers: &[Tier],
    ) -> Result<(Vec<Moved>, Vec<i64>), Error> {
        let fields_of = |day| Movement::VARIANTS.iter().map(move |movement| field(day, *movement));
        let fields: Vec<_> = days.iter().copied().flat_map(fields_of).collect();
        let reads = Partition::all().map(async |partition| {
            let mut counts = redis::pipe();
            for tier in tiers {
                counts.zcount(keys::lifetimes(partition), tier.from.0, "+inf");
            }
            let moved = redis::Cmd::hmget(keys::totals(partition), &fields);
            tokio::try_join!(
                self.redis.query::<Vec<Option<i64>>>(&moved),
                self.redis.pipeline::<Vec<Option<i64>>>(counts.atomic())
            )
        });
        let (moved, counts): (Vec<_>, Vec<_>) = try_join_all(reads).await?.into_iter().unzip();
        let moved = add_up(&moved);
        let days = moved.chunks(Movement::VARIANTS.len()).map(|day| Moved(day.to_vec()));
        Ok((days.collect(), add_up(&counts)))
    }
}

fn add_up(partitions: &[Vec<Option<i64>>]) -> Vec<i64> {
    let sum_at = |place: usize| partitions.iter().filter_map(|numbers| numbers[place]).sum();
    (0..partitions[0].len()).map(sum_at).collect()
}
