//! What must hold for any path, archive or text that a user or a model brings. See `fuzz/`.

use std::path::{Component, Path};

use redstone_common::Code;
use redstone_common::ids::ProjectId;

use crate::secrets::values;
use crate::{Limits, Masker, ProjectPath, Workspaces, backup};

pub fn paths(bytes: &[u8]) {
    let path = match String::from_utf8_lossy(bytes).parse::<ProjectPath>() {
        Ok(path) => path,
        Err(refusal) => return assert!(!refusal.message.contains(char::is_control)),
    };
    let text = path.as_str();
    assert!(Path::new(text).components().all(|name| matches!(name, Component::Normal(_))));
    assert_eq!(Path::new(text).components().count(), text.split('/').count());
    assert_eq!(text.parse().ok().as_ref(), Some(&path));
    let is_secret = redstone_secret_files::is_secret;
    assert_eq!(is_secret(text), is_secret(&text.to_ascii_uppercase()));
}

/// An upload, and the same bytes as a backup.
pub fn archives(bytes: &[u8]) {
    let limits =
        Limits { project_bytes: 8192, files: 8, depth: 4, file_bytes: 4096, ..Limits::default() };
    let folder = tempfile::tempdir().expect("a folder");
    let dir = cap_std::fs::Dir::open_ambient_dir(&folder, cap_std::ambient_authority());
    let workspaces = Workspaces::open(dir.expect("a folder"), limits).expect("no projects");
    match workspaces.import(&ProjectId::random(), bytes) {
        Ok(imported) => {
            let tree = imported.project.refresh().expect("a tree");
            assert!(tree.len() <= limits.files);
            assert!(tree.values().map(|file| file.size).sum::<u64>() <= limits.project_bytes);
            assert!(tree.keys().all(|path| !redstone_secret_files::is_secret(path.as_str())));
        }
        Err(refusal) => {
            assert_ne!(refusal.code, Code::Internal, "{refusal}");
            assert!(workspaces.ids().expect("a list").is_empty());
        }
    }

    let _ = backup::read(bytes, |path, _| {
        assert!(path.components().all(|name| matches!(name, Component::Normal(_))));
        Ok(())
    });
}

/// A secret file, a NUL, and a text that a model is to read.
pub fn masker(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let file = parts.next().unwrap_or_default();
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let mut known = Vec::new();
    for name in [".env", ".npmrc", "secrets.json", "secrets.ts"] {
        let path = name.parse().expect("a path");
        known.extend(values::of(&path, file));
        values::placeholder(&path, file);
    }
    let masker = Masker::new("key", known.clone());
    let masked = masker.mask(&text).text;
    let (head, tail) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let (head, tail) = masker.mask_cut(head, tail);

    // Any other value might by chance be a part of a mask.
    known.retain(|value| value.contains(char::is_uppercase) && !value.contains(['[', ']']));
    for shown in [&masked, &head, &tail] {
        assert!(known.iter().all(|value| !shown.contains(value)));
    }
    assert_eq!(masker.unmask(&masked, &text).ok().as_deref(), Some(&*text));
}
