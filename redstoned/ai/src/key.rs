//! A provider's key: it cannot be printed or serialized, and is wiped on drop.

use std::fmt;

use http::HeaderValue;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};

use crate::redaction::Redactor;
use crate::{Code, Error};

/// ```compile_fail
/// let key = redstone_ai::ApiKey::new("key".into());
/// serde_json::to_string(&key);
/// ```
#[derive(Clone)]
pub struct ApiKey(SecretString);

impl ApiKey {
    pub fn new(key: SecretString) -> Self {
        Self(key)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.0.expose_secret().trim().is_empty()
    }

    pub(crate) fn redactor(&self) -> Redactor<'_> {
        Redactor::new(self.0.expose_secret().trim())
    }

    /// The only way out for the key. It is trimmed, since a key's file usually ends in a newline.
    pub(crate) fn header(&self, prefix: &str) -> Result<HeaderValue, Error> {
        let text = Zeroizing::new([prefix, self.0.expose_secret().trim()].concat());
        let plain = text[prefix.len()..].bytes().all(|byte| byte.is_ascii_graphic());
        let value = HeaderValue::from_maybe_shared(bytes::Bytes::from_owner(text));
        let mut value = value.ok().filter(|_| plain).ok_or_else(|| {
            let message = "the API key holds a space or a character that no key has; copy it again";
            Error::new(Code::InvalidConfig, message)
        })?;
        value.set_sensitive(true);
        Ok(value)
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ApiKey(hidden)")
    }
}
