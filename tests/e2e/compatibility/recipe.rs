//! Fills a home with one of everything that Redstone stores, and records what it says about it.
//!
//! A new kind of stored thing belongs here, so that the next release's fixture has one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use redstone_common::home::{DATA, DATABASE, VOLUMES};
use redstone_model_server::{Fault, ModelServer, Protocol, Step};
use redstone_tests::git_server::GitServer;
use redstone_tests::name_server::NameServer;
use redstone_tests::{Api, Package, Redstone, Run, Running, Value, host, http, json};

use super::{apps, outside, team};

pub const PASSWORD: &str = "a password for the fixture";
/// In an ordinary file, where only its pattern gives it away.
pub const CREDENTIAL: &str = "x9Kq2mV7pL4zR8tW";
const MODEL_KEY: &str = "a-key-for-the-scripted-model";

const SECRET_FILES: [(&str, &str); 6] = [
    (".env", "# Payments\nPAYMENT_KEY=\"canary-env-4d1f\"\nDEBUG=true\n"),
    ("api/.env.local", "QUEUE_URL=canary-nested-77b0\r\n"),
    ("credentials.json", "{\"token\": \"canary-json-0c2e\"}"),
    (".ssh/config", "Host canary-ssh-91aa\n"),
    ("src/pages/Secrets.tsx", "export default () => 'canary-page-5e63';\n"),
    ("secrets.html", "<p>canary-html-b8d4</p>\n"),
];

/// Settings that name this machine. A fixture leaves them out, and its test supplies its own.
const LOCAL_SECTIONS: [&str; 5] = ["sandbox", "registry", "egress", "connections", "ai"];

/// A model that insists on getting the reasoning of its earlier replies back, signed as it was.
pub fn model() -> ModelServer {
    ModelServer::start(Protocol::Anthropic, MODEL_KEY)
}

pub fn home_for(model: &ModelServer) -> Redstone {
    NameServer::start()
        .asked_by(Redstone::prepare())
        .set("ai.provider", model.provider())
        .set("ai.model", "scripted")
        .set("ai.base_url", model.base_url())
        .set("ai.api_key", MODEL_KEY)
}

/// What a command says, without what is not stored: sentences that a release may reword, whether a
/// preview is awake, and whether this machine's settings allow a host.
pub fn answer(redstone: &Redstone, command: &str) -> Value {
    let mut answer = redstone.cli(&Vec::from_iter(command.split(' '))).json();
    let not_stored: &[&str] = match command.split(' ').next() {
        Some("show" | "ls") => &["warnings", "preview"],
        Some("connect") => &["allowed"],
        Some("cat") if answer.get("error").is_some() => {
            return json!({"error": {"code": answer["error"]["code"]}});
        }
        _ => &[],
    };
    let items = match &mut answer {
        Value::Array(items) => items.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        item.retain(|name, _| !not_stored.contains(&name.as_str()));
    }
    answer
}

/// Writes `home.tar.gz`, `backup.tar.gz` and `answers.json` into `folder`.
pub fn record(folder: &Path) {
    let (model, git) = (model(), GitServer::start());
    let redstone = home_for(&model).set("preview.access", "private").set("quota.previews", 3);
    let mut redstone = redstone.set("data.size_mb", 128).trusting(&git.api).started();
    let mut answers = json!({"credentials": add_people(&redstone)});
    let anonymous = Api::anonymous(&redstone);
    let as_user = |name: &str| anonymous.with_token(&answers["credentials"][name]);
    let (admin, ada) = (as_user("admin"), as_user("ada"));

    add_shop(&redstone, &admin, &model);
    let conversation = model.last_transcript();
    let notes = add_notes(&redstone, &ada, &model);
    let bobs = as_user("bob").new_site("shop").replace("/projects/", "");
    redstone.ok(&["user", "set", "bob", "--disabled", "true"]);
    answers["team"] = team::add(&redstone, &model);
    model.assert_finished();
    answers["apps"] = apps::add(&redstone);
    let about_outside = outside::add(&redstone, &git);

    let share = || redstone.ok(&["share", "create", "shop", "--valid", "7d"]);
    let (live, revoked) = (share(), share());
    redstone.ok(&["share", "revoke", "shop", text(&revoked["id"])]);
    let path_of = |share: &Value| text(&share["url"]).replace(&anonymous.origin, "");
    answers["credentials"]["share"] = path_of(&live).into();
    answers["credentials"]["revoked_share"] = path_of(&revoked).into();
    let origin = redstone.ok(&["preview", "shop"])["origin"].take();
    answers["preview"] = text(&origin).rsplit_once(':').unwrap().0.into();
    answers["secret_files"] = Value::from_iter(SECRET_FILES);
    answers["conversation"] = json!({"user": conversation.user, "results": conversation.results});

    outlast_the_calendar(&redstone);
    for task in ids(&redstone.ok(&["tasks", "shop"])) {
        answers["events"][&task] = admin.get(&format!("/tasks/{task}/events")).events().into();
    }
    let about_others = about_outside.into_iter().chain(team::COMMANDS.map(String::from));
    for command in questions(&redstone, &["shop", &notes, &bobs]).into_iter().chain(about_others) {
        answers["commands"][&command] = answer(&redstone, &command);
    }
    answers["audit"] = redstone.ok(&["audit", "-n", "1000"]);

    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("answers.json"), format!("{answers:#}\n")).unwrap();
    // The backup holds a preview that is running, and the home one that the service has stopped.
    redstone.ok(&["backup", "backup.tar"]);
    let cluster = redstone.script_app(apps::WITH_POSTGRES).volume();
    redstone.stop();
    pack(&redstone, folder, &cluster);
}

/// Returns every secret that was handed out.
fn add_people(redstone: &Redstone) -> Value {
    let anonymous = Api::anonymous(redstone);
    let code_in = |made: Value| text(&made["invite_url"]).split_once('=').unwrap().1.to_owned();
    let setup = json!({"code": code_in(redstone.ok(&["user", "reset"])), "password": PASSWORD});
    anonymous.post("/setup", setup).ok();
    let mut credentials = json!({
        "admin": {"token": redstone.ok(&["token", "create", "--name", "scripts"])["token"]},
        "invitation": code_in(redstone.ok(&["user", "add", "cy", "--admin", "--no-token"])),
    });
    for name in ["ada", "bob"] {
        let mut add = redstone.command();
        add.args(["--json", "user", "add", name, "--password-stdin"]);
        let added = Running::with_input(&mut add, PASSWORD.as_bytes()).finish().succeeded().json();
        let signed_in = anonymous.sign_in(name, PASSWORD);
        let cookie = signed_in.header("set-cookie").unwrap().split(';').next();
        credentials[name] = json!({"token": added["token"], "cookie": cookie});
    }
    redstone.ok(&["user", "set", "ada", "--projects", "2", "--storage-mb", "64"]);
    let token = || redstone.ok(&["token", "create", "--user", "ada", "--valid", "30d"]);
    let (expiring, revoked) = (token(), token());
    redstone.ok(&["token", "revoke", text(&revoked["id"])]);
    credentials["expiring"] = json!({"token": expiring["token"]});
    credentials["revoked"] = json!({"token": revoked["token"]});
    credentials
}

/// The admin's project: a server that shows its secret files, with each kind of snapshot and task.
fn add_shop(redstone: &Redstone, admin: &Api, model: &ModelServer) {
    let paths = json!(SECRET_FILES.map(|(path, _)| path));
    let server = format!(
        "const read = (path) => [path, require('fs').readFileSync(path, 'utf8')];\n\
         const page = () => JSON.stringify(Object.fromEntries({paths}.map(read)));\n\
         require('http').createServer((_, to) => to.end(page())).listen(process.env.PORT);\n"
    );
    let config = format!("exports.apiKey = '{CREDENTIAL}';\nexports.colour = 'red';\n");
    let files = [
        ("package.json", r#"{"scripts": {"dev": "node server.js", "build": "node config.js"}}"#),
        ("server.js", &server),
        ("config.js", &config),
        (".env.example", "PAYMENT_KEY=\n"),
        ("bin/seed.sh", "#!/bin/sh\n"),
        ("pages/[id]/é.md", "one\r\ntwo\r\n"),
    ];
    let source = redstone.scratch("shop");
    host::write_files(&source, &[&files[..], &SECRET_FILES].concat());
    fs::set_permissions(source.join("bin/seed.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    redstone.ok(&["import", "shop"]);
    for page in ["src/pages/Secrets.tsx", "secrets.html"] {
        redstone.ok(&["secret-file", "on", "shop", page]);
    }
    redstone.ok(&["snapshot", "shop", "imported"]);

    redstone.put("shop", "logo.bin", [0, 0xff, 0xfe, 1]);
    redstone.ok(&["snapshot", "shop"]);
    let arguments = json!({"path": "draft.md", "content": "only in the history\n"}).to_string();
    let call = json!({"arguments": arguments, "undo_point": true});
    admin.post("/projects/shop/tools/write_file", call).ok();
    redstone.ok(&["undo", "shop"]);
    redstone.ok(&["restore", "shop", "imported"]);
    redstone.put("shop", "logo.bin", [0, 0xff, 0xfe, 2]);

    let edit =
        |old, new| Step::call("edit_file", json!({"path": "config.js", "old": old, "new": new}));
    let read = |path| json!({"path": path});
    model.script([
        Step::call("read_file", read("config.js")).and_call("read_file", read(".env")),
        edit("'red'", "'green'"),
        Step::say("The shop is green."),
    ]);
    redstone.ok(&["ask", "shop", "make the shop green"]);
    model.script([edit("'green'", "'blue'"), Step::fault(Fault::Unauthorized)]);
    redstone.cli(&["ask", "shop", "now make it blue"]).failed_with("AI_AUTH_FAILED");
}

/// A member's project, with installed packages that come from no registry. Returns its id.
fn add_notes(redstone: &Redstone, ada: &Api, model: &ModelServer) -> String {
    let id = ada.new_site("notes").replace("/projects/", "");
    let manifest = json!({
        "scripts": {"build": "node build.js"},
        "dependencies": {"paint": "file:vendor/paint-1.2.0.tgz"},
    });
    let build = "console.log(require('paint'), require('fs').readFileSync('.env', 'utf8'));\n";
    redstone.put(&id, "package.json", manifest.to_string());
    redstone.put(&id, "vendor/paint-1.2.0.tgz", Package::new("paint", "1.2.0").tarball());
    redstone.put(&id, "build.js", build);
    redstone.put(&id, ".env", "OWNER=canary-ada-3f19");
    redstone.ok(&["run", &id, "install"]);
    model.script([Step::say("It keeps notes.")]);
    let task = ada.post("/projects/notes/tasks", json!({"prompt": "what is this?"})).ok();
    ada.get(&format!("/tasks/{}/events", text(&task["id"]))).events();
    id
}

/// No release makes a session that lasts for ever, or keeps its audit log as long as a fixture lives.
fn outlast_the_calendar(redstone: &Redstone) {
    const CENTURY_MS: i64 = 36_525 * 24 * 60 * 60 * 1000;
    let database = rusqlite::Connection::open(redstone.home.join(DATABASE)).unwrap();
    for (table, time) in [("credentials", "expires_at"), ("audit", "at")] {
        database
            .execute(&format!("UPDATE {table} SET {time} = {time} + ?1"), [CENTURY_MS])
            .unwrap();
    }
}

/// The commands that between them read all that is stored, and change none of it.
fn questions(redstone: &Redstone, projects: &[&str]) -> Vec<String> {
    let mut commands = vec!["user ls".to_owned()];
    for user in ["admin", "ada", "bob", "cy"] {
        commands.extend(["ls", "token ls"].map(|list| format!("{list} --user {user}")));
    }
    for project in projects {
        let lists = ["show", "files", "history", "versions", "tasks", "share ls"];
        commands.extend(lists.map(|list| format!("{list} {project}")));
        commands.push(format!("search {project} canary"));
        let files = redstone.ok(&["files", project]);
        let paths = files.as_array().unwrap().iter().map(|file| text(&file["path"]));
        commands.extend(paths.map(|path| format!("cat {project} {path}")));
        for (list, read) in [("history", "diff"), ("tasks", "task")] {
            let listed = ids(&redstone.ok(&[list, project]));
            commands.extend(listed.iter().map(|id| format!("{read} {project} {id}")));
        }
    }
    commands
}

fn pack(redstone: &Redstone, folder: &Path, without_volume: &str) {
    let mut settings = redstone.settings();
    let registry = text(&settings["registry"]["url"]).split('/').nth(2).unwrap().to_owned();
    settings.as_object_mut().unwrap().retain(|section, _| !LOCAL_SECTIONS.contains(&&**section));
    fs::write(redstone.config_file(), toml::to_string(&settings).unwrap()).unwrap();
    // The rest of a home is made at each start, or by set-up. `instance` would label the
    // containers of every test that opens the fixture alike.
    let mut tar = redstone.program("tar");
    tar.args(["--numeric-owner", "--sparse", "-cf", "home.tar", "-C"]).arg(&redstone.home);
    tar.arg(format!("--exclude={VOLUMES}/{without_volume}"));
    Run::of(tar.args([DATA, VOLUMES, "redstone.toml"])).succeeded();
    for name in ["home.tar", "backup.tar"] {
        let content = fs::read(redstone.scratch(name)).unwrap();
        for local in [host::state().to_str().unwrap(), &registry] {
            assert!(!String::from_utf8_lossy(&content).contains(local), "{name} holds {local}");
        }
        Run::of(redstone.program("gzip").args(["-9n", name])).succeeded();
        let packed = format!("{name}.gz");
        fs::write(folder.join(&packed), fs::read(redstone.scratch(&packed)).unwrap()).unwrap();
    }
}

/// What a browser sends to a private preview after it has opened this link.
pub fn cookies_from(entrance: &str) -> String {
    let entered = http::get(entrance);
    let cookies = entered.headers.get_all("set-cookie").iter();
    let cookies = cookies.map(|cookie| cookie.to_str().unwrap().split(';').next().unwrap());
    Vec::from_iter(cookies).join("; ")
}

fn ids(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| text(&item["id"]).to_owned()).collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
