//! A token, as people paste and save it.

use http::HeaderValue;
use redstone_common::{Code, Error, Result};

const LONGEST: usize = 1024;

/// It has no `Debug`, so that it cannot be printed by mistake.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Token(String);

impl Token {
    /// `source` says where `text` came from.
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let problem = match text {
            "" => "is empty",
            _ if text.contains(char::is_whitespace) => "holds more than one word",
            _ if text.len() > LONGEST => "is too long",
            _ if !text.bytes().all(|byte| byte.is_ascii_graphic()) => "is not plain ASCII text",
            _ => return Ok(Self(text.into())),
        };
        Err(Error::invalid(format!("{source} does not hold a token: it {problem}")))
    }

    /// An empty variable is refused, lest a script that lost its token act as somebody else.
    pub fn from_environment() -> Result<Option<Self>> {
        let text = std::env::var_os("REDSTONE_TOKEN");
        let parse = |text: std::ffi::OsString| {
            let parsed = Self::parse(&text.to_string_lossy(), "REDSTONE_TOKEN");
            parsed.map_err(|error| Error { code: Code::Unauthenticated, ..error })
        };
        text.map(parse).transpose()
    }

    /// The value of `Authorization`.
    pub fn header(&self) -> Result<HeaderValue> {
        let header = HeaderValue::try_from(format!("Bearer {}", self.0));
        let mut header = header.map_err(|_| Error::invalid("the stored token is damaged"))?;
        header.set_sensitive(true);
        Ok(header)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_surrounds_a_token_is_dropped_and_two_are_refused(
            before in "\u{feff}?[ \t\r\n]{0,3}",
            token in "rs_[a-f0-9]{8}",
            after in "[ \t\r\n]{1,3}",
        ) {
            let pasted = format!("{before}{token}{after}");
            prop_assert_eq!(&Token::parse(&pasted, "it").unwrap().0, &token);
            let refusal = Token::parse(&pasted.repeat(2), "it").err().unwrap();
            prop_assert!(!refusal.message.contains(&token));
        }
    }
}
