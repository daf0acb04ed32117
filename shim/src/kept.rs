//! Makes paths in the project last, by moving them to the data folder and leaving a link.
//!
//! SQLite follows the link, and so makes its `-wal` and `-journal` files in the data folder too.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use redstone_proto::door::KEPT_FOLDER;

/// What is added to a file's name for each of the files that are one database with it.
const PARTS: [&str; 4] = ["", "-journal", "-wal", "-shm"];

pub struct Kept {
    project: PathBuf,
    store: Option<PathBuf>,
    linked: Vec<String>,
    pub unmoved: Vec<String>,
    /// The time, inode and length of each file that stands in the place of a link, as of its last
    /// copy. Two writes can have the same time.
    saved: HashMap<PathBuf, (SystemTime, u64, u64)>,
}

impl Kept {
    pub fn new(project: &Path, data: Option<&Path>) -> Self {
        let (linked, unmoved, saved) = Default::default();
        let store = data.map(|data| data.join(KEPT_FOLDER));
        Self { project: project.to_owned(), store, linked, unmoved, saved }
    }

    /// Where the links are.
    pub fn places(&self) -> Vec<PathBuf> {
        self.linked.iter().map(|path| self.project.join(path.trim_end_matches('/'))).collect()
    }

    /// Those of `wanted` that have not been tried yet.
    pub fn due(&mut self, wanted: &[String]) -> Vec<String> {
        self.unmoved.retain(|path| wanted.contains(path));
        let is_new = |path: &&String| !self.linked.contains(path) && !self.unmoved.contains(path);
        wanted.iter().filter(|_| self.store.is_some()).filter(is_new).cloned().collect()
    }

    /// Call this while the app does not run. If it `has_run`, the project's copy is the app's work.
    /// Otherwise that is a seed, which counts only while the data folder has no copy.
    pub fn link(&mut self, due: Vec<String>, has_run: bool) {
        let Some(store) = self.store.clone() else { return };
        // A folder takes over the kept files in it as the data folder has them.
        self.save_replacements();
        for path in due {
            let name = path.trim_end_matches('/');
            let (place, stored) = (self.project.join(name), store.join(name));
            let is_covered = self.places().iter().any(|link| place.starts_with(link));
            match if is_covered {
                Ok(())
            } else {
                link(&place, &stored, path.ends_with('/'), has_run)
            } {
                Ok(()) => self.linked.push(path),
                Err(cause) => {
                    eprintln!("redstone: cannot move {path} to the data folder: {cause}");
                    self.unmoved.push(path);
                }
            }
        }
    }

    /// An app that saves a file by renaming another over it replaces the link. That file is copied.
    pub fn save_replacements(&mut self) {
        let Some(store) = &self.store else { return };
        for place in self.places() {
            let Ok(name) = place.strip_prefix(&self.project) else { continue };
            let stored = store.join(name);
            if !place.exists() || place.canonicalize().ok() == stored.canonicalize().ok() {
                continue;
            }
            let mut save = |from: &Path, to: &Path| -> io::Result<()> {
                let found = fs::metadata(from)?;
                let state = (found.modified()?, found.ino(), found.len());
                if self.saved.get(from) != Some(&state) {
                    copy(from, to)?;
                    self.saved.insert(from.to_owned(), state);
                }
                Ok(())
            };
            let saved = match place.is_file() && !place.is_symlink() {
                true => each_part(&place, &stored, &mut save),
                false => each_file(&place, &stored, &mut save),
            };
            if let Err(cause) = saved {
                eprintln!("redstone: cannot save {} to the data folder: {cause}", name.display());
            }
        }
    }
}

fn link(place: &Path, stored: &Path, is_folder: bool, has_run: bool) -> io::Result<()> {
    for folder in [place.parent(), stored.parent()].into_iter().flatten() {
        fs::create_dir_all(folder)?;
    }
    let is_first = !stored.exists();
    if place.exists() && (has_run || is_first) {
        let moved = bring(place, stored);
        if moved.is_err() && is_first {
            remove(stored);
        }
        moved?;
    } else if is_folder && is_first {
        fs::create_dir(stored)?;
    }
    remove(place);
    symlink(stored, place)
}

/// Overwrites nothing. What the data folder has from an earlier time stays in its place, and the
/// project's copy is put beside it.
fn bring(place: &Path, stored: &Path) -> io::Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut copies = Vec::new();
    let mut plan = |from: &Path, to: &Path| {
        // One database's log must never come to lie beside another's file.
        let name = to.to_string_lossy();
        let part = PARTS.iter().rfind(|part| name.ends_with(**part)).unwrap_or(&"");
        let main = &name[..name.len() - part.len()];
        let aside = Path::new(main).exists().then(|| format!("{main}.unkept-{now}{part}"));
        copies.push((from.to_owned(), aside.map_or(to.to_owned(), PathBuf::from)));
        Ok(())
    };
    if place.is_dir() {
        each_file(place, stored, &mut plan)?;
    } else {
        for part in PARTS.iter().filter(|part| with_ending(place, part).exists()) {
            plan(&with_ending(place, part), &with_ending(stored, part))?;
        }
    }
    copies.iter().try_for_each(|(from, to)| copy(from, to))
}

/// A file, and the logs that it has if it is a database. Those of the file that it replaced go
/// first, since SQLite would apply them to this one.
fn each_part(
    from: &Path,
    to: &Path,
    visit: &mut dyn FnMut(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let (present, absent): (Vec<&str>, Vec<&str>) =
        PARTS.into_iter().partition(|part| with_ending(from, part).exists());
    for log in absent.into_iter().filter(|part| !part.is_empty()) {
        let _ = fs::remove_file(with_ending(to, log));
    }
    present.into_iter().try_for_each(|part| visit(&with_ending(from, part), &with_ending(to, part)))
}

/// Makes the folders on the way. A link inside is a kept path of its own, or leads nowhere that lasts.
fn each_file(
    from: &Path,
    to: &Path,
    visit: &mut dyn FnMut(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    if !found.is_dir() {
        return if found.is_file() { visit(from, to) } else { Ok(()) };
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        each_file(&from.join(&name), &to.join(&name), visit)
    })
}

/// Durably, and whole or not at all.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let partial = to.with_file_name(".redstone-partial");
    let copied = fs::copy(from, &partial)
        .and_then(|_| File::open(&partial)?.sync_all())
        .and_then(|()| fs::rename(&partial, to));
    if copied.is_err() {
        let _ = fs::remove_file(&partial);
    }
    copied?;
    File::open(to.parent().unwrap_or(to))?.sync_all()
}

fn remove(path: &Path) {
    if path.is_dir() {
        let _ = fs::remove_dir_all(path);
        return;
    }
    for part in PARTS {
        let _ = fs::remove_file(with_ending(path, part));
    }
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

#[cfg(test)]
mod tests {
    use tempfile::{TempDir, tempdir};

    use super::*;

    /// A new sandbox with these source files, which keeps `wanted`.
    fn boot(data: &TempDir, files: &[(&str, &str)], wanted: &[&str]) -> (TempDir, Kept) {
        let project = tempdir().unwrap();
        write(&project, files);
        let mut kept = Kept::new(project.path(), Some(data.path()));
        keep(&mut kept, wanted, false);
        (project, kept)
    }

    fn keep(kept: &mut Kept, wanted: &[&str], has_run: bool) {
        let due = kept.due(&Vec::from_iter(wanted.iter().map(ToString::to_string)));
        kept.link(due, has_run);
        assert!(kept.unmoved.is_empty());
    }

    fn write(project: &TempDir, files: &[(&str, &str)]) {
        for (path, text) in files {
            let path = project.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }

    fn read(folder: &TempDir, path: &str) -> String {
        fs::read_to_string(folder.path().join(path)).unwrap()
    }

    #[test]
    fn a_seed_counts_once_and_a_file_that_replaces_the_link_is_saved() {
        let (data, source) = (tempdir().unwrap(), [("db.json", "seed")]);
        let (project, mut kept) = boot(&data, &source, &["db.json", "uploads/"]);
        assert_eq!(read(&project, "db.json"), "seed");
        write(&project, &[("next", "saved"), ("uploads/a", "upload")]);
        fs::rename(project.path().join("next"), project.path().join("db.json")).unwrap();
        kept.save_replacements();

        let (project, _) = boot(&data, &source, &["db.json", "uploads/"]);
        assert_eq!([read(&project, "db.json"), read(&project, "uploads/a")], ["saved", "upload"]);
    }

    #[test]
    fn a_database_that_replaces_the_link_is_saved_with_its_own_log_and_no_other() {
        let data = tempdir().unwrap();
        write(&data, &[(".kept/a.db", "old pages"), (".kept/a.db-journal", "old log")]);
        let (project, mut kept) = boot(&data, &[], &["a.db"]);
        fs::remove_file(project.path().join("a.db")).unwrap();
        write(&project, &[("a.db", "pages"), ("a.db-wal", "log")]);
        kept.save_replacements();
        assert_eq!([read(&data, ".kept/a.db"), read(&data, ".kept/a.db-wal")], ["pages", "log"]);
        assert!(!data.path().join(".kept/a.db-journal").exists());
    }

    #[test]
    fn the_last_replacement_counts_at_an_equal_time_and_when_its_folder_is_kept() {
        let data = tempdir().unwrap();
        let (project, mut kept) = boot(&data, &[("d/a.json", "0")], &["d/a.json"]);
        let (next, place) = (project.path().join("next"), project.path().join("d/a.json"));
        let replace = |text: &str| {
            fs::write(&next, text).unwrap();
            File::open(&next).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            fs::rename(&next, &place).unwrap();
        };
        replace("1");
        kept.save_replacements();
        replace("2");
        keep(&mut kept, &["d/", "d/a.json"], true);
        assert_eq!(read(&project, "d/a.json"), "2");
    }

    #[test]
    fn what_the_app_has_written_moves_with_its_log_and_then_with_its_folder() {
        let data = tempdir().unwrap();
        let (project, mut kept) = boot(&data, &[], &[]);
        write(&project, &[("d/a.db", "pages"), ("d/a.db-wal", "log"), ("d/b", "other")]);
        keep(&mut kept, &["d/a.db"], true);
        assert_eq!(read(&data, ".kept/d/a.db-wal"), "log");
        assert!(!project.path().join("d/a.db-wal").exists());
        keep(&mut kept, &["d/", "d/a.db"], true);
        kept.save_replacements();

        let (project, _) = boot(&data, &[], &["d/", "d/a.db"]);
        assert_eq!([read(&project, "d/a.db"), read(&project, "d/b")], ["pages", "other"]);
    }

    #[test]
    fn a_path_that_is_kept_again_gets_its_data_back_and_no_log_of_another_database() {
        let data = tempdir().unwrap();
        write(&data, &[(".kept/d/a.db", "earlier")]);
        let (project, mut kept) = boot(&data, &[("d/a.db", "later"), ("d/a.db-wal", "log")], &[]);
        keep(&mut kept, &["d/"], true);
        assert_eq!(read(&project, "d/a.db"), "earlier");
        assert!(!project.path().join("d/a.db-wal").exists());
        assert_eq!(fs::read_dir(project.path().join("d")).unwrap().count(), 3);
    }

    #[test]
    fn a_path_that_cannot_be_moved_stays_as_it_is() {
        let data = tempdir().unwrap();
        write(&data, &[(KEPT_FOLDER, "a file in the way")]);
        let (project, mut kept) = boot(&data, &[("a.db", "rows")], &[]);
        let due = kept.due(&["a.db".into()]);
        kept.link(due, true);
        assert_eq!(
            (&kept.unmoved[..], read(&project, "a.db")),
            (&["a.db".to_owned()][..], "rows".into())
        );
    }
}
