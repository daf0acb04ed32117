//! The text that names one row as it was seen: the exact values of its key, and a digest of the rest.

use redstone_common::{Error, Result};
use ring::digest::{Context, SHA256};

use crate::value::{Value, from_hex, hex};

#[derive(Debug, PartialEq)]
pub struct RowKey {
    pub values: Vec<Value>,
    digest: String,
}

impl RowKey {
    pub fn new(values: Vec<Value>, row: &[Value]) -> Self {
        Self { values, digest: digest(row) }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut parts = text.split('.');
        let digest = parts.next().unwrap_or_default().to_owned();
        let values = parts.map(decode).collect::<Option<_>>().ok_or_else(not_given_out)?;
        Ok(Self { values, digest })
    }

    pub fn text(&self) -> String {
        self.values.iter().fold(self.digest.clone(), |text, value| {
            let (kind, bytes) = encode(value);
            format!("{text}.{kind}{}", hex(&bytes))
        })
    }

    pub fn matches(&self, row: &[Value]) -> bool {
        self.digest == digest(row)
    }
}

pub fn not_given_out() -> Error {
    Error::invalid("that is not the key of a row of this table; list the rows to get one")
}

fn digest(row: &[Value]) -> String {
    let mut context = Context::new(&SHA256);
    for (kind, bytes) in row.iter().map(encode) {
        context.update(format!("{kind}{}:", bytes.len()).as_bytes());
        context.update(&bytes);
    }
    hex(&context.finish().as_ref()[..12])
}

fn encode(value: &Value) -> (char, Vec<u8>) {
    match value {
        Value::Null => ('n', Vec::new()),
        Value::Boolean(truth) => ('y', vec![u8::from(*truth)]),
        Value::Integer(number) => ('i', number.to_be_bytes().into()),
        Value::Real(number) => ('r', number.to_be_bytes().into()),
        Value::Decimal(digits) => ('d', digits.as_bytes().into()),
        Value::Text(bytes) => ('t', bytes.clone()),
        Value::Blob(bytes) => ('b', bytes.clone()),
    }
}

fn decode(part: &str) -> Option<Value> {
    let (kind, digits) = part.split_at_checked(1)?;
    let bytes = from_hex(digits)?;
    Some(match kind {
        "n" => Value::Null,
        "y" => Value::Boolean(bytes == [1]),
        "i" => Value::Integer(i64::from_be_bytes(bytes.try_into().ok()?)),
        "r" => Value::Real(f64::from_be_bytes(bytes.try_into().ok()?)),
        "d" => Value::Decimal(String::from_utf8(bytes).ok()?),
        "t" => Value::Text(bytes),
        "b" => Value::Blob(bytes),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values() -> impl Strategy<Value = Vec<Value>> {
        let value = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::Boolean),
            any::<i64>().prop_map(Value::Integer),
            prop::num::f64::NORMAL.prop_map(Value::Real),
            "[0-9.]{1,5}".prop_map(Value::Decimal),
            any::<Vec<u8>>().prop_map(Value::Text),
            any::<Vec<u8>>().prop_map(Value::Blob),
        ];
        prop::collection::vec(value, 1..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_key_reads_back_and_fits_only_its_row(key in values(), row in values(), other in values()) {
            let read = RowKey::parse(&RowKey::new(key.clone(), &row).text()).unwrap();
            prop_assert!(read.matches(&row));
            prop_assert_eq!(read.matches(&other), row == other);
            prop_assert_eq!(read.values, key);
        }
    }
}
