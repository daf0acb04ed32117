//! A small server to publish. It has a build and a migration, and keeps the lines that it is sent.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::{Redstone, Value, http, wait_for};

const MANIFEST: &str = r#"{"scripts": {
    "build": "node build.js", "db:migrate": "node migrate.js", "start": "node server.js"}}"#;

/// Leaves a file and a link to it, and fails if it can see data.
const BUILD: &str = r#"const fs = require("node:fs"), { version, broken } = require("./release.json");
if (broken === "build" || fs.existsSync(`${process.env.DATA_DIR}/schema`)) throw new Error(`no build with ${process.env.TOKEN}`);
fs.mkdirSync("dist");
fs.writeFileSync("dist/built.json", JSON.stringify({ version, token: process.env.TOKEN }));
fs.symlinkSync("built.json", "dist/link.json");"#;

const MIGRATE: &str = r#"const fs = require("node:fs"), { version, broken } = require("./release.json");
const D = process.env.DATA_DIR;
fs.writeFileSync(`${D}/schema`, version, { flush: true });
if (broken === "migration") { fs.writeFileSync(`${D}/lines`, "spoilt\n", { flush: true }); process.exit(1); }"#;

const SERVER: &str = r#"const fs = require("node:fs"), { version, broken } = require("./release.json");
const { DATA_DIR: D, APP_URL, NODE_ENV, TOKEN } = process.env, built = require("./dist/link.json");
const read = (name) => (fs.existsSync(`${D}/${name}`) ? fs.readFileSync(`${D}/${name}`, "utf8") : "");
if (broken) fs.writeFileSync(`${D}/lines`, "spoilt\n", { flush: true });
if (broken === "start" || read("cursed")) throw new Error(`no start with ${TOKEN}`);
console.log(`${version} is up with ${TOKEN}`);
process.on("SIGTERM", () => { console.log(`${version} got SIGTERM`); process.exit(); });
require("node:http").createServer((request, response) => {
  const [, verb, line] = request.url.split("/");
  if (verb === "curse") fs.writeFileSync(`${D}/cursed`, "1", { flush: true });
  if (verb === "crash" || verb === "curse") return response.end(() => process.exit(1));
  if (verb === "hang") return console.log("a request hangs");
  if (verb === "fail" || broken === "page") return response.writeHead(500).end();
  if (verb === "lines") return response.end(read("lines"));
  if (verb !== "write") return response.end(JSON.stringify({ version, built, schema: read("schema"), APP_URL, NODE_ENV, TOKEN, started: performance.timeOrigin }));
  fs.appendFileSync(`${D}/lines`, `${line}\n`, { flush: true });
  // So that a switch nearly always finds a request in flight.
  setTimeout(() => response.end(), 20);
}).listen(process.env.PORT);"#;

/// The ways in which [`LedgerApp::edit`] can break a release, and the error of each.
pub const BREAKS: [(&str, &str); 4] = [
    ("build", "BUILD_FAILED"),
    ("migration", "RELEASE_FAILED"),
    ("start", "RELEASE_FAILED"),
    ("page", "RELEASE_FAILED"),
];

pub struct LedgerApp {
    pub name: String,
    pub url: String,
}

/// What a writer was told.
#[derive(Debug, Default)]
pub struct Writes {
    pub acknowledged: Vec<String>,
    pub failed: Vec<String>,
}

impl LedgerApp {
    /// Imports it as `v1`, with these files added or replaced.
    pub fn import(redstone: &Redstone, name: &str, more: &[(&str, &str)]) {
        let files = [
            ("package.json", MANIFEST),
            ("build.js", BUILD),
            ("migrate.js", MIGRATE),
            ("server.js", SERVER),
            ("release.json", r#"{"version": "v1"}"#),
        ];
        redstone.import(name, &[&files, more].concat());
    }

    #[track_caller]
    pub fn publish(redstone: &Redstone, name: &str, options: &[&str]) -> Self {
        let published = redstone.ok(&[&["publish", name, "--access=public"], options].concat());
        Self { name: name.into(), url: published["url"].as_str().unwrap().into() }
    }

    /// `broken` is empty, or one of [`BREAKS`].
    pub fn edit(&self, redstone: &Redstone, version: &str, broken: &str) {
        let release = crate::json!({"version": version, "broken": broken});
        redstone.put(&self.name, "release.json", release.to_string());
        redstone.put(&self.name, "migrate.js", format!("{MIGRATE}\n// {release}"));
    }

    /// Call this after a restart, which gives the listener another port.
    pub fn find_again(&mut self, redstone: &Redstone) {
        self.url = redstone.ok(&["app", &self.name])["url"].as_str().unwrap().into();
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> http::Response {
        http::get(&format!("{}{path}", self.url))
    }

    /// What it says of itself.
    #[track_caller]
    pub fn facts(&self) -> Value {
        self.get("").ok()
    }

    #[track_caller]
    pub fn facts_once_it_answers(&self) -> Value {
        wait_for("the app to answer", || {
            let answer = http::try_request("GET", &self.url, &[], "").ok()?;
            (answer.status == 200).then(|| answer.json())
        })
    }

    #[track_caller]
    pub fn lines(&self) -> Vec<String> {
        let answer = self.get("lines");
        assert_eq!(answer.status, 200, "{}", answer.text());
        answer.text().lines().map(String::from).collect()
    }

    /// Runs `work` while two writers send lines without a pause.
    pub fn under_writes(&self, work: impl FnOnce()) -> Writes {
        struct Stop<'a>(&'a AtomicBool);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        let is_done = AtomicBool::new(false);
        let write = || {
            let mut writes = Writes::default();
            while !is_done.load(SeqCst) {
                let line = redstone_common::ids::random_hex(8);
                match http::try_request("POST", &format!("{}write/{line}", self.url), &[], "") {
                    Ok(answer) if answer.status == 200 => writes.acknowledged.push(line),
                    Ok(answer) => {
                        writes.failed.push(format!("{} {}", answer.status, answer.text()))
                    }
                    Err(cause) => writes.failed.push(cause.to_string()),
                }
            }
            writes
        };
        std::thread::scope(|scope| {
            let (writers, stop) = ([scope.spawn(write), scope.spawn(write)], Stop(&is_done));
            work();
            drop(stop);
            let [mut all, other] = writers.map(|writer| writer.join().unwrap());
            all.acknowledged.extend(other.acknowledged);
            all.failed.extend(other.failed);
            all
        })
    }

    #[track_caller]
    pub fn assert_has(&self, writes: &Writes) {
        let lines = std::collections::HashSet::<_>::from_iter(self.lines());
        let lost = writes.acknowledged.iter().filter(|line| !lines.contains(*line)).count();
        assert!(!writes.acknowledged.is_empty() && !lines.contains("spoilt"));
        assert_eq!(lost, 0, "of {}", writes.acknowledged.len());
    }
}
