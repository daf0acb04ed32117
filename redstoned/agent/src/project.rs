//! The one project that a task is pinned to, as the agent sees it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Message, Package, PackageName};

type Result<T> = std::result::Result<T, ProjectError>;

/// Paths arrive as the model wrote them, less a leading `./`: the implementation applies the path
/// rules, keeps secret files out of reach, and masks secrets in all that it returns.
///
/// The agent ends a call at a time limit, or on cancellation, by dropping its future. That must
/// stop the work, a sandbox included.
#[async_trait]
pub trait Project: Send + Sync {
    /// Every file that the agent may know of, at any depth.
    async fn list(&self) -> Result<Vec<FileEntry>>;
    /// A text file, with its byte order mark and line ends as they are.
    async fn read(&self, path: &str) -> Result<String>;
    /// A literal search.
    async fn search(&self, query: &str) -> Result<Vec<SearchHit>>;
    /// Makes a file, and its folders. Fails if it exists.
    async fn create(&self, path: &str, content: &str) -> Result<()>;
    /// Makes or replaces a file. If `content` was worked out from what `read` gave, that is `seen`,
    /// and the write fails unless the file still reads the same.
    async fn write(&self, path: &str, content: &str, seen: Option<&str>) -> Result<()>;
    async fn delete(&self, path: &str) -> Result<()>;
    async fn rename(&self, source: &str, destination: &str) -> Result<()>;

    /// Adds and installs packages. A failure leaves the manifest as it was.
    async fn add_packages(&self, packages: &[Package], dev: bool) -> Result<PackageReport>;
    async fn remove_packages(&self, names: &[PackageName]) -> Result<PackageReport>;
    /// Runs a check, after an install if one is due, with placeholders for the project's secrets.
    async fn check(&self, check: Check) -> CheckReport;
    /// Starts the dev server if need be, and loads the page at `path` (which starts with one `/`)
    /// and the modules that it imports.
    async fn check_preview(&self, path: &str) -> PreviewReport;

    /// Called before a task first changes anything: the moment for the snapshot that undoes it.
    /// If it fails, the change is not made.
    async fn before_first_edit(&self) -> Result<()>;
    /// Called when the files, as they are now, have passed the typecheck and the build.
    async fn checks_passed(&self);
    /// Appends to the stored conversation. If it fails, the task fails.
    async fn record(&self, message: &Message) -> Result<()>;
}

/// A refusal or failure, shown to the model as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProjectError {
    /// Such as `NOT_FOUND` or `SECRET_FILE`.
    pub code: &'static str,
    pub message: String,
}

impl ProjectError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    pub path: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchHit {
    pub path: String,
    /// Counted from 1.
    pub line: u64,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageReport {
    /// What the model should know, such as the versions chosen or a relaxed peer rule.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Typecheck,
    Lint,
    Build,
    Test,
}

impl Check {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Typecheck => "typecheck",
            Self::Lint => "lint",
            Self::Build => "build",
            Self::Test => "test",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckReport {
    pub ending: Ending,
    /// Both output streams.
    pub output: String,
    /// Why it could not run, which limit it hit, which host was denied.
    pub notices: Vec<String>,
}

/// How a check ended. Nothing that it printed has a say in the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The exit status of the check, or of the failed install before it.
    Exited(i64),
    TimedOut,
    /// The project has no such check, or no sandbox could be had.
    NotRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    Unavailable,
}

impl Ending {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Exited(0) => Verdict::Passed,
            Self::Exited(_) | Self::TimedOut => Verdict::Failed,
            Self::NotRun => Verdict::Unavailable,
        }
    }
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unavailable => "unavailable",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreviewReport {
    pub verdict: Verdict,
    /// What loaded and what did not, and the dev server's errors.
    pub output: String,
}
