//! Streams a project's source, or a build's output, as a zip.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redstone_common::{Code, Error, Result};
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::limits::Totals;
use crate::secrets::store::SecretStore;
use crate::source::{cannot, failed};
use crate::tree::inside;
use crate::{Limits, ProjectPath};

/// The comment of an exported project. It tells an import that the files are at the root, even if
/// they all share one folder.
pub(crate) const SOURCE_COMMENT: &str = "Redstone project";

/// Writes a zip of files that come from a sandbox, checking each as an upload is checked.
///
/// Unless it is finished, what it wrote is not a valid zip.
pub struct ZipBuilder<W: Write> {
    zip: ZipStream<W>,
    limits: Limits,
    secrets: SecretStore,
    totals: Totals,
    paths: BTreeMap<ProjectPath, ()>,
}

impl<W: Write> ZipBuilder<W> {
    pub(crate) fn new(out: W, limits: Limits, secrets: SecretStore) -> Self {
        let (totals, paths) = Default::default();
        Self { zip: ZipStream::new(out), limits, secrets, totals, paths }
    }

    /// Returns a warning, and leaves the file out, if its path is refused, secret or taken.
    pub fn add(&mut self, path: &str, executable: bool, content: &[u8]) -> Result<Option<String>> {
        let size = content.len() as u64;
        let path = match path.parse().and_then(|path| self.check_place(path, content)) {
            Ok(path) => path,
            Err(error) => {
                // Counted all the same, so that the warnings are bounded too.
                self.totals.add(size);
                self.limits.check_growth(Totals::default(), self.totals)?;
                return Ok(Some(format!("left out a file: {error}")));
            }
        };
        self.limits.admit(&mut self.totals, &path, size)?;
        let written =
            self.zip.start(&path, executable, size).and_then(|out| out.write_all(content));
        written.map_err(failed("export", &path))?;
        self.paths.insert(path, ());
        Ok(None)
    }

    pub fn finish(self) -> Result<W> {
        self.zip.finish("")
    }

    fn check_place(&self, path: ProjectPath, content: &[u8]) -> Result<ProjectPath> {
        let is_taken = path.folders().chain([path.as_str()]).any(|at| self.paths.contains_key(at))
            || inside(&self.paths, path.as_str()).next().is_some();
        let problem = match () {
            () if self.secrets.is_secret_output(&path, content) => "is a secret file",
            () if is_taken => "collides with an earlier file",
            () => return Ok(path),
        };
        Err(Error::new(Code::InvalidPath, format!("{path} {problem}")))
    }
}

pub(crate) struct ZipStream<W: Write> {
    /// Dropped before `zip`, which would otherwise close a partial archive as if it were whole.
    abandon: Abandon,
    zip: ZipWriter<StreamWriter<Gate<W>>>,
    options: SimpleFileOptions,
}

impl<W: Write> ZipStream<W> {
    pub fn new(out: W) -> Self {
        let abandoned = Arc::new(AtomicBool::new(false));
        let gate =
            Gate { out: BufWriter::with_capacity(64 << 10, out), abandoned: abandoned.clone() };
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(now());
        Self { abandon: Abandon(abandoned), zip: ZipWriter::new_stream(gate), options }
    }

    pub fn start(
        &mut self,
        path: &ProjectPath,
        executable: bool,
        size: u64,
    ) -> io::Result<&mut impl Write> {
        let mode = if executable { 0o755 } else { 0o644 };
        let options = self.options.unix_permissions(mode).large_file(size >= 1 << 31);
        self.zip.start_file(path, options)?;
        Ok(&mut self.zip)
    }

    pub fn finish(self, comment: &str) -> Result<W> {
        let Self { abandon: _until_the_end, mut zip, .. } = self;
        let finish = || {
            zip.set_comment(comment)?;
            let mut out = zip.finish()?.into_inner().out;
            out.flush()?;
            Ok(out.into_parts().0)
        };
        finish().map_err(cannot("write the zip"))
    }
}

/// Servers and sync tools tell versions apart by their times, so a fixed one would mislead them.
fn now() -> DateTime {
    let now = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now());
    let [month, day, hour, minute, second] =
        [now.month(), now.day(), now.hour(), now.minute(), now.second()].map(i8::unsigned_abs);
    DateTime::from_date_and_time(now.year().unsigned_abs(), month, day, hour, minute, second)
        .unwrap_or_default()
}

struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Discards all that is written once the archive is abandoned.
struct Gate<W: Write> {
    out: BufWriter<W>,
    abandoned: Arc<AtomicBool>,
}

impl<W: Write> Write for Gate<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.abandoned.load(Ordering::Relaxed) { Ok(bytes.len()) } else { self.out.write(bytes) }
    }

    /// The zip writer asks for this after each file, which would make for tiny messages.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
