//! The folder of scheduled backups. A file gets a backup's name only once it is on the disk and has
//! passed its check, and no file with any other name is ever removed but the draft.

use std::cmp::Reverse;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::os::fd::OwnedFd;

use cap_std::fs::{Dir, OpenOptions};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use redstone_common::{Error, Result};

const DRAFT: &str = ".unfinished";
const STEM: &str = "redstone-%Y%m%dT%H%M%SZ";
const BUFFER_BYTES: usize = 256 * 1024;

pub struct Folder(Dir);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    /// When it was begun, in seconds since 1970.
    pub at: i64,
    /// It lacks the data of an app that could not be exported.
    pub is_partial: bool,
    pub bytes: u64,
}

impl Stored {
    pub fn name(&self) -> String {
        let stem = Timestamp::from_second(self.at).unwrap_or_default().strftime(STEM);
        format!("{stem}{}.tar", if self.is_partial { "-partial" } else { "" })
    }

    /// Only a name that [`Self::name`] gives.
    fn named(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(".tar")?;
        let time = DateTime::strptime(STEM, stem.strip_suffix("-partial").unwrap_or(stem)).ok()?;
        let at = TimeZone::UTC.to_timestamp(time).ok()?.as_second();
        let stored = Self { at, is_partial: stem.ends_with("-partial"), bytes: 0 };
        (stored.name() == name).then_some(stored)
    }
}

impl Folder {
    pub fn new(handle: OwnedFd) -> Self {
        Self(Dir::from_std_file(handle.into()))
    }

    /// Newest first.
    pub fn list(&self) -> Result<Vec<Stored>> {
        let entries = self.0.entries().and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|cause| failure("read the backups' folder", cause))?;
        let stored = entries.iter().filter_map(|entry| {
            let stored = Stored::named(entry.file_name().to_str()?)?;
            let file = entry.metadata().ok().filter(|found| found.is_file())?;
            Some(Stored { bytes: file.len(), ..stored })
        });
        let mut stored: Vec<_> = stored.collect();
        stored.sort_by_key(|one| Reverse(one.at));
        Ok(stored)
    }

    /// `write` says whether what it wrote is partial.
    pub fn add(
        &self,
        at: i64,
        write: impl FnOnce(&mut dyn Write) -> Result<bool>,
    ) -> Result<Stored> {
        let added = self.draft(at, write).and_then(|stored| {
            let named = self.0.rename(DRAFT, &self.0, stored.name());
            named.and_then(|()| self.0.open(".")?.sync_all()).map_err(unwritten)?;
            Ok(stored)
        });
        self.discard_draft();
        added
    }

    pub fn discard_draft(&self) {
        // Usually there is none.
        let _ = self.0.remove_file(DRAFT);
    }

    fn draft(&self, at: i64, write: impl FnOnce(&mut dyn Write) -> Result<bool>) -> Result<Stored> {
        let file =
            self.0.open_with(DRAFT, OpenOptions::new().read(true).write(true).create_new(true));
        let mut file = file.map_err(unwritten)?.into_std();
        let mut sink = BufWriter::with_capacity(BUFFER_BYTES, &file);
        let is_partial = write(&mut sink)?;
        sink.flush().and_then(|()| file.sync_all()).map_err(unwritten)?;
        drop(sink);
        let bytes = file.stream_position().map_err(unwritten)?;
        // So that the check reads what the disk holds, and not the kernel's copy.
        let _ = posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        file.rewind().map_err(unwritten)?;
        let source = BufReader::with_capacity(BUFFER_BYTES, file);
        redstone_workspace::backup::read(source, |_, _| Ok(()))
            .map_err(|cause| Error::new(cause.code, format!("it failed its check: {cause}")))?;
        Ok(Stored { at, is_partial, bytes })
    }

    /// Removes those that `newest` has made needless.
    pub fn retain(&self, newest: Stored, keep: usize) -> Result<()> {
        for old in surplus(&self.list()?, newest, keep) {
            self.0
                .remove_file(old.name())
                .map_err(|cause| failure("remove an old backup", cause))?;
        }
        Ok(())
    }
}

/// All but the `keep` newest, and the newest that lacks nothing. `all` is newest first. One that is
/// dated after `newest`, by a clock that was wrong, neither goes nor counts.
fn surplus(all: &[Stored], newest: Stored, keep: usize) -> Vec<Stored> {
    let past = all.iter().copied().filter(|one| one.at <= newest.at);
    let whole = past.clone().find(|one| !one.is_partial);
    past.skip(keep).filter(|one| *one != newest && Some(*one) != whole).collect()
}

fn unwritten(cause: io::Error) -> Error {
    failure("write the backup", cause)
}

fn failure(action: &str, cause: io::Error) -> Error {
    let advice = match cause.kind() {
        io::ErrorKind::NotFound => "; if its folder was removed, run `redstone restart redstoned`",
        io::ErrorKind::ReadOnlyFilesystem => "; under systemd, add its folder to ReadWritePaths",
        _ => "",
    };
    let Error { code, message } = Error::io(action, cause);
    Error::new(code, message + advice)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use redstone_workspace::backup::Writer;

    use super::*;

    fn empty_backup() -> Vec<u8> {
        Writer::new(Vec::new()).unwrap().finish().unwrap()
    }

    #[test]
    fn only_a_backup_that_passes_its_check_gets_a_name_and_only_such_names_are_removed() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::new(std::fs::File::open(&place).unwrap().into());
        let add = |at, bytes: &[u8]| {
            folder.add(at, |sink| sink.write_all(bytes).map(|()| false).map_err(unwritten))
        };
        let (whole, mut damaged) = (empty_backup(), empty_backup());
        damaged[600] ^= 1;
        assert!(add(1, &whole[..1024]).unwrap_err().message.contains("failed its check"));
        assert!(add(1, &damaged).is_err());
        assert!(folder.add(1, |_| Err(Error::invalid("no"))).is_err());
        assert_eq!(std::fs::read_dir(&place).unwrap().count(), 0);

        let others =
            ["notes.txt", "redstone-19700101T000000Z.tar.gz", "redstone-1970011T000000Z.tar"];
        others.iter().for_each(|name| std::fs::write(place.path().join(name), "").unwrap());
        add(1, &whole).unwrap();
        let newest = add(2, &whole).unwrap();
        folder.retain(newest, 1).unwrap();
        assert_eq!(folder.list().unwrap(), [newest]);
        assert_eq!(newest.name(), "redstone-19700101T000002Z.tar");
        assert_eq!(std::fs::read_dir(&place).unwrap().count(), 1 + others.len());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn retention_spares_the_newest_and_the_last_whole_one(
            partials in prop::collection::vec(any::<bool>(), 1..12),
            misdated in 0..3usize,
            keep in 1..5usize,
        ) {
            let stored = |(age, is_partial): (i64, &bool)| Stored { at: 99 - age, is_partial: *is_partial, bytes: 0 };
            let all: Vec<_> = (0..).zip(&partials).map(stored).collect();
            let past = &all[misdated.min(all.len() - 1)..];
            let gone = surplus(&all, past[0], keep);
            let kept: Vec<_> = past.iter().copied().filter(|one| !gone.contains(one)).collect();
            let least = keep.min(past.len());
            prop_assert_eq!(&kept[..least], &past[..least]);
            prop_assert!(kept.len() <= keep + 1 && kept.len() + gone.len() == past.len());
            let whole = |some: &[Stored]| some.iter().copied().find(|one| !one.is_partial);
            prop_assert_eq!(whole(&kept), whole(past));
            prop_assert!(all.iter().all(|one| Stored::named(&one.name()) == Some(*one)));
        }
    }
}
