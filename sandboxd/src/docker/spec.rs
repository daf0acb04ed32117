//! The container for a sandbox, as a pure function. Every field here exists in API 1.41.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig,
    Mount, MountType, MountVolumeOptions, ResourcesUlimits, VolumeCreateRequest,
};
use redstone_common::Result;
use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::InstanceId;
use redstone_frameworks::{Dependencies, Places, serves};

use crate::sandbox::{BYTES_PER_FILE, Sandbox, Storage, argument};

/// No account on a usual host has it, so no local user can reach into a sandbox through `/proc`.
const UID: u32 = 60900;
pub const INSTANCE_LABEL: &str = "redstone.instance";
const CPU_PERIOD_US: i64 = 100_000;

const PROJECT: &str = "/work";
const MODULES: &str = "/work/node_modules";
const TEMP: &str = "/tmp";
const KIT: &str = "/.redstone/kit";
const TOOLS: &str = "/.redstone/tools";
/// Bundlers refuse files outside the project, and skip those under `node_modules`.
const LINKED_LAYER: &str = "/work/node_modules/.store";
const COPIED_LAYER: &str = "/.redstone/layer";
/// A new volume takes the mode of the image's folder, and this one lets a non-root sealer write.
const NEW_LAYER: &str = "/var/tmp";

/// The name of a container or volume. It holds the instance, so no id can name another's.
pub fn name(instance: &InstanceId, id: &impl std::fmt::Display) -> String {
    format!("redstone-{instance}-{id}")
}

pub fn labels(instance: &InstanceId) -> HashMap<String, String> {
    HashMap::from([(INSTANCE_LABEL.to_owned(), instance.to_string())])
}

fn tmpfs_options(bytes: u64) -> String {
    let files = bytes / BYTES_PER_FILE;
    format!("rw,exec,nosuid,nodev,size={bytes},nr_inodes={files},mode=0755,uid={UID},gid={UID}")
}

/// The tmpfs that an install fills and its sealer reads. It lasts while either runs.
pub fn scratch_volume(sealer: &Sandbox, settings: &SandboxdSettings) -> VolumeCreateRequest {
    let options = tmpfs_options(sealer.scratch_bytes(settings));
    VolumeCreateRequest {
        name: Some(name(&settings.instance, &sealer.id)),
        driver_opts: Some(strings([("type", "tmpfs"), ("device", "tmpfs"), ("o", &options)])),
        labels: Some(labels(&settings.instance)),
        ..Default::default()
    }
}

pub fn container(sandbox: &Sandbox, settings: &SandboxdSettings) -> Result<ContainerCreateBody> {
    let settings = &*super::probe::settings_for(sandbox.operation, settings);
    let places = places(sandbox);
    let (mounts, tmpfs) = filesystems(sandbox, settings, &places);
    let launch = argument(&sandbox.launch(settings, places))?;
    let shim = [&format!("{KIT}/ld.so"), "--library-path", KIT, &format!("{KIT}/shim")];
    let mut labels = labels(&settings.instance);
    labels.extend(sandbox.project.iter().map(|id| ("redstone.project".into(), id.to_string())));
    let memory = sandbox.memory_bytes(settings) as i64;
    let limits = &settings.sandbox;
    let no =
        |name: &str| ResourcesUlimits { name: Some(name.into()), soft: Some(0), hard: Some(0) };
    Ok(ContainerCreateBody {
        image: Some(limits.image.clone()),
        entrypoint: Some(shim.map(String::from).into()),
        cmd: Some(vec![launch]),
        user: Some(format!("{UID}:{UID}")),
        hostname: Some("sandbox".into()),
        working_dir: Some("/".into()),
        // Still a namespace with only loopback. The engine then skips its slow network set-up, and
        // copies in neither the host's resolvers nor a hosts file.
        network_disabled: Some(true),
        labels: Some(labels),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        host_config: Some(HostConfig {
            network_mode: Some("none".into()),
            // A namespace of its own, and no /dev/shm, which would be storage outside the limit.
            ipc_mode: Some("none".into()),
            cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            readonly_rootfs: Some(true),
            init: Some(false),
            mounts: Some(mounts),
            tmpfs: Some(tmpfs),
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(limits.pids.into()),
            cpu_period: Some(CPU_PERIOD_US),
            cpu_quota: Some((limits.cpus * CPU_PERIOD_US as f64) as i64),
            // When the host runs short, a sandbox goes before a daemon does.
            oom_score_adj: Some(500),
            ulimits: Some(vec![no("core"), no("msgqueue")]),
            log_config: Some(log(sandbox)),
            runtime: Some(limits.runtime.clone()).filter(|name| !name.is_empty()),
            ..Default::default()
        }),
        ..Default::default()
    })
}

fn door_target(door: Door) -> String {
    format!("/.redstone/doors/{}", door.name())
}

fn places(sandbox: &Sandbox) -> Places {
    let layer = match (&sandbox.storage, sandbox.dependencies()) {
        (Storage::Sealing { .. }, _) => NEW_LAYER,
        (_, Dependencies::Linked) => LINKED_LAYER,
        _ => COPIED_LAYER,
    };
    Places {
        project: PROJECT.into(),
        layer: layer.into(),
        temp: TEMP.into(),
        kit: KIT.into(),
        tools: TOOLS.into(),
        programs: "/usr/local/bin:/usr/bin:/bin".into(),
        files_door: door_target(Door::Files).into(),
        egress_door: door_target(Door::Egress).into(),
        preview_door: door_target(Door::Preview).into(),
    }
}

/// The mounts, and the tmpfs filesystems, whose sizes add up to the sandbox's storage.
fn filesystems(
    sandbox: &Sandbox,
    settings: &SandboxdSettings,
    places: &Places,
) -> (Vec<Mount>, HashMap<String, String>) {
    let from_home = |source: &Path, target: &str| Mount {
        typ: Some(MountType::BIND),
        source: Some(settings.home.join(source).to_string_lossy().into()),
        target: Some(target.into()),
        read_only: Some(true),
        ..Default::default()
    };
    let volume = |id: &str, target: &Path, writable: bool| Mount {
        typ: Some(MountType::VOLUME),
        source: Some(name(&settings.instance, &id)),
        target: Some(target.to_string_lossy().into()),
        read_only: Some(!writable),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(target != Path::new(NEW_LAYER)),
            ..Default::default()
        }),
        ..Default::default()
    };
    let fixed = [("run/kit", KIT), ("run/kit/hosts", "/etc/hosts"), ("tools", TOOLS)];
    let mut mounts = Vec::from(fixed.map(|(source, target)| from_home(source.as_ref(), target)));
    let doors = sandbox.doors().iter();
    mounts.extend(doors.map(|door| from_home(&door.folder(&sandbox.id), &door_target(*door))));

    let eighth = sandbox.storage_bytes(settings) / 8;
    let sizes = match &sandbox.storage {
        Storage::Own { layer, .. } => {
            mounts.extend(layer.iter().map(|id| volume(id.as_str(), &places.layer, false)));
            match sandbox.dependencies() {
                // The engine would make `node_modules` root's, on its way to the mount point.
                Dependencies::Linked => {
                    vec![(PROJECT, 5 * eighth), (MODULES, 2 * eighth), (TEMP, eighth)]
                }
                _ => vec![(PROJECT, 7 * eighth), (TEMP, eighth)],
            }
        }
        Storage::Scratch { sealer, parent } => {
            mounts.push(volume(sealer.as_str(), &places.project, true));
            mounts.extend(parent.iter().map(|id| volume(id.as_str(), &places.layer, false)));
            vec![(TEMP, sandbox.storage_bytes(settings) - sandbox.scratch_bytes(settings))]
        }
        Storage::Sealing { layer } => {
            mounts.push(volume(sandbox.id.as_str(), &places.project, false));
            mounts.push(volume(layer.as_str(), &places.layer, true));
            vec![]
        }
    };
    (mounts, sizes.into_iter().map(|(path, bytes)| (path.into(), tmpfs_options(bytes))).collect())
}

/// Only a dev server has a log, so that its output outlives a restart of the daemons.
fn log(sandbox: &Sandbox) -> HostConfigLogConfig {
    let (driver, options) = match serves(sandbox.operation) {
        true => ("json-file", strings([("max-size", "1m"), ("max-file", "2")])),
        false => ("none", HashMap::new()),
    };
    HostConfigLogConfig { typ: Some(driver.into()), config: Some(options) }
}

fn strings<const N: usize>(pairs: [(&str, &str); N]) -> HashMap<String, String> {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

#[cfg(test)]
mod tests;
