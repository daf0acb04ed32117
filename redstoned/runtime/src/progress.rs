//! Carries the events of an install, a check or a start to whoever follows it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redstone_common::lock;
use tokio::sync::mpsc;

use crate::log::Log;
use crate::outcome::Event;

/// Where events go.
#[derive(Clone, Default)]
pub struct Progress {
    sink: Sink,
    /// Output that is not what the caller asked for, such as an install's before a build.
    aside: bool,
}

#[derive(Clone, Default)]
enum Sink {
    #[default]
    Nowhere,
    /// With the time that its reader may still make the sender wait.
    Channel(mpsc::Sender<Event>, Arc<Mutex<Duration>>),
    Log(Arc<Log>),
}

/// A reader that has been slow for this long in all loses events, so that it cannot hold up the queue.
const READER_PATIENCE: Duration = Duration::from_secs(30);

impl Progress {
    pub fn new(events: mpsc::Sender<Event>) -> Self {
        Self { sink: Sink::Channel(events, Arc::new(READER_PATIENCE.into())), aside: false }
    }

    pub fn none() -> Self {
        Self::default()
    }

    pub(crate) fn into_log(log: Arc<Log>) -> Self {
        Self { sink: Sink::Log(log), aside: false }
    }

    /// The same sink, with all output sent as stderr.
    pub(crate) fn aside(&self) -> Self {
        Self { aside: true, ..self.clone() }
    }

    pub async fn send(&self, event: Event) {
        let event = match event {
            Event::Stdout(bytes) if self.aside => Event::Stderr(bytes),
            other => other,
        };
        match &self.sink {
            Sink::Nowhere => {}
            Sink::Channel(events, patience) => {
                let (began, left) = (Instant::now(), *lock(patience));
                if left.is_zero() {
                    return drop(events.try_send(event));
                }
                let _ = events.send_timeout(event, left).await;
                *lock(patience) = left.saturating_sub(began.elapsed());
            }
            Sink::Log(log) => log.push(event),
        }
    }

    pub async fn step(&self, step: impl Into<String>) {
        self.send(Event::Step(step.into())).await;
    }

    pub(crate) async fn notices(&self, notices: &[String]) {
        for notice in notices {
            self.send(Event::Notice(notice.clone())).await;
        }
    }
}
