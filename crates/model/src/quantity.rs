//! Kubernetes quantities as exact integers.

use std::{iter::Sum, ops::Add, str::FromStr};

/// A quantity in thousandths, the finest step that the API server keeps in a resource list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("{0:?} is not a quantity; write a number with an optional suffix, such as 500m, 2, 128Mi or 1G")]
    Malformed(String),
    #[error("{0:?} is too large; a quantity holds at most 8Ei")]
    TooLarge(String),
}

const MAX_MILLIS: i128 = i64::MAX as i128 * 1000;
/// Leaves room in an `i128` for the largest binary suffix.
const SIGNIFICANT_DIGITS: usize = 20;

impl Quantity {
    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * 1000)
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128)
    }

    /// Thousandths, saturating.
    pub fn millis(self) -> i64 {
        saturate(self.0)
    }

    /// Whole units, rounded up as kube-scheduler does, saturating.
    pub fn units(self) -> i64 {
        saturate((self.0 + 999).div_euclid(1000))
    }

    pub fn is_negative(self) -> bool {
        self.0 < 0
    }
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix) {
        return Some((10 * (power as u32 + 1), 0));
    }
    if let Some(power) = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix) {
        return Some((0, 3 * power as i64 - 9));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let malformed = || QuantityError::Malformed(text.to_owned());
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(malformed());
        }
        let (twos, tens) = scale(suffix).ok_or_else(malformed)?;

        let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0');
        let kept = digits.by_ref().take(SIGNIFICANT_DIGITS).fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
        let (dropped, inexact) = digits.fold((0, false), |(count, any), digit| (count + 1, any || digit != b'0'));
        let mantissa = (kept + u128::from(inexact)) << twos;
        let exponent = tens + 3 + dropped - fraction.len() as i64;
        let power = u32::try_from(exponent.abs()).ok().and_then(|exponent| 10_u128.checked_pow(exponent));
        let millis = match power {
            _ if mantissa == 0 => Some(0),
            Some(power) if exponent < 0 => Some(mantissa.div_ceil(power)),
            None if exponent < 0 => Some(1),
            power => power.and_then(|power| mantissa.checked_mul(power)),
        };
        // Kubernetes caps 8Ei, one more than an int64 holds, instead of refusing it.
        let millis = millis.filter(|millis| *millis <= MAX_MILLIS as u128 + 1000);
        let millis = (millis.ok_or_else(|| QuantityError::TooLarge(text.to_owned()))? as i128).min(MAX_MILLIS);
        Ok(Self(if text.starts_with('-') { -millis } else { millis }))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(quantities: I) -> Self {
        quantities.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn reads_every_notation() {
        for (text, units) in [
            ("1G", 1_000_000_000),
            ("1Gi", 1 << 30),
            ("1k", 1000),
            ("1e3", 1000),
            ("1E", 1_000_000_000_000_000_000),
            ("+.5Ki", 512),
            ("2.", 2),
            ("0e999999", 0),
            ("8Ei", i64::MAX),
            ("0000000000000000000000000007", 7),
        ] {
            assert_eq!(parse(text).units(), units, "{text}");
        }
        assert_eq!(parse("1750m").millis(), 1750);
        assert_eq!(parse("-1.5").millis(), -1500);
    }

    #[test]
    fn rounds_fractions_up() {
        assert_eq!(parse("1.1Gi"), parse("1181116006400m"));
        assert_eq!(parse("1.1Gi").units(), 1_181_116_007);
        assert_eq!(parse("1n").millis(), 1);
        assert_eq!(parse("1e-999999").millis(), 1);
        assert_eq!(parse("1.00000000000000000000000000001").millis(), 1001);
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in ["", "Gi", "1GB", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e1.5", "١"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::Malformed(text.into())));
        }
        for text in ["9Ei", "1e19", "1e2000000000"] {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError::TooLarge(text.into())));
        }
    }
}
