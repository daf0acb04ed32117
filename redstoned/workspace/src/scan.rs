//! Reads the state of a project from the disk, hashing only the files that changed.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::stat::FileStat;

use crate::folder::{Folder, Kind, is_executable};
use crate::generated::{MANIFEST, is_generated_folder};
use crate::limits::Totals;
use crate::{Entry, Hash, ProjectPath, Tree, source};

/// What a project holds, apart from generated trees, links and special files.
#[derive(Default)]
pub(crate) struct Contents {
    pub tree: Arc<Tree>,
    pub secrets: Tree,
    hashes: HashMap<Stamp, Hash>,
}

impl Contents {
    pub fn get(&self, path: &str) -> Option<Entry> {
        self.tree.get(path).or_else(|| self.secrets.get(path)).copied()
    }

    pub fn set(&mut self, path: ProjectPath, entry: Option<Entry>) {
        let map = if path.is_secret() { &mut self.secrets } else { Arc::make_mut(&mut self.tree) };
        match entry {
            Some(entry) => map.insert(path, entry),
            None => map.remove(&path),
        };
    }

    pub fn all(&self) -> impl Iterator<Item = (&ProjectPath, &Entry)> {
        self.tree.iter().chain(&self.secrets)
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.all().for_each(|(_, entry)| totals.add(entry.size));
        totals
    }
}

/// Tells versions of a file apart without reading it. No program can set the change time.
#[derive(PartialEq, Eq, Hash)]
struct Stamp {
    inode: u64,
    size: i64,
    changed_ns: i128,
}

impl Stamp {
    fn of(stat: &FileStat) -> Self {
        let changed_ns = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
        Self { inode: stat.st_ino, size: stat.st_size, changed_ns }
    }

    /// A second write within one tick of the file system's clock would leave the stamp as it is,
    /// so only an older stamp is remembered. Whole seconds give away a coarse clock.
    fn is_settled(&self, now_ns: i128) -> bool {
        let tick_ms = if self.changed_ns % 1_000_000_000 == 0 { 2_000 } else { 20 };
        self.changed_ns + tick_ms * 1_000_000 < now_ns
    }
}

struct Scan<'a> {
    known: &'a HashMap<Stamp, Hash>,
    now_ns: i128,
    hashes: HashMap<Stamp, Hash>,
    files: Vec<(ProjectPath, Entry)>,
    secrets: Tree,
}

pub(crate) fn scan(root: &Folder, previous: &Contents) -> io::Result<Contents> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut scan = Scan {
        known: &previous.hashes,
        now_ns: now.as_nanos().cast_signed(),
        hashes: HashMap::with_capacity(previous.hashes.len()),
        files: Vec::with_capacity(previous.tree.len()),
        secrets: Tree::new(),
    };
    scan.folder(root, "")?;
    let tree = Tree::from_iter(scan.files);
    let tree = if tree == *previous.tree { Arc::clone(&previous.tree) } else { Arc::new(tree) };
    Ok(Contents { tree, secrets: scan.secrets, hashes: scan.hashes })
}

impl Scan<'_> {
    fn folder(&mut self, folder: &Folder, prefix: &str) -> io::Result<()> {
        let is_package_root = prefix.is_empty() || folder.kind(MANIFEST)? == Some(Kind::File);
        let mut names = folder.names()?;
        names.sort_unstable();
        for name in names.iter().filter_map(|name| name.to_str()) {
            let Ok(path) = [prefix, name].concat().parse::<ProjectPath>() else { continue };
            let Some(stat) = folder.stat(name)? else { continue };
            let outcome = match Kind::of(&stat) {
                Kind::File => self.file(folder, path, &stat),
                Kind::Folder if !is_generated_folder(name, is_package_root) => {
                    folder.open(name).and_then(|child| self.folder(&child, &format!("{path}/")))
                }
                Kind::Folder | Kind::Special => Ok(()),
            };
            match outcome {
                Err(error) if !was_swapped(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn file(&mut self, folder: &Folder, path: ProjectPath, stat: &FileStat) -> io::Result<()> {
        let mut stamp = Stamp::of(stat);
        let entry = match self.known.get(&stamp) {
            Some(&hash) => {
                Entry { hash, size: stat.st_size.unsigned_abs(), executable: is_executable(stat) }
            }
            None => {
                let (file, stat) = folder.open_file(path.file_name())?;
                stamp = Stamp::of(&stat);
                source::entry_of(file, &stat)?
            }
        };
        if stamp.is_settled(self.now_ns) {
            self.hashes.insert(stamp, entry.hash);
        }
        if path.is_secret() {
            self.secrets.insert(path, entry);
        } else {
            self.files.push((path, entry));
        }
        Ok(())
    }
}

/// Whether an entry went, or became something else, between the listing and its opening.
fn was_swapped(error: &io::Error) -> bool {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, Unsupported};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory | Unsupported)
}
