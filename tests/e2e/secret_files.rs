//! Which files are secret, and what their owner can say about that.

use std::fs;

use redstone_tests::{Api, Redstone, Value, host, json};

use crate::projects::each;

fn secret_paths(redstone: &Redstone, project: &str) -> Vec<Value> {
    let files = redstone.ok(&["files", project]);
    let secret = files.as_array().unwrap().iter().filter(|file| file["secret"] == true);
    secret.map(|file| file["path"].clone()).collect()
}

#[test]
fn pages_about_secrets_are_source_and_secret_files_lie_outside_the_projects_folder() {
    let redstone = Redstone::start();
    let names = [".env", "credentials.ts", "secrets.js", "secrets.html", "src/pages/Secrets.tsx"];
    redstone.import("site", &names.map(|name| (name, "first")));
    let (secret, source) = names.split_at(3);
    assert_eq!(secret_paths(&redstone, "site"), secret);
    for name in source {
        redstone.edit("site", name, "first", "second");
    }
    redstone.ok(&["export", "site", "site.zip"]);
    redstone.ok(&["import", "site.zip", "--name", "copy"]);
    assert_eq!(each(&redstone.ok(&["files", "copy"]), "path"), source);

    let id = redstone.ok(&["show", "site"])["id"].as_str().unwrap().to_owned();
    let folder = redstone.home.join("data/workspaces").join(id).join("project");
    assert_eq!(names.map(|name| folder.join(name).exists()), [false, false, false, true, true]);
}

#[test]
fn the_owner_says_whether_a_file_is_secret_whatever_its_name() {
    let mut redstone = Redstone::start();
    let files = [("index.html", "page"), ("config.js", "hunter21"), ("secrets.js", "a quiz")];
    redstone.import("site", &files);
    redstone.ok(&["snapshot", "site", "launch"]);
    redstone.put("site", "config.js", "hunter22");

    redstone.ok(&["secret-file", "on", "site", "config.js"]);
    redstone.ok(&["secret-file", "off", "site", "secrets.js"]);
    redstone.cli(&["secret-file", "on", "site", "../up"]).failed_with("INVALID_PATH");

    redstone.up();
    redstone.ok(&["fork", "site", "fork"]);
    for project in ["site", "fork"] {
        assert_eq!(secret_paths(&redstone, project), ["config.js"]);
        assert_eq!(redstone.cat(project, "secrets.js"), "a quiz");
        redstone.cli(&["cat", project, "config.js"]).failed_with("SECRET_FILE");
        redstone.cli(&["mv", project, "config.js", "open.js"]).failed_with("SECRET_FILE");
    }
    redstone.put("site", "config.js", "hunter23");
    assert_eq!(redstone.ok(&["versions", "site"]), json!([]));
    for command in [&["diff", "site"][..], &["search", "site", "hunter"]] {
        assert!(!redstone.ok(command).to_string().contains("hunter2"));
    }
    redstone.ok(&["restore", "site", "launch"]);
    redstone.ok(&["secret-file", "off", "site", "config.js"]);
    assert_eq!(redstone.cat("site", "config.js"), "hunter23");
}

/// Two copies of a project that had no key share their id, and so all that a caller knows.
#[test]
fn what_masks_a_credential_does_not_follow_from_the_projects_id() {
    let backup = host::repository().join("tests/fixtures/stored/83539a2/backup.tar.gz");
    let mut tar = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(fs::File::open(backup).unwrap()), &mut tar)
        .unwrap();
    let [first, second] = [(); 2].map(|()| {
        let mut redstone = Redstone::prepare();
        fs::write(redstone.scratch("backup.tar"), &tar).unwrap();
        redstone.ok(&["restore-backup", "backup.tar"]);
        redstone.up();
        let id = redstone.ok(&["ls"])[0]["id"].as_str().unwrap().to_owned();
        redstone.put(&id, "guess.js", "const password = 'hunter22hunter22';");
        let call = json!({"arguments": r#"{"path": "guess.js"}"#});
        let read = Api::admin(&redstone).post(&format!("/projects/{id}/tools/read_file"), call);
        let read = read.ok().to_string();
        (id, read.split("[[masked:").nth(1).unwrap()[..12].to_owned())
    });
    assert!(first.0 == second.0 && first.1 != second.1, "{first:?} {second:?}");
}
