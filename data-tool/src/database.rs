//! What browsing and querying need of a database, whichever it is.

use std::ops::ControlFlow;

use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::{Column, Table};

use crate::value::Value;

/// How much of an answer may be rows, as they are encoded.
pub const ANSWER_BYTES: usize = 3 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A connection for one request. What it has not committed when it is dropped is rolled back.
pub trait Database {
    fn dialect(&self) -> Dialect;

    fn tables(&mut self) -> Result<Vec<Table>>;

    /// Runs one statement, and returns how many rows it changed. After `to` has broken off, the
    /// connection is good for nothing more.
    fn run(&mut self, sql: &str, parameters: &[Value], to: &mut dyn Sink) -> Result<u64>;

    fn all(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.run(sql, parameters, &mut rows)?;
        Ok(rows)
    }

    fn begin_writing(&mut self) -> Result<()> {
        let begin = match self.dialect() {
            Dialect::Sqlite => "BEGIN IMMEDIATE",
            Dialect::Postgres => "BEGIN",
        };
        self.all(begin, &[]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.all("COMMIT", &[]).map(drop)
    }
}

/// Takes a statement's rows as they come.
pub trait Sink {
    fn columns(&mut self, _names: Vec<String>) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, values: Vec<Value>) -> Result<ControlFlow<()>>;
}

impl Sink for Vec<Vec<Value>> {
    fn row(&mut self, values: Vec<Value>) -> Result<ControlFlow<()>> {
        self.push(values);
        Ok(ControlFlow::Continue(()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// A column from a row of its name, type, nullability, place in the key, default and generation.
pub fn column(row: &[Value]) -> Option<Column> {
    let [name, kind, nullable, primary_key, has_default, generated] = row else { return None };
    Some(Column {
        name: name.shown().into(),
        r#type: kind.shown().into(),
        nullable: nullable.integer() != 0,
        primary_key: primary_key.integer() != 0,
        has_default: has_default.integer() != 0,
        generated: generated.integer() != 0,
    })
}

pub fn primary_key(columns: &[Column]) -> Vec<String> {
    columns.iter().filter(|column| column.primary_key).map(|column| column.name.clone()).collect()
}

pub fn would_write() -> Error {
    let message = "this statement would change the database; to allow that, add --write, or allow \
        changes in the console";
    Error::new(Code::PermissionDenied, message)
}

pub fn several_statements() -> Error {
    Error::invalid("this is more than one statement; run them one at a time")
}

pub fn too_slow(seconds: u32) -> Error {
    let message = format!(
        "the statement ran for over {seconds} s, so it was stopped and changed nothing; narrow it, \
         or give `redstone db query` a longer --timeout"
    );
    Error::new(Code::LimitExceeded, message)
}

pub fn volume_full() -> Error {
    let message = "the app's data has reached its size limit, so nothing was changed; delete some \
        of it, or raise data.size_mb";
    Error::new(Code::DiskFull, message)
}
