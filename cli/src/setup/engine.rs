//! Works on the engine's images through `sandboxd image`, as no other program speaks to the engine.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{ChildStdin, Command, Stdio};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use redstone_common::{Code, Error, Result};

use super::docker_config::DockerConfig;
use super::reference;
use super::rootfs::Rootfs;
use crate::output::{Exit, Output};

/// sandboxd's exit status if a pull found no registry, or no such image in it.
const NO_SOURCE: i32 = 4;
/// One of so many lines of progress goes to a log too.
const LOGGED: usize = 5;

type Pipe = BufWriter<ChildStdin>;
type Input<'a> = &'a dyn Fn(&mut Pipe) -> io::Result<()>;

pub struct Engine<'a> {
    pub socket: &'a str,
    /// How long a pull may make no progress.
    pub pull_s: u32,
    pub out: &'a Output,
    /// Shows a line of the engine's progress.
    pub report: fn(&Output, &str),
}

impl Engine<'_> {
    /// The pin of the image that a pin or a tag names, if the engine has it.
    pub fn find(&self, image: &str) -> Result<Option<String>> {
        Ok(Some(self.call("check", &[image], None)?).filter(|pin| !pin.is_empty()))
    }

    /// With the user's `docker login`. Fails with `NotFound` if no registry answers or it lacks the image.
    pub fn pull(&self, name: &str) -> Result<String> {
        let login = DockerConfig::of_user().and_then(|it| it.login(reference::registry(name)));
        let login = login.unwrap_or_else(|cause| {
            self.out.warn(format!("pulling without a login, since none can be read: {cause}"));
            None
        });
        let send =
            |pipe: &mut Pipe| pipe.write_all(login.as_deref().unwrap_or_default().as_bytes());
        self.call("pull", &[&reference::with_tag(name), &self.pull_s.to_string()], Some(&send))
    }

    pub fn import(&self, tag: &str, root: &Rootfs) -> Result<String> {
        self.call("import", &[tag], Some(&|pipe| root.write_tar(pipe)))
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

    fn call(&self, action: &str, arguments: &[&str], input: Option<Input>) -> Result<String> {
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
                for (number, line) in lines.map_while(io::Result::ok).enumerate() {
                    match line.starts_with("Downloaded ") {
                        true if number % LOGGED == 0 => self.out.step(line),
                        true => (self.report)(self.out, &line),
                        // An error, which the caller may well expect.
                        false => last_words = line,
                    }
                }
            });
            let buffered = stdin.map(|pipe| BufWriter::with_capacity(1 << 16, pipe));
            let sent = input.zip(buffered).map(|(send, mut pipe)| (send(&mut pipe), pipe));
            match sent {
                // Closing the pipe instead would have the engine import half an image.
                Some((Err(cause), _pipe)) if cause.kind() != io::ErrorKind::BrokenPipe => {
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
            Some(NO_SOURCE) => Code::NotFound,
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
