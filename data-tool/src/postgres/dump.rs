//! Runs `pg_dump`.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use redstone_common::{Error, Result};
use redstone_frameworks::postgres::{DATABASE, ROLE};

use super::connection::Postgres;
use super::wire::Server;
use crate::database::{Access, Database};

const COMPLAINT_BYTES: u64 = 2000;
const PREPARATION_S: u32 = 60;

const FORCED_TABLES: &str = "SELECT oid::regclass FROM pg_class WHERE relforcerowsecurity";
/// What the app has set for its database or its role, and could set again.
const SETTINGS: &str = "
    SELECT format(E'SELECT pg_catalog.set_config(%L, %L, false);\\nALTER DATABASE %I SET %I FROM CURRENT;',
        name, substr(pair, length(name) + 2), current_database(), name)
    FROM pg_db_role_setting, unnest(setconfig) pair, pg_settings
    WHERE name = split_part(pair, '=', 1) AND context = 'user' AND name !~ 'read_only|timeout'
    ORDER BY setrole, name";

/// Returns the SQL that must follow a dump. It changes the database, which must be a copy: `pg_dump`
/// refuses a table whose policies bind even its owner, so those are lifted.
pub fn prepare_dump(server: &Server) -> Result<String> {
    let mut postgres = Postgres::connect(server, Access::Write, PREPARATION_S)?;
    // With this path, every table's name comes with its schema.
    postgres.all("SET search_path = pg_catalog", &[])?;
    let mut epilogue = String::new();
    for table in postgres.all(FORCED_TABLES, &[])?.concat() {
        let alter = format!("ALTER TABLE ONLY {}", table.shown());
        postgres.all(&format!("{alter} NO FORCE ROW LEVEL SECURITY"), &[])?;
        epilogue += &format!("{alter} FORCE ROW LEVEL SECURITY;\n");
    }
    let settings = postgres.all(SETTINGS, &[])?.concat();
    Ok(settings.iter().fold(epilogue, |sql, setting| format!("{sql}{}\n", setting.shown())))
}

/// The database as plain SQL, which names no role.
pub struct Dump {
    child: Child,
    complaint: JoinHandle<String>,
}

impl Dump {
    pub fn start(server: &Server) -> Result<Self> {
        let mut child = Command::new(&server.pg_dump)
            .args(["--no-owner", "--no-privileges", "--no-password", "--encoding=UTF8"])
            .args(["--username", ROLE, "--dbname", DATABASE, "--host"])
            .arg(&server.socket_folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|cause| Error::internal("start pg_dump", cause))?;
        let stderr = child.stderr.take();
        let complaint = thread::spawn(move || {
            let mut start = Vec::new();
            if let Some(mut stderr) = stderr {
                let _ = (&mut stderr).take(COMPLAINT_BYTES).read_to_end(&mut start);
                let _ = io::copy(&mut stderr, &mut io::sink());
            }
            String::from_utf8_lossy(&start).into_owned()
        });
        Ok(Self { child, complaint })
    }

    /// Fails unless what was read is the whole database.
    pub fn finish(mut self) -> Result<()> {
        drop(self.child.stdout.take());
        let status = self.child.wait().map_err(|cause| Error::internal("run pg_dump", cause))?;
        let complaint = self.complaint.join().unwrap_or_default();
        match status.success() {
            true => Ok(()),
            false => Err(Error::internal("export the database", complaint.trim())),
        }
    }
}

impl Read for Dump {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.child.stdout.as_mut().map_or(Ok(0), |stdout| stdout.read(buffer))
    }
}
