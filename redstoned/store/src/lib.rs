//! The one SQLite file and its numbered migrations.
//!
//! A commit is on the disk before its call returns. The file's `user_version` counts the
//! migrations that it has had, and is its format version.

mod migrations;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use redstone_common::{Code, Error, Result, blocking, lock};
use rusqlite::{Connection, ErrorCode};

pub use migrations::FORMAT;

/// A handle on the database. Clones share one connection, so calls run one at a time.
#[derive(Clone)]
pub struct Db(Arc<Mutex<Connection>>);

impl Db {
    /// Opens or creates the file, and brings it to this build's format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut connection = Connection::open(path).map_err(classify)?;
        migrations::refuse_newer(&connection)?;
        // Temporary tables stay in memory because the daemon may write nowhere but beside the file.
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;";
        connection.execute_batch(settings).map_err(classify)?;
        migrations::apply(&mut connection).map_err(classify)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Runs `work` off the async threads. Once begun, it finishes even if the future is dropped.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let db = self.clone();
        blocking(move || db.call_blocking(work)).await
    }

    pub fn call_blocking<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        work(&mut lock(&self.0)).map_err(classify)
    }

    /// Writes a consistent copy to a new file. Blocks.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        self.call_blocking(|source| {
            let mut copy = Connection::open(path)?;
            rusqlite::backup::Backup::new(source, &mut copy)?.step(-1).map(drop)
        })
    }
}

/// The present, as the tables store it: milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn classify(error: rusqlite::Error) -> Error {
    const UNIQUE: [i32; 2] =
        [rusqlite::ffi::SQLITE_CONSTRAINT_UNIQUE, rusqlite::ffi::SQLITE_CONSTRAINT_PRIMARYKEY];
    match error.sqlite_error() {
        // The write-ahead log's index cannot grow only when there is no room for it.
        Some(cause)
            if cause.code == ErrorCode::DiskFull
                || cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE =>
        {
            Error::io("write the database", std::io::ErrorKind::StorageFull.into())
        }
        Some(cause) if UNIQUE.contains(&cause.extended_code.get()) => {
            Error::new(Code::AlreadyExists, "that already exists")
        }
        _ => Error::internal("use the database", error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(db: &Db, id: &str, name: &str) -> Result<usize> {
        let sql = "INSERT INTO projects (id, name, state, created_at) VALUES (?1, ?2, 'ready', 0)";
        db.call_blocking(|connection| connection.execute(sql, [id, name]))
    }

    fn count(db: &Db) -> i64 {
        db.call_blocking(|c| c.query_row("SELECT count(*) FROM projects", [], |row| row.get(0)))
            .unwrap()
    }

    #[test]
    fn rows_outlive_the_connection_and_reach_a_copy() {
        let folder = tempfile::tempdir().unwrap();
        add(&Db::open(folder.path().join("db")).unwrap(), "a", "shop").unwrap();
        let db = Db::open(folder.path().join("db")).unwrap();
        assert_eq!(add(&db, "b", "shop").unwrap_err().code, Code::AlreadyExists);
        db.copy_to(&folder.path().join("copy")).unwrap();
        assert_eq!(count(&Db::open(folder.path().join("copy")).unwrap()), 1);
    }

    #[test]
    fn a_database_from_a_newer_redstone_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let db = Db::open(&path).unwrap();
        db.call_blocking(|c| c.pragma_update(None, "user_version", FORMAT + 1)).unwrap();
        drop(db);
        let before = std::fs::read(&path).unwrap();
        assert_eq!(Db::open(&path).err().unwrap().code, Code::NewerFormat);
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[test]
    fn a_full_database_says_so_and_keeps_its_rows() {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::open(folder.path().join("db")).unwrap();
        add(&db, "a", "shop").unwrap();
        db.call_blocking(|c| c.pragma_update(None, "max_page_count", 1)).unwrap();
        assert_eq!(add(&db, "b", &"x".repeat(1 << 20)).unwrap_err().code, Code::DiskFull);
        assert_eq!(count(&db), 1);
    }
}
