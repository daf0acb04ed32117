//! Lets sandboxd reach the engine's socket, which may lie in a folder that its uid cannot enter.
//!
//! sandboxd inherits a handle on the socket file, and that file's group. A restarted engine makes a
//! new file, and the supervisor then replaces sandboxd, whose calls to the old one had broken anyway.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

pub struct EngineSocket {
    path: PathBuf,
    /// While there is no socket, this is `/dev/null`, which refuses every connection.
    pub handle: File,
    seen: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity {
    device: u64,
    inode: u64,
    gid: u32,
}

fn identity(file: io::Result<Metadata>) -> Option<Identity> {
    let socket = file.ok().filter(|file| file.file_type().is_socket())?;
    Some(Identity { device: socket.dev(), inode: socket.ino(), gid: socket.gid() })
}

impl EngineSocket {
    pub fn open(path: &str) -> io::Result<Self> {
        let open = |path| OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(path);
        let socket = open(path).ok().filter(|handle| identity(handle.metadata()).is_some());
        let handle = socket.map_or_else(|| open("/dev/null"), Ok)?;
        Ok(Self { path: path.into(), seen: identity(handle.metadata()), handle })
    }

    pub fn gid(&self) -> Option<u32> {
        self.seen.map(|socket| socket.gid)
    }

    /// Whether there is a socket now, and not the one that was opened.
    pub fn is_stale(&self) -> bool {
        identity(fs::metadata(&self.path)).is_some_and(|now| Some(now) != self.seen)
    }
}

/// What the socket's mode means for daemons that have their own uids.
pub fn warning(path: &str) -> Option<String> {
    match fs::metadata(path).ok()?.mode() & 0o022 {
        0o020 => None,
        0 => Some(format!("sandboxd may not use the engine's socket; run `chmod g+rw {path}`")),
        _ => Some(format!("every user may control the engine; run `chmod o= {path}`")),
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_handle_reaches_the_engine_until_a_new_one_takes_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("engine.sock");
        let open = || EngineSocket::open(path.to_str().unwrap()).unwrap();
        let reaches = |socket: &EngineSocket| {
            UnixStream::connect(format!("/proc/self/fd/{}", socket.handle.as_raw_fd())).is_ok()
        };
        let before = open();
        assert!(!before.is_stale() && !reaches(&before));

        let engine = UnixListener::bind(&path).unwrap();
        let first = open();
        assert!(before.is_stale() && !first.is_stale() && reaches(&first));

        drop(engine);
        fs::remove_file(&path).unwrap();
        assert!(!first.is_stale());
        let _engine = UnixListener::bind(&path).unwrap();
        assert!(first.is_stale() && reaches(&open()));
    }
}
