//! The only `unsafe` in Redstone: system calls for which `nix` has no safe wrapper.
#![allow(unsafe_code)]

pub mod disk_calls;

use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

/// Takes ownership of an inherited descriptor.
pub fn adopt(number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: F_GETFD touches no memory, and fails on a number that is not open.
    let flags = Errno::result(unsafe { libc::fcntl(number, libc::F_GETFD) })?;
    if number <= libc::STDERR_FILENO || flags & libc::FD_CLOEXEC != 0 {
        return Err(Errno::EBADF);
    }
    // SAFETY: it is open, and nothing owns it: all that Rust opens or that was adopted before is
    // close-on-exec, and this one is not.
    let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
    fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(descriptor)
}

/// Empties the bounding set, as far as this process may: that takes CAP_SETPCAP.
pub fn drop_bounding_capabilities() {
    for capability in 0..64 as libc::c_ulong {
        // SAFETY: every argument is an integer.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
    }
}

/// Empties the effective, permitted and inheritable sets, and with them the ambient one.
pub fn clear_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    let sets = [0u32; 6];
    // SAFETY: the arrays have the layout of a version 3 header and its two data records.
    let result = unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) };
    Errno::result(result).map(drop)
}
