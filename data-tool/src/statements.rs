//! Builds the SQL for browsing a table. Names come from the table's own description and are quoted,
//! and every value is a parameter.

use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::{Assignment, Column, Filter, ListRows, Table};

use crate::database::Dialect;
use crate::value::{Value, from_hex};

/// One statement on one table, with the parameters that its parts have taken so far.
pub struct Statement<'a> {
    dialect: Dialect,
    table: &'a Table,
    pub parameters: Vec<Value>,
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl<'a> Statement<'a> {
    pub fn on(table: &'a Table, dialect: Dialect) -> Self {
        Self { dialect, table, parameters: Vec::new() }
    }

    pub fn table(&self) -> String {
        match self.dialect {
            Dialect::Sqlite => quoted(&self.table.name),
            Dialect::Postgres => {
                [&self.table.schema, &self.table.name].map(|n| quoted(n)).join(".")
            }
        }
    }

    /// Selects `first`, and then all columns.
    pub fn select(&self, first: &[String]) -> String {
        let names = first.iter().chain(self.table.columns.iter().map(|column| &column.name));
        let names = Vec::from_iter(names.map(|name| quoted(name)));
        format!("SELECT {} FROM {}", names.join(", "), self.table())
    }

    pub fn filtered(&mut self, request: &ListRows) -> Result<String> {
        let mut conditions = vec!["1 = 1".to_owned()];
        for filter in &request.filters {
            conditions.push(self.condition(filter)?);
        }
        if !request.search.is_empty() {
            let contains = self.contains(&request.search);
            let any = self.table.columns.iter().map(|column| as_text(column) + &contains);
            conditions.push(format!("({})", Vec::from_iter(any).join(" OR ")));
        }
        Ok(format!("WHERE {}", conditions.join(" AND ")))
    }

    /// The key settles ties, so that pages neither repeat nor skip a row.
    pub fn ordered(&self, sort: &str, descending: bool) -> Result<String> {
        let first = (!sort.is_empty()).then(|| self.column(sort)).transpose()?;
        let first = first.map(|column| self.comparable(column));
        let terms = first.into_iter().chain(self.table.key.iter().map(|name| self.qualified(name)));
        let terms =
            Vec::from_iter(terms.map(|term| if descending { term + " DESC" } else { term }));
        Ok(if terms.is_empty() { String::new() } else { format!("ORDER BY {}", terms.join(", ")) })
    }

    pub fn with_key(&mut self, values: &[Value]) -> String {
        let table = self.table;
        let equal = |(name, value): (&String, &Value)| {
            format!("{} = {}", quoted(name), self.bind(value.clone()))
        };
        format!("WHERE {}", Vec::from_iter(table.key.iter().zip(values).map(equal)).join(" AND "))
    }

    pub fn insert(&mut self, values: &[Assignment]) -> Result<String> {
        let (names, places): (Vec<_>, Vec<_>) = self.assignments(values)?.into_iter().unzip();
        let row = match names.is_empty() {
            true => "DEFAULT VALUES".to_owned(),
            false => format!("({}) VALUES ({})", names.join(", "), places.join(", ")),
        };
        Ok(format!("INSERT INTO {} {row}", self.table()))
    }

    pub fn update(&mut self, values: &[Assignment]) -> Result<String> {
        if values.is_empty() {
            return Err(Error::invalid("give a value for at least one column"));
        }
        let pairs = self.assignments(values)?.into_iter();
        let pairs = Vec::from_iter(pairs.map(|(name, place)| format!("{name} = {place}")));
        Ok(format!("UPDATE {} SET {}", self.table(), pairs.join(", ")))
    }

    fn assignments(&mut self, values: &[Assignment]) -> Result<Vec<(String, String)>> {
        let assign = |Assignment { column, text }: &Assignment| {
            let column = self.column(column)?;
            let value = text.as_ref().map_or(Value::Null, |text| self.typed(column, text));
            Ok((quoted(&column.name), self.bind(value)))
        };
        values.iter().map(assign).collect()
    }

    fn condition(&mut self, filter: &Filter) -> Result<String> {
        let column = self.column(&filter.column)?;
        let operator = match filter.operator.as_str() {
            "null" => return Ok(format!("{} IS NULL", quoted(&column.name))),
            "not_null" => return Ok(format!("{} IS NOT NULL", quoted(&column.name))),
            "contains" => return Ok(as_text(column) + &self.contains(&filter.value)),
            "eq" => "=",
            "ne" => "IS DISTINCT FROM",
            "lt" => "<",
            "le" => "<=",
            "gt" => ">",
            "ge" => ">=",
            other => {
                let known = "eq, ne, lt, le, gt, ge, contains, null or not_null";
                return Err(Error::invalid(format!("{other:?} is no operator; use {known}")));
            }
        };
        let place = self.bind(self.typed(column, &filter.value));
        Ok(format!("{} {operator} {place}", self.comparable(column)))
    }

    /// What follows some text to ask whether it holds `part`, in either case.
    fn contains(&mut self, part: &str) -> String {
        let (operator, pattern) = match self.dialect {
            // SQLite's LIKE knows the cases of ASCII only.
            Dialect::Sqlite => {
                ("GLOB", format!("*{}*", String::from_iter(part.chars().map(in_any_case))))
            }
            Dialect::Postgres => {
                let literal = part.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
                ("ILIKE", format!("%{literal}%"))
            }
        };
        format!(" {operator} {}", self.bind(Value::text(&pattern)))
    }

    /// Both databases convert text to a column's type, but SQLite not for bytes or for no type.
    fn typed(&self, column: &Column, text: &str) -> Value {
        let declared = column.r#type.to_ascii_uppercase();
        let is_untyped = matches!(declared.as_str(), "" | "ANY");
        let bytes = || text.strip_prefix("\\x").and_then(from_hex).map(Value::Blob);
        let number = || {
            let whole = text.parse().ok().map(Value::Integer);
            let real = text.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real);
            whole.into_iter().chain(real).find(|number| number.shown() == text)
        };
        let converted = match self.dialect {
            Dialect::Sqlite if is_untyped => bytes().or_else(number),
            Dialect::Sqlite if declared.contains("BLOB") => bytes(),
            _ => None,
        };
        converted.unwrap_or_else(|| Value::text(text))
    }

    /// Some of PostgreSQL's types have no order.
    fn comparable(&self, column: &Column) -> String {
        let unordered = ["json", "xml", "point", "polygon"].contains(&column.r#type.as_str());
        match self.dialect {
            Dialect::Postgres if unordered => as_text(column),
            _ => self.qualified(&column.name),
        }
    }

    /// A key's column is selected twice, which makes its bare name ambiguous.
    fn qualified(&self, name: &str) -> String {
        format!("{}.{}", quoted(&self.table.name), quoted(name))
    }

    fn column(&self, name: &str) -> Result<&'a Column> {
        self.table.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            let message = format!("the table {:?} has no column {name:?}", self.table.name);
            Error::new(Code::NotFound, message)
        })
    }

    fn bind(&mut self, value: Value) -> String {
        self.parameters.push(value);
        match self.dialect {
            Dialect::Sqlite => format!("?{}", self.parameters.len()),
            Dialect::Postgres => format!("${}", self.parameters.len()),
        }
    }
}

fn as_text(column: &Column) -> String {
    format!("CAST({} AS TEXT)", quoted(&column.name))
}

/// The part of a GLOB pattern that matches this character alone.
fn in_any_case(c: char) -> String {
    match c {
        '*' | '?' | '[' => format!("[{c}]"),
        _ if c.is_alphabetic() => {
            let cases = [c.to_lowercase().to_string(), c.to_uppercase().to_string()];
            let cases = cases.into_iter().filter(|case| case.chars().count() == 1);
            format!("[{c}{}]", String::from_iter(cases))
        }
        _ => c.into(),
    }
}
