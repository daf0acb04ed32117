//! The task around an instance's state machine. It decides nothing: it brings events in, shows the
//! phase to previewd and to callers, and carries actions out.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use redstone_common::ids::{PreviewId, ProjectId, RequestId};
use redstone_common::request_id;
use tokio::sync::{mpsc, watch};

use super::dev_server::DevServer;
use super::executor::Executor;
use super::handle::{Handle, Message, Status, Waiter};
use super::machine::{Instance, Origin};
use super::messages::{Action, Caller, Event, Request, Step};
use super::roster::Roster;
use super::source::Source;
use super::withheld::WithheldFiles;
use crate::data::Data;
use crate::log::Log;
use crate::outcome;
use crate::services::Services;

struct Shell {
    instance: Instance,
    services: Arc<Services>,
    handle: Arc<Handle>,
    inbox: mpsc::UnboundedReceiver<Message>,
    status: watch::Sender<Status>,
    waiters: HashMap<Caller, Waiter>,
    last_caller: Caller,
}

/// Enters an instance in the routes, and a preview in the roster too, and sets it going.
pub fn spawn(
    data: &Data,
    roster: &Arc<Roster>,
    project: ProjectId,
    id: PreviewId,
    source: Source,
    log: Arc<Log>,
    adoptee: Option<(Origin, DevServer)>,
) -> Arc<Handle> {
    let services = &data.services;
    let (origin, server) = adoptee.unzip();
    let instance = Instance::new(origin.unwrap_or(Origin::Nothing), &services.settings.preview);
    let (sender, inbox) = mpsc::unbounded_channel();
    let status = watch::Sender::new(Status {
        state: instance.phase().state(),
        error: None,
        is_evictable: false,
        last_used: Instant::now(),
    });
    let handle = Arc::new(Handle {
        log,
        withheld: Arc::new(WithheldFiles::new(
            services.clone(),
            source.is_tree().then(|| id.clone()),
        )),
        inbox: sender,
        status: status.subscribe(),
        project,
        id,
        source,
    });
    let executor = Executor::new(data.clone(), roster.clone(), handle.clone(), server);
    let shell = Shell {
        instance,
        services: services.clone(),
        handle: handle.clone(),
        inbox,
        status,
        waiters: HashMap::new(),
        last_caller: 0,
    };
    shell.show(false);
    if handle.source.is_tree() {
        roster.insert(handle.clone());
    }
    tokio::spawn(request_id::carry(shell.run(executor)));
    handle
}

impl Shell {
    async fn run(mut self, mut executor: Executor) {
        let mut next = self.instance.step();
        while let Some(step) = next.take() {
            let work = request_id::scope(self.request_id(), executor.perform(step));
            let mut work = pin!(work.fuse());
            while next.is_none() && self.instance.step().is_some() {
                let event = tokio::select! {
                    report = &mut work => Event::Report(report),
                    Some(message) = self.inbox.recv() => Event::Request(self.translate(message)),
                };
                next = self.dispatch(event);
            }
        }
    }

    fn request_id(&self) -> RequestId {
        let waiter = self.instance.first_served().and_then(|caller| self.waiters.get(&caller));
        let request = waiter.and_then(|waiter| waiter.request.clone());
        request.or_else(request_id::current).unwrap_or_else(RequestId::random)
    }

    fn translate(&mut self, message: Message) -> Request {
        match message {
            Message::Start(waiter) => {
                self.last_caller += 1;
                self.waiters.insert(self.last_caller, waiter);
                Request::Start(self.last_caller)
            }
            Message::Unvisited(milliseconds) => Request::Tick {
                idle: self.status.borrow().unused_for(milliseconds),
                now_ms: redstone_store::now(),
            },
            Message::Request(request) => request,
        }
    }

    /// Returns the step to begin, if the event calls for one.
    fn dispatch(&mut self, event: Event) -> Option<Step> {
        let (actions, mut next) = (self.instance.handle(event), None);
        // First, so that a caller who is answered finds the state that the answer speaks of.
        self.show(actions.iter().any(|action| matches!(action, Action::NoteUse)));
        for action in actions {
            match action {
                Action::Perform(step) => next = Some(step),
                Action::Reply(caller, result) => {
                    if let Some(waiter) = self.waiters.remove(&caller) {
                        let _ = waiter.reply.send(result);
                    }
                }
                Action::Notice(text) => self.handle.log.push(outcome::Event::Notice(text)),
                Action::NoteUse => {}
            }
        }
        next
    }

    /// previewd hears of the route at the next publication.
    fn show(&self, is_used: bool) {
        let phase = self.instance.phase();
        self.services.routes.table().set(&self.handle.id, phase.route());
        let last_used = if is_used { Instant::now() } else { self.status.borrow().last_used };
        self.status.send_replace(Status {
            state: phase.state(),
            error: phase.error().cloned(),
            is_evictable: phase.is_evictable(),
            last_used,
        });
    }
}
