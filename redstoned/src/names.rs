//! What a project or a snapshot may be called.

use std::sync::LazyLock;

use redstone_common::ids::{ProjectId, SnapshotId};
use redstone_common::{Error, Result};
use regex::Regex;

const MAX_CHARACTERS: usize = 100;
/// Leaves room for a number that makes a suggested name unique.
const MAX_SUGGESTED: usize = MAX_CHARACTERS - 10;

/// One line of text that cannot be taken for an id or a flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String);

impl Name {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let rule = if text.is_empty() || text.chars().count() > MAX_CHARACTERS {
            format!("a name has 1 to {MAX_CHARACTERS} characters")
        } else if text.contains(is_invisible) {
            "a name is one line, without control characters".into()
        } else if shows_nothing(text) {
            "a name needs a visible character, and cannot be . or ..".into()
        } else if text.starts_with('-') {
            "a name cannot start with a hyphen".into()
        } else if text.parse::<ProjectId>().is_ok() || text.parse::<SnapshotId>().is_ok() {
            "a name cannot have the form of an id".into()
        } else {
            return Ok(Self(text.into()));
        };
        Err(Error::invalid(rule))
    }

    /// The name nearest to any text, such as a folder's name.
    pub fn like(text: &str) -> Self {
        let visible = text.chars().filter(|character| !is_invisible(*character));
        let start = visible.skip_while(|character| *character == '-' || character.is_whitespace());
        Self::parse(&start.take(MAX_SUGGESTED).collect::<String>())
            .unwrap_or_else(|_| Self("project".into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name that npm takes for a package.
    pub fn for_npm(&self) -> String {
        let lower = self.0.to_ascii_lowercase();
        let words = lower.split(|character: char| !character.is_ascii_alphanumeric());
        let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        if joined.is_empty() { "app".into() } else { joined }
    }
}

fn is_invisible(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A URL drops `.` and `..` from its path, so those are as good as no name.
fn shows_nothing(text: &str) -> bool {
    static BLANK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\s\p{Default_Ignorable_Code_Point}\u{2800}]").expect("the pattern is valid")
    });
    matches!(&*BLANK.replace_all(text, ""), "" | "." | "..")
}

/// A caller's text in quotes, for an error: short, and on one line.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_CHARACTERS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_is_any_line_that_is_not_an_id_or_a_flag() {
        for good in ["shop", "My Café", "<b>bold</b>", "../x", "商店", "...", "👩\u{200d}💻"]
        {
            assert_eq!(Name::parse(&format!(" {good} ")).unwrap().as_str(), good);
        }
        let (id, long) = (ProjectId::random().to_string(), "x".repeat(101));
        for bad in [".", "..", "\u{200b}", "\u{feff} \u{3164}", ".\u{200b}."] {
            assert!(Name::parse(bad).is_err(), "{bad:?}");
        }
        for bad in ["", "  ", "a\nb", "a\x1b[2J", "a\u{202e}b", "--json", &id, &long] {
            assert!(Name::parse(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_package_is_named_after_its_project() {
        assert_eq!(Name::like("My \"Shop\" 2!").for_npm(), "my-shop-2");
        assert_eq!(Name::like("商店").for_npm(), "app");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_suggests_a_name_that_can_take_a_number(text in "(?s)[- ]{0,3}.{0,150}") {
            let numbered = format!("{}-123456", Name::like(&text).as_str());
            prop_assert!(Name::parse(&numbered).is_ok());
        }
    }
}
