//! Runs an app's server, restarts it when an edit calls for that, and ends it gracefully.

use std::cell::RefCell;
use std::io;
use std::pin::pin;
use std::time::Duration;

use nix::sys::signal::Signal;
use redstone_frameworks::{OnEdit, Step};
use redstone_proto::door::{APP_PORT, ENDED_FROM_OUTSIDE};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::app_port::{self, AppPort, Search};
use crate::children::Child;
use crate::follower::{Edit, Follower};
use crate::kept::Kept;
use crate::missed_edits::MissedEdits;
use crate::plan::Plan;
use crate::revision::Revision;
use crate::start_script::StartScript;
use crate::{app_data, bridge, environment, layer, node_version, scripts, unwatched};

/// How long an app has to end after SIGTERM. sandboxd waits twice as long for the shim.
const GRACE: Duration = Duration::from_secs(5);
/// Somebody is waiting to see the edit.
const GRACE_FOR_AN_EDIT: Duration = Duration::from_secs(2);
const SAVE_EVERY: Duration = Duration::from_millis(500);
/// redstoned may be away.
const LAST_REPORT: Duration = Duration::from_millis(200);

/// `ended` gives the status to exit with, when the server is to stop.
pub async fn run(plan: &Plan, ended: impl Future<Output = u8>) -> io::Result<u8> {
    let ((sender, edits), (look, last_look)) = (mpsc::channel(1), mpsc::channel(1));
    let kept = RefCell::new(Kept::new(&plan.launch.places.project, None));
    let served = async {
        let status = serve(plan, &kept, edits, ended).await;
        kept.borrow_mut().save_replacements();
        let (asked, reported) = oneshot::channel();
        let _ = look.try_send(asked);
        let _ = timeout(LAST_REPORT, reported).await;
        status
    };
    tokio::select! {
        status = served => status,
        failed = Follower::new(plan, &kept).run(sender, last_look) => failed,
    }
}

async fn serve(
    plan: &Plan,
    kept: &RefCell<Kept>,
    mut edits: mpsc::Receiver<Edit>,
    ended: impl Future<Output = u8>,
) -> io::Result<u8> {
    let mut ended = pin!(ended);
    let first = tokio::select! {
        first = edits.recv() => first,
        status = &mut ended => return Ok(status),
    };
    let (Some((first, done)), [Step::Run(argv)]) = (first, plan.steps.as_slice()) else {
        return Err(io::Error::other("there is no dev server to start"));
    };
    let places = &plan.launch.places;
    let app = places.project.join(if first.commit.at_root { "" } else { &first.commit.app_dir });
    layer::place(plan)?;
    kept.replace(app_data::prepare(plan, &first.commit).await?);
    plan.variables.replace(first.variables);
    let node_options = app_port::node_options(&places.temp)?;
    let script = StartScript::of(plan, &app);
    let search = Search::new(plan, &first.commit);
    let (argv, app) = scripts::together(plan, &first.commit).unwrap_or_else(|| {
        let own = script.as_ref().map(|script| script.argv.clone());
        (own.unwrap_or_else(|| with_port(argv, search.given)), app)
    });
    let start = || {
        let argv = Vec::from_iter(argv.iter().map(String::as_str));
        let mut command = environment::command(plan, &argv, &app);
        command.envs(script.iter().flat_map(|script| script.variables.iter().cloned()));
        command.env("NODE_OPTIONS", &node_options);
        match search.variable(&places.project) {
            Some(port) => command.env("PORT", port.to_string()),
            None => command.env_remove("PORT"),
        };
        Child::spawn(command)
    };
    let port = AppPort::follow(search)?;
    let mut missed = MissedEdits::new()?;
    let mut server = start()?;
    drop(done);
    let (on_edit, revision) = (plan.framework.on_edit, Revision::first());
    let announced = (on_edit == OnEdit::HotReload).then(|| revision.clone());
    tokio::spawn(bridge::offer_connections(places.preview_door.clone(), port, announced));

    let mut saves = interval(SAVE_EVERY);
    saves.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let keeps_paths = !kept.borrow().places().is_empty();
        tokio::select! {
            status = server.wait() => {
                drop(server);
                node_version::report(plan, &app).await;
                return status.map(as_a_crash);
            }
            status = &mut ended => return server.terminate(GRACE).await.map(|()| status),
            _ = saves.tick(), if keeps_paths => kept.borrow_mut().save_replacements(),
            Some((batch, _done)) = edits.recv() => {
                let due = kept.borrow_mut().due(&batch.commit.kept);
                if !due.is_empty() || *plan.variables.borrow() != batch.variables {
                    server.terminate(GRACE).await?;
                    kept.borrow_mut().link(due, true);
                    plan.variables.replace(batch.variables);
                    revision.advance();
                    missed = MissedEdits::new()?;
                    server = start()?;
                    continue;
                }
                if batch.changed.is_empty() {
                    continue;
                }
                revision.advance();
                let is_unwatched = on_edit == OnEdit::HotReload
                    && unwatched::is_among(&batch.changed, plan, &first.commit);
                // Vite remembers where each import led.
                match if batch.moved_a_module || is_unwatched { OnEdit::Restart } else { on_edit } {
                    OnEdit::HotReload => missed.note(batch.changed),
                    OnEdit::Signal => server.signal(Signal::SIGURG),
                    OnEdit::Restart => {
                        server.terminate(GRACE_FOR_AN_EDIT).await?;
                        missed = MissedEdits::new()?;
                        server = start()?;
                    }
                }
            }
            () = missed.touch() => revision.advance(),
        }
    }
}

/// A command of the table, for the port that the owner may have chosen.
fn with_port(argv: &[&str], port: Option<u16>) -> Vec<String> {
    let word = |word: &&str| match port {
        Some(port) if word.parse() == Ok(APP_PORT) => port.to_string(),
        _ => word.to_string(),
    };
    argv.iter().map(word).collect()
}

fn as_a_crash(status: u8) -> u8 {
    if !ENDED_FROM_OUTSIDE.contains(&status.into()) {
        return status;
    }
    eprintln!("redstone: the dev server's own status was {status}");
    1
}
