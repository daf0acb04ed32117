//! Measures, copies or erases a data volume for sandboxd, which never opens a path in one.
//!
//! No project code runs in this sandbox, but project code made the tree. No link is followed.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const BLOCK: u64 = 4096;
/// Erasing moves a folder this deep to the top, so that no path grows too long.
const DEEPEST: usize = 8;

/// The arguments are a chore, its paths, and then the folders at the top of a volume.
pub fn main(arguments: &[String]) -> ExitCode {
    let arguments: Vec<&Path> = arguments.iter().map(Path::new).collect();
    let done = match (arguments.first().and_then(|chore| chore.to_str()), arguments.as_slice()) {
        (Some("measure"), [_, volume, report, tops @ ..]) => measure(volume, tops)
            .and_then(|bytes| OpenOptions::new().write(true).open(report)?.set_len(bytes)),
        (Some("copy"), [_, from, to, tops @ ..]) => {
            tops.iter().try_for_each(|top| copy(&from.join(top), &to.join(top)))
        }
        (Some("erase"), [_, volume, tops @ ..]) => {
            tops.iter().try_for_each(|top| erase(&volume.join(top)))
        }
        _ => Err(ErrorKind::InvalidInput.into()),
    };
    // The status is the error's number, which is all that sandboxd learns.
    let status = |cause: io::Error| cause.raw_os_error().unwrap_or(1).try_into().unwrap_or(1u8);
    ExitCode::from(done.map_or_else(status, |()| 0))
}

fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let found = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        Ok((entry.path(), entry.metadata()?))
    });
    found.filter(|entry| !is_gone(entry)).collect()
}

/// A volume is measured while its app runs.
fn is_gone<T>(result: &io::Result<T>) -> bool {
    matches!(result, Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Runs `work` with the owner's rights to `path`, which the app may have taken from itself.
fn opened<T>(path: &Path, found: &Metadata, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let needed = if found.is_dir() { 0o500 } else { 0o400 };
    if found.mode() & needed == needed {
        return work();
    }
    fs::set_permissions(path, Permissions::from_mode(found.mode() | needed))?;
    let result = work();
    fs::set_permissions(path, found.permissions()).and(result)
}

/// Sparse and hard-linked files count in full, as a copy would take them, and each entry counts.
fn measure(volume: &Path, tops: &[&Path]) -> io::Result<u64> {
    tops.iter().map(|top| size_below(&volume.join(top))).sum()
}

fn size_below(folder: &Path) -> io::Result<u64> {
    const MOST: u64 = 1 << 42;
    let mut total = 0;
    for (path, found) in entries(folder)? {
        let own = found.len().max(found.blocks() * 512).clamp(1, MOST).next_multiple_of(BLOCK);
        let below =
            if found.is_dir() { opened(&path, &found, || size_below(&path)) } else { Ok(0) };
        total = MOST.min(total + own + if is_gone(&below) { 0 } else { below? });
    }
    Ok(total)
}

/// Keeps modes and times, and leaves out sockets and FIFOs.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    for (source, found) in entries(from)? {
        let target = to.join(source.file_name().unwrap_or_default());
        let made = if found.is_dir() {
            fs::create_dir(&target)?;
            opened(&source, &found, || copy(&source, &target))?;
            File::open(&target)?
        } else if found.is_file() {
            let mut file = File::create_new(&target)?;
            io::copy(&mut opened(&source, &found, || File::open(&source))?, &mut file)?;
            file
        } else {
            if found.is_symlink() {
                symlink(fs::read_link(&source)?, &target)?;
            }
            continue;
        };
        made.set_modified(found.modified()?)?;
        made.set_permissions(found.permissions())?;
    }
    Ok(())
}

fn erase(top: &Path) -> io::Result<()> {
    // sandboxd removes one that is empty before it asks for this.
    while top.exists() && fs::read_dir(top)?.next().is_some() {
        erase_below(top, top, 0)?;
    }
    Ok(())
}

fn erase_below(top: &Path, folder: &Path, depth: usize) -> io::Result<()> {
    for (path, found) in entries(folder)? {
        if !found.is_dir() {
            fs::remove_file(&path)?;
            continue;
        }
        fs::set_permissions(&path, Permissions::from_mode(0o700))?;
        if depth < DEEPEST {
            erase_below(top, &path, depth + 1)?;
            fs::remove_dir(&path)?;
        } else {
            let mut names = (found.ino()..).map(|number| top.join(number.to_string()));
            fs::rename(
                &path,
                names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default(),
            )?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_awkward_tree_is_measured_copied_and_erased_without_following_a_link() {
        let [from, to, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let (from, to) = (from.path(), to.path());
        fs::write(outside.path().join("kept"), "outside").unwrap();
        symlink(outside.path(), from.join("link")).unwrap();
        let deep = "d/".repeat(3 * DEEPEST);
        fs::create_dir_all(from.join(&deep)).unwrap();
        fs::write(from.join(&deep).join("file"), "deep").unwrap();
        File::create(from.join("sparse")).unwrap().set_len(1 << 20).unwrap();
        fs::set_permissions(from.join("d"), Permissions::from_mode(0o100)).unwrap();

        let size = size_below(from).unwrap();
        assert_eq!(size, (1 << 20) + (3 * DEEPEST as u64 + 2) * BLOCK);
        copy(from, to).unwrap();
        assert_eq!(size_below(to).unwrap(), size);
        assert_eq!(to.join("d").metadata().unwrap().mode() & 0o777, 0o100);
        assert_eq!(fs::read_to_string(to.join(&deep).join("file")).unwrap(), "deep");
        assert!(to.join("link").is_symlink());

        for tree in [from, to] {
            erase(tree).unwrap();
            assert_eq!(size_below(tree).unwrap(), 0);
        }
        assert!(outside.path().join("kept").exists());
    }
}
