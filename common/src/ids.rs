//! Identifiers. Each can only be made at random or by its check, so any of them is safe as a file
//! name, a label, a host name or a log field.

use crate::{Code, Error};

fn is_id(text: &str, prefix: &str, bytes: usize) -> bool {
    text.strip_prefix(prefix).is_some_and(|digits| {
        digits.len() == 2 * bytes && digits.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// `bytes` bytes from a cryptographic generator, as lower-case hex.
pub fn random_hex(bytes: usize) -> String {
    (0..bytes).map(|_| format!("{:02x}", rand::random::<u8>())).collect()
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident: $what:literal, $prefix:literal, $bytes:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn random() -> Self {
                Self(format!("{}{}", $prefix, random_hex($bytes)))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                if is_id(&text, $prefix, $bytes) {
                    return Ok(Self(text));
                }
                let rule = format!("\"{}\" and {} hex digits", $prefix, 2 * $bytes);
                Err(Error::new(Code::InvalidArgument, format!("{} id is {rule}", $what)))
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

ids! {
    /// One installation. It labels all that the installation owns on a shared engine.
    InstanceId: "an instance", "in", 8;
    ProjectId: "a project", "pr", 8;
    SnapshotId: "a snapshot", "sn", 6;
    TaskId: "a task", "tk", 8;
    UserId: "a user", "us", 8;
    /// Names a session, a token or a link, and is no secret.
    CredentialId: "a credential", "cr", 8;
    /// One container, and the name of its door folders.
    SandboxId: "a sandbox", "sb", 8;
    /// One sealed set of dependencies.
    LayerId: "a layer", "ly", 8;
    /// The data of one app: its files and its database.
    VolumeId: "a volume", "vo", 8;
    DataSnapshotId: "a data snapshot", "ds", 6;
    ReleaseId: "a release", "rl", 6;
    /// The first label of a preview's host name. Unguessable.
    PreviewId: "a preview", "pv", 16;
    /// Follows one request through every process that works on it.
    RequestId: "a request", "rq", 6;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_random_id_parses_as_its_own_kind_only() {
        let id = ProjectId::random();
        assert_eq!(id.as_str().parse::<ProjectId>().unwrap(), id);
        assert!(id.as_str().parse::<SandboxId>().is_err());
        assert!(serde_json::from_str::<ProjectId>("\"../x\"").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_foreign_character_spoils_an_id(at in 0..18usize, foreign in "[^0-9a-fpr]") {
            let mut text = ProjectId::random().to_string();
            text.replace_range(at..=at, &foreign);
            prop_assert!(text.parse::<ProjectId>().is_err());
        }
    }
}
