//! What each daemon may do. Anything that is not here, it may not.

use std::path::{Path, PathBuf};

use self::Use::{
    BindSockets, Connect, Everything, ManageFolders, Read, ReadAndRun, ReadWrite, TemporaryFiles,
};
use crate::Daemon::{self, Brokerd, Egressd, Previewd, Redstoned, Sandboxd};
use crate::doors::Door;
use crate::home;
use crate::launch::{BACKUPS_LINK, EngineAccess};

/// What may be done at a path and beneath it.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    Read,
    /// Regular files and folders, but no links, devices or sockets.
    ReadWrite,
    /// Make, write, read and remove regular files, but move none.
    TemporaryFiles,
    BindSockets,
    /// Make and remove folders, and remove what is in them.
    ManageFolders,
    Connect,
    ReadAndRun,
    Everything,
}

#[derive(Debug, Default)]
pub struct Profile {
    pub paths: Vec<(Use, PathBuf)>,
    /// Sees nothing but the home, if started as root.
    pub chroot: bool,
    /// May open IP sockets. The others only accept on what they inherited.
    pub dials_out: bool,
    pub runs_programs: bool,
    pub extra_group: Option<u32>,
    pub umask: u32,
}

pub fn profile(daemon: Daemon, engine: Option<&EngineAccess>) -> Profile {
    let base = Profile { umask: 0o077, ..Profile::default() };
    match (daemon, engine) {
        (Redstoned, _) => Profile {
            paths: vec![
                (ReadWrite, home::DATA.into()),
                (ReadWrite, BACKUPS_LINK.into()),
                (BindSockets, Door::Files.root()),
                (Connect, Sandboxd.socket()),
                (Connect, Egressd.socket()),
                (Connect, Previewd.socket()),
                (Connect, Brokerd.socket()),
                (Connect, home::MODELS_SOCKET.into()),
                (Connect, home::IMAGES_SOCKET.into()),
                (Connect, home::ACME_SOCKET.into()),
                (Connect, home::SIGN_ON_SOCKET.into()),
            ],
            chroot: true,
            ..base
        },
        (Previewd, _) => Profile {
            paths: vec![
                (BindSockets, Door::Preview.root()),
                (TemporaryFiles, home::SITES.into()),
                (Connect, Redstoned.socket()),
            ],
            chroot: true,
            ..base
        },
        (Brokerd, _) => Profile {
            paths: vec![
                (BindSockets, Door::Broker.root()),
                (Connect, home::CONNECTIONS_SOCKET.into()),
                (Connect, home::DOWNLOADS_SOCKET.into()),
            ],
            chroot: true,
            ..base
        },
        (Egressd, _) => Profile {
            paths: [(BindSockets, Door::Egress.root())].into_iter().chain(resolver()).collect(),
            dials_out: true,
            ..base
        },
        (Sandboxd, Some(EngineAccess::Socket { path, gid })) => Profile {
            paths: vec![
                (Connect, path.clone()),
                (ManageFolders, home::DOORS.into()),
                // Each sandbox's /etc/passwd.
                (ReadWrite, Door::Files.root()),
                (Read, home::SUPPORT_FILES.into()),
                (Read, home::TOOLS.into()),
                (ReadWrite, home::VOLUMES.into()),
                (Read, home::DISKS.into()),
                (Connect, home::DISKS_SOCKET.into()),
            ],
            extra_group: *gid,
            umask: 0o002,
            ..base
        },
        // Unisolated, for development: project code runs with these rights.
        (Sandboxd, Some(EngineAccess::Local)) => Profile {
            paths: vec![
                (ReadAndRun, "/".into()),
                (ReadWrite, "/dev/null".into()),
                (Everything, home::LOCAL.into()),
                (ManageFolders, home::DOORS.into()),
                (Connect, home::DOORS.into()),
            ],
            dials_out: true,
            runs_programs: true,
            umask: 0o002,
            ..base
        },
        (Sandboxd, None) => base,
    }
}

/// What `getaddrinfo` reads, loads and asks. These are folders because a rule sticks to an inode,
/// and `resolv.conf` is replaced whenever the network changes.
fn resolver() -> impl Iterator<Item = (Use, PathBuf)> {
    let read = ["/etc", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/run/systemd/resolve"];
    let connect = ["/run/systemd/resolve", "/run/nscd"];
    let target = Path::new("/etc/resolv.conf").canonicalize().ok();
    let target_folder = target.and_then(|file| Some((Read, file.parent()?.to_owned())));
    let read = read.map(|path| (Read, path.into()));
    read.into_iter().chain(connect.map(|path| (Connect, path.into()))).chain(target_folder)
}
