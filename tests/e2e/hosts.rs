//! Engines and images unlike the tests' own. `make test-host` has a whole host that is.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use redstone_tests::{Package, Redstone, Registry, Run, Value, host, json, wait_until};

/// Stands in for an engine as far as set-up and the vetting go. `info` adds to a sound engine's.
fn serve_engine(socket: &Path, component: &str, info: Value) {
    let version =
        json!({"ApiVersion": "1.41", "Components": [{"Name": component, "Version": "5.4.2"}]});
    let mut sound = json!({
        "MemoryLimit": true, "SwapLimit": true, "PidsLimit": true, "CpuCfsQuota": true,
        "SecurityOptions": ["name=seccomp,profile=builtin"], "DockerRootDir": "/var/lib/docker",
    });
    sound.as_object_mut().unwrap().extend(info.as_object().unwrap().clone());
    let image = json!({"Id": format!("sha256:{}", "0".repeat(64))});
    let answer = move |mut client: UnixStream| {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head = lines.take_while(|line| !line.is_empty()).collect::<String>();
        let known = [("/version", &version), ("/info", &sound), ("/images/", &image)];
        let (status, body) = match known.iter().find(|(path, _)| head.contains(path)) {
            Some((_, body)) => (200, body.to_string()),
            None => (404, json!({"message": "not here"}).to_string()),
        };
        let head =
            format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}", body.len());
        write!(client, "{head}\r\n\r\n{body}")
    };
    let listener = UnixListener::bind(socket).unwrap();
    Run::of(host::command("chmod").arg("660").arg(socket)).succeeded();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| drop(answer(it))));
}

#[test]
fn an_engine_that_cannot_run_sandboxes_is_refused_by_its_name_with_the_way_out() {
    let with_selinux = json!({"SecurityOptions": ["name=seccomp,profile=builtin", "name=selinux"]});
    for (component, info, refusal) in [
        ("Engine", json!({}), None),
        ("Podman Engine", json!({"MemoryLimit": false}), Some(["is Podman", "docker-ce"])),
        (
            "Engine",
            json!({"DockerRootDir": "/var/snap/docker/common"}),
            Some(["snap", "docker-ce"]),
        ),
        ("Engine", json!({"OperatingSystem": "Docker Desktop"}), Some(["Desktop", "docker-ce"])),
        ("Engine", with_selinux, Some(["SELinux", "selinux-enabled"])),
    ] {
        let redstone = Redstone::prepare();
        let socket = redstone.scratch("engine.sock");
        serve_engine(&socket, component, info);
        let host = format!("unix://{}", socket.display());
        let mut redstone = redstone.env("DOCKER_HOST", &host);
        let setup = redstone.cli(&["setup"]);
        let Some(words) = refusal else {
            setup.succeeded();
            continue;
        };
        let says_all = |text: &str| words.iter().all(|word| text.contains(word));
        assert!(setup.status == 1 && says_all(&setup.failed_with("INVALID_CONFIG")), "{setup}");

        redstone.launch(redstone.command().arg("up"));
        wait_until("the status to name the engine", || says_all(&redstone.cli(&["status"]).stdout));
    }
}

#[test]
fn a_new_home_takes_its_engine_from_the_docker_context_unless_one_is_named() {
    for named in [false, true] {
        let redstone = Redstone::blank();
        let (folder, engine) = (redstone.scratch("docker"), redstone.engine.host());
        let redstone = redstone.env("DOCKER_CONFIG", folder.to_str().unwrap());
        let redstone =
            redstone.env("DOCKER_CONTEXT", "").env("DOCKER_HOST", if named { &engine } else { "" });
        // Should the context be ignored, the host's own engine is still out of reach.
        let script = "[ ! -e /var/run/docker.sock ] || mount --bind /dev/null /var/run/docker.sock; \
            docker context create rootless --docker \"host=$1\"; docker context use rootless; \
            \"$0\" image update";
        let mut update = redstone.program("unshare");
        update.args(["--mount", "sh", "-ec", script]).arg(host::binary("redstone")).arg(&engine);
        let run = Run::of(&mut update).succeeded();
        assert_eq!(run.stderr.contains("the Docker context \"rootless\" has it"), !named, "{run}");
        let expected = json!((!named).then_some(&redstone.engine.socket));
        assert_eq!(redstone.settings()["sandbox"]["docker_socket"], expected);
    }
}

#[test]
fn a_failure_names_the_packages_for_which_node_is_too_old() {
    let registry = Registry::named("localhost");
    for (name, range) in [("future", "^98.1 || >=99"), ("present", ">=18"), ("past", "0.10.x")] {
        registry.publish(&Package::new(name, "1.0.0").field("engines", json!({"node": range})));
    }
    let redstone = Redstone::prepare().registry(&registry).started();
    let manifest = json!({
        "scripts": {"build": "exit 1", "test": "true", "start": "node -e 'Map.fromTheFuture()'"},
        "dependencies": {"present": "1", "past": "1"},
        "devDependencies": {"future": "1"},
    });
    redstone.import("app", &[("package.json", &manifest.to_string())]);
    assert!(!redstone.ok(&["run", "app", "test"]).to_string().contains("needs Node"));

    let built = redstone.cli(&["run", "app", "build"]).json();
    let named = Vec::from_iter(
        built["stderr"].as_str().unwrap().lines().filter(|it| it.contains("needs Node")),
    );
    let expected = "redstone: future needs Node ^98.1 || >=99, and the sandbox's image has 24.";
    assert!(named.len() == 1 && named[0].starts_with(expected), "{built}");
    assert!(built["notices"].to_string().contains("needs a newer Node"), "{built}");

    let failure = redstone.cli(&["preview", "app"]).failed_with("PREVIEW_FAILED");
    assert!(failure.lines().next().unwrap().contains("needs a newer Node"), "{failure}");
    assert!(failure.contains(expected), "{failure}");
}

#[test]
fn doctor_runs_the_build_tools_once_their_image_is_there() {
    let redstone = Redstone::start();
    let expect = |ok: bool, words: &str| {
        let report = redstone.cli(&["doctor"]).json();
        let mut checks = report["checks"].as_array().unwrap().iter();
        let check = checks.find(|check| check["name"] == "toolchain").unwrap();
        assert!(check["ok"] == ok && check["detail"].to_string().contains(words), "{report}");
    };
    expect(true, "git run, with Node 24.");

    // It is a link to the file that all test homes share.
    let pin = redstone.home.join("tools/images/toolchain");
    std::fs::remove_file(&pin).unwrap();
    expect(true, "will be fetched");

    std::fs::write(&pin, redstone.settings()["sandbox"]["image"].as_str().unwrap()).unwrap();
    expect(false, "g++");
}
