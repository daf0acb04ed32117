//! Listing, reading and deleting files.

use std::fs;
use std::os::unix::fs::symlink;

use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{ListFiles, Query};

use crate::rig::{Outcome, Rig, assert_fails};

fn list(rig: &mut Rig, folder: &str, after: &str) -> Outcome<Vec<String>> {
    let asked = ListFiles { folder: folder.into(), after: after.into(), limit: 3 };
    let Answer::Files(found) = rig.ask(Action::ListFiles(asked))? else { panic!("no files") };
    Ok(found.files.into_iter().map(|file| file.path).collect())
}

#[test]
fn no_link_is_followed_and_no_pipe_is_waited_for() {
    let mut rig = Rig::new();
    let outside = rig.root.path().join("outside.db");
    rusqlite::Connection::open(&outside).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    rig.put("folder/a", "inside");
    symlink(&outside, rig.data.join("link")).unwrap();
    symlink("..", rig.data.join("up")).unwrap();
    nix::unistd::mkfifo(&rig.data.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

    assert_eq!(list(&mut rig, "", "").unwrap(), ["folder", "link", "pipe"]);
    assert_eq!(list(&mut rig, "", "pipe").unwrap(), ["up"]);
    assert_eq!(list(&mut rig, "folder/", "").unwrap(), ["folder/a"]);
    assert!(list(&mut rig, "up", "").is_err() && rig.databases().is_empty());
    for path in
        ["link", "pipe", "folder", "", "up/outside.db", "../outside.db", outside.to_str().unwrap()]
    {
        assert!(
            rig.ask(Action::ReadFile(path.into())).is_err() && rig.downloaded.is_empty(),
            "{path}"
        );
        let query = Query { file: path.into(), sql: "DROP TABLE t".into(), write: true, limit: 0 };
        assert!(rig.query(query).is_err(), "{path}");
    }
    assert_fails(rig.ask(Action::DeleteFile("up/outside.db".into())), "INVALID_PATH", "inside");
    assert_fails(
        rig.ask(Action::DeleteFile("folder".into())),
        "INVALID_ARGUMENT",
        "empty it first",
    );
    rig.ask(Action::ReadFile("folder/a".into())).unwrap();
    assert_eq!(rig.downloaded, b"inside");
    for path in ["link", "folder/a", "folder"] {
        rig.ask(Action::DeleteFile(path.into())).unwrap();
    }
    assert!(outside.exists() && list(&mut rig, "", "").unwrap() == ["pipe", "up"]);
}

#[test]
fn a_sqlite_file_is_read_and_deleted_together_with_its_log() {
    let mut rig = Rig::new();
    let app = rig.sqlite("app.db");
    app.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 7 AS a").unwrap();
    rig.ask(Action::ReadFile("app.db".into())).unwrap();
    let saved = rig.root.path().join("saved");
    fs::write(&saved, &rig.downloaded).unwrap();
    let saved = rusqlite::Connection::open(saved).unwrap();
    assert_eq!(saved.query_row("SELECT a FROM t", (), |row| row.get::<_, i64>(0)).unwrap(), 7);

    assert_fails(rig.ask(Action::DeleteFile("app.db-wal".into())), "INVALID_ARGUMENT", "part of");
    assert!(matches!(rig.ask(Action::DeleteFile("app.db".into())), Ok(Answer::NeedsStop(_))));
    rig.request.is_alone = true;
    rig.ask(Action::DeleteFile("app.db".into())).unwrap();
    assert!(list(&mut rig, "", "").unwrap().is_empty());
}
