//! A data tool's answers as the public API writes them.

use redstone_common::{Error, Result};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::{self as tool, cell, file};
use redstone_proto::v1;

use crate::wire::time;

pub fn unexpected() -> Error {
    Error::internal("read the app's data", "the data tool answered another question")
}

pub fn databases(answer: Answer) -> Result<v1::DatabaseList> {
    let Answer::Databases(found) = answer else { return Err(unexpected()) };
    let table = |tool::Table { schema, name, view, columns: all, key }| v1::Table {
        schema,
        name,
        view,
        editable: !key.is_empty(),
        columns: columns(all),
    };
    let database = |tool::Database { file, size, tables, problem }| v1::DatabaseSchema {
        engine: if file.is_empty() { "postgres" } else { "sqlite" }.into(),
        file,
        size,
        tables: tables.into_iter().map(table).collect(),
        problem,
    };
    Ok(v1::DatabaseList { databases: found.databases.into_iter().map(database).collect() })
}

pub fn page(answer: Answer) -> Result<v1::RowList> {
    let Answer::Page(page) = answer else { return Err(unexpected()) };
    let row =
        |tool::Row { cells: all, key, clipped }| v1::TableRow { key, cells: cells(all), clipped };
    let rows = page.rows.into_iter().map(row).collect();
    Ok(v1::RowList { columns: columns(page.columns), rows, total: page.total })
}

pub fn rows(answer: Answer) -> Result<v1::QueryResult> {
    let Answer::Rows(tool::Rows { columns, rows, changed, truncated }) = answer else {
        return Err(unexpected());
    };
    let rows = rows.into_iter().map(|row| v1::Row { cells: cells(row.cells) }).collect();
    Ok(v1::QueryResult { columns, rows, changed, truncated })
}

pub fn files(answer: Answer) -> Result<Vec<v1::DataFile>> {
    let Answer::Files(found) = answer else { return Err(unexpected()) };
    let file = |file: tool::File| v1::DataFile {
        kind: String::from(match file.kind() {
            file::Kind::File => "file",
            file::Kind::Folder => "folder",
            file::Kind::Link => "link",
            file::Kind::Other => "other",
        }),
        size: file.size,
        modified_at: time(file.modified_s.saturating_mul(1000)),
        path: file.path,
    };
    Ok(found.files.into_iter().map(file).collect())
}

fn columns(all: Vec<tool::Column>) -> Vec<v1::Column> {
    let column = |tool::Column { name, r#type, nullable, primary_key, has_default, generated }| {
        v1::Column { name, r#type, nullable, primary_key, has_default, generated }
    };
    all.into_iter().map(column).collect()
}

fn cells(all: Vec<tool::Cell>) -> Vec<v1::Cell> {
    let value = |value| match value {
        cell::Value::Boolean(truth) => v1::cell::Value::Boolean(truth),
        cell::Value::Integer(number) => v1::cell::Value::Integer(number),
        cell::Value::Real(number) => v1::cell::Value::Real(number),
        cell::Value::Text(text) => v1::cell::Value::Text(text),
    };
    all.into_iter().map(|cell| v1::Cell { value: cell.value.map(value) }).collect()
}
