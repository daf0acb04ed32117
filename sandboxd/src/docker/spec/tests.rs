//! What holds for the container of every `SandboxConfig` that is accepted.

use bollard::models::MountType;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redstone_common::Code;
use redstone_frameworks::{FRAMEWORKS, Operation, PackageManager};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::{
    AppData, Browser, Check, DataTool, Database, DevServer, Git, Install, Migration, Packages,
    Probe, ReleaseServer, SandboxConfig, Sealer, Toolchain,
};

use super::*;
use crate::docker::users::OWN_UIDS;
use crate::sandbox_spec::Form;

fn settings() -> SandboxdSettings {
    SandboxdSettings {
        instance: InstanceId::random(),
        home: "/home".into(),
        docker_socket: "/docker.sock".into(),
        sandbox: redstone_common::config::Sandbox {
            image: "sha256:1".into(),
            ..Default::default()
        },
        timeout: Default::default(),
        registry_url: "https://registry.example/".into(),
        preview_lifetime_s: 60,
        max_dev_servers: 1,
        max_release_servers: 1,
        data: Default::default(),
    }
}

fn id(prefix: &str) -> impl Strategy<Value = String> + use<> {
    let valid = proptest::string::string_regex(&format!("{prefix}[0-9a-f]{{16}}")).unwrap();
    prop_oneof![20 => valid, 1 => "(\\.\\./|/var/run/docker.sock|sb|[,:= ]){1,4}"]
}

prop_compose! {
    fn config()(
        sandbox_id in id("sb"),
        kind in 0..15usize,
        operation in -1..21,
        project_id in id("pr"),
        framework in prop::sample::select(FRAMEWORKS.iter().map(|row| row.id).chain(["sh"]).collect::<Vec<_>>()),
        package_manager in prop_oneof![9 => 1..5, 1 => -1..6],
        layer_id in prop::option::of(id("ly")),
        (copy, standby, parent_layer_id) in (any::<bool>(), prop::bool::weighted(0.2), prop::option::of(id("ly"))),
        sealer_id in id("sb"),
        (volume_id, database, read_only) in (id("vo"), any::<bool>(), any::<bool>()),
    ) -> SandboxConfig {
        let toolchain = Some(Toolchain { framework: framework.into(), package_manager });
        let packages = layer_id.clone().map(|layer_id| Packages { layer_id, copy });
        let check = Check { project_id: project_id.clone(), toolchain: toolchain.clone(), operation, packages: packages.clone() };
        let install = Install { project_id: Some(project_id.clone()), toolchain: toolchain.clone(), sealer_id, parent_layer_id: layer_id.clone(), build_tools: copy };
        let data = Some(AppData { volume_id: volume_id.clone(), database });
        let kinds = [
            Kind::Database(Database { project_id: project_id.clone(), volume_id }),
            Kind::DataTool(DataTool { project_id: project_id.clone(), data: data.clone(), read_only }),
            Kind::Migration(Migration { project_id: None, toolchain: toolchain.clone(), packages: packages.clone(), data: data.clone() }),
            Kind::ReleaseServer(ReleaseServer { project_id: project_id.clone(), toolchain: toolchain.clone(), operation, packages: packages.clone(), data: data.clone() }),
            Kind::Browser(Browser { project_id: project_id.clone() }),
            Kind::Git(Git { project_id: project_id.clone() }),
            Kind::Sealer(Sealer { project_id: None, new_layer_id: layer_id.unwrap_or_default(), parent_layer_id }),
            Kind::Install(install.clone()),
            Kind::ProjectScripts(install),
            Kind::DevServer(DevServer { project_id: Some(project_id), toolchain, operation, packages, data }),
            Kind::Check(check),
            Kind::Probe(Probe {}),
            Kind::MemoryProbe(Probe {}),
            Kind::ToolchainProbe(Probe {}),
        ];
        SandboxConfig { sandbox_id, standby, kind: kinds.get(kind).cloned() }
    }
}

fn tmpfs_bytes(options: &str) -> u64 {
    let size = options.split(',').find_map(|option| option.strip_prefix("size=")).unwrap();
    assert_ne!(size, "0", "that is no limit");
    size.parse().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn no_config_yields_a_way_out(config in config()) {
        let Ok(sandbox) = SandboxSpec::try_from(config) else { return Ok(()) };
        let settings = settings();
        let body = container(&sandbox, "sha256:1", &settings, Uids::Own).unwrap();
        let host = body.host_config.clone().unwrap();

        // Naming the fields that are set also rules out devices, ports, privilege and host namespaces.
        let set = serde_json::to_value(&host).unwrap();
        let allowed = "NetworkMode IpcMode CgroupnsMode CapDrop SecurityOpt ReadonlyRootfs Init \
            Mounts Tmpfs Memory MemorySwap PidsLimit CpuPeriod CpuQuota OomScoreAdj Ulimits LogConfig \
            Sysctls";
        for field in set.as_object().unwrap().keys() {
            prop_assert!(allowed.split_whitespace().any(|name| name == field), "{field}");
        }
        prop_assert!(host.sysctls.iter().flatten().all(|(name, _)| name == LOWEST_PORT));
        prop_assert_eq!(host.network_mode.as_deref(), Some("none"));
        prop_assert_eq!(host.cap_drop.unwrap(), ["ALL"]);
        prop_assert_eq!(host.readonly_rootfs, Some(true));
        let uid = body.user.as_ref().unwrap().strip_suffix(":60900").unwrap();
        prop_assert!(OWN_UIDS.contains(&uid.parse::<u32>().unwrap()));
        prop_assert_eq!(body.image.as_deref(), Some("sha256:1"));
        prop_assert!(body.env.is_none() && body.exposed_ports.is_none());
        for (key, value) in body.labels.unwrap() {
            prop_assert!(key.starts_with("redstone.") && value.bytes().all(|b| b.is_ascii_alphanumeric()));
        }

        let mut writable: u64 = host.tmpfs.unwrap().values().map(|options| tmpfs_bytes(options)).sum();
        let (mut doors, mut of_data) = (Vec::new(), Vec::new());
        for mount in host.mounts.unwrap() {
            let (source, read_only) = (mount.source.unwrap(), mount.read_only.unwrap());
            let target = mount.target.unwrap();
            if target.starts_with("/data") || target == "/run/postgresql" {
                of_data.push((source, target, read_only));
            } else if mount.typ == Some(MountType::BIND) {
                prop_assert!(read_only);
                match source.strip_prefix("/home/doors/") {
                    Some(file) if file == format!("files/{}/passwd", sandbox.id) => {}
                    Some(door) => doors.push(door.strip_suffix(sandbox.id.as_str()).unwrap().to_owned()),
                    None => prop_assert!(source.starts_with("/home/run/kit") || source == "/home/tools"),
                }
            } else if !read_only && sandbox.operation == Operation::Seal {
                prop_assert_eq!(source, name(&settings.instance, sandbox.layer.as_ref().unwrap()));
            } else if !read_only {
                let scratch = name(&settings.instance, &"sb");
                prop_assert!(source.starts_with(&scratch));
                writable += sandbox.project_bytes(&settings);
            }
        }
        let mut expected = Vec::new();
        if let Some(data) = &sandbox.data {
            let (volume, is_database) = (name(&settings.instance, &data.volume), sandbox.is_database());
            let hidden = if is_database { "/data/files" } else { "/data/database" };
            expected.push((volume.clone(), "/data".to_owned(), data.read_only));
            expected.push(("/home/run/disks/empty".to_owned(), hidden.to_owned(), true));
            expected.extend(data.socket.then(|| (volume + "-socket", "/run/postgresql".to_owned(), !is_database)));
        }
        prop_assert_eq!(of_data, expected);
        prop_assert!(writable <= sandbox.limits(&settings).storage_bytes);
        let has = |door: &str| doors.iter().any(|name| name == door);
        prop_assert!(doors[0] == "files/" && !(has("egress/") && has("preview/")));
        prop_assert!(sandbox.runs_project_code() || !has("broker/"));
        prop_assert_eq!(doors.contains(&"egress/".to_owned()), matches!(sandbox.operation, Operation::Install | Operation::Probe));
    }
}

#[test]
fn a_config_outside_the_table_is_an_unsupported_operation() {
    let check = |framework: &str, manager: PackageManager, operation: i32| {
        let toolchain = Toolchain { framework: framework.into(), package_manager: manager.into() };
        let project_id = "pr0123456789abcdef".into();
        let check = Check { project_id, toolchain: Some(toolchain), operation, packages: None };
        let sandbox_id = "sb0123456789abcdef".into();
        SandboxSpec::try_from(SandboxConfig {
            sandbox_id,
            standby: false,
            kind: Some(Kind::Check(check)),
        })
    };
    let (npm, build) = (PackageManager::Npm, Operation::Build.into());
    assert!(check("vite", npm, build).is_ok());
    for refused in [
        check("sh -c id", npm, build),
        check("vite", npm, 99),
        check("vite", npm, Operation::Install.into()),
        check("vite", PackageManager::Unspecified, build),
    ] {
        assert_eq!(refused.unwrap_err().code, Code::UnsupportedOperation);
    }
}

#[test]
fn the_engines_volume_for_data_is_nosuid_and_nodev_and_no_inventory_finds_it() {
    let (settings, volume) = (settings(), redstone_common::ids::VolumeId::random());
    for form in [Form::Image, Form::Folders] {
        let request = data_spec::data_volume(&volume, form, &settings);
        let options = request.driver_opts.unwrap();
        assert_eq!(options["o"], if form == Form::Image { "nosuid,nodev" } else { "bind" });
        assert!(options["device"].contains(volume.as_str()), "never a number that is reused");
        assert_eq!(Vec::from_iter(request.labels.unwrap().into_keys()), ["redstone.data"]);
    }
}
