//! Tells which edits change what a check does, since a model can pass a check by weakening it.

use serde_json::Value;

pub(crate) fn is_manifest(path: &str) -> bool {
    file_name(path) == "package.json"
}

/// Whether `path` configures a check, or is run by one of the scripts in `manifest`.
pub(crate) fn configures_checks(path: &str, manifest: &str) -> bool {
    const PREFIXES: [&str; 7] =
        ["tsconfig", "jsconfig", ".eslint", ".oxlintrc", "biome.json", ".babelrc", ".mocharc"];
    const TOOLS: &str = "eslint vite vitest jest next astro svelte vue nuxt webpack rollup babel \
                         playwright";
    let name = file_name(path).to_ascii_lowercase();
    let tool = name.split_once(".config.").map(|(tool, _)| tool);
    let names_path = |script: &str| {
        script
            .split([' ', '"', '\'', '=', ';', '&'])
            .any(|word| word.trim_start_matches("./") == path)
    };
    let scripts = scripts(manifest);
    let scripts = scripts.as_object().into_iter().flat_map(|scripts| scripts.values());
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || TOOLS.split(' ').any(|known| Some(known) == tool)
        || scripts.filter_map(Value::as_str).any(names_path)
}

pub(crate) fn scripts(manifest: &str) -> Value {
    let manifest = serde_json::from_str::<Value>(manifest.trim_start_matches('\u{feff}'));
    manifest.map_or(Value::Null, |manifest| manifest["scripts"].clone())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
