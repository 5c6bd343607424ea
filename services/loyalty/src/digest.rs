use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

/// Sixteen characters that stand for `content`.
pub fn of(content: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(content)[..12])
}

/// Returns a pseudonym for `name` within `scope`. Letter case and spacing of `name` are ignored.
pub fn derive_pseudonym(scope: &str, name: &str) -> String {
    let name = name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    of(format!("{scope}\0{name}"))
}
