//! A slip in the settings never leaves a weaker default in force unnoticed.

use std::fs;

use redstone_tests::{Redstone, Run, json};

#[test]
fn a_near_miss_fails_a_check_and_a_reload_and_stops_a_start_only_for_isolation_or_access() {
    let mut redstone = Redstone::start();
    let sound = fs::read(redstone.config_file()).unwrap();
    let only = |redstone: &Redstone, name: &str, value| {
        fs::write(redstone.config_file(), &sound).unwrap();
        redstone.configure(name, value);
    };
    let critical = [
        ("sandbox.runtme", "runsc", "sandbox.runtime"),
        ("preview.acess", "private", "preview.access"),
        ("Sandbox.runtime", "runsc", "sandbox.runtime"),
        ("api.access", "private", "preview.access"),
        ("ai.allowed-hosts", "models.example", "ai.allowed_hosts"),
    ];
    let harmless = ("agent.stesp", "5", "agent.steps");
    for (written, value, meant) in critical.into_iter().chain([harmless]) {
        only(&redstone, written, value);
        for command in [&["config", "check"][..], &["reload"]] {
            let message = redstone.cli(command).failed_with("INVALID_CONFIG");
            let advice = format!("{written} is not a setting; did you mean {meant}?");
            assert!(message.contains(", line ") && message.ends_with(&advice), "{message}");
        }
    }

    redstone.up();
    assert!(redstone.ok(&["status"])["warnings"].to_string().contains("did you mean agent.steps?"));
    only(&redstone, "notes.owner", "ops");
    assert!(redstone.ok(&["reload"])["warnings"].to_string().contains("notes.owner"));

    redstone.stop();
    let mut up = redstone.command();
    let refused = Run::of(up.env("REDSTONE_PREVIEW_ACESS", "private").args(["--json", "up"]));
    assert!(refused.failed_with("INVALID_CONFIG").ends_with("mean REDSTONE_PREVIEW_ACCESS?"));
    for (written, value, meant) in critical {
        only(&redstone, written, value);
        assert!(redstone.cli(&["up"]).failed_with("INVALID_CONFIG").contains(meant));
    }
}

#[test]
fn a_limit_out_of_range_takes_the_nearest_bound_and_a_meaningful_zero_stays() {
    let redstone = Redstone::prepare()
        .set("project.files", 2)
        .set("agent.tokens", 500)
        .set("preview.max_websockets", 0)
        .started();
    let warnings = redstone.ok(&["config", "check"])["warnings"].clone();
    let endings = warnings.as_array().unwrap().iter();
    let endings = endings.map(|warning| warning.as_str().unwrap().rsplit(": ").next().unwrap());
    assert_eq!(
        json!(endings.collect::<Vec<_>>()),
        json!([
            "project.files must be from 10 to 500000, so 10 is used",
            "agent.tokens must be from 1000 to 100000000, so 1000 is used",
        ])
    );

    let names: Vec<_> = (0..10).map(|number| format!("{number}.html")).collect();
    redstone.import("ten", &names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>());
    let eleventh = Run::of(redstone.command().args(["--json", "put", "ten", "more.html"]));
    eleventh.failed_with("LIMIT_EXCEEDED");
}
