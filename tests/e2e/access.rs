//! Walks the API's schema, over HTTP and gRPC, to show who is let in and what they can reach.

mod expected;
mod matrix;
mod operation;

use prost::Message;
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::name_server::NameServer;
use redstone_tests::{Api, Redstone, Run, Value, json};

use self::expected::{Need, Role};
use self::operation::Operation;
use crate::tasks::{KEY, with_model};

const PROJECT_NAME: &str = "hidden-plans";
const GIF: &str = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const MISSING: [(&str, &str); 2] =
    [("project", "pr0123456789abcdef"), ("task", "tk0123456789abcdef")];

/// Gives a user one of everything, and returns values for any request about those things.
fn furnish(owner: &Api, model: &ModelServer) -> Value {
    let project = owner.new_site(PROJECT_NAME);
    owner.send("PUT", &format!("{project}/files/a.txt"), "a").ok();
    owner.send("PUT", &format!("{project}/files/index.html"), "<html>").ok();
    let version = owner.get(&format!("{project}/versions")).ok()["versions"][0]["id"].take();
    for _ in 0..2 {
        owner.post(&format!("{project}/releases"), json!({})).ok();
    }
    model.script([Step::say("Nothing to do.")]);
    let request = json!({"prompt": "look", "images": [{"data": GIF}]});
    let task = owner.post(&format!("{project}/tasks"), request).ok();
    owner.get(&format!("/tasks/{}/events", task["id"].as_str().unwrap())).events();
    json!({
        "project": task["project_id"],
        "task": task["id"],
        "version": version,
        "secret": false,
        "value": "a value",
        "host": "hidden-plans.localhost",
        "snapshot": owner.post(&format!("{project}/snapshots"), json!({})).ok()["id"],
        "share": owner.post(&format!("{project}/shares"), json!({})).ok()["id"],
        "id": owner.post("/tokens", json!({})).ok()["id"],
        "user": owner.get("/session").ok()["name"],
        "path": "index.html", "source": "a.txt", "destination": "b.txt", "query": "html",
        "operation": "lint", "tool": "list_files", "prompt": "go", "name": "other",
        "table": "notes", "answer": "yes", "number": "1",
        "host": "plans.example.com",
    })
}

fn with(values: &Value, changes: &[(&str, &str)]) -> Value {
    let mut values = values.clone();
    changes.iter().for_each(|(name, value)| values[name] = json!(value));
    values
}

#[test]
fn every_route_but_signing_in_needs_a_session_or_a_token() {
    let redstone = Redstone::start();
    let (admin, nobody) = (Api::admin(&redstone), Api::anonymous(&redstone));
    let revoked = redstone.ok(&["token", "create"]);
    nobody.with_token(&revoked).get("/projects").ok();
    redstone.ok(&["token", "revoke", revoked["id"].as_str().unwrap()]);
    let invite = redstone.ok(&["user", "reset"])["invite_url"].take();
    let code = invite.as_str().unwrap().split_once('=').unwrap().1;
    let strangers = [
        nobody.clone(),
        nobody.with("x-forwarded-for", "127.0.0.1"),
        nobody.with_token(&revoked),
        nobody.with_token(&json!({"token": code})),
        nobody.with("cookie", &format!("redstone-session={code}")).with("origin", &nobody.origin),
    ];
    let (open, guarded): (Vec<_>, Vec<_>) =
        Operation::all(&admin).into_iter().partition(|one| one.schema["security"] == json!([]));
    let mut open = Vec::from_iter(open.iter().map(|one| one.id.as_str()));
    open.sort_unstable();
    let ways_in = "AcceptInvite BeginSignOn FinishSignOn GetSignInOptions ReadInvite SignIn";
    assert_eq!(open.join(" "), ways_in);
    for operation in guarded {
        let code = if operation.id == "GetSelf" { "SETUP_REQUIRED" } else { "UNAUTHENTICATED" };
        for stranger in &strangers {
            operation.call(stranger, &json!({})).refused(401, code);
        }
    }
    for password in ["", "admin", "password", "redstone"] {
        nobody.sign_in("admin", password).refused(401, "UNAUTHENTICATED");
    }
}

#[test]
fn no_route_shows_or_touches_what_is_another_users() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = NameServer::start().asked_by(Redstone::prepare());
    let redstone = with_model(redstone.set("connections.allow", json!(["*.example.com"])), &model);
    let (ada, bob) = (Api::member(&redstone, "ada"), Api::member(&redstone, "bob"));
    let adas = furnish(&ada, &model);
    let [project, task] = ["project", "task"].map(|name| adas[name].as_str().unwrap());
    let (mut owned, others): (Vec<_>, Vec<_>) =
        Operation::all(&ada).into_iter().partition(Operation::is_about_a_project);

    for stranger in [&bob, &Api::admin(&redstone)] {
        for operation in &owned {
            let refusal = |values| operation.call(stranger, values).refused(404, "NOT_FOUND");
            let (missing, by_name) =
                (with(&adas, &MISSING), with(&adas, &[("project", PROJECT_NAME)]));
            let disguised =
                refusal(&adas).replace(project, MISSING[0].1).replace(task, MISSING[1].1);
            assert_eq!(disguised, refusal(&missing), "{}", operation.id);
            refusal(&by_name);
        }
        assert_eq!(stranger.get("/projects").ok()["projects"], json!([]));
    }
    // Nor through a project of one's own.
    let own = bob.new_site(PROJECT_NAME);
    bob.send("DELETE", &format!("{own}/shares/{}", adas["share"].as_str().unwrap()), "")
        .refused(404, "NOT_FOUND");
    bob.get(&format!("{own}/diff?from={}", adas["snapshot"].as_str().unwrap()))
        .refused(404, "NOT_FOUND");

    let for_anyone = [
        "LinkSignOn",
        "UnlinkSignOn",
        "ListTeamApps",
        "GetSelf",
        "SignOut",
        "ChangePassword",
        "GetServer",
        "TestModel",
        "GetInstructions",
        "GetSpending",
        "GetOpenapi",
        "ListStarters",
        "CreateProject",
        "ImportProject",
        "ImportRepository",
        "ListTools",
    ];
    let guarded = others.iter().filter(|one| one.schema["security"] != json!([]));
    for operation in guarded.filter(|one| !for_anyone.contains(&one.id.as_str())) {
        let answer = operation.call(&bob, &adas);
        match operation.id.as_str() {
            "RevokeToken" | "EnterApp" => answer.refused(404, "NOT_FOUND"),
            _ => answer.refused(403, "PERMISSION_DENIED"),
        };
    }

    // The same calls work with the least role and the narrowest token that should do.
    let team = [(Role::Viewer, "vic"), (Role::Editor, "eve")].map(|(role, name)| {
        let member = Api::member(&redstone, name);
        redstone.ok(&["member", "add", project, name, "--role", role.name()]);
        member
    });
    let narrowed = [&team[0], &team[1], &ada].map(|user| {
        [true, false].map(|read_only| {
            let limits = json!({"project": project, "read_only": read_only});
            user.with_token(&user.post("/tokens", limits).ok())
        })
    });
    model.script([Step::say("Again nothing.")]);
    // Deletions go from the inside out.
    owned.sort_by_key(|one| (one.method == "DELETE").then_some(std::cmp::Reverse(one.path.len())));
    for operation in owned {
        let Need { role, changes, .. } = expected::of(&operation.id);
        let least = &narrowed[role as usize - Role::Viewer as usize][usize::from(changes)];
        let answer = match operation.id.as_str() {
            "ForkProject" => operation.call(&team[0], &with(&adas, &[("name", "copy")])),
            "AddMember" | "RemoveMember" => {
                operation.call(least, &with(&adas, &[("user", "bob"), ("role", "viewer")]))
            }
            "TransferProject" => {
                operation.call(least, &with(&adas, &[("user", "bob")])).ok();
                operation.call(&bob, &adas)
            }
            "RevokeShare" => {
                let made = ada.post(&format!("/projects/{project}/shares"), json!({})).ok();
                operation.call(least, &with(&adas, &[("share", made["id"].as_str().unwrap())]))
            }
            "DeleteRelease" => {
                let all = ada.get(&format!("/projects/{project}/releases")).ok();
                let old =
                    all["releases"].as_array().unwrap().iter().find(|one| one["live"] == false);
                operation
                    .call(least, &with(&adas, &[("release", old.unwrap()["id"].as_str().unwrap())]))
            }
            "BindSecret" => {
                let secret = json!({"name": "KEY", "value": "one-long-word"});
                ada.post(&format!("/projects/{project}/secrets"), secret).ok();
                operation.call(
                    least,
                    &json!({"project": project, "name": "KEY", "hosts": [adas["host"]]}),
                )
            }
            "DeclineSecret" => {
                let request = json!({"arguments": r#"{"name": "WANTED", "reason": "to work"}"#});
                ada.post(&format!("/projects/{project}/tools/request_secret"), request).ok();
                operation.call(least, &with(&adas, &[("name", "WANTED")]))
            }
            "KeepPath" | "UnkeepPath" => {
                operation.call(least, &with(&adas, &[("path", "uploads")]))
            }
            "RestoreData" | "DeleteDataSnapshot" => {
                let taken =
                    ada.post(&format!("/projects/{project}/data/snapshots"), json!({})).ok();
                operation.call(least, &with(&adas, &[("snapshot", taken["id"].as_str().unwrap())]))
            }
            _ => operation.call(least, &adas),
        };
        // A site has no database and no file to find, which no stranger is told.
        if operation.schema["tags"] == json!(["Databases"]) && answer.status != 200 {
            assert!(answer.refused(404, "NOT_FOUND").contains("data"), "{}", operation.id);
            continue;
        }
        let expected = match operation.id.as_str() {
            "ChangePackages" | "ImportData" | "UpdateProject" | "ConnectGit"
            | "ResolveGitConflict" => 400,
            "FetchGit" | "PullGit" | "PushGit" if answer.text().contains("no git repository") => {
                404
            }
            // The task asked nothing and opened no page, which no stranger is told either.
            "AnswerTask" => 409,
            "GetTaskScreenshot" if answer.text().contains("no screenshot") => 404,
            _ => 200,
        };
        assert_eq!(answer.status, expected, "{}: {}", operation.id, answer.text());
    }
}

#[test]
fn no_rpc_takes_a_bad_token_or_reaches_another_users_project() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(NameServer::start().asked_by(Redstone::prepare()), &model);
    let [ada, bob] = ["ada", "bob"].map(|name| redstone.ok(&["user", "add", name]));
    let adas = furnish(&Api::anonymous(&redstone).with_token(&ada), &model).to_string();
    let call = |made: &Value, rpc: &str| {
        let header = format!("authorization: Bearer {}", made["token"].as_str().unwrap());
        let socket = format!("unix://{}/run/api.sock", redstone.home.display());
        let mut grpcurl = redstone.program("grpcurl");
        Run::of(grpcurl.args([
            "-plaintext",
            "-allow-unknown-fields",
            "-H",
            &header,
            "-d",
            &adas,
            &socket,
            rpc,
        ]))
    };
    let schema = prost_types::FileDescriptorSet::decode(redstone_proto::V1_DESCRIPTORS).unwrap();
    let names_a_project = |request: &str| {
        let mut messages = schema.file.iter().flat_map(|file| &file.message_type);
        let request = messages.find(|message| request.ends_with(&format!(".{}", message.name())));
        request.unwrap().field.iter().any(|field| field.name() == "project")
    };
    let mut hidden = 0;
    for service in schema.file.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            let rpc = format!("redstone.v1.{}/{}", service.name(), method.name());
            let refusal = call(&json!({"token": "wrong"}), &rpc).stderr;
            assert!(refusal.contains("Code: Unauthenticated"), "{rpc}: {refusal}");
            if names_a_project(method.input_type()) && method.name() != "CreateToken" {
                let refusal = call(&bob, &rpc).stderr;
                assert!(refusal.contains("there is no project"), "{rpc}: {refusal}");
                hidden += 1;
            }
        }
    }
    assert!(hidden > 30);
    assert!(
        call(&ada, "redstone.v1.Projects/GetProject").succeeded().stdout.contains(PROJECT_NAME)
    );
}

#[test]
fn the_socket_admits_only_root_and_the_homes_owner() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    const STRANGER: u32 = 54_321;
    let redstone = Redstone::start();
    redstone.ok(&["ls"]);
    let copy = redstone.scratch("redstone");
    std::fs::copy(redstone_tests::host::binary("redstone"), &copy).unwrap();
    let open_up =
        |path: &std::path::Path| std::fs::set_permissions(path, PermissionsExt::from_mode(0o777));
    open_up(copy.parent().unwrap()).unwrap();
    let refusal = || {
        let mut stranger = redstone.program(&copy);
        Run::of(stranger.args(["--json", "ls"]).uid(STRANGER).gid(STRANGER))
            .failed_with("PERMISSION_DENIED")
    };
    assert!(refusal().contains("answers only to root"));
    // redstoned asks the kernel too, and does not rely on the socket's mode.
    open_up(&redstone.home.join("run/api.sock")).unwrap();
    assert!(refusal().contains("may not call"));
}
