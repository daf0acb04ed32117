//! One row for each framework. To support another, add a row.

pub type Argv = &'static [&'static str];

/// How an edit reaches a dev server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnEdit {
    /// It watches its files, and tells its pages.
    HotReload,
    /// The shim restarts it.
    Restart,
    /// The shim sends it `SIGURG`, which does nothing to a process that has yet to handle it.
    Signal,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Framework {
    pub id: &'static str,
    /// A project is of the first framework whose packages it all depends on.
    pub packages: &'static [&'static str],
    /// The dev server, started without a package manager in between.
    pub dev: Option<Argv>,
    /// `dev` scripts that say no more than `dev` does. Any other is run as it is written.
    pub plain_dev_scripts: &'static [&'static str],
    /// Where the dev server listens when a project's own script starts it.
    pub usual_port: u16,
    pub on_edit: OnEdit,
    /// Vite serves any module that a request resolves to, so the shim hides the secret ones from it.
    pub runs_vite: bool,
    /// Generates types that the checks need. Its failure is left for them to report.
    pub generate: Option<Argv>,
    /// The package that holds the type checker, and how to run it.
    pub typecheck: (&'static str, Argv),
    /// Where a build may leave its output, most likely first.
    pub output: &'static [&'static str],
    /// The production server, for a project whose `start` script is absent or says no more.
    pub serve: Argv,
    /// The file of a build that `serve` needs.
    pub server_output: Option<&'static str>,
    /// A multiple of `sandbox.memory_mb`.
    pub memory: u32,
}

pub const NODE: Framework = Framework {
    id: "node",
    packages: &[],
    dev: Some(&["node", "."]),
    plain_dev_scripts: &[],
    usual_port: 3000,
    on_edit: OnEdit::Restart,
    runs_vite: false,
    generate: None,
    // Without `-b`, tsc checks nothing when the config has only references.
    typecheck: ("typescript", &["tsc", "-b", "--pretty", "false"]),
    output: &["dist", "build", "out"],
    serve: &["node", "."],
    server_output: None,
    memory: 1,
};

pub const STATIC: Framework = Framework {
    id: "static",
    dev: Some(&["node", "--input-type=module", "--eval", include_str!("static-server.mjs")]),
    on_edit: OnEdit::Signal,
    ..NODE
};

const VITE: Framework = Framework {
    id: "vite",
    packages: &["vite"],
    dev: Some(&["vite", "--host", "127.0.0.1", "--port", "3000", "--strictPort"]),
    plain_dev_scripts: &["vite", "vite dev", "vite serve", "vite --host", "vite --open"],
    usual_port: 5173,
    on_edit: OnEdit::HotReload,
    runs_vite: true,
    ..NODE
};

const SVELTE_CHECK: (&str, Argv) = ("svelte-check", &["svelte-check", "--output", "human"]);

pub const FRAMEWORKS: &[Framework] = &[
    Framework {
        id: "next",
        packages: &["next"],
        dev: Some(&["next", "dev", "--hostname", "localhost", "--port", "3000"]),
        plain_dev_scripts: &["next", "next dev"],
        on_edit: OnEdit::HotReload,
        generate: Some(&["next", "typegen"]),
        output: &["out", ".next"],
        serve: &["next", "start", "--hostname", "localhost", "--port", "3000"],
        server_output: Some(".next/BUILD_ID"),
        memory: 3,
        ..NODE
    },
    Framework {
        id: "astro",
        packages: &["astro"],
        dev: Some(&["astro", "dev", "--host", "127.0.0.1", "--port", "3000"]),
        plain_dev_scripts: &["astro dev"],
        usual_port: 4321,
        typecheck: ("@astrojs/check", &["astro", "check"]),
        serve: &["node", "dist/server/entry.mjs"],
        server_output: Some("dist/server/entry.mjs"),
        ..VITE
    },
    Framework {
        id: "sveltekit",
        packages: &["@sveltejs/kit"],
        generate: Some(&["svelte-kit", "sync"]),
        typecheck: SVELTE_CHECK,
        output: &["build", ".svelte-kit/output"],
        serve: &["node", "--input-type=module", "--eval", include_str!("sveltekit-server.mjs")],
        server_output: Some(".svelte-kit/output/server/index.js"),
        ..VITE
    },
    Framework { id: "svelte", packages: &["vite", "svelte"], typecheck: SVELTE_CHECK, ..VITE },
    Framework {
        id: "vue",
        packages: &["vite", "vue"],
        typecheck: ("vue-tsc", &["vue-tsc", "-b", "--pretty", "false"]),
        ..VITE
    },
    Framework { id: "react", packages: &["vite", "react"], ..VITE },
    VITE,
    NODE,
    STATIC,
];

impl Framework {
    pub fn by_id(id: &str) -> Option<&'static Framework> {
        FRAMEWORKS.iter().find(|framework| framework.id == id)
    }

    /// The framework that a package's dependencies name, if any does.
    pub fn by_dependencies(has: impl Fn(&str) -> bool) -> Option<&'static Framework> {
        FRAMEWORKS.iter().find(|framework| {
            !framework.packages.is_empty() && framework.packages.iter().all(|name| has(name))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_is_hidden_by_an_earlier_one() {
        for row in FRAMEWORKS {
            assert_eq!(Framework::by_id(row.id), Some(row));
            if !row.packages.is_empty() {
                let found = Framework::by_dependencies(|name| row.packages.contains(&name));
                assert_eq!(found, Some(row));
            }
        }
    }
}
