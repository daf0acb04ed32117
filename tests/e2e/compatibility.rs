//! What a released Redstone stored must open, whole, in this one.
//!
//! Each file in `fixtures/stored` is a `redstone backup` made by the release that it is named for,
//! and is never made again.

use redstone_tests::{Redstone, Run, host, http};

/// Only its hash is in the fixture, and it opens nothing else.
const TOKEN: &str = include_str!("../fixtures/stored/0.1.0.token");

#[test]
fn what_0_1_0_stored_opens_whole() {
    let mut redstone = Redstone::prepare();
    let packed = host::repository().join("tests/fixtures/stored/0.1.0.tar.gz");
    Run::of(redstone.program("sh").args(["-c", "gzip -dc \"$0\" > backup.tar"]).arg(packed))
        .succeeded();
    redstone.ok(&["restore-backup", "backup.tar"]);
    redstone.up();

    assert_eq!(redstone.cat("site", "index.js"), "require('./server.js');\n");
    assert_eq!(http::get(&redstone.preview("site")).text(), "second KEY=kept\n");
    let task = &redstone.ok(&["tasks", "site"])[0];
    assert_eq!(
        (task["prompt"].as_str(), task["status"].as_str()),
        (Some("say second"), Some("completed"))
    );
    redstone.ok(&["undo", "site"]);
    assert_eq!(redstone.cat("site", "page.txt"), "first");
    redstone.ok(&["restore", "site", "empty"]);
    assert_eq!(redstone.cat("site", "page.txt"), "");

    let authorization = format!("Bearer {}", TOKEN.trim());
    let url = format!("{}/api/v1/projects", redstone.api_url());
    let own = http::request("GET", &url, &[("authorization", &authorization)], "").json();
    assert_eq!(own["projects"].as_array().unwrap().len(), 1, "{own}");
    assert_eq!(own["projects"][0]["name"], "members-own");
    assert!(redstone.ok(&["audit"]).to_string().contains("user.create"));
}
