//! Describes an interface as facts, one a line, and finds the breaks between two descriptions.
//!
//! Most facts are offers, which must stay. `SUBJECT requires THING` is a demand, which may go but
//! must not appear on a subject that was released. A range may widen, and a default list may grow.

use std::collections::BTreeSet;

use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorSet};
use redstone_tests::Value;

use super::interface::Interface;

pub type Facts = BTreeSet<String>;

const REQUIRES: &str = " requires ";
const DEFAULTS: &str = " defaults to ";
const RANGES: &str = " ranges from ";

pub fn breaks(released: &Facts, today: &Facts) -> Vec<String> {
    let holds = |fact: &String| {
        today.contains(fact)
            || fact.contains(REQUIRES)
            || today.iter().any(|wider| widens(fact, wider) == Some(true))
    };
    let gone = released.iter().filter(|fact| !holds(fact)).map(|fact| format!("gone: {fact}"));
    let demands = today.difference(released).filter(|fact| {
        fact.split_once(REQUIRES).is_some_and(|(subject, _)| released.contains(subject))
    });
    gone.chain(demands.map(|fact| format!("new: {fact}"))).collect()
}

/// Whether the two facts are about one range or one list, and `new` covers all of `old`.
fn widens(old: &str, new: &str) -> Option<bool> {
    let at = [RANGES, DEFAULTS].iter().find_map(|verb| Some(old.find(verb)? + verb.len()))?;
    let (old, new) = (&old[at..], new.strip_prefix(&old[..at])?);
    let bounds = |range: &str| {
        let (min, max) = range.split_once(" to ")?;
        Some((min.parse::<f64>().ok()?, max.parse::<f64>().ok()?))
    };
    if let (Some((min, max)), Some((low, high))) = (bounds(old), bounds(new)) {
        return Some(low <= min && max <= high);
    }
    let [old, new] = [old, new].map(|list| serde_json::from_str::<Vec<Value>>(list).ok());
    let new = new?;
    Some(old?.iter().all(|item| new.contains(item)))
}

pub fn describe(interface: &Interface) -> Facts {
    let mut facts = Facts::new();
    schema(&interface.schema, &mut facts);
    routes(&interface.openapi, &mut facts);
    for (name, help) in &interface.help {
        command(&format!("command {name}"), help, &mut facts);
    }
    for (line, (status, json)) in &interface.outputs {
        facts.insert(format!("output `{line}` exits with {status}"));
        shape(&format!("output `{line}` json"), json, &mut facts);
    }
    facts.extend(interface.codes.iter().map(|(code, grpc)| format!("error {code} is {grpc}")));
    facts.extend(interface.refusals.iter().map(|(what, how)| format!("error for {what} is {how}")));
    for (tool, arguments) in &interface.tools {
        Schemas { document: arguments, is_input: true }.describe(tool, arguments, &mut facts);
    }
    for (name, setting) in &interface.settings {
        facts.insert(format!("setting {name}{DEFAULTS}{}", setting.default));
        facts.extend(
            setting.range.map(|(min, max)| format!("setting {name}{RANGES}{min} to {max}")),
        );
        facts.extend(setting.choices.iter().map(|choice| format!("setting {name} takes {choice}")));
    }
    facts
}

fn schema(schema: &FileDescriptorSet, facts: &mut Facts) {
    for file in schema.file.iter().filter(|file| file.package() == "redstone.v1") {
        for service in &file.service {
            for method in &service.method {
                let stream = |streams| if streams { "stream " } else { "" };
                facts.insert(format!(
                    "rpc {}/{}({}{}) returns ({}{})",
                    service.name(),
                    method.name(),
                    stream(method.client_streaming()),
                    short(method.input_type()),
                    stream(method.server_streaming()),
                    short(method.output_type()),
                ));
            }
        }
        types("message ", &file.message_type, &file.enum_type, facts);
    }
}

fn short(name: &str) -> &str {
    name.trim_start_matches(".redstone.v1.")
}

fn types(
    scope: &str,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
    facts: &mut Facts,
) {
    for message in messages {
        let name = format!("{scope}{}", message.name());
        for field in &message.field {
            let label = match field.oneof_index {
                _ if field.proto3_optional() => "optional ".into(),
                Some(index) => format!("oneof {} ", message.oneof_decl[index as usize].name()),
                None if field.label() == Label::Repeated => "repeated ".into(),
                None => String::new(),
            };
            let kind = match field.type_name() {
                "" => format!("{:?}", field.r#type()).to_lowercase(),
                named => short(named).to_owned(),
            };
            facts.insert(format!("{name}.{} = {} is {label}{kind}", field.name(), field.number()));
        }
        types(&format!("{name}."), &message.nested_type, &message.enum_type, facts);
        facts.insert(name);
    }
    for declared in enums {
        let values = declared.value.iter();
        let name = declared.name();
        facts.extend(
            values.map(|value| format!("{scope}{name}.{} = {}", value.name(), value.number())),
        );
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn routes(document: &Value, facts: &mut Facts) {
    let [input, output] = [true, false].map(|is_input| Schemas { document, is_input });
    for (path, methods) in fields(&document["paths"]) {
        for (method, operation) in fields(methods) {
            let route = format!("route {} {path}", method.to_uppercase());
            facts.insert(format!("{route} is {}", operation["operationId"]));
            if operation["security"].as_array().is_none_or(|ways| !ways.is_empty()) {
                facts.insert(format!("{route}{REQUIRES}a caller"));
            }
            for parameter in items(&operation["parameters"]) {
                let [place, name] = ["in", "name"].map(|key| parameter[key].as_str().unwrap());
                input.describe(&format!("{route} {place} {name}"), &parameter["schema"], facts);
                if parameter["required"] == true {
                    facts.insert(format!("{route}{REQUIRES}{place} {name}"));
                }
            }
            for (media, body) in fields(&operation["requestBody"]["content"]) {
                input.describe(&format!("{route} takes {media} body"), &body["schema"], facts);
            }
            for (media, body) in fields(&operation["responses"]["200"]["content"]) {
                // An event's message, which earlier documents gave as the stream's own schema.
                let message = body.pointer("/schema/properties/data/contentSchema");
                let schema = message.unwrap_or(&body["schema"]);
                output.describe(&format!("{route} gives {media} body"), schema, facts);
            }
            facts.insert(route);
        }
    }
}

/// Describes JSON Schemas. It follows references, since a schema's name is not on the wire.
struct Schemas<'a> {
    document: &'a Value,
    is_input: bool,
}

impl Schemas<'_> {
    fn describe(&self, subject: &str, schema: &Value, facts: &mut Facts) {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.describe(subject, self.document.pointer(&reference[1..]).unwrap(), facts);
        }
        for alternative in items(&schema["anyOf"]).chain(items(&schema["oneOf"])) {
            self.describe(subject, alternative, facts);
        }
        match schema["type"].as_str() {
            None | Some("null") => {}
            Some("array") => self.describe(&format!("{subject}[]"), &schema["items"], facts),
            Some("object") => {
                for (name, property) in fields(&schema["properties"]) {
                    self.describe(&format!("{subject}.{name}"), property, facts);
                }
                if self.is_input {
                    let required = items(&schema["required"]);
                    facts.extend(required.map(|name| format!("{subject}{REQUIRES}{name}")));
                    facts.insert(subject.to_owned());
                }
            }
            Some(kind) => facts.extend([format!("{subject} is {kind}")]),
        }
    }
}

/// The fields of a JSON value, and their types.
fn shape(subject: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Null => return,
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(name, field)| shape(&format!("{subject}.{name}"), field, facts));
        }
        Value::Array(items) => {
            // Whether a list of sentences is empty depends on the host.
            let objects = items.iter().filter(|item| item.is_object());
            objects.for_each(|item| shape(&format!("{subject}[]"), item, facts));
            "array"
        }
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    facts.insert(format!("{subject} is {kind}"));
}

/// Reads clap's help, in which an entry is a line such as `  -n, --limit <N>  Text [default: 1]`.
fn command(command: &str, help: &str, facts: &mut Facts) {
    facts.insert(command.to_owned());
    let (_, rest) = help.split_once("Usage: ").unwrap();
    let (usage, entries) = rest.split_once('\n').unwrap();
    let demanded = usage.split(' ').filter(|word| word.starts_with("--"));
    facts.extend(demanded.map(|option| format!("{command}{REQUIRES}{option}")));

    // The text of a long entry is on the next line.
    let entries = entries.replace("\n          ", "  ");
    let mut position = 0;
    for entry in entries.lines().map(str::trim).filter(|line| line.starts_with(['-', '<', '['])) {
        let (form, about) = entry.split_once("  ").unwrap_or((entry, ""));
        let names: Vec<String> = if form.starts_with('-') {
            let value = if form.contains('<') { " VALUE" } else { "" };
            let spellings = form.split([',', ' ']).filter(|word| word.starts_with('-'));
            let own = spellings.filter(|option| !["-h", "--help"].contains(option));
            own.map(|option| format!("{option}{value}")).collect()
        } else {
            position += 1;
            if form.starts_with('<') {
                facts.insert(format!("{command}{REQUIRES}argument {position}"));
            }
            if form.ends_with("...") {
                facts.insert(format!("{command} repeats argument {position}"));
            }
            vec![format!("argument {position} {}", form.trim_matches(['<', '>', '[', ']', '.']))]
        };
        let noted = |label| Some(about.split_once(label)?.1.split_once(']')?.0);
        for name in names {
            let subject = format!("{command} has {name}");
            let default = noted("[default: ").filter(|default| !default.contains(' '));
            facts.extend(default.map(|default| format!("{subject} that defaults to {default}")));
            let choices = noted("[possible values: ").into_iter().flat_map(|list| list.split(", "));
            facts.extend(choices.map(|choice| format!("{subject} that takes {choice}")));
            facts.insert(subject);
        }
    }
}
