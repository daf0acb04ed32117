//! Makes `docs/openapi.json` from the table of routes and the protobuf schema, with its comments.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::Method;
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use serde_json::{Map, Value, json};

use super::routes::{self, Handler, Route};

/// The routes that gRPC lacks: their name, request, answer and description.
const OWN: &[(&str, &str, &str, &str)] = &[
    ("SignIn", "SignInRequest", "User", "Begins a session, in an HttpOnly cookie."),
    ("AcceptInvite", "AcceptInviteRequest", "User", "Spends a one-time link, and signs in."),
    ("ReadInvite", "ReadInviteRequest", "Invitation", "Whose a one-time link is. It is not spent."),
    ("GetSignInOptions", "GetSelfRequest", "SignInOptions", "The ways to sign in."),
    ("BeginSignOn", "BeginSignOnRequest", "SignOnRedirect", "Sets out for the provider."),
    ("FinishSignOn", "FinishSignOnRequest", "User", "Takes the provider's answer, and signs in."),
    (
        "LinkSignOn",
        "LinkSignOnRequest",
        "SignOnRedirect",
        "Sets out to link the session's account.",
    ),
    ("UnlinkSignOn", "GetSelfRequest", "User", "Unlinks the session's account from the provider."),
    ("SignOut", "GetSelfRequest", "User", "Ends the session."),
    ("GetOpenapi", "GetSelfRequest", "", "This document."),
];

#[derive(Clone, Default)]
struct Rpc {
    service: String,
    description: String,
    request: String,
    answer: String,
    uploads: bool,
    streams: bool,
}

#[derive(Default)]
struct Schema {
    rpcs: BTreeMap<String, Rpc>,
    messages: BTreeMap<String, Value>,
}

impl Schema {
    fn load() -> Self {
        let mut schema = Self::default();
        for file in FileDescriptorSet::decode(redstone_proto::V1_DESCRIPTORS).unwrap().file {
            for (index, message) in (0..).zip(&file.message_type) {
                schema.messages.insert(message.name().into(), object(&file, index, message));
            }
            for (index, service) in (0..).zip(&file.service) {
                for (place, method) in (0..).zip(&service.method) {
                    let rpc = Rpc {
                        service: service.name().into(),
                        description: comment(&file, &[6, index, 2, place]),
                        request: short(method.input_type()),
                        answer: short(method.output_type()),
                        uploads: method.client_streaming(),
                        streams: method.server_streaming(),
                    };
                    assert!(schema.rpcs.insert(method.name().into(), rpc).is_none());
                }
            }
        }
        for (name, request, answer, description) in OWN.iter().copied() {
            let service = if answer.is_empty() { "Server" } else { "Accounts" }.into();
            let (request, answer, description) =
                (request.into(), answer.into(), description.into());
            let rpc = Rpc { service, description, request, answer, ..Default::default() };
            schema.rpcs.insert(name.into(), rpc);
        }
        schema
    }

    fn operation(&self, route: &Route) -> Value {
        let (name, error) = (camel_case(route.name), reference("responses", "Error"));
        let rpc = &self.rpcs[&name];
        let mut operation = json!({"operationId": name, "tags": [rpc.service]});
        describe(&mut operation, &rpc.description);
        let mut fields = self.messages[&rpc.request]["properties"].as_object().unwrap().clone();
        let mut parameters = Vec::new();
        for name in route.path.split(['{', '}']).skip(1).step_by(2) {
            let name = name.trim_start_matches('*');
            let schema = fields.shift_remove(name).unwrap();
            parameters
                .push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        }
        // A task's id is enough, and an upload's body and headers say the rest.
        let project = route.path.contains("{task}").then_some("project");
        for implied in project.into_iter().chain(["data", "more", "if_hash", "if_absent"]) {
            fields.shift_remove(implied);
        }
        if [Method::POST, Method::PATCH].contains(&route.method) && !rpc.uploads {
            if !fields.is_empty() {
                let schema =
                    json!({"type": "object", "properties": fields, "additionalProperties": false});
                operation["requestBody"] =
                    json!({"content": {"application/json": {"schema": schema}}});
            }
        } else {
            let query = |(name, schema)| json!({"name": name, "in": "query", "schema": schema});
            parameters.extend(fields.into_iter().map(query));
        }
        if rpc.uploads {
            operation["requestBody"] =
                json!({"required": true, "content": bytes("application/octet-stream")});
        }
        parameters.extend(headers(route.name).iter().map(|(name, description)| {
            json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}})
        }));
        if !parameters.is_empty() {
            operation["parameters"] = parameters.into();
        }
        let success = json!({"description": "Done.", "content": self.content(route, rpc)});
        operation["responses"] = json!({"200": success, "default": error});
        if matches!(route.handler, Handler::Open(_)) {
            operation["security"] = json!([]);
        }
        operation
    }

    fn content(&self, route: &Route, rpc: &Rpc) -> Value {
        let answer = json!({"schema": reference("schemas", &rpc.answer)});
        match route.name {
            "backup" | "export_data" => bytes("application/x-tar"),
            "export_project" => bytes("application/zip"),
            "get_task_screenshot" => bytes("image/jpeg"),
            "get_task_image" => bytes("image/*"),
            "export_audit" => {
                let text = json!({"schema": {"type": "string"}});
                json!({"text/csv": text, "application/jsonl": text})
            }
            "export_csv" => bytes("text/csv"),
            "read_file" | "read_data_file" => bytes("application/octet-stream"),
            "get_metrics" => json!({"text/plain": {"schema": {"type": "string"}}}),
            "get_openapi" => json!({"application/json": {"schema": {"type": "object"}}}),
            _ if !rpc.streams => json!({"application/json": answer}),
            _ => match self.messages[&rpc.answer]["properties"].get("result") {
                Some(result) => {
                    json!({"application/json": {"schema": result}, "text/event-stream": events(&rpc.answer)})
                }
                None => json!({"text/event-stream": events(&rpc.answer)}),
            },
        }
    }

    /// Adds every message that `value` refers to, at any depth.
    fn gather(&self, value: &Value, used: &mut BTreeMap<String, Value>) {
        let name = value["$ref"].as_str().and_then(|to| to.strip_prefix("#/components/schemas/"));
        if let Some(name) = name
            && used.insert(name.into(), self.messages[name].clone()).is_none()
        {
            self.gather(&self.messages[name], used);
        }
        let (fields, items) = (value.as_object().into_iter(), value.as_array().into_iter());
        fields.flat_map(Map::values).chain(items.flatten()).for_each(|v| self.gather(v, used));
    }

    fn document(&self) -> Value {
        let mut paths = json!({});
        for route in routes::ALL {
            let path = format!("{}{}", routes::PREFIX, route.path.replace('*', ""));
            paths[path][route.method.as_str().to_lowercase()] = self.operation(route);
        }
        let error = failure();
        let mut schemas = BTreeMap::new();
        self.gather(&json!([paths, error]), &mut schemas);
        // A request may leave out any field.
        let mut sent = BTreeMap::new();
        let operations = paths.as_object().unwrap().values().filter_map(Value::as_object);
        operations
            .flat_map(Map::values)
            .for_each(|one| self.gather(&one["requestBody"], &mut sent));
        for name in sent.keys() {
            schemas.get_mut(name).unwrap().as_object_mut().unwrap().shift_remove("required");
        }
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Redstone",
                "version": "1",
                "description": "`project` takes a project's id or its name. The schema of a \
                    `text/event-stream` is that of each event.",
            },
            "security": [{"token": []}, {"session": []}],
            "paths": paths,
            "components": {
                "securitySchemes": {
                    "token": {"type": "http", "scheme": "bearer"},
                    "session": {"type": "apiKey", "in": "cookie", "name": "redstone-session"},
                },
                "responses": {
                    "Error": {"description": "Refused or failed.", "content": {"application/json": {"schema": error}}},
                },
                "schemas": schemas,
            },
        })
    }
}

fn headers(route: &str) -> &'static [(&'static str, &'static str)] {
    match route {
        "write_file" => &[
            ("If-Match", "Fail with CONFLICT unless the file still has this ETag."),
            ("If-None-Match", "With `*`, fail with ALREADY_EXISTS if there is such a file."),
        ],
        "watch_task" => &[("Last-Event-ID", "Resume after this event.")],
        _ => &[],
    }
}

fn object(file: &FileDescriptorProto, index: i32, message: &DescriptorProto) -> Value {
    match message.name() {
        "Cell" => return json!({"type": ["boolean", "number", "string", "null"]}),
        "Row" => return json!({"type": "array", "items": reference("schemas", "Cell")}),
        _ => {}
    }
    let mut object = json!({"type": "object", "properties": {}});
    describe(&mut object, &comment(file, &[4, index]));
    for (place, field) in (0..).zip(&message.field) {
        let mut property = property(field);
        describe(&mut property, &comment(file, &[4, index, 2, place]));
        object["properties"][field.name()] = property;
    }
    // An answer has every field, but for those of a `oneof` and the optional ones.
    let always = message.field.iter().filter(|field| field.oneof_index.is_none());
    let is_left_out = |field: &&str| {
        [("Task", "error"), ("Secret", "header")].contains(&(message.name(), *field))
    };
    object["required"] = always.map(|field| field.name()).filter(|f| !is_left_out(f)).collect();
    object
}

fn property(field: &FieldDescriptorProto) -> Value {
    let one = match field.r#type() {
        Type::String => json!({"type": "string"}),
        Type::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Uint32 | Type::Uint64 => json!({"type": "integer", "minimum": 0}),
        Type::Int32 | Type::Int64 => json!({"type": "integer"}),
        Type::Double => json!({"type": "number"}),
        Type::Message => reference("schemas", &short(field.type_name())),
        other => panic!("{} has the type {other:?}, which has no JSON form yet", field.name()),
    };
    let may_be_null =
        field.proto3_optional() || field.r#type() == Type::Message && field.oneof_index.is_none();
    match field.label() {
        Label::Repeated => json!({"type": "array", "items": one}),
        _ if may_be_null => json!({"anyOf": [one, {"type": "null"}]}),
        _ => one,
    }
}

/// `path` is a path of field numbers and indexes into the file's descriptor.
fn comment(file: &FileDescriptorProto, path: &[i32]) -> String {
    let mut places = file.source_code_info.iter().flat_map(|info| &info.location);
    let text = places.find(|place| place.path == path).map_or("", |place| place.leading_comments());
    let prose = text.lines().filter_map(|line| match line.trim() {
        "Access: admin" => Some("For admins."),
        line => (!line.starts_with("Route:") && !line.starts_with("Access:")).then_some(line),
    });
    prose.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn describe(value: &mut Value, description: &str) {
    if !description.is_empty() {
        value["description"] = description.into();
    }
}

fn reference(part: &str, name: &str) -> Value {
    json!({"$ref": format!("#/components/{part}/{name}")})
}

/// The data of each event is `message` as JSON, or in a last one of the type `error` a failure.
fn events(message: &str) -> Value {
    let text = json!({"type": "string"});
    let content = json!({"anyOf": [reference("schemas", message), failure()]});
    let data =
        json!({"type": "string", "contentMediaType": "application/json", "contentSchema": content});
    let fields = json!({"data": data, "event": text, "id": text});
    json!({"schema": {"type": "object", "properties": fields, "required": ["data"]}})
}

fn failure() -> Value {
    let fields = json!({"error": reference("schemas", "Failure")});
    json!({"type": "object", "properties": fields, "required": ["error"]})
}

fn bytes(media: &str) -> Value {
    json!({media: {"schema": {"type": "string", "format": "binary"}}})
}

fn short(name: &str) -> String {
    name.trim_start_matches(".redstone.v1.").into()
}

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

#[test]
fn every_rpc_has_one_route() {
    let names: Vec<_> = routes::ALL.iter().map(|route| camel_case(route.name)).collect();
    assert_eq!(BTreeSet::from_iter(names.clone()), Schema::load().rpcs.into_keys().collect());
    assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
}

#[test]
fn the_openapi_document_is_current() {
    let path = "../docs/openapi.json";
    let fresh = serde_json::to_string_pretty(&Schema::load().document()).unwrap() + "\n";
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &fresh).unwrap();
    }
    let advice = "run `UPDATE_DOCS=1 cargo test -p redstone-service openapi`";
    assert!(
        std::fs::read_to_string(path).unwrap() == fresh,
        "docs/openapi.json is stale; {advice}"
    );
}
