//! Literal, bounded search in a project's text files (W11).

use std::ops::Range;

use redstone_common::{Code, Error, Result};
use regex::RegexBuilder;

use super::Project;
use crate::{Masker, ProjectPath};

const MAX_QUERY: usize = 1024;
const MAX_HITS: usize = 1000;
/// A larger file that is not UTF-8 counts as binary, since decoding can make it three times the size.
const MAX_UNDECODABLE: usize = 1 << 20;

/// Bytes of a line that are shown on each side of a match.
const CONTEXT: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub hits: Vec<Hit>,
    /// Whether more lines match.
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub path: ProjectPath,
    /// Counted from 1.
    pub line: usize,
    pub excerpt: String,
}

impl Project {
    /// The first `max_hits` lines that hold `query`, in the order of the paths.
    ///
    /// For a model, pass a `masker`. The search then runs on the masked text, so that guesses
    /// cannot spell out a credential.
    pub fn search(&self, query: &str, max_hits: usize, masker: Option<&Masker>) -> Result<Search> {
        check_query(query)?;
        self.search_by(|text| text.find(query).map(|at| at..at + query.len()), max_hits, masker)
    }

    /// Like [`Self::search`], for a person: letters match in either case.
    pub fn search_any_case(&self, query: &str, max_hits: usize) -> Result<Search> {
        check_query(query)?;
        let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build();
        let pattern = pattern.map_err(|_| Error::invalid("search for something shorter"))?;
        self.search_by(|text| pattern.find(text).map(|found| found.range()), max_hits, None)
    }

    fn search_by(
        &self,
        find: impl Fn(&str) -> Option<Range<usize>>,
        max_hits: usize,
        masker: Option<&Masker>,
    ) -> Result<Search> {
        let mut search = Search::default();
        for path in self.tree()?.keys() {
            let content = match self.read(path) {
                Ok(content) if is_text(&content) => content,
                Err(error) if error.code == Code::Internal => return Err(error),
                // Binary, too large to read, or gone since the listing.
                _ => continue,
            };
            let mut text = String::from_utf8_lossy(&content);
            if let Some(masker) = masker.filter(|_| find(&text).is_some()) {
                text = masker.mask(&text).text.into();
            }
            for (index, line) in text.lines().enumerate() {
                let Some(found) = find(line) else { continue };
                if search.hits.len() == max_hits.min(MAX_HITS) {
                    search.truncated = true;
                    return Ok(search);
                }
                let excerpt = excerpt(line, found.start, found.end);
                search.hits.push(Hit { path: path.clone(), line: index + 1, excerpt });
            }
        }
        Ok(search)
    }
}

fn check_query(query: &str) -> Result<()> {
    if query.is_empty() || query.len() > MAX_QUERY || query.contains('\n') {
        let rule = format!("a search needs one line of text, of 1 to {MAX_QUERY} bytes");
        return Err(Error::invalid(rule));
    }
    Ok(())
}

fn is_text(content: &[u8]) -> bool {
    (content.len() <= MAX_UNDECODABLE || str::from_utf8(content).is_ok()) && !content.contains(&0)
}

fn excerpt(line: &str, start: usize, end: usize) -> String {
    let start = line.ceil_char_boundary(start.saturating_sub(CONTEXT));
    let end = line.floor_char_boundary(end + CONTEXT);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    [dots(start > 0), &line[start..end], dots(end < line.len())].concat()
}
