//! The end of a preview's output, and a feed of what follows.

use std::collections::VecDeque;
use std::sync::Mutex;

use redstone_common::lock;
use tokio::sync::broadcast;

use crate::outcome::{EARLIER_OUTPUT, Event, last_lines};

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
    has_evicted: bool,
    /// Made for the first follower, since most logs never have one.
    feed: Option<broadcast::Sender<Event>>,
}

impl Kept {
    fn all(&self) -> impl Iterator<Item = Event> {
        let mark = self.has_evicted.then(|| Event::Stdout(EARLIER_OUTPUT.into()));
        mark.into_iter().chain(self.events.iter().cloned())
    }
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
            kept.has_evicted = true;
        }
    }

    /// What is kept, and all that comes after it, with nothing missed in between.
    pub fn follow(&self) -> (Vec<Event>, broadcast::Receiver<Event>) {
        let mut kept = lock(&self.kept);
        let feed = kept.feed.get_or_insert_with(|| broadcast::Sender::new(512)).subscribe();
        (kept.all().collect(), feed)
    }

    pub fn followers(&self) -> usize {
        lock(&self.kept).feed.as_ref().map_or(0, broadcast::Sender::receiver_count)
    }

    /// The last lines of output since the last step.
    pub fn tail(&self) -> String {
        let mut output = Vec::new();
        for event in lock(&self.kept).all() {
            match event {
                Event::Step(_) => output.clear(),
                Event::Stdout(bytes) | Event::Stderr(bytes) => output.extend(bytes),
                Event::Notice(_) => {}
            }
        }
        last_lines(&String::from_utf8_lossy(&output))
    }

    /// As [`Self::tail`], but each line is given once, and only when it is whole.
    pub fn take_lines(&self) -> String {
        let mut kept = lock(&self.kept);
        let mut lines = Vec::new();
        while let Some(event) = kept.events.pop_back_if(|event| !matches!(event, Event::Step(_))) {
            kept.bytes -= bytes(&event).len() + EVENT_OVERHEAD;
            lines.splice(..0, bytes(&event).iter().copied());
        }
        let mark = if kept.has_evicted && kept.events.is_empty() { EARLIER_OUTPUT } else { "" };
        let rest =
            lines.split_off(lines.iter().rposition(|it| *it == b'\n').map_or(0, |at| at + 1));
        let taken = last_lines(&format!("{mark}{}", String::from_utf8_lossy(&lines)));
        for event in [Event::Stdout(lines), Event::Step(String::new()), Event::Stdout(rest)] {
            kept.bytes += bytes(&event).len() + EVENT_OVERHEAD;
            kept.events.push_back(event);
        }
        taken
    }

    pub fn clear(&self) {
        let mut kept = lock(&self.kept);
        *kept = Kept { feed: kept.feed.take(), ..Kept::default() };
    }

    /// Replaces what is kept. Followers are not told.
    pub fn rewrite(&self, change: impl FnOnce(Vec<Event>) -> Vec<Event>) {
        let mut kept = lock(&self.kept);
        let events = change(kept.events.drain(..).collect());
        kept.bytes = events.iter().map(|event| bytes(event).len() + EVENT_OVERHEAD).sum();
        kept.events = events.into();
    }

    /// Drops the output since the last step, before the engine replays it.
    pub fn rewind(&self) {
        let mut kept = lock(&self.kept);
        let mut notices = Vec::new();
        while let Some(event) = kept.events.pop_back_if(|event| !matches!(event, Event::Step(_))) {
            match event {
                Event::Notice(_) => notices.push(event),
                output => kept.bytes -= bytes(&output).len() + EVENT_OVERHEAD,
            }
        }
        kept.events.extend(notices.into_iter().rev());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_of_a_log_leaves_a_mark() {
        let (log, line) = (Log::new(4096), |text: &str| Event::Stdout(text.into()));
        log.push(line("first\n"));
        assert_eq!((log.follow().0, log.tail()), (vec![line("first\n")], "first".into()));
        log.push(line(&"more\n".repeat(31)));
        assert!(log.tail().starts_with(EARLIER_OUTPUT));

        log.push(line(&"x".repeat(4096)));
        log.push(line("last"));
        assert_eq!(log.follow().0, [line(EARLIER_OUTPUT), line("last")]);
        assert_eq!(log.tail(), format!("{EARLIER_OUTPUT}last"));
        log.push(Event::Step("Starting".into()));
        assert_eq!(log.tail(), "");
    }

    #[test]
    fn lines_are_taken_once_and_never_in_halves() {
        let (log, line) = (Log::new(4096), |text: &str| Event::Stdout(text.into()));
        log.push(line("one\ntw"));
        assert_eq!([log.take_lines(), log.take_lines()], ["one", ""]);
        log.push(line("o\n"));
        assert_eq!(log.take_lines(), "two");
    }
}
