//! Copies a SQLite file as of one moment, without taking or needing a lock.
//!
//! The file and its log are read twice. If both readings agree, then between them the files were
//! as they are in the copy, and SQLite recovers from that as it would from a power cut.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::MetadataExt;
use redstone_common::{Code, Error, Result};

use crate::folder::{Folder, failed};
use crate::link::{Link, unsent};

/// What SQLite adds to a database's name for the files that it keeps beside it.
pub const COMPANIONS: [&str; 3] = ["-wal", "-journal", "-shm"];
/// The rest is an index, which SQLite rebuilds.
const HOLD_DATA: [&str; 3] = ["", "-wal", "-journal"];
/// A file's times are coarse, so only one that has rested this long shows a later change in them.
const RESTED_S: i64 = 2;

/// The inode, length and time of change of each file that holds data.
type Stamps = [Option<(u64, u64, i64, i64)>; 3];

pub struct Copies {
    temp: PathBuf,
    /// For each file, the number of its copy, and how the file was if the copy may be used again.
    made: HashMap<PathBuf, (usize, Option<Stamps>)>,
}

pub fn companion(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Copies {
    pub fn new(temp: PathBuf) -> Self {
        Self { temp, made: HashMap::new() }
    }

    /// The path of a copy that holds every commit made before this call.
    pub fn of(&mut self, folder: &Folder, path: &Path, link: &Link) -> Result<PathBuf> {
        let next = self.made.len();
        let (number, kept) = self.made.entry(path.into()).or_insert((next, None));
        let (copy, stamps) = (self.temp.join(format!("copy-{number}")), stamps(folder, path));
        if *kept == Some(stamps) {
            return Ok(copy);
        }
        *kept = None;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let attempt = || try_copy(folder, path, &copy).map_err(|cause| uncopied(path, cause));
        if !attempt()? && !link.while_paused(attempt).map_err(unsent)?? {
            let message = format!("{path:?} keeps changing, so it cannot be read; try again");
            return Err(Error::new(Code::Conflict, message));
        }
        let has_rested = stamps.iter().flatten().all(|(_, _, changed, _)| changed + RESTED_S < now);
        *kept = has_rested.then_some(stamps);
        Ok(copy)
    }
}

fn stamps(folder: &Folder, path: &Path) -> Stamps {
    HOLD_DATA.map(|suffix| {
        let found = folder.stat(&companion(path, suffix)).ok()?;
        Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
    })
}

/// False if the files changed meanwhile.
fn try_copy(folder: &Folder, path: &Path, copy: &Path) -> io::Result<bool> {
    for suffix in COMPANIONS {
        if_found(fs::remove_file(companion(copy, suffix)))?;
    }
    io::copy(&mut folder.open(path)?, &mut File::create(copy)?)?;
    for suffix in &HOLD_DATA[1..] {
        if let Some(mut source) = if_found(folder.open(&companion(path, suffix)))? {
            io::copy(&mut source, &mut File::create(companion(copy, suffix))?)?;
        }
    }
    for suffix in HOLD_DATA {
        let source = if_found(folder.open(&companion(path, suffix)))?;
        let is_same = match (source, if_found(File::open(companion(copy, suffix)))?) {
            (Some(source), Some(copied)) => are_equal(source, copied)?,
            (source, copied) => source.is_none() && copied.is_none(),
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

fn are_equal(source: File, mut copied: File) -> io::Result<bool> {
    let (mut source, mut expected) = (BufReader::with_capacity(1 << 20, source), Vec::new());
    loop {
        let part = source.fill_buf()?;
        let length = part.len();
        expected.clear();
        (&mut copied).take(length.max(1) as u64).read_to_end(&mut expected)?;
        if length == 0 || part != expected {
            return Ok(part == expected);
        }
        source.consume(length);
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn uncopied(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::StorageFull => Error::new(
            Code::LimitExceeded,
            format!("{path:?} is too large to read beside the app; use `redstone data export`"),
        ),
        _ => failed("read", path, cause),
    }
}
