//! Vouchers' codes: five groups of four symbols. The first symbol tells the partition, which leaves 96
//! bits from a cryptographic generator.

use store::Partition;

/// Crockford's base 32, which has no letters that look like digits.
const SYMBOLS: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LENGTH: usize = 20;

pub fn new(partition: Partition) -> String {
    loop {
        let symbol = |_| char::from(SYMBOLS.as_bytes()[rand::random_range(..SYMBOLS.len())]);
        let code = grouped(&(0..LENGTH).map(symbol).collect::<Vec<_>>());
        if partition_of(&code) == partition {
            return code;
        }
    }
}

pub fn partition_of(code: &str) -> Partition {
    let first = code.chars().next().and_then(|symbol| SYMBOLS.find(symbol)).unwrap_or(0);
    Partition::all().cycle().nth(first).expect("a cycle has no end")
}

/// The usual spelling of a code as a person may have typed it.
pub fn respell(typed: &str) -> String {
    let symbols = typed.chars().filter(|c| *c != '-' && !c.is_whitespace()).map(|c| {
        match c.to_ascii_uppercase() {
            'O' => '0',
            'I' | 'L' => '1',
            symbol => symbol,
        }
    });
    grouped(&symbols.collect::<Vec<_>>())
}

fn grouped(symbols: &[char]) -> String {
    symbols.chunks(4).map(String::from_iter).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_place_of_a_code_takes_every_symbol() {
        let codes: Vec<_> =
            Partition::all().cycle().take(2_000).map(|at| new(at).replace('-', "")).collect();
        for place in 0..LENGTH {
            let seen: HashSet<_> = codes.iter().map(|code| code.as_bytes()[place]).collect();
            assert_eq!(seen.len(), 32);
        }
    }

    #[test]
    fn a_code_may_be_typed_loosely() {
        assert_eq!(respell(" 7k3m q9xd-2whtb5nc-o8Il"), "7K3M-Q9XD-2WHT-B5NC-0811");
    }
}
