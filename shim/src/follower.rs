//! A server's side of the files door: takes edits in, across restarts of redstoned, and reports writes.

use std::cell::RefCell;
use std::io;
use std::time::{Duration, SystemTime};

use redstone_proto::door::from_shim::Message;
use redstone_proto::door::{self, Applied, FromShim, Observation};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use crate::kept::Kept;
use crate::plan::Plan;
use crate::source::{Batch, Source};
use crate::writes::Writes;
use crate::{app_data, bridge};

const ROUND: Duration = Duration::from_secs(1);
/// After a search of the tree, the next waits so many times as long as that took.
const SEARCH_PAUSE: u32 = 200;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A batch that is on disk, and the way to say that the server has taken it in.
pub type Edit = (Batch, oneshot::Sender<()>);
/// Asks for a last report, and is dropped once that is sent.
pub type LastLook = oneshot::Sender<()>;

pub struct Follower<'a> {
    plan: &'a Plan,
    kept: &'a RefCell<Kept>,
    source: Source,
    writes: Writes,
    has_started: bool,
    /// Whether this connection wants observations, and the last that it was sent.
    observes: bool,
    reported: Observation,
    next_search: Instant,
}

impl<'a> Follower<'a> {
    pub fn new(plan: &'a Plan, kept: &'a RefCell<Kept>) -> Self {
        let project = &plan.launch.places.project;
        let mut source = Source::new(project);
        source.hides_secret_modules = plan.framework.runs_vite;
        let (writes, next_search) = (Writes::new(project), Instant::now() + ROUND);
        let (has_started, observes, reported) = Default::default();
        Self { plan, kept, source, writes, has_started, observes, reported, next_search }
    }

    /// Returns only if it fails.
    pub async fn run(
        mut self,
        edits: mpsc::Sender<Edit>,
        mut last_look: mpsc::Receiver<LastLook>,
    ) -> io::Result<u8> {
        let mut rounds = tokio::time::interval(ROUND);
        rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut door = BufReader::new(bridge::dial(&self.plan.launch.places.files_door).await);
            (self.observes, self.reported) = Default::default();
            let mut whole = true;
            loop {
                tokio::select! {
                    _ = door.fill_buf() => {}
                    _ = rounds.tick() => {
                        self.report(&mut door).await;
                        continue;
                    }
                    Some(_sent) = last_look.recv() => {
                        self.next_search = Instant::now();
                        self.report(&mut door).await;
                        continue;
                    }
                }
                match self.source.receive(&mut door, whole).await {
                    Ok(batch) => self.apply(batch, &edits, &mut door).await,
                    Err(cause) if hung_up(&cause) => break,
                    Err(cause) => return Err(cause),
                }
                whole = false;
            }
            if whole {
                sleep(Duration::from_millis(50)).await;
            }
        }
    }

    async fn apply(&mut self, batch: Batch, edits: &mpsc::Sender<Edit>, door: &mut Door) {
        self.observes = batch.commit.observe;
        self.writes.note_source(&batch.changed);
        let (done, taken_in) = oneshot::channel();
        let _ = edits.send((batch, done)).await;
        let _ = taken_in.await;
        let had_started = std::mem::replace(&mut self.has_started, true);
        if !had_started {
            self.writes.since = SystemTime::now();
        }
        let places = self.kept.borrow().places();
        // What is still unkept decides whether redstoned may replace the sandbox now.
        let has_moved = std::mem::replace(&mut self.source.kept, places) != self.source.kept;
        let unkept = match has_moved && had_started {
            true => self.writes.unkept(&self.source),
            false => self.reported.unkept.clone(),
        };
        self.send(unkept, door).await;
        let _ = door::send(door, &FromShim::from(Message::Applied(Applied {}))).await;
    }

    async fn report(&mut self, door: &mut Door) {
        let began = Instant::now();
        if !self.observes || began < self.next_search {
            return self.send(self.reported.unkept.clone(), door).await;
        }
        let unkept = self.writes.unkept(&self.source);
        self.next_search = began + (began.elapsed() * SEARCH_PAUSE).min(LONGEST_PAUSE);
        self.send(unkept, door).await;
    }

    async fn send(&mut self, unkept: Vec<String>, door: &mut Door) {
        let seen = app_data::observation(&self.plan.launch.places, &self.kept.borrow(), unkept);
        if !self.observes || seen == self.reported {
            return;
        }
        if seen.data_is_full && !self.reported.data_is_full {
            eprintln!("{}", app_data::FULL);
        }
        self.reported = seen.clone();
        let _ = door::send(door, &FromShim::from(Message::Observation(seen))).await;
    }
}

type Door = BufReader<UnixStream>;

fn hung_up(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}
