//! Has a model build small apps, and judges each by its build and by using it in a browser.
//!
//! The prompts and their checks are in `tests/browser/apps.mjs`.

use std::time::Duration;

use crate::{Redstone, Run, Value, browser, host};

pub struct App {
    pub name: String,
    pub prompt: String,
}

pub struct Attempt {
    /// The task's receipt.
    pub task: Value,
    /// Why the app does not pass.
    pub failure: Option<String>,
}

fn judge(arguments: &[&str]) -> Value {
    let mut node = host::command("node");
    node.arg(host::repository().join("tests/browser/judge.mjs")).args(arguments);
    Run::of(&mut node).succeeded().json()
}

pub fn apps() -> Vec<App> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let app = |app: &Value| App { name: text(&app["name"]), prompt: text(&app["prompt"]) };
    judge(&[]).as_array().unwrap().iter().map(app).collect()
}

/// For each pair of an app's name and a URL, why the page there is not that app. `patience` is for
/// each thing that a check waits to see.
pub fn check(pages: &[(&str, &str)], patience: Duration) -> Vec<Option<String>> {
    let (chromium, patience) = (browser::chromium(), patience.as_millis().to_string());
    let mut arguments = vec![chromium.to_str().unwrap(), &patience];
    arguments.extend(pages.iter().flat_map(|(name, url)| [name, url]));
    serde_json::from_value(judge(&arguments)).unwrap()
}

/// Asks for `app` in a project that holds a starter. Only the files decide, not how the task ended.
pub fn attempt(redstone: &Redstone, project: &str, app: &App, patience: Duration) -> Attempt {
    // A task may outlast the harness's deadline for a command. `agent.timeout_s` bounds it.
    let mut ask = redstone.spawn(&["ask", project, &app.prompt]);
    crate::wait::within(Duration::MAX, || ask.has_ended().then_some(()));
    let task = ask.finish().json();
    let failure = match task["changes"].as_array().is_none_or(Vec::is_empty) {
        true => Some("no file was changed".into()),
        false => examine(redstone, project, app, patience).err(),
    };
    redstone.cli(&["stop", project]);
    Attempt { task, failure }
}

fn examine(
    redstone: &Redstone,
    project: &str,
    app: &App,
    patience: Duration,
) -> Result<(), String> {
    let build = redstone.cli(&["run", project, "build"]);
    // A static site has no build.
    if build.status != 0 && build.json()["status"] != "unavailable" {
        return Err(format!("the build failed:\n{}", build.stderr.trim()));
    }
    let preview = redstone.cli(&["preview", project]).json();
    let url = preview["url"].as_str().ok_or_else(|| format!("no preview: {}", preview["error"]))?;
    check(&[(&app.name, url)], patience).remove(0).map_or(Ok(()), Err)
}

/// The project's conversation as it is stored: each reply, call, result and notice, in JSON.
pub fn conversation(redstone: &Redstone, project: &str) -> Vec<String> {
    let id = redstone.ok(&["show", project])["id"].as_str().unwrap().to_owned();
    redstone.query("SELECT message FROM messages WHERE project = ? ORDER BY number", [id])
}
