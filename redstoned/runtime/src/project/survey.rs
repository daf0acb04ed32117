//! Finds a project's framework, package manager and workspaces, and the operation for each job.

use redstone_common::Result;
use redstone_frameworks::{Framework, NODE, Operation, PackageManager, STATIC};
use serde_json::{Map, Value};

use super::members::{manifests, pnpm_settings};
use super::{Manifest, View, join};
use crate::Job;

const OTHER_LOCKFILES: &[&str] = &["yarn.lock", "bun.lock", "bun.lockb"];
/// Where a page may be, in a project that is only files.
const PAGE_FOLDERS: &[&str] = &["", "public", "www", "site", "docs", "src"];
/// Packages that generate code into `node_modules`, and so need a copy of it.
const WRITES_INTO_PACKAGES: &[&str] = &["prisma", "@prisma/client"];

#[derive(Clone)]
pub struct Survey {
    pub view: View,
    pub framework: &'static Framework,
    pub manager: PackageManager,
    /// The root's first, if it has one, then those of workspaces and `file:` folders.
    pub manifests: Vec<Manifest>,
    /// The contents of `pnpm-workspace.yaml`.
    pub pnpm_settings: Map<String, Value>,
    pub app_folder: String,
    pub warnings: Vec<String>,
}

/// An operation, and where in a workspace it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub operation: Operation,
    pub at_root: bool,
}

impl Survey {
    /// Blocks.
    pub fn of(view: View) -> Result<Self> {
        let pnpm_settings = pnpm_settings(&view)?;
        let manifests = manifests(&view, &pnpm_settings)?;
        let (framework, app_folder) = find_app(&view, &manifests);
        let named = manifests.first().and_then(|root| root.fields.get("packageManager")?.as_str());
        let pnpm = view.has("pnpm-lock.yaml")
            || (!view.has("package-lock.json")
                && (view.has("pnpm-workspace.yaml")
                    || named.is_some_and(|name| name.starts_with("pnpm@"))));
        let manager = if pnpm { PackageManager::Pnpm } else { PackageManager::Npm };
        let unread = OTHER_LOCKFILES
            .iter()
            .filter(|name| view.has(name) && !pnpm && !view.has("package-lock.json"));
        let warning = |name| {
            format!(
                "{name} is not read: packages are installed with npm, so their versions may differ"
            )
        };
        let warnings = unread.map(warning).collect();
        Ok(Self { view, framework, manager, manifests, pnpm_settings, app_folder, warnings })
    }

    pub fn app(&self) -> Option<&Manifest> {
        self.manifests.iter().find(|manifest| manifest.folder == self.app_folder)
    }

    pub fn lockfile_name(&self) -> &'static str {
        match self.manager {
            PackageManager::Pnpm => "pnpm-lock.yaml",
            _ => "package-lock.json",
        }
    }

    pub fn writes_into_packages(&self) -> bool {
        self.manifests
            .iter()
            .any(|manifest| WRITES_INTO_PACKAGES.iter().any(|name| manifest.depends_on(name)))
    }

    /// The root's script of this name, since it may prepare other workspaces, or else the app's.
    pub fn script(&self, name: &str, operation: Operation) -> Option<(&str, Entry)> {
        let candidates = [self.manifests.first(), self.app()].into_iter().flatten();
        let (script, owner) =
            { candidates }.find_map(|manifest| Some((manifest.script(name)?, manifest)))?;
        Some((script, Entry { operation, at_root: owner.folder != self.app_folder }))
    }

    pub fn dev_server(&self) -> Entry {
        let own = Entry { operation: Operation::Dev, at_root: false };
        let plain = |script| {
            self.framework.plain_dev_scripts.contains(&script)
                && self.script("predev", own.operation).is_none()
        };
        let starts_itself = self.script("start", Operation::StartScript).map(|(_, entry)| entry);
        match self.script("dev", Operation::DevScript) {
            Some((script, entry)) if !plain(script) => entry,
            None if self.framework == &NODE => {
                starts_itself.unwrap_or_else(|| match self.view.has("server.js") {
                    // npm starts this file when there is no script.
                    true => Entry { operation: Operation::StartScript, ..own },
                    false => own,
                })
            }
            _ => own,
        }
    }

    /// The operation for a check, or why the project has none.
    pub fn check(&self, job: Job) -> Result<Entry, String> {
        let operation = match job {
            Job::Typecheck => return self.typecheck(),
            Job::Install => Operation::Install,
            Job::Lint => Operation::Lint,
            Job::Build => Operation::Build,
            Job::Test => Operation::Test,
        };
        let script = self
            .script(job.as_str(), operation)
            .filter(|(script, _)| !script.contains("no test specified"));
        script
            .map(|(_, entry)| entry)
            .ok_or_else(|| format!("the project has no \"{}\" script", job.as_str()))
    }

    fn typecheck(&self) -> Result<Entry, String> {
        let config =
            join(&self.app_folder, "tsconfig.json").and_then(|path| self.view.read(&path).ok()?);
        let has_references = config
            .as_ref()
            .is_some_and(|config| String::from_utf8_lossy(config).contains("\"references\""));
        let script = self.script("typecheck", Operation::TypecheckScript);
        if let Some((_, entry)) =
            script.filter(|(script, _)| !(has_references && ignores_references(script)))
        {
            return Ok(entry);
        }
        let checker = self.framework.typecheck.0;
        match (config, self.manifests.iter().any(|manifest| manifest.depends_on(checker))) {
            (Some(_), true) => Ok(Entry { operation: Operation::Typecheck, at_root: false }),
            (Some(_), false) => Err(format!(
                "the project has no \"typecheck\" script, and does not depend on {checker}"
            )),
            (None, _) => Err("the project has no \"typecheck\" script and no tsconfig.json".into()),
        }
    }
}

/// Plain `tsc` passes without checking anything when the config holds only references.
fn ignores_references(script: &str) -> bool {
    let mut words = script.split_whitespace();
    matches!(words.next(), Some("tsc" | "vue-tsc"))
        && words.all(|word| !matches!(word, "-b" | "--build" | "-p" | "--project" | "&&"))
}

fn find_app(view: &View, manifests: &[Manifest]) -> (&'static Framework, String) {
    let has = |folder: &str, name: &str| join(folder, name).is_some_and(|path| view.has(&path));
    let can_start =
        |manifest: &Manifest| manifest.script("dev").or(manifest.script("start")).is_some();
    // In a workspace the root often holds the tools, and libraries use them too.
    let rank = |manifest: &Manifest| {
        let is_member = !manifest.folder.is_empty();
        (!has(&manifest.folder, "index.html"), !(is_member && can_start(manifest)), is_member)
    };
    let with_framework = manifests.iter().filter_map(|manifest| {
        let hoisted = |name: &str| {
            name == "vite" && has(&manifest.folder, "index.html") && manifests[0].depends_on(name)
        };
        Some((
            Framework::by_dependencies(|name| manifest.depends_on(name) || hoisted(name))?,
            manifest,
        ))
    });
    if let Some((framework, app)) = with_framework.min_by_key(|(_, manifest)| rank(manifest)) {
        return (framework, app.folder.clone());
    }
    if let Some(app) = manifests.iter().find(|manifest| can_start(manifest)) {
        return (&NODE, app.folder.clone());
    }
    let page_folder = PAGE_FOLDERS.iter().find(|folder| has(folder, "index.html"));
    let main = manifests
        .first()
        .map(|root| root.fields.get("main").and_then(Value::as_str).unwrap_or("index.js"));
    match main {
        Some(main) if view.has("server.js") || (has("", main) && !view.has("index.html")) => {
            (&NODE, String::new())
        }
        _ => (&STATIC, page_folder.copied().unwrap_or_default().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(files: &[(&str, &str)]) -> Survey {
        Survey::of(View::from_files(files)).unwrap()
    }

    #[test]
    fn a_project_is_recognised_and_gets_its_dev_server() {
        let vite = r#"{"devDependencies":{"vite":"8","vue":"3"},"scripts":{"dev":"vite"}}"#;
        let moded = vite.replace(":\"vite\"", ":\"vite --mode demo\"");
        let workspace = r#"{"workspaces":["apps/*","!apps/old"]}"#;
        type Case<'a> = (&'a [(&'a str, &'a str)], &'a str, &'a str, Operation);
        let cases: &[Case] = &[
            (&[("index.html", "")], "static", "", Operation::Dev),
            (
                &[("public/index.html", ""), ("package.json", "{}")],
                "static",
                "public",
                Operation::Dev,
            ),
            (&[("package.json", vite)], "vue", "", Operation::Dev),
            (&[("package.json", &moded)], "vue", "", Operation::DevScript),
            (
                &[("package.json", r#"{"scripts":{"start":"node a"}}"#)],
                "node",
                "",
                Operation::StartScript,
            ),
            (&[("package.json", "{}"), ("server.js", "")], "node", "", Operation::StartScript),
            (&[("package.json", r#"{"main":"a.js"}"#), ("a.js", "")], "node", "", Operation::Dev),
            (
                &[
                    ("package.json", workspace),
                    ("apps/old/package.json", "broken"),
                    ("apps/web/package.json", vite),
                ],
                "vue",
                "apps/web",
                Operation::Dev,
            ),
            (
                &[
                    ("package.json", "{}"),
                    ("pnpm-workspace.yaml", "packages:\n  - './ui/**'\n"),
                    ("ui/a/b/package.json", vite),
                ],
                "vue",
                "ui/a/b",
                Operation::Dev,
            ),
        ];
        for (files, framework, folder, operation) in cases {
            let found = survey(files);
            let found =
                (found.framework.id, found.app_folder.as_str(), found.dev_server().operation);
            assert_eq!(found, (*framework, *folder, *operation), "{files:?}");
        }
    }

    #[test]
    fn a_typecheck_script_that_would_check_nothing_is_passed_over() {
        let operation = |script: &str, config: &str| {
            let manifest = format!(
                r#"{{"devDependencies":{{"typescript":"7"}},"scripts":{{"typecheck":"{script}"}}}}"#
            );
            survey(&[("package.json", &manifest), ("tsconfig.json", config)])
                .check(Job::Typecheck)
                .unwrap()
                .operation
        };
        let references = r#"{"files":[],"references":[]}"#;
        assert_eq!(operation("tsc --noEmit", references), Operation::Typecheck);
        assert_eq!(operation("tsc --noEmit", "{}"), Operation::TypecheckScript);
        assert_eq!(operation("tsc -b", references), Operation::TypecheckScript);
    }

    #[test]
    fn a_yarn_lockfile_gets_npm_and_a_notice() {
        let found = survey(&[("package.json", "{}"), ("yarn.lock", "")]);
        assert_eq!(found.manager, PackageManager::Npm);
        assert!(found.warnings[0].starts_with("yarn.lock is not read"));
    }

    #[test]
    fn a_yaml_alias_bomb_is_refused() {
        let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        let bomb = format!("a0: &a0 x\n{}", levels.collect::<String>());
        let refused = Survey::of(View::from_files(&[("pnpm-workspace.yaml", &bomb)]));
        assert_eq!(refused.err().unwrap().code, redstone_common::Code::InvalidManifest);
    }
}
