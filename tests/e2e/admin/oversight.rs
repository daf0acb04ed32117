//! An admin's work by the command line, which speaks gRPC, and by HTTP.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, Running, Value, host, http, json, wait_until};

use super::{id_in, publish, text};
use crate::projects::each;
use crate::tasks::{KEY, with_model};

#[test]
fn the_audit_log_is_filtered_named_and_exported_as_text() {
    let redstone = Redstone::start();
    let (admin, ada) = (Api::admin(&redstone), Api::member(&redstone, "ada"));
    let formula = r#"=SUM(1,2)&"é""#;
    let named = ada.with_token(&ada.post("/tokens", json!({"name": formula})).ok());
    let (hers, gone) = (named.new_site("canary"), ada.new_site("canary-gone"));
    named.send("PUT", &format!("{hers}/files/canary.txt"), "canary").ok();
    ada.send("DELETE", &gone, "").ok();
    redstone.import("own", &[("index.html", "")]);
    redstone.ok(&["user", "set", "ada", "--projects", "20", "--previews", "none"]);

    let found = |filter: &[&str]| redstone.ok(&[&["audit"], filter].concat());
    let of_hers = found(&["--project", id_in(&hers)]);
    assert_eq!(each(&of_hers, "action"), ["file.write", "project.create"]);
    assert_eq!([&of_hers[0]["target_owner"], &of_hers[0]["via_name"]], ["ada", formula]);
    assert_eq!(each(&found(&["--project", id_in(&gone)]), "target_owner"), ["", ""]);
    assert_eq!(each(&found(&["--project", "own"]), "user"), ["admin"]);
    redstone.cli(&["audit", "--project", "canary"]).failed_with("NOT_FOUND");
    assert_eq!(each(&found(&["--user", "ADA", "--action", "token"]), "target_name"), [formula]);
    assert_eq!(
        each(&found(&["--action", "user.quotas"]), "details"),
        ["projects: default (50) to 20, previews: default (8) to none"]
    );
    let at = text(&of_hers[0]["at"]);
    assert!(found(&["--since", at, "--until", at]).as_array().unwrap().contains(&of_hers[0]));
    assert_eq!(found(&["--since", "1h"]), found(&[]));
    assert_eq!(found(&["--until", "2001-01-01"]), json!([]));
    for bad in ["since=yesterday", "since=2027-02-30", "since=1h&until=2h", "project_id=own"] {
        admin.get(&format!("/audit?{bad}")).refused(400, "INVALID_ARGUMENT");
        admin.get(&format!("/audit/export?{bad}")).refused(400, "INVALID_ARGUMENT");
    }
    let first = admin.get("/audit?user=ada&action=project&page_size=2").ok();
    let rest =
        format!("/audit?user=ada&action=project&page_token={}", text(&first["next_page_token"]));
    assert_eq!(each(&admin.get(&rest).ok()["entries"], "target"), [id_in(&hers)]);

    let shown = redstone.program(host::binary("redstone")).arg("audit").output().unwrap().stdout;
    let shown = String::from_utf8(shown).unwrap();
    assert!(
        shown.contains("admin's project own (") && shown.contains("ada's project (pr"),
        "{shown}"
    );

    let csv = admin.get("/audit/export?user=ada");
    assert_eq!(csv.header("content-type"), Some("text/csv; charset=utf-8"));
    let (csv, listed) = (csv.text(), found(&["--user", "ada"]));
    assert!(csv.starts_with("\u{feff}id,at,user,action,"), "{csv}");
    assert!(csv.contains(r#","'=SUM(1,2)&""é""""#) && !csv.contains(r#","="#), "{csv}");
    assert_eq!(csv.lines().count(), 1 + listed.as_array().unwrap().len());
    let saved = |file: &str| {
        redstone.ok(&["audit", "--user", "ada", "--export", file]);
        std::fs::read_to_string(redstone.scratch(file)).unwrap()
    };
    assert_eq!(saved("log.csv"), csv);
    let lines = saved("log.JSONL")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect::<Value>();
    assert_eq!(lines, listed);
    assert_eq!(each(&found(&["--action", "audit"]), "action"), ["audit.export"; 3]);
    for all in [shown, admin.get("/audit/export?format=jsonl").text()] {
        assert!(all.contains("file.write") && !all.contains("canary"), "{all}");
    }
    admin.get("/audit/export?format=xml").refused(400, "INVALID_ARGUMENT");
    ada.get("/audit/export").refused(403, "PERMISSION_DENIED");
}

#[test]
fn an_admin_sees_usage_and_takes_an_app_down_without_seeing_its_project() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let priced = Redstone::prepare().set("ai.input_price", 1000).set("ai.output_price", 0);
    let redstone = with_model(priced.set("agent.monthly_budget", 50), &model);
    let (admin, ada) = (Api::admin(&redstone), Api::member(&redstone, "ada"));
    let (site, url) = publish(&ada, "shop");
    ada.send("PUT", &format!("{site}/files/large.txt"), "x".repeat(2 << 20)).ok();
    ada.post(&format!("{site}/preview"), json!({})).ok();
    model.script([Step::say("It is a shop.").reporting_input_tokens(20_000)]);
    ada.post(&format!("{site}/tasks"), json!({"prompt": "canary?", "mode": "ask"})).ok();

    let usage = || admin.get("/usage?user=ada").ok()["users"][0].take();
    wait_until("the task's cost", || usage()["spent"] == 20.0);
    let all = redstone.ok(&["usage"]);
    let (hers, own) = (&all["users"][0], &all["users"][1]);
    assert_eq!([&hers["projects"], &hers["previews"], &hers["apps"]], [1; 3]);
    assert_eq!([&own["projects"], &own["storage_bytes"], &own["apps"]], [0; 3]);
    assert!((2 << 20..3 << 20).contains(&hers["storage_bytes"].as_u64().unwrap()), "{hers}");
    assert_eq!((&all["defaults"]["projects"], &all["monthly_budget"]), (&json!(50), &json!(50.0)));
    let apps = redstone.ok(&["hosted", "ls"]);
    assert_eq!([&apps[0]["owner"], &apps[0]["url"]], ["ada", &url]);
    assert!(!format!("{all}{apps}").contains("canary"));
    assert_eq!(redstone.ok(&["hosted", "ls", "--user", "admin"]), json!([]));
    redstone.ok(&["user", "stop", "ada"]);
    assert_eq!(usage()["previews"], 0);

    // Its owner has no way round a stop, and it outlasts a restart.
    let stop = |api: &Api| api.send("PATCH", "/hosted-apps/shop", r#"{"stopped": true}"#);
    let publish_again = || ada.post(&format!("{site}/releases"), json!({})).status;
    stop(&ada).refused(403, "PERMISSION_DENIED");
    admin.send("PATCH", "/hosted-apps/shop", "{}").refused(400, "INVALID_ARGUMENT");
    assert_eq!(http::get(&url).status, 200);
    assert_eq!(stop(&admin).ok()["state"], "suspended");
    assert_eq!(http::get(&url).status, 404);
    redstone.ok(&["restart", "redstoned"]);
    ada.send("DELETE", &format!("{site}/app"), "").ok();
    assert_ne!(publish_again(), 200);
    assert_eq!(http::get(&url).status, 404);
    redstone.ok(&["hosted", "start", "shop"]);
    assert_eq!((publish_again(), http::get(&url).status), (200, 200));

    admin.send("DELETE", &format!("/hosted-apps/{}", id_in(&site)), "").ok();
    assert_eq!(http::get(&url).status, 404);
    redstone.cli(&["hosted", "unpublish", "shop"]).failed_with("NOT_FOUND");
    admin.get(&site).refused(404, "NOT_FOUND");
    let log = redstone.ok(&["audit", "--user", "admin", "--project", id_in(&site)]);
    assert_eq!(each(&log, "action"), ["app.unpublish", "app.start", "app.stop"]);
}

#[test]
fn a_quota_can_be_none_or_unlimited_and_deleting_a_user_says_first_what_it_does() {
    let redstone = Redstone::prepare().set("quota.projects", 1).started();
    let ada = Api::member(&redstone, "ada");
    let create = |name: &str| ada.post("/projects", json!({"name": name, "starter": "static"}));
    let set = |to| {
        let user = redstone.ok(&["user", "set", "ada", "--projects", to]);
        (
            user["quotas"]["projects"].as_u64().unwrap(),
            text(&user["quota_modes"]["projects"]).to_owned(),
        )
    };
    assert_eq!(set("none"), (0, "none".into()));
    create("first").refused(403, "QUOTA_EXCEEDED");
    assert_eq!(set("0"), (1, "default".into()));
    let (site, url) = publish(&ada, "shop");
    create("second").refused(403, "QUOTA_EXCEEDED");
    assert_eq!(set("unlimited"), (0, "unlimited".into()));
    create("second").ok();

    let link = redstone.ok(&["share", "create", id_in(&site), "--name", "The client"]);
    assert_eq!(link["preview_stopped"], true);
    assert_eq!(each(&redstone.ok(&["share", "ls", id_in(&site)]), "name"), ["The client"]);

    let plan = redstone.ok(&["user", "rm", "ada", "--dry-run"]);
    assert_eq!(
        json!([plan["heir"], plan["projects"], plan["app_urls"]]),
        json!(["admin", 2, [url]])
    );
    let on_a_terminal = |user: &str, reply: &str| {
        let mut script = redstone.program("script");
        script.env("REDSTONE", host::binary("redstone"));
        script.args(["-qec", &format!("\"$REDSTONE\" user rm {user}"), "/dev/null"]);
        Running::with_input(&mut script, reply.as_bytes()).finish()
    };
    let declined = on_a_terminal("ada", "\n");
    let (said, _) = declined.stdout.split_once("Delete ada?").unwrap();
    assert!(said.contains("Their 2 projects pass to admin") && said.contains(&url), "{said}");
    assert_eq!((declined.status, http::get(&url).status), (1, 200));
    redstone.ok(&["user", "add", "bob"]);
    on_a_terminal("bob", "y\n").succeeded();

    let in_a_script = redstone.cli(&["user", "rm", "ada"]).succeeded();
    assert!(in_a_script.stderr.contains(&url) && in_a_script.json()["name"] == "ada");
    assert_eq!(each(&redstone.ok(&["user", "ls"]), "name"), ["admin"]);
    assert_eq!((each(&redstone.ok(&["ls"]), "id").len(), http::get(&url).status), (2, 404));
}
