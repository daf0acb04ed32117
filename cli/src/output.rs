//! What a command prints, and the status that it exits with.
//!
//! Results go to standard output: text, or with `--json` exactly one value. All else goes to
//! standard error. Every text passes through [`crate::terminal`] on its way.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use redstone_common::{Code, Error};
use serde::Serialize;

use crate::terminal::{plain, safe_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Unavailable = 3,
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    /// The line at the bottom of a terminal that says what is going on.
    spinner: ProgressBar,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}");
        let spinner = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        Self { json, spinner }
    }

    /// Prints the command's result: `value` with `--json`, and otherwise `text`, unless it is empty.
    pub fn result(&self, value: &impl Serialize, text: impl AsRef<str>) -> Exit {
        self.spinner.finish_and_clear();
        let text = match self.json {
            true => safe_json(&serde_json::to_string_pretty(value).unwrap_or_default()),
            false => plain(text.as_ref()),
        };
        if !text.is_empty() {
            self.stdout(format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)).as_bytes());
        }
        Exit::Done
    }

    /// Says what is going on now: as a spinner on a terminal, and otherwise as a line.
    pub fn step(&self, text: impl AsRef<str>) {
        if self.spinner.is_hidden() { self.note(text) } else { self.tick(text) }
    }

    /// Like [`Self::step`], for news too frequent for a log: only a terminal shows it.
    pub fn tick(&self, text: impl AsRef<str>) {
        if !self.spinner.is_hidden() {
            if self.spinner.message().is_empty() {
                self.spinner.enable_steady_tick(Duration::from_millis(100));
            }
            self.spinner.set_message(plain(text.as_ref()).replace('\n', " "));
        }
    }

    /// Takes the spinner away until the next step, so that a part of a line can be printed.
    pub fn rest(&self) {
        if !self.spinner.message().is_empty() {
            self.spinner.disable_steady_tick();
            self.spinner.finish_and_clear();
            self.spinner.set_message("");
            self.spinner.set_draw_target(ProgressDrawTarget::hidden());
            self.spinner.reset();
            self.spinner.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// A line on standard error that stays.
    pub fn note(&self, text: impl AsRef<str>) {
        self.stderr(format!("{}\n", plain(text.as_ref())).as_bytes());
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.note(format!("warning: {}", text.as_ref()));
    }

    /// Writes bytes that the caller has made safe. A closed pipe, as with `| head`, ends the command
    /// silently, with the status of a SIGPIPE: it must not pass for a check that passed.
    pub fn stdout(&self, bytes: &[u8]) {
        self.rest();
        let mut stdout = std::io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Ok(()) => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(141),
            Err(cause) => {
                self.note(format!("error: {}", Error::io("write the output", cause)));
                std::process::exit(Exit::Failed as i32);
            }
        }
    }

    /// Writes bytes that the caller has made safe.
    pub fn stderr(&self, bytes: &[u8]) {
        self.rest();
        let _ = std::io::stderr().write_all(bytes);
    }

    pub fn fail(&self, error: &Error) -> Exit {
        if self.json {
            self.result(&error.to_json(), "");
        } else {
            self.note(format!("error: {error}"));
        }
        if error.code == Code::Unavailable { Exit::Unavailable } else { Exit::Failed }
    }

    /// Shows help, the version or a mistake in the arguments.
    pub fn usage(&self, error: &clap::Error) -> Exit {
        if self.json && error.use_stderr() {
            let text = error.to_string();
            self.fail(&Error::invalid(text.trim_start_matches("error: ").trim_end()));
        } else {
            let _ = error.print();
        }
        if error.use_stderr() { Exit::Usage } else { Exit::Done }
    }
}

/// Rows as aligned columns. The first row is the heading.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    aligned(rows.into_iter().map(Vec::from))
}

/// The same, for any number of columns. A very wide cell does not widen its column.
pub fn aligned(rows: impl Iterator<Item = Vec<String>>) -> String {
    const WIDEST: usize = 120;
    let on_one_line = |cell: &String| plain(cell).replace(['\n', '\t'], " ");
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(on_one_line))));
    let width = |column: usize| {
        let widths = rows.iter().filter_map(|row| Some(row.get(column)?.chars().count()));
        widths.filter(|width| *width <= WIDEST).max().unwrap_or(0)
    };
    let widths = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).map(width));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_and_keeps_each_row_on_one_line() {
        let rows = [["ID", "NAME"], ["1234", "a\nb\x1b[2J"]].map(|row| row.map(String::from));
        assert_eq!(table(rows), "ID    NAME\n1234  a b");
    }
}
