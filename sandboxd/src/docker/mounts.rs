//! Names, mounts and their options, as the engine takes them.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{Mount, MountType, MountVolumeOptions};
use redstone_common::config::SandboxdSettings;
use redstone_common::ids::InstanceId;

use super::users::SHARED_ID;
use crate::sandbox_spec::BYTES_PER_FILE;

/// A new volume takes the mode of the image's folder, and this one lets a non-root sealer write.
pub const NEW_LAYER: &str = "/var/tmp";

/// The name of a container or volume. It holds the instance, so no id can name another's.
pub fn name(instance: &InstanceId, id: &impl std::fmt::Display) -> String {
    format!("redstone-{instance}-{id}")
}

pub fn tmpfs_options(bytes: u64, uid: u32) -> String {
    let files = bytes / BYTES_PER_FILE;
    format!(
        "rw,exec,nosuid,nodev,size={bytes},nr_inodes={files},mode=0755,uid={uid},gid={SHARED_ID}"
    )
}

/// Read-only.
pub fn from_home(settings: &SandboxdSettings, source: &Path, target: &str) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(settings.home.join(source).to_string_lossy().into()),
        target: Some(target.into()),
        read_only: Some(true),
        ..Default::default()
    }
}

pub fn from_volume(settings: &SandboxdSettings, id: &str, target: &Path, writable: bool) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(name(&settings.instance, &id)),
        target: Some(target.to_string_lossy().into()),
        read_only: Some(!writable),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(target != Path::new(NEW_LAYER)),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub fn strings<const N: usize>(pairs: [(&str, &str); N]) -> HashMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}
