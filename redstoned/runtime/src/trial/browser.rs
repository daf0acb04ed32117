//! The browser's sandbox, and the lines of JSON that go through its files door (B1, B3).

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redstone_common::doors::Door;
use redstone_common::ids::{ProjectId, SandboxId};
use redstone_common::images::ImageRole;
use redstone_common::request_id::carry;
use redstone_common::{Code, Error, Result};
use redstone_proto::sandboxd::sandbox_config::Kind;
use redstone_proto::sandboxd::{self, Exit};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::outcome::Outcome;
use crate::progress::Progress;
use crate::sandboxes::SandboxHandle;
use crate::services::Services;
use crate::{images, job};

/// Leaves a task time to go on without a browser. The image is fetched all the same.
const IMAGE: Duration = Duration::from_secs(7 * 60);
/// For each later call, so that one task does not wait that long again and again.
const LATE_IMAGE: Duration = Duration::from_secs(20);
const START: Duration = Duration::from_secs(60);
/// The driver keeps shorter limits of its own. This is for one that does not.
const LONGEST_COMMAND: Duration = Duration::from_secs(300);
/// How long the engine gets to say why the driver has hung up.
const LAST_WORD: Duration = Duration::from_secs(5);
const ANSWER_BYTES: u64 = 2 << 20;

/// `shim/src/browser/driver.mjs` carries these out.
#[derive(Serialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum BrowserCommand {
    Open {
        path: String,
        width: Value,
    },
    Use {
        actions: Value,
    },
    Screenshot {
        width: Value,
    },
    Request {
        method: String,
        path: String,
        body: Option<String>,
        content_type: Option<String>,
    },
    /// Opens a page as a new visitor, and takes a picture of it.
    Check {
        path: String,
    },
}

/// Each text in it may be the page's own.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct BrowserAnswer {
    pub text: String,
    pub failed: bool,
    /// What is wrong with the page, each in words that stay the same from run to run.
    pub faults: Vec<String>,
    /// Why those faults may not be the app's.
    pub inconclusive: Option<String>,
    /// For each action that was carried out, what it was done to.
    pub targets: Vec<String>,
    /// A JPEG in base64, and the text that it may show.
    pub image: Option<String>,
    pub shown: String,
}

impl BrowserAnswer {
    fn of_fault(fault: &str) -> Self {
        Self { text: fault.into(), failed: true, faults: vec![fault.into()], ..Self::default() }
    }
}

/// Whether the image has already kept a call waiting in vain.
#[derive(Default)]
pub struct BrowserImage {
    is_late: AtomicBool,
}

/// Dropping it destroys the sandbox.
pub struct Browser {
    pub id: SandboxId,
    door: BufReader<UnixStream>,
    ended: AbortOnDropHandle<Result<(Exit, Outcome)>>,
}

impl Browser {
    pub async fn start(
        services: &Services,
        project: &ProjectId,
        image: &BrowserImage,
        progress: &Progress,
    ) -> Result<Self> {
        let creating =
            images::create_sandbox(services, ImageRole::Browser, kind(project), progress);
        let patience = if image.is_late.load(Relaxed) { LATE_IMAGE } else { IMAGE };
        let created = timeout(patience, creating).await;
        image.is_late.store(created.is_err(), Relaxed);
        let sandbox = created.map_err(|_| {
            Error::new(Code::Unavailable, "the browser's image is still being fetched")
        })??;
        Self::launch(sandbox).await
    }

    /// `NotFound` if the image has not been fetched.
    pub async fn start_if_at_hand(services: &Services, project: &ProjectId) -> Result<Self> {
        Self::launch(services.sandboxes.create(kind(project)).await?).await
    }

    /// Starts one only to see that it does.
    pub async fn probe(services: &Services) -> Result<()> {
        let Self { door, ended, .. } =
            Self::start_if_at_hand(services, &ProjectId::random()).await?;
        // The driver exits when its door closes.
        drop(door);
        timeout(START, ended).await.map(drop).map_err(|_| Error::unavailable("the browser"))
    }

    /// The driver dials the door once Chromium runs.
    async fn launch(sandbox: SandboxHandle) -> Result<Self> {
        let (id, listener) = (sandbox.id.clone(), Door::Files.bind(&sandbox.id)?);
        let mut ended = AbortOnDropHandle::new(tokio::spawn(carry(run(sandbox))));
        let accepted = tokio::select! {
            accepted = timeout(START, listener.accept()) => accepted,
            Ok(ended) = &mut ended => {
                let message = format!("the browser did not start:\n{}", ended?.1.summary());
                return Err(Error::new(Code::Unavailable, message));
            }
        };
        let Ok(Ok((stream, _))) = accepted else { return Err(Error::unavailable("the browser")) };
        Ok(Self { id, door: BufReader::new(stream), ended })
    }

    pub fn is_running(&self) -> bool {
        !self.ended.is_finished()
    }

    /// Gives the browser back if it can take another command.
    pub async fn ask(mut self, command: &BrowserCommand) -> Result<(BrowserAnswer, Option<Self>)> {
        let mut line = serde_json::json!(command).to_string();
        line.push('\n');
        let exchange = async {
            self.door.write_all(line.as_bytes()).await.ok()?;
            receive(&mut self.door).await
        };
        let fault = match timeout(LONGEST_COMMAND, exchange).await {
            Ok(Some(answer)) => return Ok((answer, Some(self))),
            Ok(None) => match timeout(LAST_WORD, self.ended).await {
                Ok(Ok(Ok((Exit { out_of_memory: true, .. }, _)))) => {
                    "The page took all of the browser's memory, and was closed"
                }
                _ => return Err(Error::new(Code::Unavailable, "the browser ended; try again")),
            },
            Err(_) => "The page kept the browser from answering, and was closed",
        };
        Ok((BrowserAnswer::of_fault(fault), None))
    }
}

fn kind(project: &ProjectId) -> Kind {
    Kind::Browser(sandboxd::Browser { project_id: project.to_string() })
}

async fn run(sandbox: SandboxHandle) -> Result<(Exit, Outcome)> {
    let ended = job::watch(&sandbox, &Progress::none()).await;
    sandbox.destroy().await;
    ended
}

async fn receive(door: impl AsyncBufRead + Unpin) -> Option<BrowserAnswer> {
    let mut line = Vec::new();
    door.take(ANSWER_BYTES).read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(line.strip_suffix(b"\n")?).ok()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn received(wire: &[u8]) -> Option<BrowserAnswer> {
        receive(wire).now_or_never().unwrap()
    }

    #[test]
    fn an_answer_past_the_limit_is_refused() {
        let line = |bytes| format!("{{\"text\":\"{}\"}}\n", "x".repeat(bytes));
        assert_eq!(received(line(1 << 20).as_bytes()).unwrap().text.len(), 1 << 20);
        assert!(received(line(2 << 20).as_bytes()).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_whole_line_is_an_answer_and_no_text_changes_its_verdict(
            text in r#"([a-z"\\{},:\n]|"failed":false){0,20}"#,
            cut: prop::sample::Index,
            rest: Vec<u8>,
        ) {
            let line = format!("{}\n", serde_json::json!({"failed": true, "text": text}));
            let answer = received(&[line.as_bytes(), &rest].concat()).unwrap();
            prop_assert_eq!((answer.failed, answer.text), (true, text));
            prop_assert!(received(&line.as_bytes()[..cut.index(line.len())]).is_none());
        }
    }
}
