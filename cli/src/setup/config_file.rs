//! Edits `redstone.toml` in place, so that an operator's values and comments stay as they are.

use std::io::Write;
use std::path::{Path, PathBuf};

use redstone_common::config::{Config, all_settings, read_text};
use redstone_common::{Code, Error, Result};
use toml_edit::{DocumentMut, Item, TableLike, Value};

const OPENING: &str = "\
# Redstone's settings. A change takes effect with `redstone reload`, or at the next start.
# Each `[section] key` can also be given in the environment, as REDSTONE_SECTION_KEY.
# A setting that is commented out shows its default.
";

pub struct ConfigFile {
    path: PathBuf,
    stored: Option<String>,
    document: DocumentMut,
}

impl ConfigFile {
    /// The file as it is, or a new one that describes every setting.
    pub fn open(path: &Path) -> Result<Self> {
        let stored = match read_text(path) {
            Ok(text) => Some(text.trim_start_matches('\u{feff}').to_owned()),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
            Err(cause) => return Err(Error::io(&format!("read {}", path.display()), cause)),
        };
        let document = stored.clone().unwrap_or_else(template).parse();
        let document = document.map_err(|cause: toml_edit::TomlError| {
            // The whole error would quote the line, which may hold a key.
            Error::new(Code::InvalidConfig, format!("{}: {}", path.display(), cause.message()))
        })?;
        Ok(Self { path: path.to_owned(), stored, document })
    }

    pub fn text(&self, section: &str, key: &str) -> Option<&str> {
        self.document.get(section)?.get(key)?.as_str()
    }

    /// Sets the value at a path of keys, such as `["egress", "mirrors", "name:443"]`.
    pub fn set(&mut self, keys: &[&str], value: impl Into<Value>) -> Result<()> {
        let Some((key, tables)) = keys.split_last() else { return Ok(()) };
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        for (depth, name) in tables.iter().enumerate() {
            let empty = match depth {
                0 => toml_edit::table(),
                _ => toml_edit::value(toml_edit::InlineTable::new()),
            };
            table = table.entry(name).or_insert(empty).as_table_like_mut().ok_or_else(|| {
                let message = format!("{}: `{name}` must be a table", self.path.display());
                Error::new(Code::InvalidConfig, message)
            })?;
        }
        let mut value = value.into();
        let item = table.entry(key).or_insert(Item::None);
        if let Some(old) = item.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *item = Item::Value(value);
        Ok(())
    }

    /// Like [`Self::set`], unless the operator has written a value there. Says whether it did.
    pub fn fill(&mut self, keys: &[&str], value: &str) -> Result<bool> {
        let found = keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key));
        let vacant = found.is_none_or(|item| item.as_str() == Some(""));
        if vacant {
            self.set(keys, value)?;
        }
        Ok(vacant)
    }

    /// Replaces the file in one step, for its owner's eyes only, since it may hold a key.
    pub fn save(&mut self) -> Result<()> {
        let text = self.document.to_string();
        if self.stored.as_ref() == Some(&text) {
            return Ok(());
        }
        let write = || -> std::io::Result<()> {
            // If the file is a link, its target is what the operator keeps.
            let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|cause| Error::io(&format!("write {}", self.path.display()), cause))?;
        self.stored = Some(text);
        Ok(())
    }
}

/// What set-up fills in stands uncommented, so that each value lands under its description.
const FILLED: [&str; 6] = [
    "sandbox.image",
    "registry.url",
    "registry.scopes",
    "egress.mirrors",
    "egress.proxy",
    "egress.ca_file",
];

fn template() -> String {
    let defaults = serde_json::to_value(Config::default()).unwrap_or_default();
    let mut text = String::from(OPENING);
    for name in defaults.as_object().into_iter().flat_map(|sections| sections.keys()) {
        text += &format!("\n\n[{name}]");
        for setting in all_settings().filter(|setting| setting.section == name) {
            let (section, key) = (setting.section, setting.key);
            let range = setting.range.map(|(min, max)| format!(" From {min} to {max}."));
            let mark = if FILLED.contains(&&*setting.name()) { "" } else { "#" };
            let line = match defaults[section].get(key) {
                Some(serde_json::Value::Null) => format!("# `{key}` has no default."),
                // These defaults are written alike in JSON and in TOML.
                Some(default) => format!("{mark}{key} = {default}"),
                // The key and its file, which `Config` never holds.
                None => format!("#{key} = \"\""),
            };
            text += &format!("\n# {}{}\n{line}\n", setting.doc.trim(), range.unwrap_or_default());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_new_file_with_every_line_uncommented_gives_the_defaults() {
        let text = template();
        let lines = text.lines().filter(|line| !line.starts_with("# "));
        let text: Vec<_> = lines.map(|line| line.trim_start_matches('#')).collect();
        assert!(text.contains(&"port = 8700"));
        assert_eq!(toml::from_str::<Config>(&text.join("\n")).unwrap(), Config::default());
    }

    #[test]
    fn an_operators_values_and_comments_stay() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("redstone.toml");
        let edited = "# ours\n[registry]\nurl = 'https://ours.example/'\n\n[sandbox]\n\
                      image = \"old\" # pinned in May\n\n[egress.mirrors]\n'a:443' = ['10.0.0.1']\n";
        std::fs::write(&path, edited).unwrap();
        let mut file = ConfigFile::open(&path).unwrap();
        assert!(!file.fill(&["registry", "url"], "https://registry.example/").unwrap());
        file.set(&["sandbox", "image"], "new").unwrap();
        assert!(file.fill(&["egress", "mirrors", "b:443"], "x").unwrap());
        file.save().unwrap();
        let expected = edited.replace("old", "new") + "\"b:443\" = \"x\"\n";
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
