//! Moving and deleting a folder.

use redstone_common::Code;

use crate::support::*;

const FILES: [(&str, &str); 4] = [("a/x", "1"), ("a/b/y", "2"), ("a.txt", "3"), ("ab/x", "4")];

#[test]
fn a_folder_moves_whole_or_not_at_all() {
    let home = Home::new();
    let project = home.project(&FILES);
    let before = texts(&project);
    for (from, to, code, words) in [
        ("a", "ab", Code::AlreadyExists, "ab/x already exists"),
        ("a", "a/b/c", Code::InvalidPath, "into itself"),
        ("a", "a.txt", Code::InvalidPath, "is a file"),
        ("a", "node_modules", Code::InvalidPath, "generated"),
        ("a.txt", "c", Code::NotFound, "no folder a.txt"),
    ] {
        assert_refused(project.move_folder(&path(from), &path(to)), code, words);
        assert_eq!(texts(&project), before);
    }
    project.move_folder(&path("a"), &path("c/d")).unwrap();
    assert_eq!(names(&project), ["a.txt", "ab/x", "c/d/b/y", "c/d/x"]);
    assert_eq!(cat(&project, "c/d/b/y"), "2");
}

#[test]
fn a_deleted_folder_comes_back_with_an_undo_and_its_secret_files_never_leave() {
    let home = Home::new();
    let project = home.project(&FILES);
    project.set_secret(&path("a/x"), true).unwrap();
    let before = texts(&project);
    project.delete_folder(&path("a")).unwrap();
    assert_eq!(names(&project), ["a.txt", "ab/x"]);
    assert_eq!(project.versions(None).unwrap()[0].path, path("a/b/y"));
    project.undo().unwrap();
    assert_eq!(texts(&project), before);

    project.move_folder(&path("a"), &path("c")).unwrap();
    assert_eq!(names(&project), ["a.txt", "ab/x", "c/b/y"]);
    assert_eq!(project.secret_paths().unwrap()[0].0, path("a/x"));
}
