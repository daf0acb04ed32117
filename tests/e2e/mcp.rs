//! `redstone mcp` and MCP over HTTP, driven by the official TypeScript client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use redstone_tests::{Api, Redstone, Value, host, http, json, wait_until};

const SECRET: &str = "canary-5be1d04c97af";
const MANIFEST: &str = r#"{"scripts": {"build": "node build.js", "dev": "node server.js"}}"#;
const BUILD: &str = "console.log(btoa(require('fs').readFileSync('.env', 'utf8').trim()));";
const SERVER: &str = "const read = (name) => require('fs').readFileSync(name, 'utf8');
    console.log('settings:', read('.env'));
    require('http').createServer((_, to) => to.end(read('index.html'))).listen(process.env.PORT);";

pub struct Client {
    driver: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn connect(redstone: &Redstone, token: &Value) -> Self {
        Self::with_token(redstone, token, host::binary("redstone").to_str().unwrap())
    }

    fn with_token(redstone: &Redstone, token: &Value, server: &str) -> Self {
        let mut node = redstone.program("node");
        node.env("REDSTONE_TOKEN", token["token"].as_str().unwrap());
        Self::of(node, server)
    }

    /// `server` is a URL, or the `redstone` program.
    pub fn of(mut node: Command, server: &str) -> Self {
        node.arg(host::repository().join("tests/mcp/client.mjs")).arg(server);
        let mut driver = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(driver.stdout.take().unwrap());
        Self { driver, replies }
    }

    fn send(&mut self, request: Value) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut reply = String::new();
        self.replies.read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).unwrap()
    }

    /// The text of a tool's result in the project `shop`, which is an error or not as `fails` says.
    #[track_caller]
    fn call(&mut self, name: &str, mut arguments: Value, fails: bool) -> String {
        arguments.as_object_mut().unwrap().entry("project").or_insert("shop".into());
        let result = self.send(json!({"name": name, "arguments": arguments}));
        assert_eq!(result["isError"], fails, "{name}: {result}");
        assert!(!result.to_string().contains(SECRET), "{name}: {result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn ok(&mut self, name: &str, arguments: Value) -> String {
        self.call(name, arguments, false)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.driver.stdin.take();
        self.driver.wait().ok();
    }
}

#[test]
fn the_official_client_creates_edits_builds_and_previews_a_project_and_sees_no_secret() {
    let redstone = Redstone::start();
    let admins = redstone.import("admins", &[("index.html", "private")])["id"].take();
    let bob = redstone.ok(&["user", "add", "bob"]);
    let mut mcp = Client::connect(&redstone, &bob);
    let tools = mcp.send(json!({}))["tools"].take();
    let edit = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "edit_file").unwrap();
    assert_eq!(edit["inputSchema"]["required"], json!(["project", "path", "old", "new"]));

    let made = mcp.ok("create_project", json!({"name": "shop", "starter": "static"}));
    let id = serde_json::from_str::<Value>(&made).unwrap()["id"].as_str().unwrap().to_owned();
    redstone.put(&id, ".env", format!("TOKEN={SECRET}"));
    for (path, content) in [("package.json", MANIFEST), ("build.js", BUILD), ("server.js", SERVER)]
    {
        mcp.ok("create_file", json!({"path": path, "content": content}));
    }
    mcp.ok("snapshot", json!({"name": "wired"}));
    mcp.ok(
        "edit_file",
        json!({"path": "index.html", "old": "Your app starts here", "new": "A shop"}),
    );
    mcp.ok("write_file", json!({"path": "notes.md", "content": "open on Monday"}));

    let built = mcp.ok("run_build", json!({}));
    let real = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("TOKEN={SECRET}"));
    assert!(
        built.contains("build: passed") && built.contains("VE9LRU49") && !built.contains(&real),
        "{built}"
    );
    let preview: Value = serde_json::from_str(&mcp.ok("preview", json!({}))).unwrap();
    assert!(http::get(preview["url"].as_str().unwrap()).text().contains("A shop"));
    assert!(mcp.ok("logs", json!({})).contains("settings: TOKEN="));

    assert!(mcp.call("read_file", json!({"path": ".env"}), true).contains("SECRET_FILE"));
    assert!(mcp.call("read_file", json!({"path": "../x"}), true).contains("INVALID_PATH"));
    assert!(
        mcp.call("edit_file", json!({"path": "notes.md", "old": "x", "new": "y"}), true)
            .contains("EDIT_NO_MATCH")
    );
    assert!(mcp.call("list_files", json!({"project": admins}), true).contains("NOT_FOUND"));
    assert!(!mcp.ok("list_projects", json!({})).contains("admins"));
    assert!(mcp.send(json!({"name": "run_shell"}))["thrown"].to_string().contains("no tool"));

    mcp.ok("undo", json!({}));
    assert!(redstone.cat(&id, "index.html").contains("Your app starts here"));
    let files = mcp.ok("list_files", json!({}));
    assert!(files.contains("server.js") && !files.contains("notes.md"), "{files}");
    assert!(mcp.ok("history", json!({})).contains("wired"));

    mcp.ok("stop_preview", json!({}));
    mcp.ok(
        "edit_file",
        json!({"path": "server.js", "old": "require('http')", "new": "require('nothing')"}),
    );
    assert!(mcp.call("preview", json!({}), true).contains("Cannot find module"));
    mcp.ok("restore", json!({"snapshot": "wired"}));
    assert_eq!(redstone.cat(&id, "server.js"), SERVER);

    let replace = || json!({"path": "build.js", "content": "replaced"});
    mcp.ok("read_file", json!({"path": "build.js"}));
    redstone.put(&id, "build.js", "saved by hand");
    assert!(mcp.call("write_file", replace(), true).contains("CONFLICT"));
    // Another session has read nothing, though it has the same token.
    Client::connect(&redstone, &bob).ok("write_file", replace());
}

#[test]
fn over_http_the_same_tools_obey_roles_scopes_and_revocation() {
    let redstone = Redstone::start();
    let waits = r#"{"scripts": {"build": "node -e 'setInterval(() => {}, 1000)'"}}"#;
    redstone.import("shop", &[("notes.md", "first"), ("package.json", waits)]);
    redstone.import("other", &[("index.html", "")]);
    redstone.put("shop", ".env", format!("TOKEN={SECRET}"));
    let url = format!("{}/mcp", redstone.api_url());
    let over_http = |token: &Value| Client::with_token(&redstone, token, &url);
    let (owner, bob) = (redstone.ok(&["token", "create"]), redstone.ok(&["user", "add", "bob"]));
    let mut mcp = over_http(&owner);
    assert_eq!(mcp.send(json!({})), Client::connect(&redstone, &owner).send(json!({})));

    let (notes, replace) =
        (|| json!({"path": "notes.md"}), |text| json!({"path": "notes.md", "content": text}));
    assert!(mcp.call("read_file", json!({"path": ".env"}), true).contains("SECRET_FILE"));
    mcp.ok("write_file", replace("second"));
    mcp.ok("write_file", replace("third"));
    mcp.ok("undo", json!({}));
    assert!(mcp.ok("read_file", notes()).contains("first"));
    redstone.put("shop", "notes.md", "saved by hand");
    assert!(mcp.call("write_file", replace("unseen"), true).contains("CONFLICT"));

    let mut member = over_http(&bob);
    assert!(member.call("read_file", notes(), true).contains("NOT_FOUND"));
    redstone.ok(&["member", "add", "shop", "bob", "--role", "viewer"]);
    member.ok("read_file", notes());
    assert!(member.call("write_file", replace("by bob"), true).contains("PERMISSION_DENIED"));
    redstone.ok(&["member", "add", "shop", "bob", "--role", "editor"]);
    member.ok("write_file", replace("by bob"));
    redstone.ok(&[
        "token",
        "revoke",
        redstone.ok(&["token", "ls", "--user", "bob"])[0]["id"].as_str().unwrap(),
    ]);
    assert!(member.send(json!({}))["thrown"].to_string().contains("UNAUTHENTICATED"));

    let mut limited =
        over_http(&redstone.ok(&["token", "create", "--project", "shop", "--read-only"]));
    assert!(limited.ok("read_file", notes()).contains("by bob"));
    assert!(limited.call("write_file", replace("no"), true).contains("PERMISSION_DENIED"));
    limited.call("list_files", json!({"project": "other"}), true);
    limited.call("create_project", json!({"name": "more"}), true);

    let (admin, nobody) = (Api::admin(&redstone), Api::anonymous(&redstone));
    let post = |api: &Api, message: Value| {
        let mut headers = Vec::from_iter(api.headers.iter().map(|(name, value)| (*name, &**value)));
        headers.push(("accept", "application/json, text/event-stream"));
        headers.extend([("content-type", "application/json"), ("mcp-session-id", "one")]);
        http::request("POST", &url, &headers, message.to_string())
    };
    let link = redstone.ok(&["user", "reset"])["invite_url"].take();
    let code = link.as_str().unwrap().split_once('=').unwrap().1;
    let setup = json!({"code": code, "password": "a long enough password"});
    let session = nobody.with_session(&nobody.post("/setup", setup));
    let ping = || json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(post(&admin, ping()).events()[0]["id"], 1);
    post(&session, ping()).refused(401, "UNAUTHENTICATED");
    post(&admin.with("origin", "https://other.example"), ping()).refused(403, "PERMISSION_DENIED");
    post(&admin.with("host", "other.example"), ping()).refused(403, "PERMISSION_DENIED");
    post(&admin, json!([ping()])).refused(400, "INVALID_ARGUMENT");

    std::thread::scope(|scope| {
        let build = json!({"name": "run_build", "arguments": {"project": "shop"}});
        let call = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": build});
        let building = scope.spawn(|| post(&admin, call));
        wait_until("the build's sandbox", || !redstone.containers().is_empty());
        let (method, params) = ("notifications/cancelled", json!({"requestId": 7}));
        let cancel = json!({"jsonrpc": "2.0", "method": method, "params": params});
        assert_eq!(post(&admin, cancel).status, 202);
        assert!(building.join().unwrap().events().is_empty());
        wait_until("the sandbox to end", || redstone.containers().is_empty());
    });
}
