//! Tells by its content what kind of file is being imported.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use flate2::bufread::MultiGzDecoder;
use redstone_common::{Error, Result};
use redstone_proto::data_tool::Transferred;

use super::format::{MANIFEST, damaged, refused};
use super::unpack::{Destination, Unpacking};
use crate::database::{Access, Database};
use crate::folder::SQLITE_HEADER;
use crate::sqlite::Sqlite;

/// Where a SQLite file that comes alone is put: the name that the `fullstack` starter opens.
const SQLITE_NAME: &str = "app.sqlite";
const TAR_BLOCK: u64 = 512;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The beginnings of files that people may bring, and what to do with them instead.
const UNREADABLE: [(&[u8], &str); 7] = [
    (b"PK", "this is a zip file; import the export, SQL or SQLite file that is inside it"),
    (
        b"PGDMP",
        "this dump is in pg_dump's custom format; `pg_restore -f dump.sql FILE` makes SQL of it",
    ),
    (b"\xff\xfe", "this text is in UTF-16; save it as UTF-8, or write it with `pg_dump -f FILE`"),
    (b"\xfe\xff", "this text is in UTF-16; save it as UTF-8, or write it with `pg_dump -f FILE`"),
    (
        b"PRAGMA ",
        "this SQL is SQLite's; make a database of it with `sqlite3 app.sqlite < FILE`, and import that",
    ),
    (b"-- MySQL", "this dump is MySQL's; only PostgreSQL's SQL can be imported"),
    (b"-- MariaDB", "this dump is MariaDB's; only PostgreSQL's SQL can be imported"),
];

pub fn import(input: impl Read, to: &Destination<'_>) -> Result<Transferred> {
    let (start, input) = peek(input)?;
    let summary = match start.starts_with(b"\x1f\x8b") {
        true => uncompressed(MultiGzDecoder::new(BufReader::new(input)), to),
        false => uncompressed(input, to),
    }?;
    let synced = File::open(&to.folder.path).and_then(|folder| Ok(nix::unistd::syncfs(folder)?));
    synced.map_err(|cause| Error::io("write the imported data", cause))?;
    Ok(summary)
}

fn uncompressed(input: impl Read, to: &Destination<'_>) -> Result<Transferred> {
    let (start, mut input) = peek(input)?;
    let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
    let mut unpacking = Unpacking::new(to);
    if start.get(257..262) == Some(&b"ustar"[..]) || start.starts_with(MANIFEST.as_bytes()) {
        unpacking.tar(input)?;
    } else if start.starts_with(SQLITE_HEADER) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        unpacking.file(Path::new(SQLITE_NAME), 0o644, now, input)?;
        check_sqlite(to)?;
        let notice = format!("The SQLite file is now {SQLITE_NAME}, the data folder's only file.");
        unpacking.summary.notices.push(notice);
    } else if let Some((_, advice)) = UNREADABLE.iter().find(|(sign, _)| text.starts_with(sign)) {
        return Err(refused(*advice));
    } else if is_sql(text) {
        input.read_exact(&mut vec![0; start.len() - text.len()]).map_err(damaged)?;
        unpacking.sql(input)?;
        let notice = "The file held only SQL, so the data folder is now empty.";
        unpacking.summary.notices.push(notice.into());
    } else {
        return Err(refused(
            "this is not an export from `redstone data export`, PostgreSQL's SQL or a SQLite file",
        ));
    }
    Ok(unpacking.summary)
}

/// The first block, and all of the input again.
fn peek(mut input: impl Read) -> Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    (&mut input).take(TAR_BLOCK).read_to_end(&mut start).map_err(damaged)?;
    Ok((start.clone(), Cursor::new(start).chain(input)))
}

fn is_sql(text: &[u8]) -> bool {
    let beginnings = "--,/*,\\,ALTER,BEGIN,COPY,CREATE,DO,DROP,INSERT,SELECT,SET,START";
    let start = text.trim_ascii_start().to_ascii_uppercase();
    let is_blank = start.is_empty() && text.len() as u64 == TAR_BLOCK;
    is_blank || beginnings.split(',').any(|beginning| start.starts_with(beginning.as_bytes()))
}

fn check_sqlite(to: &Destination<'_>) -> Result<()> {
    let path = to.folder.path.join(SQLITE_NAME);
    let verdict = Sqlite::in_place(&path, Access::Write, to.timeout_s)
        .and_then(|mut sqlite| sqlite.all("PRAGMA quick_check(1)", &[]));
    match verdict.unwrap_or_default().concat().first() {
        Some(verdict) if verdict.shown() == "ok" => Ok(()),
        _ => Err(damaged("SQLite finds faults in it")),
    }
}
