//! Interrupts each operation before every one of its changes to the disk, and checks what is left.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use tempfile::TempDir;

use crate::{Edit, Expect, Limits, Project, Reason, Workspaces};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// One change fails, and the process carries on.
    Failure,
    /// No further change happens, as after SIGKILL.
    Death,
}

thread_local! {
    /// The fault, and how many changes succeed before it.
    static PLANNED: Cell<Option<(Fault, i64)>> = const { Cell::new(None) };
}

pub(crate) fn reach() -> io::Result<()> {
    let Some((fault, left)) = PLANNED.get() else { return Ok(()) };
    PLANNED.set(Some((fault, left - 1)));
    match left == 0 || (left < 0 && fault == Fault::Death) {
        true => Err(io::ErrorKind::StorageFull.into()),
        false => Ok(()),
    }
}

/// Returns what `operation` did, and whether it met the fault.
fn interrupt<T>(fault: Fault, point: i64, operation: impl FnOnce() -> T) -> (T, bool) {
    PLANNED.set(Some((fault, point)));
    (operation(), PLANNED.take().unwrap().1 < 0)
}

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
        let dir = cap_std::fs::Dir::open_ambient_dir(&self.dir, cap_std::ambient_authority());
        Workspaces::open(dir.unwrap(), Limits { snapshots: 2, ..Limits::default() }).unwrap()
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
    let all = source.chain(project.secret_files().unwrap());
    all.map(|(path, content)| (path.to_string(), content)).collect()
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
    let new = files(&project);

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
            if outcome.is_err() {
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
