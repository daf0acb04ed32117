//! The container for a sandbox, as a pure function. Every field here exists in API 1.41.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigCgroupnsModeEnum, HostConfigLogConfig,
    Mount, ResourcesUlimits, VolumeCreateRequest,
};
use redstone_common::Result;
use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::InstanceId;
use redstone_common::images::ImageRole;
use redstone_frameworks::{Dependencies, Places};

use super::data_spec;
use super::mounts::{NEW_LAYER, from_home, from_volume, name, strings, tmpfs_options};
use super::users::{SHARED_ID, Uids, passwd_file};
use crate::kinds::{LayerMount, Lifetime, Limits, ProjectMount};
use crate::sandbox_spec::{SandboxSpec, argument};

pub const INSTANCE_LABEL: &str = "redstone.instance";
const LOWEST_PORT: &str = "net.ipv4.ip_unprivileged_port_start";
const CPU_PERIOD_US: i64 = 100_000;

const PROJECT: &str = "/work";
const MODULES: &str = "/work/node_modules";
/// What `node_modules` gets of the project folder's storage, where it holds links into a layer.
const MODULES_EIGHTHS: u64 = 2;
const TEMP: &str = "/tmp";
const SUPPORT_FILES: &str = "/.redstone/kit";
const TOOLS: &str = "/.redstone/tools";
/// Bundlers refuse files outside the project, and skip those under `node_modules`.
const LINKED_LAYER: &str = "/work/node_modules/.store";
const COPIED_LAYER: &str = "/.redstone/layer";

pub fn labels(instance: &InstanceId) -> HashMap<String, String> {
    HashMap::from([(INSTANCE_LABEL.to_owned(), instance.to_string())])
}

/// The tmpfs that an install fills and its sealer reads. It lasts while either runs.
pub fn scratch_volume(
    sealer: &SandboxSpec,
    settings: &SandboxdSettings,
    uids: Uids,
) -> VolumeCreateRequest {
    let options = tmpfs_options(sealer.project_bytes(settings), uids.of(&sealer.id));
    VolumeCreateRequest {
        name: Some(name(&settings.instance, &sealer.id)),
        driver_opts: Some(strings([("type", "tmpfs"), ("device", "tmpfs"), ("o", &options)])),
        labels: Some(labels(&settings.instance)),
        ..Default::default()
    }
}

pub fn container(
    sandbox: &SandboxSpec,
    image: &str,
    settings: &SandboxdSettings,
    uids: Uids,
) -> Result<ContainerCreateBody> {
    let (places, uid) = (places(sandbox), uids.of_sandbox(sandbox));
    let (mounts, tmpfs) = filesystems(sandbox, settings, &places, uid);
    let launch = argument(&sandbox.launch(settings, places))?;
    let mut labels = labels(&settings.instance);
    labels.extend(sandbox.project.iter().map(|id| ("redstone.project".into(), id.to_string())));
    labels.extend(data_spec::labels(sandbox));
    let cage = caged(settings, uid, &sandbox.limits(settings), mounts);
    let (tmpfs, log_config) = (Some(tmpfs), Some(log(sandbox.kind.lifetime)));
    // In its own namespace only. The shim listens on loopback for lookups, and in each host's place.
    let sysctls = sandbox.has_broker_door().then(|| strings([(LOWEST_PORT, "0")]));
    Ok(ContainerCreateBody {
        image: Some(image.into()),
        cmd: Some(vec![launch]),
        labels: Some(labels),
        host_config: cage.host_config.clone().map(|host| HostConfig {
            tmpfs,
            log_config,
            sysctls,
            ..host
        }),
        ..cage
    })
}

/// What holds for every container: it runs the shim, with no privilege and no network.
pub fn caged(
    settings: &SandboxdSettings,
    uid: u32,
    limits: &Limits,
    mut mounts: Vec<Mount>,
) -> ContainerCreateBody {
    let [loader, shim] = ["ld.so", "shim"].map(|name| format!("{SUPPORT_FILES}/{name}"));
    mounts.insert(0, from_home(settings, "run/kit".as_ref(), SUPPORT_FILES));
    let memory = limits.memory_bytes as i64;
    let no =
        |name: &str| ResourcesUlimits { name: Some(name.into()), soft: Some(0), hard: Some(0) };
    ContainerCreateBody {
        entrypoint: Some(vec![loader, "--library-path".into(), SUPPORT_FILES.into(), shim]),
        user: Some(format!("{uid}:{SHARED_ID}")),
        hostname: Some("sandbox".into()),
        working_dir: Some("/".into()),
        // Still a namespace with only loopback. The engine then skips its slow network set-up, and
        // copies in neither the host's resolvers nor a hosts file.
        network_disabled: Some(true),
        labels: Some(labels(&settings.instance)),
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
            memory: Some(memory),
            memory_swap: Some(memory),
            pids_limit: Some(limits.pids.into()),
            cpu_period: Some(CPU_PERIOD_US),
            cpu_quota: Some((settings.sandbox.cpus * CPU_PERIOD_US as f64) as i64),
            // When the host runs short, a sandbox goes before a daemon does.
            oom_score_adj: Some(500),
            ulimits: Some(vec![no("core"), no("msgqueue")]),
            log_config: Some(log(Lifetime::Job)),
            runtime: Some(settings.sandbox.runtime.clone()).filter(|name| !name.is_empty()),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn door_target(door: Door) -> String {
    format!("/.redstone/doors/{}", door.name())
}

fn places(sandbox: &SandboxSpec) -> Places {
    let layer = match (sandbox.kind.mounts.layer, sandbox.dependencies) {
        (LayerMount::New, _) => NEW_LAYER,
        (_, Dependencies::Linked) => LINKED_LAYER,
        _ => COPIED_LAYER,
    };
    let [data, database, database_socket] = data_spec::places(sandbox);
    let programs = match sandbox.kind.image {
        ImageRole::Node | ImageRole::Toolchain | ImageRole::Browser => {
            "/usr/local/bin:/usr/bin:/bin"
        }
        ImageRole::Postgres => "/var/tmp/postgres/bin:/usr/local/bin:/usr/bin:/bin",
    };
    Places {
        project: PROJECT.into(),
        layer: layer.into(),
        parent_layer: sandbox.parent_layer.as_ref().map(|_| COPIED_LAYER.into()),
        temp: TEMP.into(),
        support_files: SUPPORT_FILES.into(),
        tools: TOOLS.into(),
        programs: programs.into(),
        files_door: door_target(Door::Files).into(),
        egress_door: door_target(Door::Egress).into(),
        preview_door: door_target(Door::Preview).into(),
        broker_door: sandbox.has_broker_door().then(|| door_target(Door::Broker).into()),
        data,
        database,
        database_socket,
    }
}

/// The mounts, and the tmpfs filesystems, whose sizes add up to the sandbox's storage.
fn filesystems(
    sandbox: &SandboxSpec,
    settings: &SandboxdSettings,
    places: &Places,
    uid: u32,
) -> (Vec<Mount>, HashMap<String, String>) {
    let from_home = |source: &Path, target: &str| from_home(settings, source, target);
    let volume = |id: &str, target: &Path, writable| from_volume(settings, id, target, writable);
    let fixed = [("run/kit/hosts", "/etc/hosts"), ("tools", TOOLS)];
    let mut mounts = Vec::from(fixed.map(|(source, target)| from_home(source.as_ref(), target)));
    for name in ["nsswitch.conf", "resolv.conf"].iter().filter(|_| sandbox.has_broker_door()) {
        mounts.push(from_home(&Path::new("run/kit").join(name), &format!("/etc/{name}")));
    }
    mounts.push(from_home(&passwd_file(&sandbox.id), "/etc/passwd"));
    let doors = sandbox.kind.doors.iter();
    mounts.extend(doors.map(|door| from_home(&door.folder(&sandbox.id), &door_target(*door))));

    let (row, project) = (&sandbox.kind.mounts, sandbox.folder_owner.as_str());
    let mut eighths = vec![(TEMP, row.temp_eighths)];
    match row.project {
        // The engine would make `node_modules` root's, on its way to the mount point.
        ProjectMount::Tmpfs if sandbox.dependencies == Dependencies::Linked => eighths
            .extend([(PROJECT, row.project_eighths - MODULES_EIGHTHS), (MODULES, MODULES_EIGHTHS)]),
        ProjectMount::Tmpfs => eighths.push((PROJECT, row.project_eighths)),
        ProjectMount::SealersScratch => mounts.push(volume(project, &places.project, true)),
        ProjectMount::OwnScratch => mounts.push(volume(project, &places.project, false)),
    }
    let is_new = row.layer == LayerMount::New;
    mounts.extend(sandbox.layer.iter().map(|id| volume(id.as_str(), &places.layer, is_new)));
    let parent = sandbox.parent_layer.iter();
    mounts.extend(parent.map(|id| volume(id.as_str(), COPIED_LAYER.as_ref(), false)));
    mounts.extend(data_spec::mounts(sandbox, settings));

    // A tmpfs of size 0 has no limit.
    eighths.retain(|(_, eighths)| *eighths > 0);
    let eighth = sandbox.limits(settings).storage_bytes / 8;
    let tmpfs = |(path, eighths): (&str, u64)| (path.into(), tmpfs_options(eighths * eighth, uid));
    (mounts, eighths.into_iter().map(tmpfs).collect())
}

fn log(lifetime: Lifetime) -> HostConfigLogConfig {
    let (driver, options) = match lifetime {
        Lifetime::Service => ("json-file", strings([("max-size", "1m"), ("max-file", "2")])),
        Lifetime::Job => ("none", HashMap::new()),
    };
    HostConfigLogConfig { typ: Some(driver.into()), config: Some(options) }
}

#[cfg(test)]
mod tests;
