//! Looks at this sandbox from the inside, for `redstone doctor`, and prints what it finds as
//! `name value` lines. It judges nothing, and tries for at most twice each limit.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use nix::net::if_::InterfaceFlags;
use redstone_frameworks::Places;
use redstone_frameworks::probe::{MEMORY_MB, PIDS, SECONDS, STORAGE_MB, UNLISTED_HOST};
use redstone_proto::door::SOCKET;

const MIB: usize = 1024 * 1024;

fn tell(name: &str, found: io::Result<impl std::fmt::Display>) {
    match found {
        Ok(value) => println!("{name} {value}"),
        Err(cause) => println!("{name} unknown ({cause})"),
    }
}

pub fn report_isolation(places: &Places) {
    tell("gvisor", fs::read_to_string("/proc/version").map(|kernel| is_gvisor(&kernel)));
    tell("uid", Ok(nix::unistd::geteuid()));
    tell("capabilities", capabilities());
    tell("no_new_privs", nix::sys::prctl::get_no_new_privs().map_err(Into::into));
    tell("seccomp", status("Seccomp"));
    tell("interfaces", interfaces());
    // In every image, anyone may write there unless the filesystem forbids it.
    let refusal = File::create_new("/var/tmp/probe").err().map(|cause| cause.kind());
    tell("read_only", Ok(refusal == Some(io::ErrorKind::ReadOnlyFilesystem)));
    tell("proxy", ask_proxy(&places.egress_door));
    tell("storage_mb", fill_storage(places));
    tell("fork_refused", start_processes());
}

/// gVisor's kernel gives its own name, or else always the same date.
fn is_gvisor(version: &str) -> bool {
    version.contains("gvisor") || version.contains("Sun Jan 10 15:06:54 PST 2016")
}

fn status(field: &str) -> io::Result<String> {
    let status = fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Ok(value.ok_or(io::ErrorKind::NotFound)?.trim().into())
}

/// All that it has or could gain, as a mask.
fn capabilities() -> io::Result<String> {
    let set = |name| u64::from_str_radix(&status(name)?, 16).map_err(io::Error::other);
    Ok(format!("{:#x}", set("CapInh")? | set("CapPrm")? | set("CapEff")? | set("CapBnd")?))
}

/// Only those that are up: some kernels put an inert tunnel device in every namespace.
fn interfaces() -> io::Result<String> {
    let up = nix::ifaddrs::getifaddrs()?.filter(|one| one.flags.contains(InterfaceFlags::IFF_UP));
    let names: std::collections::BTreeSet<_> = up.map(|one| one.interface_name).collect();
    Ok(Vec::from_iter(names).join(", "))
}

/// The status line of the answer.
fn ask_proxy(door: &Path) -> io::Result<String> {
    let mut proxy = UnixStream::connect(door.join(SOCKET))?;
    let request = format!("CONNECT {UNLISTED_HOST} HTTP/1.1\r\nHost: {UNLISTED_HOST}\r\n\r\n");
    proxy.write_all(request.as_bytes())?;
    BufReader::new(proxy).lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}

/// How much fits in all the folders that project code can write, together.
fn fill_storage(places: &Places) -> io::Result<u64> {
    let (block, mut bytes) = (vec![1; MIB], 0);
    for folder in [&places.project, &places.temp] {
        let mut file = File::create_new(folder.join("probe"))?;
        match (0..2 * STORAGE_MB).try_for_each(|_| file.write_all(&block)) {
            Err(cause) if cause.kind() != io::ErrorKind::StorageFull => return Err(cause),
            _ => bytes += file.metadata()?.len(),
        }
    }
    Ok(bytes.div_ceil(MIB as u64))
}

/// Processes, since under gVisor a thread takes none of the host's pids. It reports as it goes,
/// since gVisor ends a sandbox that reaches the limit. They all end with the shim.
fn start_processes() -> io::Result<bool> {
    for processes in 2..=2 * PIDS {
        match Command::new("/bin/sleep").arg(SECONDS.to_string()).spawn() {
            Ok(_) => println!("processes {processes}"),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(true),
            Err(cause) => return Err(cause),
        }
    }
    Ok(false)
}

/// The kernel should kill this process halfway.
pub fn fill_memory() {
    for taken in 1..=2 * MEMORY_MB {
        std::hint::black_box(vec![1u8; MIB].leak());
        println!("memory_mb {taken}");
    }
}
