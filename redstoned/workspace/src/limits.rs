//! How large a project and its history may grow (W9, W12), and the errors that name each setting.

use redstone_common::{Code, Error, Result};

use crate::ProjectPath;

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// `project.size_mb`
    pub project_bytes: u64,
    /// `project.files`
    pub files: usize,
    /// `project.depth`, in folders of a path.
    pub depth: usize,
    /// `project.file_mb`
    pub file_bytes: u64,
    /// `history.snapshots`
    pub snapshots: usize,
    /// `history.size_mb`
    pub history_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            project_bytes: 256 * MIB,
            files: 20_000,
            depth: 32,
            file_bytes: 25 * MIB,
            snapshots: 200,
            history_bytes: 1024 * MIB,
        }
    }
}

/// A count of files and their bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub files: usize,
    pub bytes: u64,
}

impl Totals {
    pub fn add(&mut self, size: u64) {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(size);
    }
}

impl Limits {
    pub(crate) fn check_size(&self, path: &ProjectPath, size: u64) -> Result<()> {
        if size > self.file_bytes {
            let limit = show_size(self.file_bytes);
            return Err(exceeded(format!("{path} is larger than {limit}"), "project.file_mb"));
        }
        Ok(())
    }

    pub(crate) fn check_file(&self, path: &ProjectPath, size: u64) -> Result<()> {
        self.check_size(path, size)?;
        if path.folders().count() > self.depth {
            let problem = format!("{path} is more than {} folders deep", self.depth);
            return Err(exceeded(problem, "project.depth"));
        }
        Ok(())
    }

    /// Only growth is refused, so that a project which is past a lowered limit can still shrink.
    pub(crate) fn check_growth(&self, before: Totals, after: Totals) -> Result<()> {
        if after.files > self.files.max(before.files) {
            let problem = format!("the project would have more than {} files", self.files);
            return Err(exceeded(problem, "project.files"));
        }
        if after.bytes > self.project_bytes.max(before.bytes) {
            let problem =
                format!("the project would be larger than {}", show_size(self.project_bytes));
            return Err(exceeded(problem, "project.size_mb"));
        }
        Ok(())
    }

    /// Counts one more file of something that started empty.
    pub(crate) fn admit(&self, totals: &mut Totals, path: &ProjectPath, size: u64) -> Result<()> {
        self.check_file(path, size)?;
        totals.add(size);
        self.check_growth(Totals::default(), *totals)
    }
}

/// Archives also hold generated trees, so they may be some times larger than a project.
impl Limits {
    /// The largest upload that an import takes.
    pub(crate) fn upload_bytes(&self) -> u64 {
        self.project_bytes.saturating_mul(4).saturating_add(self.index_bytes() * 2)
    }

    pub(crate) fn unpacked_bytes(&self) -> u64 {
        self.upload_bytes().saturating_mul(2)
    }

    /// Memory for the list of an archive's entries.
    pub(crate) fn index_bytes(&self) -> u64 {
        (self.files as u64).clamp(1 << 10, 1 << 30) << 10
    }
}

pub(crate) fn exceeded(problem: String, setting: &str) -> Error {
    Error::new(Code::LimitExceeded, format!("{problem}; the setting {setting} sets this limit"))
}

pub(crate) fn show_size(bytes: u64) -> String {
    if bytes.is_multiple_of(MIB) || bytes > 16 * MIB {
        format!("{} MiB", bytes / MIB)
    } else {
        format!("{bytes} bytes")
    }
}
