//! Words the API's values for people.

use redstone_proto::v1::{self, progress::Event};

use crate::output::{Output, table};
use crate::terminal::Filter;

pub fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}

/// `2026-03-01T09:30:05.123Z` as `2026-03-01 09:30:05 UTC`.
pub fn time(rfc3339: &str) -> String {
    format!("{} UTC", rfc3339.get(..19).unwrap_or(rfc3339).replace('T', " "))
}

/// Like [`time`], with a word for a time that is not set.
pub fn time_or(rfc3339: &str, otherwise: &str) -> String {
    if rfc3339.is_empty() { otherwise.into() } else { time(rfc3339) }
}

/// `rows` under `heading`, or `otherwise` if there are none.
pub fn list<const N: usize>(
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    otherwise: &str,
) -> String {
    match rows.len() {
        0 => otherwise.into(),
        _ => table([heading.map(String::from)].into_iter().chain(rows)),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One line for each change, each after a newline.
pub fn changes(changes: &[v1::Change]) -> String {
    changes.iter().map(|change| format!("\n  {:8}  {}", change.kind, change.path)).collect()
}

/// Shows the progress of long work as it comes.
pub struct Watcher<'a> {
    out: &'a Output,
    /// Whether the tools' standard output is the command's result, and so goes to its own.
    is_result: bool,
    stdout: Filter,
    stderr: Filter,
    notices: Vec<String>,
}

impl<'a> Watcher<'a> {
    pub fn new(out: &'a Output, is_result: bool) -> Self {
        let (stdout, stderr) = Default::default();
        Self { out, is_result: is_result && !out.json, stdout, stderr, notices: Vec::new() }
    }

    pub fn show(&mut self, progress: v1::Progress) {
        match progress.event {
            Some(Event::Step(step)) => self.out.step(step),
            Some(Event::Notice(notice)) => self.notice(notice),
            Some(Event::Stdout(text)) if self.is_result => {
                self.out.stdout(self.stdout.push(text.as_bytes()).as_bytes())
            }
            Some(Event::Stdout(text)) => {
                self.out.stderr(self.stdout.push(text.as_bytes()).as_bytes())
            }
            Some(Event::Stderr(text)) => {
                self.out.stderr(self.stderr.push(text.as_bytes()).as_bytes())
            }
            None => {}
        }
    }

    /// A notice may come both as progress and in the result; it is shown once.
    pub fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.out.note(format!("note: {notice}"));
            self.notices.push(notice);
        }
    }
}
