//! The baseline: what a careful person would do with `docker run`, on Redstone's image and limits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use redstone_tests::{Engine, Redstone, Registry, Run, Value, host, http, starter};
use tempfile::TempDir;

/// The host's network lets it reach loopback, and spares it the proxies that Redstone pays for.
const HARDENED: &str = "run --network=host --user=60900:60900 --read-only --cap-drop=ALL \
    --security-opt=no-new-privileges --pids-limit=256 --cpus=2 --memory=2g --memory-swap=2g \
    --tmpfs=/tmp:exec --workdir=/work --env=HOME=/tmp --env=CI=true --env=NO_COLOR=1 \
    --env=npm_config_audit=false --env=npm_config_fund=false --env=npm_config_update_notifier=false \
    --env=NODE_EXTRA_CA_CERTS=/ca.pem --add-host=registry.test:127.0.0.1";

/// A starter, and a registry that has its packages.
pub struct Starter {
    pub name: &'static str,
    pub registry: Registry,
    /// With that registry's addresses.
    pub lockfile: Value,
}

impl Starter {
    pub fn named(name: &'static str) -> Self {
        let (registry, lockfile) = starter::registry(name);
        Self { name, registry, lockfile }
    }

    /// With the warm pool, which the harness otherwise turns off.
    pub fn redstone(&self) -> Redstone {
        Redstone::prepare().registry(&self.registry).set("preview.warm_pool", 1)
    }

    /// A copy in a folder on disk, with `more` files.
    pub fn checkout(&self, redstone: &Redstone, more: &[(&str, &str)]) -> Checkout {
        let scratch = host::scratch();
        let folder = scratch.path().join("app");
        Run::of(host::command("cp").arg("-r").arg(starter::folder(self.name)).arg(&folder))
            .succeeded();
        std::fs::rename(folder.join("gitignore"), folder.join(".gitignore")).unwrap();
        let lockfile = self.lockfile.to_string();
        host::write_files(&folder, &[&[("package-lock.json", lockfile.as_str())], more].concat());
        Run::of(host::command("chmod").args(["-R", "a+rwX"]).arg(&folder)).succeeded();
        let options = vec![
            format!("--volume={}:/work", folder.display()),
            format!("--volume={}:/ca.pem:ro", self.registry.certificates.ca_file.display()),
            format!("--env=npm_config_registry={}", self.registry.url()),
            redstone.settings()["sandbox"]["image"].as_str().unwrap().to_owned(),
        ];
        Checkout {
            folder,
            engine: redstone.engine.clone(),
            options,
            server: None,
            _scratch: scratch,
        }
    }
}

pub struct Checkout {
    pub folder: PathBuf,
    engine: Arc<Engine>,
    options: Vec<String>,
    server: Option<String>,
    _scratch: TempDir,
}

impl Checkout {
    fn docker(&self, mode: &str, command: &[&str]) -> String {
        let options = HARDENED
            .split_whitespace()
            .chain([mode])
            .chain(self.options.iter().map(String::as_str));
        self.engine.docker(&options.chain(command.iter().copied()).collect::<Vec<_>>())
    }

    pub fn run(&self, command: &[&str]) -> String {
        self.docker("--rm", command)
    }

    /// Starts Vite, and returns its URL once it answers.
    pub fn serve(&mut self) -> String {
        let port = free_port().to_string();
        let vite =
            ["node_modules/.bin/vite", "--host", "127.0.0.1", "--strictPort", "--port", &port];
        self.server = Some(self.docker("--detach", &vite));
        let url = format!("http://localhost:{port}/");
        await_answer(&url);
        url
    }
}

/// A folder with a `server.js`, for a container to run.
pub struct Server {
    pub port: u16,
    engine: Arc<Engine>,
    image: String,
    folder: TempDir,
}

impl Server {
    pub fn new(redstone: &Redstone, files: &[(&str, &str)]) -> Self {
        let folder = host::scratch();
        host::write_files(folder.path(), files);
        Run::of(host::command("chmod").args(["-R", "a+rX"]).arg(folder.path())).succeeded();
        let image = redstone.settings()["sandbox"]["image"].as_str().unwrap().to_owned();
        Self { port: free_port(), engine: redstone.engine.clone(), image, folder }
    }

    /// Returns the container once it answers.
    pub fn start(&self) -> String {
        let volume = format!("--volume={}:/work:ro", self.folder.path().display());
        let variable = format!("--env=PORT={}", self.port);
        let rest = ["--detach", &volume, &variable, &self.image, "node", "server.js"];
        let container =
            self.engine.docker(&Vec::from_iter(HARDENED.split_whitespace().chain(rest)));
        await_answer(&format!("http://localhost:{}/", self.port));
        container
    }
}

fn await_answer(url: &str) {
    let answers = |_| {
        std::thread::sleep(Duration::from_millis(5));
        http::try_request("GET", url, &[], "").is_ok()
    };
    assert!((0..10_000).any(answers), "nothing answers at {url}");
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if let Some(server) = &self.server {
            let _ = self.engine.command().args(["rm", "--force", server]).output();
        }
    }
}
