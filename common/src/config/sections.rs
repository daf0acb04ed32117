//! Every `[section] key` of `redstone.toml`, with its default and, for a limit, its floor and ceiling.
//! `=> critical` marks a setting that decides isolation or access.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

use super::Age;

/// One setting, described for the loader and the manual.
#[derive(Clone, Debug)]
pub struct Setting {
    pub section: &'static str,
    pub key: &'static str,
    pub doc: &'static str,
    pub range: Option<(f64, f64)>,
    /// Whether it decides isolation or access, so that a near miss of its name stops a start.
    pub critical: bool,
}

impl Setting {
    pub fn name(&self) -> String {
        format!("{}.{}", self.section, self.key)
    }

    pub fn variable(&self) -> String {
        format!("REDSTONE_{}_{}", self.section, self.key).to_uppercase()
    }
}

/// A key, and the three ways to give it. It is kept out of [`Config`], whose sections go to daemons
/// that must never hold it.
pub(super) struct SecretSetting {
    pub given: Setting,
    pub file: Setting,
    /// Its name among systemd's credentials.
    pub credential: &'static str,
}

const fn unbounded(section: &'static str, key: &'static str, doc: &'static str) -> Setting {
    Setting { section, key, doc, range: None, critical: false }
}

pub(super) const API_KEY: SecretSetting = SecretSetting {
    given: unbounded("ai", "api_key", "The provider's key."),
    file: unbounded(
        "ai",
        "api_key_file",
        "A file that holds the key. Without either, the systemd credential `ai-api-key` is used.",
    ),
    credential: "ai-api-key",
};

pub(super) const CLIENT_SECRET: SecretSetting = SecretSetting {
    given: unbounded(
        "oidc",
        "client_secret",
        "The secret of `client_id`. A public client has none.",
    ),
    file: unbounded(
        "oidc",
        "client_secret_file",
        "A file that holds it. Without either, the systemd credential `oidc-client-secret` is used.",
    ),
    credential: "oidc-client-secret",
};

pub fn all_settings() -> impl Iterator<Item = &'static Setting> {
    let secrets = [&API_KEY, &CLIENT_SECRET];
    SETTINGS.iter().chain(secrets.into_iter().flat_map(|secret| [&secret.given, &secret.file]))
}

macro_rules! sections {
    ($($section:ident: $name:ident {
        $($(#[doc = $doc:literal])+ $key:ident: $type:ty = $default:expr
            $(, $min:literal..=$max:literal)? $(=> $mark:ident)?;)*
    })*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Config { $(pub $section: $name,)* }

        pub const SETTINGS: &[Setting] = &[$($(Setting {
            section: stringify!($section),
            key: stringify!($key),
            doc: concat!($($doc),+),
            range: sections!(@range $($min $max)?),
            critical: sections!(@marked $($mark)?),
        },)*)*];

        $(
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            #[serde(default)]
            pub struct $name { $($(#[doc = $doc])+ pub $key: $type,)* }

            impl Default for $name {
                fn default() -> Self {
                    Self { $($key: $default,)* }
                }
            }
        )*
    };
    (@marked) => { false };
    (@marked critical) => { true };
    (@range) => { None };
    (@range $min:literal $max:literal) => { Some(($min as f64, $max as f64)) };
}

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

sections! {
    api: Api {
        /// The address that the HTTP listener binds.
        listen: IpAddr = LOOPBACK => critical;
        /// Its port. 0 picks a free one.
        port: u16 = 8700;
        /// Where browsers find the console and the API, if not at the listener's own address:
        /// `https://redstone.example.com`. It must be on another site than `preview.domain`.
        public_url: String = String::new() => critical;
        /// A PEM file with the listener's certificate and its chain. It turns TLS on.
        cert_file: String = String::new() => critical;
        /// A PEM file with that certificate's key.
        key_file: String = String::new() => critical;
        /// Proxies whose `X-Forwarded-For` is believed on this listener. Unset, they are those of
        /// `preview.trusted_proxies`.
        trusted_proxies: Option<Vec<String>> = None => critical;
        /// How long a client may take over a request's headers or its JSON, stay idle, or stall a transfer.
        stall_s: u32 = 30, 1..=600;
        /// Open connections. One address, unless it is loopback or a trusted proxy, may have a quarter of them.
        max_connections: u32 = 1024, 16..=65536;
    }

    accounts: Accounts {
        /// How long a session lasts after signing in.
        session_hours: u32 = 336, 1..=8760;
        /// How long the audit log keeps an entry.
        audit_days: u32 = 365, 1..=3650;
    }

    oidc: Oidc {
        /// The address of an OpenID Connect provider. Setting it turns [single sign-on](single-sign-on.md) on.
        issuer: String = String::new() => critical;
        /// The provider's id for this Redstone.
        client_id: String = String::new();
        /// What the sign-in button calls the provider, such as `Okta`.
        provider_name: String = String::new();
        /// If set, only people with a verified email address at one of these domains may sign in.
        allowed_domains: Vec<String> = Vec::new() => critical;
        /// If set, only members of one of these groups, or of `admin_group`, may sign in.
        allowed_groups: Vec<String> = Vec::new() => critical;
        /// If set, each sign-in makes this group's members admins, and everyone else a member.
        admin_group: String = String::new() => critical;
        /// The claim that lists a person's groups. Dots lead into an object: `realm_access.roles`.
        groups_claim: String = "groups".into() => critical;
        /// Whether passwords still work. The first admin's always does.
        allow_passwords: bool = true => critical;
        /// Scopes to ask for besides `openid`, `email`, `profile` and, where it is needed, `groups`.
        extra_scopes: Vec<String> = Vec::new();
        /// Hosts of the provider besides the issuer's, as `name` or `name:port`. Google's and
        /// Microsoft's are known.
        extra_hosts: Vec<String> = Vec::new() => critical;
    }

    quota: Quota {
        /// Projects of one member.
        projects: u32 = 50, 1..=100000;
        /// The files and the history of all of one member's projects.
        storage_mb: u32 = 4096, 1..=4194304;
        /// One member's previews that are not stopped.
        previews: u32 = 8, 1..=1024;
    }

    preview: Preview {
        /// The address that the preview listener binds.
        listen: IpAddr = LOOPBACK => critical;
        /// Its port. 0 picks a free one.
        port: u16 = 8701;
        /// Each preview is served at a subdomain of this.
        domain: String = "localhost".into() => critical;
        /// Who may open a preview: `public` (whoever has its URL), `private` (whoever has a ticket),
        /// or `auto`, which is private unless previews are on loopback and `localhost`.
        access: String = "auto".into() => critical;
        /// A PEM file with a wildcard certificate for the domain, and its chain. It turns TLS on.
        cert_file: String = String::new() => critical;
        /// A PEM file with that certificate's key.
        key_file: String = String::new() => critical;
        /// The scheme that browsers use, behind a proxy: `http` or `https`. Empty means the listener's.
        public_scheme: String = String::new() => critical;
        /// The port that browsers use, behind a proxy. 0 means the usual port of `public_scheme` if
        /// that is set, and otherwise the listener's.
        public_port: u16 = 0;
        /// A second port, for plain HTTP, that redirects to HTTPS: usually 80. 0 means none.
        http_port: u16 = 0;
        /// Proxies whose `X-Forwarded-For` is believed, as addresses or as ranges such as `10.0.0.0/8`.
        trusted_proxies: Vec<String> = Vec::new() => critical;
        /// Origins that may show a preview in a frame, besides the console.
        frame_ancestors: Vec<String> = Vec::new() => critical;
        /// Previews that have a sandbox at one time. Past this, the least recently used one sleeps.
        max_live: u32 = 32, 1..=1024;
        /// A preview is frozen after this long without a connection.
        freeze_after_s: u32 = 60, 1..=86400;
        /// A preview gives up its sandbox after this long without use.
        sleep_after_s: u32 = 1800, 2..=604800;
        /// A preview sleeps once its sandbox is this old, and the next request starts a new one.
        lifetime_s: u32 = 14400, 10..=604800;
        /// Dev servers of the default starter that are kept ready for new projects, besides `max_live`.
        /// With 0, no sandbox stands by for a check or an install either.
        warm_pool: u32 = 1, 0..=8;
        /// When the host has less memory available than this, the least recently used previews sleep.
        memory_reserve_mb: u32 = 512, 16..=4194304;
        /// The body of one request to a preview.
        request_mb: u32 = 32, 1..=4096;
        /// The body of one response from a preview.
        response_mb: u32 = 256, 1..=16384;
        /// How long a request waits for its preview to wake, for its turn, and for an answer to begin.
        first_byte_s: u32 = 60, 1..=900;
        /// How long a response may go without moving a byte, because of the app or of the browser.
        stall_s: u32 = 300, 1..=86400;
        /// How long a browser has to send a request's headers, and how long its idle connection stays.
        head_s: u32 = 30, 1..=600;
        /// Requests in flight to one preview.
        max_requests: u32 = 256, 1..=4096;
        /// Requests that wait their turn at one preview. More are turned away.
        max_queued: u32 = 1024, 0..=16384;
        /// Open WebSockets to one preview. 0 switches them off, and hot reload with them.
        max_websockets: u32 = 32, 0..=1024;
        /// How long a WebSocket may go without carrying a byte.
        websocket_idle_s: u32 = 1800, 1..=86400;
        /// Connections from browsers, to all previews together.
        max_connections: u32 = 8192, 16..=262144;
        /// Connections from one address, up to a quarter of `max_connections`. `127.0.0.1`, `::1` and
        /// trusted proxies have no such limit.
        client_connections: u32 = 512, 1..=65536;
        /// Requests a second from one address, which may save up ten seconds' worth. `127.0.0.1` and
        /// `::1` have no such limit.
        client_rate: u32 = 500, 1..=1000000;
    }

    acme: Acme {
        /// The directory of an ACME certificate authority. Setting it turns on certificates for custom
        /// domains, and accepts that authority's terms.
        directory: String = String::new() => critical;
        /// Where the authority may write about the certificates.
        email: String = String::new();
    }

    apps: Apps {
        /// Each published app is served at a subdomain of this. Empty means `preview.domain`.
        domain: String = String::new() => critical;
        /// A published app gives up its sandbox after this long without a request.
        sleep_after_s: u32 = 900, 1..=604800;
        /// Published apps that have a sandbox at one time.
        max_awake: u32 = 32, 1..=1024;
        /// Releases that are kept of one app.
        releases: u32 = 10, 2..=1000;
    }

    data: Data {
        /// One app's data, database included. Raising it grows each volume at its app's next start.
        size_mb: u32 = 1024, 16..=1048576;
        /// Snapshots of one app's data. Past this, the oldest automatic one goes.
        snapshots: u32 = 20, 4..=1000;
        /// Disk for the snapshots of one app's data.
        snapshots_mb: u32 = 4096, 1..=4194304;
        /// When the home's disk has less free than this, apps that go on writing data are stopped.
        disk_reserve_mb: u32 = 256, 16..=4194304;
    }

    backup: Backup {
        /// A folder for [scheduled backups](backup.md#scheduled-backups). Setting it turns them on.
        dir: String = String::new() => critical;
        /// How often one is made, such as `"6h"`. 0 turns them off.
        every: Age = Age { seconds: 86_400 };
        /// How many are kept.
        keep: u32 = 7, 1..=1000;
    }

    sandbox: Sandbox {
        /// `docker`, or `local`, which does not isolate and is only for developing Redstone.
        provider: String = "docker".into() => critical;
        /// The engine's Unix socket. `DOCKER_HOST` overrides it. A new home's set-up takes it from the
        /// current Docker context.
        docker_socket: String = "/var/run/docker.sock".into() => critical;
        /// The engine's name for an OCI runtime, such as `runsc`. Empty means its default.
        runtime: String = String::new() => critical;
        /// The image, by id or digest. `redstone setup` and `redstone image update` write it.
        image: String = String::new() => critical;
        /// Where set-up gets the image: `registry`, `host` for this host's own Node, or `auto`, which tries both.
        image_source: String = "auto".into();
        /// What set-up pulls from a container registry.
        image_name: String = "node:24-slim".into();
        /// What set-up pulls when a compiler or git is first needed. Empty means `image_name` without `-slim`.
        toolchain_image_name: String = String::new();
        /// What set-up pulls when an app first needs PostgreSQL.
        postgres_image_name: String = "postgres:17-bookworm".into();
        /// What set-up pulls when the agent first needs a browser.
        browser_image_name: String = "mcr.microsoft.com/playwright:v1.66.1-noble".into();
        /// CPUs for one sandbox.
        cpus: f64 = 2.0, 0.1..=64;
        /// Memory for one sandbox, on top of its storage. Some [frameworks](frameworks.md#memory) get a multiple of it.
        memory_mb: u32 = 1024, 64..=65536;
        /// Processes and threads in one sandbox. Under gVisor, only processes count.
        pids: u32 = 256, 32..=8192;
        /// All that one sandbox can write, `/tmp` included. An install gets twice as much.
        storage_mb: u32 = 1024, 16..=65536;
        /// How much of stdout, and of stderr, is kept: the first half of this and the last.
        output_kb: u32 = 256, 4..=1024;
        /// Installs and checks that run at one time. Others wait their turn.
        max_jobs: u32 = 4, 1..=256;
        /// Disk for dependency layers. Past this, the least recently used idle ones go.
        layers_mb: u32 = 10240, 1..=4194304;
    }

    timeout: Timeout {
        /// Each sandbox of an install. One that compiles gets three times as long.
        install_s: u32 = 300, 5..=3600;
        /// A build.
        build_s: u32 = 300, 1..=3600;
        /// A run of the tests.
        test_s: u32 = 300, 1..=3600;
        /// A type check.
        typecheck_s: u32 = 120, 1..=3600;
        /// A run of the linter.
        lint_s: u32 = 120, 1..=3600;
        /// From starting a dev server to its first answer.
        start_s: u32 = 90, 1..=900;
        /// A pull of an image that makes no progress.
        pull_s: u32 = 300, 1..=3600;
    }

    project: Project {
        /// All files of one project together.
        size_mb: u32 = 256, 1..=8192;
        /// Files in one project.
        files: u32 = 20000, 10..=500000;
        /// Folders in one path.
        depth: u32 = 32, 4..=128;
        /// One file.
        file_mb: u32 = 25, 1..=512;
    }

    history: History {
        /// Snapshots of one project. Past this, the oldest automatic one goes.
        snapshots: u32 = 200, 4..=10000;
        /// Disk for one project's snapshots.
        size_mb: u32 = 1024, 1..=65536;
    }

    supervisor: Supervisor {
        /// How long a daemon may take to become ready.
        start_s: u32 = 120, 1..=3600;
        /// How long a daemon may go without answering before it is replaced.
        hang_s: u32 = 15, 1..=600;
    }

    log: Log {
        /// `text`, `json` or `journald`. `auto` is `journald` under systemd, and otherwise `text`.
        format: String = "auto".into();
        /// `error`, `warn`, `info`, `debug` or `trace`.
        level: String = "info".into();
    }

    registry: Registry {
        /// The npm registry. `redstone setup` takes it from npm's configuration.
        url: String = String::new() => critical;
        /// Registries for scopes, as `"@acme" = "https://npm.acme.example/"`.
        scopes: BTreeMap<String, String> = BTreeMap::new() => critical;
        /// How long the versions that an install chose, where no lockfile fixed them, are used again.
        reuse_versions_s: u32 = 86400, 1..=2592000;
        /// A file with the token of each registry that every user may install from, as
        /// `"npm.acme.example" = "/etc/redstone/npm-token"`.
        token_files: BTreeMap<String, String> = BTreeMap::new() => critical;
        /// A version that is younger than this, such as `"12h"`, is not chosen for a new dependency.
        /// `0` turns that off. Unset, it is a day, and a younger version is taken with a warning if no
        /// other fits.
        min_age: Option<Age> = None;
    }

    connections: Connections {
        /// The hosts that owners may approve for their apps, as `name`, `name:port` or `*.domain`.
        /// `*` is any public one.
        allow: Vec<String> = vec!["*".into()] => critical;
        /// Hosts at private addresses that they may approve too, as `"name:port" = ["address"]`.
        private: BTreeMap<String, Vec<IpAddr>> = BTreeMap::new() => critical;
        /// What installs, builds and dev servers may read without approval, as `name/start-of-path`.
        build_hosts: Vec<String> = [
            "fonts.googleapis.com/css",
            "fonts.googleapis.com/icon",
            "fonts.gstatic.com/s/",
            "fonts.gstatic.com/l/",
            "binaries.prisma.sh/all_commits/",
        ].map(String::from).into() => critical;
        /// Connections that one app has open at a time.
        max_open: u32 = 128, 1..=4096;
        /// Calls a second from one app, which may save up ten seconds' worth.
        rate: u32 = 200, 1..=1000000;
        /// All that one app may send and receive in an hour.
        transfer_mb: u32 = 8192, 1..=4194304;
        /// How long a connection may go without carrying a byte.
        idle_s: u32 = 900, 1..=86400;
    }

    secrets: Secrets {
        /// A file with a random key of 32 or more characters. Once it has been set, the stored secrets,
        /// and those in a backup, open only with that key.
        key_file: String = String::new() => critical;
    }

    egress: Egress {
        /// More hosts that an install may reach, as `name` or `name:port`.
        allow: Vec<String> = Vec::new() => critical;
        /// Allowed hosts at private addresses, as `"name:port" = ["address"]`.
        mirrors: BTreeMap<String, Vec<IpAddr>> = BTreeMap::new() => critical;
        /// An upstream HTTP proxy, as `http://host:port` or `http://user:password@host:port`.
        proxy: String = String::new() => critical;
        /// A PEM file of certificate authorities to trust besides the host's.
        ca_file: String = String::new() => critical;
        /// The name servers that are asked about custom domains, as `address` or `address:port`. Empty
        /// means those in `/etc/resolv.conf`.
        name_servers: Vec<String> = Vec::new() => critical;
        /// Tunnels that one install has open at a time. More wait their turn.
        max_tunnels: u32 = 64, 1..=1024;
        /// All that one install may send and receive.
        transfer_mb: u32 = 2048, 1..=65536;
        /// How long one install may use the network.
        lifetime_s: u32 = 3600, 1..=14400;
        /// The headers of a request for a tunnel.
        head_kb: u32 = 8, 1..=64;
        /// How long those headers, and then the start of the TLS handshake, may take to arrive.
        head_s: u32 = 10, 1..=120;
        /// How long it may take to resolve a host and connect to it. A task waits 25 s at most.
        connect_s: u32 = 20, 1..=300;
        /// How long an install's tunnel may go without carrying a byte.
        idle_s: u32 = 60, 1..=3600;
        /// The same for a tunnel to a model, which may think in silence. A task waits 600 s at most.
        model_idle_s: u32 = 1800, 1..=14400;
    }

    ai: Ai {
        /// `openai`, `anthropic`, `gemini` or `openai-compatible`.
        provider: String = String::new();
        /// The provider's name for the model. While it is set, an admin cannot choose a model in the console.
        model: String = String::new();
        /// Where the provider's API is, if not at its usual place. It may be a local server.
        base_url: String = String::new() => critical;
        /// The hosts to which a key may be sent, besides that of `base_url`.
        allowed_hosts: Vec<String> = [
            "api.openai.com",
            "api.anthropic.com",
            "generativelanguage.googleapis.com",
            "openrouter.ai",
            "api.groq.com",
        ].map(String::from).into() => critical;
        /// The model's context window. 0 assumes 200,000, or 128,000 for `openai-compatible`.
        context_tokens: u32 = 0, 0..=2000000;
        /// The longest reply. 0 leaves it to the provider, or asks for 32,000 from `anthropic`.
        max_output_tokens: u32 = 0, 0..=1000000;
        /// Sent only if set: many reasoning models refuse it.
        temperature: Option<f64> = None, 0..=2;
        /// How the model calls tools: `native`, `text`, or `auto` for native until that fails.
        tool_protocol: String = "auto".into();
        /// How hard a reasoning model thinks, if it can be told: `none`, `minimal`, `low`, `medium`, `high`,
        /// `xhigh` or `max`. Empty leaves it to the provider.
        effort: String = String::new();
        /// The id of the workspace, for an `anthropic` key that belongs to an organisation.
        workspace: String = String::new();
        /// Whether the model is sent images: `on`, `off`, or `auto` for yes until it refuses one.
        images: String = "auto".into();
        /// What a million tokens of input cost, in any currency. Costs and budgets are in the same one.
        input_price: Option<f64> = None, 0..=1000000000;
        /// The same for input that is read from the provider's cache. Unset, it is `input_price`.
        cached_input_price: Option<f64> = None, 0..=1000000000;
        /// The same for output, thinking included.
        output_price: Option<f64> = None, 0..=1000000000;
    }

    agent: Agent {
        /// Calls to the model in one task.
        steps: u32 = 50, 1..=500;
        /// How long a task may take.
        timeout_s: u32 = 900, 1..=14400;
        /// A task's tokens: output, and input that was not read from the provider's cache.
        tokens: u64 = 2000000, 1000..=100000000;
        /// How often a failed typecheck, build or page check goes back to the model.
        repair_rounds: u32 = 3, 0..=10;
        /// Start those checks while the model writes its next reply, if the host has room for that.
        check_ahead: bool = true;
        /// Tasks that run at one time. One user runs at most half of them, and others wait their turn.
        max_tasks: u32 = 16, 1..=256;
        /// A task that has cost this much stops, and keeps its edits. It needs the model's prices.
        /// Unset, only `tokens` bounds a task's cost.
        task_budget: Option<f64> = None, 0..=1000000000;
        /// The same for all of one user's tasks on the server's key, in a calendar month of UTC. 0 lets
        /// nobody use that key.
        monthly_budget: Option<f64> = None, 0..=1000000000;
    }
}
