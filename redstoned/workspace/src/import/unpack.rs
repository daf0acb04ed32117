//! Copies one entry of an archive into the new project.

use std::io::{self, Read};

use redstone_common::Result;

use super::errors::{damaged, invalid};
use super::select::Chosen;
use crate::draft::Draft;
use crate::source::{carry, failed};

/// Reads no further than the size that was checked against the limits.
pub(super) fn unpack_entry(draft: &mut Draft, file: &Chosen, content: impl Read) -> Result<()> {
    struct Blamed<R>(R);
    impl<R: Read> Read for Blamed<R> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).map_err(|error| carry(damaged(error)))
        }
    }
    let mut content = Blamed(content);
    let size = draft.add(&file.path, file.executable, content.by_ref().take(file.size));
    let size = size.map_err(failed("import", &file.path))?;
    // Reading to the end is also what makes a zip check its checksum.
    if size != file.size || content.read(&mut [0]).map_err(damaged)? != 0 {
        let path = &file.path;
        return Err(invalid(format!("the archive is damaged: {path} is not of its stated size")));
    }
    Ok(())
}
