//! The main job, with the real npm registry: create-vite's projects, from import to preview.

use std::sync::Mutex;

use redstone_tests::{Browser, Page, Redstone, Run, host};

/// Where a component's script begins.
pub const SCRIPT: &str = "lang=\"ts\">";
const TYPE_ERROR: &str = "export const broken: number = \"text\";\n";
const COMPILER_SAYS: &str = "Type 'string' is not assignable to type 'number'";

#[track_caller]
fn passes(redstone: &Redstone, project: &str, checks: &[&str]) {
    for check in checks {
        let result = redstone.ok(&["run", project, check]);
        assert!(result["status"] == "passed" && result["exit_code"] == 0, "{check}: {result}");
    }
}

/// Puts a type error after `anchor` in a file, sees the check fail, and takes it out again.
#[track_caller]
pub fn a_type_error_is_caught(redstone: &Redstone, project: &str, path: &str, anchor: &str) {
    let original = redstone.cat(project, path);
    assert!(original.contains(anchor), "{original}");
    // A component's script may not export.
    let error = if anchor.is_empty() { TYPE_ERROR } else { &TYPE_ERROR["export ".len()..] };
    redstone.put(project, path, original.replacen(anchor, &format!("{anchor}\n{error}"), 1));
    let run = redstone.cli(&["run", project, "typecheck"]);
    let result = run.json();
    assert!(run.status == 1 && result["status"] == "failed", "{run}");
    let stdout = result["stdout"].as_str().unwrap();
    assert!(stdout.contains(COMPILER_SAYS) && stdout.contains(path), "{run}");
    redstone.put(project, path, original);
}

/// Opens the preview and clicks its counter once.
#[track_caller]
pub fn counts(redstone: &Redstone, project: &str) -> Page {
    let page = Browser::launch().open(&redstone.preview(project));
    page.wait_for_text("count is 0");
    // A server-rendered button does nothing until the page's scripts have taken it over.
    page.wait_until(
        "(button => button.innerText.endsWith('0') ? button.click() : true)(document.querySelector('button'))",
    );
    page.wait_for_text("count is 1");
    assert_eq!(page.errors(), [""; 0]);
    page
}

fn import_from_create_vite(redstone: &Redstone, name: &str, template: &str) {
    // Two at once would race in npm's cache of programs.
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock();
    let mut create = host::command("npm");
    create.args(["exec", "--yes", "--", "create-vite@latest", name, "--template", template]);
    Run::of(create.arg("--no-interactive").current_dir(redstone.scratch(""))).succeeded();
    drop(turn);
    let imported = redstone.ok(&["import", name]);
    assert_eq!(imported["framework"], template.trim_end_matches("-ts"), "{imported}");
}

fn create_vite(template: &str, component: &str, anchor: &str) {
    let redstone = Redstone::start();
    import_from_create_vite(&redstone, "first", template);
    assert_eq!(redstone.ok(&["run", "first", "install"])["installed"], true);
    passes(&redstone, "first", &["typecheck", "build"]);
    counts(&redstone, "first");
    for path in ["package.json", "vite.config.ts", component] {
        let generated = std::fs::read_to_string(redstone.scratch("first").join(path)).unwrap();
        assert_eq!(redstone.cat("first", path), generated);
    }
    a_type_error_is_caught(&redstone, "first", component, anchor);

    redstone.ok(&["stop", "first"]);
    let layers = redstone.volumes();
    import_from_create_vite(&redstone, "second", template);
    let built = redstone.ok(&["run", "second", "build"]);
    assert!(built["status"] == "passed" && built["installed"] == false, "{built}");
    assert!(redstone.volumes().iter().all(|volume| layers.contains(volume)));
}

#[test]
fn create_vites_react_project_works_unchanged_and_its_twin_installs_nothing() {
    create_vite("react-ts", "src/App.tsx", "");
}

#[test]
fn create_vites_vue_project_works_unchanged_and_its_twin_installs_nothing() {
    create_vite("vue-ts", "src/App.vue", SCRIPT);
}
