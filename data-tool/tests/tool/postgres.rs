//! What is particular to PostgreSQL: its types, keeping a reader from writing, and dumps.

use redstone_proto::data_tool::ListRows;
use serde_json::json;

use crate::rig::{Rig, assert_fails};

const SCHEMA: &str = r#"
CREATE EXTENSION pgcrypto;
CREATE SCHEMA shop;
CREATE TABLE shop.items (id serial PRIMARY KEY, name text, picture bytea, facts json);
CREATE FUNCTION size(n int) RETURNS text LANGUAGE sql
    BEGIN ATOMIC SELECT CASE WHEN n > 1 THEN 'many;' ELSE 'one' END; END;
CREATE FUNCTION shout() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN '
\! echo'; END $$;
COPY shop.items (name, picture, facts) FROM stdin;
\\! it's; text\n\\.	\\x00ff	{"a": 1}
\N	\N	\N
\.
CREATE TABLE private AS SELECT generate_series(1, 3) AS tenant;
CREATE POLICY own ON private USING (tenant = current_setting('app.tenant', true)::int);
ALTER TABLE private ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER DATABASE app SET search_path = shop, public;
ALTER ROLE app SET default_transaction_read_only = on;
"#;
const ITEMS: &str = "SELECT *, size(id), shout(), digest('', 'md5') IS NULL FROM shop.items";

#[test]
fn a_reader_cannot_make_its_transaction_write() {
    let mut rig = Rig::with_postgres();
    rig.write("CREATE TABLE t AS SELECT 1 AS a, '{}'::json AS j").unwrap();
    rig.write("CREATE SEQUENCE s").unwrap();
    rig.write("CREATE INDEX CONCURRENTLY i ON t (a)").unwrap();
    for sql in [
        "WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone",
        "SELECT nextval('s')",
        "SELECT * INTO u FROM t",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "DO $$ BEGIN COMMIT; SET TRANSACTION READ WRITE; DELETE FROM t; END $$",
        "COPY t FROM stdin",
        "COPY t TO PROGRAM 'true'",
    ] {
        assert!(rig.read(sql).is_err(), "{sql}");
    }
    // Some versions allow these, and then the rollback undoes them.
    let _ = rig.read("DO $$ BEGIN RESET transaction_read_only; DELETE FROM t; END $$");
    let _ = rig.read("SELECT lo_create(0)");
    let state =
        "SELECT count(*), (SELECT count(*) FROM pg_largeobject_metadata), current_user FROM t";
    assert_eq!(rig.read(state), Ok(json!([[1, 0, "app"]])));
    assert!(rig.page("t", ListRows { sort: "j".into(), ..Default::default() }).is_ok());
    let types =
        "SELECT true, 19.90, 0.5::real, 'NaN'::float8, '\\x00ff'::bytea, ARRAY[1], date '2030-1-2'";
    assert_eq!(
        rig.read(types),
        Ok(json!([[true, 19.9, 0.5, "NaN", "\\x00ff", "{1}", "2030-01-02"]]))
    );
}

#[test]
fn a_database_survives_its_export_and_an_import_runs_no_command() {
    let (mut first, mut second) = (Rig::with_postgres(), Rig::with_postgres());
    first.import(SCHEMA.as_bytes()).unwrap();
    first.put("a.txt", "a");
    let items = first.read(ITEMS).unwrap();
    assert_eq!((&items[0][1], &items[0][5]), (&json!("\\! it's; text\n\\."), &json!("\n\\! echo")));
    assert_eq!(first.databases()[0].tables[1].schema, "shop");
    let (export, _) = first.export();
    assert_fails(Rig::new().import(&export), "UNSUPPORTED_OPERATION", "db add");
    assert!(second.import(&export).unwrap().postgres);
    assert_eq!(second.read(ITEMS), Ok(items));
    assert_eq!(second.write("INSERT INTO items DEFAULT VALUES"), Ok(1));
    assert_eq!(second.read("SELECT count(*) FROM private"), Ok(json!([[0]])));
    second.write("ALTER TABLE private NO FORCE ROW LEVEL SECURITY").unwrap();
    assert_eq!(second.read("SELECT count(*) FROM private"), Ok(json!([[3]])));

    let marker = second.root.path().join("ran");
    for (sql, words) in [
        (
            format!("SELECT 1;\n\\! touch {}\n", marker.display()),
            "line 2 of the SQL: \\! is a command",
        ),
        (format!("COPY (SELECT 1) TO PROGRAM 'touch {}'", marker.display()), "line 1"),
        ("SET ROLE admin;".into(), "permission denied"),
        ("COPY shop.items (name) FROM stdin;\na\n".into(), "cut short"),
        ("BEGIN; CREATE TABLE half ();".into(), "cut short"),
        ("-- nothing\n".into(), "no SQL statement"),
    ] {
        assert_fails(second.import(sql.as_bytes()), "INVALID_ARCHIVE", words);
    }
    assert!(!marker.exists());

    let foreign = "\u{feff}SET transaction_timeout = 0;\nCREATE SCHEMA public;\nCREATE TABLE t (owner text);\n\
        ALTER TABLE t OWNER TO \"Bob\";\nGRANT ALL ON t TO bob;\nALTER TABLE t RENAME owner TO boss;\n\
        COPY t FROM stdin;\nada\n\\.\n";
    second.import(foreign.replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!(second.read("SELECT boss FROM t"), Ok(json!([["ada"]])));
}

#[test]
fn a_dump_too_large_for_memory_is_exported_whole() {
    let (mut first, mut second) = (Rig::with_postgres(), Rig::with_postgres());
    first
        .write("CREATE TABLE t AS SELECT repeat('x', 1 << 20) AS a FROM generate_series(1, 33)")
        .unwrap();
    assert!(second.import(&first.export().0).unwrap().bytes > 33 << 20);
    assert_eq!(second.read("SELECT sum(length(a)) FROM t"), Ok(json!([[33 << 20]])));
}
