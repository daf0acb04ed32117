//! A connection to one SQLite file, which can open no other, and for a reader changes nothing.

use std::path::Path;
use std::time::{Duration, Instant};

use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::Table;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::database::{
    Access, Database, Dialect, Sink, column, primary_key, several_statements, too_slow,
    volume_full, would_write,
};
use crate::query::first_word;
use crate::value::Value;

const LOCK_WAIT: Duration = Duration::from_secs(5);
const STEPS_BETWEEN_CLOCK_CHECKS: i32 = 1000;
/// The pragmas whose argument says what to look at. That of any other is a new setting.
const LOOK_AT_ARGUMENT: [&str; 10] = [
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];
const WRITE_WITHOUT_ARGUMENT: [&str; 3] = ["incremental_vacuum", "optimize", "wal_checkpoint"];

const TABLES: &str = r"SELECT name, type, wr FROM pragma_table_list
    WHERE schema = 'main' AND type != 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";
const COLUMNS: &str = r#"SELECT name, type, NOT "notnull", pk, dflt_value IS NOT NULL, hidden
    FROM pragma_table_xinfo(?1) WHERE hidden != 1"#;

pub struct Sqlite {
    connection: Connection,
    access: Access,
    timeout_s: u32,
}

impl Sqlite {
    /// Opens the app's own file. Its locks must reach the app, or else the app must be stopped.
    pub fn in_place(path: &Path, access: Access, timeout_s: u32) -> Result<Self> {
        let flags = match access {
            Access::Read => OpenFlags::SQLITE_OPEN_READ_ONLY,
            Access::Write => OpenFlags::SQLITE_OPEN_READ_WRITE,
        };
        Self::open(path, flags | OpenFlags::SQLITE_OPEN_NOFOLLOW, access, timeout_s)
    }

    /// Reads a copy. SQLite may write to that, to recover it from its log.
    pub fn on_copy(path: &Path, timeout_s: u32) -> Result<Self> {
        Self::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE, Access::Read, timeout_s)
    }

    fn open(path: &Path, flags: OpenFlags, access: Access, timeout_s: u32) -> Result<Self> {
        let deadline = Instant::now() + Duration::from_secs(timeout_s.into());
        let open = || -> rusqlite::Result<Connection> {
            let mut connection = Connection::open_with_flags(path, flags)?;
            connection.busy_timeout(LOCK_WAIT)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
            if access == Access::Read {
                // All that one request reads is of one moment.
                connection.execute_batch("PRAGMA query_only = ON; BEGIN")?;
            }
            connection.execute_batch("SELECT count(*) FROM sqlite_schema")?;
            let is_late = move || Instant::now() > deadline;
            connection.progress_handler(STEPS_BETWEEN_CLOCK_CHECKS, Some(is_late))?;
            connection.authorizer(Some(move |asked: AuthContext<'_>| {
                if allows(access, &asked.action) {
                    Authorization::Allow
                } else {
                    Authorization::Deny
                }
            }))?;
            Ok(connection)
        };
        let connection = open().map_err(|cause| explain(cause, access, timeout_s))?;
        Ok(Self { connection, access, timeout_s })
    }

    fn table(&mut self, name: &Value, kind: &str, has_rowid: bool) -> Table {
        // A broken view, or a virtual table whose module is missing, has no columns to tell.
        let rows = self.all(COLUMNS, std::slice::from_ref(name)).unwrap_or_default();
        let mut columns = Vec::from_iter(rows.iter().filter_map(|row| column(row)));
        let is_free = |alias: &&str| !columns.iter().any(|c| c.name.eq_ignore_ascii_case(alias));
        let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).map(String::from);
        let declared_key = primary_key(&columns);
        for column in columns.iter_mut().filter(|column| column.primary_key) {
            if has_rowid && declared_key.len() == 1 && column.r#type.eq_ignore_ascii_case("integer")
            {
                (column.has_default, column.nullable) = (true, false);
            }
        }
        let key = match (kind, has_rowid) {
            ("table", true) => Vec::from_iter(rowid),
            ("table", false) => declared_key,
            _ => Vec::new(),
        };
        Table {
            schema: String::new(),
            name: name.shown().into(),
            view: kind == "view",
            columns,
            key,
        }
    }
}

impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn tables(&mut self) -> Result<Vec<Table>> {
        let rows = self.all(TABLES, &[])?;
        let table = |row: &Vec<Value>| match &row[..] {
            [name, kind, no_rowid] => {
                Some(self.table(name, &kind.shown(), no_rowid.integer() == 0))
            }
            _ => None,
        };
        Ok(rows.iter().filter_map(table).collect())
    }

    fn run(&mut self, sql: &str, parameters: &[Value], to: &mut dyn Sink) -> Result<u64> {
        let (access, timeout_s) = (self.access, self.timeout_s);
        let explain = |cause| explain(cause, access, timeout_s);
        let mut statement = self.connection.prepare(sql).map_err(explain)?;
        let only_reads = statement.readonly();
        // SQLite counts even asking for the journal mode as writing. `allows` judges pragmas.
        if access == Access::Read && !only_reads && first_word(sql) != "PRAGMA" {
            return Err(would_write());
        }
        let width = statement.column_count();
        to.columns(statement.column_names().map(String::from).collect())?;
        let parameters = parameters.iter().map(to_sqlite);
        let mut rows = statement.query(rusqlite::params_from_iter(parameters)).map_err(explain)?;
        while let Some(row) = rows.next().map_err(explain)? {
            let values = (0..width).map(|index| row.get_ref(index).map(from_sqlite));
            if to.row(values.collect::<Result<_, _>>().map_err(explain)?)?.is_break() {
                break;
            }
        }
        Ok(if only_reads { 0 } else { self.connection.changes() })
    }
}

fn allows(access: Access, action: &AuthAction<'_>) -> bool {
    let is_among = |names: &[&str], name: &str| names.iter().any(|n| n.eq_ignore_ascii_case(name));
    match (action, access) {
        // VACUUM attaches a temporary file, which has no name.
        (AuthAction::Attach { filename }, _) => filename.is_empty() && access == Access::Write,
        // A name that is computed comes as an unknown action.
        (AuthAction::Unknown { code, .. }, _) => *code != rusqlite::ffi::SQLITE_ATTACH,
        (AuthAction::Pragma { pragma_name, pragma_value }, Access::Read) => match pragma_value {
            Some(_) => is_among(&LOOK_AT_ARGUMENT, pragma_name),
            None => !is_among(&WRITE_WITHOUT_ARGUMENT, pragma_name),
        },
        _ => true,
    }
}

fn explain(cause: rusqlite::Error, access: Access, timeout_s: u32) -> Error {
    let (code, message) = match cause {
        rusqlite::Error::MultipleStatement => return several_statements(),
        rusqlite::Error::InvalidParameterCount(..) => {
            return Error::invalid("the statement has a parameter; write its value in its place");
        }
        rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
        other => (other.sqlite_error_code(), other.to_string()),
    };
    match code {
        Some(ErrorCode::OperationInterrupted) => too_slow(timeout_s),
        Some(ErrorCode::DiskFull) => volume_full(),
        Some(ErrorCode::ReadOnly) if access == Access::Read => would_write(),
        Some(ErrorCode::AuthorizationForStatementDenied) => Error::new(
            Code::PermissionDenied,
            "a statement cannot open another file, and a PRAGMA that changes something needs --write",
        ),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Error::new(
            Code::Conflict,
            "the app is holding the database locked, so nothing was done; try again, or stop the app",
        ),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::invalid(format!(
            "the database is damaged ({message}); `redstone data history` lists snapshots to restore"
        )),
        _ => Error::invalid(format!("SQLite says: {message}")),
    }
}

fn from_sqlite(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) => Value::Text(bytes.into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
    }
}

fn to_sqlite(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(_) | Value::Integer(_) => ValueRef::Integer(value.integer()),
        Value::Real(number) => ValueRef::Real(*number),
        Value::Decimal(digits) => ValueRef::Text(digits.as_bytes()),
        Value::Text(bytes) => ValueRef::Text(bytes),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }
}
