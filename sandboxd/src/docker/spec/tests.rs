//! What holds for the container of every `SandboxConfig` that is accepted.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redstone_common::Code;
use redstone_frameworks::{FRAMEWORKS, Operation, PackageManager};
use redstone_proto::sandboxd::SandboxConfig;

use super::*;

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
    }
}

fn id(prefix: &str) -> impl Strategy<Value = String> + use<> {
    let valid = proptest::string::string_regex(&format!("{prefix}[0-9a-f]{{16}}")).unwrap();
    prop_oneof![20 => valid, 1 => "(\\.\\./|/var/run/docker.sock|sb|[,:= ]){1,4}"]
}

prop_compose! {
    fn config()(
        sandbox_id in id("sb"),
        operation in -1..15,
        project_id in prop::option::of(id("pr")),
        framework in prop::sample::select(FRAMEWORKS.iter().map(|row| row.id).chain(["sh"]).collect::<Vec<_>>()),
        package_manager in prop_oneof![9 => 1..3, 1 => -1..4],
        layer_id in prop::option::of(id("ly")),
        copy_layer: bool,
        sealer_id in prop::option::weighted(0.3, id("sb")),
    ) -> SandboxConfig {
        let framework = framework.into();
        SandboxConfig { sandbox_id, project_id, operation, framework, package_manager, layer_id, copy_layer, sealer_id }
    }
}

fn tmpfs_bytes(options: &str) -> u64 {
    options.split(',').find_map(|option| option.strip_prefix("size=")).unwrap().parse().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn no_config_yields_a_way_out(config in config()) {
        let Ok(sandbox) = Sandbox::try_from(config) else { return Ok(()) };
        let settings = settings();
        let body = container(&sandbox, &settings).unwrap();
        let host = body.host_config.clone().unwrap();

        // Naming the fields that are set also rules out devices, ports, privilege and host namespaces.
        let set = serde_json::to_value(&host).unwrap();
        let allowed = "NetworkMode IpcMode CgroupnsMode CapDrop SecurityOpt ReadonlyRootfs Init \
            Mounts Tmpfs Memory MemorySwap PidsLimit CpuPeriod CpuQuota OomScoreAdj Ulimits LogConfig";
        for field in set.as_object().unwrap().keys() {
            prop_assert!(allowed.split_whitespace().any(|name| name == field), "{field}");
        }
        prop_assert_eq!(host.network_mode.as_deref(), Some("none"));
        prop_assert_eq!(host.cap_drop.unwrap(), ["ALL"]);
        prop_assert_eq!(host.readonly_rootfs, Some(true));
        prop_assert_eq!(body.user.as_deref(), Some("60900:60900"));
        prop_assert_eq!(body.image.as_deref(), Some("sha256:1"));
        prop_assert!(body.env.is_none() && body.exposed_ports.is_none());
        for (key, value) in body.labels.unwrap() {
            prop_assert!(key.starts_with("redstone.") && value.bytes().all(|b| b.is_ascii_alphanumeric()));
        }

        let mut writable: u64 = host.tmpfs.unwrap().values().map(|options| tmpfs_bytes(options)).sum();
        let mut doors = Vec::new();
        for mount in host.mounts.unwrap() {
            let (source, read_only) = (mount.source.unwrap(), mount.read_only.unwrap());
            if mount.typ == Some(MountType::BIND) {
                prop_assert!(read_only);
                match source.strip_prefix("/home/doors/") {
                    Some(door) => doors.push(door.strip_suffix(sandbox.id.as_str()).unwrap().to_owned()),
                    None => prop_assert!(["/home/run/kit", "/home/run/kit/hosts", "/home/tools"].contains(&&*source)),
                }
            } else if !read_only && sandbox.operation != Operation::Seal {
                let scratch = name(&settings.instance, &"sb");
                prop_assert!(source.starts_with(&scratch));
                writable += sandbox.scratch_bytes(&settings);
            }
        }
        prop_assert!(writable <= sandbox.storage_bytes(&settings));
        prop_assert!(doors.len() <= 2 && doors[0] == "files/");
        prop_assert_eq!(doors.contains(&"egress/".to_owned()), matches!(sandbox.operation, Operation::Install | Operation::Probe));
    }
}

#[test]
fn a_config_outside_the_table_is_an_unsupported_operation() {
    let build = SandboxConfig {
        sandbox_id: "sb0123456789abcdef".into(),
        project_id: None,
        operation: Operation::Build.into(),
        framework: "vite".into(),
        package_manager: PackageManager::Npm.into(),
        ..Default::default()
    };
    assert!(Sandbox::try_from(build.clone()).is_ok());
    for config in [
        SandboxConfig { framework: "sh -c id".into(), ..build.clone() },
        SandboxConfig { operation: 99, ..build.clone() },
        SandboxConfig { package_manager: 0, ..build },
    ] {
        assert_eq!(Sandbox::try_from(config).unwrap_err().code, Code::UnsupportedOperation);
    }
}
