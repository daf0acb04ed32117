//! After a failure, names the app's packages for which the image's Node is too old.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crate::children::Child;
use crate::plan::Plan;
use crate::{environment, managers};

const PATIENCE: Duration = Duration::from_secs(10);

pub async fn report(plan: &Plan, app: &Path) {
    let places = &plan.launch.places;
    if !app.ancestors().any(|folder| folder.join("node_modules").is_dir()) {
        return;
    }
    let npm = managers::program(places, "npm").and_then(|npm| npm.canonicalize().ok());
    let Some(npm) = npm else { return };
    let argv = [
        "node",
        "--input-type=commonjs",
        "--eval",
        include_str!("node-version.cjs"),
        &npm.to_string_lossy(),
    ];
    let mut command = environment::command(plan, &argv, app);
    // Its own failure must not be taken for the app's.
    command.env_remove("NODE_OPTIONS").stdout(std::io::stderr()).stderr(Stdio::null());
    if let Ok(mut child) = Child::spawn(command) {
        let _ = tokio::time::timeout(PATIENCE, child.wait()).await;
    }
}
