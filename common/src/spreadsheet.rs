//! Text for a CSV file, in which a spreadsheet finds no formula (U5).

/// Without it, Excel does not read the file as UTF-8.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel in East Asian locales takes the full-width forms too.
const BEGIN_A_FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// One field, always in quotes.
pub fn text_cell(text: &str) -> String {
    let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_formula = visible.starts_with(BEGIN_A_FORMULA) || text.starts_with(['\t', '\r']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_stays_in_its_cell_and_is_no_formula(text in "[=+@\\-＝ \t\r\n\",;a1é]{0,8}") {
            let field = text_cell(&text);
            let inside = field.strip_prefix('"').unwrap().strip_suffix('"').unwrap();
            prop_assert!(!inside.replace("\"\"", "").contains('"'));
            let read = inside.replace("\"\"", "\"");
            prop_assert!(!read.trim_start().starts_with(BEGIN_A_FORMULA));
            prop_assert_eq!(read.trim_start_matches('\''), text);
        }
    }
}
