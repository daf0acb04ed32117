//! Publishing as an owner sees it: names, releases, what is served, and who may enter (L1, L3, L4).

use redstone_tests::{Api, Browser, Page, Redstone, Running, Value, http, json, wait_until};

use crate::console::{button, set_up};

const PASSWORD: &str = "a long enough password";

fn url_of(published: &Value) -> String {
    published["url"].as_str().unwrap().into()
}

fn numbers(redstone: &Redstone, project: &str) -> Vec<(u64, bool)> {
    let releases = redstone.ok(&["releases", project]);
    let row = |one: &Value| (one["number"].as_u64().unwrap(), one["live"] == true);
    releases.as_array().unwrap().iter().map(row).collect()
}

fn stored_releases(redstone: &Redstone) -> usize {
    std::fs::read_dir(redstone.home.join("data/releases")).unwrap().count()
}

#[test]
fn a_static_release_needs_no_sandbox_never_changes_and_serves_no_secret_file() {
    let redstone = Redstone::prepare().set("apps.releases", 2).started();
    let withheld = [".env", "credentials.json", "notes.sqlite", ".gitignore", "marked.txt"];
    let mut files = withheld.map(|path| (path, "KEY=kept-from-visitors")).to_vec();
    files.extend([("index.html", "one\n"), ("empty.txt", ""), ("late.txt", "late")]);
    redstone.import("My Site", &files);
    redstone.ok(&["secret-file", "on", "My Site", "marked.txt"]);
    redstone.cli(&["rollback", "My Site"]).failed_with("NOT_FOUND");

    let url = url_of(&redstone.ok(&["publish", "My Site", "--copy-secrets"]));
    let page = |path: &str| http::get(&format!("{url}{path}"));
    assert!(url.starts_with("http://my-site.localhost:"), "{url}");
    assert_ne!(page("").text(), "one\n", "a new app is private");
    redstone.ok(&["app", "My Site", "--access", "public"]);
    assert_eq!((page("").text(), page("empty.txt").status), ("one\n".into(), 200));
    assert_eq!(redstone.containers(), [""; 0]);
    for path in withheld {
        assert!(!page(path).text().contains("kept-from-visitors"), "{path}");
    }
    assert_eq!(page("late.txt").text(), "late");
    redstone.ok(&["secret-file", "on", "My Site", "late.txt"]);
    assert_ne!(page("late.txt").text(), "late");

    redstone.put("My Site", "index.html", "two\n");
    assert_eq!(page("").text(), "one\n");
    assert_eq!(redstone.ok(&["app", "My Site"])["has_changes"], true);
    let unpublished = redstone.ok(&["releases", "My Site", "--diff"]);
    assert!(unpublished["diff"].as_str().unwrap().ends_with("-one\n+two\n"), "{unpublished}");
    let second = redstone.ok(&["publish", "My Site"]);
    assert_eq!((url_of(&second), page("").text()), (url.clone(), "two\n".into()));
    assert_eq!(second["app"]["has_changes"], false);
    assert_eq!(redstone.ok(&["releases", "My Site", "--diff", "2"]), unpublished);
    redstone.cli(&["publish", "My Site", "--copy-data"]).failed_with("INVALID_ARGUMENT");

    redstone.ok(&["rollback", "My Site"]);
    assert_eq!(
        (page("").text(), numbers(&redstone, "My Site")),
        ("one\n".into(), vec![(2, false), (1, true)])
    );
    redstone.cli(&["rollback", "My Site", "1"]).failed_with("INVALID_ARGUMENT");
    redstone.cli(&["rollback", "My Site", "7"]).failed_with("NOT_FOUND");
    redstone.ok(&["publish", "My Site"]);
    assert_eq!(numbers(&redstone, "My Site"), [(3, true), (2, false)]);
    wait_until("the oldest release to go", || stored_releases(&redstone) == 2);

    assert_eq!(redstone.ok(&["unpublish", "My Site"])["state"], "unpublished");
    assert_eq!(page("").status, 404);
    redstone.ok(&["rollback", "My Site", "2"]);
    assert_eq!(page("").text(), "two\n");
    redstone.cli(&["rm-release", "My Site", "2"]).failed_with("CONFLICT");
    redstone.ok(&["rm-release", "My Site", "3"]);
    redstone.ok(&["publish", "My Site"]);
    assert_eq!(numbers(&redstone, "My Site"), [(4, true), (2, false)]);
    redstone.ok(&["rm", "My Site"]);
    assert_eq!(page("").status, 404);
    wait_until("its releases to go", || stored_releases(&redstone) == 0);
}

#[test]
fn a_releases_diff_leaves_out_a_file_that_was_moved_or_copied_and_then_made_secret() {
    let redstone = Redstone::start();
    let [ada, vic] = ["ada", "vic"].map(|name| Api::member(&redstone, name));
    let site = ada.new_site("shop");
    let at = |rest: &str| format!("{site}/{rest}");
    let put = |path: &str, text: &str| ada.send("PUT", &at(&format!("files/{path}")), text).ok();
    ada.post(&at("members"), json!({"user": "vic", "role": "viewer"})).ok();
    put("moved.txt", "first-key");
    put("copied.txt", "second-key");
    ada.post(&at("releases"), json!({})).ok();
    ada.post(&at("move"), json!({"source": "moved.txt", "destination": "a.txt"})).ok();
    put("a.txt", "first-key and more");
    put("b.txt", "second-key");
    ada.send("DELETE", &at("files/copied.txt"), "").ok();
    let shown = || {
        let diff = vic.get(&at("release-diff")).ok().to_string();
        ["first-key", "second-key"].map(|key| diff.contains(key))
    };
    assert_eq!(shown(), [true; 2]);
    for path in ["a.txt", "b.txt"] {
        ada.post(&at("secret-file"), json!({"path": path, "secret": true})).ok();
    }
    assert_eq!(shown(), [false; 2]);
}

#[test]
fn a_name_is_one_projects_and_a_freed_one_passes_to_another_user_only_by_an_admin() {
    let redstone = Redstone::start();
    let (ada, bob) = (Api::member(&redstone, "ada"), Api::member(&redstone, "bob"));
    let [adas, other, bobs] = [ada.new_site("shop"), ada.new_site("other"), bob.new_site("shop")];
    let publish = |user: &Api, project: &str, name: &str| {
        user.post(&format!("{project}/releases"), json!({"name": name, "access": "public"}))
    };
    let url = url_of(&publish(&ada, &adas, "").ok());
    assert!(url_of(&publish(&bob, &bobs, "").ok()).contains("//shop-2."));
    for bad in ["a.b", "-a", "pv0123456789abcdef0123456789abcdef", "xn--shp-una", &"a".repeat(64)] {
        publish(&bob, &bobs, bad).refused(400, "INVALID_ARGUMENT");
    }
    assert!(publish(&bob, &bobs, "Shop").refused(409, "ALREADY_EXISTS").contains("pick another"));
    publish(&ada, &other, "shop").refused(409, "ALREADY_EXISTS");
    assert_eq!(bob.get(&format!("{bobs}/releases")).ok()["releases"].as_array().unwrap().len(), 1);
    redstone.cli(&["free-name", "shop"]).failed_with("CONFLICT");

    redstone.ok(&["user", "set", "ada", "--disabled=true"]);
    assert_eq!(redstone.ok(&["app", adas.rsplit('/').next().unwrap()])["state"], "suspended");
    assert_eq!(http::get(&url).status, 404);
    redstone.ok(&["user", "set", "ada", "--disabled=false"]);
    assert_eq!(http::get(&url).status, 200);

    ada.send("DELETE", &format!("{adas}/app"), "").ok();
    publish(&ada, &other, "shop").ok();
    publish(&ada, &adas, "").refused(409, "ALREADY_EXISTS");
    ada.send("DELETE", &other, "").ok();
    let rename = || bob.send("PATCH", &format!("{bobs}/app"), r#"{"name": "shop"}"#);
    assert!(rename().refused(409, "ALREADY_EXISTS").contains("free-name"));
    bob.send("DELETE", "/app-names/shop", "").refused(403, "PERMISSION_DENIED");
    redstone.ok(&["free-name", "shop"]);
    assert_eq!(url_of(&rename().ok()), url);
    assert_eq!(
        (http::get(&url).status, http::get(&url.replace("shop", "shop-2")).status),
        (200, 404)
    );

    redstone.ok(&["user", "set", "bob", "--storage-mb", "1"]);
    bob.send("PUT", &format!("{bobs}/files/big.txt"), "x".repeat(600 << 10)).ok();
    publish(&bob, &bobs, "").refused(403, "QUOTA_EXCEEDED");
    let tools = bob.get("/tools").text().to_lowercase();
    assert!(tools.contains("list_files") && !tools.contains("\"name\":\"publish"));
}

/// Adds a user, and signs them in at whatever form `url` leads to.
fn visit_as(redstone: &Redstone, browser: &Browser, name: &str, url: &str) -> Page {
    let mut add = redstone.command();
    add.args(["user", "add", name, "--password-stdin"]);
    Running::with_input(&mut add, PASSWORD.as_bytes()).finish().succeeded();
    let page = browser.open(url);
    page.fill("[name=name]", name);
    page.fill("[name=password]", PASSWORD);
    page.press("[name=password]", "Enter");
    page
}

/// Under one registrable domain, where a browser takes all apps for one site.
#[test]
fn a_colleague_signs_in_to_a_team_app_where_no_stranger_and_no_other_app_can_act() {
    let redstone = Redstone::prepare().set("apps.domain", "apps.example.test").started();
    let owners = Browser::launch();
    let owner = set_up(&redstone, &owners);
    let id = redstone.ok(&["new", "notes", "--starter", "fullstack"])["id"].take();
    let call = |method: &str, path: &str, body: Value| {
        let (path, body) =
            (format!("/api/v1/projects/{}/{path}", id.as_str().unwrap()), body.to_string());
        let options = json!({"method": method, "body": body, "headers": {"content-type": "application/json"}});
        owner.eval(&format!("fetch({}, {options}).then((answer) => answer.json())", json!(path)))
    };
    let url = url_of(&redstone.ok(&["publish", "notes"]));
    assert_eq!(call("PATCH", "app", json!({}))["access"], "private");

    let colleagues = owners.another_profile();
    let page = visit_as(&redstone, &colleagues, "bob", &format!("{url}?from=mail"));
    page.wait_for_text("You cannot open this app");
    owners.open(&url).wait_for_text("No notes yet");
    assert_eq!(call("PATCH", "app", json!({"access": "team"}))["access"], "team");
    page.goto(&format!("{url}?from=mail"));
    page.fill("[aria-label=Note]", "Hello from a colleague");
    page.click(&button("Add"));
    page.wait_for("li >> text=bob");
    assert_eq!(page.eval("location.search"), "?from=mail");

    let (notes, forged) = (format!("{url}api/notes"), json!({"text": "forged"}).to_string());
    let stranger = [("content-type", "application/json"), ("redstone-user-name", "bob")];
    assert!(matches!(http::request("POST", &notes, &stranger, &forged).status, 401 | 403));
    assert!(!http::get(&notes).text().contains("colleague"));
    redstone.import("other", &[("index.html", "Another app")]);
    let other = colleagues.open(&url_of(&redstone.ok(&["publish", "other", "--access=team"])));
    other.wait_for_text("Another app");
    let attempt = |options: Value| {
        other.eval(&format!(
            "fetch({}, {options}).then((answer) => answer.text(), () => '')",
            json!(notes)
        ))
    };
    attempt(json!({"method": "POST", "credentials": "include", "mode": "no-cors", "body": forged}));
    assert_eq!(attempt(json!({"credentials": "include"})), "");
    let rows = redstone.ok(&[
        "db",
        "query",
        "notes",
        "SELECT author FROM notes",
        "--published",
        "--file",
        "app.sqlite",
    ]);
    assert_eq!(rows["rows"], json!([["bob"]]));

    let is_let_in = "fetch('/api/notes').then((answer) => answer.ok, () => false)";
    assert_eq!(page.eval(is_let_in), true);
    call("PATCH", "app", json!({"access": "private"}));
    wait_until("the colleague to be shut out", || page.eval(is_let_in) == false);
}
