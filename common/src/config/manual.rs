//! Keeps the tables of `docs/settings.md` equal to the settings. `UPDATE_DOCS=1` rewrites them.

use std::fmt::Write;

use super::all_settings;

const MARKER: &str =
    "<!-- Generated below this line: UPDATE_DOCS=1 cargo test -p redstone-common manual -->\n";

fn tables() -> Result<String, std::fmt::Error> {
    let mut sections: Vec<_> = super::SETTINGS.iter().map(|setting| setting.section).collect();
    sections.dedup();
    let critical = all_settings().filter(|setting| setting.critical);
    let critical: Vec<_> = critical.map(|setting| format!("`{}`", setting.name())).collect();
    let mut text =
        format!("\nThe settings that decide isolation or access are {}.\n", critical.join(", "));
    for section in sections {
        writeln!(
            text,
            "\n## [{section}]\n\n| Key | Default | Range | Meaning |\n|---|---|---|---|"
        )?;
        for setting in all_settings().filter(|setting| setting.section == section) {
            let default = setting.default_value().map(|value| format!("`{value}`"));
            let range = setting.range.map(|(min, max)| format!("{min} to {max}"));
            let (default, range) = (default.unwrap_or_default(), range.unwrap_or_default());
            writeln!(text, "| `{}` | {default} | {range} | {} |", setting.key, setting.doc.trim())?;
        }
    }
    Ok(text)
}

#[test]
fn the_manual_lists_every_setting() {
    let path = "../docs/settings.md";
    let page = std::fs::read_to_string(path).unwrap();
    let current = [page.split_once(MARKER).unwrap().0, MARKER, &tables().unwrap()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/settings.md is stale: {MARKER}");
    }
}
