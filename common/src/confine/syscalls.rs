//! seccomp: the system calls that a daemon may make. None starts a process or a program.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

#[rustfmt::skip]
const ALWAYS: &[c_long] = &[
    // Memory, threads and time
    SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_membarrier,
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_exit, SYS_exit_group, SYS_restart_syscall,
    // Itself
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrandom,
    SYS_getrusage, SYS_uname, SYS_sysinfo, SYS_getcwd,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    // Descriptors
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_dup, SYS_dup3, SYS_fcntl, SYS_pipe2, SYS_eventfd2, SYS_splice, SYS_copy_file_range,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll,
    // Files, as far as Landlock and the uid allow
    SYS_openat, SYS_openat2, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs,
    SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_mkdirat, SYS_unlinkat,
    SYS_renameat2, SYS_linkat, SYS_fchmod, SYS_fchmodat, SYS_utimensat, SYS_ftruncate,
    SYS_fallocate, SYS_flock, SYS_fsync, SYS_fdatasync, SYS_syncfs, SYS_fadvise64,
    // Sockets that it has
    SYS_bind, SYS_listen, SYS_accept4, SYS_connect, SYS_shutdown, SYS_recvfrom, SYS_recvmsg,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
];

/// Older spellings of the above, which this architecture's C library still uses.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink,
    SYS_rename, SYS_renameat, SYS_link, SYS_chmod, SYS_poll, SYS_epoll_wait, SYS_time, SYS_sendfile,
];
#[cfg(target_arch = "aarch64")]
const OLDER: &[c_long] = &[38 /* renameat */];

pub fn enforce(dials_out: bool) -> Result<(), seccompiler::Error> {
    let when = |argument, test: SeccompCmpOp, value: u64| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value,
        )?])
    };
    let one_of = |argument, values: &[u64]| {
        values.iter().map(|value| when(argument, Eq, *value)).collect::<Result<Vec<_>, _>>()
    };
    // TCP Fast Open connects as it sends, where Landlock may not look.
    let plain_send = |argument| when(argument, MaskedEq(MSG_FASTOPEN as u64), 0);
    let (unix, thread) = (AF_UNIX as u64, CLONE_THREAD as u64);
    let families: &[u64] =
        if dials_out { &[unix, AF_INET as u64, AF_INET6 as u64] } else { &[unix] };

    let mut allowed: BTreeMap<_, _> =
        ALWAYS.iter().chain(OLDER).map(|call| (*call, vec![])).collect();
    allowed.extend([
        (SYS_socket, one_of(0, families)?),
        (SYS_socketpair, one_of(0, &[unix])?),
        (SYS_sendto, vec![plain_send(3)?]),
        (SYS_sendmsg, vec![plain_send(2)?]),
        (SYS_sendmmsg, vec![plain_send(3)?]),
        (SYS_clone, vec![when(0, MaskedEq(thread), thread)?]),
        (SYS_tgkill, one_of(0, &[std::process::id().into()])?),
        (SYS_prlimit64, one_of(0, &[0])?),
        (SYS_prctl, one_of(0, &[PR_SET_NAME as u64, PR_GET_NAME as u64])?),
        // Standard error may be the operator's terminal, so nothing that types into one.
        (SYS_ioctl, one_of(1, &[FIONBIO, FIONREAD, FIOCLEX, TCGETS])?),
    ]);
    // "No such call" makes the C library fall back: from clone3, whose flags no filter can see, to clone.
    let refuse = SeccompAction::Errno(ENOSYS as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(allowed, refuse, SeccompAction::Allow, architecture)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
