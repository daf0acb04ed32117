//! Where the parts of a data volume are, on which the supervisor and sandboxd must agree.

use std::path::{Path, PathBuf};

use crate::home::{DISKS, VOLUMES};
use crate::ids::VolumeId;

/// The two folders at the top of a volume. A sandbox is shown one of them.
pub const FILES: &str = "files";
pub const DATABASE: &str = "database";

/// What a sandbox is shown in place of the other.
pub const EMPTY_FOLDER: &str = "run/disks/empty";

/// [`live`] and each snapshot hold a filesystem image, or, without loop devices, plain folders.
pub const IMAGE: &str = "image";
pub const FOLDERS: &str = "folders";

/// Relative to the home, as are the others.
pub fn folder(volume: &VolumeId) -> PathBuf {
    Path::new(VOLUMES).join(volume.as_str())
}

/// The content that sandboxes get, beside which the snapshots lie.
pub fn live(volume: &VolumeId) -> PathBuf {
    folder(volume).join("live")
}

/// The engine mounts this link and never a device's own name, whose number is reused.
pub fn device_link(volume: &VolumeId) -> PathBuf {
    Path::new(DISKS).join(volume.as_str())
}
