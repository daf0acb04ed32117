//! The system calls with which the supervisor handles loop devices and mounts.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::{null, null_mut};

use libc::{c_char, c_long, c_void};
use nix::errno::Errno;

/// Of a loop device, and of the filesystem on it.
pub const BLOCK_BYTES: u32 = 4096;

/// `struct loop_info64`.
#[repr(C)]
#[derive(Default)]
struct LoopInfo {
    device: u64,
    inode: u64,
    _placement: [u64; 3],
    _number_and_encryption: [u32; 3],
    flags: u32,
    _names_and_key: [u64; 22],
}

/// `struct loop_config`.
#[repr(C)]
#[derive(Default)]
struct LoopConfig {
    file: u32,
    block_size: u32,
    info: LoopInfo,
    _reserved: [u64; 8],
}

const _: () = assert!(size_of::<LoopInfo>() == 232 && size_of::<LoopConfig>() == 304);

/// # Safety
/// `argument` must be what `request` takes.
unsafe fn ioctl(file: impl AsFd, request: u32, argument: *mut c_void) -> io::Result<i32> {
    // SAFETY: the caller's.
    Ok(Errno::result(unsafe { libc::ioctl(file.as_fd().as_raw_fd(), request as _, argument) })?)
}

/// The number of a loop device that was free just now, given `/dev/loop-control`.
pub fn free_loop_number(control: &File) -> io::Result<i32> {
    const LOOP_CTL_GET_FREE: u32 = 0x4c82;
    // SAFETY: it takes no argument.
    unsafe { ioctl(control, LOOP_CTL_GET_FREE, null_mut()) }
}

/// Attaches `image` with direct I/O, until the device's last user has gone.
pub fn configure_loop(device: &File, image: &File) -> io::Result<()> {
    const LOOP_CONFIGURE: u32 = 0x4c0a;
    const AUTOCLEAR: u32 = 4;
    const DIRECT_IO: u32 = 16;
    let mut config = LoopConfig {
        file: image.as_raw_fd() as u32,
        block_size: BLOCK_BYTES,
        info: LoopInfo { flags: AUTOCLEAR | DIRECT_IO, ..LoopInfo::default() },
        ..LoopConfig::default()
    };
    // SAFETY: it reads a `loop_config`.
    unsafe { ioctl(device, LOOP_CONFIGURE, (&raw mut config).cast()) }.map(drop)
}

/// The device and inode numbers of the file behind a loop device.
pub fn loop_backing(device: &File) -> io::Result<(u64, u64)> {
    const LOOP_GET_STATUS64: u32 = 0x4c05;
    let mut info = LoopInfo::default();
    // SAFETY: it writes a `loop_info64`.
    unsafe { ioctl(device, LOOP_GET_STATUS64, (&raw mut info).cast()) }?;
    Ok((info.device, info.inode))
}

/// Mounts the ext4 filesystem on `device` in no namespace. It lasts as long as the handle, and as
/// anything opened through that.
pub fn mount_nowhere(device: &CStr) -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: u32 = 1;
    const SET_FLAG: u32 = 0;
    const SET_STRING: u32 = 1;
    const CREATE: u32 = 6;
    const NOSUID_NODEV_NOEXEC: u32 = 2 | 4 | 8;
    // SAFETY: a call that succeeds returns a new descriptor, which nothing else owns.
    let own = |result: c_long| {
        Errno::result(result).map(|number| unsafe { OwnedFd::from_raw_fd(number as RawFd) })
    };
    // SAFETY: here and below, each pointer is null or a C string that outlives the call.
    let context = own(unsafe { libc::syscall(libc::SYS_fsopen, c"ext4".as_ptr(), CLOSE_ON_EXEC) })?;
    let number = context.as_raw_fd();
    let configure = |command: u32, key: *const c_char, value: *const c_char| {
        // SAFETY: as above.
        Errno::result(unsafe { libc::syscall(libc::SYS_fsconfig, number, command, key, value, 0) })
    };
    configure(SET_STRING, c"source".as_ptr(), device.as_ptr())?;
    // A commit then takes one flush and not two, and each flush is an fsync on the host. The
    // journal's checksums make that safe. The engine's later mount shares these options.
    configure(SET_STRING, c"data".as_ptr(), c"writeback".as_ptr())?;
    configure(SET_FLAG, c"journal_async_commit".as_ptr(), null())?;
    configure(CREATE, null(), null())?;
    // SAFETY: every argument is an integer.
    Ok(own(unsafe {
        libc::syscall(libc::SYS_fsmount, number, CLOSE_ON_EXEC, NOSUID_NODEV_NOEXEC)
    })?)
}

/// Flushes the filesystem of `folder` and holds up its writers, or lets them go on.
pub fn set_frozen(folder: impl AsFd, frozen: bool) -> io::Result<()> {
    const FIFREEZE: u32 = 0xc004_5877;
    const FITHAW: u32 = 0xc004_5878;
    // SAFETY: neither uses its argument.
    unsafe { ioctl(folder, if frozen { FIFREEZE } else { FITHAW }, null_mut()) }.map(drop)
}

/// Discards the free blocks of the filesystem of `folder`.
pub fn trim(folder: &File) -> io::Result<()> {
    const FITRIM: u32 = 0xc018_5879;
    let mut start_length_least = [0, u64::MAX, 0];
    // SAFETY: it reads and writes an `fstrim_range`, which is three such numbers.
    unsafe { ioctl(folder, FITRIM, start_length_least.as_mut_ptr().cast()) }.map(drop)
}

/// Mounts `folder` once more, in no namespace. There it has no parent, so nothing but what lies
/// beneath it can be reached through the handle.
pub fn mount_alone(folder: &File) -> io::Result<OwnedFd> {
    const CLONE: i32 = 1;
    let flags = CLONE | libc::O_CLOEXEC | libc::AT_EMPTY_PATH;
    // SAFETY: the one pointer is a C string that outlives the call.
    let result =
        unsafe { libc::syscall(libc::SYS_open_tree, folder.as_raw_fd(), c"".as_ptr(), flags) };
    // SAFETY: a call that succeeds returns a new descriptor, which nothing else owns.
    Ok(Errno::result(result).map(|number| unsafe { OwnedFd::from_raw_fd(number as RawFd) })?)
}
