//! Answers redstoned's requests, one at a time, and chooses how each database may be opened.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use nix::sys::statfs::{FUSE_SUPER_MAGIC, FsType, statfs};
use redstone_common::{Code, Error, Result};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::{
    self as wire, Databases, FRAME_BYTES, Failure, Nothing, Query, Request, TableName, to_tool,
};
use redstone_proto::door::KEPT_FOLDER;

use crate::archive::{self, Destination};
use crate::database::{Access, Database};
use crate::folder::{Folder, failed};
use crate::link::{Link, out_of_turn, unsent};
use crate::postgres::{Postgres, Server};
use crate::sqlite::{self, Copies, Sqlite, companion};
use crate::{browse, files, query};

/// What gVisor says of every folder that it is given from the host.
const NINE_P: FsType = FsType(0x0102_1997);
/// Reading a file that has no write-ahead log holds up the app's writes, so a small one is copied.
const CHEAP_TO_COPY: u64 = 64 << 20;

pub struct Places {
    pub data: PathBuf,
    pub temp: PathBuf,
    pub database_socket: PathBuf,
    pub pg_dump: PathBuf,
}

struct Tool {
    link: Link,
    folder: Folder,
    server: Server,
    copies: Copies,
    /// The files come through a layer that may keep locks to itself.
    is_remote: bool,
}

/// Returns when redstoned hangs up.
pub fn serve(door: UnixStream, places: Places) -> io::Result<()> {
    let mut tool = Tool {
        link: Link(door),
        folder: Folder::new(&places.data)?,
        server: Server { socket_folder: places.database_socket, pg_dump: places.pg_dump },
        copies: Copies::new(places.temp),
        is_remote: [NINE_P, FUSE_SUPER_MAGIC].contains(&statfs(&places.data)?.filesystem_type()),
    };
    loop {
        let request = match tool.link.receive() {
            Ok(to_tool::Message::Request(request)) => request,
            // The rest of an import that has failed.
            Ok(to_tool::Message::Data(_) | to_tool::Message::End(_)) => continue,
            Ok(to_tool::Message::Paused(_)) => return Err(out_of_turn()),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(cause) => return Err(cause),
        };
        let answer = tool.answer(&request).and_then(within_frame).unwrap_or_else(|error| {
            let message = error.message.chars().take(2000).collect();
            Answer::Failure(Failure { code: error.code.as_str().into(), message })
        });
        tool.link.send(answer)?;
    }
}

fn within_frame(answer: Answer) -> Result<Answer> {
    match answer.encoded_len() <= FRAME_BYTES {
        true => Ok(answer),
        false => Err(Error::new(Code::LimitExceeded, "the answer is over 4 MiB; ask for less")),
    }
}

impl Tool {
    fn answer(&mut self, request: &Request) -> Result<Answer> {
        let action = request.action.as_ref().ok_or_else(|| unsent(out_of_turn()))?;
        if !request.is_alone && self.needs_stop(request, action)? {
            return self
                .without_writing(request, action)
                .unwrap_or(Ok(Answer::NeedsStop(Nothing {})));
        }
        let done = |()| Answer::Done(Nothing {});
        match action {
            Action::ListDatabases(_) => Ok(Answer::Databases(self.list_databases(request)?)),
            Action::ListRows(asked) => {
                let table = named(&asked.table)?;
                let mut database = self.open(request, &table.file, Access::Read)?;
                browse::list_rows(&mut *database, table, asked).map(Answer::Page)
            }
            Action::ChangeRow(change) => {
                let table = named(&change.table)?;
                let mut database = self.open(request, &table.file, Access::Write)?;
                browse::change_row(&mut *database, table, change).map(Answer::Rows)
            }
            Action::Query(asked) => {
                let access = if asked.write { Access::Write } else { Access::Read };
                query::run(&mut *self.open(request, &asked.file, access)?, asked).map(Answer::Rows)
            }
            Action::TableCsv(table) => {
                let mut database = self.open(request, &table.file, Access::Read)?;
                self.link.download(|to| browse::write_csv(&mut *database, table, to)).map(done)
            }
            Action::QueryCsv(asked) => {
                let mut database = self.open(request, &asked.file, Access::Read)?;
                self.link.download(|to| query::write_csv(&mut *database, &asked.sql, to)).map(done)
            }
            Action::ListFiles(asked) => files::list(&self.folder, asked).map(Answer::Files),
            Action::ReadFile(path) => {
                self.read_file(request, &self.folder.checked(path)?).map(done)
            }
            Action::DeleteFile(path) => {
                files::delete(&self.folder, &self.folder.checked(path)?).map(Answer::Files)
            }
            Action::Export(_) => {
                let server = request.has_postgres.then_some(&self.server);
                let summary = self
                    .link
                    .download(|to| archive::export(&self.folder, server, request.max_bytes, to));
                summary.map(Answer::Transferred)
            }
            Action::Import(_) => {
                let destination = Destination {
                    folder: &self.folder,
                    server: request.has_postgres.then_some(&self.server),
                    max_bytes: request.max_bytes,
                    timeout_s: request.timeout_s,
                };
                archive::import(self.link.upload(), &destination).map(Answer::Transferred)
            }
        }
    }

    fn shares_locks(&self, request: &Request) -> bool {
        request.shares_locks && !self.is_remote
    }

    fn needs_stop(&self, request: &Request, action: &Action) -> Result<bool> {
        let file = match action {
            // The app would go on writing to a database that is gone.
            Action::DeleteFile(path) => {
                return Ok(self.folder.is_sqlite(&self.folder.checked(path)?));
            }
            Action::ChangeRow(change) => &named(&change.table)?.file,
            Action::Query(asked) if asked.write => &asked.file,
            _ => return Ok(false),
        };
        Ok(!self.shares_locks(request) && self.choose(request, file)?.is_some())
    }

    /// The app is not stopped for a statement that turns out only to read, or to have a mistake.
    fn without_writing(&mut self, request: &Request, action: &Action) -> Option<Result<Answer>> {
        let Action::Query(asked) = action else { return None };
        let mut database = self.open(request, &asked.file, Access::Read).ok()?;
        match query::run(&mut *database, &Query { write: false, ..asked.clone() }) {
            Err(error) if error.code == Code::PermissionDenied => None,
            result => Some(result.map(Answer::Rows)),
        }
    }

    /// The SQLite file that is meant, or none for PostgreSQL.
    fn choose(&self, request: &Request, file: &str) -> Result<Option<PathBuf>> {
        if file.is_empty() && request.has_postgres {
            return Ok(None);
        }
        let path = self.folder.checked(file)?;
        let kept = Path::new(KEPT_FOLDER).join(&path);
        let is_database =
            |path: &PathBuf| !self.folder.is_behind_link(path) && self.folder.is_sqlite(path);
        if let Some(path) = [path, kept].into_iter().find(is_database) {
            return Ok(Some(path));
        }
        let found = sqlite::find_all(&self.folder);
        let (code, problem) = match (file, &found[..]) {
            ("", [only]) => return Ok(Some(only.clone())),
            ("", []) => (Code::NotFound, "the app has no database yet".to_owned()),
            ("", _) => (Code::InvalidArgument, "the app has several SQLite files".to_owned()),
            _ => (Code::NotFound, format!("the data folder has no SQLite file {file:?}")),
        };
        let advice = match found.is_empty() {
            true => {
                "an app keeps SQLite files in DATA_DIR, and `redstone db add` gives it PostgreSQL"
                    .into()
            }
            false => format!("name one of {found:?} with --file"),
        };
        Err(Error::new(code, format!("{problem}; {advice}")))
    }

    fn open(&mut self, request: &Request, file: &str, access: Access) -> Result<Box<dyn Database>> {
        Ok(match self.choose(request, file)? {
            None => Box::new(Postgres::connect(&self.server, access, request.timeout_s)?),
            Some(path) => Box::new(self.open_sqlite(request, &path, access)?),
        })
    }

    /// Unless locks reach the app or it is stopped, SQLite never sees the app's own file.
    fn open_sqlite(&mut self, request: &Request, path: &Path, access: Access) -> Result<Sqlite> {
        let is_safe = request.is_alone || self.shares_locks(request);
        let in_place = |own: PathBuf| Sqlite::in_place(&own, access, request.timeout_s);
        match access {
            Access::Write if is_safe => return in_place(self.folder.path.join(path)),
            Access::Write => return Err(Error::internal("write to SQLite", "the app is running")),
            Access::Read => {}
        }
        let has_log = self.folder.stat(&companion(path, "-shm")).is_ok();
        let is_large = self.folder.stat(path).is_ok_and(|found| found.len() > CHEAP_TO_COPY);
        // A copy can still be read when the volume is full, or a frozen app holds a lock.
        if is_safe
            && (has_log || is_large)
            && let Ok(sqlite) = in_place(self.folder.path.join(path))
        {
            return Ok(sqlite);
        }
        Sqlite::on_copy(&self.copies.of(&self.folder, path, &self.link)?, request.timeout_s)
    }

    fn list_databases(&mut self, request: &Request) -> Result<Databases> {
        let mut databases = Vec::new();
        if request.has_postgres {
            let mut postgres = Postgres::connect(&self.server, Access::Read, request.timeout_s)?;
            let (size, tables) = (postgres.size()?, postgres.tables()?);
            databases.push(wire::Database { size, tables, ..Default::default() });
        }
        for path in sqlite::find_all(&self.folder) {
            let size = |suffix| self.folder.stat(&companion(&path, suffix)).map_or(0, |f| f.len());
            let (file, size) = (path.to_string_lossy().into(), size("") + size("-wal"));
            let opened = self.open_sqlite(request, &path, Access::Read);
            databases.push(match opened.and_then(|mut sqlite| sqlite.tables()) {
                Ok(tables) => wire::Database { file, size, tables, problem: String::new() },
                Err(error) => wire::Database { file, size, tables: vec![], problem: error.message },
            });
        }
        Ok(Databases { databases })
    }

    /// A SQLite file comes as of one moment, with what its log holds.
    fn read_file(&mut self, request: &Request, path: &Path) -> Result<()> {
        let mut file = self.folder.open(path);
        if self.folder.is_sqlite(path) {
            let copy = self.copies.of(&self.folder, path, &self.link)?;
            // Opening and closing it folds the log in. A damaged file is sent as it is.
            drop(Sqlite::on_copy(&copy, request.timeout_s));
            file = File::open(copy);
        }
        let sent = |to: &mut dyn io::Write| io::copy(&mut file?, to);
        self.link.download(|to| sent(to).map(drop).map_err(|cause| failed("read", path, cause)))
    }
}

fn named(table: &Option<TableName>) -> Result<&TableName> {
    table.as_ref().ok_or_else(|| Error::invalid("name a table"))
}
