//! The one policy that says which files are secret (W7).

const PREFIXES: [&str; 2] = ["credentials.", "secrets."];
const SUFFIXES: [&str; 5] = [".pem", ".key", ".ppk", ".p12", ".pfx"];
const NAMES: [&str; 3] = [".npmrc", ".netrc", ".git-credentials"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const ENV_TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

/// How Windows starts the short name of each secret name: no dots, six characters at most.
const SHORT_STEMS: [&str; 7] = ["env", "npmrc", "netrc", "git-cr", "creden", "secret", "id_"];

pub(crate) fn is_secret(path: &str) -> bool {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let is_template =
        || name.rsplit(['.', '-', '_']).next().is_some_and(|last| ENV_TEMPLATES.contains(&last));
    (name.starts_with(".env") && !is_template())
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.ends_with(".pub"))
        || folders.split('/').any(|folder| folder == ".ssh")
}

/// Whether a file system with 8.3 names could take `name`, such as `ENV~1`, for a secret file.
pub(crate) fn is_short_alias(name: &str) -> bool {
    let Some((start, rest)) = name.split_once('~') else { return false };
    let number = rest.split('.').next().unwrap_or(rest);
    let start = start.to_lowercase();
    start.len() <= 6
        && !number.is_empty()
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && SHORT_STEMS.iter().any(|stem| start.starts_with(stem))
}
