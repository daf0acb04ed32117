//! One static release on disk: its files end to end, each text also compressed, and their index.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderValue;
use redstone_common::home;
use redstone_proto::previewd::SiteChunk;

use super::kinds::{self, Kind};

/// Its compressed form is in memory while it is made.
const MOST_COMPRESSED: u64 = 32 << 20;
/// Files stay in memory once asked for, within these bounds: for one, for a release and for all.
const CACHED: [u64; 3] = [4 << 20, 16 << 20, 64 << 20];

static CACHED_BY_ALL: AtomicU64 = AtomicU64::new(0);

pub struct Pack {
    file: File,
    /// By path, without a leading slash.
    pub entries: HashMap<String, Entry>,
    pub modified: HeaderValue,
    cached: AtomicU64,
}

pub struct Entry {
    pub kind: Kind,
    pub is_immutable: bool,
    pub plain: Content,
    pub gzip: Option<Content>,
}

/// One encoding of a file.
pub struct Content {
    pub offset: u64,
    pub length: u64,
    pub etag: HeaderValue,
    cached: OnceLock<Option<Bytes>>,
}

impl Pack {
    /// Blocks, as nginx's workers do. What is asked for often is in the page cache.
    pub fn read(&self, Range { start, end }: Range<u64>) -> io::Result<Bytes> {
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }

    pub fn cached<'a>(&self, content: &'a Content) -> Option<&'a Bytes> {
        let Content { offset, length, .. } = *content;
        let fill = || {
            let totals = [0, self.cached.load(Relaxed), CACHED_BY_ALL.load(Relaxed)];
            if totals.iter().zip(CACHED).any(|(total, most)| total + length > most) {
                return None;
            }
            let bytes = self.read(offset..offset + length).ok()?;
            self.cached.fetch_add(length, Relaxed);
            CACHED_BY_ALL.fetch_add(length, Relaxed);
            Some(bytes)
        };
        content.cached.get_or_init(fill).as_ref()
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        CACHED_BY_ALL.fetch_sub(self.cached.load(Relaxed), Relaxed);
    }
}

pub struct Packer {
    file: File,
    length: u64,
    entries: HashMap<String, Entry>,
    current: Option<Current>,
}

struct Current {
    path: String,
    kind: Kind,
    offset: u64,
    hasher: blake3::Hasher,
    gzip: Option<GzEncoder<Vec<u8>>>,
}

impl Packer {
    pub fn new() -> io::Result<Self> {
        let file = tempfile::tempfile_in(home::SITES)?;
        Ok(Self { file, length: 0, entries: HashMap::new(), current: None })
    }

    pub fn add(&mut self, SiteChunk { path, data }: SiteChunk) -> io::Result<()> {
        if !path.is_empty() {
            self.end_file()?;
            let kind = kinds::of(&path).unwrap_or(kinds::UNKNOWN);
            let gzip = kind.compresses.then(|| GzEncoder::new(Vec::new(), Compression::default()));
            let (offset, hasher) = (self.length, blake3::Hasher::new());
            self.current = Some(Current { path, kind, offset, hasher, gzip });
        }
        self.append(&data)?;
        let current = self.current.as_mut().ok_or(io::ErrorKind::InvalidData)?;
        current.hasher.update(&data);
        if self.length - current.offset > MOST_COMPRESSED {
            current.gzip = None;
        }
        current.gzip.as_mut().map_or(Ok(()), |gzip| gzip.write_all(&data))
    }

    pub fn finish(mut self) -> io::Result<Pack> {
        self.end_file()?;
        let modified = httpdate::fmt_http_date(SystemTime::now());
        let modified = modified.try_into().map_err(io::Error::other)?;
        Ok(Pack { file: self.file, entries: self.entries, modified, cached: AtomicU64::new(0) })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn end_file(&mut self) -> io::Result<()> {
        let Some(Current { path, kind, offset, hasher, gzip }) = self.current.take() else {
            return Ok(());
        };
        let hash = hasher.finalize().to_hex();
        let content = |offset, length, suffix| -> io::Result<Content> {
            let etag =
                format!("\"{}{suffix}\"", &hash[..24]).try_into().map_err(io::Error::other)?;
            Ok(Content { offset, length, etag, cached: OnceLock::new() })
        };
        let plain = content(offset, self.length - offset, "")?;
        let compressed = gzip.map(GzEncoder::finish).transpose()?;
        let mut gzip = None;
        if let Some(bytes) = compressed.filter(|bytes| (bytes.len() as u64) < plain.length / 10 * 9)
        {
            gzip = Some(content(self.length, bytes.len() as u64, "-gzip")?);
            self.append(&bytes)?;
        }
        let is_immutable = kinds::is_immutable(&path);
        self.entries.insert(path, Entry { kind, is_immutable, plain, gzip });
        Ok(())
    }
}
