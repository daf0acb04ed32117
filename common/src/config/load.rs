//! Reads the settings and the keys from disk and the environment. No daemon does this.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use secrecy::ExposeSecret;
use secrecy::zeroize::Zeroizing;

use super::parse::{Environment, KeySource, Parsed, Purpose, invalid, parse};
use super::sections::{API_KEY, CLIENT_SECRET, SecretSetting};
use super::{Config, Oidc, PipedSecret};
use crate::{Home, Result};

#[derive(Clone, Debug)]
pub struct Loaded {
    /// Paths in it are absolute.
    pub config: Config,
    pub api_key: Option<PipedSecret>,
    pub client_secret: Option<PipedSecret>,
    pub warnings: Vec<String>,
}

/// The settings of `home`, for a start. Without a file, they are the defaults and the environment.
pub fn load(home: &Home) -> Result<Loaded> {
    load_with(home.config_path(), &environment(), Purpose::Start)
}

/// Like [`load`], for a check or a reload, which also refuse every near miss of a setting's name.
pub fn load_strictly(home: &Home) -> Result<Loaded> {
    load_with(home.config_path(), &environment(), Purpose::Check)
}

fn environment() -> Environment {
    let text = |bytes: std::ffi::OsString| bytes.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

fn load_with(file: &Path, environment: &Environment, purpose: Purpose) -> Result<Loaded> {
    let text = match read_text(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Zeroizing::default(),
        text => {
            text.map_err(|cause| invalid(format!("cannot read {}: {cause}", file.display())))?
        }
    };
    let Parsed { mut config, key, client_secret, mut warnings } =
        parse(&file.display().to_string(), &text, environment, purpose)?;

    let resolve = |path: &str| match (path.strip_prefix("~/"), environment.get("HOME")) {
        (Some(rest), Some(home)) => Path::new(home).join(rest),
        _ => file.parent().unwrap_or(file).join(path.strip_prefix("unix://").unwrap_or(path)),
    };
    let Config { api, backup, sandbox, preview, egress, secrets, registry, .. } = &mut config;
    for path in [
        &mut sandbox.docker_socket,
        &mut api.cert_file,
        &mut api.key_file,
        &mut backup.dir,
        &mut preview.cert_file,
        &mut preview.key_file,
        &mut egress.ca_file,
        &mut secrets.key_file,
    ]
    .into_iter()
    .chain(registry.token_files.values_mut())
    {
        if !path.is_empty() {
            *path = resolve(path).display().to_string();
        }
    }

    let mut read = |source: Option<KeySource>, secret: &SecretSetting| {
        let credentials = environment.get("CREDENTIALS_DIRECTORY");
        let credential = credentials.map(|folder| Path::new(folder).join(secret.credential));
        let mut read_key =
            |file: PathBuf| read_secret_file(&secret.file.name(), &file, &mut warnings);
        match source {
            Some(KeySource::Given(key)) => {
                Some(checked_key(key.expose_secret(), &secret.given.name()))
            }
            Some(KeySource::File(path)) => Some(read_key(resolve(&path))),
            // A unit may pass an empty credential to mean none.
            None => credential
                .filter(|file| read_text(file).is_ok_and(|key| !key.trim().is_empty()))
                .map(read_key),
        }
        .transpose()
    };
    let (api_key, client_secret) = (read(key, &API_KEY)?, read(client_secret, &CLIENT_SECRET)?);
    if config.oidc.issuer.is_empty() && config.oidc != Oidc::default() {
        warnings.push("oidc.issuer is not set, so single sign-on is off and passwords work".into());
    }
    Ok(Loaded { config, api_key, client_secret, warnings })
}

/// The key or token in the file that `setting` names.
pub fn read_secret_file(
    setting: &str,
    file: &Path,
    warnings: &mut Vec<String>,
) -> Result<PipedSecret> {
    let name = file.display().to_string();
    // Not the path: a key pasted into the wrong setting would show in it.
    let key = read_text(file)
        .map_err(|cause| invalid(format!("cannot read the file in {setting}: {cause}")))?;
    if fs::metadata(file).is_ok_and(|file| file.permissions().mode() & 0o004 != 0) {
        warnings.push(format!("every user may read the key in {setting}; run `chmod 600 {name}`"));
    }
    checked_key(&key, &name)
}

fn checked_key(text: &str, source: &str) -> Result<PipedSecret> {
    let key = text.trim_start_matches('\u{feff}').trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid(format!("{source} must hold only the key: one word of plain ASCII")));
    }
    Ok(PipedSecret(key.into()))
}

/// UTF-8, or the UTF-16 with a byte-order mark that PowerShell and Notepad write.
pub fn read_text(file: &Path) -> io::Result<Zeroizing<String>> {
    let bytes = Zeroizing::new(fs::read(file)?);
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).map(Result::ok).collect()
    };
    let text: Option<String> = match bytes.as_slice() {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        bytes => str::from_utf8(bytes).ok().map(String::from),
    };
    text.map(Zeroizing::new).ok_or_else(|| io::Error::other("it is not UTF-8; save it as UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_comes_from_a_file_or_a_credential_and_never_prints() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("redstone.toml");
        let environment = Environment::from([(
            "CREDENTIALS_DIRECTORY".into(),
            folder.path().display().to_string(),
        )]);
        let key = || {
            load_with(&file, &environment, Purpose::Start)
                .map(|l| l.api_key.map(|k| k.0.expose_secret().to_owned()))
        };
        assert_eq!(key(), Ok(None));

        fs::write(folder.path().join(API_KEY.credential), "sk-credential\n").unwrap();
        assert_eq!(key(), Ok(Some("sk-credential".into())));

        let utf16 = "\u{feff}ai.api_key_file = 'key'".encode_utf16().flat_map(u16::to_le_bytes);
        fs::write(&file, utf16.collect::<Vec<_>>()).unwrap();
        assert!(key().unwrap_err().message.contains("ai.api_key_file"));
        fs::write(folder.path().join("key"), "\u{feff}sk-file\r\n").unwrap();
        assert_eq!(key(), Ok(Some("sk-file".into())));
        assert!(
            !format!("{:?}", load_with(&file, &environment, Purpose::Start)).contains("sk-file")
        );

        fs::write(folder.path().join("key"), "export KEY=sk-file").unwrap();
        assert!(!key().unwrap_err().message.contains("sk-file"));
    }
}
