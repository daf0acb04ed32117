//! Copies a tree that hostile code made, within a budget and following no link.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

const MAX_DEPTH: usize = 128;
const BLOCK: u64 = 4096;

/// What may still be written. Sizes are apparent, so sparse and hard-linked files count in full.
pub struct Budget {
    pub bytes: u64,
    pub files: u64,
}

impl Budget {
    pub const UNLIMITED: Budget = Budget { bytes: u64::MAX, files: u64::MAX };

    pub fn spend(&mut self, found: &Metadata, depth: usize) -> io::Result<()> {
        let bytes = if found.is_file() { found.len() } else { 0 };
        let left = self
            .bytes
            .checked_sub(bytes.max(1).next_multiple_of(BLOCK))
            .zip(self.files.checked_sub(1));
        (self.bytes, self.files) = left.filter(|_| depth < MAX_DEPTH).ok_or_else(|| {
            io::Error::other(
                "the installed packages are past the storage limit (sandbox.storage_mb)",
            )
        })?;
        Ok(())
    }
}

/// Copies what is in `from` into `to`. Links stay links; sockets, FIFOs and setuid bits are dropped.
pub fn copy(from: &Path, to: &Path, budget: &mut Budget) -> io::Result<()> {
    fs::create_dir_all(to)?;
    copy_below(from, to, budget, 0)
}

fn copy_below(from: &Path, to: &Path, budget: &mut Budget, depth: usize) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let found = entry.metadata()?;
        budget.spend(&found, depth)?;
        copy_entry(&entry.path(), &found, &to.join(entry.file_name()), budget, depth)?;
    }
    Ok(())
}

/// The entry itself has been paid for. What is in a folder has not.
pub fn copy_entry(
    source: &Path,
    found: &Metadata,
    target: &Path,
    budget: &mut Budget,
    depth: usize,
) -> io::Result<()> {
    if found.is_dir() {
        fs::create_dir(target)?;
        copy_below(source, target, budget, depth + 1)?;
    } else if found.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if found.is_file() {
        let mode = if is_executable(found) { 0o755 } else { 0o644 };
        let mut copy = OpenOptions::new().write(true).create_new(true).mode(mode).open(target)?;
        io::copy(&mut File::open(source)?.take(found.len()), &mut copy)?;
    }
    Ok(())
}

pub fn is_executable(found: &Metadata) -> bool {
    found.mode() & 0o100 != 0
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn sealing_follows_no_link_and_drops_what_is_not_a_file() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        symlink("/etc", from.path().join("link")).unwrap();
        nix::unistd::mkfifo(&from.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        fs::write(from.path().join("tool"), "x").unwrap();
        fs::set_permissions(from.path().join("tool"), fs::Permissions::from_mode(0o6777)).unwrap();

        copy(from.path(), to.path(), &mut Budget { bytes: 3 * BLOCK, files: 3 }).unwrap();
        assert_eq!(fs::read_link(to.path().join("link")).unwrap(), Path::new("/etc"));
        assert!(!to.path().join("fifo").exists());
        assert_eq!(fs::metadata(to.path().join("tool")).unwrap().mode() & 0o7022, 0);
    }

    #[test]
    fn a_sparse_file_counts_in_full_before_it_is_written() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        File::create(from.path().join("sparse")).unwrap().set_len(1 << 40).unwrap();
        let refused = copy(from.path(), to.path(), &mut Budget { bytes: 1 << 20, files: 9 });
        assert!(refused.unwrap_err().to_string().contains("sandbox.storage_mb"));
        assert!(!to.path().join("sparse").exists());
    }
}
