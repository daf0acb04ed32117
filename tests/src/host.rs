//! Where the checkout, the binaries and the tests' own tools are on this machine.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The checkout that the tests run from.
pub fn repository() -> PathBuf {
    let here = std::env::current_dir().unwrap();
    let root = here.ancestors().find(|folder| folder.join("deploy/engine.sh").is_file());
    root.expect("the tests must run from inside the checkout").to_owned()
}

/// One of Redstone's programs, from `REDSTONE_TEST_BIN` or else from `target/debug`.
pub fn binary(name: &str) -> PathBuf {
    let folder = std::env::var_os("REDSTONE_TEST_BIN").unwrap_or("target/debug".into());
    let path = repository().join(folder).join(name);
    assert!(path.is_file(), "{} is missing; run `cargo build` first", path.display());
    path
}

/// What outlasts one run of the tests: the engine's state, Node 24 and grpcurl. `deploy/test.sh`
/// names the same place.
pub fn state() -> PathBuf {
    let user = nix::unistd::geteuid().as_raw();
    let folder = PathBuf::from(format!("/var/tmp/redstone-test-{user}"));
    fs::create_dir_all(&folder).unwrap();
    assert_eq!(folder.symlink_metadata().unwrap().uid(), user, "{folder:?} is another user's");
    folder
}

/// A folder that goes when it is dropped.
pub fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("run-").tempdir_in(state()).unwrap()
}

/// A command with the tests' tools first on PATH, and without the developer's own Redstone settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let tools = state().join("tools/bin");
    assert!(tools.join("node").is_file(), "the tests' tools are missing; run `make test-tools`");
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"REDSTONE_") {
            command.env_remove(name);
        }
    }
    command
}

pub fn write_files(folder: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, state)| !state.starts_with('Z'))
}
