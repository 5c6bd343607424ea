//! Encryption of voucher codes on their way into Temporal, and decryption on their way out.
//!
//! A code is a bearer secret, and anyone with the Temporal UI can read a history. The histories still
//! contain the ciphertext, because a repair recovers lost vouchers from them. The key is in Redis,
//! which holds the codes in plain text anyway.

use std::{borrow::Cow, sync::LazyLock};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use loyalty_rules::{Event, Record, Voucher};
use redis::{Cmd, Script};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use store::Error;

use super::{Storage, keys};

/// Replaces a code whose key Redis has lost. No typed code matches it: those are normalized to an
/// alphabet without `L` and `O`.
pub const LOST_CODE: &str = "LOST";
const CIPHERTEXT_PREFIX: &str = "encrypted:";
const KEY_BYTES: usize = 32;

static CREATE_KEY: LazyLock<Script> =
    LazyLock::new(|| Script::new(include_str!("lua/create_key.lua")));

pub struct CodeCipher(LessSafeKey);

impl Storage {
    /// Reads the key, or creates it if Redis has none. It is not cached, so that all replicas use
    /// the same key after Redis has been restored.
    pub async fn load_code_cipher(&self) -> Result<CodeCipher, Error> {
        let stored: Option<Vec<u8>> = self.redis.query(&Cmd::get(keys::VOUCHER_CODE_KEY)).await?;
        if let Some(key) = stored {
            return CodeCipher::new(&key);
        }
        let new_key = rand::random::<[u8; KEY_BYTES]>().to_vec();
        let key: Vec<u8> =
            self.redis.script(CREATE_KEY.key(keys::VOUCHER_CODE_KEY).arg(new_key)).await?;
        CodeCipher::new(&key)
    }

    /// Encrypts each code that is in plain text.
    pub async fn encrypt_codes(&self, vouchers: Vec<&mut Voucher>) -> Result<(), Error> {
        self.transform_codes(vouchers, CodeCipher::encrypt).await
    }

    /// Decrypts each code that is encrypted. Histories of format 2 contain codes in plain text.
    pub async fn decrypt_codes(&self, vouchers: Vec<&mut Voucher>) -> Result<(), Error> {
        self.transform_codes(vouchers, CodeCipher::decrypt).await
    }

    /// Returns `records` with their codes decrypted.
    pub async fn decrypt_records<'a>(
        &self,
        records: &'a [Record],
    ) -> Result<Cow<'a, [Record]>, Error> {
        let has_voucher =
            |record: &Record| matches!(record.event, Event::Spent { .. } | Event::RefundOpened(_));
        if !records.iter().any(has_voucher) {
            return Ok(records.into());
        }
        let mut records = records.to_vec();
        let vouchers = records.iter_mut().filter_map(|record| match &mut record.event {
            Event::Spent { voucher, .. } | Event::RefundOpened(voucher) => Some(voucher),
            _ => None,
        });
        let vouchers = vouchers.collect();
        self.decrypt_codes(vouchers).await?;
        Ok(records.into())
    }

    async fn transform_codes(
        &self,
        vouchers: Vec<&mut Voucher>,
        transform: fn(&CodeCipher, &str) -> String,
    ) -> Result<(), Error> {
        if !vouchers.is_empty() {
            let cipher = self.load_code_cipher().await?;
            for voucher in vouchers {
                voucher.code = transform(&cipher, &voucher.code);
            }
        }
        Ok(())
    }
}

impl CodeCipher {
    fn new(key: &[u8]) -> Result<Self, Error> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).map_err(|_| {
            let (name, length) = (keys::VOUCHER_CODE_KEY, key.len());
            Error::Unreadable(format!("{name} has {length} bytes, expected {KEY_BYTES}"))
        })?;
        Ok(Self(LessSafeKey::new(key)))
    }

    /// Returns the prefix, then the base64 of a random nonce, the ciphertext and its tag.
    fn encrypt(&self, code: &str) -> String {
        if code.starts_with(CIPHERTEXT_PREFIX) {
            return code.to_owned();
        }
        let (nonce, mut buffer) = (rand::random::<[u8; NONCE_LEN]>(), code.as_bytes().to_vec());
        self.0
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::empty(),
                &mut buffer,
            )
            .expect("a code is far below the cipher's length limit");
        let encoded = BASE64_URL_SAFE_NO_PAD.encode([nonce.as_slice(), &buffer].concat());
        format!("{CIPHERTEXT_PREFIX}{encoded}")
    }

    fn decrypt(&self, code: &str) -> String {
        match code.strip_prefix(CIPHERTEXT_PREFIX) {
            Some(encoded) => self.open_ciphertext(encoded).unwrap_or_else(|| LOST_CODE.to_owned()),
            None => code.to_owned(),
        }
    }

    fn open_ciphertext(&self, encoded: &str) -> Option<String> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
        let (nonce, buffer) = bytes.split_first_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        String::from_utf8(self.0.open_in_place(nonce, Aad::empty(), buffer).ok()?.to_vec()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "7K3M-Q9XD-2WHT-B5NC-R8FA";

    #[test]
    fn only_the_same_key_decrypts_a_code_and_both_directions_are_idempotent() {
        let [cipher, other_cipher] =
            [1, 2].map(|byte| CodeCipher::new(&[byte; KEY_BYTES]).unwrap());
        let encrypted = cipher.encrypt(CODE);
        assert!(!encrypted.contains("7K3M"));
        assert_ne!(cipher.encrypt(CODE), encrypted, "each encryption has its own nonce");
        assert_eq!(cipher.encrypt(&encrypted), encrypted);
        assert_eq!([cipher.decrypt(&encrypted), cipher.decrypt(CODE)], [CODE; 2]);
        assert_eq!(other_cipher.decrypt(&encrypted), LOST_CODE);
    }
}
