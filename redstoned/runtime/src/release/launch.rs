//! Decides how a release is served, from its project and from what its build made.

use std::collections::HashSet;

use redstone_common::{Code, Error, Result};
use redstone_frameworks::{NODE, Operation, STATIC, plain_node_command};

use crate::project::{Entry, Survey, join};

/// Commands that never run in production.
const DEV_SERVERS: &[&str] = &[
    "astro",
    "next dev",
    "ng serve",
    "npm run dev",
    "parcel",
    "pnpm dev",
    "pnpm run dev",
    "react-scripts start",
    "svelte-kit",
    "vite",
    "vue-cli-service serve",
    "webpack serve",
    "webpack-dev-server",
];
/// Commands that do no more than previewd or the framework's own server does.
const PLAIN_SERVERS: &[&str] = &["http-server", "live-server", "serve", "sirv"];
const PLAIN_SCRIPTS: &[&str] = &["next start", "node build", "node build/index.js"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launch {
    /// previewd serves the files in this folder.
    Site(String),
    Server(Entry),
}

/// `made` are the paths of the build's files.
pub fn choose(survey: &Survey, made: &HashSet<String>) -> Result<Launch> {
    let (framework, app) = (survey.framework, survey.app_folder.as_str());
    let was_made = |path: &str| join(app, path).is_some_and(|path| made.contains(&path));
    let has = |path: &str| join(app, path).is_some_and(|path| survey.view.has(&path));
    let own = |operation| Ok(Launch::Server(Entry { operation, at_root: false }));

    let start = survey.script("start", Operation::StartScript);
    let start = start.filter(|(script, _)| !runs_one_of(script, DEV_SERVERS));
    let has_prestart = survey.script("prestart", Operation::StartScript).is_some();
    let is_plain = |script| {
        runs_one_of(script, PLAIN_SERVERS)
            || PLAIN_SCRIPTS.contains(&script) && framework.server_output.is_some() && !has_prestart
    };
    if let Some((script, entry)) = start.filter(|(script, _)| !is_plain(script)) {
        // The shim then runs it without a package manager.
        let is_direct = plain_node_command(script).is_some()
            && framework.server_output.is_none()
            && !has_prestart;
        let operation = if is_direct { Operation::Serve } else { entry.operation };
        return Ok(Launch::Server(Entry { operation, ..entry }));
    }
    let has_page = |folder: &&&str| was_made(&format!("{folder}/index.html"));
    let site = framework.output.iter().find(has_page).and_then(|folder| join(app, folder));
    match (site, start) {
        (Some(folder), _) => Ok(Launch::Site(folder)),
        _ if framework.server_output.is_some_and(was_made) => own(Operation::Serve),
        (None, Some((_, entry))) => Ok(Launch::Server(entry)),
        // npm starts this file when there is no script.
        _ if framework == &NODE && has("server.js") && !has_start_script(survey) => {
            own(if has_prestart { Operation::StartScript } else { Operation::Serve })
        }
        _ if framework == &NODE && (has(main(survey)) || was_made(main(survey))) => {
            own(Operation::Serve)
        }
        _ if (framework == &STATIC || framework == &NODE) && has("index.html") => {
            Ok(Launch::Site(app.to_owned()))
        }
        _ => Err(Error::new(Code::BuildFailed, nothing_to_serve(survey))),
    }
}

fn has_start_script(survey: &Survey) -> bool {
    survey.script("start", Operation::StartScript).is_some()
}

fn main(survey: &Survey) -> &str {
    let named = survey.app().and_then(|manifest| manifest.fields.get("main")?.as_str());
    named.unwrap_or("index.js")
}

/// Whether the last command of `script` begins with the words of one of `commands`.
fn runs_one_of(script: &str, commands: &[&str]) -> bool {
    let last = script.rsplit(['&', ';']).next().unwrap_or(script);
    let is_prefix = |word: &&str| word.contains('=') || matches!(*word, "npx" | "cross-env");
    let words = Vec::from_iter(last.split_whitespace().skip_while(is_prefix));
    words == ["next"]
        || commands.iter().any(|command| words.starts_with(&Vec::from_iter(command.split(' '))))
}

fn nothing_to_serve(survey: &Survey) -> String {
    let folders = survey.framework.output.join(" or ");
    format!(
        "there is nothing to publish: the project has no page, and no server for production. Give \
         package.json a \"build\" script that writes an index.html into {folders}, or a \"start\" \
         script that runs the server and not a dev server"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::View;

    /// For a project with this dependency, `start` script and files, whose build made `made`.
    fn launch(package: &str, start: &str, files: &[&str], made: &[&str]) -> String {
        let manifest = serde_json::json!({
            "dependencies": {package: "1"}, "scripts": {"dev": "x", "start": start},
        });
        let manifest = manifest.to_string();
        let files = files.iter().map(|path| (*path, "")).chain([("package.json", &*manifest)]);
        let survey = Survey::of(View::from_files(&Vec::from_iter(files))).unwrap();
        match choose(&survey, &made.iter().map(ToString::to_string).collect()) {
            Ok(Launch::Site(folder)) => format!("site {folder}"),
            Ok(Launch::Server(entry)) => format!("{:?}", entry.operation),
            Err(_) => "nothing".into(),
        }
    }

    #[test]
    fn a_release_runs_its_production_server_or_none_and_never_a_dev_server() {
        let kit = ".svelte-kit/output/server/index.js";
        type Case<'a> = (&'a str, &'a str, &'a [&'a str], &'a [&'a str], &'a str);
        let cases: &[Case] = &[
            ("vite", "", &[], &["dist/index.html"], "site dist"),
            ("vite", "PORT=1 npx vite preview", &[], &["dist/index.html"], "site dist"),
            ("vite", "serve -s dist", &[], &["dist/index.html"], "site dist"),
            ("vite", "node server/index.js", &[], &["dist/index.html"], "Serve"),
            ("vite", "vite", &["index.html"], &[], "nothing"),
            ("next", "next start", &[], &[".next/BUILD_ID"], "Serve"),
            ("next", "next dev", &[], &[".next/BUILD_ID"], "Serve"),
            ("next", "next start", &[], &[".next/BUILD_ID", "out/index.html"], "site out"),
            ("next", "node server.js", &[], &[".next/BUILD_ID"], "StartScript"),
            ("astro", "astro dev", &[], &["dist/index.html"], "site dist"),
            ("astro", "", &[], &["dist/server/entry.mjs", "dist/client/index.html"], "Serve"),
            ("@sveltejs/kit", "", &[], &[kit], "Serve"),
            ("@sveltejs/kit", "node build", &[], &[kit, "build/index.js"], "Serve"),
            ("@sveltejs/kit", "", &[], &[kit, "build/index.html"], "site build"),
            ("react-scripts", "react-scripts start", &[], &["build/index.html"], "site build"),
            ("express", "tsx app.ts", &[], &[], "StartScript"),
            ("express", "", &["index.js"], &[], "Serve"),
            ("express", "", &["app.js"], &[], "nothing"),
        ];
        for (package, start, files, made, expected) in cases {
            assert_eq!(launch(package, start, files, made), *expected, "{package}: {start}");
        }
        let pages = Survey::of(View::from_files(&[("public/index.html", "")])).unwrap();
        assert_eq!(choose(&pages, &HashSet::new()).unwrap(), Launch::Site("public".into()));
    }
}
