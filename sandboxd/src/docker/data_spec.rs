//! How the engine is told of a data volume, and what a sandbox sees of it, as pure functions.
//!
//! The engine cannot mount a part of a volume. So a sandbox gets all of it, with an empty folder
//! mounted over the part that is not for it: the cluster for an app, and the files for the database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bollard::models::{Mount, VolumeCreateRequest};
use redstone_common::config::SandboxdSettings;
use redstone_common::ids::VolumeId;
use redstone_common::volume_paths::{self, DATABASE, EMPTY_FOLDER, FILES, FOLDERS};

use super::mounts::{from_home, from_volume, name, strings, tmpfs_options};
use crate::sandbox_spec::{Form, SandboxSpec};

/// Holds the instance's id. An inventory, in any release, deletes only what has the instance label.
pub const DATA_LABEL: &str = "redstone.data";
/// These two are on containers.
pub const VOLUME_LABEL: &str = "redstone.volume";
pub const ACCESS_LABEL: &str = "redstone.access";
pub const AS_DATABASE: &str = "database";
pub const AS_APP: &str = "app";
pub const AS_READER: &str = "reader";

const VOLUME: &str = "/data";
const SOCKET_FOLDER: &str = "/run/postgresql";
const SOCKET_FOLDER_BYTES: u64 = 256 << 10;

pub fn socket_id(volume: &VolumeId) -> String {
    format!("{volume}-socket")
}

/// Removing one of these never removes data.
pub fn data_volume(
    volume: &VolumeId,
    form: Form,
    settings: &SandboxdSettings,
) -> VolumeCreateRequest {
    let (kind, device, options) = match form {
        Form::Image => ("ext4", volume_paths::device_link(volume), "nosuid,nodev"),
        // The engine drops any other option of a bind mount.
        Form::Folders => ("none", volume_paths::live(volume).join(FOLDERS), "bind"),
    };
    let device = settings.home.join(device);
    request(volume.as_str(), settings, [kind, &device.to_string_lossy(), options])
}

/// It lasts while any sandbox that has it runs.
pub fn socket_volume(
    volume: &VolumeId,
    uid: u32,
    settings: &SandboxdSettings,
) -> VolumeCreateRequest {
    let options = tmpfs_options(SOCKET_FOLDER_BYTES, uid);
    request(&socket_id(volume), settings, ["tmpfs", "tmpfs", &options])
}

fn request(
    id: &str,
    settings: &SandboxdSettings,
    [kind, device, options]: [&str; 3],
) -> VolumeCreateRequest {
    VolumeCreateRequest {
        name: Some(name(&settings.instance, &id)),
        driver_opts: Some(strings([("type", kind), ("device", device), ("o", options)])),
        labels: Some(strings([(DATA_LABEL, settings.instance.as_str())])),
        ..Default::default()
    }
}

/// The places of the files, the database's folder and its socket, as far as this sandbox has them.
pub fn places(sandbox: &SandboxSpec) -> [Option<PathBuf>; 3] {
    let Some(data) = &sandbox.data else { return Default::default() };
    [
        (!sandbox.is_database()).then(|| Path::new(VOLUME).join(FILES)),
        sandbox.is_database().then(|| Path::new(VOLUME).join(DATABASE)),
        data.socket.then(|| SOCKET_FOLDER.into()),
    ]
}

pub fn mounts(sandbox: &SandboxSpec, settings: &SandboxdSettings) -> Vec<Mount> {
    let Some(data) = &sandbox.data else { return Vec::new() };
    let hidden = if sandbox.is_database() { FILES } else { DATABASE };
    let mut mounts = vec![
        from_volume(settings, data.volume.as_str(), VOLUME.as_ref(), !data.read_only),
        from_home(settings, EMPTY_FOLDER.as_ref(), &format!("{VOLUME}/{hidden}")),
    ];
    if data.socket {
        let id = socket_id(&data.volume);
        mounts.push(from_volume(settings, &id, SOCKET_FOLDER.as_ref(), sandbox.is_database()));
    }
    mounts
}

pub fn labels(sandbox: &SandboxSpec) -> HashMap<String, String> {
    let Some(data) = &sandbox.data else { return HashMap::new() };
    let access = match (sandbox.is_database(), data.read_only) {
        (true, _) => AS_DATABASE,
        (_, true) => AS_READER,
        _ if sandbox.runs_project_code() => AS_APP,
        _ => "tool",
    };
    strings([(VOLUME_LABEL, data.volume.as_str()), (ACCESS_LABEL, access)])
}
