//! Finds and runs the host's programs that set-up consults.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// What a successful run printed. A failure's error is the start of what it complained of.
pub fn stdout_of(command: &mut Command) -> io::Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = complaint.lines().take(3).collect();
    Err(io::Error::other(format!("{} ({})", lines.join("; "), output.status)))
}

/// npm, with the user's and the global configuration but never a project's.
pub fn npm() -> Command {
    let mut npm = Command::new("npm");
    npm.current_dir("/").args(["--global", "--no-update-notifier", "--logs-max=0"]);
    npm
}
