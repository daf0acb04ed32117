//! Runs one statement that a person wrote.

use std::io::Write;
use std::ops::ControlFlow;

use prost::Message;
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::{Query, Row, Rows};

use crate::csv::Csv;
use crate::database::{ANSWER_BYTES, Database, Dialect, Sink};
use crate::value::Value;

const MAX_ROWS: usize = 100_000;
/// What frames a row in an answer.
const ROW_OVERHEAD: usize = 4;

pub fn run(database: &mut dyn Database, query: &Query) -> Result<Rows> {
    let sql = checked(&query.sql)?;
    let is_wrapped = query.write && !refuses_transactions(sql, database.dialect());
    if is_wrapped {
        database.begin_writing()?;
    }
    let mut answer = Answer { query, rows: Rows::default(), bytes: 0 };
    answer.rows.changed = database.run(sql, &[], &mut answer)?;
    if is_wrapped {
        database.commit()?;
    }
    Ok(answer.rows)
}

pub fn write_csv(database: &mut dyn Database, sql: &str, to: &mut dyn Write) -> Result<()> {
    database.run(checked(sql)?, &[], &mut Csv(to)).map(drop)
}

/// Explains the statements that could only mislead. It is not what keeps a query from writing.
fn checked(sql: &str) -> Result<&str> {
    let sql = sql.trim_start_matches('\u{feff}');
    let start = skip_comments(sql);
    let problem = match first_word(sql).as_str() {
        _ if sql.contains('\0') => "a statement cannot hold a NUL character",
        _ if start.is_empty() => "give one SQL statement",
        _ if start.starts_with(['\\', '.']) => {
            "the commands of psql and sqlite3 do not work here; give one SQL statement"
        }
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" | "SAVEPOINT" | "RELEASE" => {
            "each statement is a transaction of its own; give one statement, without BEGIN or COMMIT"
        }
        _ => return Ok(sql),
    };
    Err(Error::invalid(problem))
}

fn refuses_transactions(sql: &str, dialect: Dialect) -> bool {
    let mut first_words = skip_comments(sql).split_whitespace().take(4);
    match (first_word(sql).as_str(), dialect) {
        ("VACUUM", _) | ("PRAGMA", Dialect::Sqlite) => true,
        ("CREATE" | "DROP" | "REINDEX", Dialect::Postgres) => {
            first_words.any(|word| word.eq_ignore_ascii_case("concurrently"))
        }
        _ => false,
    }
}

/// In upper case.
pub fn first_word(sql: &str) -> String {
    let letters = skip_comments(sql).chars().take_while(char::is_ascii_alphabetic);
    letters.map(|letter| letter.to_ascii_uppercase()).collect()
}

fn skip_comments(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_whitespace() || c == ';');
        let end = match sql.get(..2) {
            Some("--") => "\n",
            Some("/*") => "*/",
            _ => return sql,
        };
        sql = sql[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

struct Answer<'a> {
    query: &'a Query,
    rows: Rows,
    bytes: usize,
}

impl Sink for Answer<'_> {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.bytes = names.iter().map(String::len).sum();
        self.rows.columns = names;
        Ok(())
    }

    fn row(&mut self, values: Vec<Value>) -> Result<ControlFlow<()>> {
        let row = Row { cells: values.iter().map(Value::cell).collect(), ..Row::default() };
        self.bytes += row.encoded_len() + ROW_OVERHEAD;
        let most = match self.query.limit {
            0 => MAX_ROWS,
            limit => MAX_ROWS.min(limit as usize),
        };
        if self.rows.rows.len() < most && self.bytes <= ANSWER_BYTES {
            self.rows.rows.push(row);
            return Ok(ControlFlow::Continue(()));
        }
        if self.query.limit == 0 {
            let message = format!(
                "the result is over {MAX_ROWS} rows or {} MiB, and nothing was changed; add a LIMIT, \
                 or get it as CSV with --csv",
                ANSWER_BYTES >> 20
            );
            return Err(Error::new(Code::LimitExceeded, message));
        }
        self.rows.truncated = true;
        // A statement that writes must run to its end.
        Ok(if self.query.write { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }
}
