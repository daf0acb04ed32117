//! The list of checksums, in the form that `sha256sum --check` reads.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use redstone_common::Result;
use ring::digest::{Context, SHA256};

use super::format::{CHECKSUMS, damaged};
use crate::value::hex;

/// Digests and counts what is read through it.
pub struct Digesting<R> {
    inner: R,
    context: Context,
    pub bytes: u64,
}

impl<R> Digesting<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, context: Context::new(&SHA256), bytes: 0 }
    }
}

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.context.update(&buffer[..length]);
        self.bytes += length as u64;
        Ok(length)
    }
}

/// Each file's line, with its path.
#[derive(Default)]
pub struct Checksums(BTreeMap<Vec<u8>, String>);

impl Checksums {
    pub fn add<R>(&mut self, path: &Path, read: Digesting<R>) {
        let raw = path.as_os_str().as_bytes();
        let escape = |byte: &u8| match byte {
            b'\\' => b"\\\\".to_vec(),
            b'\n' => b"\\n".to_vec(),
            b'\r' => b"\\r".to_vec(),
            other => vec![*other],
        };
        let name = Vec::from_iter(raw.iter().flat_map(escape));
        let mark = if name == raw { "" } else { "\\" };
        let start = format!("{mark}{}  ", hex(read.context.finish().as_ref()));
        self.0.insert([start.as_bytes(), &name[..]].concat(), format!("{path:?}"));
    }

    pub fn text(&self) -> Vec<u8> {
        self.0.keys().flat_map(|line| line.iter().chain(b"\n")).copied().collect()
    }

    /// Fails unless `listed` has exactly these lines, in any order.
    pub fn check(mut self, listed: &[u8]) -> Result<()> {
        let lines = listed.split(|byte| *byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let unmatched =
            Vec::from_iter(lines.filter(|line| !line.is_empty() && self.0.remove(*line).is_none()));
        match (self.0.values().next(), unmatched.first()) {
            (Some(path), _) => Err(damaged(format!("{path} does not match {CHECKSUMS}"))),
            (None, Some(line)) => {
                let line = String::from_utf8_lossy(line);
                let path = line.split_once("  ").map_or(&*line, |(_, path)| path);
                Err(damaged(format!("{path:?} is missing")))
            }
            (None, None) => Ok(()),
        }
    }
}
