//! The uid that a sandbox runs as.
//!
//! The kernel limits inotify instances and watches for each uid, so with one uid for all, one app
//! could use them up for the rest.

use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use bollard::models::SystemInfo;
use redstone_common::doors::Door;
use redstone_common::ids::SandboxId;
use redstone_common::{Error, Result};

use crate::sandbox_spec::SandboxSpec;

/// The group of every sandbox, and their uid where they must share one. No account on a usual host
/// has it, so no local user can reach into a sandbox through `/proc`.
pub const SHARED_ID: u32 = 60900;
/// Above the ids that accounts, containers and directory services are usually given, and so many
/// that sandboxes need no register to keep apart.
pub const OWN_UIDS: Range<u32> = 0x7800_0000..0x7c00_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uids {
    Own,
    /// A user namespace rarely maps [`OWN_UIDS`], and charges all its uids to its owner anyway.
    Shared,
}

impl Uids {
    /// Call this before confinement, which hides `/proc`.
    pub fn of_host() -> Self {
        // A kernel without user namespaces has no map.
        std::fs::read_to_string("/proc/self/uid_map").map_or(Self::Own, |map| Self::of_map(&map))
    }

    fn of_map(map: &str) -> Self {
        if map.split_whitespace().eq(["0", "0", "4294967295"]) { Self::Own } else { Self::Shared }
    }

    pub fn on_engine(self, info: &SystemInfo) -> Self {
        let remaps =
            |option: &String| option.contains("name=rootless") || option.contains("name=userns");
        if info.security_options.iter().flatten().any(remaps) { Self::Shared } else { self }
    }

    /// All sandboxes of one volume share a uid, so that its files stay theirs.
    pub fn of_sandbox(self, sandbox: &SandboxSpec) -> u32 {
        sandbox.data.as_ref().map_or(self.of(&sandbox.folder_owner), |data| self.of(&data.owner))
    }

    /// It follows from the id, which is random and which no project chooses.
    pub fn of(self, id: &impl ToString) -> u32 {
        let id = id.to_string();
        let digits = id.chars().filter_map(|digit| digit.to_digit(16));
        let number = digits.fold(0, |number, digit| (number << 4) | digit);
        match self {
            Self::Own => OWN_UIDS.start + number % (OWN_UIDS.end - OWN_UIDS.start),
            Self::Shared => SHARED_ID,
        }
    }
}

/// Relative to the home. It lies with the files door, so that it goes when the sandbox does.
pub fn passwd_file(sandbox: &SandboxId) -> PathBuf {
    Door::Files.folder(sandbox).join("passwd")
}

/// No image can name the uid, and without a name `os.userInfo()` throws.
pub fn write_passwd(sandbox: &SandboxId, uid: u32) -> Result<()> {
    let text = format!(
        "root:x:0:0::/:/bin/false\nredstone:x:{uid}:{SHARED_ID}::/tmp:/bin/sh\n\
         nobody:x:65534:65534::/:/bin/false\n"
    );
    // Only a new file, since redstoned may write to this folder too.
    let file =
        OpenOptions::new().write(true).create_new(true).mode(0o644).open(passwd_file(sandbox));
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|cause| Error::io("write a sandbox's /etc/passwd", cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sandboxes_share_a_uid_only_inside_a_user_namespace() {
        let engine = |option: &str| SystemInfo {
            security_options: Some(vec!["name=seccomp,profile=builtin".into(), option.into()]),
            ..Default::default()
        };
        let host = Uids::of_map("         0          0 4294967295\n");
        let plain = engine("name=cgroupns");
        assert_eq!(host.on_engine(&plain), Uids::Own);
        assert_eq!(host.on_engine(&engine("name=rootless")), Uids::Shared);
        assert_eq!(host.on_engine(&engine("name=userns")), Uids::Shared);
        assert_eq!(Uids::of_map("0 100000 65536\n").on_engine(&plain), Uids::Shared);

        let ids: [SandboxId; 2] =
            ["sb0123456789abcdef", "sb0123456789abcdee"].map(|id| id.parse().unwrap());
        assert_ne!(Uids::Own.of(&ids[0]), Uids::Own.of(&ids[1]));
        assert_eq!(Uids::Shared.of(&ids[0]), SHARED_ID);
    }
}
