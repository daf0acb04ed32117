//! The value of the access cookie: a signed statement that a visitor may use one preview until a time.

use std::time::{SystemTime, UNIX_EPOCH};

use redstone_common::ids::PreviewId;

pub struct Signer {
    pub key: [u8; 32],
}

impl Signer {
    pub fn issue(&self, id: &PreviewId, until: u64) -> String {
        format!("{until}.{}", self.signature(id, until))
    }

    pub fn admits(&self, id: &PreviewId, pass: &[u8], now: u64) -> bool {
        let read = || {
            let (until, signature) = str::from_utf8(pass).ok()?.split_once('.')?;
            Some((until.parse().ok()?, blake3::Hash::from_hex(signature).ok()?))
        };
        // Hashes compare in constant time.
        read()
            .is_some_and(|(until, signature)| now < until && signature == self.signature(id, until))
    }

    fn signature(&self, id: &PreviewId, until: u64) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(&until.to_be_bytes()).update(id.as_str().as_bytes()).finalize()
    }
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
        fn a_pass_holds_for_one_preview_one_key_and_its_own_time(until in 1..u64::MAX, key in 1..=255u8) {
            let (signer, id) = (Signer { key: [0; 32] }, PreviewId::random());
            let pass = signer.issue(&id, until);
            prop_assert!(signer.admits(&id, pass.as_bytes(), until - 1));
            prop_assert!(!signer.admits(&id, pass.as_bytes(), until));
            prop_assert!(!signer.admits(&PreviewId::random(), pass.as_bytes(), 0));
            let other = Signer { key: [key; 32] };
            prop_assert!(!other.admits(&id, pass.as_bytes(), 0));
            let prolonged = pass.replacen(&until.to_string(), &(until + 1).to_string(), 1);
            prop_assert!(!signer.admits(&id, prolonged.as_bytes(), 0));
        }
    }
}
