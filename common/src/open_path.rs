//! The paths of a published app that need no sign-in, such as a webhook's (L5).

use crate::{Error, Result};

const MOST_BYTES: usize = 200;

/// A path with all that lies beneath it. It is never the whole app.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenPath(String);

/// No server reads one of these as anything but itself.
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~@:+=,".contains(&byte)
}

fn is_plain_name(name: &str) -> bool {
    name.bytes().all(is_plain) && name.bytes().any(|byte| byte != b'.')
}

impl std::str::FromStr for OpenPath {
    type Err = Error;

    /// `/hooks`, `/hooks/` and `/hooks/*` are the same.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let path = text.strip_suffix("/*").or_else(|| text.strip_suffix('/')).unwrap_or(text);
        if path.is_empty() {
            return Err(Error::invalid(
                "an open path such as /webhooks names a part of the app; to open all of it, make it public",
            ));
        }
        let is_valid = |names: &str| names.split('/').all(is_plain_name);
        if path.len() > MOST_BYTES || !path.strip_prefix('/').is_some_and(is_valid) {
            return Err(Error::invalid(format!(
                "an open path looks like /webhooks/stripe: it begins with /, has at most {MOST_BYTES} \
                 letters, digits and -._~@:+=, and has no query, wildcard or .."
            )));
        }
        Ok(Self(path.to_owned()))
    }
}

impl OpenPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a request's path, as sent, is this one or beneath it. Servers differ over escapes,
    /// `;` and doubled slashes, so a path with any of them is not.
    pub fn covers(&self, path: &str) -> bool {
        match path.strip_prefix(&self.0) {
            Some("" | "/") => true,
            Some(rest) => rest.strip_prefix('/').is_some_and(|names| {
                names.strip_suffix('/').unwrap_or(names).split('/').all(is_plain_name)
            }),
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn hooks() -> OpenPath {
        "/api/hooks".parse().unwrap()
    }

    #[test]
    fn an_open_path_is_read_as_people_write_it_and_is_never_the_whole_app() {
        for same in ["/api/hooks/", "/api/hooks/*", " /api/hooks\r\n"] {
            assert_eq!(same.parse::<OpenPath>().unwrap(), hooks());
        }
        for bad in ["", "/", "/*", "//", "hooks", "/a//b", "/a/..", "/a?b", "/a%2f", "/*/a", "/a*"]
        {
            assert!(bad.parse::<OpenPath>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn plain_paths_beneath_an_open_path_are_open(rest in r"(/\.?[a-zA-Z0-9_@:-]{1,5}){0,3}/?") {
            let path = ["/api/hooks", &rest].concat();
            prop_assert!(hooks().covers(&path));
        }

        #[test]
        fn no_spelling_widens_an_open_path(
            path in r"/api/hooks([a-z.;%-]|(/[a-z]{1,2})?(/\.{1,3}/|/\.\.;|//|/%2e|/%252[ef]|/\\|/a;|/\t|/‥))[a-z/]{0,4}|/api|/API/hooks|//api/hooks|/x/api/hooks",
        ) {
            prop_assert!(!hooks().covers(&path));
        }
    }
}
