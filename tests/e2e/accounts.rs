//! Users, sessions, tokens, quotas, share links and the audit log.

use std::io::{BufRead, BufReader, Write};

use redstone_tests::{
    Api, Browser, Redstone, Run, Running, Value, http, json, wait_for, wait_until,
};

use crate::projects::each;

const PASSWORD: &str = "canary-horse-battery";

fn code_in(link: &str) -> &str {
    link.split_once('=').unwrap().1.split_whitespace().next().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_printed_link_creates_the_admin_once_who_owns_the_earlier_projects() {
    let mut redstone = Redstone::start();
    redstone.import("early", &[("index.html", "hello")]);
    let token = redstone.ok(&["token", "create"]);
    let link = wait_for("the link", || Some(redstone.log().split_once("/#setup")?.1.to_owned()));
    redstone.up();
    let nobody = Api::anonymous(&redstone);
    let accept = |code: &str, password| {
        nobody.post("/setup", json!({"code": code, "name": "Ada", "password": password}))
    };
    accept("", PASSWORD).refused(401, "UNAUTHENTICATED");
    accept(code_in(&link), "short").refused(400, "INVALID_ARGUMENT");
    let accepted = accept(code_in(&link), PASSWORD);
    assert!(accepted.header("set-cookie").unwrap().contains("HttpOnly; SameSite=Strict"));
    let ada = nobody.with_session(&accepted);
    assert_eq!(each(&ada.get("/projects").ok()["projects"], "name"), ["early"]);
    assert_eq!(nobody.with_token(&token).get("/session").ok()["name"], "Ada");
    for link in redstone.log().split("/#setup").skip(1) {
        accept(code_in(link), "another password").refused(401, "UNAUTHENTICATED");
    }

    // A new password ends the other sessions, and a link from the command line ends them all.
    let elsewhere = nobody.with_session(&nobody.sign_in("ada", PASSWORD));
    let change = |old| {
        ada.post(
            "/session/password",
            json!({"old_password": old, "new_password": "the second one"}),
        )
    };
    change("not the password").refused(403, "PERMISSION_DENIED");
    elsewhere.get("/session").ok();
    change(PASSWORD).ok();
    elsewhere.get("/session").refused(401, "UNAUTHENTICATED");
    nobody.sign_in("ada", PASSWORD).refused(401, "UNAUTHENTICATED");
    ada.get("/session").ok();
    let reset = redstone.ok(&["user", "reset"]);
    let again = nobody.with_session(&accept(code_in(text(&reset["invite_url"])), PASSWORD));
    ada.get("/session").refused(401, "UNAUTHENTICATED");

    let cookie = &again.headers[0].1;
    let secrets =
        [PASSWORD, text(&token["token"]), code_in(cookie), code_in(text(&reset["invite_url"]))];
    for secret in secrets {
        let mut grep = redstone.program("grep");
        let found = Run::of(grep.args(["-rlF", secret]).arg(redstone.home.join("data")));
        assert_eq!((found.stdout.as_str(), found.stderr.as_str()), ("", ""));
        assert!(!redstone.log().contains(secret));
    }
    again.send("DELETE", "/session", "").ok();
    again.get("/session").refused(401, "UNAUTHENTICATED");
}

#[test]
fn guesses_are_rate_limited_and_a_user_can_be_shut_out_and_deleted() {
    let redstone = Redstone::start();
    let nobody = Api::anonymous(&redstone);
    let add = |name| {
        let mut command = redstone.command();
        command.args(["--json", "user", "add", name, "--password-stdin"]);
        Running::with_input(&mut command, format!("{PASSWORD}\n").as_bytes()).finish()
    };
    let (bob, _) = (add("bob").succeeded().json(), add("eve").succeeded());
    add("BOB").failed_with("ALREADY_EXISTS");
    let unknown = nobody.sign_in("nobody", PASSWORD).refused(401, "UNAUTHENTICATED");
    let mut guesses = (0..20).map(|number| nobody.sign_in("eve", &format!("guess {number}")));
    assert_eq!(guesses.next().unwrap().refused(401, "UNAUTHENTICATED"), unknown);
    let limited = guesses.find(|answer| answer.status != 401).unwrap();
    limited.refused(429, "RATE_LIMITED");
    assert!(limited.header("retry-after").is_some());

    let ways = [nobody.with_session(&nobody.sign_in("bob", PASSWORD)), nobody.with_token(&bob)];
    let site = ways[0].new_site("site");
    redstone.ok(&["user", "set", "bob", "--disabled", "true"]);
    nobody.sign_in("bob", PASSWORD).refused(401, "UNAUTHENTICATED");
    assert_eq!(ways.each_ref().map(|way| way.get(&site).status), [401, 401]);
    redstone.ok(&["user", "set", "bob", "--disabled", "false"]);
    assert_eq!(ways.each_ref().map(|way| way.get(&site).status), [401, 200]);

    // An operator can act as bob, or name his project by its id.
    redstone.import("site", &[("index.html", "the admin's")]);
    let as_bob = |arguments: &[&str]| {
        Run::of(
            redstone
                .command()
                .env("REDSTONE_TOKEN", text(&bob["token"]))
                .arg("--json")
                .args(arguments),
        )
    };
    let bobs = as_bob(&["ls"]).succeeded().json();
    assert_eq!(bobs, redstone.ok(&["ls", "--user", "bob"]));
    assert!(redstone.cat(text(&bobs[0]["id"]), "index.html").contains("<html"));
    as_bob(&["user", "ls"]).failed_with("PERMISSION_DENIED");

    redstone.cli(&["user", "rm", "admin"]).failed_with("PERMISSION_DENIED");
    redstone.cli(&["user", "set", "admin", "--admin", "false"]).failed_with("PERMISSION_DENIED");
    redstone.ok(&["user", "rm", "bob"]);
    assert_eq!(ways.each_ref().map(|way| way.get("/projects").status), [401, 401]);
    assert_eq!(each(&redstone.ok(&["ls"]), "name"), ["site", "site-2"]);
    assert_eq!(each(&redstone.ok(&["user", "ls"]), "name"), ["admin", "eve"]);
}

#[test]
fn quotas_hold_under_races_and_the_audit_log_has_no_content() {
    let redstone = Redstone::prepare()
        .set("quota.projects", 2)
        .set("quota.storage_mb", 1)
        .set("quota.previews", 1)
        .started();
    let bob = Api::member(&redstone, "bob");
    let race = |work: &(dyn Fn(usize) -> u16 + Sync)| {
        let mut statuses: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..4).map(|number| scope.spawn(move || work(number))).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        statuses.sort();
        statuses
    };
    let create = |number| {
        bob.post("/projects", json!({"name": format!("canary-{number}"), "starter": "static"}))
    };
    assert_eq!(race(&|number| create(number).status), [200, 200, 403, 403]);
    let listed = bob.get("/projects").ok();
    let sites: Vec<_> =
        each(&listed["projects"], "id").iter().map(|id| format!("/projects/{id}")).collect();
    bob.post(&format!("{}/fork", sites[0]), json!({})).refused(403, "QUOTA_EXCEEDED");

    let large = "canary ".repeat(60_000);
    let file = |number: usize| format!("{}/files/canary-{number}.txt", sites[number % 2]);
    assert_eq!(race(&|number| bob.send("PUT", &file(number), &large).status), [200, 200, 403, 403]);
    let tool = |name, arguments: Value| {
        bob.post(&format!("{}/tools/{name}", sites[0]), json!({"arguments": arguments.to_string()}))
            .ok()
    };
    let refusal = tool("write_file", json!({"path": "more.txt", "content": large}));
    assert!(text(&refusal["content"]).contains("QUOTA_EXCEEDED"), "{refusal}");
    for number in 0..4 {
        bob.send("PUT", &file(number), "").ok();
    }
    bob.send("PUT", &file(0), &large).ok();

    bob.post(&format!("{}/preview", sites[1]), json!({})).ok();
    bob.post(&format!("{}/preview", sites[0]), json!({})).refused(403, "QUOTA_EXCEEDED");
    assert!(text(&tool("check_preview", json!({}))["content"]).contains("quota"));
    bob.post(&format!("{}/preview", sites[1]), json!({})).ok();
    redstone.ok(&["user", "set", "bob", "--previews", "2", "--projects", "3"]);
    bob.post(&format!("{}/preview", sites[0]), json!({})).ok();
    create(9).ok();

    let log = redstone.ok(&["audit"]);
    let by_bob = |action: &str| {
        let is_it = |entry: &&Value| entry["user"] == "bob" && entry["action"] == action;
        log.as_array().unwrap().iter().filter(is_it).count()
    };
    assert_eq!([by_bob("project.create"), by_bob("file.write"), by_bob("tool.edit")], [3, 7, 1]);
    assert!(
        each(&log, "action").contains(&"user.quotas") && !log.to_string().contains("canary"),
        "{log}"
    );
    assert_eq!(redstone.ok(&["audit", "-n", "1"]), json!([log[0]]));
}

#[test]
fn a_private_preview_opens_for_its_owner_and_for_a_share_link_while_that_lasts() {
    let redstone = Redstone::prepare().set("preview.access", "private").started();
    let made = redstone.ok(&["user", "add", "bob"]);
    let bob = Api::anonymous(&redstone).with_token(&made);
    let site = bob.new_site("site");
    let share =
        |seconds| bob.post(&format!("{site}/shares"), json!({"valid_seconds": seconds})).ok();
    let (lasting, brief) = (share(0), share(1));
    let visit = |share: &Value| http::get(text(&share["url"]));
    assert_eq!(visit(&lasting).status, 404);

    let preview = bob.post(&format!("{site}/preview"), json!({})).ok();
    let page = format!("{}/", text(&preview["origin"]));
    assert_eq!(http::get(&page).status, 403);
    for entrance in [text(&preview["url"]), visit(&lasting).header("location").unwrap()] {
        let entered = http::get(entrance);
        let pass = entered.header("set-cookie").unwrap().split(';').next().unwrap();
        assert!(http::request("GET", &page, &[("cookie", pass)], "").text().contains("Your app"));
        assert_eq!(http::get(entrance).status, 403);
    }
    let browser = Browser::launch();
    let tab = browser.open(text(&lasting["url"]));
    tab.wait_for_text("Your app starts here");
    let secret = text(&lasting["url"]).rsplit('/').next().unwrap();
    bob.with_token(&json!({"token": secret})).get(&site).refused(401, "UNAUTHENTICATED");
    wait_until("the brief link to expire", || visit(&brief).status == 403);
    assert_eq!(
        each(&bob.get(&format!("{site}/shares")).ok()["shares"], "id"),
        [text(&lasting["id"])]
    );
    redstone.ok(&["share", "revoke", site.rsplit('/').next().unwrap(), text(&lasting["id"])]);
    assert_eq!(tab.goto(text(&lasting["url"])), 403);
    tab.wait_for_text("was revoked");

    // Revoking a token also ends the streams that it opened.
    let (mut stream, host) = http::connect(&bob.origin);
    let head = format!("Host: {host}\r\nAuthorization: Bearer {}", text(&made["token"]));
    write!(stream, "GET /api/v1{site}/logs?follow=true HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "HTTP/1.1 200 OK");
    redstone.ok(&[
        "token",
        "revoke",
        text(&redstone.ok(&["token", "ls", "--user", "bob"])[0]["id"]),
    ]);
    assert!(lines.any(|line| line.contains("UNAUTHENTICATED")));
}
