//! The part of a fixture that apps make: their data, their secrets and their releases.

use redstone_tests::script_app::try_script;
use redstone_tests::{Redstone, Running, Value, http, json, wait_for};

use super::recipe::{cookies_from, text};

const HOST: &str = "album.example.com";
const READ: &str = "[fs.readFileSync(`${D}/photo`, 'utf8'), fs.readFileSync('uploads/a', 'utf8'), \
                    process.env.TOKEN, fs.readFileSync('release.txt', 'utf8')]";

/// A cluster opens only in the major version that made it, so a home's fixture leaves this
/// project's volume out. The backup has its data, as SQL.
pub const WITH_POSTGRES: &str = "ledger";

/// The way in which a fixture came. A backup has no snapshots of data, and no earlier releases.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Home,
    Backup,
}

/// Returns what [`hold`] compares.
pub fn add(redstone: &Redstone) -> Value {
    redstone.import_script_app("album");
    let set_token = |value: &str, more: &[&str]| {
        let mut set = redstone.command();
        set.args(["secret", "set", "album", "TOKEN"]).args(more);
        Running::with_input(&mut set, value.as_bytes()).finish().succeeded();
    };
    set_token("for-the-preview", &[]);
    set_token("for-the-team", &["--published"]);
    redstone.put("album", "release.txt", "one");
    redstone.put("album", "uploads/a", "seed");
    redstone.ok(&["data", "keep", "album", "uploads"]);
    let write = |photo: &str| {
        format!(
            "fs.writeFileSync(`${{D}}/photo`, '{photo}'); fs.writeFileSync('uploads/a', 'kept')"
        )
    };
    assert!(in_album(redstone, &write("old")).is_null());
    let snapshot = redstone.ok(&["data", "snapshot", "album"])["id"].take();
    assert!(in_album(redstone, &write("new")).is_null());
    redstone.ok(&["publish", "album", "--access", "public", "--open", "/hooks", "--copy-data"]);
    redstone.put("album", "release.txt", "two");
    let published = redstone.ok(&["publish", "album"]);
    assert_eq!(try_script(text(&published["url"]), &write("shared")), Some(Value::Null));
    redstone.ok(&["stop", "album"]);

    redstone.import("leaflet", &[("index.html", "a leaflet")]);
    redstone.ok(&["publish", "leaflet", "--access", "public"]);
    let proof = redstone.ok(&["domain", "add", "album", HOST])["records"][0]["value"].take();

    redstone.import_script_app(WITH_POSTGRES);
    redstone.ok(&["db", "add", WITH_POSTGRES]);
    let create = "CREATE TABLE entries AS SELECT 'rent' AS name";
    redstone.ok(&["db", "query", WITH_POSTGRES, create, "--write"]);
    json!({"snapshot": snapshot, "release": published["release"]["id"], "proof": proof})
}

pub fn hold(redstone: &Redstone, recorded: &Value, origin: Origin) {
    assert_eq!(in_album(redstone, READ), json!(["new", "kept", "for-the-preview", "two"]));
    let app = redstone.ok(&["app", "album"]);
    assert_eq!((&app["name"], &app["open_paths"]), (&json!("album"), &json!(["/hooks"])));
    assert_eq!(app["release"]["id"], recorded["release"]);
    let published = || try_script(text(&app["url"]), READ).unwrap();
    assert_eq!(published(), json!(["shared", "kept", "for-the-team", "two"]));
    assert_eq!(http::get(text(&redstone.ok(&["app", "leaflet"])["url"])).text(), "a leaflet");
    let domain = &redstone.ok(&["domain", "ls", "album"])[0];
    assert!(domain["host"] == HOST && domain["records"][0]["value"] == recorded["proof"]);
    assert_eq!(redstone.ok(&["data", "status", WITH_POSTGRES])["has_postgres"], true);

    match origin {
        Origin::Home => {
            redstone.ok(&["data", "restore", "album", text(&recorded["snapshot"])]);
            assert_eq!(in_album(redstone, READ)[0], "old");
            redstone.ok(&["rollback", "album", "--with-data"]);
            assert_eq!(published(), json!(["new", "kept", "for-the-team", "one"]));
        }
        Origin::Backup => {
            let entries = redstone.ok(&["db", "query", WITH_POSTGRES, "SELECT * FROM entries"]);
            assert_eq!(entries["rows"], json!([["rent"]]));
        }
    }
    redstone.ok(&["stop", "album"]);
}

/// Runs `script` in that project's preview, which is private.
fn in_album(redstone: &Redstone, script: &str) -> Value {
    wait_for("the preview to run a script", || {
        let preview = redstone.ok(&["preview", "album"]);
        let cookie = cookies_from(text(&preview["url"]));
        let url = format!("{}/", text(&preview["origin"]));
        let response = http::request("POST", &url, &[("cookie", &cookie)], script);
        (response.status == 200).then(|| response.json())
    })
}
