//! Works on the engine's images through `sandboxd image`, as no other program speaks to the engine.

use std::io::{BufRead, BufReader, BufWriter};
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use redstone_common::{Code, Error, Result};

use super::rootfs::Rootfs;
use crate::output::{Exit, Output};

pub struct Engine<'a> {
    pub socket: &'a str,
    pub out: &'a Output,
    /// Shows a line of the engine's progress.
    pub report: fn(&Output, &str),
}

impl Engine<'_> {
    /// The pin of the image that a pin or a tag names, if the engine has it.
    pub fn find(&self, image: &str) -> Result<Option<String>> {
        match self.call("check", &[image], None) {
            Err(error) if error.code == Code::InvalidConfig => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn pull(&self, reference: &str) -> Result<String> {
        self.call("pull", &[reference], None)
    }

    pub fn import(&self, tag: &str, root: &Rootfs) -> Result<String> {
        self.call("import", &[tag], Some(root))
    }

    /// Runs a shell script in `base`, and makes an image of the files as it leaves them.
    pub fn prepare(&self, base: &str, script: &str, tag: &str) -> Result<String> {
        self.call("prepare", &[base, script, tag], None)
    }

    /// What a command prints in the image.
    pub fn output_of(&self, image: &str, command: &[&str]) -> Result<String> {
        self.call("run", &[&[image], command].concat(), None)
    }

    pub fn remove(&self, image: &str) -> Result<()> {
        self.call("remove", &[image], None).map(drop)
    }

    fn call(&self, action: &str, arguments: &[&str], input: Option<&Rootfs>) -> Result<String> {
        let program = redstone_supervisor::program("sandboxd")?;
        let failed = |cause| Error::io(&format!("run {}", program.display()), cause);
        let mut command = Command::new(&program);
        command.args(["image", action, self.socket]).args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(failed)?;
        let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
        let mut last_words = String::new();
        let sent = std::thread::scope(|scope| {
            scope.spawn(|| {
                let lines = stderr.into_iter().flat_map(|pipe| BufReader::new(pipe).lines());
                for line in lines.map_while(std::io::Result::ok) {
                    // Any other line is an error, which the caller may well expect.
                    if line.starts_with("Downloaded ") {
                        (self.report)(self.out, &line);
                    }
                    last_words = line;
                }
            });
            let buffered = stdin.map(|pipe| BufWriter::with_capacity(1 << 16, pipe));
            let sent =
                input.zip(buffered).map(|(root, mut pipe)| (root.write_tar(&mut pipe), pipe));
            match sent {
                // Closing the pipe instead would have the engine import half an image.
                Some((Err(cause), _pipe)) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                    child.kill().and(Err(cause))
                }
                _ => Ok(()),
            }
        });
        let output = child.wait_with_output().map_err(failed)?;
        sent.map_err(|cause| Error::io("pack the image", cause))?;
        let code = match output.status.code() {
            Some(0) => return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            Some(status) if status == Exit::Failed as i32 => Code::InvalidConfig,
            Some(status) if status == Exit::Unavailable as i32 => {
                last_words = self.silence();
                Code::Unavailable
            }
            _ => Code::Internal,
        };
        Err(Error::new(code, last_words))
    }

    fn silence(&self) -> String {
        let socket = self.socket;
        if access(socket, AccessFlags::W_OK) == Err(Errno::EACCES) {
            format!(
                "this user may not use the Docker engine at {socket}; join its group, or use sudo"
            )
        } else {
            format!("no Docker engine answers at {socket}; start one, or set DOCKER_HOST")
        }
    }
}
