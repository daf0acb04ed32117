//! A release's files on disk: one tar of its source, and one of what its build made. Each is written
//! once, and only ever read as a stream. Nothing unpacks them on the host.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use redstone_common::ids::ReleaseId;
use redstone_common::{Code, Error, Result, home};
use tar::{Archive, Builder, EntryType, Header};
use tokio::sync::mpsc;

use crate::outcome::OutputFile;

const BUFFER_BYTES: usize = 256 * 1024;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Source,
    Output,
}

impl Part {
    pub fn path(self, release: &ReleaseId) -> PathBuf {
        folder(release).join(match self {
            Self::Source => "source.tar",
            Self::Output => "output.tar",
        })
    }
}

pub fn folder(release: &ReleaseId) -> PathBuf {
    Path::new(home::RELEASES).join(release.as_str())
}

/// Every method blocks. Unless it is finished, the part does not exist.
pub struct Writer {
    tar: Builder<BufWriter<File>>,
    path: PathBuf,
}

impl Writer {
    pub fn create(release: &ReleaseId, part: Part) -> Result<Self> {
        let path = part.path(release);
        fs::create_dir_all(folder(release)).map_err(unsaved)?;
        let file = File::create(path.with_extension("new")).map_err(unsaved)?;
        Ok(Self { tar: Builder::new(BufWriter::with_capacity(BUFFER_BYTES, file)), path })
    }

    pub fn add(&mut self, file: &OutputFile) -> Result<()> {
        if !is_plain(&file.path) {
            let message = "the build sent back a path that is not inside the project";
            return Err(Error::new(Code::BuildFailed, message));
        }
        let mut header = Header::new_gnu();
        header.set_mode(if file.executable { 0o755 } else { 0o644 });
        let added = if file.link {
            header.set_entry_type(EntryType::Symlink);
            header.set_size(0);
            let target = std::ffi::OsStr::from_bytes(&file.content);
            self.tar.append_link(&mut header, &file.path, target)
        } else {
            header.set_size(file.content.len() as u64);
            self.tar.append_data(&mut header, &file.path, &file.content[..])
        };
        added.map_err(unsaved)
    }

    /// Returns its size, once it is on the disk.
    pub fn finish(self) -> Result<u64> {
        let finish = || {
            let file = self.tar.into_inner()?.into_inner()?;
            file.sync_all()?;
            fs::rename(self.path.with_extension("new"), &self.path)?;
            for folder in self.path.ancestors().skip(1).take(3) {
                File::open(folder)?.sync_all()?;
            }
            Ok(file.metadata()?.len())
        };
        finish().map_err(unsaved)
    }
}

/// Whether a path from a sandbox stays inside the folder that it is put in.
pub fn is_plain(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES
        && !path.contains('\0')
        && path.split('/').all(|name| !matches!(name, "" | "." | ".."))
}

fn unsaved(cause: io::Error) -> Error {
    Error::io("save the release", cause)
}

/// Visits each file of one part. Blocks.
pub fn read(
    release: &ReleaseId,
    part: Part,
    mut visit: impl FnMut(OutputFile) -> Result<()>,
) -> Result<()> {
    let unread = |cause| Error::io(&format!("read the release {release}"), cause);
    let file = File::open(part.path(release)).map_err(unread)?;
    let mut archive = Archive::new(BufReader::with_capacity(BUFFER_BYTES, file));
    for entry in archive.entries().map_err(unread)? {
        visit(entry.and_then(decode).map_err(unread)?)?;
    }
    Ok(())
}

fn decode(mut entry: tar::Entry<impl Read>) -> io::Result<OutputFile> {
    let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    let executable = entry.header().mode()? & 0o100 != 0;
    let target = entry.link_name_bytes().map(|target| target.into_owned());
    let (link, mut content) = (target.is_some(), target.unwrap_or_default());
    entry.read_to_end(&mut content)?;
    Ok(OutputFile { path, executable, link, content })
}

/// The tree as the build left it: its output, and the source that this did not replace. While the
/// build has yet to run, only the source.
pub struct Reader(mpsc::Receiver<Result<OutputFile>>);

impl Reader {
    pub fn of(release: ReleaseId) -> Self {
        let (sender, files) = mpsc::channel(8);
        tokio::task::spawn_blocking(move || {
            let mut seen = HashSet::new();
            let mut send = |file: OutputFile| {
                if !seen.insert(file.path.clone()) {
                    return Ok(());
                }
                sender.blocking_send(Ok(file)).map_err(|_| Error::new(Code::Cancelled, "unread"))
            };
            let output = match Part::Output.path(&release).exists() {
                true => read(&release, Part::Output, &mut send),
                false => Ok(()),
            };
            if let Err(error) = output.and_then(|()| read(&release, Part::Source, &mut send)) {
                let _ = sender.blocking_send(Err(error));
            }
        });
        Self(files)
    }

    pub async fn next(&mut self) -> Result<Option<OutputFile>> {
        self.0.recv().await.transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_a_build_stays_inside_the_project() {
        for good in ["dist/index.html", ".next/server/app/[id]/page.js", "a b/..c"] {
            assert!(is_plain(good), "{good}");
        }
        for bad in ["", "/etc/passwd", "a/../../b", "a//b", "./a", "a/", "a\0", &"a".repeat(5000)] {
            assert!(!is_plain(bad), "{bad}");
        }
    }
}
