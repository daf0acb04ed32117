//! One service for each home. Every daemon inherits the lock, so it is free only once all are gone.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::{OpenOptionsExt, fchown};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use redstone_common::launch::Account;
use redstone_common::{Code, Error, Home, Result, home};

const POLL: Duration = Duration::from_millis(25);
/// Daemons exit within seconds of their supervisor's death.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(30);

pub async fn acquire(home: &Home, operator: Account) -> Result<File> {
    let failed = |cause| Error::io(&format!("lock {}", home.path().display()), cause);
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let lock = options.open(home::LOCK).map_err(failed)?;
    fchown(&lock, Some(operator.uid), None).map_err(failed)?;

    let deadline = Instant::now() + ORPHAN_PATIENCE;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            Err(TryLockError::WouldBlock) => {}
        }
        if UnixStream::connect(home::CONTROL_SOCKET).is_ok() || Instant::now() > deadline {
            let (home, advice) = (home.path().display(), "stop it with `redstone down`");
            let message = format!("Redstone is already running in {home}; {advice}");
            return Err(Error::new(Code::AlreadyExists, message));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Waits until no process of the service in `home` is left.
pub async fn wait_until_free(home: &Home) {
    let Ok(lock) = File::open(home.path().join(home::LOCK)) else { return };
    while matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        tokio::time::sleep(POLL).await;
    }
}
