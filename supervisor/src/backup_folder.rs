//! Opens the folder of scheduled backups for redstoned, which can reach no path outside the home.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink,
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::OFlag;
use redstone_common::config::Backup;
use redstone_common::launch::{Account, Accounts, BACKUPS_LINK, BackupFolder};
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
    let path = make_path(&home, dir)?.join(own);
    let folder = take(&path, accounts.of(Daemon::Redstoned))?;
    // Through a plain handle, `..` would lead out of redstoned's root folder.
    let handle = match accounts.are_separate() && !path.starts_with(&home) {
        true => disk_calls::mount_alone(&folder)?,
        false => folder.into(),
    };
    symlink(&path, BACKUPS_LINK)?;
    Ok(BackupFolder { path: path.to_string_lossy().into(), handle })
}

/// Gives its real path. Each step is judged by where it leads, since a daemon could put a link at
/// any that lies in a folder of its own, and root would follow that.
fn make_path(home: &Path, dir: &Path) -> io::Result<PathBuf> {
    home.join(dir).components().try_fold(PathBuf::new(), |above, step| {
        make_folder(&above.join(step))?;
        let path = above.join(step).canonicalize()?;
        match TAKEN.iter().any(|taken| path.starts_with(home.join(taken))) {
            true => Err(io::Error::other("it is inside one of the home's own folders")),
            false => Ok(path),
        }
    })
}

/// Makes the folder `owner`'s. Whoever made it first, on a disk that others write, loses their way in.
fn take(path: &Path, owner: Account) -> io::Result<File> {
    make_folder(path)?;
    let only_a_folder = (OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW).bits();
    let folder = File::options().read(true).custom_flags(only_a_folder).open(path)?;
    if folder.metadata()?.uid() != owner.uid {
        fchown(&folder, Some(owner.uid), Some(owner.gid))?;
        folder.set_permissions(Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_leads_the_backups_through_a_daemons_folder() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let (home, elsewhere) = (root.join("home"), root.join("elsewhere"));
        [&home.join(home::DATA), &elsewhere].into_iter().for_each(|it| make_folder(it).unwrap());
        symlink(&home, root.join("alias")).unwrap();
        symlink(&elsewhere, home.join(home::DATA).join("out")).unwrap();
        for dir in ["data/new", "other/../data/new", "../alias/data/new", "../alias/data/out/new"] {
            let refusal = make_path(&home, Path::new(dir)).unwrap_err();
            assert!(refusal.to_string().contains("own folders"), "{dir}");
        }
        assert!(!home.join("data/new").exists() && !elsewhere.join("new").exists());
        assert_eq!(make_path(&home, &root.join("alias/a/b")).unwrap(), home.join("a/b"));
    }

    #[test]
    fn a_folder_that_another_made_is_closed_to_them_and_a_link_is_refused() {
        let (root, me) = (tempfile::tempdir().unwrap(), crate::accounts::current());
        let (path, link) = (root.path().join("own"), root.path().join("link"));
        // Only root can take a folder from another user.
        let (owner, mode) =
            if me.uid == 0 { (Account { uid: 60901, gid: 60901 }, 0o777) } else { (me, 0o700) };
        fs::create_dir(&path).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        symlink(&path, &link).unwrap();
        assert!(take(&link, owner).is_err());
        let taken = take(&path, owner).unwrap().metadata().unwrap();
        assert_eq!((taken.uid(), taken.mode() & 0o777), (owner.uid, 0o700));
    }
}
