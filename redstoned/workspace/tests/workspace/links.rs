//! Links and special files that something has planted in a project.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::fcntl::{AT_FDCWD, OFlag, RenameFlags, openat, renameat2};
use nix::sys::stat::{Mode, mkdirat};
use redstone_common::Code;
use redstone_workspace::{Hash, Reason};
use tempfile::TempDir;

use crate::support::*;

const OUTSIDE: &str = "outside the project";

fn outside() -> TempDir {
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    fs::write(dir.path().join("file"), OUTSIDE).unwrap();
    dir
}

#[track_caller]
fn assert_untouched(outside: &TempDir) {
    assert_eq!(fs::read_to_string(outside.path().join("file")).unwrap(), OUTSIDE);
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn links_and_special_files_are_never_read_written_or_renamed() {
    let (home, outside) = (Home::new(), outside());
    let project = home.project(&[("plain", "inside")]);
    let at = |name| home.on_disk(&project, name);
    symlink(outside.path().join("file"), at("symlink")).unwrap();
    symlink("plain", at("inner-symlink")).unwrap();
    fs::hard_link(outside.path().join("file"), at("hardlink")).unwrap();
    nix::unistd::mkfifo(&at("fifo"), Mode::S_IRWXU).unwrap();
    let _socket = UnixListener::bind(at("socket")).unwrap();

    for name in ["symlink", "inner-symlink", "hardlink", "fifo", "socket"] {
        assert_refused(project.read(&path(name)), Code::InvalidPath, "link or a special file");
        for edit in [write(name, "x"), rename(name, "new"), rename("plain", name)] {
            assert_refused(project.apply(vec![edit]), Code::InvalidPath, "link or a special file");
        }
    }
    assert_eq!(project.snapshot(Reason::Requested).unwrap().files, 1);
    project.apply(vec![write("plain", "x"), rename("plain", "new")]).unwrap();
    assert_untouched(&outside);
}

#[test]
fn nothing_follows_a_linked_folder() {
    let (home, outside) = (Home::new(), outside());
    let project = home.project(&[("a", "1"), ("dir/file", "inside")]);
    let snapshot = project.snapshot(Reason::Requested).unwrap();
    put(&project, "a", "2").unwrap();
    fs::remove_dir_all(home.on_disk(&project, "dir")).unwrap();
    symlink(outside.path(), home.on_disk(&project, "dir")).unwrap();

    assert_refused(project.read(&path("dir/file")), Code::InvalidPath, "a file or a link");
    assert_refused(put(&project, "dir/new", ""), Code::InvalidPath, "a file or a link");
    assert_refused(project.apply(vec![delete("dir/file")]), Code::NotFound, "dir/file");
    assert_refused(project.restore(&snapshot.id), Code::InvalidPath, "dir/file");
    assert_eq!((names(&project), cat(&project, "a")), (vec!["a".to_owned()], "2".to_owned()));
    assert_eq!(project.search("outside", 10, None).unwrap().hits, []);
    assert_eq!(home.restart(&project, Default::default()).disk_usage().unwrap().project_bytes, 1);
    assert_untouched(&outside);

    fs::remove_file(home.on_disk(&project, "dir")).unwrap();
    project.restore(&snapshot.id).unwrap();
    assert_eq!(cat(&project, "dir/file"), "inside");
}

#[test]
fn a_folder_swapped_for_a_link_never_lets_anything_through() {
    let (home, outside) = (Home::new(), outside());
    let project = home.project(&[("dir/file", "inside"), ("dir/anchor", "")]);
    let (dir, spare) = (home.on_disk(&project, "dir"), home.on_disk(&project, "../spare"));
    symlink(outside.path(), &spare).unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    let done = AtomicBool::new(false);
    let running = || !done.load(Ordering::Relaxed) && Instant::now() < deadline;

    let (mut allowed, mut refused, mut leaks) = (0, 0, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while running() {
                renameat2(AT_FDCWD, &dir, AT_FDCWD, &spare, RenameFlags::RENAME_EXCHANGE).unwrap();
            }
        });
        while running() && (allowed < 300 || refused < 300) {
            match project.read(&path("dir/file")) {
                Ok(content) if content == OUTSIDE.as_bytes() => leaks += 1,
                Ok(_) => allowed += 1,
                Err(_) => refused += 1,
            }
            let text = format!("{allowed} {refused}");
            put(&project, "dir/file", &text).ok();
            project.apply(vec![write("dir/new", &text), write("dir/sub/new", &text)]).ok();
            project.apply(vec![delete("dir/new")]).ok();
            let tree = project.refresh().unwrap_or_default();
            leaks += tree.values().filter(|file| file.hash == Hash::of(OUTSIDE.as_bytes())).count();
        }
        done.store(true, Ordering::Relaxed);
    });
    assert!(allowed >= 300 && refused >= 300, "the race did not happen: {allowed}, {refused}");
    assert_eq!(leaks, 0);
    assert_untouched(&outside);
}

#[test]
fn a_project_can_be_deleted_whatever_was_planted_in_it() {
    let (home, outside) = (Home::new(), outside());
    let project = home.project(&[("locked/file", "")]);
    let at = |name| home.on_disk(&project, name);
    symlink(outside.path(), at("link")).unwrap();
    fs::hard_link(outside.path().join("file"), at("hardlink")).unwrap();
    nix::unistd::mkfifo(&at("fifo"), Mode::S_IRWXU).unwrap();
    fs::write(at("bad\n:name."), "").unwrap();
    fs::set_permissions(at("locked"), fs::Permissions::from_mode(0o000)).unwrap();
    let mut deepest: std::os::fd::OwnedFd = fs::File::open(at("")).unwrap().into();
    for _ in 0..3000 {
        mkdirat(&deepest, "deep", Mode::S_IRWXU).unwrap();
        deepest = openat(&deepest, "deep", OFlag::O_CLOEXEC, Mode::empty()).unwrap();
    }
    home.workspaces.delete(project.id()).unwrap();

    let replaced = home.project(&[]).id().clone();
    let home_folder = home.dir.path().join(replaced.as_str());
    fs::remove_dir_all(&home_folder).unwrap();
    symlink(outside.path(), &home_folder).unwrap();
    open(home.dir.path(), Default::default()).unwrap().delete(&replaced).unwrap();
    home.assert_empty();
    assert_untouched(&outside);
}
