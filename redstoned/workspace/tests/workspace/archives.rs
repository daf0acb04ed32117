//! Builds archives, also ones that a careful tool would refuse to write.

use std::io::{Cursor, Write};

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_workspace::Imported;
use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;

use crate::support::Home;

impl Home {
    pub fn import(&self, archive: &[u8]) -> Result<Imported> {
        self.workspaces.import(&ProjectId::random(), archive)
    }
}

pub fn header(name: &[u8], kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_cksum();
    header
}

pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let header = header(name.as_bytes(), EntryType::Regular, text.len() as u64);
        tar.append(&header, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn every_format(files: &[(&str, &str)]) -> [Vec<u8>; 3] {
    [zip(files), gzip(&tar(files)), tar(files)]
}

/// Overwrites each `old` with `new`, which is as long.
pub fn patch(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new));
    bytes
}
