//! Turns the text of `redstone.toml` and the environment into settings, without any I/O.

use std::collections::BTreeMap;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::sections::{API_KEY, CLIENT_SECRET, Config, SETTINGS, SecretSetting, Setting};
use super::unknown::{self, Severity};
use crate::{Code, Error, Result};

pub type Environment = BTreeMap<String, String>;

/// What the settings are read for, which decides what a misspelt name does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Nobody may be watching, so only a near miss of a critical setting is an error.
    Start,
    /// An operator waits for the answer, so every near miss is an error.
    Check,
}

pub enum KeySource {
    Given(secrecy::SecretString),
    File(String),
}

pub struct Parsed {
    pub config: Config,
    pub key: Option<KeySource>,
    pub client_secret: Option<KeySource>,
    pub warnings: Vec<String>,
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

    /// The place of the last key of `path`, or of the array of tables that holds it.
    fn place_of(&self, path: &[&str]) -> String {
        let document = DeTable::parse(self.text).ok();
        let (mut table, mut offset) = (document.as_ref().map(|root| root.get_ref()), None);
        for key in path {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(*key)) else {
                break;
            };
            (table, offset) = (DeValue::as_table(value.get_ref()), Some(key.span().start));
        }
        self.place(offset)
    }
}

pub fn parse(
    file_name: &str,
    text: &str,
    environment: &Environment,
    purpose: Purpose,
) -> Result<Parsed> {
    let source = Source { name: file_name, text: text.trim_start_matches('\u{feff}') };
    let file: Table = source.text.parse().map_err(|error| source.malformed(&error))?;
    let mut warnings = judge_names(&source, &file, environment, purpose)?;

    let in_environment = |setting: &Setting| {
        let text = environment.get(&setting.variable()).filter(|text| !text.is_empty())?;
        Some((Value::from(text.as_str()), setting.variable()))
    };
    let in_file = |setting: &Setting| {
        let value = file.get(setting.section)?.get(setting.key)?;
        Some((value.clone(), source.place_of(&[setting.section, setting.key])))
    };

    let mut accepted = BTreeMap::<&str, Table>::new();
    for setting in SETTINGS {
        let Some((value, place)) = in_environment(setting).or_else(|| in_file(setting)) else {
            continue;
        };
        let name = setting.name();
        let value = match (setting.accept(&value), setting.range) {
            (Ok(value), _) => Some(value),
            (Err(reason), None) => return Err(invalid(format!("{place}: {name}: {reason}"))),
            (Err(_), Some((min, max))) => {
                let bound = setting.nearest_bound(&value);
                let instead = match (&bound, setting.default_value()) {
                    (Some(bound), _) => format!("{bound} is used"),
                    (None, Some(default)) => format!("it keeps its default, {default}"),
                    (None, None) => "it stays unset".into(),
                };
                warnings.push(format!("{place}: {name} must be from {min} to {max}, so {instead}"));
                bound
            }
        };
        accepted
            .entry(setting.section)
            .or_default()
            .extend(value.map(|v| (setting.key.to_owned(), v)));
    }
    let config =
        Table::try_from(accepted).map_err(|cause| Error::internal("merge settings", cause));
    let mut config: Config =
        config?.try_into().map_err(|cause| Error::internal("merge settings", cause))?;
    if !["auto", "private", "public"].contains(&config.preview.access.as_str()) {
        warnings.push("preview.access is not auto, private or public, so it is private".into());
    }
    if let Some(host) = environment.get("DOCKER_HOST").filter(|host| !host.is_empty())
        && config.sandbox.provider == "docker"
    {
        config.sandbox.docker_socket = docker_socket(host)?;
    }

    let source_of = |secret: &SecretSetting| match key_source(secret, in_environment)? {
        None => key_source(secret, in_file),
        source => Ok(source),
    };
    let (key, client_secret) = (source_of(&API_KEY)?, source_of(&CLIENT_SECRET)?);
    Ok(Parsed { config, key, client_secret, warnings })
}

type Placed = Option<(Value, String)>;

fn key_source(
    SecretSetting { given, file, .. }: &SecretSetting,
    find: impl Fn(&Setting) -> Placed,
) -> Result<Option<KeySource>> {
    let text = |placed: Placed| match placed {
        Some((Value::String(text), _)) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
        Some((_, place)) => Err(invalid(format!("{place}: expected text in quotes"))),
        None => Ok(None),
    };
    match (text(find(given))?, text(find(file))?) {
        (Some(_), Some(_)) => {
            Err(invalid(format!("set {} or {}, not both", given.name(), file.name())))
        }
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

/// A warning for each name that is not a setting, or one error for all that `purpose` cannot bear.
fn judge_names(
    source: &Source,
    file: &Table,
    environment: &Environment,
    purpose: Purpose,
) -> Result<Vec<String>> {
    let keys = unknown::keys(file)
        .into_iter()
        .map(|(path, guess)| (format!("{}: {}", source.place_of(&path), path.join(".")), guess));
    let variables = environment
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .filter_map(|(name, value)| Some((name.clone(), unknown::variable(name, value)?)));
    let fatal = match purpose {
        Purpose::Start => Severity::CriticalNearMiss,
        Purpose::Check => Severity::NearMiss,
    };
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for (name, guess) in keys.chain(variables) {
        let hint = match guess.meant {
            // As in `[[sandbox]]`, or `"sandbox.runtime"` in quotes.
            Some(meant) if name.ends_with(&format!(" {meant}")) => {
                format!("; did you mean {meant}, as a plain key under one [section] heading?")
            }
            Some(meant) => format!("; did you mean {meant}?"),
            None => String::new(),
        };
        match guess.severity >= fatal {
            true => errors.push(format!("{name} is not a setting{hint}")),
            false => warnings.push(format!("{name} is not a setting and is ignored{hint}")),
        }
    }
    if errors.is_empty() { Ok(warnings) } else { Err(invalid(errors.join("\n"))) }
}

pub fn invalid(message: String) -> Error {
    Error::new(Code::InvalidConfig, message)
}

#[cfg(test)]
#[path = "parse_tests.rs"]
mod tests;
