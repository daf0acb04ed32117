//! Which symbolic links an export may hold: those that cannot lead out of the data folder.

use std::path::{Component, Path, PathBuf};

/// `link` is a path of plain names, through no link. A `..` after a name is refused, since that
/// name may be a link itself.
pub fn stays_inside(link: &Path, target: &Path) -> bool {
    let parts = Vec::from_iter(target.components().filter(|part| *part != Component::CurDir));
    let ups = parts.iter().take_while(|part| **part == Component::ParentDir).count();
    !target.as_os_str().is_empty()
        && ups < link.iter().count()
        && parts[ups..].iter().all(|part| matches!(part, Component::Normal(_)))
}

/// The target as an export gives it. An app that joins paths to `DATA_DIR` makes absolute ones.
pub fn portable(link: &Path, target: &Path, data_folder: &Path) -> Option<PathBuf> {
    let up = link.iter().skip(1).map(|_| Component::ParentDir);
    let target = match target.strip_prefix(data_folder) {
        Ok(inside) => {
            [Component::CurDir].into_iter().chain(up).chain(inside.components()).collect()
        }
        Err(_) => target.to_owned(),
    };
    stays_inside(link, &target).then_some(target)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LINKS: [&str; 3] = ["a", "d/a", "d/d/a"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_chain_of_allowed_links_leads_out(targets in prop::array::uniform3("/?((a|d|\\.|\\.\\.|\\.\\.)/){1,3}")) {
            let root = tempfile::tempdir().unwrap();
            let root = root.path().canonicalize().unwrap();
            fs::create_dir_all(root.join("d/d")).unwrap();
            for (link, target) in LINKS.iter().zip(&targets) {
                if stays_inside(Path::new(link), Path::new(target)) {
                    std::os::unix::fs::symlink(target, root.join(link)).unwrap();
                }
            }
            for found in LINKS.iter().filter_map(|link| root.join(link).canonicalize().ok()) {
                prop_assert!(found.starts_with(&root));
            }
        }
    }
}
