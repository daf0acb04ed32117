//! SQLite's errors as Redstone's own.

use redstone_common::{Code, Error};
use rusqlite::ErrorCode;

pub fn classify(error: rusqlite::Error) -> Error {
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
        Some(cause) if cause.extended_code.get() == rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY => {
            Error::new(Code::NotFound, "what this belongs to has just been deleted")
        }
        _ => Error::internal("use the database", error),
    }
}

pub fn project_deleted() -> Error {
    Error::new(Code::NotFound, "the project has been deleted")
}
