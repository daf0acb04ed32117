//! The tools that only read, each with an answer of bounded size.

use crate::tools::Look;
use crate::{Project, ProjectError, excerpt};

const HIT_BYTES: usize = 240;

/// What a tool gives back: untrusted content, and perhaps Redstone's remark on it.
#[derive(Default)]
pub(super) struct Answer {
    pub content: String,
    pub note: Option<String>,
    pub failed: bool,
}

impl From<String> for Answer {
    fn from(content: String) -> Self {
        Self { content, ..Self::default() }
    }
}

pub(super) async fn look(
    project: &dyn Project,
    look: &Look,
    max_bytes: usize,
) -> Result<Answer, ProjectError> {
    match look {
        Look::List { folder } => {
            let prefix = match folder.trim_end_matches('/') {
                "" | "." => String::new(),
                folder => format!("{folder}/"),
            };
            let mut files = project.list().await?;
            files.retain(|file| file.path.starts_with(&prefix) || file.path == *folder);
            // If the list must be cut, the shallow files say most about the project.
            files.sort_by_cached_key(|file| (file.path.matches('/').count(), file.path.clone()));
            let lines = files.iter().map(|file| format!("{} ({} bytes)", file.path, file.bytes));
            Ok(listing(lines, max_bytes, "No files.", "list one folder"))
        }
        Look::Search { query } => {
            let hits = project.search(query).await?;
            let lines = hits.iter().map(|hit| {
                let text = excerpt::around(hit.text.trim(), query, HIT_BYTES);
                format!("{}:{}: {text}", hit.path, hit.line)
            });
            Ok(listing(lines, max_bytes, "No matches.", "search for something more specific"))
        }
        Look::Read { path, first, last } => {
            page(&project.read(path).await?, *first, *last, max_bytes)
        }
    }
}

fn listing(
    lines: impl ExactSizeIterator<Item = String>,
    max_bytes: usize,
    if_empty: &str,
    advice: &str,
) -> Answer {
    let (total, mut bytes) = (lines.len(), 0);
    let shown: Vec<String> = lines
        .take_while(|line| {
            bytes += line.len() + 1;
            bytes <= max_bytes
        })
        .collect();
    let note = match total - shown.len() {
        0 if total == 0 => Some(if_empty.to_owned()),
        0 => None,
        more => Some(format!("{more} more are not shown; {advice}.")),
    };
    Answer { content: shown.join("\n"), note, failed: false }
}

/// Lines are not numbered, so that the model can copy them into an edit as they are.
fn page(text: &str, first: usize, last: usize, max_bytes: usize) -> Result<Answer, ProjectError> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let total = text.lines().count();
    if first > total.max(1) || last < first {
        let message = format!("the file has {total} lines, and the range holds none of them");
        return Err(ProjectError::new("INVALID_ARGUMENTS", message));
    }
    let (mut content, mut end) = (String::new(), first - 1);
    for line in text.split_inclusive('\n').take(last).skip(first - 1) {
        if content.len() + line.len() > max_bytes {
            if content.is_empty() {
                let note = format!("Line {first} of {total} is too long, and is cut.");
                let content = excerpt::start(line, max_bytes);
                return Ok(Answer { content, note: Some(note), failed: false });
            }
            break;
        }
        content.push_str(line);
        end += 1;
    }
    let note = (first > 1 || end < total).then(|| {
        format!("These are lines {first} to {end} of {total}; `start_line` reads others.")
    });
    Ok(Answer { content, note, failed: false })
}
