//! `pnpm-lock.yaml`, edited by line, since pnpm writes it in one fixed layout.

use std::ops::Range;

/// With LF line ends and without the addresses of a registry's tarballs.
pub fn normalise(lock: &str) -> String {
    let lines = lock.trim_start_matches('\u{feff}').lines().map(|line| {
        match line.split_once(", tarball: ") {
            Some((kept, address))
                if kept.contains("resolution: {integrity: ") && address.contains("/-/") =>
            {
                format!("{kept}}}\n")
            }
            _ => format!("{line}\n"),
        }
    });
    lines.collect()
}

/// Where the lockfile repeats the range that the manifest at `folder` gives `name`.
fn specifier(lock: &str, folder: &str, name: &str) -> Option<Range<usize>> {
    let after = |text: &str, indent: &str, key: &str, rest: &str| {
        let spellings = [format!("\n{indent}{key}:{rest}"), format!("\n{indent}'{key}':{rest}")];
        spellings.iter().find_map(|line| Some(text.find(line)? + line.len()))
    };
    let importer = after(lock, "  ", if folder.is_empty() { "." } else { folder }, "\n")?;
    let own_lines = lock[importer..].split("\n\n").next()?;
    let start = importer + after(own_lines, "      ", name, "\n        specifier: ")?;
    Some(start..start + lock[start..].find('\n')?)
}

/// Has pnpm resolve the tag of `name` again, which it does once the manifest's word is a new one.
pub fn unlock(lock: &mut String, folder: &str, name: &str) {
    if let Some(at) = specifier(lock, folder, name) {
        lock.replace_range(at, "'*'");
    }
}

/// Turns the `latest` that stands for `name` in the manifest at `folder` into a range, and returns that.
pub fn pin_latest(lock: &mut String, folder: &str, name: &str) -> Option<String> {
    let at = specifier(lock, folder, name).filter(|at| lock[at.clone()] == *"latest")?;
    let version = lock[at.end..].trim_start().strip_prefix("version: ")?;
    let range = format!("^{}", version.split(['(', '\n']).next()?);
    lock.replace_range(at, &range);
    Some(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latest_becomes_the_version_that_was_chosen() {
        let mut lock = "importers:\n\n  .:\n    dependencies:\n      '@a/b':\n        specifier: latest\n        version: 2.1.0(c@1.0.0)\n".to_owned();
        assert_eq!(pin_latest(&mut lock, "", "other"), None);
        assert_eq!(pin_latest(&mut lock, "", "@a/b").unwrap(), "^2.1.0");
        assert!(lock.contains("specifier: ^2.1.0\n        version: 2.1.0(c@1.0.0)"));
    }

    #[test]
    fn another_workspaces_entry_is_left_alone() {
        let entry = |range| {
            format!(
                "    dependencies:\n      a:\n        specifier: {range}\n        version: 1.0.0\n"
            )
        };
        let both = |own| format!("importers:\n\n  .:\n{}\n  web:\n{}", entry(own), entry("latest"));
        let mut lock = both("^1");
        assert_eq!(pin_latest(&mut lock, "", "a"), None);
        unlock(&mut lock, "", "a");
        assert_eq!(lock, both("'*'"));
    }

    #[test]
    fn an_old_mirror_goes_and_the_integrity_stays() {
        let lock = "    resolution: {integrity: sha512-x, tarball: https://old.example/a/-/a-1.0.0.tgz}\r\n";
        assert_eq!(normalise(lock), "    resolution: {integrity: sha512-x}\n");
    }
}
