//! Works out a file's new text from an edit, keeping its line ends and byte order mark.

use std::collections::HashSet;

use crate::{ToolError, excerpt};

const BOM: char = '\u{feff}';
const SHOWN_LINE_BYTES: usize = 200;
/// Bounds what `replace_all` may build in memory. The project applies its own, lower limit.
const MAX_RESULT_BYTES: usize = 32 << 20;

pub(crate) fn replace(file: &str, old: &str, new: &str, all: bool) -> Result<String, ToolError> {
    let (old, new) = (plain(old), plain(new));
    let text = plain(file);
    if old.is_empty() && !text.is_empty() {
        let message = "`old` is empty; quote the text to replace, or use write_file";
        return Err(ToolError::new("INVALID_ARGUMENTS", message));
    }
    let starts: Vec<usize> = text.match_indices(&old).map(|(at, _)| at).collect();
    if old == new {
        let lines = nearest_lines(&text, &old);
        let message = format!("`old` and `new` are identical, so nothing was written.{lines}");
        return Err(ToolError::new("EDIT_NO_CHANGE", message));
    }
    let Some(&first) = starts.first() else {
        let lines = nearest_lines(&text, &old);
        let message =
            format!("`old` was not found, so nothing was written. Copy it exactly.{lines}");
        return Err(ToolError::new("EDIT_NO_MATCH", message));
    };
    // `match_indices` skips a match that overlaps the one before, which is just as ambiguous.
    if !all && !text.is_empty() && text[text.ceil_char_boundary(first + 1)..].contains(&old) {
        return Err(ambiguous(&text, &starts));
    }
    refuse_abbreviation(&old, &new)?;
    if starts.len().saturating_mul(new.len()) > MAX_RESULT_BYTES {
        return Err(ToolError::new("LIMIT_EXCEEDED", "the edit would make the file too large"));
    }
    Ok(splice(file, &starts, old.len(), &with_line_ends_of(file, &new)))
}

/// The text to store when `content` replaces all of `file`.
pub(crate) fn overwrite(file: &str, content: &str) -> Result<String, ToolError> {
    refuse_abbreviation(file, content)?;
    let mark = if file.starts_with(BOM) && !content.starts_with(BOM) { "\u{feff}" } else { "" };
    if content.contains("\r\n") {
        return Ok(format!("{mark}{content}"));
    }
    Ok(format!("{mark}{}", with_line_ends_of(file, content)))
}

/// Text as edits are matched: without a byte order mark, and with LF line ends.
fn plain(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

fn with_line_ends_of(file: &str, text: &str) -> String {
    let mostly_crlf = file.matches("\r\n").count() * 2 > file.matches('\n').count();
    if mostly_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }
}

/// Replaces spans, given as offsets into `plain(file)`, and leaves every other byte as it is.
fn splice(file: &str, starts: &[usize], length: usize, new: &str) -> String {
    let mark = if file.starts_with(BOM) { BOM.len_utf8() } else { 0 };
    let crlfs: Vec<usize> =
        file[mark..].match_indices("\r\n").enumerate().map(|(n, (at, _))| at - n).collect();
    let in_file = |offset: usize| mark + offset + crlfs.partition_point(|at| *at < offset);
    let (mut result, mut copied) = (String::new(), 0);
    for &start in starts {
        result.push_str(&file[copied..in_file(start)]);
        result.push_str(new);
        copied = in_file(start + length);
    }
    result + &file[copied..]
}

fn ambiguous(text: &str, starts: &[usize]) -> ToolError {
    let mut lines: Vec<usize> =
        starts.iter().take(5).map(|at| text[..*at].matches('\n').count()).collect();
    lines.dedup();
    let shown: String = lines.iter().map(|line| numbered(text, *line, 1)).collect();
    let message = format!(
        "`old` matches more than once ({} times), so nothing was written. Include more of the \
         lines around it, or set `replace_all`. It matches at:{shown}",
        starts.len().max(2)
    );
    ToolError::new("EDIT_AMBIGUOUS", message)
}

fn nearest_lines(text: &str, old: &str) -> String {
    let short = |line: &str| excerpt::start(line.trim(), SHOWN_LINE_BYTES);
    // The longest line is the one least likely to resemble others by chance.
    let longest = old.lines().enumerate().max_by_key(|(_, line)| line.trim().len());
    let (offset, wanted) = longest.map_or((0, String::new()), |(n, line)| (n, short(line)));
    let scores = text.lines().take(20_000).map(|line| strsim::sorensen_dice(&short(line), &wanted));
    let best = scores.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    let Some((line, _)) = best else { return " The file is empty.".into() };
    let first = line.saturating_sub(offset.min(8) + 2);
    format!(" The nearest lines are:{}", numbered(text, first, old.lines().count().min(12) + 4))
}

fn numbered(text: &str, first: usize, count: usize) -> String {
    let lines = text.lines().enumerate().skip(first).take(count);
    lines
        .map(|(n, line)| format!("\n{}: {}", n + 1, excerpt::start(line, SHOWN_LINE_BYTES)))
        .collect()
}

/// Refuses text that is much shorter than what it replaces and has a new comment standing in for
/// the rest. Either sign alone is common in honest edits.
fn refuse_abbreviation(old: &str, new: &str) -> Result<(), ToolError> {
    if new.lines().count() + 10 > old.lines().count() {
        return Ok(());
    }
    let known: HashSet<&str> = old.lines().map(str::trim).collect();
    let mut added = new.lines().map(str::trim).filter(|line| !known.contains(line));
    let Some(comment) = added.find(|line| stands_in_for_code(line)) else { return Ok(()) };
    let message = format!(
        "nothing was written: {:?} stands in for code that would be lost. Use edit_file on the \
         part that changes, or give the complete text",
        excerpt::start(comment, 80)
    );
    Err(ToolError::new("EDIT_ABBREVIATED", message))
}

fn stands_in_for_code(line: &str) -> bool {
    const PHRASES: &str = "unchanged,rest of the code,rest of the file,rest of the component,\
        rest of code,rest of file,rest of your,existing code,previous code,remaining code,\
        same as before,remains the same,remain the same,stays the same,is the same,for brevity,\
        keep existing,keep the rest";
    let opener = ["//", "/*", "<!--", "# "].iter().find_map(|opener| line.split_once(opener));
    let comment = match opener {
        Some((_, comment)) => comment,
        None if line.starts_with(['…', '[', '(']) || line.starts_with("... ") => line,
        None => return false,
    };
    let comment = comment.trim().to_lowercase();
    comment.starts_with("...")
        || comment.starts_with('…')
        || PHRASES.split(',').any(|phrase| comment.contains(phrase))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn lf_text_edits_a_crlf_file_and_keeps_its_line_ends_and_bom() {
        let file = "\u{feff}a\r\nb\r\nc\r\n";
        assert_eq!(
            replace(file, "a\nb", "x\ny\nz", false).unwrap(),
            "\u{feff}x\r\ny\r\nz\r\nc\r\n"
        );
        assert_eq!(overwrite(file, "p\nq\n").unwrap(), "\u{feff}p\r\nq\r\n");
        assert_eq!(replace("a\nb\r\nc\nd\n", "c", "x", false).unwrap(), "a\nb\r\nx\nd\n");
    }

    #[test]
    fn a_failed_match_says_why_and_shows_the_nearest_lines() {
        let file = "let a = 1;\nlet total = price * 2;\nlet a = 1;\n";
        for (old, new, code, shown) in [
            ("let a = 1;", "x", "EDIT_AMBIGUOUS", "3: let a = 1;"),
            ("let total = price*3;", "x", "EDIT_NO_MATCH", "2: let total = price * 2;"),
            ("price", "price", "EDIT_NO_CHANGE", "2: let total"),
            ("", "x", "INVALID_ARGUMENTS", "write_file"),
        ] {
            let error = replace(file, old, new, false).unwrap_err();
            assert_eq!(error.code, code);
            assert!(error.message.contains(shown), "{error}");
        }
        assert_eq!(replace("aaa", "aa", "b", false).unwrap_err().code, "EDIT_AMBIGUOUS");
        assert_eq!(replace("a a", "a", "b", true).unwrap(), "b b");
        assert_eq!(replace("", "", "b", false).unwrap(), "b");
    }

    #[test]
    fn an_abbreviated_rewrite_is_refused_and_a_short_one_is_not() {
        let file: String = (0..300).map(|n| format!("const line{n} = {n};\n")).collect();
        let short = "const a = { ...b };\n// The entry point.\n".repeat(5);
        for comment in ["// rest unchanged", "{/* ... existing code ... */}", "<!-- … -->"] {
            let lazy = format!("{short}{comment}\n");
            assert_eq!(overwrite(&file, &lazy).unwrap_err().code, "EDIT_ABBREVIATED");
            assert_eq!(replace(&file, &file, &lazy, false).unwrap_err().code, "EDIT_ABBREVIATED");
            assert!(overwrite(&file, &format!("{file}{comment}")).is_ok());
        }
        assert_eq!(overwrite(&file, &short).unwrap(), short);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_edit_changes_no_byte_outside_its_match(
            before in "\u{feff}?(a|é|\n|\r\n){0,12}",
            old in "X(é|\n|\r\n){0,4}",
            after in "(a|é|\n|\r\n){0,12}",
        ) {
            let edited = replace(&format!("{before}{old}{after}"), &plain(&old), "Y", false);
            prop_assert_eq!(edited.unwrap(), format!("{before}Y{after}"));
        }
    }
}
