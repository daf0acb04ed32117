//! Carries a sandbox's output and exit to the caller, within the limits on time and output.

use std::time::Duration;

use futures_util::StreamExt;
use redstone_common::ids::SandboxId;
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result};
use redstone_frameworks::{Operation, standby};
use redstone_proto::sandboxd::sandbox_event::Event;
use redstone_proto::sandboxd::{Exit, SandboxEvent};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::excerpt::Excerpt;
use crate::provider::{Output, OutputStream, SandboxProvider};
use crate::sandbox_spec::SandboxSpec;

pub type Events = mpsc::Sender<Result<SandboxEvent, tonic::Status>>;

/// A dev server's log is read no faster than this. The engine's own bound drops the excess.
const LOG_BYTES_PER_SECOND: u64 = 1024 * 1024;

/// A job's time limit, which counts from when it has `begun`.
pub struct Clock {
    pub limit: Duration,
    pub begun: CancellationToken,
}

impl Clock {
    async fn run_out(&self) {
        if tokio::time::timeout(standby::LONGEST_WAIT, self.begun.cancelled()).await.is_ok() {
            tokio::time::sleep(self.limit).await;
        }
    }
}

async fn send(events: &Events, event: Event) -> Result<()> {
    let sent = events.send(Ok(SandboxEvent { event: Some(event) })).await;
    sent.map_err(|_| Error::new(Code::Cancelled, "the caller has gone"))
}

/// Attends a started sandbox to its end. However this returns, nothing in the sandbox still runs.
pub async fn run(
    provider: &dyn SandboxProvider,
    sandbox: &SandboxSpec,
    mut output: OutputStream,
    clock: &Clock,
    output_limit: usize,
    events: &Events,
) -> Result<()> {
    let id = &sandbox.id;
    let (mut stdout, mut stderr) = (Excerpt::new(output_limit), Excerpt::new(output_limit));
    let to_the_end = async {
        relay_heads(&mut output, &mut stdout, &mut stderr, events).await?;
        provider.wait(id).await
    };
    let ended = tokio::select! {
        exit = to_the_end => Some(exit),
        () = clock.run_out() => None,
        () = events.closed() => None,
        error = provider.lost() => {
            // The caller hears first, since the kill will have to wait for the same engine.
            let _ = events.send(Err(error.clone().into())).await;
            Some(Err(error))
        }
    };
    // The engine does not report an exit while output waits to be read.
    drop(output);
    if !matches!(ended, Some(Ok(_))) {
        provider.kill(id).await?;
    }
    let exit = match ended {
        Some(exit) => exit?,
        None => Exit { timed_out: true, ..provider.wait(id).await? },
    };
    // A sealer is a part of its install, and fails when that does.
    if sandbox.operation != Operation::Seal && clock.begun.is_cancelled() {
        Metric::Jobs.count(match exit {
            Exit { timed_out: true, .. } if events.is_closed() => "cancelled",
            Exit { timed_out: true, .. } => "timed_out",
            Exit { code: 0, .. } => "passed",
            Exit { out_of_memory: true, .. } => "out_of_memory",
            _ => "failed",
        });
    }
    let ((stdout_gap, stdout), (stderr_gap, stderr)) = (stdout.finish(), stderr.finish());
    send(events, Event::StdoutGap(stdout_gap)).await?;
    send(events, Event::Stdout(stdout)).await?;
    send(events, Event::StderrGap(stderr_gap)).await?;
    send(events, Event::Stderr(stderr)).await?;
    send(events, Event::Exit(exit)).await
}

async fn relay_heads(
    output: &mut OutputStream,
    stdout: &mut Excerpt,
    stderr: &mut Excerpt,
    events: &Events,
) -> Result<()> {
    while let Some(piece) = output.next().await {
        let (head, event): (_, fn(_) -> _) = match piece? {
            Output::Stdout(bytes) => (stdout.push(&bytes).to_vec(), Event::Stdout),
            Output::Stderr(bytes) => (stderr.push(&bytes).to_vec(), Event::Stderr),
        };
        if !head.is_empty() {
            send(events, event(head)).await?;
        }
    }
    Ok(())
}

/// Relays a dev server's log until it exits or the caller goes.
pub async fn follow(provider: &dyn SandboxProvider, id: &SandboxId, events: &Events) -> Result<()> {
    let log = async {
        let mut output = provider.logs(id).await?;
        let mut unpaid = 0;
        // A broken log ends only the log: the exit is still worth waiting for.
        while let Some(Ok(piece)) = output.next().await {
            let (Output::Stdout(bytes) | Output::Stderr(bytes)) = &piece;
            // Even an empty line costs work.
            unpaid += bytes.len() as u64 + 256;
            let event = match piece {
                Output::Stdout(bytes) => Event::Stdout(bytes.into()),
                Output::Stderr(bytes) => Event::Stderr(bytes.into()),
            };
            send(events, event).await?;
            if unpaid > LOG_BYTES_PER_SECOND / 10 {
                tokio::time::sleep(Duration::from_millis(100)).await;
                unpaid = 0;
            }
        }
        send(events, Event::Exit(provider.wait(id).await?)).await
    };
    tokio::select! {
        result = log => result,
        () = events.closed() => Ok(()),
    }
}
