//! Finds the data that an app has written inside its own tree, where it does not last.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use redstone_secret_files::is_database;

use crate::source::Source;

const MOST_ENTRIES: usize = 20_000;
const MOST_PATHS: usize = 32;
const PATH_BYTES: usize = 200;
/// A source file counts as unchanged if so much of its start is.
const COMPARED_BYTES: u64 = 1 << 20;

/// What tools make again at each start. So are hidden folders, but for `.data`.
const GENERATED: &str =
    "node_modules dist build out coverage generated __generated__ cache logs tmp temp";
const CODE: &str =
    "astro cjs css cts html js jsx log map md mjs mts pid svelte ts tsbuildinfo tsx vue";
const RECORDS: &str = "csv json jsonl ndjson nedb";
const MEDIA: &str = "avif docx gif heic jpeg jpg mov mp3 mp4 pdf png webm webp xlsx zip";
/// Folders in which a file of any kind is data.
const DATA_FOLDERS: &str = ".data attachments data db database files media storage upload uploads";
/// How the names of tools' own JSON files begin.
const SETTINGS: &str = "package tsconfig jsconfig manifest components";

pub struct Writes {
    root: PathBuf,
    /// Older files came with the packages.
    pub since: SystemTime,
    /// Source files that an app may use as its store: when each was written, and its digest.
    seeds: HashMap<PathBuf, Option<(SystemTime, u64)>>,
}

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn extension(path: &str) -> &str {
    Path::new(path).extension().and_then(|end| end.to_str()).unwrap_or_default()
}

fn holds_records(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_setting = name.starts_with('.') || SETTINGS.split(' ').any(|it| name.starts_with(it));
    among(RECORDS, extension(path)) && !is_setting
}

fn start_of(file: &Path, bytes: u64) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(bytes).read_to_end(&mut start));
    start
}

fn fingerprint(file: &Path) -> Option<(SystemTime, u64)> {
    let (found, mut digest) = (fs::metadata(file).ok()?, DefaultHasher::new());
    digest.write_u64(found.len());
    digest.write(&start_of(file, COMPARED_BYTES));
    Some((found.modified().ok()?, digest.finish()))
}

impl Writes {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), since: SystemTime::now(), seeds: HashMap::new() }
    }

    /// Call this with the files of each batch, before the app hears of it.
    pub fn note_source(&mut self, changed: &BTreeSet<PathBuf>) {
        for file in changed {
            if file.to_str().is_some_and(|path| is_database(path) || holds_records(path)) {
                self.seeds.insert(file.clone(), fingerprint(file));
            }
        }
    }

    /// The paths to keep. Those that are kept already are links, which this does not follow.
    pub fn unkept(&self, source: &Source) -> Vec<String> {
        let (mut folders, mut left) = (vec![self.root.clone()], MOST_ENTRIES);
        let mut paths = BTreeSet::new();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(left) {
                left -= 1;
                let (Ok(kind), Ok(name)) = (entry.file_type(), entry.file_name().into_string())
                else {
                    continue;
                };
                let is_generated =
                    among(GENERATED, &name) || name.starts_with('.') && name != ".data";
                if kind.is_dir() && !is_generated {
                    folders.push(entry.path());
                } else if kind.is_file()
                    && paths.len() < MOST_PATHS
                    && self.is_written(&entry, source)
                {
                    paths.extend(self.to_keep(&entry.path(), source));
                }
            }
        }
        paths.into_iter().filter(|path| path.len() <= PATH_BYTES).collect()
    }

    fn is_written(&self, entry: &DirEntry, source: &Source) -> bool {
        let (file, written) = (entry.path(), || entry.metadata().and_then(|it| it.modified()).ok());
        if source.is_kept(&file) {
            return false;
        }
        if !source.has(&file) {
            return written().is_some_and(|at| at >= self.since);
        }
        let Some(Some((at, digest))) = self.seeds.get(&file) else { return false };
        written() != Some(*at) && fingerprint(&file).is_some_and(|(_, now)| now != *digest)
    }

    /// A database itself, or the folder of uploads. None for what does not look like data.
    fn to_keep(&self, file: &Path, source: &Source) -> Option<String> {
        let path = file.strip_prefix(&self.root).ok()?.to_str()?;
        if among(CODE, extension(path)) || path.rsplit('/').next()?.starts_with('.') {
            return None;
        }
        let main = ["-journal", "-shm", "-wal"].iter().find_map(|end| path.strip_suffix(end));
        let main = main.unwrap_or(path);
        if is_database(main) || start_of(&self.root.join(main), 15) == b"SQLite format 3" {
            return Some(main.to_owned());
        }
        let has_no_code = |folder: &&str| {
            !source.paths().any(|path| path.starts_with(*folder) && among(CODE, extension(path)))
        };
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..=end]);
        let is_for_data =
            |folder: &&str| folder.rsplit('/').nth(1).is_some_and(|name| among(DATA_FOLDERS, name));
        let is_media = among(MEDIA, extension(path));
        let named = folders.clone().filter(is_for_data).find(has_no_code);
        match named.or_else(|| folders.next_back().filter(|_| is_media).filter(has_no_code)) {
            Some(folder) => Some(folder.to_owned()),
            None => (is_media || holds_records(path)).then(|| path.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use redstone_proto::door::to_shim::Message;
    use redstone_proto::door::{self, Commit, ToShim};

    use super::*;

    #[tokio::test]
    async fn databases_records_and_uploads_are_found_and_what_tools_write_is_not() {
        let root = tempfile::tempdir().unwrap();
        let seeds = ["db.json", "touched.json", "tsconfig.json", "db/index.js", "uploads/.gitkeep"];
        let files = seeds.into_iter().flat_map(|path| door::chunks(path, b"seed", false));
        let mut wire = Vec::new();
        for message in files.map(Message::File).chain([Message::Commit(Commit::default())]) {
            door::send(&mut wire, &ToShim::from(message)).await.unwrap();
        }
        let (mut source, mut writes) = (Source::new(root.path()), Writes::new(root.path()));
        writes.note_source(&source.receive(&mut wire.as_slice(), true).await.unwrap().changed);
        writes.since = SystemTime::UNIX_EPOCH;
        assert!(writes.unkept(&source).is_empty());

        let write = |path: &str, content: &str| {
            let file = root.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, content).unwrap();
            File::open(file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        };
        let data = "db.json db/users.json var/app.db-wal uploads/2024/9f3a public/avatars/a.PNG";
        let noise =
            "tsconfig.json next-env.d.ts .next/a.json dist/a.png server.log src/tree.gen.ts";
        data.split(' ').chain(noise.split(' ')).for_each(|path| write(path, "written"));
        write("touched.json", "seed");
        write("store", "SQLite format 3\0");
        let found = "db.json db/users.json public/avatars/ store uploads/ var/app.db";
        assert_eq!(writes.unkept(&source).join(" "), found);
    }
}
