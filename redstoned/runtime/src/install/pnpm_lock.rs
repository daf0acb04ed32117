//! `pnpm-lock.yaml`, edited by line, since pnpm writes it in one fixed layout.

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

/// Turns the `latest` that stands for `name` in the manifest at `folder` into a range, and returns that.
pub fn pin_latest(lock: &mut String, folder: &str, name: &str) -> Option<String> {
    const LATEST: &str = "        specifier: latest\n";
    let find = |from: usize, indent: &str, key: &str, rest: &str| {
        let spellings = [format!("\n{indent}{key}:\n"), format!("\n{indent}'{key}':\n")];
        spellings
            .iter()
            .find_map(|line| Some(from + lock[from..].find(&format!("{line}{rest}"))? + line.len()))
    };
    let importer = find(0, "  ", if folder.is_empty() { "." } else { folder }, "")?;
    let specifier = find(importer, "      ", name, LATEST)?;
    let version = lock[specifier + LATEST.len()..].trim_start().strip_prefix("version: ")?;
    let range = format!("^{}", version.split(['(', '\n']).next()?);
    lock.replace_range(specifier..specifier + LATEST.len(), &LATEST.replace("latest", &range));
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
    fn an_old_mirror_goes_and_the_integrity_stays() {
        let lock = "    resolution: {integrity: sha512-x, tarball: https://old.example/a/-/a-1.0.0.tgz}\r\n";
        assert_eq!(normalise(lock), "    resolution: {integrity: sha512-x}\n");
    }
}
