//! Runs one sandbox to its end, while talking to it through its files door.

use redstone_common::{Code, Error, Result};
use redstone_proto::sandboxd::sandbox_event::Event as Relayed;
use redstone_proto::sandboxd::{Exit, SandboxEvent};
use tokio_util::sync::CancellationToken;
use tonic::Streaming;

use crate::files_door::{DoorError, DoorResult, FilesDoor};
use crate::sandboxes::{SandboxHandle, from_sandboxd};
use crate::{Event, Job, Outcome, Progress, Status, diagnosis};

/// Returns what `talk` gave only if the sandbox passed. Only the first connection to the door is
/// heard, and that is the shim's, made before any project code runs.
pub async fn run<T, Talk>(
    sandbox: &SandboxHandle,
    job: Job,
    progress: &Progress,
    talk: impl FnOnce(FilesDoor) -> Talk,
) -> Result<(Outcome, Option<T>)>
where
    Talk: Future<Output = DoorResult<(FilesDoor, T)>>,
{
    let (exit, mut outcome, result) = run_unexplained(sandbox, progress, talk).await?;
    if !outcome.passed() {
        outcome.notices = diagnosis::explain(job, &exit, &outcome);
    }
    Ok((outcome, result))
}

/// The same, for a sandbox whose failure the caller explains.
pub async fn run_unexplained<T, Talk>(
    sandbox: &SandboxHandle,
    progress: &Progress,
    talk: impl FnOnce(FilesDoor) -> Talk,
) -> Result<(Exit, Outcome, Option<T>)>
where
    Talk: Future<Output = DoorResult<(FilesDoor, T)>>,
{
    let (listener, events) = sandbox.run_with_door().await?;
    let ended = CancellationToken::new();
    let talking = async {
        let accepted = tokio::select! {
            biased;
            accepted = listener.accept() => accepted.ok(),
            () = ended.cancelled() => None,
        };
        drop(listener);
        let Some((stream, _)) = accepted else { return Ok(None) };
        match talk(FilesDoor::new(stream)).await {
            Ok((_open_door, result)) => {
                // The shim gives up when the door closes.
                ended.cancelled().await;
                Ok(Some(result))
            }
            Err(DoorError::Broken) => Ok(None),
            Err(DoorError::Failed(error)) => Err(error),
        }
    };
    let watching = async {
        let _ended = ended.clone().drop_guard();
        collect(events, progress).await
    };
    let (result, (exit, outcome)) = tokio::try_join!(talking, watching)?;
    if !outcome.passed() {
        return Ok((exit, outcome, None));
    }
    let result = result.ok_or_else(|| {
        Error::new(Code::Internal, "the sandbox ended without sending its result")
    })?;
    Ok((exit, outcome, Some(result)))
}

/// Runs it, and keeps its output.
pub async fn watch(sandbox: &SandboxHandle, progress: &Progress) -> Result<(Exit, Outcome)> {
    collect(sandbox.run().await?, progress).await
}

async fn collect(
    mut events: Streaming<SandboxEvent>,
    progress: &Progress,
) -> Result<(Exit, Outcome)> {
    let (mut stdout, mut stderr, mut truncated) = (Vec::new(), Vec::new(), false);
    let mut gap = |bytes| {
        truncated = true;
        format!("\n[{bytes} bytes left out]\n").into_bytes()
    };
    let exit = loop {
        let event = events.message().await.map_err(from_sandboxd)?;
        let (kept, bytes, event): (_, _, fn(_) -> _) = match event.and_then(|event| event.event) {
            Some(Relayed::StdoutGap(0) | Relayed::StderrGap(0)) => continue,
            Some(Relayed::Stdout(bytes)) => (&mut stdout, bytes, Event::Stdout),
            Some(Relayed::Stderr(bytes)) => (&mut stderr, bytes, Event::Stderr),
            Some(Relayed::StdoutGap(bytes)) => (&mut stdout, gap(bytes), Event::Stdout),
            Some(Relayed::StderrGap(bytes)) => (&mut stderr, gap(bytes), Event::Stderr),
            Some(Relayed::Exit(exit)) => break exit,
            None => return Err(Error::unavailable("sandboxd")),
        };
        if !bytes.is_empty() {
            kept.extend(&bytes);
            progress.send(event(bytes)).await;
        }
    };
    let outcome = Outcome {
        status: if exit.code == 0 && !exit.timed_out { Status::Passed } else { Status::Failed },
        exit_code: Some(exit.code),
        stdout: String::from_utf8_lossy(&stdout).into_owned(),
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
        truncated,
        timed_out: exit.timed_out,
        ..Outcome::default()
    };
    Ok((exit, outcome))
}
