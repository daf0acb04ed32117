//! Turns the text of `redstone.toml` and the environment into settings, without any I/O.

use std::collections::BTreeMap;

use toml::de::DeTable;
use toml::{Table, Value};

use super::{Config, SETTINGS, Setting};
use crate::{Code, Error, Result};

pub type Environment = BTreeMap<String, String>;

/// These are kept out of [`Config`], whose sections go to daemons that must never hold the key.
pub const KEY: Setting =
    Setting { section: "ai", key: "api_key", doc: "The provider's key.", range: None };
pub const KEY_FILE: Setting = Setting {
    section: "ai",
    key: "api_key_file",
    doc: "A file that holds the key. Without either, the systemd credential `ai-api-key` is used.",
    range: None,
};

const CHOICES: &[(&str, &[&str])] = &[
    ("ai.tool_protocol", &["auto", "native", "text"]),
    ("sandbox.provider", &["docker", "local"]),
    ("sandbox.image_source", &["auto", "registry", "host"]),
    ("log.format", &["auto", "text", "json", "journald"]),
    ("log.level", &["error", "warn", "info", "debug", "trace"]),
];

pub enum KeySource {
    Given(secrecy::SecretString),
    File(String),
}

pub struct Parsed {
    pub config: Config,
    pub key: Option<KeySource>,
    pub warnings: Vec<String>,
}

impl Setting {
    pub fn name(&self) -> String {
        format!("{}.{}", self.section, self.key)
    }

    pub fn variable(&self) -> String {
        format!("REDSTONE_{}_{}", self.section, self.key).to_uppercase()
    }

    pub(super) fn default_value(&self) -> Option<Value> {
        Table::try_from(Config::default()).ok()?.get(self.section)?.get(self.key).cloned()
    }

    /// `value` in a form that this setting takes. Text may also spell a number, a list or a table.
    fn accept(&self, value: &Value) -> Result<Value, String> {
        let mut reason = String::new();
        for reading in readings(value) {
            let section = Table::from_iter([(self.key.to_owned(), reading.clone())]);
            let alone = Table::from_iter([(self.section.to_owned(), section.into())]);
            match alone.try_into::<Config>() {
                Ok(_) => return self.within_bounds(reading),
                Err(error) if reason.is_empty() => reason = in_plain_words(error.message()),
                Err(_) => {}
            }
        }
        Err(reason)
    }

    fn within_bounds(&self, value: Value) -> Result<Value, String> {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        if let Some((min, max)) = self.range
            && !number.is_some_and(|number| (min..=max).contains(&number))
        {
            return Err("out of range".into());
        }
        let choices = CHOICES.iter().find(|(name, _)| *name == self.name());
        match choices {
            Some((_, choices)) if !value.as_str().is_some_and(|text| choices.contains(&text)) => {
                Err(format!("expected one of {}", choices.join(", ")))
            }
            _ => Ok(value),
        }
    }
}

pub fn all_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain([&KEY, &KEY_FILE])
}

fn readings(value: &Value) -> Vec<Value> {
    let Some(text) = value.as_str().map(str::trim) else { return vec![value.clone()] };
    let mut readings = vec![text.into()];
    readings.extend(text.parse::<Value>());
    if !text.starts_with('[') {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        readings.push(items.collect::<Vec<_>>().into());
    }
    readings
}

/// serde's complaint, without Rust's type names and without the value, which may hold a password.
fn in_plain_words(complaint: &str) -> String {
    let Some((_, expected)) = complaint.rsplit_once(", expected ") else { return complaint.into() };
    let expected = match expected.trim() {
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number",
        "f32" | "f64" => "a number",
        "a string" => "text in quotes",
        "a sequence" => "a list such as [\"a\", \"b\"]",
        "a map" => "a table such as { \"a\" = \"b\" }",
        other => other,
    };
    format!("expected {expected}")
}

/// The file's name and text, for saying where something is without quoting it.
struct Source<'a> {
    name: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn place(&self, offset: Option<usize>) -> String {
        let Some(before) = offset.and_then(|offset| self.text.get(..offset)) else {
            return self.name.into();
        };
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        format!("{}, line {}, column {column}", self.name, before.matches('\n').count() + 1)
    }

    fn malformed(&self, error: &toml::de::Error) -> Error {
        // What happens to whoever pastes an example under the file that set-up wrote.
        let advice = match error.message().starts_with("duplicate key") {
            true => "; the file has this section or key further up, so make the change there",
            false => "",
        };
        let place = self.place(error.span().map(|at| at.start));
        invalid(format!("{place}: {}{advice}", error.message()))
    }

    fn place_of(&self, section: &str, key: Option<&str>) -> String {
        let offset = || {
            let document = DeTable::parse(self.text).ok()?;
            let (name, table) = document.get_ref().get_key_value(section)?;
            let Some(key) = key else { return Some(name.span().start) };
            Some(table.get_ref().as_table()?.get_key_value(key)?.0.span().start)
        };
        self.place(offset())
    }
}

pub fn parse(file_name: &str, text: &str, environment: &Environment) -> Result<Parsed> {
    let source = Source { name: file_name, text: text.trim_start_matches('\u{feff}') };
    let file: Table = source.text.parse().map_err(|error| source.malformed(&error))?;
    let mut warnings = unknown_keys(&source, &file);
    warnings.extend(unknown_variables(environment));

    let in_environment = |setting: &Setting| {
        let text = environment.get(&setting.variable()).filter(|text| !text.is_empty())?;
        Some((Value::from(text.as_str()), setting.variable()))
    };
    let in_file = |setting: &Setting| {
        let value = file.get(setting.section)?.get(setting.key)?;
        Some((value.clone(), source.place_of(setting.section, Some(setting.key))))
    };

    let mut accepted = BTreeMap::<&str, Table>::new();
    for setting in SETTINGS {
        let Some((value, place)) = in_environment(setting).or_else(|| in_file(setting)) else {
            continue;
        };
        let name = setting.name();
        match (setting.accept(&value), setting.range) {
            (Ok(value), _) => {
                accepted.entry(setting.section).or_default().insert(setting.key.into(), value);
            }
            (Err(_), Some((min, max))) => {
                let default = setting.default_value().map_or("unset".into(), |v| v.to_string());
                warnings.push(format!(
                    "{place}: {name} must be from {min} to {max}, so it keeps its default, {default}"
                ));
            }
            (Err(reason), None) => return Err(invalid(format!("{place}: {name}: {reason}"))),
        }
    }
    let config =
        Table::try_from(accepted).map_err(|cause| Error::internal("merge settings", cause));
    let mut config: Config =
        config?.try_into().map_err(|cause| Error::internal("merge settings", cause))?;
    if let Some(host) = environment.get("DOCKER_HOST").filter(|host| !host.is_empty())
        && config.sandbox.provider == "docker"
    {
        config.sandbox.docker_socket = docker_socket(host)?;
    }

    let key = match key_source(in_environment(&KEY), in_environment(&KEY_FILE))? {
        None => key_source(in_file(&KEY), in_file(&KEY_FILE))?,
        key => key,
    };
    Ok(Parsed { config, key, warnings })
}

type Placed = Option<(Value, String)>;

fn key_source(key: Placed, file: Placed) -> Result<Option<KeySource>> {
    let text = |placed: Placed| match placed {
        Some((Value::String(text), _)) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Some((_, place)) => Err(invalid(format!("{place}: expected text in quotes"))),
        None => Ok(None),
    };
    match (text(key)?, text(file)?) {
        (Some(_), Some(_)) => Err(invalid("set ai.api_key or ai.api_key_file, not both".into())),
        (Some(key), None) => Ok(Some(KeySource::Given(key.into()))),
        (None, file) => Ok(file.map(KeySource::File)),
    }
}

fn docker_socket(host: &str) -> Result<String> {
    let path = host.strip_prefix("unix://").filter(|path| path.starts_with('/'));
    path.map(String::from).ok_or_else(|| {
        invalid(
            "DOCKER_HOST must be a Unix socket on this host, such as unix:///var/run/docker.sock, \
             because sandboxes mount folders from here; change or unset it"
                .into(),
        )
    })
}

fn unknown_keys(source: &Source, file: &Table) -> Vec<String> {
    let mut warnings = Vec::new();
    for (section, value) in file {
        let keys = value.as_table().map_or(vec![None], |keys| keys.keys().map(Some).collect());
        for key in keys {
            let name = key.map_or(section.clone(), |key| format!("{section}.{key}"));
            if !all_settings().any(|setting| key.is_some() && setting.name() == name) {
                let place = source.place_of(section, key.map(String::as_str));
                let hint = suggestion(&name, Setting::name);
                warnings.push(format!("{place}: {name} is not a setting and is ignored{hint}"));
            }
        }
    }
    warnings
}

fn unknown_variables(environment: &Environment) -> impl Iterator<Item = String> {
    let in_a_section = |name: &str| {
        SETTINGS
            .iter()
            .any(|s| name.starts_with(&format!("REDSTONE_{}_", s.section.to_uppercase())))
    };
    let unknown = environment.keys().filter(move |name| {
        name.starts_with("REDSTONE_")
            && in_a_section(name)
            && !all_settings().any(|setting| setting.variable() == **name)
    });
    unknown.map(|name| {
        format!("{name} is not a setting and is ignored{}", suggestion(name, Setting::variable))
    })
}

/// The setting that is spelt most like `name`, or that has its key in another section.
fn suggestion(name: &str, spell: fn(&Setting) -> String) -> String {
    let likeness = |setting: &Setting| {
        let spelling = strsim::normalized_damerau_levenshtein(
            &name.to_lowercase(),
            &spell(setting).to_lowercase(),
        );
        if name.rsplit('.').next() == Some(setting.key) { spelling + 1.0 } else { spelling }
    };
    let best = all_settings().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let best = best.filter(|setting| likeness(setting) > 0.7);
    best.map(|setting| format!("; did you mean {}?", spell(setting))).unwrap_or_default()
}

pub fn invalid(message: String) -> Error {
    Error::new(Code::InvalidConfig, message)
}

#[cfg(test)]
#[path = "parse_tests.rs"]
mod tests;
