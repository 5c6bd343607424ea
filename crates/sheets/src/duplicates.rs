//! Finds the rows that are about the same person. Memory grows with those rows, and not with the file.

use std::collections::HashMap;

use fastbloom::BloomFilter;

/// 8 MiB, at which ten million keys give one false suspect in twenty.
const FILTER_BITS: usize = 1 << 26;
const LINES_NAMED: usize = 5;

pub struct Duplicates {
    seen: BloomFilter,
    /// The keys that may have been seen twice, with their first few lines.
    suspects: HashMap<String, Vec<u64>>,
}

impl Duplicates {
    pub fn new() -> Self {
        Self { seen: BloomFilter::with_num_bits(FILTER_BITS).hashes(4), suspects: HashMap::new() }
    }

    /// For the first pass.
    pub fn note(&mut self, key: String) {
        if self.seen.insert(&key) {
            self.suspects.insert(key, Vec::new());
        }
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// For the second pass.
    pub fn locate(&mut self, key: &str, line: u64) {
        if let Some(lines) = self.suspects.get_mut(key).filter(|lines| lines.len() <= LINES_NAMED) {
            lines.push(line);
        }
    }

    /// The other lines that have this key, in words.
    pub fn others(&self, key: &str, line: u64) -> Option<String> {
        let others = self.suspects.get(key)?.iter().filter(|other| **other != line);
        match &others.map(u64::to_string).collect::<Vec<_>>()[..] {
            [] => None,
            [other] => Some(format!("line {other}")),
            others => Some(format!("lines {}", others.join(", "))),
        }
    }
}
