//! The headers that tell a published app who is signed in (L5).

use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use redstone_proto::previewd::Visitor;

/// With these and all that is not ASCII escaped, `decodeURIComponent` gives the text back.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// Empty for a preview's visitor.
#[derive(Debug, Default)]
pub struct Identity(Vec<(HeaderName, HeaderValue)>);

impl Identity {
    pub fn of(Visitor { user_id, name, email, .. }: &Visitor) -> Self {
        let header = |(name, text): (&'static str, &String)| {
            let value = utf8_percent_encode(text.trim(), ESCAPED).to_string();
            let value = HeaderValue::try_from(value).ok().filter(|value| !value.is_empty())?;
            Some((HeaderName::from_static(name), value))
        };
        let all = [
            ("redstone-user-id", user_id),
            ("redstone-user-name", name),
            ("redstone-user-email", email),
        ];
        Self(all.into_iter().filter_map(header).collect())
    }

    pub fn tell(&self, headers: &mut HeaderMap) {
        for (name, value) in &self.0 {
            headers.insert(name, value.clone());
        }
    }
}

pub fn is_identity(header: &str) -> bool {
    header.starts_with("redstone-user")
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_name_arrives_as_one_ascii_value_that_decodes_to_it(name in "a(.|[%\r\n\0]){0,9}z") {
            let mut headers = HeaderMap::new();
            Identity::of(&Visitor { name: name.clone(), ..Default::default() }).tell(&mut headers);
            prop_assert_eq!(headers.len(), 1);
            let sent = headers["redstone-user-name"].to_str().unwrap();
            prop_assert_eq!(percent_decode(sent.as_bytes()).decode_utf8().unwrap(), name.as_str());
        }
    }
}
