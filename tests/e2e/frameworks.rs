//! The rows of the table in docs/frameworks.md that are quick enough for every run, tried with real
//! packages in a real browser. `make frameworks` has the others.

use redstone_frameworks::FRAMEWORKS;
use redstone_tests::certificates::Certificates;
use redstone_tests::tls_proxy::TlsProxy;
use redstone_tests::{Browser, Page, Redstone, Run, host, http, json, wait_until};

use crate::console::FRAME;
use crate::main_path::{SCRIPT, a_type_error_is_caught, counts};
use crate::pointing::{console_at, points_at};
use crate::visitors::{TRAY, await_edits, keeps_secret, plant};

const HEADING: &str = "Your app starts here";
const HYDRATED: &str =
    "Object.keys(document.querySelector('button')).some((key) => key.startsWith('__react'))";
const CHECKS: [&str; 4] = ["typecheck", "lint", "build", "test"];

/// The cells of a framework's row in the manual.
fn documented(framework: &str) -> Vec<String> {
    let manual = std::fs::read_to_string(host::repository().join("docs/frameworks.md")).unwrap();
    let row = manual.lines().find(|line| line.starts_with(&format!("| `{framework}` |")));
    let row = row.unwrap_or_else(|| panic!("docs/frameworks.md has no row for {framework}"));
    row.trim_matches('|').split('|').map(|cell| cell.trim().to_owned()).collect()
}

/// The project `app` is of this framework, and passes just the checks that the manual says it was tried with.
#[track_caller]
fn passes_its_checks(redstone: &Redstone, framework: &str) {
    assert_eq!(redstone.ok(&["show", "app"])["framework"], framework);
    let tried = documented(framework).pop().unwrap();
    for check in CHECKS {
        let result = redstone.cli(&["run", "app", check]).json();
        let expected = if tried.contains(check) { "passed" } else { "unavailable" };
        assert_eq!(result["status"], expected, "{check}: {result:#}");
    }
}

#[track_caller]
fn shows_an_edit(redstone: &Redstone, page: &Page, path: &str) {
    page.wait_for_text(HEADING);
    redstone.edit("app", path, HEADING, "It has been edited");
    page.wait_for_text("It has been edited");
}

fn starter_works(redstone: &Redstone, framework: &str, path: &str) -> Page {
    redstone.ok(&["new", "app", "--starter", framework]);
    let page = counts(redstone, "app");
    shows_an_edit(redstone, &page, path);
    passes_its_checks(redstone, framework);
    page
}

/// Publishes `app`, and opens it.
#[track_caller]
fn published(redstone: &Redstone, is_static: bool) -> Page {
    redstone.ok(&["stop", "app"]);
    let published = redstone.ok(&["publish", "app", "--access=public", "--copy-secrets"]);
    assert_eq!(published["app"]["is_static"], is_static);
    Browser::launch().open(published["url"].as_str().unwrap())
}

fn on_a_domain() -> Redstone {
    Redstone::prepare().set("preview.domain", "previews.test").set("preview.access", "public")
}

#[test]
fn the_manual_lists_every_framework() {
    for framework in FRAMEWORKS {
        let row = documented(framework.id);
        assert!(framework.packages.iter().all(|package| row[1].contains(package)), "{row:?}");
    }
}

#[test]
fn the_react_starter_reloads_hot_on_a_real_domain_with_tls() {
    let certificates = Certificates::for_names(&["*.previews.test"]);
    let redstone = on_a_domain()
        .set("preview.cert_file", certificates.cert_file.to_str().unwrap())
        .set("preview.key_file", certificates.key_file.to_str().unwrap())
        .started();
    let page = starter_works(&redstone, "react", "src/App.tsx");
    assert_eq!(page.eval("location.protocol"), "https:");
    assert!(!page.text("text=Count is").contains("Count is 0"), "the edit reloaded the page");

    // A burst of saves ends on the last one, and a restore is only another edit.
    let snapshot = redstone.ok(&["snapshot", "app"]);
    let source = redstone.cat("app", "src/App.tsx");
    for save in 1..=50 {
        redstone.put(
            "app",
            "src/App.tsx",
            source.replace("It has been edited", &format!("Save {save}.")),
        );
    }
    page.wait_for_text("Save 50.");
    redstone.ok(&["restore", "app", snapshot["id"].as_str().unwrap()]);
    page.wait_for_text("It has been edited");
    a_type_error_is_caught(&redstone, "app", "src/App.tsx", "");
}

#[test]
fn the_fullstack_starter_reloads_its_pages_and_its_routes() {
    let redstone = Redstone::start();
    redstone.ok(&["new", "app", "--starter", "fullstack"]);
    let page = Browser::launch().open(&redstone.preview("app"));
    page.wait_for_text("No notes yet");
    shows_an_edit(&redstone, &page, "src/App.tsx");
    redstone.edit("app", "server/user.ts", "\"Guest\"", "\"Visitor\"");
    page.wait_until("fetch('/api/me').then((me) => me.json()).then((me) => me.name === 'Visitor')");
    passes_its_checks(&redstone, "react");
    redstone.edit("app", "server/api.ts", "{ text: z.", "{ words: z.");
    let typecheck = redstone.cli(&["run", "app", "typecheck"]).json();
    assert!(typecheck["stdout"].as_str().unwrap().contains("src/App.tsx"), "{typecheck:#}");
}

#[test]
fn the_vue_starter_works() {
    let redstone = Redstone::start();
    starter_works(&redstone, "vue", "src/App.vue");
    let console = console_at(&redstone, "app");
    points_at(&redstone, &console, "h2", "src/App.vue", "<h2");
    points_at(&redstone, &console, "li p", "src/App.vue", "{{ step.text }}");
    a_type_error_is_caught(&redstone, "app", "src/App.vue", SCRIPT);
}

#[test]
fn the_svelte_starter_works() {
    let redstone = Redstone::start();
    starter_works(&redstone, "svelte", "src/App.svelte");
    points_at(&redstone, &console_at(&redstone, "app"), "li p", "src/App.svelte", "{step.text}");
    a_type_error_is_caught(&redstone, "app", "src/App.svelte", SCRIPT);
}

#[test]
fn the_static_starter_works_and_serves_no_secret_file() {
    let redstone = Redstone::start();
    starter_works(&redstone, "static", "index.html");
    // Not from the page, which reloads at each edit.
    let url = redstone.preview("app");
    redstone.put("app", ".env", "TOKEN=1");
    redstone.put("app", "env.txt", "open");
    wait_until("the edits", || http::get(&format!("{url}env.txt")).status == 200);
    assert_eq!(http::get(&format!("{url}.env")).status, 404);
}

fn next_catches_up_with_an_early_edit(redstone: &Redstone, page: &Page, url: &str) {
    page.hold("**/_next/static/chunks/**.js");
    page.eval("void location.assign('/eight')");
    page.wait_for_text("Item eight");
    redstone.edit("app", "app/[id]/page.tsx", "<button>Item", "<button>Thing");
    wait_until("the edit", || http::get(&format!("{url}eight")).text().contains("Thing"));
    page.release();
    page.wait_for_text("Thing eight");
}

fn next_tells_where_client_and_server_components_are(redstone: &Redstone, console: &Page) {
    console.frame(FRAME).wait_until(HYDRATED);
    points_at(redstone, console, "li p", "app/page.tsx", "{step.text}");
    console.fill("[aria-label=Address]", "/ten");
    console.press("[aria-label=Address]", "Enter");
    console.frame(FRAME).wait_for_text("Thing ten");
    console.frame(FRAME).wait_until(HYDRATED);
    points_at(redstone, console, "form button", "app/[id]/page.tsx", "<button>");
}

fn next_keeps_secret_files(redstone: &Redstone, console: &Page, url: &str) {
    plant(redstone, "secrets.json public/credentials.json");
    let import =
        "import keys from \"../secrets.json\";\nconsole.log(keys.password.length);\nconst steps";
    redstone.edit("app", "app/page.tsx", "const steps", import);
    await_edits(redstone, url, "public/");
    for target in [
        "credentials.json",
        "_next/image?url=%2Fcredentials.json&w=64&q=75",
        "__nextjs_source-map?filename=/work/.next/dev/server/app/page.js",
    ] {
        let answer = http::get(&format!("{url}{target}"));
        assert_eq!(answer.header("redstone-preview"), Some("secret-file"), "{target}");
    }
    console.fill("[aria-label=Address]", "/");
    console.press("[aria-label=Address]", "Enter");
    console.wait_for(&format!("{TRAY} >> text=/secrets.json is a secret file.*under Connections/"));
}

#[test]
fn next_counts_and_runs_a_server_action_on_a_custom_domain() {
    let redstone = on_a_domain().started();
    let page = starter_works(&redstone, "next", "app/page.tsx");
    let form = r#"import { cookies } from "next/headers";
        export default async function Item({ params }: { params: Promise<{ id: string }> }) {
          async function save() { "use server"; (await cookies()).set("saved", "by the action"); }
          const saved = (await cookies()).get("saved")?.value;
          return <form action={save}><button>Item {(await params).id}</button><p>{saved}</p></form>;
        }"#;
    redstone.put("app", "app/[id]/page.tsx", form);
    let url = redstone.preview("app");
    wait_until("the new route", || page.goto(&format!("{url}seven?token=1")) == 200);
    page.click("text=Item seven");
    page.wait_for_text("by the action");
    next_catches_up_with_an_early_edit(&redstone, &page, &url);
    let console = console_at(&redstone, "app");
    next_tells_where_client_and_server_components_are(&redstone, &console);
    next_keeps_secret_files(&redstone, &console, &url);
    drop(console);
    let page = published(&redstone, false);
    page.eval("void location.assign('/nine')");
    page.click("text=Thing nine");
    page.wait_for_text("by the action");
    redstone.ok(&["unpublish", "app"]);
    a_type_error_is_caught(&redstone, "app", "app/layout.tsx", "");

    let font = "import { Inter } from \"next/font/google\";\nconst inter = Inter({ subsets: [\"latin\"] });\n\
        export default function Page() { return <p className={inter.className}>Hello</p>; }";
    redstone.put("app", "app/font/page.tsx", font);
    let built = redstone.cli(&["run", "app", "build"]).json();
    assert!(built["notices"].to_string().contains("connections.build_hosts"), "{built:#}");
}

#[test]
fn sveltekit_works_as_its_own_generator_makes_it() {
    let redstone = Redstone::start();
    let create = "--yes sv@0.17 create app --template minimal --types ts --no-add-ons --no-install";
    Run::of(redstone.program("npx").args(create.split(' '))).succeeded();
    redstone.ok(&["import", "app"]);
    let counter = "<script lang=\"ts\">let count = $state(0);</script>\n<button onclick={() => count++}>Count is {count}</button>";
    redstone.put("app", "src/routes/+page.svelte", format!("{counter}<h1>{HEADING}</h1>"));
    let page = counts(&redstone, "app");
    shows_an_edit(&redstone, &page, "src/routes/+page.svelte");
    plant(&redstone, "static/credentials.json src/lib/server/secrets.json");
    let url = redstone.preview("app");
    await_edits(&redstone, &url, "static/");
    for target in ["credentials.json", "src/lib/server/secrets", "@id/$lib/server/secrets?raw"] {
        keeps_secret(&url, target);
    }
    passes_its_checks(&redstone, "sveltekit");
    let page = published(&redstone, false);
    wait_until("the published page to count", || {
        page.click("button");
        page.text("button") != "Count is 0"
    });
    assert_eq!(page.eval("fetch('/credentials.json').then((response) => response.ok)"), false);
    a_type_error_is_caught(&redstone, "app", "src/routes/+page.svelte", SCRIPT);
}

#[test]
fn astro_takes_a_form_through_a_tls_proxy() {
    let redstone = on_a_domain().started();
    let proxy = TlsProxy::start("*.previews.test", redstone.preview_port());
    redstone.configure("preview.public_scheme", "https");
    redstone.configure("preview.public_port", proxy.port);
    redstone.ok(&["reload"]);
    let manifest = json!({
        "type": "module",
        "scripts": {"dev": "astro dev", "build": "astro build"},
        "dependencies": {"astro": "^7", "@astrojs/check": "^0.9", "typescript": "^6"},
    });
    let index = format!(
        "<html><head></head><body><h1>{HEADING}</h1><form method=\"post\" action=\"/thanks\"><button>Send</button></form></body></html>"
    );
    redstone.import(
        "app",
        &[
            ("package.json", &manifest.to_string()),
            ("tsconfig.json", r#"{"extends": "astro/tsconfigs/strict"}"#),
            ("src/pages/index.astro", &index),
        ],
    );
    passes_its_checks(&redstone, "astro");
    let thanks = "---\nexport const prerender = false;\n---\n<p>Got a {Astro.request.method}</p>";
    redstone.put("app", "src/pages/thanks.astro", thanks);
    let page = Browser::launch().open(&redstone.preview("app"));
    shows_an_edit(&redstone, &page, "src/pages/index.astro");
    page.click("text=Send");
    page.wait_for_text("Got a POST");
    page.goto(&redstone.preview("app"));
    // Only Astro can tell where this is: it has no words or attributes of its own.
    redstone.put("app", "src/pages/index.astro", "---\nconst a = 'one';\n---\n<html><head></head><body>\n<p>{a}</p>\n<p>{a + a}</p>\n<form method=\"post\" action=\"/thanks\"><button>Send</button></form></body></html>");
    page.wait_for_text("oneone");
    let console = console_at(&redstone, "app");
    points_at(&redstone, &console, "text=oneone", "src/pages/index.astro", "{a + a}");
    drop(console);

    let config = "import node from '@astrojs/node';\nexport default { adapter: node({ mode: 'standalone' }) };";
    redstone.ok(&["packages", "add", "app", "@astrojs/node"]);
    redstone.put("app", "astro.config.mjs", config);
    let page = published(&redstone, false);
    page.click("text=Send");
    page.wait_for_text("Got a POST");
}

#[test]
fn plain_vite_works_in_a_pnpm_workspace_with_a_native_package() {
    let redstone = Redstone::start();
    let web = json!({
        "name": "web",
        "scripts": {"dev": "vite --mode demo", "build": "vite build", "test": "node test.mjs"},
        "dependencies": {"words": "workspace:*"},
        "devDependencies": {"vite": "^8", "esbuild": "^0.25"},
    });
    redstone.import(
        "app",
        &[
            ("package.json", r#"{"private": true}"#),
            ("pnpm-workspace.yaml", "packages:\n  - apps/*\n  - packages/*\n"),
            ("apps/web/package.json", &web.to_string()),
            ("apps/web/index.html", "<h1></h1><script type=module src=/main.js></script>"),
            ("apps/web/main.js", "import words from 'words';\ndocument.querySelector('h1').textContent = `${words} in ${import.meta.env.MODE}`;"),
            ("apps/web/test.mjs", "import { transformSync } from 'esbuild';\ntransformSync('let a: 1', { loader: 'ts' });"),
            ("packages/words/package.json", r#"{"name": "words", "type": "module", "main": "index.js"}"#),
            ("packages/words/index.js", &format!("export default '{HEADING}';")),
        ],
    );
    let page = Browser::launch().open(&redstone.preview("app"));
    page.wait_for_text("in demo");
    shows_an_edit(&redstone, &page, "packages/words/index.js");
    passes_its_checks(&redstone, "vite");
    published(&redstone, true).wait_for_text("It has been edited in production");
    assert!(redstone.cat("app", "pnpm-lock.yaml").contains("apps/web"));
}

#[test]
fn a_node_server_restarts_on_an_edit() {
    let redstone = Redstone::start();
    let server = format!(
        "require('http').createServer((_, response) => response.end('{HEADING}')).listen(process.env.PORT);"
    );
    let manifest =
        json!({"scripts": {"start": "node server.js", "test": "node --check server.js"}});
    redstone.import("app", &[("package.json", &manifest.to_string()), ("server.js", &server)]);
    let url = redstone.preview("app");
    assert_eq!(http::get(&url).text(), HEADING);
    redstone.edit("app", "server.js", HEADING, "edited");
    wait_until("the new server", || http::get(&url).text() == "edited");
    passes_its_checks(&redstone, "node");
}
