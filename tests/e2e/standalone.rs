//! An app that has been exported, built and run by Docker alone.

use std::fs;

use redstone_tests::{Redstone, Run, Running, host, json, wait_for};

const MANIFEST: &str = r#"{"scripts": {
    "build": "node -e \"fs.writeFileSync('built.txt', process.env.VITE_TITLE)\"",
    "db:migrate": "node -e \"fs.appendFileSync(process.env.DATA_DIR + '/migrations', 'm')\"",
    "start": "node --env-file=.env server.js"
}}"#;
const SERVER: &str = r#"const fs = require("node:fs");
fs.appendFileSync("it's kept.txt", "+");
const files = ["built.txt", process.env.DATA_DIR + "/migrations", "it's kept.txt"];
const answer = files.map((file) => fs.readFileSync(file, "utf8")).join(" ");
require("node:http").createServer((_, response) => response.end(answer)).listen(process.env.PORT, process.env.HOST);"#;

#[test]
fn a_standalone_export_builds_and_keeps_its_data_with_docker_alone() {
    let redstone = Redstone::start();
    let files = [
        ("package.json", MANIFEST),
        ("server.js", SERVER),
        ("it's kept.txt", "seed"),
        ("Dockerfile", "FROM mine"),
        (".env", "TOKEN=canary-in-a-file"),
    ];
    redstone.import("app", &files);
    redstone.ok(&["data", "keep", "app", "it's kept.txt"]);
    let mut set = redstone.command();
    Running::with_input(set.args(["secret", "set", "app", "VITE_TITLE"]), b"canary-variable")
        .finish()
        .succeeded();
    redstone.ok(&["export", "app", "app.zip", "--standalone"]);
    let folder = redstone.scratch("elsewhere");
    zip::ZipArchive::new(fs::File::open(redstone.scratch("app.zip")).unwrap())
        .unwrap()
        .extract(&folder)
        .unwrap();
    assert_eq!(fs::read_to_string(folder.join("Dockerfile.original")).unwrap(), "FROM mine");
    assert_eq!(Run::of(host::command("grep").args(["-r", "canary"]).arg(&folder)).status, 1);

    let engine = &redstone.engine;
    let name = format!("standalone-{}", std::process::id());
    let base = format!("NODE_IMAGE={}", redstone.settings()["sandbox"]["image"].as_str().unwrap());
    let mut build = engine.command();
    build.env("DOCKER_BUILDKIT", "0").args([
        "build",
        "--force-rm",
        "--network=none",
        "--tag",
        &name,
    ]);
    Run::of(build.args(["--build-arg", &base, "--build-arg", "VITE_TITLE=title"]).arg(&folder))
        .succeeded();
    let ask = "fetch('http://127.0.0.1:3000').then((answer) => answer.text()).then(console.log)";
    let answers = [1, 2].map(|_| {
        let id = engine.docker(&[
            "run",
            "--detach",
            "--network=none",
            "-v",
            &format!("{name}:/data"),
            &name,
        ]);
        let answer = wait_for("the app to answer", || {
            let run = Run::of(engine.command().args(["exec", &id, "node", "-e", ask]));
            (run.status == 0).then_some(run.stdout)
        });
        engine.docker(&["rm", "--force", &id]);
        answer
    });
    engine.docker(&["volume", "rm", &name]);
    engine.docker(&["image", "rm", &name]);
    assert_eq!(json!(answers), json!(["title m seed+\n", "title mm seed++\n"]));
}
