//! A unified diff between two states of a project, in the form that `git apply` reads.

use std::time::{Duration, Instant};

use redstone_common::Result;
use redstone_common::ids::SnapshotId;
use similar::TextDiff;

use super::Project;
use crate::history::store;
use crate::source::{self, failed};
use crate::{Change, Entry, ProjectPath, Tree, changeset};

/// A larger file is named, without its lines.
const MAX_FILE: u64 = 1 << 20;
const MAX_INPUT: u64 = 32 << 20;
const MAX_TEXT: usize = 2 << 20;

/// After this a diff is still right, but no longer the shortest.
const EFFORT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Diff {
    /// Every changed file, even when `text` is cut short.
    pub changes: Vec<Change>,
    pub text: String,
    /// Whether `text` leaves out the lines of some text files.
    pub truncated: bool,
}

/// One version of a file. Its content is absent if it is too large to compare.
struct Side {
    entry: Entry,
    content: Option<Vec<u8>>,
}

impl Project {
    /// `None` stands for the present, on either side.
    pub fn diff(&self, from: Option<&SnapshotId>, to: Option<&SnapshotId>) -> Result<Diff> {
        let project = self.lock_fresh()?;
        let (before, after) = (project.tree_at(from)?, project.tree_at(to)?);
        let loaded = load(&before, &after, |path, entry, is_old| {
            let file = match if is_old { from } else { to } {
                Some(_) => store::open_file(project.private, entry.hash),
                None => source::open(project.root, path).map(|(file, _)| file),
            };
            let mut content = Vec::new();
            file.and_then(|file| entry.hash.copy_checked(file, &mut content))
                .map_err(failed("compare", path))?;
            Ok(content)
        })?;
        drop(project);
        Ok(compare(loaded))
    }
}

/// For states that are kept elsewhere. `read` gives the content of a file on either side.
pub fn diff_trees(
    before: &Tree,
    after: &Tree,
    read: impl Fn(&ProjectPath, &Entry) -> Result<Vec<u8>>,
) -> Result<Diff> {
    load(before, after, |path, entry, _| read(path, entry)).map(compare)
}

/// Each change, with its file before and after.
type Loaded = Vec<(Change, Option<Side>, Option<Side>)>;

fn load(
    before: &Tree,
    after: &Tree,
    read: impl Fn(&ProjectPath, &Entry, bool) -> Result<Vec<u8>>,
) -> Result<Loaded> {
    let (mut budget, mut loaded) = (MAX_INPUT, Vec::new());
    for change in changeset(before, after) {
        let mut side = |tree: &Tree, is_old| -> Result<_> {
            let Some(entry) = tree.get(&change.path) else { return Ok(None) };
            let fits = entry.size <= MAX_FILE.min(budget);
            budget -= if fits { entry.size } else { 0 };
            let content = fits.then(|| read(&change.path, entry, is_old)).transpose()?;
            Ok(Some(Side { entry: *entry, content }))
        };
        let (old, new) = (side(before, true)?, side(after, false)?);
        loaded.push((change, old, new));
    }
    Ok(loaded)
}

fn compare(loaded: Loaded) -> Diff {
    let deadline = Instant::now() + EFFORT;
    let mut diff = Diff { changes: Vec::new(), text: String::new(), truncated: false };
    for (change, old, new) in loaded {
        let (section, is_whole) = section(&change.path, old.as_ref(), new.as_ref(), deadline);
        let fits = diff.text.len() + section.len() <= MAX_TEXT;
        diff.truncated |= !(fits && is_whole);
        if fits {
            diff.text += &section;
        }
        diff.changes.push(change);
    }
    diff
}

/// One file's part of the diff, and whether that is all there is to show.
fn section(
    path: &ProjectPath,
    old: Option<&Side>,
    new: Option<&Side>,
    deadline: Instant,
) -> (String, bool) {
    let mode = |side: &Side| if side.entry.executable { "100755" } else { "100644" };
    let mut text = format!("diff --git a/{path} b/{path}\n");
    text += &match (old.map(mode), new.map(mode)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    if old.map(|side| side.entry.hash) == new.map(|side| side.entry.hash) {
        return (text, true);
    }
    let label = |side: Option<&Side>, letter| match side {
        Some(_) => format!("{letter}/{path}"),
        None => "/dev/null".to_owned(),
    };
    let (a, b) = (label(old, 'a'), label(new, 'b'));
    let (Some(old), Some(new)) = (content(old), content(new)) else {
        return (format!("{text}Files {a} and {b} differ, and are too large to compare\n"), false);
    };
    let (Some(old), Some(new)) = (lines(old), lines(new)) else {
        return (format!("{text}Binary files {a} and {b} differ\n"), true);
    };
    // A tab tells `patch` where a name with spaces ends.
    let end = if path.as_str().contains(' ') { "\t" } else { "" };
    let diff =
        TextDiff::configure().deadline(deadline).newline_terminated(true).diff_slices(&old, &new);
    text += &diff.unified_diff().header(&(a + end), &(b + end)).to_string();
    (text, true)
}

fn content(side: Option<&Side>) -> Option<&[u8]> {
    side.map_or(Some(&[]), |side| side.content.as_deref())
}

fn lines(content: &[u8]) -> Option<Vec<&str>> {
    let text = str::from_utf8(content).ok().filter(|text| !text.contains('\0'))?;
    Some(text.split_inclusive('\n').collect())
}
