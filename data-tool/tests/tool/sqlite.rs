//! What is particular to SQLite: finding its files, keeping a reader from writing, and locks.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{Assignment, ChangeRow, ListRows, Query};
use serde_json::json;

use crate::rig::{Rig, assert_fails, plain, table};

#[test]
fn files_are_found_by_content_and_one_must_be_named_among_several() {
    let mut rig = Rig::new();
    assert_fails(rig.read("SELECT 1"), "NOT_FOUND", "no database yet");
    rig.put("fake.db", [0; 512]);
    rig.put("deep/er/empty", "");
    rig.sqlite("deep/store").execute_batch("CREATE VIRTUAL TABLE t USING fts5(a)").unwrap();
    assert_eq!(rig.read("SELECT count(*) FROM t WHERE t MATCH 'a'"), Ok(json!([[0]])));

    rig.put("broken", [&b"SQLite format 3\0"[..], &[7; 1008]].concat());
    let found = rig.databases();
    assert!(found[0].file == "broken" && found[0].problem.contains("damaged"), "{found:?}");
    assert_eq!((found.len(), &*found[1].file, found[1].tables.len()), (2, "deep/store", 1));
    assert_fails(rig.read("SELECT 1"), "INVALID_ARGUMENT", "\"deep/store\"");
    let on = |file: &str| Query { file: file.into(), sql: "SELECT 1".into(), ..Default::default() };
    assert!(rig.query(on("./deep/store")).is_ok());
    assert_fails(rig.query(on("fake.db")), "NOT_FOUND", "name one of");
    assert_fails(rig.query(on("../data/deep/store")), "INVALID_PATH", "not a path inside");
}

#[test]
fn a_reader_changes_nothing_and_nobody_opens_another_file() {
    let mut rig = Rig::new();
    let app = rig.sqlite("app.db");
    app.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        .unwrap();
    let content = |rig: &Rig| {
        // Reading them here would drop the locks that this process holds as the app.
        ["app.db", "app.db-wal"].map(|name| {
            let found = fs::metadata(rig.data.join(name)).unwrap();
            (found.len(), found.modified().unwrap())
        })
    };
    let (before, other) = (content(&rig), rig.data.join("other.db").display().to_string());
    let opening = [
        format!("ATTACH '{other}' AS o"),
        format!("ATTACH '{other}' || '' AS o"),
        format!("VACUUM INTO '{other}'"),
    ];
    let writing = [
        "PRAGMA user_version = 5",
        "PRAGMA query_only(0)",
        "PRAGMA journal_mode = delete",
        "PRAGMA WAL_checkpoint",
        "EXPLAIN PRAGMA query_only = 0",
        "SELECT 1; PRAGMA query_only = 0",
        "WITH a AS (SELECT 1) DELETE FROM t",
        "CREATE TEMP TABLE u (a)",
        "VACUUM",
        "ANALYZE",
    ];
    for sql in opening.iter().map(String::as_str).chain(writing) {
        assert_eq!(
            rig.read(sql).map_err(|failure| failure.code),
            Err("PERMISSION_DENIED".into()),
            "{sql}"
        );
    }
    assert!(rig.read(&format!("SELECT load_extension('{other}')")).is_err());
    assert_eq!(content(&rig), before);
    assert_eq!(rig.read("PRAGMA journal_mode"), Ok(json!([["wal"]])));
    assert_eq!(rig.read("PRAGMA integrity_check(1)"), Ok(json!([["ok"]])));
    opening
        .iter()
        .for_each(|sql| assert_fails(rig.write(sql), "PERMISSION_DENIED", "another file"));
    assert!(!fs::exists(other).unwrap());
    rig.write("PRAGMA user_version = 5").unwrap();
    assert_eq!(rig.read("PRAGMA user_version"), Ok(json!([[5]])));
}

#[test]
fn keys_that_are_bytes_or_not_utf8_still_name_their_rows() {
    let mut rig = Rig::with_sqlite(
        "CREATE TABLE t (k PRIMARY KEY, rowid BLOB, n) WITHOUT ROWID;
         INSERT INTO t (k) VALUES (CAST(x'ff' AS TEXT)), (CAST(x'fe' AS TEXT)), (x'00'), (1.5)",
    );
    let rows = rig.page("t", ListRows::default()).unwrap().rows;
    for (number, row) in rows.into_iter().enumerate() {
        let set = |column: &str, text| Assignment { column: column.into(), text: Some(text) };
        let values = vec![set("rowid", format!("\\x0{number}")), set("n", number.to_string())];
        let change =
            ChangeRow { table: Some(table("t")), key: Some(row.key), values, delete: false };
        rig.ask(Action::ChangeRow(change)).unwrap();
    }
    let expected = json!([
        [1.5, "\\x00", 0],
        ["\u{fffd}", "\\x01", 1],
        ["\u{fffd}", "\\x02", 2],
        ["\\x00", "\\x03", 3]
    ]);
    assert_eq!(plain(&rig.page("t", ListRows::default()).unwrap().rows), expected);
    assert_eq!(rig.read("SELECT DISTINCT typeof(rowid) FROM t"), Ok(json!([["blob"]])));
}

#[test]
fn without_shared_locks_a_read_sees_one_moment_and_a_write_wants_the_app_stopped() {
    for mode in ["wal", "delete"] {
        let mut rig = Rig::with_sqlite(&format!(
            "PRAGMA journal_mode = {mode}; CREATE TABLE a (n, pad); CREATE TABLE b (n)"
        ));
        rig.request.shares_locks = false;
        let (app, pause) = (rig.sqlite("app.db"), rig.pause.clone());
        let (is_done, committed) = (&AtomicBool::new(false), &AtomicI64::new(0));
        let seen = std::thread::scope(|scope| {
            scope.spawn(move || {
                app.execute_batch("PRAGMA synchronous = off; PRAGMA wal_autocheckpoint = 20")
                    .unwrap();
                let steps = [
                    "BEGIN",
                    "INSERT INTO a VALUES (1, randomblob(200))",
                    "INSERT INTO b VALUES (1)",
                    "COMMIT",
                ];
                while !is_done.load(SeqCst) {
                    for step in steps {
                        let running = pause.lock().unwrap();
                        app.execute_batch(step).unwrap();
                        drop(running);
                        std::thread::yield_now();
                    }
                    committed.fetch_add(1, SeqCst);
                }
            });
            let sql = "SELECT (SELECT count(*) FROM a), (SELECT count(*) FROM b), * FROM pragma_integrity_check";
            let seen = Vec::from_iter((0..20).map(|_| (committed.load(SeqCst), rig.read(sql))));
            is_done.store(true, SeqCst);
            seen
        });
        for (at_least, rows) in seen {
            let row = rows.unwrap()[0].take();
            assert!(
                row[0] == row[1] && row[0].as_i64() >= Some(at_least) && row[2] == "ok",
                "{row}"
            );
        }
        let delete = Query { sql: "DELETE FROM a".into(), write: true, ..Default::default() };
        assert!(matches!(rig.ask(Action::Query(delete)), Ok(Answer::NeedsStop(_))));
        assert_fails(rig.write("DELETE FROM missing"), "INVALID_ARGUMENT", "no such table");
        assert_eq!(rig.write("SELECT 1"), Ok(0));
        rig.request.is_alone = true;
        assert_eq!(rig.write("DELETE FROM a"), Ok(committed.load(SeqCst) as u64));
    }
}
