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
}

impl Engine<'_> {
    /// The pin of the image that a pin or a tag names, if the engine has it.
    pub fn find(&self, image: &str) -> Result<Option<String>> {
        match self.run("check", image, None) {
            Err(error) if error.code == Code::InvalidConfig => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn pull(&self, reference: &str) -> Result<String> {
        self.run("pull", reference, None)
    }

    pub fn import(&self, tag: &str, root: &Rootfs) -> Result<String> {
        self.run("import", tag, Some(root))
    }

    /// The registry that the image's own npm would use.
    pub fn default_registry(&self, pin: &str) -> Result<String> {
        self.run("registry", pin, None)
    }

    fn run(&self, action: &str, image: &str, input: Option<&Rootfs>) -> Result<String> {
        let program = redstone_supervisor::program("sandboxd")?;
        let failed = |cause| Error::io(&format!("run {}", program.display()), cause);
        let mut command = Command::new(&program);
        command.args(["image", action, self.socket, image]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(failed)?;
        let (stdin, stderr) = (child.stdin.take(), child.stderr.take());
        let mut last_words = String::new();
        let sent = std::thread::scope(|scope| {
            scope.spawn(|| {
                let lines = stderr.into_iter().flat_map(|pipe| BufReader::new(pipe).lines());
                for line in lines.map_while(std::io::Result::ok) {
                    self.out.tick(&line);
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
