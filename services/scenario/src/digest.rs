use sha2::{Digest, Sha256};

/// In 24 hexadecimal digits.
pub fn of(text: &str) -> String {
    Sha256::digest(text)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
