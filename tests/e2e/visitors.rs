//! What a preview's visitors are refused, and when their visits end.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use redstone_tests::http::{self, Response};
use redstone_tests::{Api, Browser, Redstone, Value, json, wait_until};

use crate::console::{FRAME, set_up, visit};

const SECRET: &str = "hunter2";
pub const TRAY: &str = "[aria-label='Errors in the app']";

/// Each of these is withheld for its name alone.
const BY_NAME: &str = "secrets.json credentials.json .netrc .git-credentials id_rsa .ssh/config \
    site.p12 site.pfx site.ppk data/app.db data/app.db-wal public/credentials.yaml public/.env";

pub fn plant(redstone: &Redstone, paths: &str) {
    for path in paths.split_whitespace() {
        redstone.put("app", path, format!("{{\"password\": \"{SECRET}\"}}"));
    }
}

/// Returns once the preview has every edit so far.
pub fn await_edits(redstone: &Redstone, url: &str, served_from: &str) {
    redstone.put("app", &format!("{served_from}mark.txt"), "mark");
    wait_until("the edits", || http::get(&format!("{url}mark.txt")).text() == "mark");
}

fn spellings(path: &str) -> Vec<String> {
    let stem = path.strip_suffix(".json").or(path.strip_suffix(".ts")).unwrap_or(path);
    let encoded = |percent: &str| format!("{percent}{:x}{}", path.as_bytes()[0], &path[1..]);
    let mut all = vec![path.to_uppercase(), encoded("%"), encoded("%25"), format!("{stem}.js")];
    for name in [path, stem, path.trim_start_matches("public/")] {
        for before in ["", "/", "@fs/work/", "@id/", "@id//work/", "x?/../"] {
            let afters = ["", "?raw", "?import", "?import&raw", "&import", ".map", "/"];
            all.extend(afters.map(|after| format!("{before}{name}{after}")));
        }
    }
    all
}

#[track_caller]
pub fn keeps_secret(url: &str, target: &str) {
    for headers in [&[][..], &[("sec-fetch-dest", "script")]] {
        let answer = http::request("GET", &format!("{url}{target}"), headers, "");
        assert!(!answer.text().contains(SECRET), "/{target} gave {answer:?}");
    }
}

#[track_caller]
fn keeps_each_secret(url: &str, paths: &str) {
    paths.split_whitespace().flat_map(spellings).for_each(|target| keeps_secret(url, &target));
}

#[test]
fn no_spelling_gets_a_secret_file_from_vite_and_the_owner_is_told_of_an_import() {
    let redstone = Redstone::start();
    let manifest =
        json!({"type": "module", "scripts": {"dev": "vite"}, "devDependencies": {"vite": "^8"}});
    let config = "export default {
        resolve: { alias: { '@keys': '/server/credentials.ts' } },
        plugins: [{ name: 'api', configureServer: (server) => void server.middlewares.use('/api/credentials',
            async (_, response) => response.end(`${(await server.ssrLoadModule('@keys')).password.length} letters`)) }],
    };";
    let main =
        "import { password } from './secrets'; document.body.innerText = `It is ${password}`;";
    let made = redstone.import(
        "app",
        &[
            ("package.json", &manifest.to_string()),
            ("vite.config.js", config),
            ("index.html", "<!doctype html><title>The page</title><script type=module src=/src/main.js></script>"),
            ("src/main.js", main),
            ("src/config.ts", "export default 'open';"),
            ("src/pages/Secrets.tsx", "export default 'open';"),
        ],
    );
    plant(&redstone, BY_NAME);
    let module = format!("export const password: string = '{SECRET}';");
    redstone.put("app", "src/secrets.ts", &module);
    redstone.put("app", "server/credentials.ts", &module);
    let url = redstone.preview("app");
    let get = |target: &str| http::get(&format!("{url}{target}"));
    keeps_each_secret(&url, &format!("{BY_NAME} src/secrets.ts"));
    for target in ["@id/@keys", "@id/@keys?raw", "src/.env.withheld.secrets.ts"] {
        keeps_secret(&url, target);
    }
    assert_eq!(get("secrets.json").header("redstone-preview"), Some("secret-file"));

    assert_eq!(get("api/credentials").text(), "7 letters");
    assert!(get("src/pages/Secrets.tsx").text().contains("open"));
    assert!(get("@fs/work/src/config.ts").text().contains("open"));
    assert_eq!(get("node_modules/vite/package.json").status, 200);
    let as_a_page = [("accept", "text/html"), ("sec-fetch-dest", "document")];
    assert!(
        http::request("GET", &format!("{url}secrets"), &as_a_page, "").text().contains("The page")
    );

    let console = set_up(&redstone, &Browser::launch());
    visit(&console, &format!("/projects/{}", made["id"].as_str().unwrap()));
    console.wait_for(&format!("{TRAY} >> text=/secrets.ts is a secret file.*under Connections/"));

    // The owner's word goes before the name, either way.
    redstone.put("app", "server/config.ts", &module);
    plant(&redstone, "public/plan.txt");
    for path in ["server/config.ts", "public/plan.txt"] {
        redstone.ok(&["secret-file", "on", "app", path]);
    }
    await_edits(&redstone, &url, "");
    keeps_each_secret(&url, "server/config.ts public/plan.txt");
    assert!(get("src/config.ts").text().contains("open"));
    redstone.ok(&["secret-file", "off", "app", "src/secrets.ts"]);
    console.frame(FRAME).wait_for_text(&format!("It is {SECRET}"));
}

#[test]
fn a_static_project_serves_no_secret_file_and_no_database() {
    let redstone = Redstone::start();
    redstone.import("app", &[("index.html", "home"), ("secrets.html", "open")]);
    let url = redstone.preview("app");
    plant(&redstone, BY_NAME);
    await_edits(&redstone, &url, "");
    keeps_each_secret(&url, BY_NAME);
    for page in ["secrets", "secrets.html"] {
        assert!(http::get(&format!("{url}{page}")).text().starts_with("open"), "{page}");
    }
}

/// Holds a download at `/endless` open, and any WebSocket.
pub const ENDLESS_SERVER: &str = "require('http')
    .createServer(({ url }, response) => url === '/endless' ? response.write('more') : response.end())
    .on('upgrade', (_, socket) => socket.on('error', () => {})
        .write('HTTP/1.1 101 X\\r\\nConnection: upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n'))
    .listen(process.env.PORT);";

/// Someone who has been let in, and has a download and a WebSocket open.
pub struct Visitor {
    url: String,
    cookie: String,
    streams: Vec<TcpStream>,
}

impl Visitor {
    pub fn follows(link: &Value) -> Self {
        let mut link = link.as_str().unwrap().to_owned();
        if link.contains("/share/") {
            link = http::get(&link).header("location").unwrap().to_owned();
        }
        let entered = http::get(&link);
        let cookie = entered.header("set-cookie").unwrap().split(';').next().unwrap().to_owned();
        let url = link.split_once(".redstone/").unwrap().0.to_owned();
        let open = |headers: &str| {
            let (mut stream, host) = http::connect(&url);
            let head = format!(
                "GET /endless HTTP/1.1\r\nHost: {host}\r\nCookie: {cookie}\r\n{headers}\r\n"
            );
            stream.write_all(head.as_bytes()).unwrap();
            let mut status = [0; "HTTP/1.1 200".len()];
            stream.read_exact(&mut status).unwrap();
            assert!(matches!(&status[9..], b"200" | b"101"));
            stream
        };
        let streams = vec![open(""), open("Connection: upgrade\r\nUpgrade: websocket\r\n")];
        Self { url, cookie, streams }
    }

    pub fn get(&self) -> Response {
        http::request("GET", &self.url, &[("cookie", &self.cookie)], "")
    }

    #[track_caller]
    pub fn loses_access(mut self) {
        // A request that is under way at that moment is cut off too.
        let ask = || http::try_request("GET", &self.url, &[("cookie", &self.cookie)], "");
        wait_until("the visitor to be refused", || ask().is_ok_and(|answer| answer.status != 200));
        for stream in &mut self.streams {
            let end = stream.read_to_end(&mut Vec::new()).map_err(|cause| cause.kind());
            assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
        }
    }
}

#[test]
fn revoking_a_link_or_a_token_or_disabling_a_user_ends_the_visits_that_it_opened() {
    let redstone = Redstone::prepare().set("preview.access", "private").started();
    let bob = Api::member(&redstone, "bob");
    let site = bob.new_site("app");
    bob.send("PUT", &format!("{site}/files/package.json"), "{}").ok();
    bob.send("PUT", &format!("{site}/files/server.js"), ENDLESS_SERVER).ok();
    redstone.preview(site.rsplit('/').next().unwrap());

    let share = bob.post(&format!("{site}/shares"), json!({})).ok();
    let token = bob.post("/tokens", json!({})).ok();
    let link_for = |api: &Api| api.get(&format!("{site}/preview")).ok()["url"].take();
    let guest = Visitor::follows(&share["url"]);
    let script = Visitor::follows(&link_for(&bob.with_token(&token)));
    let owner = Visitor::follows(&link_for(&bob));

    bob.send("DELETE", &format!("{site}/shares/{}", share["id"].as_str().unwrap()), "").ok();
    guest.loses_access();
    assert_eq!(script.get().status, 200);
    redstone.ok(&["token", "revoke", token["id"].as_str().unwrap()]);
    script.loses_access();
    assert_eq!(owner.get().status, 200);
    redstone.ok(&["user", "set", "bob", "--disabled", "true"]);
    owner.loses_access();
}
