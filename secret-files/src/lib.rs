//! The one rule that says, by name, which files are secret and which no visitor gets (W7).
//!
//! A path is decoded, has `/` between its names, and may be in any letter case. A project's owner
//! can overrule the answer for one path; those who ask here apply that word first.

const PREFIXES: [&str; 2] = ["credentials.", "secrets."];
const SUFFIXES: [&str; 5] = [".pem", ".key", ".ppk", ".p12", ".pfx"];
const NAMES: [&str; 3] = [".npmrc", ".netrc", ".git-credentials"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const ENV_TEMPLATES: [&str; 4] = ["example", "sample", "template", "dist"];

/// Components, pages and styles, which may be about secrets but are no place to keep them.
const PAGES: [&str; 12] = [
    ".astro", ".css", ".htm", ".html", ".jsx", ".less", ".mdx", ".sass", ".scss", ".svelte",
    ".tsx", ".vue",
];

const DATABASES: [&str; 7] = [".db", ".db3", ".duckdb", ".s3db", ".sqlite", ".sqlite2", ".sqlite3"];

/// What a database engine, or someone who makes a copy, adds to a database's name.
const DATABASE_COMPANIONS: [&str; 10] =
    ["-journal", "-shm", "-wal", "-wal2", ".wal", ".backup", ".bak", ".old", ".gz", "~"];

/// How Windows starts the short name of each secret name: no dots, six characters at most.
const SHORT_STEMS: [&str; 7] = ["env", "npmrc", "netrc", "git-cr", "creden", "secret", "id_"];

/// Whether the name makes the file secret: it is then kept from models, history and exports.
pub fn is_secret(path: &str) -> bool {
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let is_template =
        || name.rsplit(['.', '-', '_']).next().is_some_and(|last| ENV_TEMPLATES.contains(&last));
    (name.starts_with(".env") && !is_template())
        || NAMES.contains(&name)
        || (PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !ends_in(name, &PAGES))
        || ends_in(name, &SUFFIXES)
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !name.ends_with(".pub"))
        || folders.split('/').any(|folder| folder == ".ssh")
}

/// Whether the name is that of a database, of its journal, or of a copy of either.
pub fn is_database(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut name = path.as_str();
    while let Some(rest) = DATABASE_COMPANIONS.iter().find_map(|end| name.strip_suffix(end)) {
        name = rest;
    }
    ends_in(name, &DATABASES)
}

/// [`is_database`] as a POSIX extended expression for a whole path, in any letter case.
pub fn database_pattern() -> String {
    let any = |ends: &[&str]| ends.join("|").replace('.', "[.]");
    format!(".*({})({})*", any(&DATABASES), any(&DATABASE_COMPANIONS))
}

/// Whether a visitor who asks for the file is refused.
pub fn is_withheld(path: &str) -> bool {
    is_secret(path) || is_database(path)
}

/// Whether a file system with 8.3 names could take `name`, such as `ENV~1`, for a secret file.
pub fn is_short_alias(name: &str) -> bool {
    let Some((start, rest)) = name.split_once('~') else { return false };
    let number = rest.split('.').next().unwrap_or(rest);
    let start = start.to_lowercase();
    start.len() <= 6
        && !number.is_empty()
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && SHORT_STEMS.iter().any(|stem| start.starts_with(stem))
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Neither the folder nor the letter case may change the answer.
    fn check(names: &str, secret: bool, withheld: bool) {
        for name in names.split_whitespace() {
            for folder in ["", "/", "public/", "apps/web/src/", "secrets.d/", "app.db/"] {
                let path = format!("{folder}{name}");
                for path in [path.to_uppercase(), path] {
                    assert_eq!(
                        (is_secret(&path), is_withheld(&path)),
                        (secret, withheld),
                        "{path}"
                    );
                }
            }
        }
    }

    #[test]
    fn secret_names_are_known_in_any_letter_case() {
        let secret = ".env .env.local .env.production .envrc .env.example.bak .env.html site.pem \
            a.key a.p12 a.pfx a.ppk id_rsa id_ed25519_sk .ssh/config .ssh/index.html .npmrc .netrc \
            .git-credentials credentials.json credentials.ts secrets.js secrets.yaml \
            secrets.html.json";
        check(secret, true, true);
        let source = ".env.example .env.local.sample .env.template env.ts vite-env.d.ts id_rsa.pub \
            key.ts monkey secrets/page.tsx my-secrets.md";
        check(source, false, false);
    }

    #[test]
    fn components_and_pages_are_source_whatever_they_are_called() {
        let pages = "Secrets.tsx Secrets.test.jsx Secrets.module.css credentials.html \
            Credentials.vue secrets.svelte secrets.astro";
        check(pages, false, false);
    }

    #[test]
    fn a_database_is_withheld_from_visitors_and_is_not_secret() {
        let databases = "app.db app.db-wal app.db-shm app.sqlite-journal app.sqlite3 app.duckdb.wal \
            app.db.bak app.db-wal.bak.gz app.db~";
        check(databases, false, true);
        check("db db.ts users.db.ts sqlite.js sqlite3.wasm travel-journal notes.bak", false, false);
    }
}
