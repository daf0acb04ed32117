//! Opens the folder of scheduled backups for redstoned, which can reach no path outside the home.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown, symlink};
use std::path::Path;
use std::time::Duration;

use nix::fcntl::OFlag;
use redstone_common::config::Backup;
use redstone_common::launch::{Accounts, BACKUPS_LINK, BackupFolder};
use redstone_common::{Daemon, Error, Result, blocking, disk_calls, home};

use crate::layout::{self, if_present};

/// A network disk that hangs must not hold up the service.
const PATIENCE: Duration = Duration::from_secs(10);
/// Daemons write in these, or the supervisor empties them.
const TAKEN: [&str; 5] = [home::DATA, home::VOLUMES, home::DOORS, home::RUN, home::TOOLS];

/// Nothing, if backups are off. A failure is for redstoned to report: the service runs without them.
pub async fn open(
    settings: &Backup,
    accounts: Accounts,
) -> Option<Result<BackupFolder<OwnedFd>, String>> {
    let unlinked = if_present(fs::remove_file(BACKUPS_LINK));
    if settings.dir.is_empty() || settings.every.seconds == 0 {
        return None;
    }
    let dir = settings.dir.clone();
    let opening = blocking(move || {
        // A folder for each home, so that redstoned reaches no other file, and a new home's
        // backups never push out those of the one that it replaces.
        let own = format!("redstone-{}", layout::instance()?);
        unlinked.and_then(|()| prepare(Path::new(&dir), &own, &accounts)).map_err(refusal)
    });
    let opened = tokio::time::timeout(PATIENCE, opening).await;
    let opened = opened.unwrap_or_else(|late| Err(refusal(late.into())));
    Some(opened.map_err(|error| error.message))
}

fn prepare(dir: &Path, own: &str, accounts: &Accounts) -> io::Result<BackupFolder<OwnedFd>> {
    let home = std::env::current_dir()?;
    let dir = home.join(dir);
    if TAKEN.iter().any(|taken| dir.starts_with(home.join(taken))) {
        return Err(io::Error::other("it is inside one of the home's own folders"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(dir.join(own))?;
    let path = dir.canonicalize()?.join(own);
    let only_a_folder = (OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW).bits();
    let folder = File::options().read(true).custom_flags(only_a_folder).open(&path)?;
    let owner = accounts.of(Daemon::Redstoned);
    if folder.metadata()?.uid() != owner.uid {
        fchown(&folder, Some(owner.uid), Some(owner.gid))?;
    }
    // Through a plain handle, `..` would lead out of redstoned's root folder.
    let handle = match accounts.are_separate() && !path.starts_with(&home) {
        true => disk_calls::mount_alone(&folder)?,
        false => folder.into(),
    };
    symlink(&path, BACKUPS_LINK)?;
    Ok(BackupFolder { path: path.to_string_lossy().into(), handle })
}

fn refusal(cause: io::Error) -> Error {
    let advice = match cause.kind() {
        ErrorKind::ReadOnlyFilesystem => {
            "under systemd, add it to ReadWritePaths with `systemctl edit redstone`, and restart"
        }
        _ => "mend that and run `redstone restart redstoned`, or name another folder",
    };
    Error::invalid(format!("cannot use the folder in backup.dir: {cause}; {advice}"))
}
