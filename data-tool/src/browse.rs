//! Lists a table's rows, and changes one of them.

use std::io::Write;
use std::ops::ControlFlow;

use prost::Message;
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::{ChangeRow, ListRows, Page, Row, Rows, Table, TableName, cell};

use crate::csv::Csv;
use crate::database::{ANSWER_BYTES, Database, Dialect, Sink};
use crate::row_key::{RowKey, not_given_out};
use crate::statements::Statement;
use crate::value::Value;

/// How much of one cell a page shows.
const CELL_BYTES: usize = 8 << 10;

pub fn list_rows(database: &mut dyn Database, name: &TableName, asked: &ListRows) -> Result<Page> {
    let table = find(database, name)?;
    let mut statement = Statement::on(&table, database.dialect());
    let filtered = statement.filtered(asked)?;
    let ordered = statement.ordered(&asked.sort, asked.descending)?;
    let count = format!("SELECT count(*) FROM {} {filtered}", statement.table());
    let total = database.all(&count, &statement.parameters)?.concat().first().map(Value::integer);

    let (limit, offset) = (asked.limit, asked.offset.min(i64::MAX as u64));
    let select = statement.select(&table.key);
    let select = format!("{select} {filtered} {ordered} LIMIT {limit} OFFSET {offset}");
    let mut page = PageRows { key_columns: table.key.len(), rows: Vec::new(), bytes: 0 };
    database.run(&select, &statement.parameters, &mut page)?;
    Ok(Page { columns: table.columns, rows: page.rows, total: total.unwrap_or_default() as u64 })
}

pub fn write_csv(database: &mut dyn Database, name: &TableName, to: &mut dyn Write) -> Result<()> {
    let table = find(database, name)?;
    let statement = Statement::on(&table, database.dialect());
    let select = format!("{} {}", statement.select(&[]), statement.ordered("", false)?);
    database.run(&select, &[], &mut Csv(to)).map(drop)
}

pub fn change_row(
    database: &mut dyn Database,
    name: &TableName,
    change: &ChangeRow,
) -> Result<Rows> {
    database.begin_writing()?;
    let table = find(database, name)?;
    if table.key.is_empty() {
        let message = format!("the rows of {:?} cannot be changed one by one; use SQL", table.name);
        return Err(Error::invalid(message));
    }
    let mut statement = Statement::on(&table, database.dialect());
    let sql = match &change.key {
        None => statement.insert(&change.values)?,
        Some(key) => {
            let key = RowKey::parse(key)?;
            lock_unchanged(database, &table, &key)?;
            let verb = match change.delete {
                true => format!("DELETE FROM {}", statement.table()),
                false => statement.update(&change.values)?,
            };
            format!("{verb} {}", statement.with_key(&key.values))
        }
    };
    let changed = database.run(&sql, &statement.parameters, &mut Vec::<Vec<Value>>::new())?;
    database.commit()?;
    Ok(Rows { changed, ..Rows::default() })
}

fn lock_unchanged(database: &mut dyn Database, table: &Table, key: &RowKey) -> Result<()> {
    if key.values.len() != table.key.len() {
        return Err(not_given_out());
    }
    let mut statement = Statement::on(table, database.dialect());
    // SQLite's transaction holds the whole file already.
    let lock = if database.dialect() == Dialect::Postgres { "FOR UPDATE" } else { "" };
    let select = format!("{} {} {lock}", statement.select(&[]), statement.with_key(&key.values));
    match &database.all(&select, &statement.parameters)?[..] {
        [row] if key.matches(row) => Ok(()),
        _ => Err(Error::new(
            Code::Conflict,
            "the row has been changed or deleted since you loaded it; reload it and try again",
        )),
    }
}

fn find(database: &mut dyn Database, name: &TableName) -> Result<Table> {
    let schema = match (database.dialect(), name.schema.as_str()) {
        (Dialect::Postgres, "") => "public",
        (_, schema) => schema,
    };
    let mut tables = database.tables()?.into_iter();
    let table = tables.find(|table| table.schema == schema && table.name == name.name);
    let missing = || Error::new(Code::NotFound, format!("there is no table {:?}", name.name));
    let table = table.ok_or_else(missing)?;
    if table.columns.is_empty() {
        return Err(Error::invalid(format!("{:?} has no column that can be read", table.name)));
    }
    Ok(table)
}

struct PageRows {
    key_columns: usize,
    rows: Vec<Row>,
    bytes: usize,
}

impl Sink for PageRows {
    fn row(&mut self, mut key: Vec<Value>) -> Result<ControlFlow<()>> {
        let values = key.split_off(self.key_columns.min(key.len()));
        let mut row = Row { cells: values.iter().map(Value::cell).collect(), ..Row::default() };
        // However many columns it has, one row fits in an answer.
        let most = CELL_BYTES.min(ANSWER_BYTES / 2 / values.len().max(1));
        for (index, cell) in (0..).zip(&mut row.cells) {
            if let Some(cell::Value::Text(text)) = &mut cell.value
                && text.len() > most
            {
                text.truncate(text.floor_char_boundary(most));
                row.clipped.push(index);
            }
        }
        if !key.is_empty() {
            row.key = RowKey::new(key, &values).text();
        }
        self.bytes += row.encoded_len();
        if self.bytes > ANSWER_BYTES {
            return Ok(ControlFlow::Break(()));
        }
        self.rows.push(row);
        Ok(ControlFlow::Continue(()))
    }
}
