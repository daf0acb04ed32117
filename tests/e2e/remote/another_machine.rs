//! A machine that has only the `redstone` program and a token, on a network of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::namespace::Namespace;
use redstone_tests::{Redstone, Run, host, http, json};
use tempfile::TempDir;

use super::token_of;
use crate::mcp::Client;
use crate::tasks::{KEY, with_model, write};

/// It can open neither the home nor the engine's socket.
const USER: u32 = 60951;
const APP: &str = "export default function App() {\n  return <h1>To do</h1>;\n}\n";
/// The tutorial's lines that start, configure and stop the server.
const FOR_THE_SERVER: [&str; 4] = ["make run", "export PATH", "redstone reload", "redstone down"];

struct Laptop {
    network: Namespace,
    folder: TempDir,
}

impl Laptop {
    fn new() -> Self {
        let folder = host::scratch();
        fs::create_dir(folder.path().join("bin")).unwrap();
        fs::copy(host::binary("redstone"), folder.path().join("bin/redstone")).unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        std::os::unix::fs::chown(&folder, Some(USER), Some(USER)).unwrap();
        Self { network: Namespace::make(), folder }
    }

    /// A program that the user runs, with none of this machine's environment.
    fn command(&self) -> Command {
        let (mut command, home) = (self.network.command("setpriv"), self.folder.path().display());
        command.args([&format!("--reuid={USER}"), &format!("--regid={USER}"), "--clear-groups"]);
        command.args(["env", "-i", &format!("HOME={home}")]).current_dir(&self.folder);
        command.arg(format!("PATH={home}/bin:/usr/bin:/bin"));
        command
    }

    fn try_shell(&self, script: &str) -> Run {
        Run::of(self.command().args(["bash", "-eo", "pipefail", "-c", script]))
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.try_shell(script).succeeded().stdout
    }
}

fn shell_blocks(page: &str) -> Vec<String> {
    let page = fs::read_to_string(host::repository().join(page)).unwrap();
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.map(String::from).collect()
}

#[test]
fn the_tutorial_grpcurl_and_the_mcp_client_work_from_another_network() {
    let laptop = Laptop::new();
    let [server, client] = laptop.network.link();
    let redstone = Redstone::prepare().set("api.listen", server.to_string());
    let self_signed = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redstone \
         -addext subjectAltName=IP:{server} -keyout home/key.pem -out home/cert.pem
         install -m 644 home/cert.pem {}/ca.pem",
        laptop.folder.path().display()
    );
    Run::of(redstone.program("sh").args(["-ec", &self_signed])).succeeded();
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = redstone.set("api.cert_file", "cert.pem").set("api.key_file", "key.pem");
    let redstone = with_model(redstone, &model);
    let (url, bob) = (redstone.api_url(), redstone.ok(&["user", "add", "bob"]));
    let token = token_of(&bob);

    laptop.try_shell("redstone --json ls").failed_with("UNAVAILABLE");
    let login = format!("echo {token} | redstone --json login {url}");
    assert!(laptop.try_shell(&login).failed_with("INVALID_CONFIG").contains("--ca-file"));
    laptop.shell(&format!("{login} --ca-file ca.pem"));

    model.script([
        Step::call("list_files", json!({})),
        Step::say("What should be on the list?"),
        Step::call("read_file", json!({"path": "src/App.tsx"})),
        write("src/App.tsx", APP),
        Step::say("It has a heading."),
    ]);
    let tutorial = shell_blocks("docs/tutorial.md").concat();
    let is_for_the_laptop = |line: &&str| !FOR_THE_SERVER.iter().any(|it| line.starts_with(it));
    let commands = Vec::from_iter(tutorial.lines().filter(is_for_the_laptop));
    let printed = laptop.shell(&commands.join("\n"));
    model.assert_finished();
    for expected in ["is ready", "build passed", "+  return <h1>To do</h1>;", "first-version"] {
        assert!(printed.contains(expected), "no {expected:?} in:\n{printed}");
    }
    let published = laptop.try_shell("redstone --json app todo").succeeded().json();
    assert_eq!(http::get(published["url"].as_str().unwrap()).status, 200);

    // The exports are whole, and a folder goes up in many windows' worth of bytes and comes back.
    laptop.shell(
        "redstone import todo.zip --name source; redstone cat source src/App.tsx
         redstone import todo-site.zip --name built; redstone cat built index.html
         mkdir -p site/pictures; echo '<h1>A folder</h1>' > site/index.html
         head -c 5000000 /dev/urandom > site/pictures/noise.png
         redstone import site; redstone cat site pictures/noise.png | cmp - site/pictures/noise.png",
    );
    assert!(!laptop.folder.path().join(".local").exists(), "a home was made");
    let audit = redstone.ok(&["audit"]).to_string();
    assert!(audit.contains(&format!("from {client}")), "{audit}");

    let ca_file = laptop.folder.path().join("ca.pem");
    let example = shell_blocks("docs/remote.md").into_iter().find(|it| it.contains("grpcurl"));
    let example = example.unwrap().replace("redstone.example.com:443", &url["https://".len()..]);
    let mut grpcurl = laptop.network.command("bash");
    grpcurl.args(["-ec", &example]).env("REDSTONE_TOKEN", token).env("SSL_CERT_FILE", &ca_file);
    let printed = Run::of(&mut grpcurl).succeeded().stdout;
    assert!(printed.contains("redstone.v1.Tasks") && printed.contains(r#""name": "todo""#));

    let mut node = laptop.network.command("node");
    node.env("NODE_EXTRA_CA_CERTS", &ca_file).env("REDSTONE_TOKEN", token);
    let over_http = Client::of(node, &format!("{url}/mcp"));
    let mut node = laptop.network.command("node");
    node.env("HOME", laptop.folder.path()).env_remove("XDG_CONFIG_HOME").env("REDSTONE_URL", &url);
    let by_the_program =
        Client::of(node, laptop.folder.path().join("bin/redstone").to_str().unwrap());
    for (mut mcp, path) in [(over_http, "http.md"), (by_the_program, "program.md")] {
        mcp.ok("create_file", json!({"project": "site", "path": path, "content": "by MCP"}));
        assert_eq!(laptop.shell(&format!("redstone cat site {path}")), "by MCP");
    }
}

#[test]
fn a_token_crosses_a_network_in_the_clear_only_if_its_user_says_so() {
    let laptop = Laptop::new();
    let [server, _] = laptop.network.link();
    let redstone = Redstone::prepare().set("api.listen", server.to_string()).started();
    let (url, made) = (redstone.api_url(), redstone.ok(&["token", "create"]));
    let once = format!("REDSTONE_URL={url} REDSTONE_TOKEN={} redstone --json ls", token_of(&made));
    let login = format!("echo {} | redstone --json login {url}", token_of(&made));
    for refused in [&once, &login, &format!("REDSTONE_ALLOW_HTTP=0 {once}")] {
        assert!(laptop.try_shell(refused).failed_with("INVALID_ARGUMENT").contains("--allow-http"));
    }
    assert_eq!(redstone.ok(&["token", "ls"])[0]["last_used_at"], "");
    laptop.shell(&format!("REDSTONE_ALLOW_HTTP=1 {once}; {login} --allow-http; redstone ls"));
    assert_ne!(redstone.ok(&["token", "ls"])[0]["last_used_at"], "");
}
