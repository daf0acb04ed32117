//! Projects and their files, through the command line.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use redstone_tests::{Redstone, Run, Running, Value, host, http, json};

/// The `field` of each item in a JSON list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

pub fn put(redstone: &Redstone, project: &str, path: &str, content: &[u8]) -> Run {
    Running::with_input(redstone.command().args(["--json", "put", project, path]), content).finish()
}

#[test]
fn a_project_is_made_edited_forked_renamed_and_deleted_across_a_restart() {
    let mut redstone = Redstone::start();
    let id = redstone.ok(&["new", "My Shop"])["id"].as_str().unwrap().to_owned();
    redstone.cli(&["new", "My Shop"]).failed_with("ALREADY_EXISTS");
    assert!(redstone.cat(&id, "package.json").contains(r#""name": "my-shop""#));
    assert_eq!(redstone.ok(&["show", &id])["framework"], "react");
    redstone.put("My Shop", "notes/[id].md", "one");
    redstone.put("My Shop", "empty", "");
    redstone.ok(&["mv", &id, "notes/[id].md", "todo.md"]);
    redstone.ok(&["rm-file", &id, "index.html"]);
    assert_eq!(redstone.ok(&["fork", &id])["name"], "My Shop-2");
    redstone.put("My Shop-2", "todo.md", "two");
    redstone.ok(&["rename", "My Shop", "shop"]);

    redstone.up();
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["My Shop-2", "shop"]);
    assert_eq!(redstone.ok(&["cat", "shop", "todo.md"])["content"], "one");
    assert_eq!(redstone.cat("shop", "empty"), "");
    let files = redstone.ok(&["files", "shop"]);
    assert!(each(&files, "path").contains(&".gitignore"));
    assert!(!each(&files, "path").contains(&"index.html"));
    assert_eq!(
        each(&redstone.ok(&["search", "My Shop-2", "two"])["hits"], "path").last(),
        Some(&"todo.md")
    );

    redstone.ok(&["rm", "shop"]);
    redstone.cli(&["files", &id]).failed_with("NOT_FOUND");
    assert!(!redstone.home.join("data/workspaces").join(id).exists());
    assert_eq!(redstone.cat("My Shop-2", "todo.md"), "two");
}

#[test]
fn the_limit_on_depth_counts_folders_and_not_the_files_name() {
    let redstone = Redstone::prepare().set("project.depth", 4).started();
    redstone.import("deep", &[("a/b/c/d/imported", "")]);
    redstone.put("deep", "a/b/c/d/written", "");
    let refusal = put(&redstone, "deep", "a/b/c/d/e/written", b"").failed_with("LIMIT_EXCEEDED");
    assert!(refusal.contains("project.depth"), "{refusal}");
}

#[test]
fn the_exit_status_tells_a_refusal_from_a_mistake_and_from_no_service() {
    let mut redstone = Redstone::start();
    let status = |redstone: &Redstone, arguments: &[&str], code| {
        let run = redstone.cli(arguments);
        assert_eq!(run.json()["error"]["code"], code);
        run.status
    };
    assert_eq!(status(&redstone, &["files", "nothing"], "NOT_FOUND"), 1);
    assert_eq!(status(&redstone, &["new", "a", "--starter", "cobol"], "INVALID_ARGUMENT"), 1);
    assert_eq!(status(&redstone, &["import", "no/such/folder"], "NOT_FOUND"), 1);
    assert_eq!(status(&redstone, &["run", "a", "deploy"], "INVALID_ARGUMENT"), 2);
    assert_eq!(redstone.ok(&["ls"]), json!([]));
    let health = http::get(&format!("{}/api/health", redstone.api_url()));
    assert_eq!(health.json()["isolated"], true);
    redstone.stop();
    assert_eq!(status(&redstone, &["ls"], "UNAVAILABLE"), 3);
}

#[test]
fn export_then_import_keeps_bytes_and_executable_bits_and_leaves_secrets_out() {
    let redstone = Redstone::start();
    let (folder, binary) =
        (redstone.scratch("site"), Vec::from_iter((0..3 << 20).map(|n| (n % 251) as u8)));
    let many: Vec<_> = (0..1100).map(|number| format!("pages/{number}.html")).collect();
    host::write_files(&folder, &Vec::from_iter(many.iter().map(|path| (path.as_str(), "page"))));
    let skipped = [("node_modules/a/index.js", ""), ("dist/a.js", ""), (".git/HEAD", "")];
    let kept =
        [("index.html", "hi\r\n"), ("src/build/é.sh", "#!/bin/sh"), (".env", "KEY=hunter22")];
    host::write_files(&folder, &[skipped, kept].concat());
    fs::write(folder.join("big.bin"), &binary).unwrap();
    fs::set_permissions(folder.join("src/build/é.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("index.html", folder.join("link.html")).unwrap();

    let imported = redstone.ok(&["import", "site"]);
    assert_eq!(imported["framework"], "static");
    let warnings = imported["warnings"].to_string();
    assert!(warnings.contains("link.html") && warnings.contains("left out dist/,"), "{warnings}");
    assert!(!warnings.contains("node_modules"), "{warnings}");
    redstone.put("site", ".env.local", "OTHER=hunter33");
    redstone.cli(&["cat", "site", ".env.local"]).failed_with("SECRET_FILE");
    redstone.ok(&["export", "site", "site.zip"]);
    assert_eq!(redstone.ok(&["import", "site.zip"])["name"], "site-2");

    let mut original = redstone.ok(&["files", "site"]).as_array().unwrap().clone();
    assert!(original.iter().any(|file| file["path"] == ".env.local" && file["secret"] == true));
    original.retain(|file| file["secret"] == false);
    assert_eq!(original.len(), many.len() + 3);
    assert_eq!(original.last().unwrap()["executable"], true);
    assert_eq!(redstone.ok(&["files", "site-2"]), Value::from(original));
    let piped = redstone.command().args(["cat", "site-2", "big.bin"]).output().unwrap();
    assert!(piped.stdout == binary);
}

#[test]
fn refused_input_names_its_limit_and_changes_nothing() {
    let redstone = Redstone::prepare().set("project.file_mb", 1).started();
    redstone.import("site", &[("index.html", "old")]);
    put(&redstone, "site", "fits", &[b'x'; 1 << 20]).succeeded();
    let mut endless = redstone.command();
    endless
        .args(["--json", "put", "site", "index.html"])
        .stdin(fs::File::open("/dev/zero").unwrap());
    let refusal = String::from_utf8(endless.output().unwrap().stdout).unwrap();
    assert!(refusal.contains("LIMIT_EXCEEDED") && refusal.contains("project.file_mb"), "{refusal}");
    put(&redstone, "site", "a/../index.html", b"new").failed_with("INVALID_PATH");
    assert_eq!(redstone.cat("site", "index.html"), "old");

    fs::create_dir(redstone.scratch("huge")).unwrap();
    fs::File::create(redstone.scratch("huge/video")).unwrap().set_len(20 << 30).unwrap();
    let refusal = redstone.cli(&["import", "huge"]).failed_with("LIMIT_EXCEEDED");
    assert!(refusal.contains("project.file_mb"), "{refusal}");
    fs::write(redstone.scratch("kept.zip"), "not a zip").unwrap();
    redstone.cli(&["import", "kept.zip"]).failed_with("INVALID_ARCHIVE");
    redstone.cli(&["export", "nothing", "kept.zip"]).failed_with("NOT_FOUND");
    assert_eq!(fs::read_to_string(redstone.scratch("kept.zip")).unwrap(), "not a zip");
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["site"]);
}

#[test]
fn build_output_is_exported_only_from_a_build_that_passed() {
    let redstone = Redstone::start();
    let build = "const fs = require('fs'); fs.mkdirSync('dist');
        fs.writeFileSync('dist/index.html', '<p>' + fs.readFileSync('.env'));
        fs.copyFileSync('.env', 'dist/copy.txt');";
    let manifest = r#"{"scripts": {"build": "node build.js"}}"#;
    redstone.import("app", &[("package.json", manifest), ("build.js", build)]);
    redstone.cli(&["export", "app", "out.zip", "--build"]).failed_with("BUILD_FAILED");
    assert!(!redstone.scratch("out.zip").exists());

    redstone.put("app", ".env", "TITLE=from-the-secret-file");
    redstone.ok(&["export", "app", "out.zip", "--build"]);
    redstone.ok(&["import", "out.zip"]);
    assert_eq!(redstone.cat("out", "index.html"), "<p>TITLE=from-the-secret-file");
    redstone.cli(&["cat", "out", "copy.txt"]).failed_with("NOT_FOUND");

    redstone.put("app", "build.js", build.replace("dist", "elsewhere"));
    let empty = redstone.cli(&["export", "app", "no.zip", "--build"]).failed_with("BUILD_FAILED");
    assert!(empty.contains("output folder") && !redstone.scratch("no.zip").exists(), "{empty}");

    redstone.ok(&["export", "out", "site.zip", "--build"]);
    redstone.ok(&["import", "site.zip"]);
    assert_eq!(redstone.ok(&["files", "site"]), redstone.ok(&["files", "out"]));
}

#[test]
fn no_escape_sequence_of_a_project_reaches_the_terminal() {
    let redstone = Redstone::start();
    let loud = "console.log('\x1b]0;title\x07\x1b[2Jshown'); console.error('\u{9b}\x1b[1mtoo')";
    redstone.import("app", &[("package.json", r#"{"scripts": {"test": "node loud.js"}}"#)]);
    redstone.ok(&["snapshot", "app"]);
    redstone.put("app", "loud.js", loud);
    for command in [&["run", "app", "test"][..], &["diff", "app"], &["search", "app", "shown"]] {
        let run = Run::of(redstone.command().args(command)).succeeded();
        assert!(run.stdout.contains("shown"), "{command:?}: {}", run.stdout);
        assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07', '\u{9b}']), "{command:?}");
    }
}
