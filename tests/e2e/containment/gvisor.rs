//! The same attempts, limits and previews with `sandbox.runtime = "runsc"`.

use redstone_tests::{Browser, Redstone, json};

use super::escapes::{NO_DEVICE, Surveys, with_things_to_steal};
use super::lifecycle::assert_freezes_and_thaws;
use super::limits::{self, MIB, STORAGE_MB, assert_held, exhaust};
use super::previews::{abuse_a_preview, with_tight_bounds};
use super::rig::{Rig, report};

fn under_gvisor() -> Redstone {
    Redstone::prepare().set("sandbox.runtime", "runsc")
}

#[test]
fn under_gvisor_nothing_finds_a_way_out_and_a_preview_freezes() {
    let (_image, redstone) = with_things_to_steal(under_gvisor());
    let rig = Rig::start(redstone.set("preview.freeze_after_s", 1));
    let surveys = Surveys::take(&rig);
    surveys.assert_contained(&rig, "9p");
    // gVisor lets code make a node for one of gVisor's own devices, but not on a host's filesystem.
    assert_eq!(surveys.package_script["mknod"][0], NO_DEVICE);
    let host = std::fs::read_to_string("/proc/version").unwrap();
    assert!(surveys.all().iter().all(|survey| survey["kernel"] != host.trim()));
    assert_freezes_and_thaws(&rig, "hostile", &rig.preview("hostile"));
}

#[test]
fn under_gvisor_nothing_gets_past_previewd() {
    abuse_a_preview(&Rig::start(with_tight_bounds(under_gvisor())));
}

#[test]
fn under_gvisor_memory_storage_processes_and_time_are_limited() {
    let rig = Rig::start(limits::cramped(under_gvisor()));
    rig.hostile_app("hostile", json!({}));
    let bytes = exhaust(&rig, "bytes", 256, "sandbox.storage_mb");
    assert_held(&report(&bytes), STORAGE_MB * MIB, "ENOSPC");
    let memory = exhaust(&rig, "memory", 1024, "sandbox.memory_mb");
    assert!(report(&memory)["total"].as_u64().unwrap() < limits::MEMORY_MB + STORAGE_MB);
    let forks = rig.build("hostile", "echo begun && node exhaust.js processes 500");
    assert!(
        forks["status"] == "failed" && forks["stdout"].to_string().contains("\\nbegun"),
        "{forks}"
    );
    limits::assert_timeout_kills_all(&rig);
}

#[test]
fn under_gvisor_vite_installs_builds_and_reloads_hot() {
    let redstone = under_gvisor().started();
    let manifest = json!({"scripts": {"build": "vite build"}, "devDependencies": {"vite": "8"}});
    let script = "document.body.textContent = 'first'; import.meta.hot?.accept();";
    let page = r#"<body><script type="module" src="/main.js"></script></body>"#;
    let files =
        [("package.json", &*manifest.to_string()), ("index.html", page), ("main.js", script)];
    redstone.import("app", &files);
    assert_eq!(redstone.ok(&["run", "app", "build"])["installed"], true);

    let page = Browser::launch().open(&redstone.preview("app"));
    let runtime = ["inspect", "--format={{.HostConfig.Runtime}}", &redstone.containers()[0]];
    assert_eq!(redstone.engine.docker(&runtime), "runsc");
    page.wait_for_text("first");
    redstone.edit("app", "main.js", "first", "second");
    page.wait_for_text("second");
    assert_eq!(page.loads(), 1);
}
