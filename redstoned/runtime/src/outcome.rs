//! What callers ask to have run, and what they hear back while it runs and when it has.

use std::sync::Arc;

use redstone_workspace::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    Install,
    Typecheck,
    Lint,
    Build,
    Test,
}

impl Job {
    pub fn as_str(self) -> &'static str {
        match self {
            Job::Install => "install",
            Job::Typecheck => "typecheck",
            Job::Lint => "lint",
            Job::Build => "build",
            Job::Test => "test",
        }
    }
}

/// What a check finds in the project's secret files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrets {
    Real,
    Placeholder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// The engine reported exit status 0.
    Passed,
    Failed,
    /// The project has no such check.
    #[default]
    Unavailable,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub status: Status,
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Part of stdout or stderr is left out.
    pub truncated: bool,
    pub timed_out: bool,
    /// Redstone's own remarks: a limit that was reached, a lockfile that was repaired.
    pub notices: Vec<String>,
    pub hosts_allowed: Vec<String>,
    pub hosts_denied: Vec<String>,
    /// Whether an install really ran, as opposed to a layer being at hand.
    pub installed: bool,
    /// The source that a check ran on.
    pub tree: Option<Arc<Tree>>,
}

impl Outcome {
    pub(crate) fn passed(&self) -> bool {
        self.status == Status::Passed
    }

    pub(crate) fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// This outcome, with what is worth keeping of one that led up to it.
    pub(crate) fn after(mut self, earlier: Outcome) -> Self {
        let merge = |later: &mut Vec<String>, mut earlier: Vec<String>| {
            earlier.retain(|item| !later.contains(item));
            later.splice(0..0, earlier);
        };
        merge(&mut self.notices, earlier.notices);
        merge(&mut self.hosts_allowed, earlier.hosts_allowed);
        merge(&mut self.hosts_denied, earlier.hosts_denied);
        self.installed |= earlier.installed;
        self
    }

    /// The notices and the end of the output, for an error message.
    pub(crate) fn summary(&self) -> String {
        let output =
            last_lines(if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr });
        self.notices
            .iter()
            .map(String::as_str)
            .chain([output.as_str()])
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Stands where the start of some output was cut off, so that whoever masks it knows of the cut.
pub(crate) const EARLIER_OUTPUT: &str = "[earlier output left out]\n";

/// At most 30 lines and 2,000 bytes of `whole`. They begin with a line or, in a long one, with a word.
pub(crate) fn last_lines(whole: &str) -> String {
    let whole = whole.trim_end();
    let (before, mut text) =
        whole.split_at(whole.ceil_char_boundary(whole.len().saturating_sub(2000)));
    if !before.is_empty() && !before.ends_with('\n') {
        let line = text.split_once('\n').filter(|(part, rest)| part.len() <= rest.len());
        text = line.or(text.split_once(char::is_whitespace)).map_or(text, |(_, rest)| rest);
    }
    let text = text.rmatch_indices('\n').nth(29).map_or(text, |(at, _)| &text[at + 1..]);
    if text.len() < whole.len() { format!("{EARLIER_OUTPUT}{text}") } else { text.to_owned() }
}

/// A file that a build made. The path is the sandbox's word, and has not been checked.
#[derive(Clone, Debug)]
pub struct OutputFile {
    pub path: String,
    pub executable: bool,
    /// It is a symbolic link, and `content` its target.
    pub link: bool,
    pub content: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// What Redstone is doing now.
    Step(String),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// Also in the outcome's notices.
    Notice(String),
}

impl Event {
    /// With each run of output of one stream as one event, since a secret may be split between two.
    pub fn joined(events: Vec<Self>) -> Vec<Self> {
        let mut joined = Vec::<Self>::new();
        for event in events {
            match (joined.last_mut(), event) {
                (Some(Self::Stdout(run)), Self::Stdout(more))
                | (Some(Self::Stderr(run)), Self::Stderr(more)) => run.extend(more),
                (_, event) => joined.push(event),
            }
        }
        joined
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_end_of_some_output_never_begins_inside_a_word(
            words_in_lines in prop::collection::vec(1..400usize, 1..40),
        ) {
            let line = |words: &usize| format!("Start {}\n", "wörd ".repeat(*words));
            let whole = String::from_iter(words_in_lines.iter().map(line));
            let end = last_lines(&whole);
            let kept = end.strip_prefix(EARLIER_OUTPUT).unwrap_or(&end).trim_start();
            prop_assert!(kept.len() <= 2000 && whole.trim_end().ends_with(kept));
            let is_in_a_long_line = words_in_lines.iter().any(|words| *words > 150);
            prop_assert!(kept.starts_with("Start") || is_in_a_long_line && kept.starts_with("wörd"));
        }
    }
}
