//! Apps in subfolders, the owner's run settings, the report of an import, and why a preview failed.

use redstone_tests::{
    Api, Browser, Package, Redstone, Registry, Run, Value, host, http, json, wait_until,
};

use crate::console::{FRAME, button, menu_item, set_up};
use crate::console_data::{in_dialog, wait_for_dialogs_to_close};

/// A server whose page is the value of `expression`.
fn serving(expression: &str, port: &str) -> String {
    format!(
        "require('http').createServer((_, to) => to.setHeader('content-type', 'text/html')
           .end(String({expression}))).listen({port});"
    )
}

fn text(url: &str) -> String {
    http::get(url).text()
}

#[track_caller]
fn publish(redstone: &Redstone, project: &str) -> String {
    redstone.ok(&["publish", project, "--access", "public"])["url"].as_str().unwrap().into()
}

#[track_caller]
fn run(redstone: &Redstone, project: &str, check: &str) -> Value {
    redstone.ok(&["run", project, check])
}

const API: &str = "const fs = require('fs'), ms = require('ms');
require('http').createServer(({ url }, to) => {
  if (url === '/api') return to.end(`${ms(60000)} ${fs.readFileSync(`${process.env.DATA_DIR}/migrated`)}`);
  if (url !== '/' || process.env.NODE_ENV !== 'production') return to.writeHead(404).end();
  to.setHeader('content-type', 'text/html').end(fs.readFileSync('../client/dist/index.html'));
}).listen(process.env.PORT || 3001);";

#[test]
fn a_client_and_a_server_with_manifests_of_their_own_preview_build_and_publish() {
    let redstone = Redstone::start();
    let client = json!({"type": "module", "scripts": {"dev": "vite", "build": "vite build"},
        "dependencies": {"shared": "file:../shared"}, "devDependencies": {"vite": "^8"}});
    let server = json!({"dependencies": {"ms": "2.1.3"},
        "scripts": {"start": "node api.js", "migrate": "printf migrated > $DATA_DIR/migrated"}});
    let proxy = "export default { server: { proxy: { '/api': 'http://127.0.0.1:3001' } } }";
    let imported = redstone.import(
        "pair",
        &[
            ("README.md", "Run both."),
            ("client/package.json", &client.to_string()),
            ("client/vite.config.js", proxy),
            ("client/index.html", "<h1>Pair</h1><script type=module src=/main.js></script>"),
            ("client/main.js", "import word from 'shared'; document.title = word;"),
            ("client/credentials.json", r#"{"key": "kept-from-visitors"}"#),
            ("shared/package.json", r#"{"name": "shared", "version": "1.0.0", "type": "module"}"#),
            ("shared/index.js", "export default 'common';"),
            ("server/package.json", &server.to_string()),
            ("server/api.js", API),
        ],
    );
    assert_eq!(imported["framework"], "vite");
    let both_answer = |url: &str| {
        assert!(text(url).contains("<h1>Pair</h1>"), "{}", text(url));
        wait_until("the API answers", || text(&format!("{url}api")) == "1m migrated");
    };

    let url = redstone.preview("pair");
    both_answer(&url);
    assert!(!text(&format!("{url}credentials.json")).contains("kept-from-visitors"));
    redstone.edit("pair", "client/main.js", "document.title", "window.edited");
    wait_until("the edit arrives", || text(&format!("{url}main.js")).contains("window.edited"));
    assert!(redstone.cat("pair", "client/package-lock.json").contains("node_modules/vite"));
    assert!(!redstone.cat("pair", "server/package-lock.json").contains("vite"));
    assert_eq!(run(&redstone, "pair", "build")["installed"], false, "its lockfiles change nothing");
    both_answer(&publish(&redstone, "pair"));

    // Scripts at the root now stand for both, and their installs have nothing left to do.
    redstone.ok(&["stop", "pair"]);
    let root = json!({"scripts": {
        "dev": "echo by the root; npm start --prefix server & cd client && npm run dev",
        "build": "cd client && npm ci && npm run build && echo built by the root",
    }});
    redstone.put("pair", "package.json", root.to_string());
    both_answer(&redstone.preview("pair"));
    assert!(redstone.ok(&["logs", "pair"])["text"].as_str().unwrap().contains("by the root"));
    let built = run(&redstone, "pair", "build");
    assert!(built["stdout"].as_str().unwrap().contains("\nbuilt by the root"), "{built:#}");
}

#[test]
fn an_app_in_a_subfolder_gets_its_packages_and_runs_its_install_scripts_there() {
    let registry = Registry::start();
    for name in ["a", "b"] {
        registry.publish(&Package::new(name, "1.0.0"));
    }
    let redstone = Redstone::prepare().registry(&registry).started();
    let scripts = json!({"start": "node app.js", "postinstall": "printf generated > made.txt"});
    let manifest =
        json!({"packageManager": "pnpm@10.0.0", "scripts": scripts, "dependencies": {"a": "1"}});
    let app =
        serving("[require('a'), require('b'), require('fs').readFileSync('made.txt')]", "3000");
    redstone.import(
        "sub",
        &[("README.md", ""), ("web/package.json", &manifest.to_string()), ("web/app.js", &app)],
    );

    redstone.ok(&["packages", "add", "sub", "b"]);
    assert!(redstone.cat("sub", "web/package.json").contains(r#""b": "^1.0.0""#));
    assert!(redstone.cat("sub", "web/pnpm-lock.yaml").contains("b@1.0.0"));
    assert_eq!(text(&redstone.preview("sub")), "a@1.0.0,b@1.0.0,generated");
}

#[test]
fn the_owners_settings_are_obeyed_checked_and_kept_in_forks_and_backups() {
    let redstone = Redstone::start();
    // No shell may read this name.
    let odd = "serve $(exit 1); both";
    let admin = json!({"name": "admin", "scripts": {"dev": "node one.js", odd: "node two.js",
        "pages": "mkdir -p ../../public && printf pages > ../../public/index.html",
        "live": "node live.js"}});
    let two = serving("'low'", "4000") + &serving("'chosen'", "24000");
    redstone.import(
        "app",
        &[
            ("package.json", r#"{"workspaces": ["apps/*"]}"#),
            ("apps/a-shop/package.json", r#"{"name": "shop", "scripts": {"dev": "node shop.js"}}"#),
            ("apps/a-shop/shop.js", &serving("'shop'", "3000")),
            ("apps/admin/package.json", &admin.to_string()),
            ("apps/admin/one.js", &serving("'admin'", "3000")),
            ("apps/admin/two.js", &two),
            ("apps/admin/live.js", &serving("'live'", "process.env.PORT")),
        ],
    );
    let configure = |options: &[&str]| redstone.cli(&[&["configure", "app"], options].concat());
    let report = redstone.ok(&["report", "app"]);
    assert_eq!(
        (&report["folder"], &report["apps"][1]["folder"]),
        (&json!("apps/a-shop"), &json!("apps/admin"))
    );
    let url = redstone.preview("app");
    assert_eq!(text(&url), "shop");

    configure(&["--folder", "./apps/admin/"]).succeeded();
    wait_until("the preview follows", || text(&url) == "admin");
    for (options, why) in [
        (["--folder", "apps/none"], "no folder apps/none"),
        (["--folder", "../other"], "its path in the project"),
        (["--script", "none"], "apps/admin/package.json has no script \"none\""),
        (["--output", "../../.."], "must be in the project"),
    ] {
        let refusal = configure(&options).failed_with("INVALID_ARGUMENT");
        assert!(refusal.contains(why), "{refusal}");
    }
    let api = Api::admin(&redstone);
    let patch = |body: Value| api.send("PATCH", "/projects/app/run-settings", body.to_string());
    patch(json!({"port": 70000})).refused(400, "INVALID_ARGUMENT");
    patch(json!({"script": odd, "port": 24000})).ok();
    assert_eq!(text(&redstone.preview("app")), "chosen");
    let request = json!({"arguments": json!({"method": "GET", "path": "/"}).to_string()});
    let tried = api.post("/projects/app/tools/send_request", request).ok();
    assert!(tried["content"].as_str().unwrap().contains("chosen"), "{tried:#}");

    configure(&["--build-script", "pages", "--output", "../../public"]).succeeded();
    redstone.ok(&["export", "app", "built.zip", "--build"]);
    assert_eq!(text(&publish(&redstone, "app")), "pages");
    let settings =
        configure(&["--start-script", "live", "--output", ""]).succeeded().json()["settings"]
            .take();
    assert_eq!(api.get("/projects/app/app").ok()["has_changes"], true);
    assert_eq!(text(&publish(&redstone, "app")), "live");

    assert_eq!((&settings["folder"], &settings["port"]), (&json!("apps/admin"), &json!(24000)));
    redstone.ok(&["fork", "app", "copy"]);
    assert_eq!(redstone.ok(&["report", "copy"])["settings"], settings);
    redstone.ok(&["backup", "backup.tar"]);
    let restored = Redstone::prepare();
    restored.ok(&["restore-backup", redstone.scratch("backup.tar").to_str().unwrap()]);
    assert_eq!(restored.started().ok(&["report", "app"])["settings"], settings);

    // A choice that has gone stale is never replaced by a guess.
    redstone.edit("copy", "apps/admin/package.json", "\"live\":", "\"renamed\":");
    let refusal = redstone.cli(&["publish", "copy"]).failed_with("INVALID_MANIFEST");
    assert!(refusal.contains("no script \"live\"; change the project's run settings"), "{refusal}");
    assert_eq!(redstone.ok(&["configure", "copy", "--reset"])["folder"], "apps/a-shop");
}

const NEEDY: [(&str, &str); 4] = [
    ("README.md", ""),
    ("web/package.json", r#"{"scripts": {"dev": "node app.js", "other": "node other.js"}}"#),
    ("web/.env.example", "# Keys\r\nSHOP_KEY=\r\nRATES_URL=https://rates.test/v1\r\n"),
    (
        "web/app.js",
        "if (!process.env.SHOP_KEY) throw new Error('SHOP_KEY must be set');
         require('http').createServer((_, to) => to.end('Open for business')).listen(3000);",
    ),
];

#[test]
fn an_import_reports_what_it_needs_and_a_failed_preview_says_why_first() {
    let redstone = Redstone::prepare().set("connections.allow", json!(["rates.test"])).started();
    let folder = redstone.scratch("needy");
    host::write_files(&folder, &NEEDY);
    host::write_files(&folder, &[("web/prisma/schema.prisma", "provider = \"postgresql\"")]);
    let told = Run::of(redstone.command().arg("import").arg(&folder)).succeeded();
    for words in
        ["\"dev\" in web", "redstone db add", "RATES_URL in web/.env.example names it", "SHOP_KEY"]
    {
        assert!(told.stderr.contains(words), "no {words:?} in: {}", told.stderr);
    }

    let failure = redstone.cli(&["preview", "needy"]).failed_with("PREVIEW_FAILED");
    let (sentence, log) = failure.split_once('\n').unwrap();
    assert!(sentence.contains("since it needs the variable SHOP_KEY"), "{failure}");
    assert!(log.contains("Error: SHOP_KEY must be set"), "{failure}");

    redstone.put("needy", "web/.env", "SHOP_KEY=a-long-enough-value");
    redstone.ok(&["connect", "add", "needy", "rates.test"]);
    let report = redstone.ok(&["report", "needy"]);
    let (variables, host) = (&report["variables"], &report["hosts"][0]);
    assert_eq!(
        [&variables[0]["is_set"], &variables[1]["is_set"], &host["approved"]],
        [true, false, true]
    );
    assert!(!report.to_string().contains("a-long-enough-value"));
}

#[test]
fn the_console_has_a_button_for_each_need_and_a_form_for_the_settings() {
    let redstone = Redstone::prepare().set("connections.allow", json!(["rates.test"])).started();
    redstone.import("source", &NEEDY);
    redstone.put("source", "web/other.js", serving("'The other script'", "3000"));
    redstone.ok(&["export", "source", "needy.zip"]);
    let page = set_up(&redstone, &Browser::launch());
    page.click(&button("Import"));
    page.upload("dialog [type=file]", &redstone.scratch("needy.zip"));
    page.click(&in_dialog("Import"));
    page.wait_for_text("Node in web");
    page.click(&in_dialog("Allow rates.test"));
    page.wait_for("dialog >> text=\"Allowed\"");
    page.click(&in_dialog("Done"));

    page.wait_for("role=alert >> text=It needs the variable SHOP_KEY;");
    page.click(&button("Check its set-up"));
    page.click(&in_dialog("Enter SHOP_KEY"));
    page.fill("dialog [name=value]", "a-long-enough-value");
    page.click(&in_dialog("Save"));
    page.wait_for("dialog >> text=\"Set\"");
    page.click(&in_dialog("Done"));
    page.frame(FRAME).wait_for_text("Open for business");

    page.click(&button("Actions for needy"));
    page.click(&menu_item("Run settings…"));
    page.fill("dialog [name=script]", "none");
    page.click(&in_dialog("Save"));
    page.wait_for_text("has no script \"none\"");
    page.fill("dialog [name=script]", "other");
    page.click(&in_dialog("Save"));
    wait_for_dialogs_to_close(&page);
    page.frame(FRAME).wait_for_text("The other script");
}
