//! Finds SQLite files by their content, whatever they are called.

use std::collections::VecDeque;
use std::path::PathBuf;

use crate::folder::Folder;

/// Shallow files come first, so a folder of uploads hides no database that lies above it.
const MAX_FILES_SEEN: usize = 20_000;
const MAX_DATABASES: usize = 100;
/// A database is a whole number of pages, each a multiple of this.
const SMALLEST_PAGE: u64 = 512;

pub fn find_all(folder: &Folder) -> Vec<PathBuf> {
    let (mut found, mut waiting) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    for _ in 0..MAX_FILES_SEEN {
        let Some(path) = waiting.pop_front().filter(|_| found.len() < MAX_DATABASES) else { break };
        match folder.stat(&path) {
            Ok(entry) if entry.is_dir() => waiting.extend(folder.list(&path).unwrap_or_default()),
            Ok(entry) if entry.len().is_multiple_of(SMALLEST_PAGE) && folder.is_sqlite(&path) => {
                found.push(path);
            }
            _ => {}
        }
    }
    found
}
