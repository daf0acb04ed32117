//! schemathesis against the OpenAPI document: no request gets a 5xx, or an answer outside the schema.
//!
//! `SCHEMA_EXAMPLES=100` makes the run longer, and `SCHEMA_SEED=N` makes it another.

use std::collections::BTreeSet;
use std::fs;

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::namespace::Namespace;
use redstone_tests::{Api, Redstone, Value, host, json};

use crate::tasks::{KEY, with_model};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
                      response_headers_conformance,response_schema_conformance";

/// Makes one of most things, and returns what `tests/schemathesis/hooks.py` is told of them.
fn furnish(redstone: &Redstone, admin: &Api, own_token: &Value, model: &ModelServer) -> Value {
    let id = |made: Value| made["id"].clone();
    let site = admin.new_site("site");
    admin.send("PUT", &format!("{site}/files/index.html"), "<h1>A site</h1>").ok();
    admin.post(&format!("{site}/releases"), json!({})).ok();
    model.script([Step::say("Nothing to do.")]);
    let task = admin.post(&format!("{site}/tasks"), json!({"prompt": "look"})).ok();
    admin.get(&format!("/tasks/{}/events", task["id"].as_str().unwrap())).events();
    let spare_project = |name| json!({"project": redstone.ok(&["fork", "site", name])["id"]});
    let user = |name| id(redstone.ok(&["user", "add", name]));
    json!({
        "values": {
            "project": task["project_id"],
            "task": task["id"],
            "user": user("bob"),
            "snapshot": id(admin.post(&format!("{site}/snapshots"), json!({})).ok()),
            "share": id(admin.post(&format!("{site}/shares"), json!({})).ok()),
            "version": admin.get(&format!("{site}/versions")).ok()["versions"][0]["id"],
            "path": "index.html", "release": "1", "role": "viewer", "starter": "static",
            "operation": "lint", "tool": "list_files", "page_token": "", "name": "OTHER",
            "source": "index.html", "destination": "moved.html", "query": "site", "mode": "ask",
            "sql": "select 1, 'a', null", "schema": "public", "table": "notes", "file": "",
        },
        "spare": {
            "DeleteProject": spare_project("deleted"),
            "TransferProject": spare_project("handed-over"),
            "UpdateHostedApp": {"name": "site"},
            "DeleteUser": {"user": user("ada")},
            "RevokeToken": {"id": id(admin.post("/tokens", json!({})).ok())},
        },
        "needed": [task["project_id"], "site", own_token["id"]],
    })
}

#[test]
fn no_generated_request_gets_a_server_error_or_an_answer_outside_the_schema() {
    let redstone = Redstone::prepare()
        .set("ai.allowed_hosts", json!([]))
        .set("egress.proxy", "")
        // A table is merged into the one that set-up wrote, so that one goes first.
        .set("egress.mirrors", "")
        .set("egress.mirrors", json!({}))
        .set("egress.name_servers", json!(["127.0.0.1"]))
        .set("registry.url", "https://registry.localhost/")
        .set("timeout.install_s", 5);
    // The settings name no other host, and in here no packet could reach one.
    Namespace::make().enter(|| {
        let model = ModelServer::start(Protocol::Chat, KEY);
        let redstone = with_model(redstone, &model);
        let token = redstone.ok(&["token", "create"]);
        let admin = Api::anonymous(&redstone).with_token(&token);
        fs::write(redstone.scratch("openapi.json"), admin.get("/openapi.json").body).unwrap();

        let variable = |name| std::env::var(name).ok();
        let mut run = redstone.program(host::state().join("schemathesis/bin/schemathesis"));
        run.args(["run", "openapi.json", "--url", &admin.origin, "--checks", CHECKS])
            .args(["--header", &format!("Authorization: {}", admin.headers[0].1)])
            .args(["--seed", &variable("SCHEMA_SEED").unwrap_or("1".into())])
            .args(["--max-redirects=0", "--request-timeout=60", "--generation-database=none"])
            .args(["--suppress-health-check=all", "--warnings=off", "--no-shrink", "--no-color"])
            .arg("--generation-unique-inputs")
            .env("SCHEMATHESIS_HOOKS", host::repository().join("tests/schemathesis/hooks.py"))
            .env("SCHEMA_TEST", furnish(&redstone, &admin, &token, &model).to_string())
            .envs([("PYTHONDONTWRITEBYTECODE", "1"), ("no_proxy", "*")]);
        match variable("SCHEMA_EXAMPLES") {
            Some(examples) => {
                // Only here, since every request about a table starts a sandbox.
                let table = "create table notes as select 1 as id, 'first' as text";
                redstone.ok(&["db", "add", "site"]);
                redstone.ok(&["db", "query", "site", table, "--write"]);
                run.args(["--phases=coverage,fuzzing", "--max-examples", &examples])
            }
            None => run.args(["--phases=fuzzing", "--max-examples=5"]),
        };
        // Without the harness's deadline, which a long run passes.
        let ended = run.output().unwrap();
        let [report, complaints] = [ended.stdout, ended.stderr].map(String::from_utf8);
        assert!(ended.status.success(), "{}{}", report.unwrap(), complaints.unwrap());

        let answers = fs::read_to_string(redstone.scratch("answers.txt")).unwrap();
        let done = BTreeSet::from_iter(answers.lines().filter_map(|it| it.strip_suffix(" 200")));
        println!("{} requests; {} operations succeeded", answers.lines().count(), done.len());
        assert!(done.len() > 50, "most requests were refused at once; only {done:?} succeeded");
        admin.get("/projects").ok();
        assert_eq!(redstone.daemon("redstoned")["restarts"], 0);
    });
}
