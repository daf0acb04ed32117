//! Cuts a file of SQL into statements, as `psql` does. A wrong cut could only give a syntax error:
//! whatever comes out goes to the server, and nothing is obeyed here.

use std::io::{BufRead, Read};

use redstone_common::{Code, Error, Result};

/// For one statement, and for one row of COPY data.
const MAX_BYTES: usize = 128 << 20;
const DUMP_BEGINS: &[u8] = b"-- PostgreSQL database dump";
const DUMP_ENDS: &[u8] = b"-- PostgreSQL database dump complete";

pub struct Script<R> {
    reader: R,
    line: Vec<u8>,
    at: usize,
    pub line_number: u64,
    /// Between the comments with which `pg_dump` begins and ends.
    is_in_dump: bool,
}

#[derive(Debug, Default)]
pub struct Statement {
    pub sql: Vec<u8>,
    pub line_number: u64,
    /// In upper case: the first few, and the last few, that stand outside quotes and comments.
    pub first_words: Vec<String>,
    pub last_words: [String; 3],
    /// Open parentheses, and open blocks in the body of a function.
    depth: u32,
    is_atomic: bool,
}

impl Statement {
    fn note(&mut self, word: String) {
        match word.as_str() {
            "ATOMIC" if self.last_words[2] == "BEGIN" => {
                (self.is_atomic, self.depth) = (true, self.depth + 1);
            }
            "CASE" if self.is_atomic => self.depth += 1,
            "END" if self.is_atomic => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        if self.first_words.len() < 3 {
            self.first_words.push(word.clone());
        }
        self.last_words.rotate_left(1);
        self.last_words[2] = word;
    }
}

impl<R: BufRead> Script<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, line: Vec::new(), at: 0, line_number: 0, is_in_dump: false }
    }

    pub fn statement(&mut self) -> Result<Option<Statement>> {
        let mut statement = Statement::default();
        while self.has_more()? {
            let rest = &self.line[self.at..];
            let is_first = statement.sql.is_empty();
            if is_first {
                statement.line_number = self.line_number;
            }
            match rest {
                [b'-', b'-', ..] => {
                    let comment = rest.trim_ascii_end();
                    if comment.contains(&b'\r') {
                        return Err(self.refusal("lines end in CR alone; save it with LF or CRLF"));
                    }
                    self.is_in_dump =
                        comment == DUMP_BEGINS || self.is_in_dump && comment != DUMP_ENDS;
                    self.at = self.line.len();
                    statement.sql.extend((!is_first).then_some(b'\n'));
                }
                [b'/', b'*', ..] => {
                    self.skip_comment()?;
                    statement.sql.extend((!is_first).then_some(b' '));
                }
                [b'\\', ..] => self.skip_meta_command()?,
                [b';', ..] if statement.depth == 0 => {
                    self.at += 1;
                    if !is_first {
                        return Ok(Some(statement));
                    }
                }
                [space, ..] if is_first && space.is_ascii_whitespace() => self.at += 1,
                _ => self.token(&mut statement)?,
            }
        }
        if self.is_in_dump {
            return Err(self.cut_short());
        }
        Ok((!statement.sql.is_empty()).then_some(statement))
    }

    /// The next row of the data that follows a COPY statement.
    pub fn copy_row(&mut self) -> Result<Option<&[u8]>> {
        if !self.next_line()? {
            let problem = "COPY data is cut short, or its last line is not exactly \\.";
            return Err(self.refusal(problem));
        }
        self.at = self.line.len();
        let is_end = matches!(&self.line[..], b"\\." | b"\\.\n" | b"\\.\r\n");
        Ok((!is_end).then_some(&self.line[..]))
    }

    fn token(&mut self, statement: &mut Statement) -> Result<()> {
        let rest = &self.line[self.at..];
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte > 127;
        let tag = rest.iter().skip(1).take_while(|byte| is_letter(byte)).count();
        match rest {
            [b'e' | b'E', b'\'', ..] => self.quoted(2, b"'", true, statement),
            [b'\'', ..] => self.quoted(1, b"'", false, statement),
            [b'"', ..] => {
                statement.note(String::new());
                self.quoted(1, b"\"", false, statement)
            }
            [b'$', ..] if rest.get(tag + 1) == Some(&b'$') => {
                let quote = rest[..tag + 2].to_vec();
                self.quoted(quote.len(), &quote, false, statement)
            }
            [first, ..] if is_letter(first) => {
                let length = rest.iter().take_while(|b| is_letter(b) || **b == b'$').count();
                statement.note(String::from_utf8_lossy(&rest[..length]).to_ascii_uppercase());
                self.take(length, statement)
            }
            _ => {
                match rest.first() {
                    Some(b'(') => statement.depth += 1,
                    Some(b')') => statement.depth = statement.depth.saturating_sub(1),
                    _ => {}
                }
                self.take(1, statement)
            }
        }
    }

    fn quoted(
        &mut self,
        open: usize,
        close: &[u8],
        escapes: bool,
        to: &mut Statement,
    ) -> Result<()> {
        self.take(open, to)?;
        while self.has_more()? {
            let rest = &self.line[self.at..];
            let is_escape = escapes && matches!(rest, [b'\\', _, ..] | [b'\'', b'\'', ..]);
            if !is_escape && rest.starts_with(close) {
                return self.take(close.len(), to);
            }
            self.take(if is_escape { 2 } else { 1 }, to)?;
        }
        Err(self.cut_short())
    }

    fn skip_comment(&mut self) -> Result<()> {
        let mut depth = 0;
        while self.has_more()? {
            let (change, length) = match &self.line[self.at..] {
                [b'/', b'*', ..] => (1, 2),
                [b'*', b'/', ..] => (-1, 2),
                _ => (0, 1),
            };
            (depth, self.at) = (depth + change, self.at + length);
            if depth == 0 {
                return Ok(());
            }
        }
        Err(self.cut_short())
    }

    /// The two that `pg_dump` writes only switch the others off, and on again.
    fn skip_meta_command(&mut self) -> Result<()> {
        let rest = String::from_utf8_lossy(&self.line[self.at..]);
        let command = String::from_iter(rest.chars().take_while(|c| !c.is_whitespace()).take(20));
        if !["\\restrict", "\\unrestrict"].contains(&command.as_str()) {
            return Err(self.refusal(&format!(
                "{command} is a command of psql, which an import never runs; remove it, or dump \
                 one database without --create"
            )));
        }
        self.at = self.line.len();
        Ok(())
    }

    fn take(&mut self, length: usize, to: &mut Statement) -> Result<()> {
        to.sql.extend(&self.line[self.at..self.at + length]);
        self.at += length;
        if to.sql.len() > MAX_BYTES { Err(self.too_long()) } else { Ok(()) }
    }

    fn has_more(&mut self) -> Result<bool> {
        Ok(self.at < self.line.len() || self.next_line()?)
    }

    fn next_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.at = 0;
        let read = (&mut self.reader).take(MAX_BYTES as u64).read_until(b'\n', &mut self.line);
        let length =
            read.map_err(|cause| self.refusal(&format!("the file is damaged: {cause}")))?;
        self.line_number += u64::from(length > 0);
        if self.line.contains(&0) {
            return Err(self.refusal("this is not text"));
        }
        if length == MAX_BYTES { Err(self.too_long()) } else { Ok(length > 0) }
    }

    fn too_long(&self) -> Error {
        self.refusal(&format!("a statement or a row is over {} MiB", MAX_BYTES >> 20))
    }

    pub fn cut_short(&self) -> Error {
        self.refusal("the SQL is cut short here; make or copy the file again")
    }

    fn refusal(&self, problem: &str) -> Error {
        Error::new(Code::InvalidArchive, format!("line {} of the SQL: {problem}", self.line_number))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn cut(text: &str) -> Result<Vec<String>> {
        let mut script = Script::new(text.as_bytes());
        let statements = std::iter::from_fn(|| script.statement().transpose());
        statements.map(|one| Ok(String::from_utf8(one?.sql).unwrap())).collect()
    }

    #[test]
    fn only_the_meta_commands_that_do_nothing_are_accepted() {
        assert_eq!(cut("\\restrict a\nSELECT 1;\n\\unrestrict a\n").unwrap(), ["SELECT 1"]);
        for text in ["\\! id\n", "SELECT 1 \\gexec\n", "\\connect other\n", "\\restricted\n"] {
            assert!(cut(text).unwrap_err().message.contains("a command of psql"), "{text}");
        }
    }

    #[test]
    fn a_comment_never_swallows_the_statements_after_a_bare_cr() {
        assert!(cut("SELECT 1; -- a\rSELECT 2;").unwrap_err().message.contains("CR alone"));
        assert_eq!(cut("SELECT 1; -- a\r\nSELECT 2;").unwrap(), ["SELECT 1", "SELECT 2"]);
    }

    #[test]
    fn a_dump_must_reach_its_end() {
        let begun = "--\r\n-- PostgreSQL database dump\r\nSELECT 1;\r\n";
        assert!(cut(begun).unwrap_err().message.contains("cut short"));
        assert!(cut(&format!("{begun}-- PostgreSQL database dump complete\r\n")).is_ok());
    }

    fn statement() -> impl Strategy<Value = String> {
        ("[a;'\"\\\\$\n/*()é -]{0,8}", 0..6).prop_map(|(text, form)| match form {
            0 => format!("SELECT '{}'", text.replace('\'', "''")),
            1 => format!("SELECT 1 AS \"{}\"", text.replace('"', "\"\"")),
            2 => format!("SELECT E'''{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
            3 => format!("DO $body${text}$body$"),
            4 => "CREATE RULE r AS ON INSERT TO t DO (SELECT a$b$; SELECT $1)".into(),
            _ => "CREATE FUNCTION f() BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; END".into(),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn statements_come_out_as_they_went_in(
            statements in prop::collection::vec(statement(), 0..5),
            between in prop::sample::select(vec![";", ";\r\n", "; -- it's;\n", ";/* ' /* ; */ */;"]),
        ) {
            prop_assert_eq!(cut(&statements.join(between)).unwrap(), statements);
        }
    }
}
