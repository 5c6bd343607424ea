//! The hash tags that place keys on the nodes of a Redis Cluster.

use crate::Partition;

pub const GLOBAL_TAG: &str = "all";
const PROGRAMME_TAG: &str = "programme";

/// Returns a key of this crate's that has the hash tag `tag`.
pub fn build_key(tag: &str, name: &str) -> String {
    format!("loyaltymesh:{{{tag}}}:{name}")
}

/// Returns one key for each hash tag that the services use.
pub fn build_key_per_tag(name: &str) -> impl Iterator<Item = String> {
    let partition_keys = Partition::all().map(move |partition| partition.key("loyaltymesh", name));
    partition_keys.chain([GLOBAL_TAG, PROGRAMME_TAG].map(|tag| build_key(tag, name)))
}

/// Returns the part of `key` that Redis hashes: its first `{…}`, or else all of it.
pub fn extract_tag(key: &[u8]) -> &str {
    let key = key.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty()).unwrap_or(key)
}

#[cfg(test)]
mod tests {
    use redis::cluster_routing::Slot;

    use super::*;

    #[test]
    fn a_key_built_from_an_extracted_tag_has_the_same_slot() {
        for key in ["loyalty:{p3}:head:{x}", "loyalty:{programme}:stock", "loyaltymesh:format"] {
            let built_key = build_key(extract_tag(key.as_bytes()), "replicas");
            assert!(Slot::for_key(&built_key) == Slot::for_key(key), "{key}");
        }
    }
}
