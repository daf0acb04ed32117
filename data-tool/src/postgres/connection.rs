//! A connection that runs one statement at a time, and for a reader commits nothing.

use redstone_common::{Error, Result};
use redstone_proto::data_tool::Table;

use super::wire::{Body, Server, Wire};
use crate::database::{Access, Database, Dialect, Sink, column, primary_key};
use crate::value::Value;

const COLUMNS: &str = "
    SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), c.relkind IN ('r', 'p'),
        a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), NOT a.attnotnull,
        coalesce(a.attnum = ANY (k.conkey), false), a.atthasdef OR a.attidentity <> '',
        a.attgenerated <> '' OR a.attidentity = 'a'
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
    ORDER BY n.nspname <> 'public', n.nspname, c.relname, a.attnum";

pub struct Postgres(Wire);

impl Postgres {
    pub fn connect(server: &Server, access: Access, timeout_s: u32) -> Result<Self> {
        let mut postgres = Self(Wire::connect(server, timeout_s)?);
        if access == Access::Read {
            // Once it has run a query, a transaction cannot be made writable. Nor is it committed.
            postgres.all("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
            postgres.all("SELECT 1", &[])?;
        }
        Ok(postgres)
    }

    pub fn size(&mut self) -> Result<u64> {
        let size = self.all("SELECT pg_catalog.pg_database_size(current_database())", &[])?;
        Ok(size.concat().first().map_or(0, Value::integer) as u64)
    }

    /// Parse, Bind, Describe, Execute and Sync. The server refuses to parse several statements.
    fn send(&mut self, sql: &str, parameters: &[Value]) -> Result<()> {
        let mut values = (parameters.len() as u16).to_be_bytes().to_vec();
        for parameter in parameters {
            let text = parameter.shown();
            let length = if *parameter == Value::Null { -1 } else { text.len() as i32 };
            values.extend(length.to_be_bytes().into_iter().chain(text.bytes()));
        }
        // The zeros ask for no names, no declared types, text both ways and all rows.
        self.0.send(b'P', &[&[0], sql.as_bytes(), &[0; 3]])?;
        self.0.send(b'B', &[&[0; 4], &values, &[0; 2]])?;
        self.0.send(b'D', &[b"P\0"])?;
        self.0.send(b'E', &[&[0; 5]])?;
        self.0.send(b'S', &[])
    }
}

impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn tables(&mut self) -> Result<Vec<Table>> {
        let rows = self.all(COLUMNS, &[])?;
        let table = |rows: &[Vec<Value>]| {
            let [schema, name, is_view, is_stored] = rows.first()?.first_chunk::<4>()?;
            let columns = Vec::from_iter(rows.iter().filter_map(|row| column(row.get(4..)?)));
            let key = match primary_key(&columns) {
                _ if is_stored.integer() == 0 => Vec::new(),
                key if key.is_empty() => vec!["tableoid".into(), "ctid".into()],
                key => key,
            };
            let (schema, name) = (schema.shown().into(), name.shown().into());
            Some(Table { schema, name, view: is_view.integer() != 0, columns, key })
        };
        Ok(rows.chunk_by(|one, next| one.get(..2) == next.get(..2)).filter_map(table).collect())
    }

    fn run(&mut self, sql: &str, parameters: &[Value], to: &mut dyn Sink) -> Result<u64> {
        let garbled = || Error::internal("read PostgreSQL's answer", "it is garbled");
        self.send(sql, parameters)?;
        let (mut types, mut changed) = (Vec::new(), 0);
        loop {
            let (kind, body) = self.0.receive()?;
            match kind {
                b'T' => {
                    let names;
                    (names, types) = description(Body(&body)).ok_or_else(garbled)?;
                    to.columns(names)?;
                }
                b'D' => {
                    let values = row(Body(&body), &types).ok_or_else(garbled)?;
                    if to.row(values)?.is_break() {
                        return Ok(0);
                    }
                }
                b'C' => changed = rows_changed(&Body(&body).text().unwrap_or_default()),
                b'G' | b'H' => {
                    return Err(Error::invalid("COPY does not work here; use SELECT or INSERT"));
                }
                b'Z' => return Ok(changed),
                _ => {}
            }
        }
    }
}

/// The columns' names, and the ids of their types.
fn description(mut body: Body) -> Option<(Vec<String>, Vec<i32>)> {
    let count = body.i16()?;
    let column = |_| {
        let (name, _origin, kind, _size) =
            (body.text()?, body.bytes(6)?, body.i32()?, body.bytes(8)?);
        Some((name, kind))
    };
    (0..count).map(column).collect()
}

fn row(mut body: Body, types: &[i32]) -> Option<Vec<Value>> {
    body.i16()?;
    let value = |kind: &i32| match usize::try_from(body.i32()?) {
        Ok(length) => Some(typed(*kind, &String::from_utf8_lossy(body.bytes(length)?))),
        Err(_) => Some(Value::Null),
    };
    types.iter().map(value).collect()
}

fn typed(kind: i32, text: &str) -> Value {
    const BOOLEAN: i32 = 16;
    const INTEGERS: [i32; 4] = [20, 21, 23, 26];
    const FLOATS: [i32; 2] = [700, 701];
    const NUMERIC: i32 = 1700;
    let number = match kind {
        BOOLEAN => Some(Value::Boolean(text == "t")),
        NUMERIC => Some(Value::Decimal(text.into())),
        _ if INTEGERS.contains(&kind) => text.parse().ok().map(Value::Integer),
        _ if FLOATS.contains(&kind) => {
            text.parse().ok().filter(|n: &f64| n.is_finite()).map(Value::Real)
        }
        _ => None,
    };
    number.unwrap_or_else(|| Value::text(text))
}

/// From a tag such as `INSERT 0 3`.
fn rows_changed(tag: &str) -> u64 {
    let writes = ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| tag.starts_with(verb));
    tag.rsplit(' ').next().and_then(|count| count.parse().ok()).filter(|_| writes).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_row_is_read_whole_or_not_at_all(cells: Vec<Option<String>>, cut in 1..9usize) {
            let mut body = (cells.len() as i16).to_be_bytes().to_vec();
            for cell in &cells {
                body.extend(cell.as_ref().map_or(-1, |text| text.len() as i32).to_be_bytes());
                body.extend(cell.iter().flat_map(|text| text.bytes()));
            }
            let expected = cells.iter().map(|cell| cell.as_deref().map_or(Value::Null, Value::text));
            let types = vec![25; cells.len()];
            prop_assert_eq!(row(Body(&body), &types), Some(expected.collect::<Vec<_>>()));
            prop_assert_eq!(row(Body(&body[..body.len().saturating_sub(cut)]), &types), None);
        }
    }
}
