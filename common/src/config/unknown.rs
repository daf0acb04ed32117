//! Finds the keys and variables that are not settings, and tells a slip from a name that is just unknown.

use strsim::{normalized_damerau_levenshtein, osa_distance};
use toml::{Table, Value};

use super::sections::{Setting, all_settings};

const PREFIX: &str = "redstone";
/// Variables that are not settings. These decide which settings are read at all.
const LOCATIONS: [&str; 2] = ["REDSTONE_HOME", "REDSTONE_CONFIG"];
const UNITS: &[&str] =
    &["s", "ms", "sec", "secs", "seconds", "minutes", "hours", "days", "bytes", "kb", "mb", "gb"];
/// A name of this many letters is unlikely to be another word by chance.
const DISTINCTIVE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Unknown,
    NearMiss,
    CriticalNearMiss,
}

/// What a name that is not a setting was probably meant to be.
pub struct Guess {
    pub meant: Option<String>,
    pub severity: Severity,
}

/// How a name resembles a setting's, closest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// With this many wrong letters, apart from case and punctuation.
    Misspelt(usize),
    OtherUnit,
    /// The first or last words of the key: `cert` for `cert_file`.
    Shortened,
    /// In another section or none, with this many wrong letters.
    Misplaced(usize),
}

/// The path of each key in `file` that is not a setting.
pub fn keys(file: &Table) -> Vec<(Vec<&str>, Guess)> {
    let mut found = Vec::new();
    for (name, value) in file {
        let Some(section) = value.as_table().filter(|_| sections().any(|real| real == name)) else {
            found.extend(guesses(vec![name.as_str()], value));
            continue;
        };
        for (key, value) in section {
            if !all_settings().any(|setting| setting.section == name && setting.key == key) {
                found.extend(guesses(vec![name.as_str(), key.as_str()], value));
            }
        }
    }
    found
}

/// A table may be the value of a misspelt setting, or hold misplaced ones. The graver guess wins.
fn guesses<'a>(path: Vec<&'a str>, value: &'a Value) -> Vec<(Vec<&'a str>, Guess)> {
    let own = key_near_miss(&path, value).or_else(|| section_near_miss(&path));
    let own = own.unwrap_or_else(|| faint_guess(&path.join("."), Setting::name));
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let entries = values.iter().filter_map(Value::as_table).flatten();
    let inner: Vec<_> = entries
        .flat_map(|(key, value)| guesses([path.as_slice(), &[key.as_str()]].concat(), value))
        .collect();
    if inner.iter().any(|(_, guess)| guess.severity >= own.severity) {
        inner
    } else {
        vec![(path, own)]
    }
}

fn key_near_miss(path: &[&str], value: &Value) -> Option<Guess> {
    let (key, tables) = path.split_last()?;
    let (section, whole) = (tables.first().copied().unwrap_or_default(), path.concat());
    let likeness = |setting: &Setting| {
        let name = setting.name();
        let run_together = [whole.as_str(), key].map(|written| distance(written, &name));
        let run_together = run_together.into_iter().filter(|slips| *slips <= 1);
        run_together.map(Likeness::Misspelt).chain(likeness(section, key, setting)).min()
    };
    closest(likeness, value, Setting::name)
}

fn section_near_miss(path: &[&str]) -> Option<Guess> {
    let written = path.first()?;
    if path.len() > 1 && sections().any(|section| section == *written) {
        return None;
    }
    // `[ui]` is no slip for `[ai]`.
    let is_alike = |section: &&str| match misspelt(written, section) {
        Some(0) => true,
        slips => slips.is_some() && written.len().max(section.len()) > 3,
    };
    let meant = sections().filter(is_alike).min_by_key(|section| distance(written, section))?;
    Some(Guess { meant: Some(format!("[{meant}]")), severity: Severity::NearMiss })
}

/// `None` for a setting, and for a variable that seems meant for another program.
pub fn variable(name: &str, value: &str) -> Option<Guess> {
    if LOCATIONS.contains(&name) || all_settings().any(|setting| setting.variable() == name) {
        return None;
    }
    let name = words(name);
    let whole = name.concat();
    misspelt(&whole.chars().take(PREFIX.len()).collect::<String>(), PREFIX)?;
    let rest =
        name.split_first().filter(|(first, _)| *first == PREFIX).map_or(&[][..], |(_, rest)| rest);
    if let Some(meant) = LOCATIONS.iter().find(|real| distance(&whole, real) <= 1) {
        return Some(Guess { meant: Some((*meant).into()), severity: Severity::CriticalNearMiss });
    }
    let likeness = |setting: &Setting| {
        let splits = (0..rest.len().min(2)).map(|at| rest.split_at(at));
        let split = splits
            .filter_map(|(section, key)| likeness(&section.concat(), &key.join("_"), setting));
        // Scripts have variables of their own, such as REDSTONE_API_URL and REDSTONE_TOKEN.
        let split = split.filter(|likeness| match likeness {
            Likeness::Shortened => false,
            Likeness::Misplaced(slips) => {
                setting.key.len() >= DISTINCTIVE && (setting.critical || *slips == 0)
            }
            _ => true,
        });
        let slips = distance(&whole, &setting.variable());
        split.chain((slips <= 1).then_some(Likeness::Misspelt(slips))).min()
    };
    closest(likeness, &value.into(), Setting::variable).or_else(|| {
        let is_ours = sections().any(|section| rest.first().is_some_and(|word| word == section));
        is_ours.then(|| faint_guess(&name.join("_"), Setting::variable))
    })
}

fn likeness(section: &str, key: &str, setting: &Setting) -> Option<Likeness> {
    let is_another = section != setting.section && sections().any(|real| real == section);
    let Some(in_section) = misspelt(section, setting.section).filter(|_| !is_another) else {
        let slips = distance(key, setting.key);
        let allowed = usize::from(setting.key.len() >= DISTINCTIVE);
        return (slips <= allowed).then_some(Likeness::Misplaced(slips));
    };
    let (written, real) = (words(key), words(setting.key));
    if let Some(in_key) = misspelt(key, setting.key) {
        Some(Likeness::Misspelt(in_section + in_key))
    } else if without_unit(&written) == without_unit(&real) {
        Some(Likeness::OtherUnit)
    } else {
        let is_part = real.starts_with(&written) || real.ends_with(&written);
        (is_part && !written.is_empty()).then_some(Likeness::Shortened)
    }
}

/// The settings that are most alike. Among equals, those that would take `value` win.
fn closest(
    likeness: impl Fn(&Setting) -> Option<Likeness>,
    value: &Value,
    spell: fn(&Setting) -> String,
) -> Option<Guess> {
    let rank =
        |setting| Some(((likeness(setting)?, Setting::accept(setting, value).is_err()), setting));
    let ranked: Vec<_> = all_settings().filter_map(rank).collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min()?;
    let meant = || ranked.iter().filter(|(rank, _)| *rank == best).map(|(_, setting)| *setting);
    Some(Guess {
        meant: Some(meant().map(spell).collect::<Vec<_>>().join(" or ")),
        severity: match meant().any(|setting| setting.critical) {
            true => Severity::CriticalNearMiss,
            false => Severity::NearMiss,
        },
    })
}

/// For a name that is no near miss: the setting that is spelt most like it, if any is much like it.
fn faint_guess(name: &str, spell: fn(&Setting) -> String) -> Guess {
    let scored = all_settings().map(spell).map(|real| {
        (normalized_damerau_levenshtein(&name.to_lowercase(), &real.to_lowercase()), real)
    });
    let best = scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0));
    Guess { meant: best.map(|(_, real)| real), severity: Severity::Unknown }
}

fn sections() -> impl Iterator<Item = &'static str> {
    all_settings().map(|setting| setting.section)
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn without_unit(words: &[String]) -> &[String] {
    match words.split_last() {
        Some((last, rest)) if UNITS.contains(&last.as_str()) => rest,
        _ => words,
    }
}

/// Wrong, missing, extra and swapped letters. Case and punctuation do not count.
fn distance(written: &str, real: &str) -> usize {
    osa_distance(&words(written).concat(), &words(real).concat())
}

/// The distance, if it is small enough for a slip.
fn misspelt(written: &str, real: &str) -> Option<usize> {
    let allowed = if real.len() >= DISTINCTIVE { 2 } else { 1 };
    Some(distance(written, real)).filter(|slips| *slips <= allowed)
}
