use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One of a fixed number of key groups. A partition's keys share a hash tag, so that one script
/// can touch all of them on Redis Cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition(u8);

impl Partition {
    /// Part of the stored format.
    pub const COUNT: u8 = 16;

    pub fn of(id: &str) -> Self {
        Self((crc32fast::hash(id.as_bytes()) % u32::from(Self::COUNT)) as u8)
    }

    pub fn number(self) -> u8 {
        self.0
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::COUNT).map(Self)
    }

    /// Sorts `items` into partitions by their id, keeping their order within each.
    pub fn group<T>(
        items: impl IntoIterator<Item = T>,
        id: impl Fn(&T) -> &str,
    ) -> BTreeMap<Self, Vec<T>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for item in items {
            groups.entry(Self::of(id(&item))).or_default().push(item);
        }
        groups
    }

    /// Redis hashes only the first `{…}` of a key, so braces in `name` are harmless.
    pub fn key(self, service: &str, name: impl std::fmt::Display) -> String {
        format!("{service}:{{p{}}}:{name}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_in_the_partition_that_it_was_stored_in() {
        // CRC-32's published check value for this input is 0xCBF43926.
        assert_eq!(Partition::of("123456789").key("loyalty", "due"), "loyalty:{p6}:due");
    }
}
