//! Interrupts each operation before every one of its changes to the disk, and checks what is left.

use std::collections::BTreeMap;

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use tempfile::TempDir;

use crate::faults::{Fault, interrupt};
use crate::{Edit, Expect, Limits, Project, Reason, Workspaces};

type Files = BTreeMap<String, Vec<u8>>;

struct Home {
    dir: TempDir,
    id: ProjectId,
}

impl Home {
    /// A project that has changed since its first snapshot, `start`.
    fn new() -> Self {
        let home = Self { dir: tempfile::tempdir_in("/dev/shm").unwrap(), id: ProjectId::random() };
        let files = ["kept", "edited", "file", "folder/inner/a", "folder/b", "moved", ".env"];
        let files = files.map(|path| (path.parse().unwrap(), path.as_bytes().to_vec()));
        let project = home.start().create(&home.id, files).unwrap();
        project.snapshot(Reason::Named("start".into())).unwrap();
        project.snapshot(Reason::Passed).unwrap();
        project.apply(vec![write("later/file")]).unwrap();
        home
    }

    fn start(&self) -> Workspaces {
        self.try_to_start().unwrap()
    }

    fn try_to_start(&self) -> Result<Workspaces> {
        let dir = cap_std::fs::Dir::open_ambient_dir(&self.dir, cap_std::ambient_authority());
        Workspaces::open(dir.unwrap(), Limits { snapshots: 2, ..Limits::default() })
    }

    fn project(&self) -> Project {
        self.start().project(&self.id).unwrap()
    }
}

fn write(path: &str) -> Edit {
    Edit::Write { path: path.parse().unwrap(), content: b"new".to_vec(), expect: Expect::Any }
}

fn delete(path: &str) -> Edit {
    Edit::Delete { path: path.parse().unwrap(), expect: Expect::Any }
}

/// Every kind of step, with a file that becomes a folder and a folder that becomes a file.
fn upheaval() -> Vec<Edit> {
    let rename = Edit::Rename { from: "moved".parse().unwrap(), to: "a/b/c".parse().unwrap() };
    let gone = ["file", "folder/inner/a", "folder/b"].map(delete);
    gone.into_iter().chain(["edited", "file/x", "folder"].map(write)).chain([rename]).collect()
}

fn files(project: &Project) -> Files {
    let tree = project.tree().unwrap();
    assert_eq!(tree, project.refresh().unwrap(), "the cache disagrees with the disk");
    let source = tree.keys().map(|path| (path.clone(), project.read(path).unwrap()));
    let secrets = project.secret_files().unwrap().into_iter();
    let secrets = secrets.map(|(path, content)| (format!("secret {path}"), content));
    source.map(|(path, content)| (path.to_string(), content)).chain(secrets).collect()
}

/// Returns how many points there were.
fn check_every_point(prepare: fn(&Project), operation: fn(&Project) -> Result<()>) -> i64 {
    let fresh = || {
        let home = Home::new();
        let project = home.project();
        prepare(&project);
        project.tree().unwrap();
        (home, project)
    };
    let (_home, project) = fresh();
    let old = files(&project);
    operation(&project).unwrap();
    let (new, kept) = (files(&project), project.versions(None).unwrap().len());

    for point in 0.. {
        for fault in [Fault::Failure, Fault::Death] {
            let (home, mut project) = fresh();
            let (outcome, was_met) = interrupt(fault, point, || operation(&project));
            if !was_met {
                return point;
            }
            if fault == Fault::Death {
                // Recovery dies too, each time a little later, until one gets through.
                for point in 0.. {
                    project = home.project();
                    if !interrupt(Fault::Death, point, || project.tree()).1 {
                        break;
                    }
                }
            }
            let expected = if outcome.is_ok() { &new } else { &old };
            assert_eq!(&files(&project), expected, "at point {point}");
            for snapshot in project.history().unwrap() {
                for path in project.tree_at(&snapshot.id).unwrap().keys() {
                    project.read_at(&snapshot.id, path).unwrap();
                }
            }
            for version in project.versions(None).unwrap() {
                let (file, _) = project.open_version(version.id).unwrap();
                version.hash.copy_checked(file, std::io::sink()).unwrap();
            }
            if outcome.is_ok() {
                assert_eq!(project.versions(None).unwrap().len(), kept, "at point {point}");
            } else {
                operation(&project).unwrap();
                assert_eq!(files(&project), new, "when repeated after point {point}");
            }
        }
    }
    unreachable!()
}

#[test]
fn an_interrupted_write_leaves_the_old_file_or_the_new() {
    assert!(check_every_point(|_| {}, |project| project.apply(vec![write("edited")])) >= 2);
    assert!(check_every_point(|_| {}, |project| project.apply(vec![write("a/b/c")])) >= 4);
    assert!(
        check_every_point(|_| {}, |project| project.apply(vec![delete("folder/inner/a")])) >= 2
    );
}

#[test]
fn an_interrupted_batch_leaves_the_project_wholly_old_or_wholly_new() {
    assert!(check_every_point(|_| {}, |project| project.apply(upheaval())) >= 25);
}

#[test]
fn an_interrupted_restore_leaves_the_project_wholly_old_or_wholly_new() {
    let points = check_every_point(
        |project| project.apply(upheaval()).unwrap(),
        |project| project.restore(&project.find_snapshot("start")?.id).map(drop),
    );
    assert!(points >= 35);
}

#[test]
fn an_interrupted_save_replaces_no_file_without_keeping_it() {
    let upload = |project: &Project| {
        let mut upload = project.begin_upload(&"edited".parse()?)?;
        upload.write(b"new")?;
        project.finish_upload(upload, Expect::Any).map(drop)
    };
    assert!(check_every_point(|_| {}, upload) >= 5);
    assert!(check_every_point(|_| {}, |project| project.apply_keeping_versions(upheaval())) >= 30);
}

#[test]
fn an_interrupted_change_to_secrets_leaves_each_file_whole_and_on_one_side() {
    let operations: [fn(&Project) -> Result<()>; 4] = [
        |project| project.set_secret(&"folder/inner/a".parse()?, true).map(drop),
        |project| project.set_secret(&".env".parse()?, false).map(drop),
        |project| project.set_secret_file(&".env".parse()?, b"new".to_vec()),
        |project| project.remove_secret_file(&".env".parse()?),
    ];
    for operation in operations {
        assert!(check_every_point(|_| {}, operation) >= 4);
    }
}

#[test]
fn an_interrupted_upgrade_loses_no_secret_and_shows_none() {
    for point in 0.. {
        let home = Home { dir: tempfile::tempdir_in("/dev/shm").unwrap(), id: ProjectId::random() };
        let folder = home.dir.path().join(home.id.as_str()).join("project");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(home.dir.path().join("format"), "1\n").unwrap();
        for name in [".env", "page", "secrets.html"] {
            std::fs::write(folder.join(name), name).unwrap();
        }
        let (_, was_met) = interrupt(Fault::Death, point, || home.try_to_start());
        let expected =
            [("page", "page"), ("secret .env", ".env"), ("secret secrets.html", "secrets.html")];
        let expected = expected.map(|(name, text)| (name.to_owned(), text.as_bytes().to_vec()));
        assert_eq!(files(&home.project()), Files::from(expected), "at point {point}");
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
        if !was_met {
            assert!(point >= 12);
            return;
        }
    }
}

#[test]
fn an_interrupted_import_leaves_a_whole_project_or_nothing() {
    let zip = Home::new().project().export_zip(Vec::new()).unwrap();
    for point in 0.. {
        let (home, id) = (Home::new(), ProjectId::random());
        let workspaces = home.start();
        let (outcome, was_met) =
            interrupt(Fault::Death, point, || workspaces.import(&id, &zip[..]));
        let restarted = home.start().project(&id);
        assert_eq!(restarted.is_ok(), outcome.is_ok());
        assert_eq!(std::fs::read_dir(home.dir.path().join(".staging")).unwrap().count(), 0);
        if !was_met {
            assert_eq!(restarted.unwrap().tree().unwrap(), home.project().tree().unwrap());
            assert!(point >= 10);
            return;
        }
    }
}
