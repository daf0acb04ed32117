//! Tells from a project's files whether it plainly wants PostgreSQL.

use redstone_common::ids::ProjectId;
use redstone_common::{Result, blocking};

use crate::project::{Survey, View};
use crate::services::Services;

const DRIVERS: &[&str] = &[
    "pg",
    "postgres",
    "pg-promise",
    "pg-pool",
    "slonik",
    "connect-pg-simple",
    "@databases/pg",
    "@mikro-orm/postgresql",
    "@prisma/adapter-pg",
];
const EXAMPLES: &[&str] = &[".env.example", ".env.sample", ".env.template"];
/// No more files than this are read.
const CANDIDATES: usize = 16;

/// The reason to offer it, if there is one.
pub async fn wanted(services: &Services, project: &ProjectId) -> Result<Option<String>> {
    let project = services.project(project).await?;
    // A broken package.json is reported where it matters.
    blocking(move || Ok(Survey::of(View::of(&project)?).ok().and_then(|survey| reason(&survey))))
        .await
}

fn reason(survey: &Survey) -> Option<String> {
    let Survey { view, manifests, .. } = survey;
    let candidates = view.paths().filter_map(|path| Some((path, test_for(path)?)));
    let mut texts = candidates.take(CANDIDATES).filter_map(|(path, test)| {
        Some((path, test, String::from_utf8_lossy(&view.read(path).ok()??).to_lowercase()))
    });
    if let Some((path, ..)) = texts.find(|(_, test, text)| settings(text).any(test)) {
        return Some(format!("{path} names PostgreSQL"));
    }
    // An app that has a driver for SQLite too works as it is.
    let dependencies = || manifests.iter().flat_map(|manifest| manifest.dependencies());
    if dependencies().any(|(name, _)| name.contains("sqlite") || name.contains("libsql")) {
        return None;
    }
    manifests.iter().find_map(|manifest| {
        let driver = DRIVERS.iter().find(|driver| manifest.depends_on(driver))?;
        Some(format!("{} depends on {driver}", manifest.path()))
    })
}

type Test = fn((&str, &str)) -> bool;

fn test_for(path: &str) -> Option<Test> {
    let name = path.rsplit('/').next()?;
    if EXAMPLES.contains(&name) {
        Some(|(name, value)| name.ends_with("_url") && value.starts_with("postgres"))
    } else if name.ends_with(".prisma") {
        Some(|(name, value)| name == "provider" && value.starts_with("postgres"))
    } else if name.starts_with("drizzle.config.") {
        Some(|(name, value)| name == "dialect" && value.starts_with("postgres"))
    } else {
        None
    }
}

/// Each `name = value` or `name: value` outside a comment, without the quote that opens the value.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']));
    let parts =
        lines.filter(|line| !line.starts_with(['#', '/'])).flat_map(|l| l.split([',', '{']));
    parts.filter_map(|part| {
        let (name, value) = part.split_once(['=', ':'])?;
        Some((name.trim().trim_matches('"'), value.trim_start().trim_start_matches(['"', '\''])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_a_schema_or_an_example_setting_is_a_reason() {
        for (path, text, is_wanted) in [
            ("package.json", r#"{"dependencies": {"express": "5", "pg": "8"}}"#, true),
            ("package.json", r#"{"dependencies": {"better-sqlite3": "9", "pg": "8"}}"#, false),
            ("package.json", r#"{"dependencies": {"drizzle-orm": "1", "pgp": "1"}}"#, false),
            ("prisma/schema.prisma", "datasource db {\r\n  provider = \"postgresql\"\r\n}", true),
            ("prisma/schema.prisma", "// provider = \"postgresql\"\nprovider = \"sqlite\"", false),
            ("drizzle.config.ts", "export default { out: 'db', dialect: 'postgresql' }", true),
            (".env.example", "\u{feff}export DATABASE_URL=\"postgres://u:p@db/app\"", true),
            (".env.example", "# DATABASE_URL=postgres://db\nDATABASE_URL=file:dev.db", false),
            ("README.md", "DATABASE_URL=postgres://db", false),
        ] {
            let found = reason(&Survey::of(View::from_files(&[(path, text)])).unwrap());
            assert_eq!(found.is_some(), is_wanted, "{text}");
            assert!(found.is_none_or(|reason| reason.starts_with(path)));
        }
    }
}
