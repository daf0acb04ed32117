//! Copies a sparse image: only its used blocks, which a filesystem with reflinks shares instead.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::unistd::{Whence, lseek};
use redstone_common::lock;

const PIECE_BYTES: u64 = 4 << 20;
/// So that reading some pieces and writing others overlap.
const THREADS: usize = 4;

/// Returns the copy, which has yet to be synced.
pub fn copy(from: &Path, to: &Path) -> io::Result<File> {
    let (source, target) = (File::open(from)?, File::create_new(to)?);
    target.set_len(source.metadata()?.len())?;
    let pieces = Mutex::new(used_pieces(&source)?.into_iter());
    let copy_some = || -> io::Result<()> {
        let (mut source, mut target) =
            (File::open(from)?, OpenOptions::new().write(true).open(to)?);
        while let Some(piece) = next(&pieces) {
            copy_piece(&mut source, &mut target, piece)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(copy_some));
        let stopped = |_| io::Error::other("the copy stopped");
        threads.into_iter().try_for_each(|thread| thread.join().map_err(stopped)?)
    })?;
    Ok(target)
}

fn next<T>(shared: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    lock(shared).next()
}

fn used_pieces(file: &File) -> io::Result<Vec<Range<u64>>> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    loop {
        let start = match lseek(file, end, Whence::SeekData) {
            Err(Errno::ENXIO) => return Ok(pieces),
            start => start?,
        };
        end = lseek(file, start, Whence::SeekHole)?;
        let starts = (start as u64..end as u64).step_by(PIECE_BYTES as usize);
        pieces.extend(starts.map(|start| start..(start + PIECE_BYTES).min(end as u64)));
    }
}

fn copy_piece(source: &mut File, target: &mut File, piece: Range<u64>) -> io::Result<()> {
    let bytes = piece.end - piece.start;
    source.seek(SeekFrom::Start(piece.start))?;
    target.seek(SeekFrom::Start(piece.start))?;
    if io::copy(&mut source.by_ref().take(bytes), target)? != bytes {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // This starts the target's writeback, and spares the loop device's direct I/O a stale cache.
    for file in [&*source, &*target] {
        let advice = PosixFadviseAdvice::POSIX_FADV_DONTNEED;
        let _ = posix_fadvise(file, piece.start as i64, bytes as i64, advice);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, MetadataExt};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LENGTH: u64 = 3 * PIECE_BYTES;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 12, ..Default::default() })]

        #[test]
        fn a_copy_has_the_same_bytes_and_keeps_the_holes(
            writes in prop::collection::vec((0..LENGTH, 1..PIECE_BYTES as usize + 9000), 0..3),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let (from, to) = (folder.path().join("from"), folder.path().join("to"));
            let source = File::create(&from).unwrap();
            source.set_len(LENGTH).unwrap();
            for (at, length) in writes {
                source.write_all_at(&vec![at as u8 | 1; length], at).unwrap();
            }
            let target = copy(&from, &to).unwrap();
            prop_assert!(std::fs::read(from).unwrap() == std::fs::read(to).unwrap());
            let blocks = |file: &File| file.metadata().unwrap().blocks();
            prop_assert!(blocks(&target) <= blocks(&source) + 64);
        }
    }
}
