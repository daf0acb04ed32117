//! The end of a preview's output, and a feed of what follows.

use std::collections::VecDeque;
use std::sync::Mutex;

use redstone_common::lock;
use tokio::sync::broadcast;

use crate::Event;
use crate::outcome::last_lines;

/// Lines are small, and each costs more than its bytes.
const EVENT_OVERHEAD: usize = 32;

pub struct Log {
    limit: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    events: VecDeque<Event>,
    bytes: usize,
    /// Made for the first follower, since most logs never have one.
    feed: Option<broadcast::Sender<Event>>,
}

fn bytes(event: &Event) -> &[u8] {
    match event {
        Event::Step(text) | Event::Notice(text) => text.as_bytes(),
        Event::Stdout(bytes) | Event::Stderr(bytes) => bytes,
    }
}

impl Log {
    pub fn new(limit: usize) -> Self {
        Self { limit, kept: Mutex::default() }
    }

    pub fn push(&self, event: Event) {
        let mut kept = lock(&self.kept);
        kept.feed.take_if(|feed| feed.send(event.clone()).is_err());
        kept.bytes += bytes(&event).len() + EVENT_OVERHEAD;
        kept.events.push_back(event);
        while kept.bytes > self.limit
            && let Some(oldest) = kept.events.pop_front()
        {
            kept.bytes -= bytes(&oldest).len() + EVENT_OVERHEAD;
        }
    }

    /// What is kept, and all that comes after it, with nothing missed in between.
    pub fn follow(&self) -> (Vec<Event>, broadcast::Receiver<Event>) {
        let mut kept = lock(&self.kept);
        let feed = kept.feed.get_or_insert_with(|| broadcast::Sender::new(512)).subscribe();
        (kept.events.iter().cloned().collect(), feed)
    }

    /// The last lines of output since the last step.
    pub fn tail(&self) -> String {
        let kept = lock(&self.kept);
        let start =
            kept.events.iter().rposition(|event| matches!(event, Event::Step(_))).unwrap_or(0);
        let output = kept
            .events
            .range(start..)
            .filter(|event| matches!(event, Event::Stdout(_) | Event::Stderr(_)));
        last_lines(&String::from_utf8_lossy(&output.flat_map(bytes).copied().collect::<Vec<_>>()))
            .to_owned()
    }

    /// Drops the output since the last step, before the engine replays it.
    pub fn rewind(&self) {
        let mut kept = lock(&self.kept);
        while let Some(event) = kept.events.pop_back_if(|event| !matches!(event, Event::Step(_))) {
            kept.bytes -= bytes(&event).len() + EVENT_OVERHEAD;
        }
    }
}
