//! Self-confinement: a daemon gives up all that its row of the table does not grant.

mod files;
mod syscalls;
mod table;
#[cfg(test)]
mod tests;

use nix::sys::prctl;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, Gid, Uid};
use redstone_proto::health::Confinement;

use crate::launch::{Account, Accounts, EngineAccess};
use crate::{Daemon, Error, Result, sys};

/// Confines this process for good. It must have one thread, and work in the home.
pub fn confine(
    daemon: Daemon,
    accounts: &Accounts,
    engine: Option<&EngineAccess>,
) -> Result<Confinement> {
    let profile = table::profile(daemon, engine);
    let own_uid = accounts.are_separate();
    let chroot = own_uid && profile.chroot;
    // Paths are opened while they can still be reached.
    let rules =
        files::rules(&profile).map_err(|cause| Error::internal("set up Landlock", cause))?;

    let drop_privilege = || {
        umask(Mode::from_bits_truncate(profile.umask));
        if chroot {
            unistd::chroot(".")?;
        }
        sys::drop_bounding_capabilities();
        if own_uid {
            switch_to(accounts.of(daemon), profile.extra_group)?;
        }
        sys::clear_capabilities()?;
        // No core file, and no debugger of the same uid, gets at a key.
        prctl::set_dumpable(false)?;
        prctl::set_no_new_privs()
    };
    drop_privilege().map_err(|cause| Error::internal("drop privilege", cause))?;

    let landlock_abi =
        files::enforce(rules).map_err(|cause| Error::internal("apply Landlock", cause))?;
    let seccomp = !profile.runs_programs;
    if seccomp {
        syscalls::enforce(profile.dials_out)
            .map_err(|cause| Error::internal("apply seccomp", cause))?;
    }
    Ok(Confinement { own_uid, chroot, landlock_abi, seccomp })
}

fn switch_to(account: Account, extra_group: Option<u32>) -> nix::Result<()> {
    let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
    unistd::setgroups(extra_group.map(Gid::from_raw).as_slice())?;
    unistd::setresgid(gid, gid, gid)?;
    unistd::setresuid(uid, uid, uid)
}
