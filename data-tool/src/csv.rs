//! Writes rows as CSV in which a spreadsheet finds no formula.

use std::io::Write;
use std::ops::ControlFlow;

use redstone_common::Result;

use crate::database::Sink;
use crate::link::unsent;
use crate::value::Value;

/// Without it, Excel does not read the file as UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel in East Asian locales takes the full-width forms too.
const BEGIN_A_FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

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
        _ => {
            let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
            let is_formula = visible.starts_with(BEGIN_A_FORMULA) || text.starts_with(['\t', '\r']);
            format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn numbers_stay_numbers_and_null_is_not_the_empty_text() {
        let values =
            [Value::Integer(-5), Value::text("-5"), Value::Null, Value::text(""), Value::Real(0.5)];
        assert_eq!(values.map(|value| field(&value)), ["-5", "\"'-5\"", "", "\"\"", "0.5"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_stays_in_its_cell_and_is_no_formula(text in "[=+@\\-＝ \t\r\n\",;a1é]{0,8}") {
            let field = field(&Value::text(&text));
            let inside = field.strip_prefix('"').unwrap().strip_suffix('"').unwrap();
            prop_assert!(!inside.replace("\"\"", "").contains('"'));
            let read = inside.replace("\"\"", "\"");
            prop_assert!(!read.trim_start().starts_with(BEGIN_A_FORMULA));
            prop_assert_eq!(read.trim_start_matches('\''), text);
        }
    }
}
