//! Runs a dev server, and keeps its files current across edits and restarts of redstoned.

use std::io;
use std::time::Duration;

use nix::sys::signal::Signal;
use redstone_frameworks::{OnEdit, Operation, Step};
use redstone_proto::door::from_shim::Message;
use redstone_proto::door::{self, APP_PORT, Applied, ENDED_FROM_OUTSIDE, FromShim};
use tokio::io::BufReader;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use crate::children::Child;
use crate::missed_edits::MissedEdits;
use crate::plan::Plan;
use crate::revision::Revision;
use crate::source::{Batch, Source};
use crate::{app_port, bridge, environment, layer};

/// A batch that is on disk, and the way to say that the server has taken it in.
type Edit = (Batch, oneshot::Sender<()>);

pub async fn run(plan: &Plan) -> io::Result<u8> {
    let (sender, edits) = mpsc::channel(1);
    tokio::select! {
        status = serve(plan, edits) => status,
        failed = follow_source(plan, sender) => failed,
    }
}

async fn follow_source(plan: &Plan, edits: mpsc::Sender<Edit>) -> io::Result<u8> {
    let places = &plan.launch.places;
    let mut source = Source::new(&places.project);
    source.hides_secret_modules = plan.framework.runs_vite;
    loop {
        let mut door = BufReader::new(bridge::dial(&places.files_door).await);
        let mut whole = true;
        loop {
            let batch = match source.receive(&mut door, whole).await {
                Ok(batch) => batch,
                Err(cause) if hung_up(&cause) => break,
                Err(cause) => return Err(cause),
            };
            whole = false;
            let (done, taken_in) = oneshot::channel();
            let _ = edits.send((batch, done)).await;
            let _ = taken_in.await;
            let _ = door::send(&mut door, &FromShim::from(Message::Applied(Applied {}))).await;
        }
        if whole {
            sleep(Duration::from_millis(50)).await;
        }
    }
}

fn hung_up(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}

async fn serve(plan: &Plan, mut edits: mpsc::Receiver<Edit>) -> io::Result<u8> {
    let (Some((first, done)), [Step::Run(argv)]) = (edits.recv().await, plan.steps.as_slice())
    else {
        return Err(io::Error::other("there is no dev server to start"));
    };
    let places = &plan.launch.places;
    let app = places.project.join(if first.commit.at_root { "" } else { &first.commit.app_dir });
    layer::place(plan)?;
    let node_options = app_port::node_options(&places.temp)?;
    let start = || {
        let mut command = environment::command(plan, argv, &app);
        command.env("NODE_OPTIONS", &node_options);
        Child::spawn(command)
    };
    let mut missed = MissedEdits::new()?;
    let mut server = start()?;
    drop(done);
    let port = if plan.operation == Operation::Dev { APP_PORT } else { plan.framework.usual_port };
    let (on_edit, revision) = (plan.framework.on_edit, Revision::first());
    let announced = (on_edit == OnEdit::HotReload).then(|| revision.clone());
    tokio::spawn(bridge::offer_connections(places.preview_door.clone(), port, announced));

    loop {
        tokio::select! {
            status = server.wait() => return status.map(as_a_crash),
            Some((batch, _done)) = edits.recv() => {
                if batch.changed.is_empty() {
                    continue;
                }
                revision.advance();
                // Vite remembers where each import led.
                match if batch.moved_a_module { OnEdit::Restart } else { on_edit } {
                    OnEdit::HotReload => missed.note(batch.changed),
                    OnEdit::Signal => server.signal(Signal::SIGURG),
                    OnEdit::Restart => {
                        server.kill().await?;
                        missed = MissedEdits::new()?;
                        server = start()?;
                    }
                }
            }
            () = missed.touch() => revision.advance(),
        }
    }
}

fn as_a_crash(status: u8) -> u8 {
    if !ENDED_FROM_OUTSIDE.contains(&status.into()) {
        return status;
    }
    eprintln!("redstone: the dev server's own status was {status}");
    1
}
