//! Asks a running Redstone for all that a script or a client can depend on.

use std::collections::BTreeMap;
use std::fs;

use prost::Message;
use prost_types::FileDescriptorSet;
use redstone_common::Code;
use redstone_common::config::{Config, all_settings};
use redstone_model_server::{Fault, Step};
use redstone_tests::git_server::GitServer;
use redstone_tests::{Api, Package, Redstone, Registry, Run, Running, Value, host, http, json};

use super::recipe::{self, text};

#[derive(Clone)]
pub struct Interface {
    pub schema: FileDescriptorSet,
    pub openapi: Value,
    /// The `-h` of each command, by its words.
    pub help: BTreeMap<String, String>,
    /// The exit status and the `--json` of each line of [`SCRIPT`].
    pub outputs: BTreeMap<String, (i32, Value)>,
    /// Each error code, with its gRPC status.
    pub codes: BTreeMap<String, String>,
    /// The status and the code with which each of some bad requests is refused.
    pub refusals: BTreeMap<String, String>,
    /// The JSON Schema of each tool's arguments.
    pub tools: BTreeMap<String, Value>,
    pub settings: BTreeMap<String, Setting>,
}

#[derive(Clone)]
pub struct Setting {
    pub default: Value,
    pub range: Option<(f64, f64)>,
    pub choices: Vec<&'static str>,
}

/// Every command that prints JSON, with the aliases and flags that no help shows. `$WORD` is the id
/// that the last command with that first word printed, or the first in its list.
const SCRIPT: &str = "setup; image update; config check; reload; status; doctor; metrics; \
    completions bash; man; new site --starter static; import app; ls; show app; rename site home; \
    fork home copy; rm copy; put app a.txt; put app .env; mv app a.txt b.txt; cat app b.txt; \
    cat app .env; cat app logo.bin; search app build; files app; snapshot app --name first; \
    rm-file app b.txt; diff app; restore app first; undo app; history app; \
    versions app; recover app $versions; secret-file on app keys.json; \
    rm-snapshot app first; packages add app paint; packages remove app paint; run app build; \
    run app lint; export app app.zip; preview home; logs home; share create home; \
    share ls home; share list home; share revoke home $share; stop home; ai test; \
    ask app edit; task app; tasks app; ask app fail; ask app wait --detach; cancel app; \
    retry app --detach; cancel app; \
    secret set app TOKEN; secret ls app; secret bind app TOKEN; secret rm app TOKEN; \
    secret decline app TOKEN; connect add app api.example.com; connect ls app; \
    connect rm app api.example.com; db add app; \
    db query app SELECT(1); db tables app; data keep app uploads; data status app; \
    data unkeep app uploads; data export app data.tar; data import app data.tar; data reset app; \
    data snapshot app; data history app; data restore app $data; data rm-snapshot app $data; \
    publish home; put home a.txt; publish home --access team; app home; releases home; \
    releases home --diff; rollback home; rm-release home 2; domain add home a.example.com; \
    domain ls home; domain rm home a.example.com; domain free a.example.com; unpublish home; \
    free-name home; report app; configure app --port 0; answer app yes; spending; ai show; \
    ai models; ai set --provider anthropic --model other --skip-test; ai clear; ai instructions; \
    git connect home $repository; git fetch home; git pull home; git status home; git push home; \
    git resolve home a.txt --keep mine; git disconnect home; \
    user add ada; user ls; user list; user set ada --projects 3; user reset ada; user stop ada; \
    usage; member add home ada --role viewer; member ls home; member rm home ada; \
    new gift --starter static; member transfer gift ada; member leave gift; user rm ada; \
    publish home --access public; team-apps; hosted ls; hosted stop home; hosted start home; \
    hosted unpublish home; backups; whoami; login http://127.0.0.1:1; logout; \
    token create --valid 1d; token ls; token list; token revoke $token; audit; \
    backup backup.tar; restart egressd; show nothing; no-such-command; down; ls --user admin";

/// Values that only their meaning lists.
const CHOICES: [(&str, &str); 8] = [
    ("preview.access", "auto public private"),
    ("preview.public_scheme", "http https"),
    ("sandbox.provider", "docker local"),
    ("sandbox.image_source", "auto registry host"),
    ("log.format", "auto text json journald"),
    ("log.level", "error warn info debug trace"),
    ("ai.provider", "openai anthropic gemini openai-compatible"),
    ("ai.tool_protocol", "auto native text"),
];

impl Interface {
    pub fn observe() -> Self {
        let (model, registry) = (recipe::model(), Registry::start());
        registry.publish(&Package::new("paint", "1.2.0"));
        model.script([
            Step::call("list_files", json!({})),
            Step::call("write_file", json!({"path": "c.txt", "content": "c"})),
            Step::say("Done."),
            Step::fault(Fault::Unauthorized),
            Step::hang(),
            Step::hang(),
        ]);
        let git = GitServer::start();
        let repository = git.repository("public/home");
        repository.commit("Begin", &[("a.txt", "theirs")]);
        let redstone = recipe::home_for(&model).registry(&registry).trusting(&git.api).started();
        let api = Api::admin(&redstone);
        let grpc_status = |code: &Code| (code.as_str().to_owned(), format!("{:?}", code.grpc()));
        let mut interface = Self {
            schema: schema(&redstone),
            openapi: api.get("/openapi.json").ok(),
            help: help(&redstone, &[]),
            outputs: BTreeMap::new(),
            codes: Code::ALL.iter().map(grpc_status).collect(),
            refusals: refusals(&api),
            tools: tools(&redstone, &api),
            settings: settings(&redstone),
        };
        let health = http::get(&format!("{}/api/health", api.origin));
        interface.outputs.insert("GET /api/health".into(), (0, health.ok()));
        interface.outputs.extend(outputs(&redstone, repository.url));
        interface
    }
}

fn schema(redstone: &Redstone) -> FileDescriptorSet {
    let socket = format!("unix://{}/run/api.sock", redstone.home.display());
    let mut grpcurl = redstone.program("grpcurl");
    Run::of(grpcurl.args(["-plaintext", "-protoset-out", "schema", &socket, "describe"]))
        .succeeded();
    FileDescriptorSet::decode(&fs::read(redstone.scratch("schema")).unwrap()[..]).unwrap()
}

fn help(redstone: &Redstone, words: &[&str]) -> BTreeMap<String, String> {
    let page = Run::of(redstone.command().args(words).arg("-h")).succeeded().stdout;
    let listed = page.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let below = names.filter(|name| *name != "help");
    let mut pages: BTreeMap<_, _> =
        below.flat_map(|name| help(redstone, &[words, &[name]].concat())).collect();
    pages.insert([&["redstone"], words].concat().join(" "), page);
    pages
}

fn outputs(redstone: &Redstone, repository: String) -> BTreeMap<String, (i32, Value)> {
    let app = redstone.scratch("app");
    host::write_files(&app, &[("package.json", r#"{"scripts": {"build": "true"}}"#)]);
    fs::write(app.join("logo.bin"), [0xff]).unwrap();
    let (mut outputs, mut ids) = (BTreeMap::new(), BTreeMap::from([("repository", repository)]));
    let mut run = |line: &'static str, home: &str| {
        let words =
            line.split(' ').map(|word| word.strip_prefix('$').map_or(word, |made| &ids[made]));
        let mut command = redstone.command();
        command.env("REDSTONE_HOME", redstone.scratch(home)).arg("--json").args(words);
        let run = Running::with_input(&mut command, b"text").finish();
        let printed = run.json();
        if let Some(id) = printed.get(0).unwrap_or(&printed)["id"].as_str() {
            ids.insert(line.split(' ').next().unwrap(), id.to_owned());
        }
        outputs.insert(format!("redstone {line}"), (run.status, printed));
    };
    SCRIPT.split("; ").for_each(|line| run(line, "home"));
    run("restore-backup backup.tar", "another-home");
    outputs
}

fn refusals(api: &Api) -> BTreeMap<String, String> {
    let site = api.new_site("refusing");
    let file = |path: &str| format!("{site}/files/{path}");
    api.send("PUT", &file(".env"), "A=1").ok();
    api.send("PUT", &file("a.txt"), "one one").ok();
    let stale = api.with("if-match", api.get(&file("index.html")).header("etag").unwrap());
    let requests = [
        ("a stranger", api.without("authorization").get("/projects")),
        ("a foreign origin", api.with("origin", "http://other.example").get("/projects")),
        ("an unknown project", api.get("/projects/nothing")),
        ("an unknown field", api.post("/projects", json!({"colour": "red"}))),
        ("a wrong method", api.send("PUT", "/projects", "")),
        ("a name that is taken", api.post("/projects", json!({"name": "refusing"}))),
        ("a secret file", api.get(&file(".env"))),
        ("a bad path", api.send("PUT", &file("aux.js"), "")),
        ("a stale write", stale.send("PUT", &file("a.txt"), "")),
        ("a damaged archive", api.send("POST", "/projects/import?name=damaged", "no archive")),
        ("a long body", api.send("POST", "/session", " ".repeat(20_000))),
    ];
    let mut refusals = BTreeMap::from_iter(requests.map(|(request, refusal)| {
        let code = refusal.json()["error"]["code"].take();
        (request.to_owned(), format!("{} {}", refusal.status, text(&code)))
    }));
    let edit = |old, new| ("edit_file", json!({"path": "a.txt", "old": old, "new": new}));
    let calls = [
        ("an unknown tool", ("no_such_tool", json!({}))),
        ("a call without its arguments", ("read_file", json!({}))),
        ("an edit that matches nothing", edit("two", "three")),
        ("an edit that matches twice", edit("one", "two")),
        ("an edit that changes nothing", edit("one one", "one one")),
    ];
    for (call, (tool, arguments)) in calls {
        let arguments = json!({"arguments": arguments.to_string()});
        let result = api.post(&format!("{site}/tools/{tool}"), arguments).ok();
        let content: Value = serde_json::from_str(text(&result["content"])).unwrap();
        refusals.insert(call.to_owned(), text(&content["error"]["code"]).to_owned());
    }
    refusals
}

fn tools(redstone: &Redstone, api: &Api) -> BTreeMap<String, Value> {
    let mut node = redstone.program("node");
    node.arg(host::repository().join("tests/mcp/client.mjs")).arg(host::binary("redstone"));
    let mcp = Running::with_input(&mut node, b"{}\n").finish().succeeded().json();
    let mcp = mcp["tools"].as_array().unwrap().iter();
    let own = api.get("/tools").ok();
    let own = own["tools"].as_array().unwrap().iter().map(|tool| {
        let schema = serde_json::from_str(text(&tool["parameters"])).unwrap();
        (format!("tool {}", text(&tool["name"])), schema)
    });
    let mcp = mcp.map(|tool| (format!("mcp {}", text(&tool["name"])), tool["inputSchema"].clone()));
    own.chain(mcp).collect()
}

fn settings(redstone: &Redstone) -> BTreeMap<String, Setting> {
    let defaults = serde_json::to_value(Config::default()).unwrap();
    let describe = |setting: &redstone_common::config::Setting| {
        let listed = CHOICES.iter().filter(|(name, _)| *name == setting.name());
        let choices = listed.flat_map(|(_, choices)| choices.split(' ')).filter(|choice| {
            let mut check = redstone.command();
            Run::of(check.env(setting.variable(), choice).args(["config", "check"])).status == 0
        });
        let default = defaults[setting.section][setting.key].clone();
        (setting.name(), Setting { default, range: setting.range, choices: choices.collect() })
    };
    all_settings().map(describe).collect()
}
