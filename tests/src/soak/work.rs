//! The jobs of a soak. Each may fail because a daemon is away, but in no other way.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use redstone_model_server::{ModelServer, Protocol, Step};

use crate::api_server::{API_KEY, ApiServer};
use crate::ledger_app::LedgerApp;
use crate::name_server::NameServer;
use crate::script_app::try_script;
use crate::{
    Package, Redstone, Registry, Run, Running, Value, diary, http, json, starter, wait_until,
};

/// `None` is a failure with a fitting code. The number is one that no other attempt has.
pub type Job = (&'static str, fn(&Work, u32) -> Option<()>);

pub const JOBS: [Job; 11] = [
    ("install", Work::install),
    ("build", Work::build),
    ("task, with its page check", Work::task),
    ("start and stop a preview", Work::brief_preview),
    ("preview a new starter", Work::new_starter),
    ("edit a live preview", Work::live_edit),
    ("fork, restore and delete", Work::history),
    ("write, snapshot and copy data", Work::data),
    ("publish and roll back", Work::publishing),
    ("call an API with a bound key", Work::calling),
    ("add and remove a member", Work::membership),
];

const BUILDABLE: [(&str, &str); 2] =
    [("package.json", r#"{"scripts": {"build": "cat value.txt"}}"#), ("value.txt", "nothing yet")];
/// So that each task also has an instance, a copy of its data and a browser.
const SERVED: [(&str, &str); 3] = [
    ("package.json", r#"{"scripts": {"build": "cat value.txt"}}"#),
    ("value.txt", "nothing yet"),
    (
        "index.js",
        "require('http').createServer((_, response) => {
           require('fs').appendFileSync(`${process.env.DATA_DIR}/visits`, '.');
           response.writeHead(200, {'content-type': 'text/html'}).end('<h1>alive</h1>');
         }).listen(process.env.PORT)",
    ),
];
const PAGE: [(&str, &str); 1] = [("index.html", "<h1>alive</h1>")];
const DOMAIN: &str = "published.example.com";

pub struct Work {
    pub redstone: Redstone,
    registry: Registry,
    dns: NameServer,
    api: ApiServer,
    _model: ModelServer,
    /// Of the preview that stays up throughout.
    url: String,
    /// The token of a user who owns no project.
    guest: String,
    attempts: AtomicU32,
    /// For each job, how often it was done and how often it was cut short.
    tally: Mutex<BTreeMap<&'static str, [u32; 2]>>,
    /// Each write that was acknowledged to the project `ledger`.
    written: Mutex<Vec<String>>,
    /// Each line that the app `diary` acknowledged.
    lines: Mutex<Vec<String>>,
    /// The same, of the published app.
    published_lines: Mutex<Vec<String>>,
}

impl Work {
    pub fn start(kills: u32) -> Self {
        let (registry, model) =
            (starter::registry("react").0, ModelServer::start(Protocol::Chat, ""));
        // An interrupted task leaves its steps to the next, so any place in the script must do.
        model.script((0..kills * 20 + 200).flat_map(|n| {
            let edit = json!({"path": "value.txt", "content": n.to_string()});
            let read = Step::call("read_file", json!({"path": "value.txt"}));
            [read, Step::call("write_file", edit), Step::say("Done.")]
        }));
        let (dns, api) = (NameServer::start(), ApiServer::named(&["api.test"]));
        let redstone = dns
            .asked_by(Redstone::prepare())
            .registry(&registry)
            .trusting(&api)
            .set("preview.warm_pool", 1)
            // On a busy machine the other jobs can take long enough for the live preview to freeze.
            .set("preview.freeze_after_s", 3600)
            .set("ai.provider", model.provider())
            .set("ai.base_url", model.base_url())
            .set("ai.model", "scripted")
            .started();
        for name in ["install", "build"] {
            redstone.import(name, &BUILDABLE);
        }
        redstone.import("task", &SERVED);
        for name in ["brief", "live", "ledger", "shared"] {
            redstone.import(name, &PAGE);
        }
        redstone.import("diary", &diary::FILES);
        redstone.import_script_app("caller");
        redstone
            .set_secret(&["caller", "KEY", "--host", &api.host("api.test")], API_KEY)
            .succeeded();
        let url = redstone.preview("live");
        LedgerApp::import(&redstone, "published", &[]);
        let guest = redstone.ok(&["user", "add", "guest"])["token"].as_str().unwrap().to_owned();
        let (attempts, tally, written, lines, published_lines) = Default::default();
        Self {
            redstone,
            registry,
            dns,
            api,
            _model: model,
            url,
            guest,
            attempts,
            tally,
            written,
            lines,
            published_lines,
        }
    }

    pub fn attempt(&self, (name, job): Job) -> bool {
        let done = job(self, self.attempts.fetch_add(1, Ordering::Relaxed)).is_some();
        self.tally.lock().unwrap().entry(name).or_default()[usize::from(!done)] += 1;
        done
    }

    /// Has every job succeed, and waits until only the live preview's sandbox and a spare are left.
    pub fn come_to_rest(&self) {
        thread::scope(|scope| {
            for job in JOBS {
                scope.spawn(move || wait_until(job.0, || self.attempt(job)));
            }
        });
        // First, or a leaked container could be counted in its place.
        wait_until("a spare", || self.redstone.spare().is_some());
        wait_until("the pool's standbys", || self.redstone.pools_standbys().len() == 2);
        self.redstone.kill_standbys();
        self.redstone.assert_no_leftovers(2);
    }

    pub fn finish(self) {
        let listed = self.redstone.ok(&["files", "ledger"]);
        let written = self.written.lock().unwrap();
        for path in written.iter() {
            let mut files = listed.as_array().unwrap().iter();
            assert!(
                files.any(|file| file["path"] == *path && file["size"] == path.len()),
                "{path}"
            );
        }
        wait_until("scratch volumes and dropped snapshots to go", || {
            self.redstone.query("SELECT id FROM data_removals", []).is_empty()
        });
        assert_eq!(self.redstone.preview("live"), self.url);
        self.redstone.ok(&["stop", "live"]);
        self.redstone.assert_no_leftovers(1);
        assert!(!self.redstone.log().contains("panicked"));
        for (name, [done, cut_short]) in self.tally.lock().unwrap().iter() {
            println!("{name:<30} {done:>4} done, {cut_short:>4} failed with a code");
        }
        println!("all {} acknowledged files are there", written.len());
    }

    fn install(&self, n: u32) -> Option<()> {
        let version = format!("1.0.{n}");
        self.registry.publish(&Package::new("paint", &version));
        let manifest = json!({"dependencies": {"paint": version}});
        self.put("install", "package.json", &manifest.to_string())?;
        assert_eq!(self.call(&["run", "install", "install"])?["installed"], true);
        // This leaves a standby for the next install.
        self.registry.publish(&Package::new("brush", &version));
        self.call(&["packages", "add", "install", &format!("brush@{version}")]).map(drop)
    }

    fn build(&self, n: u32) -> Option<()> {
        let value = format!("build {n}.");
        self.put("build", "value.txt", &value)?;
        let built = self.call(&["run", "build", "build"])?;
        assert!(built["stdout"].to_string().contains(&value), "{built}");
        Some(())
    }

    fn task(&self, _: u32) -> Option<()> {
        self.call(&["ask", "task", "count on"]).map(drop)
    }

    fn brief_preview(&self, _: u32) -> Option<()> {
        let started = self.call(&["preview", "brief"])?;
        let shown = shows(started["url"].as_str().unwrap(), "alive");
        self.call(&["stop", "brief"]).and(shown)
    }

    /// It gets a spare from the warm pool, if one is ready.
    fn new_starter(&self, n: u32) -> Option<()> {
        let name = format!("starter-{n}");
        self.call(&["new", &name])?;
        let started = self.call(&["preview", &name]);
        let shown = started.and_then(|it| shows(it["url"].as_str().unwrap(), "/src/main.tsx"));
        self.remove(&name);
        shown
    }

    /// An answer that a kill cut off may have been a yes.
    fn remove(&self, project: &str) {
        wait_until("a project's removal", || {
            let removed = self.redstone.cli(&["rm", project]);
            removed.json()["error"]["code"] == "NOT_FOUND" || judged(removed).is_some()
        });
    }

    fn live_edit(&self, n: u32) -> Option<()> {
        let text = format!("<h1>edit {n}</h1>");
        self.put("live", "index.html", &text)?;
        assert_eq!(self.call(&["preview", "live"])?["url"], self.url);
        shows(&self.url, &text)
    }

    fn history(&self, n: u32) -> Option<()> {
        let (path, copy) = (format!("{n}.txt"), format!("copy-{n}"));
        self.put("ledger", &path, &path)?;
        self.written.lock().unwrap().push(path.clone());
        self.call(&["fork", "ledger", &copy])?;
        self.call(&["snapshot", &copy, "whole"])?;
        self.call(&["rm-file", &copy, &path])?;
        self.call(&["restore", &copy, "whole"])?;
        assert_eq!(self.call(&["cat", &copy, &path])?["content"], path);
        self.call(&["rm", &copy]).map(drop)
    }

    /// What was acknowledged is in the app, and in a copy of its data that went through an export.
    fn data(&self, n: u32) -> Option<()> {
        let copy = format!("diary-{n}");
        self.visit_diary("diary", &diary::append(&n.to_string()))?;
        self.lines.lock().unwrap().push(n.to_string());
        for old in self.call(&["data", "history", "diary"])?.as_array().unwrap() {
            self.call(&["data", "rm-snapshot", "diary", old["id"].as_str().unwrap()])?;
        }
        self.call(&["data", "snapshot", "diary"])?;
        self.call(&["data", "export", "diary", "diary.tar"])?;
        let copied = (|| {
            self.call(&["fork", "diary", &copy])?;
            self.call(&["data", "import", &copy, "diary.tar"])?;
            let saved = self.call(&["data", "reset", &copy])?;
            self.call(&["data", "restore", &copy, saved["id"].as_str().unwrap()])?;
            self.visit_diary(&copy, "")
        })();
        self.remove(&copy);
        copied
    }

    fn publishing(&self, n: u32) -> Option<()> {
        let publish = || self.call(&["publish", "published", "--access=public"]);
        let visited = (|| {
            publish()?;
            let url = self.prove_domain()?;
            let get = |path: &str| {
                let answer = http::try_request("GET", &format!("{url}{path}"), &[], "").ok();
                answer.filter(|answer| answer.status == 200).map(|answer| answer.text())
            };
            get(&format!("write/{n}"))?;
            self.published_lines.lock().unwrap().push(n.to_string());
            publish()?;
            self.call(&["rollback", "published"])?;
            let (lines, acknowledged) = (get("lines")?, self.published_lines.lock().unwrap());
            assert!(acknowledged.iter().all(|n| lines.lines().any(|line| line == n)), "{lines}");
            self.call(&["domain", "rm", "published", DOMAIN]).map(drop)
        })();
        self.call(&["unpublish", "published"]).and(visited)
    }

    /// A call may fail while a daemon is away, but none goes out without the key, or shows it.
    fn calling(&self, _: u32) -> Option<()> {
        let script = format!(
            "fetch('https://{}/single-bytes', {{ headers: {{ authorization: process.env.KEY }} }})
               .then((answer) => answer.text()).then((echo) => ({{ echo }}))",
            self.api.host("api.test")
        );
        let started = self.call(&["preview", "caller"]);
        let answer = started.and_then(|it| try_script(it["url"].as_str()?, &script));
        let stopped = self.call(&["stop", "caller"]);
        assert_eq!(answer?["echo"].as_str()?.trim(), "*".repeat(API_KEY.len()));
        stopped.map(drop)
    }

    /// A member's edit reaches the owner, and an acknowledged removal holds whatever dies after it.
    fn membership(&self, n: u32) -> Option<()> {
        let id = self.call(&["show", "shared"])?["id"].as_str().unwrap().to_owned();
        let edit = |text: &str| {
            let mut command = self.redstone.command();
            command.env("REDSTONE_TOKEN", &self.guest).args(["--json", "put", &id, "note.txt"]);
            Running::with_input(&mut command, text.as_bytes()).finish()
        };
        self.call(&["member", "add", "shared", "guest", "--role=editor"])?;
        judged(edit(&n.to_string()))?;
        self.call(&["member", "rm", "shared", "guest"])?;
        let refused = edit("too late");
        if refused.json()["error"]["code"] != "NOT_FOUND" {
            assert!(judged(refused).is_none(), "a former member could still edit");
            return None;
        }
        assert_eq!(self.call(&["cat", "shared", "note.txt"])?["content"], n.to_string());
        Some(())
    }

    /// Returns the published app's address at its custom domain.
    fn prove_domain(&self) -> Option<String> {
        let look = || self.call(&["domain", "add", "published", DOMAIN]);
        let proof = look()?["records"][0]["value"].take();
        self.dns.set_text(&format!("_redstone.{DOMAIN}"), proof.as_str().unwrap());
        Some(look()?["url"].as_str().unwrap().to_owned())
    }

    fn visit_diary(&self, project: &str, script: &str) -> Option<()> {
        let script = format!("{script}; {}", diary::READ);
        let started = self.call(&["preview", project]);
        let lines = started.and_then(|it| try_script(it["url"].as_str()?, &script));
        let stopped = self.call(&["stop", project]);
        let (lines, acknowledged) = (lines?, self.lines.lock().unwrap());
        let has = |line: &String| lines.as_array().unwrap().contains(&json!(line));
        assert!(acknowledged.iter().all(has), "{project} has only {lines}");
        stopped.map(drop)
    }

    fn call(&self, arguments: &[&str]) -> Option<Value> {
        judged(self.redstone.cli(arguments))
    }

    fn put(&self, project: &str, path: &str, content: &str) -> Option<Value> {
        let mut command = self.redstone.command();
        command.args(["--json", "put", project, path]);
        judged(Running::with_input(&mut command, content.as_bytes()).finish())
    }
}

fn judged(run: Run) -> Option<Value> {
    let result = run.json();
    let code = result["error"]["code"].as_str().unwrap_or_default();
    assert!(run.status == 0 || blames_a_helper(code), "no fitting code: {run}");
    (run.status == 0).then_some(result)
}

fn shows(url: &str, text: &str) -> Option<()> {
    http::try_request("GET", url, &[], "").ok()?.text().contains(text).then_some(())
}

/// Whether an error's code says that a part of the service was away.
pub fn blames_a_helper(code: &str) -> bool {
    ["UNAVAILABLE", "AI_EGRESS_UNAVAILABLE", "AI_UNREACHABLE", "AI_INCOMPLETE_RESPONSE"]
        .contains(&code)
}
