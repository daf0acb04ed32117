//! The part of a fixture that a team makes: members, limited tokens, quotas and a stopped app.

use redstone_model_server::{ModelServer, Step};
use redstone_tests::{Api, Redstone, Value, json};

use super::recipe::text;

const PICTURE: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0;";

/// These read it back.
pub const COMMANDS: [&str; 4] =
    ["member ls wiki", "share ls wiki", "tasks wiki", "token ls --user dee"];

/// Returns what [`hold`] compares.
pub fn add(redstone: &Redstone, model: &ModelServer) -> Value {
    redstone.import("wiki", &[("notes.md", "first\n")]);
    let dee = redstone.ok(&["user", "add", "dee"]);
    redstone.ok(&["user", "set", "dee", "--projects", "none", "--previews", "unlimited"]);
    redstone.ok(&["member", "add", "wiki", "dee", "--role", "viewer"]);
    let limited = redstone.ok(&["token", "create", "--project", "wiki", "--read-only"]);
    redstone.ok(&["share", "create", "wiki", "--name", "for the auditors"]);

    std::fs::write(redstone.scratch("sketch.gif"), PICTURE).unwrap();
    let write = Step::call("write_file", json!({"path": "more.md", "content": "second\n"}));
    model.script([write, Step::say("Added.")]);
    let task = redstone.ok(&["ask", "wiki", "add a page like this", "--image", "sketch.gif"]);
    redstone.ok(&["undo", "wiki"]);

    redstone.import("flyer", &[("index.html", "a flyer")]);
    redstone.ok(&["publish", "flyer", "--access", "public"]);
    redstone.ok(&["hosted", "stop", "flyer"]);
    json!({"dee": {"token": dee["token"]}, "limited": {"token": limited["token"]}, "task": task["id"]})
}

pub fn hold(redstone: &Redstone, recorded: &Value) {
    let anonymous = Api::anonymous(redstone);
    let [dee, limited] = ["dee", "limited"].map(|name| anonymous.with_token(&recorded[name]));
    let wiki = format!("/projects/{}", text(&redstone.ok(&["show", "wiki"])["id"]));
    for reader in [&dee, &limited] {
        assert_eq!(reader.get(&format!("{wiki}/files/notes.md")).text(), "first\n");
        reader.send("PUT", &format!("{wiki}/files/a"), "").refused(403, "PERMISSION_DENIED");
        reader.get("/projects/shop").refused(404, "NOT_FOUND");
    }
    assert_eq!(dee.get(&format!("/tasks/{}/images/1", text(&recorded["task"]))).body, PICTURE);
    assert_eq!(redstone.ok(&["app", "flyer"])["state"], "suspended");
}
