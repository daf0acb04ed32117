//! From (framework, package manager, operation) to argv.

use redstone_proto::sandboxd::{Operation, PackageManager};

use crate::table::{Argv, Framework};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The operation ends with this command's status unless that is 0.
    Run(Vec<&'static str>),
    /// The operation goes on whatever this command does.
    Try(Vec<&'static str>),
    /// The same, in each package that has a Prisma schema.
    TryWithEachSchema(Vec<&'static str>),
    /// Send the lockfile back. It comes before any package's code has run.
    HandOverLockfile,
    /// Run this on the packages that were just unpacked and have scripts, if there are any.
    RunForNewPackages(Vec<&'static str>),
    /// Copy the scratch volume into the new layer.
    Seal,
    /// Say what holds in this sandbox, and reach its limits on storage and pids.
    Probe,
    /// Reach its limit on memory.
    FillMemory,
    /// Run the project's migrations.
    Migrate,
    /// Run PostgreSQL.
    Database,
    /// Answer requests about an app's data.
    DataTool,
    /// Drive Chromium for the agent.
    Browse,
    /// Fetch from a git remote, or push to it.
    Git,
}

const NODE_VERSION: Argv = &["node", "--print", "`node ${process.versions.node}`"];
const BUILD_TOOLS: Argv =
    &["sh", "-ec", "for tool in g++ make python3 git; do $tool --version >/dev/null; done"];
const NPM_FETCH: Argv = &["npm", "install", "--ignore-scripts", "--include=dev"];
const NPM_SCRIPTS: Argv = &["npm", "rebuild", "--foreground-scripts"];
const YARN_FETCH: Argv = &[
    "yarn",
    "install",
    "--ignore-scripts",
    "--non-interactive",
    "--no-progress",
    "--production=false",
];
const BERRY_FETCH: Argv = &["yarn", "install", "--mode=skip-build"];
const PNPM_FETCH: Argv = &[
    "pnpm",
    "install",
    "--ignore-scripts",
    "--ignore-pnpmfile",
    "--no-frozen-lockfile",
    "--reporter=append-only",
];
const PNPM_SCRIPTS: Argv =
    &["pnpm", "rebuild", "--recursive", "--pending", "--reporter=append-only"];

/// The file that tells an install of its packages from git repositories.
pub const GIT_PACKAGES: &str = ".git-packages.json";

/// A project's migration script is the first of these that it has.
pub const MIGRATION_SCRIPTS: &[&str] = &[
    "db:migrate:deploy",
    "migrate:deploy",
    "prisma:deploy",
    "db:deploy",
    "db:migrate",
    "migrate",
    "migrate:latest",
    "migrate:up",
    "migration:run",
    "migrations:run",
    "prisma:migrate",
    "db:push",
    "prisma:push",
];

pub fn program(manager: PackageManager) -> &'static str {
    match manager {
        PackageManager::Pnpm => "pnpm",
        PackageManager::Yarn | PackageManager::YarnBerry => "yarn",
        PackageManager::Npm | PackageManager::Unspecified => "npm",
    }
}

pub fn lockfile(manager: PackageManager) -> &'static str {
    match manager {
        PackageManager::Pnpm => "pnpm-lock.yaml",
        PackageManager::Yarn | PackageManager::YarnBerry => "yarn.lock",
        PackageManager::Npm | PackageManager::Unspecified => "package-lock.json",
    }
}

/// The command of [`Step::Migrate`], or `None` for a script that is not in the table.
pub fn migration(manager: PackageManager, script: &str) -> Option<[&'static str; 3]> {
    Some([program(manager), "run", MIGRATION_SCRIPTS.iter().find(|known| **known == script)?])
}

/// What a sandbox does, or `None` for a combination that is not supported.
pub fn steps(
    framework: &Framework,
    manager: PackageManager,
    operation: Operation,
) -> Option<Vec<Step>> {
    let run = |argv: Argv| Step::Run(argv.to_vec());
    let fetch = match manager {
        PackageManager::Npm => NPM_FETCH,
        PackageManager::Pnpm => PNPM_FETCH,
        PackageManager::Yarn => YARN_FETCH,
        PackageManager::YarnBerry => BERRY_FETCH,
        PackageManager::Unspecified => return None,
    };
    // Yarn cannot run install scripts apart from an install, and npm can run them in Yarn's tree.
    let (scripts, everywhere) = match manager {
        PackageManager::Pnpm => (run(PNPM_SCRIPTS), ["pnpm", "run", "--recursive"]),
        _ => (Step::RunForNewPackages(NPM_SCRIPTS.to_vec()), ["npm", "run", "--workspaces"]),
    };
    let script = |name| Step::Run(vec![program(manager), "run", name]);
    let check = |step| {
        let generate = framework.generate.map(|argv| Step::Try(argv.to_vec()));
        generate.into_iter().chain([step]).collect()
    };
    let lifecycle =
        |name| Step::Run([everywhere, ["--include-workspace-root", "--if-present", name]].concat());
    Some(match operation {
        Operation::Unspecified => return None,
        Operation::Seal => vec![Step::Seal],
        Operation::Install => vec![run(fetch), Step::HandOverLockfile, scripts],
        Operation::ProjectScripts => {
            let generate = Step::TryWithEachSchema(vec!["prisma", "generate"]);
            let own = ["preinstall", "install", "postinstall", "prepare"].map(lifecycle);
            [generate].into_iter().chain(own).collect()
        }
        Operation::Dev => vec![run(framework.dev?)],
        Operation::DevScript => vec![script("dev")],
        Operation::StartScript => vec![script("start")],
        Operation::Serve => vec![run(framework.serve)],
        Operation::Typecheck => check(run(framework.typecheck.1)),
        Operation::TypecheckScript => check(script("typecheck")),
        Operation::Lint => check(script("lint")),
        Operation::Build => vec![script("build")],
        Operation::Test => check(script("test")),
        Operation::Probe => vec![Step::Try(NODE_VERSION.to_vec()), Step::Probe],
        Operation::ProbeMemory => vec![Step::FillMemory],
        Operation::ProbeToolchain => vec![run(NODE_VERSION), run(BUILD_TOOLS)],
        Operation::Migrate => vec![Step::Migrate],
        Operation::Database => vec![Step::Database],
        Operation::DataTool => vec![Step::DataTool],
        Operation::Browse => vec![Step::Browse],
        Operation::Git => vec![Step::Git],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{FRAMEWORKS, NODE};

    #[test]
    fn a_pair_outside_the_table_has_no_argv() {
        assert!(steps(&NODE, PackageManager::Npm, Operation::Build).is_some());
        assert_eq!(steps(&NODE, PackageManager::Unspecified, Operation::Build), None);
        assert_eq!(steps(&NODE, PackageManager::Npm, Operation::Unspecified), None);
    }

    #[test]
    fn an_install_hands_over_its_lockfile_before_any_script_runs() {
        for framework in FRAMEWORKS {
            for manager in [
                PackageManager::Npm,
                PackageManager::Pnpm,
                PackageManager::Yarn,
                PackageManager::YarnBerry,
            ] {
                let steps = steps(framework, manager, Operation::Install).unwrap();
                let is_off = |word: &&str| ["--ignore-scripts", "--mode=skip-build"].contains(word);
                assert!(matches!(&steps[0], Step::Run(argv) if argv.iter().any(is_off)));
                assert_eq!(steps[1], Step::HandOverLockfile);
            }
        }
    }
}
