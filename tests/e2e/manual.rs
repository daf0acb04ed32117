//! Keeps the manual's links whole, and every page in its index.

use std::fs;
use std::path::{Path, PathBuf};

use redstone_tests::host;

/// The pages at the root and in `docs/`.
fn pages() -> Vec<PathBuf> {
    let root = host::repository();
    let entries = [root.join("docs"), root].map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    prose(page).filter(|line| line.starts_with('#')).map(|heading| {
        let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    })
}

fn relative_links(page: &str) -> impl Iterator<Item = &str> {
    let targets = prose(page).flat_map(|line| line.split("](").skip(1));
    targets.filter_map(|rest| rest.split(')').next()).filter(|target| !target.contains("://"))
}

fn broken_links<'a>(path: &Path, page: &'a str) -> Vec<&'a str> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { path.to_owned() } else { path.with_file_name(file) };
        match anchor {
            "" => target.exists(),
            _ => fs::read_to_string(target).is_ok_and(|to| anchors(&to).any(|has| has == anchor)),
        }
    };
    relative_links(page).filter(|link| !resolves(link)).collect()
}

#[test]
fn every_relative_link_and_anchor_in_the_manual_resolves() {
    let mut broken = Vec::new();
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let links = broken_links(&path, &page).into_iter();
        broken.extend(links.map(|link| format!("{}: {link}", path.display())));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));

    let page = "[a](#next) [b](#last) [c](security.md#s-sandbox) [d](cli.md#none) [e](none.md)";
    let tutorial = host::repository().join("docs/tutorial.md");
    assert_eq!(broken_links(&tutorial, page), ["#last", "cli.md#none", "none.md"]);
}

#[test]
fn every_page_is_in_the_index_and_in_the_readme() {
    let root = host::repository();
    for (index, folder) in [("docs/README.md", ""), ("README.md", "docs/")] {
        let listing = fs::read_to_string(root.join(index)).unwrap();
        for page in pages().iter().filter(|page| page.starts_with(root.join("docs"))) {
            let link = format!("{folder}{}", page.file_name().unwrap().display());
            let is_listed = relative_links(&listing).any(|listed| listed == link);
            assert!(is_listed || link == "README.md", "{index} lacks {link}");
        }
    }
}
