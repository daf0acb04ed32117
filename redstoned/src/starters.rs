//! The projects that `new` starts from, embedded from `starters/`.

use include_dir::{Dir, DirEntry, include_dir};
use redstone_common::{Error, Result};
use redstone_workspace::ProjectPath;

use crate::names::{Name, quoted};

static STARTERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/starters");
const DEFAULT: &str = "react";
/// How each starter's manifest and lockfile name their package.
const PLACEHOLDER: &str = r#""name": "app""#;

pub fn names() -> Vec<String> {
    let mut names: Vec<_> = STARTERS.dirs().map(|dir| dir.path().display().to_string()).collect();
    names.sort_by_key(|name| (name != DEFAULT, name.clone()));
    names
}

pub fn files(starter: &str, project: &Name) -> Result<Vec<(ProjectPath, Vec<u8>)>> {
    let starter = if starter.is_empty() { DEFAULT } else { starter };
    let root = STARTERS.dirs().find(|dir| dir.path().as_os_str() == starter).ok_or_else(|| {
        let known = names().join(", ");
        Error::invalid(format!("there is no starter {}; choose one of {known}", quoted(starter)))
    })?;
    let (mut files, mut entries) = (Vec::new(), Vec::from_iter(root.entries()));
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        if let DirEntry::File(file) = entry {
            let path = file.path().strip_prefix(starter).unwrap_or(file.path()).to_string_lossy();
            let content = match (&*path, file.contents_utf8()) {
                ("package.json" | "package-lock.json", Some(text)) => {
                    let named = format!(r#""name": "{}""#, project.for_npm());
                    text.replacen(PLACEHOLDER, &named, 2).into_bytes()
                }
                _ => file.contents().to_vec(),
            };
            // Under its real name it would act on this repository.
            let path = if path == "gitignore" { ".gitignore" } else { &path };
            files.push((path.parse()?, content));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_starter_takes_its_projects_name() {
        assert_eq!(names()[0], DEFAULT);
        for starter in names() {
            let files = files(&starter, &Name::like("My Shop")).unwrap();
            assert!(files.iter().all(|(path, _)| path.as_str() != "gitignore"));
            for (path, content) in files.iter().filter(|(p, _)| p.as_str().starts_with("package")) {
                let json: serde_json::Value = serde_json::from_slice(content).unwrap();
                assert_eq!(json["name"], "my-shop", "{starter}/{path}");
            }
        }
        let unknown = files("react/src", &Name::like("x")).unwrap_err();
        assert!(unknown.message.contains("choose one of react"));
    }
}
