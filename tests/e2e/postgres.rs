//! An app's PostgreSQL: added, used through real drivers, kept in its place, and brought back.

use std::fs;

use redstone_tests::sql_app::{self, SqlApp};
use redstone_tests::{Api, Redstone, http, json, soak, wait_until};

const DRIVERS: &str = r#"
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, serial, text } from "drizzle-orm/pg-core";
import pg from "pg";
import postgres from "postgres";

// With the PG variables alone, and as an app for a hosted database does it.
await new pg.Pool().query("CREATE TABLE IF NOT EXISTS notes (id serial PRIMARY KEY, body text)");
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, ssl: { rejectUnauthorized: false } });
const notes = pgTable("notes", { id: serial().primaryKey(), body: text() });
const sql = postgres(process.env.DATABASE_URL);

function clusters(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      if (entry.name === "PG_VERSION") return [path];
      return entry.isDirectory() && !/^\/+(proc|sys|usr|work)$/.test(path) ? clusters(path) : [];
    });
  } catch {
    return [];
  }
}

createServer(async (request, response) => {
  if (request.url === "/clusters") return response.end(JSON.stringify(clusters("/")));
  if (request.method === "POST") await drizzle(pool).insert(notes).values({ body: "Zoë 🦊" });
  response.end(JSON.stringify((await sql`SELECT body FROM notes`).map((note) => note.body)));
}).listen(process.env.PORT);
"#;

#[test]
fn an_imported_app_is_offered_postgresql_and_its_drivers_work_unchanged() {
    let redstone = Redstone::start();
    let manifest = json!({
        "scripts": {"start": "node app.mjs"},
        "dependencies": {"pg": "8", "postgres": "3", "drizzle-orm": "0"},
    });
    let files = [("package.json", &*manifest.to_string()), ("app.mjs", DRIVERS)];
    let offer = "package.json depends on pg; give the app PostgreSQL with `redstone db add`";
    assert!(redstone.import("notes", &files)["warnings"].to_string().contains(offer));
    assert!(redstone.cli(&["preview", "notes"]).failed_with("PREVIEW_FAILED").contains(offer));

    let added = redstone.ok(&["db", "add", "notes"]);
    assert!(added["added"] == true && added["note"].to_string().contains("SQLite"), "{added}");
    let url = redstone.preview("notes");
    assert_eq!(http::request("POST", &url, &[], "").json(), json!(["Zoë 🦊"]));
    assert_eq!(http::get(&format!("{url}clusters")).json(), json!([]));

    let again = Api::admin(&redstone).post("/projects/notes/database", json!({})).text();
    assert!(again.contains(r#""added":false"#), "{again}");
    redstone.ok(&["stop", "notes"]);
    assert_eq!(http::get(&redstone.preview("notes")).json(), json!(["Zoë 🦊"]));
    redstone.cli(&["db", "add", "nothing"]).failed_with("NOT_FOUND");
}

fn assert_an_owner_and_no_more(redstone: &Redstone, app: &SqlApp) {
    for extension in ["pgcrypto", "\"uuid-ossp\"", "citext", "pg_trgm"] {
        app.sql(&format!("CREATE EXTENSION {extension}"));
    }
    let used = "SELECT left(encode(digest('a', 'sha256'), 'hex'), 8), length(uuid_generate_v4()::text), \
        'A'::citext = 'a', similarity('word', 'word'), timestamptz '2030-01-01Z' AT TIME ZONE 'Asia/Tokyo'";
    assert_eq!(app.sql(used), json!([["ca978112", "36", "t", "1", "2030-01-01 09:00:00"]]));
    app.sql("CREATE SCHEMA own; CREATE TABLE own.t AS SELECT 7 AS n");

    let logins =
        "SELECT rolname, rolsuper, rolcreaterole, rolreplication FROM pg_roles WHERE rolcanlogin";
    assert_eq!(app.sql(logins), json!([["app", "f", "f", "f"]]));
    for beyond in [
        "COPY own.t TO PROGRAM 'true'",
        "COPY own.t TO '/tmp/t'",
        "SELECT pg_read_file('PG_VERSION')",
        "SET ROLE postgres",
        "ALTER ROLE app SUPERUSER",
        "ALTER SYSTEM SET fsync = off",
        "CREATE EXTENSION file_fdw",
    ] {
        let refusal = app.try_sql(beyond).unwrap_err();
        assert!(refusal.contains("C42501"), "{beyond}: {refusal}");
    }
    let login = |role| http::request("POST", &app.url, &[("role", role)], "SELECT 1").text();
    assert!(login("postgres").contains("no pg_hba.conf entry"));
    assert_eq!(login("app"), r#"[["1"]]"#);
    assert_eq!(app.sql("SHOW listen_addresses"), json!([[""]]));

    // Each connection waits for all the others.
    let together = "DO $$ BEGIN PERFORM nextval('arrived'); WHILE (SELECT last_value FROM arrived) < 30 \
        LOOP PERFORM pg_sleep(0.2); END LOOP; END $$";
    app.sql("CREATE SEQUENCE arrived");
    std::thread::scope(|scope| (0..30).for_each(|_| drop(scope.spawn(|| app.sql(together)))));

    redstone.engine.docker(&["kill", &app.container(redstone, true).unwrap()]);
    assert_eq!(app.sql_once_back("SELECT n FROM own.t"), json!([["7"]]));
}

#[test]
fn a_running_app_gets_postgresql_as_its_databases_owner_and_no_superuser() {
    let redstone = Redstone::start();
    let app = SqlApp::start(&redstone, "app", false);
    app.sql("CREATE TABLE earlier AS SELECT 1 AS n");
    let call = json!({"arguments": "{}"});
    let told = Api::admin(&redstone).post("/projects/app/tools/add_database", call).text();
    assert!(told.contains("DATABASE_URL"), "{told}");
    wait_until("the app to have PostgreSQL", || http::get(&app.url).text() == "postgres");
    assert_an_owner_and_no_more(&redstone, &app);
    let kept =
        redstone.ok(&["db", "query", "app", "SELECT n FROM earlier", "--file", "app.sqlite"]);
    assert_eq!(kept["rows"], json!([[1]]));
}

#[test]
fn an_app_that_shuts_itself_out_is_still_exported_and_let_in_at_the_next_start() {
    let redstone = Redstone::start();
    let mut app = SqlApp::start(&redstone, "app", true);
    app.sql("CREATE TABLE t AS SELECT 7 AS n; ALTER ROLE app SET work_mem = '5MB'");
    redstone.ok(&["stop", "app"]);
    app.url = redstone.preview("app");
    assert_eq!(app.sql("SHOW work_mem"), json!([["5MB"]]), "a harmless setting stays");
    for lockout in [
        "ALTER DATABASE app CONNECTION LIMIT 0; REVOKE CONNECT ON DATABASE app FROM app, PUBLIC",
        "ALTER ROLE app SET local_preload_libraries = 'missing'",
    ] {
        app.sql(lockout);
        assert!(app.try_sql("SELECT 1").is_err());
        redstone.ok(&["data", "export", "app", "app.tar"]);
        redstone.ok(&["stop", "app"]);
        app.url = redstone.preview("app");
        assert_eq!(app.sql("SELECT n FROM t"), json!([["7"]]));
    }
}

#[test]
fn a_backup_says_that_it_lacks_the_postgresql_which_a_rollback_left_behind() {
    let redstone = Redstone::start();
    redstone.import("app", &sql_app::FILES);
    redstone.ok(&["publish", "app"]);
    redstone.ok(&["db", "add", "app"]);
    redstone.ok(&["publish", "app"]);
    let says_so = || {
        let backup = redstone.cli(&["backup", "all.tar"]).succeeded();
        backup.to_string().contains("The live release has no PostgreSQL")
    };
    assert!(!says_so());
    redstone.ok(&["rollback", "app"]);
    assert!(says_so());
}

#[test]
fn under_gvisor_postgresql_serves_its_app_and_recovers() {
    let redstone = Redstone::prepare().set("sandbox.runtime", "runsc").started();
    assert_an_owner_and_no_more(&redstone, &SqlApp::start(&redstone, "app", true));
}

#[test]
fn a_full_volume_refuses_rows_loses_none_and_can_be_emptied() {
    let redstone = Redstone::prepare().set("data.size_mb", 64).started();
    let app = SqlApp::start(&redstone, "app", true);
    app.sql("CREATE TABLE bulk (filling text)");
    let fill = "INSERT INTO bulk SELECT repeat(md5(n::text), 30) FROM generate_series(1, 1000) n";
    let batches = (0..100).take_while(|_| app.try_sql(fill).is_ok()).count();
    assert!((10..64).contains(&batches), "{batches} MB fitted");
    // The log may have met the end first, and the server made room to recover.
    wait_until("a clear error", || {
        app.try_sql(fill).is_err_and(|why| why.contains("No space left"))
    });
    let rows = app.sql_once_back("SELECT count(*) FROM bulk");
    assert!(rows[0][0].as_str().unwrap().parse::<usize>().unwrap() >= batches * 1000);

    redstone.engine.docker(&["kill", &app.container(&redstone, true).unwrap()]);
    assert_eq!(app.sql_once_back("SELECT count(*) FROM bulk"), rows);
    app.sql_once_back("TRUNCATE bulk");
    app.sql_once_back(fill);

    // These rows have never been read, which is when PostgreSQL would like to note more about them.
    let hoarder = redstone.import_script_app("hoarder");
    redstone.ok(&["db", "add", "hoarder"]);
    let rows = "CREATE TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, 200000) n";
    hoarder.url();
    redstone.ok(&["db", "query", "hoarder", "--write", rows]);
    let hoard = "for (;;) fs.appendFileSync(`${D}/hoard`, Buffer.alloc(65536))";
    assert_eq!(hoarder.run(hoard), "ENOSPC");
    redstone.ok(&["data", "export", "hoarder", "full.tar"]);
    let counted = redstone.ok(&["db", "query", "hoarder", "SELECT count(*) FROM t"]);
    assert_eq!(counted["rows"], json!([[200_000]]));

    let crowded = SqlApp::start(&redstone, "crowded", false);
    crowded.sql("PRAGMA journal_mode = DELETE; CREATE TABLE bulk AS SELECT zeroblob(44000000)");
    assert!(redstone.cli(&["db", "add", "crowded"]).failed_with("DISK_FULL").contains("24 MB"));
    crowded.sql("DROP TABLE bulk; VACUUM");
    redstone.ok(&["db", "add", "crowded"]);
}

#[test]
fn the_image_comes_on_first_need_and_one_of_another_version_leaves_the_data_alone() {
    let redstone = Redstone::prepare();
    let pin_file = redstone.home.join("tools/images/postgres");
    let pin = fs::read_to_string(&pin_file).unwrap();
    let (image, version) = pin.split_once('\n').unwrap();
    // The file is a link to the one that all tests share.
    let repin = |image: &str| {
        fs::remove_file(&pin_file).unwrap();
        fs::write(&pin_file, format!("{image}\n{version}")).unwrap();
    };
    fs::remove_file(&pin_file).unwrap();
    let redstone = redstone.started();
    let bystander = SqlApp::start(&redstone, "bystander", false);
    let before = bystander.container(&redstone, false).unwrap();
    assert!(!pin_file.exists());

    let app = SqlApp::start(&redstone, "app", true);
    app.sql("CREATE TABLE t AS SELECT 7 AS n");
    assert_eq!(fs::read_to_string(&pin_file).unwrap(), pin);
    assert_eq!(bystander.container(&redstone, false), Some(before));

    let (docker, name) =
        (|words: &[&str]| redstone.engine.docker(words), redstone.label().replace('=', "-"));
    let change = "echo 99 > /var/tmp/postgres/cluster/PG_VERSION";
    docker(&["run", "--network=none", "--name", &name, image, "sh", "-c", change]);
    let newer = docker(&["commit", &name]);
    docker(&["rm", &name]);
    redstone.ok(&["stop", "app"]);
    repin(&newer);
    let refusal = redstone.cli(&["preview", "app"]).json().to_string();
    assert!(refusal.contains("the image has 99; the data is untouched"), "{refusal}");

    // The pin now names an image that the engine has lost.
    redstone.ok(&["stop", "app"]);
    docker(&["rmi", "--force", &newer]);
    let app = SqlApp { url: redstone.preview("app"), ..app };
    assert_eq!(app.sql("SELECT n FROM t"), json!([["7"]]));
    assert_eq!(fs::read_to_string(&pin_file).unwrap(), pin);
}

#[test]
fn if_no_image_can_be_had_the_error_says_why_and_the_app_stays_as_it_was() {
    // Nothing listens on this port of loopback.
    let redstone = Redstone::prepare()
        .env("REDSTONE_SANDBOX_IMAGE_SOURCE", "registry")
        .set("sandbox.postgres_image_name", "127.0.0.1:1/postgres:17");
    fs::remove_file(redstone.home.join("tools/images/postgres")).unwrap();
    let redstone = redstone.started();
    redstone.import("app", &sql_app::FILES);
    let failed = redstone.cli(&["db", "add", "app"]);
    assert!(failed.failed_with("INVALID_CONFIG").starts_with("cannot get the postgres image"));
    assert!(failed.stderr.contains("Pulling the image 127.0.0.1:1/postgres:17"), "{failed}");
    assert_eq!(http::get(&redstone.preview("app")).text(), "sqlite");
}

#[test]
fn no_acknowledged_commit_is_lost_when_each_process_is_killed_once() {
    let kills = std::env::var("COMMIT_KILLS").map_or(9, |kills| kills.parse().unwrap());
    soak::commits::run(kills, 1, &std::env::var("COMMIT_RUNTIME").unwrap_or_default());
}
