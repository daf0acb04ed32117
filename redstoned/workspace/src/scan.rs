//! Reads the state of a project from the disk, hashing only the files that changed.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::stat::FileStat;

use crate::folder::{Folder, Kind};
use crate::generated::{MANIFEST, is_generated_folder};
use crate::limits::Totals;
use crate::path::broken_rule;
use crate::revisions::Revisions;
use crate::secrets::store::SecretStore;
use crate::{Entry, Hash, ProjectPath, Tree, changeset, source};

/// What a project holds, apart from generated trees, links and special files.
#[derive(Default)]
pub(crate) struct Contents {
    pub tree: Arc<Tree>,
    pub secrets: SecretStore,
    pub revisions: Revisions,
    /// By inode.
    seen: HashMap<u64, Seen>,
}

impl Contents {
    pub fn get(&self, path: &str) -> Option<Entry> {
        self.tree.get(path).or_else(|| self.secrets.files().get(path)).copied()
    }

    /// Records a change to a source file.
    pub fn set(&mut self, path: ProjectPath, entry: Option<Entry>) {
        self.revisions.record(path.clone());
        let tree = Arc::make_mut(&mut self.tree);
        match entry {
            Some(entry) => tree.insert(path, entry),
            None => tree.remove(&path),
        };
    }

    /// Whether a file from the past must stay out of sight. Content that a source file has too is
    /// no secret for as long as that lasts.
    pub fn hides(&self, path: &ProjectPath, hash: Hash, at_ms: i64) -> bool {
        self.secrets.was_at(path, at_ms)
            || (self.secrets.had_content(hash) && self.tree.values().all(|file| file.hash != hash))
    }

    /// Makes the next scan judge anew whether the file is source.
    pub fn forget(&mut self, path: &ProjectPath) {
        self.seen.retain(|_, seen| seen.path != *path);
    }

    pub fn all(&self) -> impl Iterator<Item = (&ProjectPath, &Entry)> {
        self.tree.iter().chain(self.secrets.files())
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.all().for_each(|(_, entry)| totals.add(entry.size));
        totals
    }
}

/// Tells versions of a file or folder apart without reading it. No program can set a change time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    size: i64,
    changed_ns: i64,
}

impl Stamp {
    pub fn of(stat: &FileStat) -> Self {
        let changed_ns = stat.st_ctime.wrapping_mul(1_000_000_000).wrapping_add(stat.st_ctime_nsec);
        Self { size: stat.st_size, changed_ns }
    }

    /// A second write within one tick of the file system's clock would leave the stamp as it is,
    /// so only an older stamp is remembered. Whole seconds give away a coarse clock.
    fn is_settled(&self, now_ns: i64) -> bool {
        let tick_ms = if self.changed_ns % 1_000_000_000 == 0 { 2_000 } else { 20 };
        self.changed_ns < now_ns - tick_ms * 1_000_000
    }
}

/// A source file that need not be checked or read again while its stamp stays the same.
struct Seen {
    stamp: Stamp,
    path: ProjectPath,
    entry: Entry,
    /// Whether the scan in progress has come across it.
    is_present: bool,
}

pub(crate) struct Scanned {
    /// Whether the source files differ from before.
    pub has_changed: bool,
    /// Those that lie in the project's folder, where none belongs.
    pub secret_files: Tree,
}

struct Scan<'a> {
    seen: &'a mut HashMap<u64, Seen>,
    secrets: &'a SecretStore,
    now_ns: i64,
    files: Vec<(ProjectPath, Entry)>,
    secret_files: Tree,
}

impl Contents {
    pub fn rescan(&mut self, root: &Folder) -> io::Result<Scanned> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut scan = Scan {
            seen: &mut self.seen,
            secrets: &self.secrets,
            now_ns: now.as_nanos() as i64,
            files: Vec::with_capacity(self.tree.len()),
            secret_files: Tree::new(),
        };
        walk(root, "", &mut |folder, path, stat| scan.file(folder, path, stat))?;
        let Scan { mut files, secret_files, .. } = scan;
        self.seen.retain(|_, seen| std::mem::take(&mut seen.is_present));
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let has_changed = !files.iter().map(|(path, entry)| (path, entry)).eq(self.tree.iter());
        if has_changed {
            let before = std::mem::replace(&mut self.tree, Arc::new(Tree::from_iter(files)));
            if before.is_empty() {
                // The first scan, of which nobody needs a record.
                self.revisions = Revisions::default();
            } else {
                for change in changeset(&before, &self.tree) {
                    self.revisions.record(change.path);
                }
            }
        }
        Ok(Scanned { has_changed, secret_files })
    }
}

/// Visits each plain file outside generated trees, with its folder and its path after `prefix`.
pub(crate) fn walk(
    folder: &Folder,
    prefix: &str,
    visit: &mut impl FnMut(&Folder, &str, &FileStat) -> io::Result<()>,
) -> io::Result<()> {
    let mut names = folder.names()?;
    names.sort_unstable();
    let is_package_root = prefix.is_empty()
        || (names.iter().any(|name| name == MANIFEST)
            && folder.kind(MANIFEST)? == Some(Kind::File));
    for name in names.iter().filter_map(|name| name.to_str()) {
        let Some(stat) = folder.stat(name)? else { continue };
        let path = [prefix, name].concat();
        let outcome = match Kind::of(&stat) {
            Kind::File => visit(folder, &path, &stat),
            Kind::Folder
                if !is_generated_folder(name, is_package_root) && broken_rule(&path).is_none() =>
            {
                folder.open(name).and_then(|child| walk(&child, &(path + "/"), visit))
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

impl Scan<'_> {
    fn file(&mut self, folder: &Folder, path: &str, stat: &FileStat) -> io::Result<()> {
        let known = self.seen.get_mut(&stat.st_ino);
        if let Some(known) =
            known.filter(|known| known.stamp == Stamp::of(stat) && known.path.as_str() == path)
        {
            known.is_present = true;
            self.files.push((known.path.clone(), known.entry));
            return Ok(());
        }
        let Ok(path) = path.parse::<ProjectPath>() else { return Ok(()) };
        let (file, stat) = folder.open_file(path.file_name())?;
        let (stamp, entry) = (Stamp::of(&stat), source::entry_of(file, &stat)?);
        if self.secrets.is_secret(&path) {
            self.secret_files.insert(path, entry);
            return Ok(());
        }
        if stamp.is_settled(self.now_ns) {
            self.seen
                .insert(stat.st_ino, Seen { stamp, path: path.clone(), entry, is_present: true });
        }
        self.files.push((path, entry));
        Ok(())
    }
}

/// Whether an entry went, or became something else, between the listing and its opening.
fn was_swapped(error: &io::Error) -> bool {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound, Unsupported};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory | Unsupported)
}
