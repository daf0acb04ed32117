//! Turns a copy of one tree into a copy of another, and writes only what differs.
//!
//! Contents are compared, so the result is what [`tree_copy::copy`] would have made.

use std::collections::HashMap;
use std::fs::{self, File, FileType, Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::fcntl::OFlag;

use crate::tree_copy::{self, Budget, is_executable};

const CHUNK_BYTES: usize = 64 << 10;
/// More than a tick of the clock that dates changes.
const TICK: Duration = Duration::from_millis(20);

/// Which file it is, and when it last changed. No process can set that time.
type Stamp = (u64, u64, SystemTime);

fn stamp(found: &Metadata) -> Stamp {
    let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
    (found.dev(), found.ino(), UNIX_EPOCH + changed)
}

/// Files of the copy, each with the stamp that its source had when their contents were found equal.
#[derive(Default)]
pub struct Equal(HashMap<PathBuf, Stamp>);

impl Equal {
    /// `from` may be changing meanwhile. This walks only `to`, writes nothing, and leaves out
    /// whatever it cannot read.
    pub fn find(from: &Path, to: &Path) -> Self {
        let (mut equal, mut chunks) = (Self::default(), Chunks::new());
        let mut folders = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = folders.pop() {
            for entry in fs::read_dir(to).into_iter().flatten().flatten() {
                let (source, target) = (from.join(entry.file_name()), entry.path());
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push((source, target)),
                    Ok(kind) if kind.is_file() => {
                        let settled = SystemTime::now() - TICK;
                        let found = chunks.stamp_if_equal(&source, &target).ok().flatten();
                        equal.0.extend(found.filter(|it| it.2 < settled).map(|it| (target, it)));
                    }
                    _ => {}
                }
            }
        }
        equal
    }
}

struct Chunks([Vec<u8>; 2]);

impl Chunks {
    fn new() -> Self {
        Self([(); 2].map(|()| vec![0; CHUNK_BYTES]))
    }

    /// The source's stamp from before it was read, if it is a file like the target.
    fn stamp_if_equal(&mut self, source: &Path, target: &Path) -> io::Result<Option<Stamp>> {
        let flags = (OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits();
        let mut files =
            [OpenOptions::new().read(true).custom_flags(flags).open(source)?, File::open(target)?];
        let (new, old) = (files[0].metadata()?, files[1].metadata()?);
        if !new.is_file() || new.len() != old.len() || is_executable(&new) != is_executable(&old) {
            return Ok(None);
        }
        let mut left = new.len() as usize;
        while let length @ 1.. = left.min(CHUNK_BYTES) {
            for (file, chunk) in files.iter_mut().zip(&mut self.0) {
                file.read_exact(&mut chunk[..length])?;
            }
            if self.0[0][..length] != self.0[1][..length] {
                return Ok(None);
            }
            left -= length;
        }
        Ok(Some(stamp(&new)))
    }
}

/// Follows no link on either side. What stays counts towards the budget as if it were written.
pub fn mirror(from: &Path, to: &Path, equal: Equal, budget: &mut Budget) -> io::Result<()> {
    Mirror { budget, equal, chunks: Chunks::new() }.folder(from, to, 0)
}

struct Mirror<'a> {
    budget: &'a mut Budget,
    equal: Equal,
    chunks: Chunks,
}

impl Mirror<'_> {
    fn folder(&mut self, from: &Path, to: &Path, depth: usize) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
        let present = fs::read_dir(to)?.map(|entry| describe(entry?));
        let mut present = present.collect::<io::Result<HashMap<_, _>>>()?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let (name, found) = (entry.file_name(), entry.metadata()?);
            let (source, target) = (from.join(&name), to.join(&name));
            self.budget.spend(&found, depth)?;
            match present.remove(&name) {
                Some(old) if old.is_dir() && found.is_dir() => {
                    self.folder(&source, &target, depth + 1)?;
                }
                Some(old)
                    if old == found.file_type() && self.is_same(&source, &found, &target)? => {}
                old => {
                    old.map_or(Ok(()), |old| remove(&target, old))?;
                    tree_copy::copy_entry(&source, &found, &target, self.budget, depth)?;
                }
            }
        }
        present.iter().try_for_each(|(name, old)| remove(&to.join(name), *old))
    }

    /// Both are files, or both are links.
    fn is_same(&mut self, source: &Path, found: &Metadata, target: &Path) -> io::Result<bool> {
        if found.is_symlink() {
            return Ok(fs::read_link(source)?.as_os_str() == fs::read_link(target)?.as_os_str());
        }
        Ok(self.equal.0.get(target) == Some(&stamp(found))
            || self.chunks.stamp_if_equal(source, target)?.is_some())
    }
}

fn remove(path: &Path, kind: FileType) -> io::Result<()> {
    if kind.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tempfile::{TempDir, tempdir};

    use super::*;

    /// An entry whose place is taken, or lies below anything but a folder, is left out.
    fn make(entries: &[(String, u8)], outside: &Path) -> TempDir {
        let root = tempdir().unwrap();
        for (path, kind) in entries {
            let path = root.path().join(path);
            let is_in_the_way = |it: &Path| it.symlink_metadata().is_ok_and(|it| !it.is_dir());
            if path.ancestors().any(is_in_the_way) || path.exists() {
                continue;
            }
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match kind {
                0 => symlink(outside, &path).unwrap(),
                1 => symlink("a", &path).unwrap(),
                2 => nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap(),
                3 => fs::create_dir(&path).unwrap(),
                // These differ only in their last byte, or only in their mode.
                _ => {
                    fs::write(&path, [vec![0; CHUNK_BYTES], vec![kind / 2]].concat()).unwrap();
                    let mode = if kind % 2 == 0 { 0o644 } else { 0o755 };
                    fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
                }
            }
        }
        root
    }

    fn listing(root: &Path) -> BTreeMap<PathBuf, (u32, Option<PathBuf>, Option<u8>)> {
        let (mut all, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let found = path.symlink_metadata().unwrap();
                let last = found.is_file().then(|| fs::read(&path).unwrap()[CHUNK_BYTES]);
                let name = path.strip_prefix(root).unwrap().to_owned();
                all.insert(name, (found.mode(), fs::read_link(&path).ok(), last));
                folders.extend(found.is_dir().then_some(path));
            }
        }
        all
    }

    #[test]
    fn a_file_that_was_found_equal_is_copied_once_it_is_rewritten_or_another_takes_its_place() {
        let [from, to] = [(); 2].map(|()| tempdir().unwrap());
        let (from, to, names) =
            (from.path(), to.path(), ["kept", "rewritten", "one/file", "two/file"]);
        for (name, content) in names.iter().zip(["k", "r", "1", "2"]) {
            fs::create_dir_all(from.join(name).parent().unwrap()).unwrap();
            fs::write(from.join(name), content).unwrap();
        }
        tree_copy::copy(from, to, &mut { Budget::UNLIMITED }).unwrap();
        std::thread::sleep(2 * TICK);
        let equal = Equal::find(from, to);
        assert_eq!(equal.0.len(), names.len());

        let modified = from.join("rewritten").metadata().unwrap().modified().unwrap();
        fs::write(from.join("rewritten"), "R").unwrap();
        File::open(from.join("rewritten")).unwrap().set_modified(modified).unwrap();
        for (old, new) in [("one", "aside"), ("two", "one"), ("aside", "two")] {
            fs::rename(from.join(old), from.join(new)).unwrap();
        }
        mirror(from, to, equal, &mut { Budget::UNLIMITED }).unwrap();
        let contents = names.map(|name| fs::read_to_string(to.join(name)).unwrap());
        assert_eq!(contents, ["k", "R", "2", "1"]);
    }

    fn tree() -> impl Strategy<Value = Vec<(String, u8)>> {
        prop::collection::vec(("[ab](/[ab]){0,2}", 0..8u8), 0..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_mirrored_layer_is_a_plain_copy_whatever_its_parent_held(parent in tree(), new in tree()) {
            let [outside, mirrored, copied] = [(); 3].map(|()| tempdir().unwrap());
            let [parent, new] = [parent, new].map(|entries| make(&entries, outside.path()));
            let [mut spent, mut expected] = [Budget::UNLIMITED; 2];
            tree_copy::copy(parent.path(), mirrored.path(), &mut { Budget::UNLIMITED }).unwrap();
            mirror(new.path(), mirrored.path(), Equal::find(new.path(), mirrored.path()), &mut spent).unwrap();
            tree_copy::copy(new.path(), copied.path(), &mut expected).unwrap();
            prop_assert_eq!(listing(mirrored.path()), listing(copied.path()));
            prop_assert_eq!((spent.bytes, spent.files), (expected.bytes, expected.files));
            prop_assert!(listing(outside.path()).is_empty());
        }
    }
}
