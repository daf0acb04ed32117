//! What an instance's state machine is told, and what it asks for.

use std::time::Duration;

use redstone_common::ids::SandboxId;
use redstone_common::{Error, Result};
use redstone_proto::sandboxd::Exit;

use super::recipe::{Recipe, Started};
use crate::install::Occasion;
use crate::layers::LayerKey;

/// Stands for somebody who waits for a start.
pub type Caller = u64;

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "an instance has one event at a time")]
pub enum Event {
    Request(Request),
    Report(Report),
}

/// These may come at any time.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Be running, on the project as it is now.
    Start(Caller),
    /// A visitor is waiting.
    Wake,
    /// Another instance needs its slot or its memory.
    Evict,
    /// Give up the present sandbox, even one that is busy now. The URL stays.
    Retire,
    Tick {
        idle: Duration,
        now_ms: i64,
    },
    Stop,
    /// redstoned is going, and its successor will adopt the sandbox.
    HandOver,
}

#[derive(Debug)]
pub enum Action {
    /// Give up the step that is under way, if there is one, and begin this.
    Perform(Step),
    Reply(Caller, Result<()>),
    /// Put this in the instance's log.
    Notice(String),
    /// Count this moment as a use, which previewd does not see.
    NoteUse,
}

/// Work that takes time. An instance has one step under way until it has ended.
#[derive(Clone, Debug)]
pub enum Step {
    /// Let go of the project, and never report.
    Sleep,
    /// Wait for the sandbox to end, its data to be recalled, or the project to move on from this version.
    Watch(Option<u64>),
    AwaitExit,
    /// Wait a little, or until the sandbox ends.
    Pause,
    /// Find a slot for a sandbox that runs already, and feed it.
    Attach(Recipe),
    /// Thaw it, and wait for the engine's word.
    Resume,
    /// Thaw it, and wait only until it has the edits that it missed.
    Thaw,
    Freeze,
    /// Wait until it has every edit.
    Sync,
    /// Send previewd the routes.
    Publish,
    /// Find the recipe that the project calls for, and install if that is needed.
    Plan(Occasion, Basis),
    /// Find a slot, wait for the data, migrate it if need be, and make a sandbox. One that fails or
    /// is given up removes what it made, and undoes its migration.
    Create(Recipe),
    Boot(Started),
    /// Wait for the app to answer a request, or the sandbox to end.
    Probe,
    /// Record that the project's tools write into their packages.
    RememberCopy,
    /// Stop the sandbox and let go of the data, once visitors are waiting for its successor.
    Retire,
    /// Stop the sandbox if there is one, and record that there is none.
    Shut,
    /// Stop the sandbox if there is one.
    Close,
    /// Leave the sandbox running.
    Leave,
}

/// How a [`Step`] ended.
#[derive(Clone, Debug)]
pub enum Report {
    Edited,
    Exited(Ending),
    /// Somebody waits to have the app's data alone.
    Recalled,
    Paused,
    Attached(Result<()>),
    Thawed(Result<()>),
    Frozen,
    Synced,
    /// With whether nobody is connected.
    Published(Result<bool>),
    Planned(Result<Recipe>, Basis),
    Created(Result<Started>),
    Booted(Result<()>),
    Answered(Result<()>),
    Remembered(Result<()>),
    Destroyed,
    Closed,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub sandbox: SandboxId,
    /// None if it went while the engine or sandboxd was away.
    pub exit: Option<Exit>,
    pub last_output: String,
    /// What to call it.
    pub server: &'static str,
}

/// What the last plan found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// The version of the project that it was for.
    pub version: Option<u64>,
    /// What the project needed when an install failed, which is not tried again unasked.
    pub failed_install: Option<([Vec<LayerKey>; 2], Error)>,
}
