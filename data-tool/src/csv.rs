//! Writes rows as CSV in which a spreadsheet finds no formula.

use std::io::Write;
use std::ops::ControlFlow;

use redstone_common::Result;
use redstone_common::spreadsheet::{BYTE_ORDER_MARK, text_cell};

use crate::database::Sink;
use crate::link::unsent;
use crate::value::Value;

pub struct Csv<'a>(pub &'a mut dyn Write);

impl Sink for Csv<'_> {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.0.write_all(BYTE_ORDER_MARK.as_bytes()).map_err(unsent)?;
        self.row(names.iter().map(|name| Value::text(name)).collect()).map(drop)
    }

    fn row(&mut self, values: Vec<Value>) -> Result<ControlFlow<()>> {
        let line = Vec::from_iter(values.iter().map(field)).join(",") + "\r\n";
        self.0.write_all(line.as_bytes()).map_err(unsent)?;
        Ok(ControlFlow::Continue(()))
    }
}

/// All text is quoted, which also tells the empty text from NULL.
fn field(value: &Value) -> String {
    let text = value.shown();
    let is_number = text.parse().is_ok_and(f64::is_finite);
    match value {
        Value::Null | Value::Boolean(_) => text.into(),
        Value::Integer(_) | Value::Real(_) | Value::Decimal(_) if is_number => text.into(),
        _ => text_cell(&text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_numbers_and_null_is_not_the_empty_text() {
        let values =
            [Value::Integer(-5), Value::text("-5"), Value::Null, Value::text(""), Value::Real(0.5)];
        assert_eq!(values.map(|value| field(&value)), ["-5", "\"'-5\"", "", "\"\"", "0.5"]);
    }
}
