//! The value of the access cookie: a signed statement that a visitor may use one preview or app.

use std::time::{SystemTime, UNIX_EPOCH};

use redstone_common::ids::{CredentialId, PreviewId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claims {
    /// Seconds since 1970.
    pub until: u64,
    /// The session, token or share link that opened the visit. An operator on the socket has none.
    pub credential: Option<CredentialId>,
}

pub struct Signer {
    pub key: [u8; 32],
}

impl Signer {
    /// For a published app. Whoever controls a custom domain can read the cookies that are sent there,
    /// so none of those may work at another host.
    pub fn for_host(&self, host: &str) -> Self {
        Self { key: blake3::keyed_hash(&self.key, host.as_bytes()).into() }
    }

    pub fn sign(&self, id: &PreviewId, Claims { until, credential }: &Claims) -> String {
        let claims = format!("{until}.{}", credential.as_ref().map_or("", CredentialId::as_str));
        format!("{claims}.{}", self.signature(id, &claims))
    }

    /// What `cookie` claims, if it was signed for this preview and has not expired.
    pub fn verify(&self, id: &PreviewId, cookie: &[u8], now: u64) -> Option<Claims> {
        let (claims, signature) = str::from_utf8(cookie).ok()?.rsplit_once('.')?;
        // Hashes compare in constant time.
        if blake3::Hash::from_hex(signature).ok()? != self.signature(id, claims) {
            return None;
        }
        let (until, credential) = claims.split_once('.')?;
        let until = until.parse().ok().filter(|until| now < *until)?;
        Some(Claims { until, credential: credential_named(credential).ok()? })
    }

    fn signature(&self, id: &PreviewId, claims: &str) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(id.as_str().as_bytes()).update(claims.as_bytes()).finalize()
    }
}

/// An empty id means that there is no credential.
pub fn credential_named(id: &str) -> redstone_common::Result<Option<CredentialId>> {
    (!id.is_empty()).then(|| id.parse()).transpose()
}

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_cookie_holds_for_one_preview_one_key_and_its_own_time_and_credential(
            until in 1..u64::MAX,
            key in 1..=255u8,
        ) {
            let (signer, id) = (Signer { key: [0; 32] }, PreviewId::random());
            let credential = CredentialId::random();
            let claims = Claims { until, credential: Some(credential.clone()) };
            let cookie = signer.sign(&id, &claims);
            prop_assert_eq!(signer.verify(&id, cookie.as_bytes(), until - 1), Some(claims));
            prop_assert_eq!(signer.verify(&id, cookie.as_bytes(), until), None);
            prop_assert_eq!(signer.verify(&PreviewId::random(), cookie.as_bytes(), 0), None);
            let other = Signer { key: [key; 32] };
            prop_assert_eq!(other.verify(&id, cookie.as_bytes(), 0), None);
            for forged in [
                cookie.replacen(&until.to_string(), &(until + 1).to_string(), 1),
                cookie.replace(credential.as_str(), CredentialId::random().as_str()),
                cookie.replace(credential.as_str(), ""),
            ] {
                prop_assert_eq!(signer.verify(&id, forged.as_bytes(), 0), None);
            }
        }
    }
}
