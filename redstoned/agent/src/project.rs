//! The one project that a task is pinned to, as the agent sees it.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{FileState, Message, Package, PackageName, ToolError, Trial, Version};

type Result<T> = std::result::Result<T, ToolError>;

/// Paths arrive as the model wrote them, less a leading `./`: the implementation applies the path
/// rules, keeps secret files out of reach, and masks secrets in all that it returns. It also
/// drops the colour codes in output, since one may stand in the middle of a secret.
///
/// The agent ends a call at a time limit, or on cancellation, by dropping its future. That must
/// stop the work, a sandbox included.
#[async_trait]
pub trait ProjectAccess: Send + Sync {
    /// Every file that the agent may know of, at any depth.
    async fn list(&self) -> Result<Vec<FileEntry>>;
    async fn read(&self, path: &str) -> Result<TextFile>;
    async fn file_state(&self, path: &str) -> Result<FileState>;
    /// A literal search.
    async fn search(&self, query: &str) -> Result<Vec<SearchHit>>;
    /// Makes a file and its folders, or replaces one. Fails unless what is there is `expected`.
    async fn write(&self, path: &str, content: &str, expected: Option<&Version>)
    -> Result<Version>;
    /// Fails unless what is there is `expected`.
    async fn delete(&self, path: &str, expected: Option<&Version>) -> Result<()>;
    /// Fails if there is a file at `destination`.
    async fn rename(&self, source: &str, destination: &str) -> Result<()>;

    /// Adds and installs packages. A failure leaves the manifest as it was.
    async fn add_packages(&self, packages: &[Package], dev: bool) -> Result<PackageReport>;
    async fn remove_packages(&self, names: &[PackageName]) -> Result<PackageReport>;
    /// Gives the preview PostgreSQL unless it has it, and returns its major version.
    async fn add_database(&self) -> Result<u32>;
    /// Puts a request to the project's owner, and waits for the answer if they are there.
    async fn request_connection(&self, host: &str, reason: &str) -> Result<Decision>;
    async fn request_secret(
        &self,
        name: &str,
        reason: &str,
        host: Option<&str>,
    ) -> Result<Decision>;
    /// Runs a check, after an install if one is due, with placeholders for the project's secrets.
    async fn check(&self, check: Check) -> CheckReport;
    /// Called once, before the model is first asked, in a task that may edit.
    fn expect_edits(&self);
    /// Called before the model is asked, for each check that its finishing would call for. If one is
    /// started now, [`Self::check`] may give its report, but only while no file has changed.
    fn expect_check(&self, check: Check);
    /// Starts the dev server if need be, and opens the page at `path` (which starts with one `/`).
    async fn check_preview(&self, path: &str) -> PreviewReport;
    /// The agent's own instance of the app.
    fn trial(&self) -> &dyn Trial;

    /// Called before a task first changes anything: the moment for the snapshot that undoes it.
    /// If it fails, the change is not made.
    async fn before_first_edit(&self) -> Result<()>;
    /// Called when Redstone's own checks have passed, with no edit of the agent's since. Tells
    /// whether that state was saved, which it is not if someone else has changed a file meanwhile.
    async fn checks_passed(&self) -> bool;
    /// Appends to the stored conversation. If it fails, the task fails.
    async fn record(&self, message: &Message) -> Result<()>;
}

/// What became of a request to a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Granted,
    /// A host is approved, but closed while the agent works.
    GrantedForLater,
    Declined,
    NobodyThere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextFile {
    /// With its byte order mark and line ends as they are.
    pub text: String,
    pub version: Version,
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
    /// Opens the app in a browser. If it did not run, a notice says why, unless there is no page.
    Page,
}

impl Check {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Typecheck => "typecheck",
            Self::Lint => "lint",
            Self::Build => "build",
            Self::Test => "test",
            Self::Page => "page",
        }
    }

    /// What a sentence calls it.
    pub(crate) fn noun(self) -> &'static str {
        if self == Self::Page { "page check" } else { self.as_str() }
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
    /// The page has faults, but only ones that it had before the task. They are a warning.
    FaultyAsBefore,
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
            Self::Exited(0) | Self::FaultyAsBefore => Verdict::Passed,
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
