//! Ids, points and money.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Neg, Sub, SubAssign},
};

use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};

const MAX_AMOUNT: u32 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CustomerId(pub String);

/// An id from the caller, or one made up for a request that has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RequestId(pub String);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Points(pub i64);

/// What was paid, or paid back, with its currency's decimal places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount(pub Decimal);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Money {
    pub value: Decimal,
    pub currency: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("is required")]
    Empty,
    #[error("must be digits with an optional decimal point, like \"19.99\"")]
    NotDecimal,
    #[error("must be above zero")]
    NotPositive,
    #[error("must have at most {0} decimal places")]
    TooPrecise(u32),
    #[error("must be at most {0}")]
    TooLarge(u32),
}

impl Points {
    pub const ZERO: Self = Self(0);
    /// The most that a member can have. Below it the sum over millions of members cannot overflow.
    pub const MAX: Self = Self(1_000_000_000_000);

    pub fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }
}

impl Add for Points {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Points {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Points {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Points {
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Neg for Points {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Points {
    fn sum<I: Iterator<Item = Self>>(points: I) -> Self {
        points.fold(Self::ZERO, Self::add)
    }
}

impl Amount {
    pub fn parse(text: &str, decimal_places: u32) -> Result<Self, DecimalError> {
        parse_decimal(text, decimal_places, MAX_AMOUNT).map(Self)
    }

    pub fn decimal_places(self) -> u32 {
        self.0.scale()
    }

    /// Rounded down once, after every multiplier.
    pub fn points_at(self, rate: Decimal) -> Points {
        (self.0 * rate).floor().to_i64().map_or(Points::MAX, Points)
    }
}

/// A number above zero, with exactly `places` decimal places. Stricter than `Decimal`, which takes
/// "1_000" and rounds away what it cannot hold.
pub fn parse_decimal(text: &str, places: u32, max: u32) -> Result<Decimal, DecimalError> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if text.is_empty() {
        return Err(DecimalError::Empty);
    } else if !is_digits(whole) || !is_digits(fraction) {
        return Err(DecimalError::NotDecimal);
    } else if unsigned != text {
        return Err(DecimalError::NotPositive);
    }

    let (fraction, width) = (fraction.trim_end_matches('0'), places as usize);
    if fraction.len() > width {
        return Err(DecimalError::TooPrecise(places));
    }
    let digits = format!("{whole}{fraction:0<width$}").parse();
    match Decimal::new(digits.map_err(|_| DecimalError::TooLarge(max))?, places) {
        number if number.is_zero() => Err(DecimalError::NotPositive),
        number if number > max.into() => Err(DecimalError::TooLarge(max)),
        number => Ok(number),
    }
}

macro_rules! display_inner {
    ($($newtype:ty),*) => {$(
        impl fmt::Display for $newtype {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

display_inner!(CustomerId, RequestId, Points, Amount);

#[cfg(test)]
mod tests {
    use super::{DecimalError::*, *};

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for text in ["19.9", "19.90", "019.900000000000000000000000000000000000"] {
            assert_eq!(Amount::parse(text, 2).unwrap().to_string(), "19.90");
        }
    }

    #[test]
    fn a_bad_amount_is_refused_for_its_own_reason() {
        let cases = [
            (Empty, &[""][..]),
            (
                NotDecimal,
                &["abc", "1,50", "1e3", "1_000", "NaN", " 1", "+1", "$1", ".", "1.", "1.2.3"],
            ),
            (NotPositive, &["0", "0.00", "-5", "-0.01"]),
            (TooPrecise(2), &["1.234", "1.00000000000000000000000000000000001"]),
            (TooLarge(MAX_AMOUNT), &["1000000000.01", "99999999999999999999999999999999999999"]),
        ];
        for (error, texts) in cases {
            for text in texts {
                assert_eq!(Amount::parse(text, 2).as_ref(), Err(&error), "{text}");
            }
        }
    }
}
