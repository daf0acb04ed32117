//! The API, the commands, the tools and the settings of each release are all still there.

use std::fs;

use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{FieldDescriptorProto, ServiceDescriptorProto};
use redstone_tests::{Value, json};

use super::facts::{Facts, breaks, describe};
use super::interface::{Interface, Setting};
use super::releases;

#[test]
fn nothing_that_a_release_offered_has_changed() {
    let interface = Interface::observe();
    let today = describe(&interface);
    if let Some(file) = releases::being_recorded("released", ".txt") {
        every_command_was_run(&interface);
        fs::write(file, today.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    }
    let descriptions = Vec::from_iter(releases::recorded("released"));
    assert!(!descriptions.is_empty());
    for file in descriptions {
        let released: Facts = fs::read_to_string(&file).unwrap().lines().map(Into::into).collect();
        let found = breaks(&released, &today);
        assert!(found.is_empty(), "this breaks {}:\n{}", file.display(), found.join("\n"));
    }

    let breaks_after = |change: Change| {
        let mut changed = interface.clone();
        change(&mut changed);
        let changed = describe(&changed);
        assert_ne!(changed, today);
        breaks(&today, &changed).join("\n")
    };
    for (expected, change) in BREAKS {
        let found = breaks_after(*change);
        assert!(found.contains(expected), "{expected:?} is not among:\n{found}");
    }
    for change in ADDITIONS {
        assert_eq!(breaks_after(*change), "");
    }
}

fn every_command_was_run(interface: &Interface) {
    let never_prints_json = ["redstone up", "redstone mcp"];
    for (command, help) in &interface.help {
        let was_run = interface
            .outputs
            .keys()
            .any(|line| format!("{line} ").starts_with(&format!("{command} ")));
        assert!(
            was_run || help.contains("Commands:") || never_prints_json.contains(&&**command),
            "add `{command}` to the script in interface.rs"
        );
    }
}

type Change = fn(&mut Interface);

/// Each kind of break, with a part of what the check must say about it.
#[rustfmt::skip]
const BREAKS: &[(&str, Change)] = &[
    ("gone: rpc Files/", |i| files_service(i).name = Some("Documents".into())),
    ("gone: rpc Files/ListFiles", |i| files_service(i).method.retain(|m| m.name() != "ListFiles")),
    ("gone: rpc Files/", |i| files_service(i).method.iter_mut().for_each(|m| m.server_streaming = None)),
    ("gone: rpc Files/", |i| files_service(i).method.iter_mut().for_each(|m| m.client_streaming = None)),
    ("gone: rpc Files/", |i| files_service(i).method[0].output_type = Some(".redstone.v1.Task".into())),
    ("gone: message File.path", |i| drop(file_fields(i).remove(0))),
    ("gone: message File.path", |i| file_fields(i)[0].number = Some(99)),
    ("gone: message File.path", |i| file_fields(i)[0].name = Some("name".into())),
    ("gone: message File.path", |i| file_fields(i)[0].set_type(Type::Bytes)),
    ("gone: message File.path", |i| file_fields(i)[0].set_label(Label::Repeated)),

    ("gone: route GET /api/v1/audit", |i| i.openapi["paths"]["/api/v1/audit"] = Value::Null),
    ("gone: route GET /api/v1/projects query page_size", |i| list_projects(i)["parameters"] = json!([])),
    ("new: route GET /api/v1/projects requires query", |i| list_projects(i)["parameters"][0]["required"] = true.into()),
    ("new: route POST /api/v1/session requires a caller", |i| i.openapi["paths"]["/api/v1/session"]["post"]["security"] = Value::Null),
    ("body.projects[].name is string", |i| project_fields(i)["name"] = json!({"type": "integer"})),

    ("gone: command redstone undo", |i| drop(i.help.remove("redstone undo"))),
    ("gone: command redstone ask has --detach", |i| reword(i, "redstone ask", "--detach", "--background")),
    ("gone: command redstone audit has -n", |i| reword(i, "redstone audit", "-n, ", "    ")),
    ("that defaults to react", |i| reword(i, "redstone new", "default: react", "default: vue")),
    ("that takes lint", |i| reword(i, "redstone run", " lint,", "")),
    ("new: command redstone fork requires argument 2", |i| reword(i, "redstone fork", "[NAME]", "<NAME>")),
    ("new: command redstone ls requires --user", |i| reword(i, "redstone ls", "[OPTIONS]", "--user <USER>")),

    ("gone: output `redstone status` json.api_url", |i| output(i, "redstone status").1["api_url"] = Value::Null),
    ("gone: output `redstone status` json.ready", |i| output(i, "redstone status").1["ready"] = "yes".into()),
    ("gone: output `redstone ls` json is array", |i| output(i, "redstone ls").1 = json!({"projects": []})),
    ("gone: output `redstone run app lint` exits with 1", |i| output(i, "redstone run app lint").0 = 0),

    ("gone: error CONFLICT", |i| drop(i.codes.remove("CONFLICT"))),
    ("gone: error CONFLICT", |i| drop(i.codes.insert("CONFLICT".into(), "Internal".into()))),
    ("gone: error for a stale write", |i| drop(i.refusals.insert("a stale write".into(), "412 CONFLICT".into()))),

    ("gone: mcp undo", |i| drop(i.tools.remove("mcp undo"))),
    ("gone: tool read_file.path", |i| read_file(i)["properties"]["path"] = json!({"type": "integer"})),
    ("new: tool read_file requires \"end_line\"", |i| read_file(i)["required"] = json!(["path", "end_line"])),

    ("gone: setting api.port", |i| drop(i.settings.remove("api.port"))),
    ("gone: setting agent.steps defaults", |i| setting(i, "agent.steps").default = 5.into()),
    ("gone: setting agent.steps ranges", |i| setting(i, "agent.steps").range = Some((1.0, 100.0))),
    ("gone: setting ai.allowed_hosts", |i| setting(i, "ai.allowed_hosts").default = json!([])),
    ("gone: setting log.level takes", |i| setting(i, "log.level").choices.truncate(1)),
];

#[rustfmt::skip]
const ADDITIONS: &[Change] = &[
    |i| files_service(i).method.push(Default::default()),
    |i| file_fields(i).push(FieldDescriptorProto { number: Some(99), ..Default::default() }),
    |i| i.openapi["paths"]["/api/v1/more"] = i.openapi["paths"]["/api/v1/tasks/{task}"].clone(),
    |i| project_fields(i)["colour"] = json!({"type": "string"}),
    |i| drop(i.help.insert("redstone more".into(), i.help["redstone cat"].clone())),
    |i| reword(i, "redstone ls", "Options:\n", "Options:\n      --all  Everything\n"),
    |i| reword(i, "redstone rename", "<NAME>", "[NAME]"),
    |i| output(i, "redstone status").1["colour"] = "red".into(),
    |i| drop(i.codes.insert("MORE".into(), "Internal".into())),
    |i| read_file(i)["properties"]["more"] = json!({"type": "string"}),
    |i| drop(i.tools.insert("tool more".into(), i.tools["tool read_file"].clone())),
    |i| drop(i.settings.insert("api.more".into(), i.settings["api.port"].clone())),
    |i| setting(i, "agent.steps").range = Some((0.0, 1e9)),
    |i| setting(i, "preview.frame_ancestors").default = json!(["https://more.example"]),
];

fn files_service(interface: &mut Interface) -> &mut ServiceDescriptorProto {
    let mut services = interface.schema.file.iter_mut().flat_map(|file| &mut file.service);
    services.find(|service| service.name() == "Files").unwrap()
}

fn file_fields(interface: &mut Interface) -> &mut Vec<FieldDescriptorProto> {
    let mut messages = interface.schema.file.iter_mut().flat_map(|file| &mut file.message_type);
    &mut messages.find(|message| message.name() == "File").unwrap().field
}

fn list_projects(interface: &mut Interface) -> &mut Value {
    &mut interface.openapi["paths"]["/api/v1/projects"]["get"]
}

fn project_fields(interface: &mut Interface) -> &mut Value {
    &mut interface.openapi["components"]["schemas"]["Project"]["properties"]
}

fn reword(interface: &mut Interface, command: &str, old: &str, new: &str) {
    let help = interface.help.get_mut(command).unwrap();
    *help = help.replace(old, new);
}

fn output<'a>(interface: &'a mut Interface, line: &str) -> &'a mut (i32, Value) {
    interface.outputs.get_mut(line).unwrap()
}

fn read_file(interface: &mut Interface) -> &mut Value {
    interface.tools.get_mut("tool read_file").unwrap()
}

fn setting<'a>(interface: &'a mut Interface, name: &str) -> &'a mut Setting {
    interface.settings.get_mut(name).unwrap()
}
