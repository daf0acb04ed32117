//! One value from either database, and how it is shown.

use std::borrow::Cow;

use redstone_proto::data_tool::{Cell, cell};

/// Past this, a JSON reader that uses doubles would round an integer.
const MAX_EXACT: u64 = (1 << 53) - 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    /// PostgreSQL's digits for a number that need not be whole.
    Decimal(String),
    /// SQLite does not check that it is UTF-8.
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    /// Empty for NULL.
    pub fn shown(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Boolean(truth) => truth.to_string().into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Real(number) => format!("{number:?}").into(),
            Self::Decimal(digits) => digits.into(),
            Self::Text(bytes) => String::from_utf8_lossy(bytes),
            Self::Blob(bytes) => format!("\\x{}", hex(bytes)).into(),
        }
    }

    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(number) => *number,
            Self::Boolean(truth) => (*truth).into(),
            _ => 0,
        }
    }

    pub fn cell(&self) -> Cell {
        let value = match self {
            Self::Null => return Cell::default(),
            Self::Boolean(truth) => Some(cell::Value::Boolean(*truth)),
            Self::Integer(number) => exact_integer(*number),
            Self::Real(number) => number.is_finite().then_some(cell::Value::Real(*number)),
            Self::Decimal(digits) => exact_decimal(digits),
            Self::Text(_) | Self::Blob(_) => None,
        };
        Cell { value: value.or_else(|| Some(cell::Value::Text(self.shown().into_owned()))) }
    }
}

fn exact_integer(number: i64) -> Option<cell::Value> {
    (number.unsigned_abs() <= MAX_EXACT).then_some(cell::Value::Integer(number))
}

/// A number only if the nearest double reads back as the same one.
fn exact_decimal(digits: &str) -> Option<cell::Value> {
    if let Ok(number) = digits.parse() {
        return exact_integer(number);
    }
    let number: f64 = digits.parse().ok()?;
    let plain = digits.trim_end_matches('0').trim_end_matches('.');
    let is_exact = digits.contains('.') && number.to_string() == plain;
    (number.is_finite() && is_exact).then_some(cell::Value::Real(number))
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |half: u8| char::from(b"0123456789abcdef"[usize::from(half)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let half = |digit: &u8| char::from(*digit).to_digit(16);
    let byte = |pair: &[u8]| Some((half(pair.first()?)? << 4 | half(pair.get(1)?)?) as u8);
    digits.as_bytes().chunks(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_text_exactly_when_a_double_would_change_it() {
        use cell::Value::{Integer, Real, Text};
        let decimal = |digits: &str| Value::Decimal(digits.into());
        for (value, expected) in [
            (Value::Integer((1 << 53) - 1), Integer((1 << 53) - 1)),
            (Value::Integer(i64::MIN), Text("-9223372036854775808".into())),
            (Value::Real(f64::INFINITY), Text("inf".into())),
            (decimal("100"), Integer(100)),
            (decimal("19.90"), Real(19.9)),
            (decimal("100.00"), Real(100.0)),
            (decimal("0.00"), Real(0.0)),
            (decimal("0.12345678901234567891"), Text("0.12345678901234567891".into())),
            (decimal("NaN"), Text("NaN".into())),
        ] {
            assert_eq!(value.cell().value, Some(expected));
        }
    }
}
