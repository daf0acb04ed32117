//! Runs a file of SQL as the app's role.

use std::io::BufRead;

use redstone_common::{Code, Error, Result};

use super::script::{Script, Statement};
use super::wire::{Server, Wire};

/// In a ReadyForQuery message: no transaction is open.
const IDLE: &[u8] = b"I";

/// Returns how many statements it ran. After a failure the database holds a part of the file.
pub fn restore(server: &Server, timeout_s: u32, sql: impl BufRead) -> Result<u64> {
    let (mut wire, mut script) = (Wire::connect(server, timeout_s)?, Script::new(sql));
    let (mut count, mut is_idle) = (0, true);
    while let Some(statement) = script.statement()? {
        if !concerns_another_server(&statement) {
            let sql = match statement.first_words == ["CREATE", "SCHEMA", "PUBLIC"] {
                true => &b"CREATE SCHEMA IF NOT EXISTS public"[..],
                false => &statement.sql[..],
            };
            is_idle = run(&mut wire, sql, &mut script)
                .map_err(|error| at_line(error, statement.line_number))?;
            count += 1;
        }
    }
    if !is_idle {
        return Err(script.cut_short());
    }
    Ok(count)
}

/// Returns whether the connection is outside a transaction afterwards.
fn run(wire: &mut Wire, sql: &[u8], script: &mut Script<impl BufRead>) -> Result<bool> {
    wire.send(b'Q', &[sql, &[0]])?;
    loop {
        match wire.receive()? {
            (b'G', _) => {
                while let Some(row) = script.copy_row()? {
                    wire.send(b'd', &[row])?;
                }
                wire.send(b'c', &[])?;
            }
            (b'Z', status) => return Ok(status == IDLE),
            _ => {}
        }
    }
}

/// Another server's dump speaks of its roles and its settings. Here the app's role owns everything.
fn concerns_another_server(statement: &Statement) -> bool {
    let first = Vec::from_iter(statement.first_words.iter().map(String::as_str));
    match first[..] {
        ["GRANT" | "REVOKE", ..]
        | ["ALTER", "DEFAULT", "PRIVILEGES"]
        | ["SET" | "RESET", "SESSION", "AUTHORIZATION"]
        | ["SET", "TRANSACTION_TIMEOUT" | "STATEMENT_TIMEOUT", ..]
        | ["COMMENT", "ON", "EXTENSION"] => true,
        ["ALTER", ..] => {
            let renames =
                statement.sql.windows(7).any(|word| word.eq_ignore_ascii_case(b"RENAME "));
            statement.last_words[..2] == ["OWNER", "TO"] && !renames
        }
        _ => false,
    }
}

fn at_line(error: Error, line_number: u64) -> Error {
    match error.code {
        Code::InvalidArgument | Code::PermissionDenied => {
            Error::new(Code::InvalidArchive, format!("line {line_number} of the SQL: {error}"))
        }
        _ => error,
    }
}
