//! A process that thaws a filesystem if the supervisor dies while that is frozen.
//!
//! The kernel would keep it frozen for good, with its writers stuck beyond the reach of SIGKILL.

use std::fs::File;
use std::io;
use std::process::{ExitCode, Stdio};

use redstone_common::disk_calls;
use tokio::process::{Child, Command};

pub const ARGUMENT: &str = "--thaw-at-end-of-input";

/// Dropping the guard kills it.
pub fn spawn(filesystem: &File) -> io::Result<Child> {
    // This very program, even if an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg(ARGUMENT).env_clear().process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(filesystem.try_clone()?).spawn()
}

pub fn main() -> ExitCode {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _ = disk_calls::set_frozen(io::stdout(), false);
    ExitCode::SUCCESS
}
