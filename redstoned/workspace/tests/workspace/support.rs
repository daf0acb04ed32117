//! A scratch folder of projects, and short ways to fill and read one.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use redstone_common::ids::ProjectId;
use redstone_common::{Code, Result};
use redstone_workspace::{Edit, Expect, Limits, Project, ProjectPath, Workspaces};
use tempfile::TempDir;

pub struct Home {
    pub dir: TempDir,
    pub workspaces: Workspaces,
}

impl Home {
    pub fn new() -> Self {
        Self::with(Limits::default())
    }

    /// In memory, so that flushes do not wait for whatever else uses the disk.
    pub fn with(limits: Limits) -> Self {
        let dir = tempfile::tempdir_in("/dev/shm").unwrap();
        Self { workspaces: open(dir.path(), limits).unwrap(), dir }
    }

    pub fn project(&self, files: &[(&str, &str)]) -> Project {
        let files = files.iter().map(|(name, text)| (path(name), text.as_bytes().to_vec()));
        self.workspaces.create(&ProjectId::random(), files).unwrap()
    }

    /// The project as a new process would find it.
    pub fn restart(&self, project: &Project, limits: Limits) -> Project {
        open(self.dir.path(), limits).unwrap().project(project.id()).unwrap()
    }

    pub fn on_disk(&self, project: &Project, path: &str) -> PathBuf {
        self.dir.path().join(project.id().as_str()).join("project").join(path)
    }

    pub fn objects(&self, project: &Project) -> Vec<PathBuf> {
        let objects = fs::read_dir(self.on_disk(project, "../.redstone/objects")).unwrap();
        objects.map(|entry| entry.unwrap().path()).collect()
    }

    pub fn staged(&self) -> usize {
        fs::read_dir(self.dir.path().join(".staging")).unwrap().count()
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!(self.workspaces.ids().unwrap(), []);
        assert_eq!(self.staged(), 0);
    }
}

/// All in one folder, which an import of any other zip would strip.
pub fn sample(home: &Home) -> Project {
    let files =
        [("src/run", b"#!/bin/sh".to_vec()), ("src/é b", noise(1, 300_000)), ("src/z", vec![])];
    let files = files.map(|(name, content)| (path(name), content));
    let project = home.workspaces.create(&ProjectId::random(), files).unwrap();
    fs::set_permissions(home.on_disk(&project, "src/run"), fs::Permissions::from_mode(0o755))
        .unwrap();
    project.set_secret_file(&path(".env"), "A=1".into()).unwrap();
    project
}

/// A reader that does something else once it has had a number of bytes.
pub struct Meddling<F> {
    pub written: Vec<u8>,
    patience: usize,
    meddle: Option<F>,
}

impl<F: FnOnce()> Meddling<F> {
    pub fn after(patience: usize, meddle: F) -> Self {
        Self { written: Vec::new(), patience, meddle: Some(meddle) }
    }
}

impl<F: FnOnce()> Write for Meddling<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(meddle) = self.meddle.take_if(|_| self.written.len() >= self.patience) {
            meddle();
        }
        self.written.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn open(dir: &Path, limits: Limits) -> Result<Workspaces> {
    let dir = cap_std::fs::Dir::open_ambient_dir(dir, cap_std::ambient_authority()).unwrap();
    Workspaces::open(dir, limits)
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

pub fn path(text: &str) -> ProjectPath {
    text.parse().unwrap()
}

pub fn write(name: &str, text: &str) -> Edit {
    Edit::Write { path: path(name), content: text.into(), expect: Expect::Any }
}

pub fn delete(name: &str) -> Edit {
    Edit::Delete { path: path(name), expect: Expect::Any }
}

pub fn rename(from: &str, to: &str) -> Edit {
    Edit::Rename { from: path(from), to: path(to) }
}

pub fn put(project: &Project, name: &str, text: &str) -> Result<()> {
    project.apply(vec![write(name, text)])
}

/// As a person's save does.
pub fn save(project: &Project, name: &str, text: &str) {
    project.apply_keeping_versions(vec![write(name, text)]).unwrap();
}

pub fn cat(project: &Project, name: &str) -> String {
    String::from_utf8(project.read(&path(name)).unwrap()).unwrap()
}

pub fn names(project: &Project) -> Vec<String> {
    project.tree().unwrap().keys().map(ToString::to_string).collect()
}

pub fn texts(project: &Project) -> BTreeMap<String, String> {
    names(project).into_iter().map(|name| (name.clone(), cat(project, &name))).collect()
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, code: Code, words: &str) {
    let Err(error) = result else { panic!("expected {code:?} with {words:?}") };
    assert_eq!(error.code, code, "{error}");
    assert!(error.message.contains(words), "{error}");
    assert!(!error.message.contains("/dev/shm"), "a host path in: {error}");
}

/// Bytes that do not compress, the same for each seed.
pub fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    bytes
}
