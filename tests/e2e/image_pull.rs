//! Pulling the image, from a container registry that the test serves on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use nix::sched::{CloneFlags, unshare};
use redstone_tests::{Engine, Redstone, Run, host, json};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

/// In base64 it has the two signs in which the alphabets differ, wherever it begins.
const PASSWORD: &str = "~~~???:>>>";

#[derive(Clone, Default)]
struct ContainerRegistry {
    /// By the last part of their path, which is a tag or a digest.
    bodies: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    manner: Arc<Mutex<Manner>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Manner {
    #[default]
    Open,
    WantsLogin,
    LimitsPulls,
    /// Never sends a blob.
    Stalls,
}

impl ContainerRegistry {
    /// The registry, and the name of its one repository.
    fn start() -> (Self, String) {
        let (registry, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let repository = format!("{}/node", listener.local_addr().unwrap());
        let server = registry.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.answer(client));
            }
        });
        (registry, repository)
    }

    fn answer(&self, mut client: impl Read + Write) -> std::io::Result<()> {
        let mut reader = BufReader::new(&mut client);
        // The engine tries TLS first, and takes plain HTTP on loopback once that fails.
        if !matches!(reader.fill_buf()?.first(), Some(b'G' | b'H')) {
            return client.write_all(b"HTTP/1.1 400 -\r\n\r\n");
        }
        let head: Vec<_> =
            reader.lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
        let name = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("ada:{PASSWORD}")));
        let refusal =
            |code| json!({"errors": [{"code": code, "message": "no"}]}).to_string().into();
        let (manner, body) =
            (*self.manner.lock().unwrap(), self.bodies.lock().unwrap().get(name).cloned());
        let (status, body): (_, Vec<u8>) = match (manner, body) {
            (Manner::WantsLogin, _) if !head.iter().any(|line| line.ends_with(&login)) => {
                (401, refusal("UNAUTHORIZED"))
            }
            _ if name.is_empty() => (200, vec![]),
            (Manner::LimitsPulls, _) => (429, refusal("TOOMANYREQUESTS")),
            (Manner::Stalls, _) if head[0].contains("/blobs/") => {
                return client.read_to_end(&mut vec![]).map(drop);
            }
            (_, Some(body)) => (200, body),
            (_, None) => (404, vec![]),
        };
        write!(client, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-type: {MANIFEST}\r\n")?;
        write!(client, "www-authenticate: Basic realm=\"test\"\r\n")?;
        write!(client, "docker-content-digest: {}\r\n", digest(&body))?;
        write!(client, "content-length: {}\r\n\r\n", body.len())?;
        client.write_all(&body)
    }

    fn behave(&self, manner: Manner) {
        *self.manner.lock().unwrap() = manner;
    }

    fn store(&self, body: &[u8], kind: &str) -> redstone_tests::Value {
        self.bodies.lock().unwrap().insert(digest(body), body.to_vec());
        json!({"mediaType": format!("application/vnd.docker.{kind}"), "size": body.len(), "digest": digest(body)})
    }

    /// Points the tags `24` and `latest` at a new, empty image, and returns that image's digest.
    fn publish(&self, release: &str) -> String {
        self.publish_files(&[0; 1024], json!({"Labels": {"release": release}}))
    }

    fn publish_files(&self, layer: &[u8], config: redstone_tests::Value) -> String {
        let rootfs = json!({"type": "layers", "diff_ids": [digest(layer)]});
        let config = json!({"os": "linux", "config": config, "rootfs": rootfs}).to_string();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.store(config.as_bytes(), "container.image.v1+json"),
            "layers": [self.store(layer, "image.rootfs.diff.tar.gzip")],
        });
        let manifest = manifest.to_string().into_bytes();
        let names = ["24".to_owned(), "latest".to_owned(), digest(&manifest)];
        self.bodies.lock().unwrap().extend(names.map(|name| (name, manifest.clone())));
        digest(&manifest)
    }
}

fn digest(body: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, body);
    digest.as_ref().iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

fn pulling(image_name: &str) -> Redstone {
    let redstone = Redstone::blank().without_env("REDSTONE_SANDBOX_IMAGE_SOURCE");
    redstone.env("REDSTONE_SANDBOX_IMAGE_NAME", image_name)
}

#[test]
fn a_pulled_image_is_pinned_by_digest_and_only_an_update_moves_the_pin() {
    let (registry, repository) = ContainerRegistry::start();
    let engine = Engine::own();
    let redstone = pulling(&format!("{repository}:24")).on(&engine);
    let first = format!("{repository}@{}", registry.publish("first"));
    assert_eq!(redstone.ok(&["setup"])["image"], first);

    let second = format!("{repository}@{}", registry.publish("second"));
    engine.docker(&["pull", &format!("{repository}:24")]);
    engine.docker(&["image", "prune", "--force"]);
    engine.docker(&["image", "inspect", &first]);

    engine.docker(&["image", "prune", "--all", "--force"]);
    assert_eq!(redstone.ok(&["setup"])["image"], first, "a lost image is pulled by its digest");
    engine.docker(&["image", "inspect", &first]);

    assert_eq!(redstone.ok(&["image", "update"]), json!({"image": second, "changed": true}));
    registry.bodies.lock().unwrap().clear();
    redstone.cli(&["image", "update"]).failed_with("INVALID_CONFIG");
    assert_eq!(redstone.settings()["sandbox"]["image"], second);
}

#[test]
fn a_failed_pull_falls_back_to_the_hosts_node_unless_the_registry_is_required() {
    let (_registry, repository) = ContainerRegistry::start();
    let strict =
        pulling(&format!("{repository}:24")).env("REDSTONE_SANDBOX_IMAGE_SOURCE", "registry");
    strict.cli(&["setup"]).failed_with("INVALID_CONFIG");

    let run = strict.without_env("REDSTONE_SANDBOX_IMAGE_SOURCE").cli(&["setup"]).succeeded();
    assert!(run.stderr.contains("using this host's Node"), "{run}");
    assert_eq!(run.json()["image"], Redstone::prepare().settings()["sandbox"]["image"]);
}

#[test]
fn a_pull_that_is_refused_or_stalls_says_why_and_does_not_fall_back() {
    let (registry, repository) = ContainerRegistry::start();
    let redstone = pulling(&repository).on(&Engine::own());
    let docker = redstone.scratch("docker");
    let redstone = redstone.env("DOCKER_CONFIG", docker.to_str().unwrap());
    let update = |name: &str, value: &str| {
        Run::of(redstone.command().env(name, value).args(["--json", "image", "update"]))
    };
    let is_refused = |run: Run, words: &str| {
        assert!(run.status == 1 && run.failed_with("INVALID_CONFIG").contains(words), "{run}");
        run
    };
    let plain_update = || redstone.cli(&["image", "update"]);
    let image = format!("{repository}@{}", registry.publish("private"));

    let mistyped = format!("{repository}:twenty four");
    is_refused(update("REDSTONE_SANDBOX_IMAGE_NAME", &mistyped), "invalid reference format");
    registry.behave(Manner::LimitsPulls);
    is_refused(plain_update(), "limits pulls");
    registry.behave(Manner::WantsLogin);
    is_refused(plain_update(), "docker login");

    // The registry has no list of tags, so this also shows that a name without one means `latest`.
    let server = repository.split('/').next().unwrap();
    let mut login = redstone.program("docker");
    Run::of(login.args(["login", "--username=ada", "--password", PASSWORD, server])).succeeded();
    assert_eq!(plain_update().succeeded().json()["image"], image);

    let secret = json!({"Username": "ada", "Secret": PASSWORD});
    let helper = format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {server}' ] && echo '{secret}'");
    let config = json!({"credsStore": "test"}).to_string();
    host::write_files(&docker, &[("config.json", &config), ("helper", &helper)]);
    let mut install = redstone.program("install");
    Run::of(install.args(["helper", "docker-credential-test"]).current_dir(&docker)).succeeded();
    let path = format!("{}:/usr/bin:/bin", docker.display());
    let image = format!("{repository}@{}", registry.publish("through a helper"));
    assert_eq!(update("PATH", &path).succeeded().json()["image"], image);

    // Last, since the engine makes later pulls of the same blob wait for this one.
    registry.publish("never sent");
    registry.behave(Manner::Stalls);
    let stalled = is_refused(update("REDSTONE_TIMEOUT_PULL_S", "4"), "no progress for 4 s");
    assert!(stalled.stderr.contains("Downloaded 0 MB"), "{stalled}");
}

/// What is assembled first then stands in for the makers' image, which declares a volume.
#[test]
fn postgresql_is_unpacked_without_being_installed_or_is_pulled_and_keeps_its_version() {
    let (engine, (registry, repository)) = (Engine::own(), ContainerRegistry::start());
    let bare = Redstone::blank().on(&engine);
    let hidden = "mount -t tmpfs none /usr/lib/postgresql; mount -t tmpfs none /usr/share/postgresql; \
        \"$0\" --json image update postgres; test -z \"$(ls /usr/lib/postgresql)\"";
    let mut update = bare.program("unshare");
    update.args(["--mount", "sh", "-ec", hidden]).arg(host::binary("redstone"));
    let run = Run::of(&mut update).succeeded();
    assert!(run.stderr.contains("Downloading PostgreSQL"), "{run}");

    let (assembled, layer) =
        (run.json()["image"].as_str().unwrap().to_owned(), bare.scratch("tar"));
    let pack = "docker run --rm --network=none \"$0\" tar c --exclude=var/tmp/postgres \
        bin lib lib64 usr etc tmp var >\"$1\"";
    Run::of(bare.program("sh").args(["-ec", pack, &assembled]).arg(&layer)).succeeded();
    let volumes = json!({"Volumes": {"/var/lib/postgresql/data": {}}});
    let source = registry.publish_files(&std::fs::read(layer).unwrap(), volumes);

    let name = format!("{repository}:24");
    let redstone = Redstone::blank().on(&engine).env("REDSTONE_SANDBOX_IMAGE_SOURCE", "registry");
    let redstone = redstone.env("REDSTONE_SANDBOX_POSTGRES_IMAGE_NAME", &name);
    let image = redstone.ok(&["image", "update", "postgres"])["image"].as_str().unwrap().to_owned();
    assert!(!engine.docker(&["image", "inspect", &image]).contains("/var/lib/postgresql"));
    assert_eq!(
        engine.docker(&["ps", "--all", "--quiet"]) + &engine.docker(&["volume", "ls", "-q"]),
        ""
    );
    let pin_file = redstone.home.join("tools/images/postgres");
    assert!(std::fs::read_to_string(&pin_file).unwrap().contains(&source));

    let older = format!("{image}\n12\n{repository}@{source}\n");
    std::fs::write(&pin_file, &older).unwrap();
    let refusal = redstone.cli(&["image", "update", "postgres"]).failed_with("INVALID_CONFIG");
    assert!(refusal.contains("cannot open the data of PostgreSQL 12"), "{refusal}");
    assert_eq!(std::fs::read_to_string(&pin_file).unwrap(), older);
}

#[test]
fn a_private_engine_pulls_from_loopback_and_leaves_the_hosts_docker0_alone() {
    let redstone = pulling("");
    // The namespace, which plays the host, is this thread's and its children's.
    let in_a_namespace = move || {
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let sh = |script| Run::of(host::command("sh").args(["-ec", script])).succeeded().stdout;
        sh(
            "ip link set lo up; ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0",
        );
        let network = || {
            sh("ip link; ip address; ip route show table all; cat /proc/sys/net/ipv4/ip_forward")
        };
        let before = network();

        let engine = Engine::own();
        assert_eq!(network(), before);
        let (registry, repository) = ContainerRegistry::start();
        let image = format!("{repository}@{}", registry.publish("only"));
        let redstone = redstone.env("REDSTONE_SANDBOX_IMAGE_NAME", &image).on(&engine);
        assert_eq!(redstone.ok(&["image", "update"])["image"], image);
        drop((redstone, engine));
        assert_eq!(network(), before);
    };
    std::thread::spawn(in_a_namespace).join().unwrap();
}
