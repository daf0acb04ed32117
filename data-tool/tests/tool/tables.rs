//! What both databases must do alike.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{Assignment, ChangeRow, Filter, ListRows, Query};
use serde_json::{Value, json};

use crate::rig::{Outcome, Rig, assert_fails, plain, table};

const MANY: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100001)";

#[test]
fn sqlite_is_browsed_edited_and_queried() {
    check(Rig::with_sqlite("PRAGMA user_version = 1"));
}

#[test]
fn postgres_is_browsed_edited_and_queried() {
    check(Rig::with_postgres());
}

fn check(mut rig: Rig) {
    rig.write("CREATE TABLE notes (id integer PRIMARY KEY, title text, stars bigint DEFAULT 3)")
        .unwrap();
    let insert = "INSERT INTO notes VALUES (1, 'Émile', 10), (2, '=1+1', 9), (3, NULL, NULL), \
        (4, '50%_[*]', 9007199254740993)";
    assert_eq!(rig.write(insert), Ok(4));
    browsing(&mut rig);
    editing(&mut rig);
    limits(&mut rig);
    odd_names(rig);
}

fn ids(rig: &mut Rig, asked: ListRows) -> Value {
    let rows = plain(&rig.page("notes", asked).unwrap().rows);
    rows.as_array().unwrap().iter().map(|row| row[0].clone()).collect()
}

fn change(
    rig: &mut Rig,
    name: &str,
    key: Option<&str>,
    values: &[(&str, Option<&str>)],
) -> Outcome<()> {
    let assign = |(column, text): &(&str, Option<&str>)| Assignment {
        column: (*column).into(),
        text: text.map(String::from),
    };
    let (delete, values) =
        (key.is_some() && values.is_empty(), values.iter().map(assign).collect());
    let change = ChangeRow { table: Some(table(name)), key: key.map(String::from), values, delete };
    rig.ask(Action::ChangeRow(change)).map(drop)
}

fn browsing(rig: &mut Rig) {
    let page = rig.page("notes", ListRows { offset: 2, limit: 5, ..Default::default() }).unwrap();
    assert_eq!(plain(&page.rows), json!([[3, null, null], [4, "50%_[*]", "9007199254740993"]]));
    assert_eq!(
        (page.total, page.columns[0].primary_key, page.columns[2].has_default),
        (4, true, true)
    );
    let filtered = |column: &str, operator: &str, value: &str| ListRows {
        filters: vec![Filter {
            column: column.into(),
            operator: operator.into(),
            value: value.into(),
        }],
        ..Default::default()
    };
    let sorted =
        ListRows { sort: "stars".into(), descending: true, ..filtered("stars", "gt", "8") };
    assert_eq!(ids(rig, sorted), json!([4, 1, 2]));
    assert_eq!(
        ids(rig, ListRows { sort: "id".into(), ..filtered("stars", "ne", "9") }),
        json!([1, 3, 4])
    );
    assert_eq!(ids(rig, filtered("title", "null", "")), json!([3]));
    assert_eq!(ids(rig, filtered("title", "eq", "' OR 1=1 --")), json!([]));
    for (search, found) in [("éMI", 1), ("%", 4), ("_", 4), ("[*]", 4), ("740", 4)] {
        assert_eq!(
            ids(rig, ListRows { search: search.into(), ..Default::default() }),
            json!([found])
        );
    }
    assert_fails(
        rig.page("notes", filtered("id", "= 1 OR", "")),
        "INVALID_ARGUMENT",
        "no operator",
    );
    assert_fails(rig.page("notes", filtered("1", "eq", "1")), "NOT_FOUND", "no column");
    assert_fails(rig.page("nothing", ListRows::default()), "NOT_FOUND", "no table");

    rig.ask(Action::TableCsv(table("notes"))).unwrap();
    let csv = "\u{feff}\"id\",\"title\",\"stars\"\r\n1,\"Émile\",10\r\n2,\"'=1+1\",9\r\n3,,\r\n\
        4,\"50%_[*]\",9007199254740993\r\n";
    assert_eq!(String::from_utf8_lossy(&rig.downloaded), csv);
}

fn editing(rig: &mut Rig) {
    let rows = rig.page("notes", ListRows::default()).unwrap().rows;
    change(rig, "notes", Some(&rows[0].key), &[("title", None), ("stars", Some("7"))]).unwrap();
    assert_fails(
        change(rig, "notes", Some(&rows[0].key), &[("stars", Some("1"))]),
        "CONFLICT",
        "changed",
    );
    assert_fails(change(rig, "notes", Some(&rows[0].key), &[]), "CONFLICT", "changed");
    assert_fails(change(rig, "notes", Some(""), &[]), "INVALID_ARGUMENT", "not the key");
    change(rig, "notes", Some(&rows[3].key), &[]).unwrap();
    change(rig, "notes", None, &[("id", Some("5")), ("title", Some(""))]).unwrap();
    assert_fails(change(rig, "notes", None, &[("id", Some("5"))]), "INVALID_ARGUMENT", "says");
    let all = json!([[1, null, 7], [2, "=1+1", 9], [3, null, null], [5, "", 3]]);
    assert_eq!(rig.read("SELECT * FROM notes ORDER BY id; -- all"), Ok(all));

    rig.write("CREATE TABLE twins AS SELECT 1 AS a UNION ALL SELECT 1").unwrap();
    let key = rig.page("twins", ListRows::default()).unwrap().rows.remove(0).key;
    change(rig, "twins", Some(&key), &[]).unwrap();
    assert_eq!(rig.read("SELECT * FROM twins"), Ok(json!([[1]])));
    rig.write("CREATE VIEW seen AS SELECT * FROM twins").unwrap();
    assert_eq!(rig.page("seen", ListRows::default()).unwrap().rows[0].key, "");
    assert_fails(change(rig, "seen", None, &[]), "INVALID_ARGUMENT", "use SQL");
}

fn limits(rig: &mut Rig) {
    for sql in
        ["DELETE FROM notes", "DROP TABLE notes", "/* a */ UPDATE notes SET stars = 0 RETURNING id"]
    {
        assert_fails(rig.read(sql), "PERMISSION_DENIED", "--write");
    }
    assert_fails(rig.read("SELECT 1; DELETE FROM notes"), "INVALID_ARGUMENT", "more than one");
    assert_fails(rig.write("DELETE FROM notes; SELECT 1"), "INVALID_ARGUMENT", "more than one");
    assert_fails(rig.read("commit"), "INVALID_ARGUMENT", "transaction of its own");
    assert_fails(rig.read(" -- nothing"), "INVALID_ARGUMENT", "give one");
    assert_fails(rig.read("SELEC 1"), "INVALID_ARGUMENT", "syntax error");

    let many = format!("{MANY} SELECT i FROM n");
    assert_fails(rig.read(&many), "LIMIT_EXCEEDED", "add a LIMIT");
    let some = rig.query(Query { sql: many.clone(), limit: 2, ..Default::default() }).unwrap();
    assert_eq!((plain(&some.rows), some.truncated), (json!([[1], [2]]), true));
    rig.ask(Action::QueryCsv(Query { sql: many, ..Default::default() })).unwrap();
    assert!(rig.downloaded.ends_with(b"\r\n100001\r\n"));
    let returning = format!("{MANY} INSERT INTO twins SELECT i FROM n RETURNING a");
    assert_fails(rig.write(&returning), "LIMIT_EXCEEDED", "nothing was changed");

    rig.request.timeout_s = 1;
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) \
        UPDATE notes SET stars = CASE WHEN id = 1 THEN 0 ELSE (SELECT count(*) FROM n) END";
    assert_fails(rig.write(endless), "LIMIT_EXCEEDED", "over 1 s");
    rig.request.timeout_s = 60;
    let left = "SELECT count(*), sum(stars), (SELECT count(*) FROM twins) FROM notes";
    assert_eq!(rig.read(left), Ok(json!([[4, 19, 1]])));
    assert_eq!(rig.write("VACUUM"), Ok(0));

    change(rig, "notes", None, &[("id", Some("0")), ("title", Some(&"é".repeat(9000)))]).unwrap();
    assert_eq!(rig.page("notes", ListRows::default()).unwrap().rows[0].clipped, [1]);
}

fn odd_names(rig: Rig) {
    let config = Config { rng_seed: RngSeed::Fixed(1), cases: 16, ..Default::default() };
    let (rig, name) = (std::cell::RefCell::new(rig), "[\"'`;?$%\\\\. \nÉa1\\[\\]-]{1,9}");
    let checked =
        TestRunner::new(config).run(&(name, name, "\\PC{1,9}"), |(name, column, text)| {
            let rig = &mut *rig.borrow_mut();
            let [quoted, quoted_column] =
                [&name, &column].map(|n| format!("\"{}\"", n.replace('"', "\"\"")));
            rig.write(&format!("CREATE TABLE {quoted} ({quoted_column} text PRIMARY KEY)"))
                .unwrap();
            change(rig, &name, None, &[(&column, Some(&text))]).unwrap();
            let asked =
                ListRows { sort: column.clone(), search: text.clone(), ..Default::default() };
            let page = rig.page(&name, asked).unwrap();
            prop_assert_eq!(plain(&page.rows), json!([[text]]));
            change(rig, &name, Some(&page.rows[0].key), &[(&column, Some("x"))]).unwrap();
            prop_assert_eq!(rig.read(&format!("SELECT * FROM {quoted}")), Ok(json!([["x"]])));
            rig.write(&format!("DROP TABLE {quoted}")).unwrap();
            Ok(())
        });
    checked.unwrap();
}
