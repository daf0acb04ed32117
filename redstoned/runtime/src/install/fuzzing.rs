//! What must hold for any manifests and lockfiles. See `fuzz/`.

use super::inputs::Inputs;
use super::lockfile;
use crate::outcome::Job;
use crate::project::{Files, Migration, Needs, Registries, Survey, View};

const SOURCE: &str = "src/private.ts";

/// Files with a NUL between them, each its path on a line and then its content. The one named `made`
/// is the lockfile that an install sends back.
pub fn manifests(bytes: &[u8]) {
    let file = |part: &[u8]| {
        let (path, content) = part.split_at(part.iter().position(|byte| *byte == b'\n')?);
        let path: redstone_workspace::ProjectPath = str::from_utf8(path).ok()?.parse().ok()?;
        Some((path.to_string(), content[1..].to_vec()))
    };
    let mut files: Files = bytes.split(|byte| *byte == 0).filter_map(file).collect();
    let made = files.remove("made").unwrap_or_default();
    files.insert(SOURCE.into(), b"export const plan = 1;\n".into());
    let Ok(survey) = Survey::of(View::of_files(files)) else { return };
    let _ = (Needs::of(&survey), Migration::of(&survey, &[]), survey.apps());
    let _ = (survey.dev_server(), survey.check(Job::Build));

    for root in survey.roots() {
        let Ok(Some(mut inputs)) = Inputs::of(root, "image", Registries::default()) else {
            continue;
        };
        let _ = inputs.unlock(root, "a");
        for path in inputs.for_attempt(true, true).keys() {
            let stored = root.view.in_project(path);
            assert!(!stored.is_empty() && stored != SOURCE, "an install sees {path}");
        }
        lockfile::has_scripts(root.manager, &made);
        for path in lockfile::changes(root, &made, &["a".into()]).unwrap_or_default().keys() {
            assert!(path == root.lockfile_name() || path.ends_with("package.json"));
        }
    }
}
