//! Takes the project's files in from the files door.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use redstone_proto::door::to_shim::Message;
use redstone_proto::door::{
    self, Commit, FileChunk, MODULE_EXTENSIONS, PRIVATE_FOLDER, SECRET_MODULE_PREFIX, ToShim,
};
use tokio::io::AsyncRead;

/// The most bytes in a file's name.
const NAME_MAX: usize = 255;

pub struct Source {
    /// Makes each secret module a link to a name on Vite's own deny list. Vite applies that list
    /// to the real path, after aliases and extensions, and not to what the server's code imports.
    pub hides_secret_modules: bool,
    /// These are the app's data now, which no edit may replace.
    pub kept: Vec<PathBuf>,
    root: PathBuf,
    /// Files wait here until their batch is whole, so that no reader ever sees half of one.
    staging: PathBuf,
    received: HashSet<String>,
}

pub struct Batch {
    pub commit: Commit,
    pub variables: Vec<(String, String)>,
    /// What the batch wrote or removed.
    pub changed: BTreeSet<PathBuf>,
    /// A module has been hidden, or brought out of hiding.
    pub moved_a_module: bool,
}

impl Source {
    pub fn new(root: &Path) -> Self {
        // Every file watcher ignores a folder of this name.
        let staging = root.join(PRIVATE_FOLDER).join("node_modules");
        Self {
            hides_secret_modules: false,
            kept: Vec::new(),
            root: root.to_owned(),
            staging,
            received: HashSet::new(),
        }
    }

    /// Applies the next batch. After a `whole` one, no file that it lacks is left.
    pub async fn receive(
        &mut self,
        door: &mut (impl AsyncRead + Unpin),
        whole: bool,
    ) -> io::Result<Batch> {
        let mut removed = if whole { self.received.clone() } else { HashSet::new() };
        let (mut staged, mut variables) = (Vec::new(), Vec::new());
        let (mut open, mut moved_a_module) = (None, false);
        let commit = loop {
            match door::receive::<ToShim>(door).await?.message {
                Some(Message::File(chunk)) => {
                    let staging = self.staging.join(staged.len().to_string());
                    let file = match &mut open {
                        Some(file) => file,
                        None => open.insert(self.begin(&staging, &chunk)?),
                    };
                    file.write_all(&chunk.data)?;
                    if chunk.last {
                        open = None;
                        if chunk.link {
                            fs::remove_file(&staging)?;
                            symlink(OsStr::from_bytes(&chunk.data), &staging)?;
                        }
                        removed.remove(&chunk.path);
                        let target = self.root.join(&chunk.path);
                        let hidden = self.hiding_place(&target).filter(|_| chunk.secret);
                        let is_new = self.received.insert(chunk.path);
                        let moves = !is_new && hidden.is_some() != self.is_hidden(&target);
                        moved_a_module |= moves;
                        let is_kept = self.is_kept(&target);
                        if is_kept && !whole {
                            let path = target.strip_prefix(&self.root).unwrap_or(&target).display();
                            eprintln!(
                                "redstone: {path} is kept, so an edit to it does not reach the app"
                            );
                        }
                        // Rewriting an equal file after a redial would reload the page for nothing.
                        if !is_kept && (is_new || moves || !same(&staging, &target)) {
                            staged.push((staging, target, hidden));
                        } else {
                            fs::remove_file(staging)?;
                        }
                    }
                }
                Some(Message::Remove(path)) => drop(removed.insert(path)),
                Some(Message::Variable(it)) => variables.push((it.name, it.value)),
                Some(Message::Commit(commit)) => break commit,
                _ => return Err(io::Error::other("the files door sent something unexpected")),
            }
        };
        removed.retain(|path| !self.is_kept(&self.root.join(path)));
        let mut changed: BTreeSet<_> = removed.iter().map(|path| self.remove(path)).collect();
        for (staging, target, hidden) in staged {
            match hidden {
                Some(hidden) => hide(&staging, &hidden, &target)?,
                None => {
                    replace(&staging, &target)?;
                    self.remove_hidden(&target);
                }
            }
            changed.insert(target);
        }
        Ok(Batch { commit, variables, changed, moved_a_module })
    }

    /// Where `file` goes if it is secret: beside itself, so that its own imports still hold.
    fn hiding_place(&self, file: &Path) -> Option<PathBuf> {
        let (name, extension) = (file.file_name()?.to_str()?, file.extension()?.to_str()?);
        let hidden = format!("{SECRET_MODULE_PREFIX}{name}");
        let is_module = MODULE_EXTENSIONS.contains(&extension) && hidden.len() <= NAME_MAX;
        (self.hides_secret_modules && is_module).then(|| file.with_file_name(hidden))
    }

    fn is_hidden(&self, file: &Path) -> bool {
        self.hiding_place(file).is_some_and(|hidden| hidden.exists())
    }

    fn remove_hidden(&self, file: &Path) {
        let _ = self.hiding_place(file).map(fs::remove_file);
    }

    /// Leaves only what the operation made, which is what a layer should hold.
    pub fn remove_all(&mut self) {
        for path in self.received.clone() {
            self.remove(&path);
        }
        let _ = fs::remove_dir_all(self.root.join(PRIVATE_FOLDER));
    }

    pub fn has(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(&self.root).ok().and_then(Path::to_str);
        relative.is_some_and(|relative| self.received.contains(relative))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.received.iter().map(String::as_str)
    }

    pub fn is_kept(&self, path: &Path) -> bool {
        self.kept.iter().any(|kept| path.starts_with(kept))
    }

    fn begin(&self, staging: &Path, chunk: &FileChunk) -> io::Result<File> {
        fs::create_dir_all(&self.staging)?;
        let _ = fs::remove_file(staging);
        let mode = if chunk.executable { 0o755 } else { 0o644 };
        OpenOptions::new().write(true).create_new(true).mode(mode).open(staging)
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&mut self, path: &str) -> PathBuf {
        self.received.remove(path);
        let target = self.root.join(path);
        let _ = fs::remove_file(&target);
        self.remove_hidden(&target);
        let mut folders = target.ancestors().skip(1).take_while(|folder| *folder != self.root);
        let _ = folders.try_for_each(fs::remove_dir);
        target
    }
}

fn same(a: &Path, b: &Path) -> bool {
    if let Ok(target) = fs::read_link(a) {
        return fs::read_link(b).is_ok_and(|other| other == target);
    }
    let state = |path: &Path| Some((fs::metadata(path).ok()?.mode(), fs::read(path).ok()?));
    let sizes = [a, b].map(|path| fs::metadata(path).ok().map(|found| found.len()));
    sizes[0] == sizes[1] && state(a) == state(b)
}

fn hide(staging: &Path, hidden: &Path, target: &Path) -> io::Result<()> {
    replace(staging, hidden)?;
    symlink(hidden.file_name().unwrap_or_default(), staging)?;
    replace(staging, target)
}

fn replace(staging: &Path, target: &Path) -> io::Result<()> {
    fs::rename(staging, target).or_else(|_| {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        // A folder that the app made may be in the way.
        let _ = fs::remove_dir_all(target);
        fs::rename(staging, target)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file with this content is sent as a secret one.
    const SECRET: &[u8] = b"secret";

    async fn apply(
        source: &mut Source,
        files: &[(&str, &[u8])],
        remove: &[&str],
        whole: bool,
    ) -> Vec<String> {
        let chunks = files.iter().flat_map(|(path, content)| door::chunks(path, content, false));
        let chunks = chunks.map(|chunk| FileChunk { secret: chunk.data == SECRET, ..chunk });
        let removals = remove.iter().map(|path| Message::Remove((*path).into()));
        let mut wire = Vec::new();
        for message in
            chunks.map(Message::File).chain(removals).chain([Message::Commit(Commit::default())])
        {
            door::send(&mut wire, &ToShim::from(message)).await.unwrap();
        }
        let batch = source.receive(&mut wire.as_slice(), whole).await.unwrap();
        batch
            .changed
            .iter()
            .map(|path| path.strip_prefix(&source.root).unwrap().display().to_string())
            .collect()
    }

    #[tokio::test]
    async fn a_resync_touches_only_what_differs() {
        let root = tempfile::tempdir().unwrap();
        let mut source = Source::new(root.path());
        let big = vec![7; 3 * door::CHUNK_BYTES + 1];
        apply(&mut source, &[("big", &big), ("old/a", b"1"), ("b", b"2")], &[], true).await;
        assert_eq!(fs::read(root.path().join("big")).unwrap(), big);

        let changed = apply(&mut source, &[("big", &big), ("b", b"3")], &[], true).await;
        assert_eq!(changed, ["b", "old/a"]);
        assert!(!root.path().join("old").exists());
    }

    #[tokio::test]
    async fn a_module_is_hidden_just_while_it_is_secret_and_leaves_no_copy() {
        let root = tempfile::tempdir().unwrap();
        let mut source = Source::new(root.path());
        source.hides_secret_modules = true;
        let (module, hidden) =
            (root.path().join("a/b.ts"), root.path().join("a/.env.withheld.b.ts"));
        let secret = [("a/b.ts", SECRET), (".env", SECRET)];
        apply(&mut source, &secret, &[], true).await;
        assert_eq!(module.canonicalize().unwrap(), hidden.canonicalize().unwrap());
        assert!(!root.path().join(".env").is_symlink());

        assert!(apply(&mut source, &secret, &[], true).await.is_empty());
        assert_eq!(fs::read_dir(&source.staging).unwrap().count(), 0);

        apply(&mut source, &[("a/b.ts", b"open")], &[], false).await;
        assert!(!module.is_symlink() && !hidden.exists());
        apply(&mut source, &secret, &[], false).await;
        apply(&mut source, &[], &["a/b.ts"], false).await;
        assert!(!root.path().join("a").exists());
    }

    #[tokio::test]
    async fn a_file_can_become_a_folder_in_one_batch() {
        let root = tempfile::tempdir().unwrap();
        let mut source = Source::new(root.path());
        apply(&mut source, &[("a", b"file")], &[], true).await;
        apply(&mut source, &[("a/b", b"inner")], &["a"], false).await;
        assert_eq!(fs::read(root.path().join("a/b")).unwrap(), b"inner");
    }
}
