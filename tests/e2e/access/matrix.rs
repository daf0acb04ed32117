//! Calls every route with every role and every scope of a token (U3).
//!
//! Most calls leave their fields empty, so that one which is let in is soon refused by its handler.
//! `no_route_shows_or_touches_what_is_another_users` has each succeed.

use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Api, Redstone, Value, http::Response, json};

use super::expected::Role::{self, Admin, Anyone, Editor, Owner, Viewer};
use super::expected::{self, Need, changes, reads, wide};
use super::operation::Operation;
use crate::tasks::{KEY, with_model};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    All,
    ThisProject,
    AnotherProject,
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Hidden,
    Denied,
    LetIn,
}

fn outcome(answer: &Response) -> Outcome {
    let says = |words| answer.text().contains(words);
    assert!(answer.status != 401 && answer.status < 500, "{}", answer.text());
    match answer.status {
        404 if says("there is no project") || says("there is no task") => Outcome::Hidden,
        403 if !says("password is wrong") => Outcome::Denied,
        _ => Outcome::LetIn,
    }
}

fn due(need: Need, role: Role, reach: Reach, read_only: bool) -> Outcome {
    let is_too_narrow = need.changes && read_only || need.is_wide && reach != Reach::All;
    if role < need.role || is_too_narrow { Outcome::Denied } else { Outcome::LetIn }
}

/// A route's plain call, and those in which a field asks for more.
fn variants(operation: &Operation) -> Vec<(Value, Need)> {
    let need = expected::of(&operation.id);
    let mut all = vec![(json!({}), need)];
    if operation.takes("published") {
        all.push((json!({"published": true}), Need { role: Owner, ..need }));
    }
    match operation.id.as_str() {
        "WriteFile" | "DeleteFile" => all.push((json!({"path": ".env"}), changes(Owner))),
        "QueryDatabase" => all.push((json!({"write": true}), changes(Editor))),
        "ExportProject" => all.push((json!({"build": true}), changes(Viewer))),
        "ForkProject" => all.push((json!({"with_data": true}), wide(changes(Owner)))),
        _ => {}
    }
    all
}

fn tools(api: &Api) -> Vec<(Value, Need)> {
    let listed = api.get("/tools").ok()["tools"].take();
    let call = |tool: &Value| {
        let name = tool["name"].as_str().unwrap();
        let only_reads = ["list_files", "read_file", "search_files"].contains(&name);
        let need = if only_reads { reads(Viewer) } else { changes(Editor) };
        (json!({"tool": name, "arguments": "not JSON"}), need)
    };
    listed.as_array().unwrap().iter().map(call).collect()
}

fn id_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

#[test]
fn every_route_of_a_project_answers_each_role_and_token_as_the_manual_says() {
    let model = ModelServer::start(Protocol::Chat, KEY);
    let redstone = with_model(Redstone::prepare(), &model);
    let users = [Anyone, Viewer, Editor, Owner].map(|role| {
        let user = Api::member(&redstone, role.name());
        (role, user.new_site("another"), user)
    });
    let owner = &users[3].2;
    let mut operations = Operation::all(owner);
    operations.retain(Operation::is_about_a_project);
    // With PostgreSQL, each look at the data would start it.
    operations
        .sort_by_key(|one| ["AddDatabase", "DeleteProject"].iter().position(|id| *id == one.id));
    let mut wrong = Vec::new();
    for reach in [Reach::All, Reach::ThisProject, Reach::AnotherProject] {
        let site = owner.new_site(&format!("{reach:?}"));
        for role in [Viewer.name(), Editor.name()] {
            owner.post(&format!("{site}/members"), json!({"user": role, "role": role})).ok();
        }
        model.script([Step::say("Nothing to do.")]);
        let task =
            owner.post(&format!("{site}/tasks"), json!({"prompt": "look"})).ok()["id"].take();
        owner.get(&format!("/tasks/{}/events", task.as_str().unwrap())).events();

        let mut callers = Vec::new();
        for (role, another, user) in &users {
            for read_only in [true, false] {
                let project = ["", id_of(&site), id_of(another)][reach as usize];
                let made =
                    user.post("/tokens", json!({"project": project, "read_only": read_only}));
                if (*role, reach) == (Anyone, Reach::ThisProject) {
                    made.refused(404, "NOT_FOUND");
                } else {
                    callers.push((*role, read_only, user.with_token(&made.ok())));
                }
            }
        }
        for operation in &operations {
            let more = if operation.id == "CallTool" { tools(owner) } else { Vec::new() };
            for (mut values, need) in variants(operation).into_iter().chain(more) {
                (values["project"], values["task"]) = (json!(id_of(&site)), task.clone());
                values["number"] = json!("1");
                for (role, read_only, caller) in &callers {
                    let due = match *role == Anyone || reach == Reach::AnotherProject {
                        true => Outcome::Hidden,
                        false => due(need, *role, reach, *read_only),
                    };
                    let (id, seen) = (&operation.id, outcome(&operation.call(caller, &values)));
                    if seen != due {
                        let who = format!("{role:?}, {reach:?}, read-only {read_only}");
                        wrong.push(format!("{id} {values} by {who}: {seen:?}, not {due:?}"));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_other_route_answers_each_user_and_token_as_the_manual_says() {
    let redstone = Redstone::start();
    let admin = redstone.ok(&["user", "add", Admin.name(), "--admin"]);
    let admin = Api::anonymous(&redstone).with_token(&admin);
    let mut operations = Operation::all(&admin);
    operations.retain(|one| !one.is_about_a_project() && one.schema["security"] != json!([]));
    let mut wrong = Vec::new();
    for (role, user) in [(Anyone, Api::member(&redstone, "ada")), (Admin, admin)] {
        let site = user.new_site("site");
        for (reach, project) in [(Reach::All, ""), (Reach::ThisProject, id_of(&site))] {
            for read_only in [true, false] {
                let made =
                    user.post("/tokens", json!({"project": project, "read_only": read_only}));
                let caller = user.with_token(&made.ok());
                for operation in &operations {
                    let values = match operation.id.as_str() {
                        "TestModel" => json!({"model": {"provider": "none", "api_key": "none"}}),
                        "ListModels" => json!({"account": {"provider": "none"}}),
                        _ => json!({"project": project}),
                    };
                    let due = due(expected::of(&operation.id), role, reach, read_only);
                    let (id, seen) = (&operation.id, outcome(&operation.call(&caller, &values)));
                    if seen != due {
                        let who = format!("{role:?}, {reach:?}, read-only {read_only}");
                        wrong.push(format!("{id} by {who}: {seen:?}, not {due:?}"));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
