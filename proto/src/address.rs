//! Validation and normalisation of email addresses and phone numbers.

use email_address::{EmailAddress, Options};
use tonic::Status;

use crate::{error::invalid, input};

const EMAIL_MAX_BYTES: usize = 254;
const PHONE_MAX_BYTES: usize = 64;

pub fn parse_email(field: &str, email: &str) -> Result<String, Status> {
    let email = email.trim();
    input::line(field, email, EMAIL_MAX_BYTES)?;
    let plain =
        Options::default().without_display_text().without_domain_literal().with_required_tld();
    EmailAddress::parse_with_options(email, plain)
        .map(|_| email.to_owned())
        .map_err(|_| invalid(field, "is not an address like ann@example.com"))
}

pub fn parse_phone(field: &str, phone: &str) -> Result<String, Status> {
    input::text(field, phone, PHONE_MAX_BYTES)?;
    let phone = phone.replace(|c: char| c.is_whitespace() || "-.()/".contains(c), "");
    let digits = phone_key(&phone);
    if (5..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        Ok(phone)
    } else {
        Err(invalid(field, "is not a number of 5 to 15 digits, like +44 20 7946 0000"))
    }
}

/// What makes two emails the same.
pub fn email_key(email: &str) -> String {
    email.to_lowercase()
}

/// What makes two parsed phones the same.
pub fn phone_key(phone: &str) -> &str {
    phone.strip_prefix('+').unwrap_or(phone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phone_loses_its_punctuation_and_must_be_digits() {
        assert_eq!(parse_phone("phone", "+1 (555) 010-99.88").unwrap(), "+15550109988");
        for bad in ["1234", "555-CALL-NOW", "++15550109988", "1234567890123456", "٥٥٥٠١٠٩"] {
            assert!(parse_phone("phone", bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_email_is_one_bare_address_and_errors_do_not_repeat_it() {
        assert_eq!(parse_email("email", " Zoë+1@Example.com ").unwrap(), "Zoë+1@Example.com");
        for bad in
            ["zoe", "zoe@host", "Zoe <zoe@a.com>", "zoe@a.com\r\nBcc: b@a.com", "zoe@a.b,c@d.e"]
        {
            assert!(!parse_email("email", bad).unwrap_err().message().contains("zoe"), "{bad}");
        }
    }
}
