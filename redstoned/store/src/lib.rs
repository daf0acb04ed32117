//! The one SQLite file and its numbered migrations.
//!
//! A commit is on the disk before its call returns. The file's `user_version` counts the
//! migrations that it has had, and is its format version.

mod errors;
mod migrations;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use redstone_common::{Result, blocking, lock};
use rusqlite::Connection;

use errors::classify;
pub use errors::project_deleted;
pub use migrations::FORMAT;

/// A handle on the database. Clones share two connections, each of which runs one call at a time.
#[derive(Clone)]
pub struct Db {
    writer: Arc<Queued>,
    /// Never waits for a commit to reach the disk.
    reader: Arc<Queued>,
}

struct Queued {
    connection: Mutex<Connection>,
    /// Async callers wait here, so that they do not each hold a thread.
    queue: Arc<tokio::sync::Mutex<()>>,
}

impl Queued {
    fn new(connection: Connection) -> Arc<Self> {
        Arc::new(Self { connection: connection.into(), queue: Arc::default() })
    }

    async fn call<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.queue.clone().lock_owned().await;
        blocking(move || {
            let _turn = turn;
            work(&mut lock(&self.connection)).map_err(classify)
        })
        .await
    }
}

impl Db {
    /// Opens or creates the file, and brings it to this build's format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut connection = Connection::open(&path).map_err(classify)?;
        migrations::refuse_newer(&connection)?;
        // Temporary tables stay in memory because the daemon may write nowhere but beside the file.
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;";
        connection.execute_batch(settings).map_err(classify)?;
        migrations::apply(&mut connection).map_err(classify)?;
        // A database in memory has no file that a second connection could open.
        let file = connection.path().filter(|file| !file.is_empty()).map(|_| path.as_ref());
        let reader = file.map(open_reader).transpose().map_err(classify)?.map(Queued::new);
        let writer = Queued::new(connection);
        Ok(Self { reader: reader.unwrap_or_else(|| writer.clone()), writer })
    }

    /// Runs `work` off the async threads. Once begun, it finishes even if the future is dropped.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.clone().call(work).await
    }

    /// Like [`Self::call`], for work that writes nothing. It sees every commit that has returned.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.reader.clone().call(|db| work(db)).await
    }

    pub fn call_blocking<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        work(&mut lock(&self.writer.connection)).map_err(classify)
    }

    /// Writes a consistent copy to a new file. Blocks.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        self.call_blocking(|source| {
            let mut copy = Connection::open(path)?;
            rusqlite::backup::Backup::new(source, &mut copy)?.step(-1).map(drop)
        })
    }
}

fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY;")?;
    Ok(connection)
}

/// The present, as the tables store it: milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

#[cfg(test)]
mod tests {
    use redstone_common::Code;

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
    fn a_row_for_a_project_that_has_gone_is_not_found() {
        let sql = "INSERT INTO previews (project_id, id) VALUES ('gone', 'a')";
        let added = Db::open(":memory:").unwrap().call_blocking(|c| c.execute(sql, []));
        assert_eq!(added.unwrap_err().code, Code::NotFound);
    }

    #[tokio::test]
    async fn a_read_neither_waits_for_a_write_nor_writes() {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::open(folder.path().join("db")).unwrap();
        add(&db, "a", "shop").unwrap();
        let _writing = db.writer.queue.lock().await;
        let names = db.read(|c| c.query_row("SELECT name FROM projects", [], |row| row.get(0)));
        assert_eq!(names.await, Ok("shop".to_owned()));
        assert!(db.read(|c| c.execute("DELETE FROM projects", [])).await.is_err());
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
