//! How a keeper gets from a project to a dev server that answers.

use std::time::Duration;

use redstone_common::ids::PreviewId;
use redstone_common::{Code, Error, Result};
use redstone_proto::door::ENDED_FROM_OUTSIDE;
use redstone_workspace::Project;

use super::PreviewState::{Running, Starting};
use super::keeper::Keeper;
use super::record::{self, Recipe, Started};
use super::routes::Routes;
use super::server::{End, Server};
use super::{Handle, Log};
use crate::install::{self, Occasion, Reading};
use crate::layers::Lease;
use crate::{Event, Progress, Shared, diagnosis};

pub struct Planned {
    pub recipe: Recipe,
    layer: Option<Lease>,
}

/// Why a server ended, if the project is to blame.
pub fn crash(end: End, log: &Log) -> Option<Error> {
    let headline = match end {
        End::Exited(exit) if exit.out_of_memory => {
            format!("the dev server was ended, since {}", diagnosis::MEMORY)
        }
        End::Exited(exit) if !ENDED_FROM_OUTSIDE.contains(&exit.code) => {
            format!("the dev server exited with status {}", exit.code)
        }
        _ => return None,
    };
    Some(failure(&headline, log))
}

fn failure(headline: &str, log: &Log) -> Error {
    let message = match log.tail() {
        tail if tail.is_empty() => headline.to_owned(),
        tail => format!("{headline}:\n{tail}"),
    };
    Error::new(Code::PreviewFailed, message)
}

impl Keeper {
    pub(super) async fn plan(&mut self, project: &Project, occasion: Occasion) -> Result<Planned> {
        let reading = Reading::of(&self.shared, project).await?;
        let needs = reading.fingerprint(project);
        if let Some((_, error)) = self
            .failed_install
            .as_ref()
            .filter(|(failed, _)| *failed == needs && occasion == Occasion::Following)
            && !reading.is_installed(&self.shared, project).await?
        {
            return Err(error.clone());
        }
        let progress = Progress::into_log(self.handle.log.clone());
        let prepared =
            install::prepare(&self.shared, project, &reading, occasion, &progress).await?;
        if !prepared.outcome.passed() {
            if self.server.is_some() {
                progress
                    .notices(&[
                        "the install failed, so the preview keeps the packages that it had".into()
                    ])
                    .await;
            }
            let error = Error::new(
                Code::InstallFailed,
                format!("the install failed:\n{}", prepared.outcome.summary()),
            );
            self.failed_install = Some((needs, error.clone()));
            return Err(error);
        }
        self.failed_install = None;
        let copy_layer = self.shared.copies_layer(project.id(), &reading.survey).await?;
        let recipe = Recipe::new(&reading.survey, prepared.layer.as_deref(), copy_layer);
        Ok(Planned { recipe, layer: prepared.layer })
    }

    /// Replaces the server, if there is one. Visitors wait meanwhile, at the same URL.
    pub(super) async fn launch(&mut self, project: Project, mut planned: Planned) -> Result<()> {
        let launched = self.launch_once(&project, &planned).await;
        let wrote =
            launched.as_ref().is_err_and(|error| diagnosis::wrote_into_packages(&error.message));
        if wrote && !planned.recipe.copy_layer {
            self.shared.layers.set_needs_copy(project.id()).await?;
            planned.recipe.copy_layer = true;
            return self.launch_once(&project, &planned).await;
        }
        launched
    }

    async fn launch_once(
        &mut self,
        project: &Project,
        Planned { recipe, layer }: &Planned,
    ) -> Result<()> {
        let (shared, handle) = (self.shared.clone(), self.handle.clone());
        let previous = self.server.take();
        self.set(Starting, None);
        if let Some(previous) = previous {
            let _ = shared.previews.routes.publish().await;
            previous.destroy().await;
        }
        let slot = shared.previews.make_room(&handle.log).await?;
        handle.log.push(Event::Step("Starting the dev server".into()));
        let sandbox =
            shared.create_sandbox(recipe.kind(Some(project.id())), recipe.layer.as_ref()).await?;
        let started = Started::now(&sandbox.id, recipe.clone());
        let server = self.server.insert(Server::attend(
            sandbox,
            started,
            project.clone(),
            layer.clone(),
            slot,
        )?);
        shared.previews.routes.set(&handle.id, Starting, Some(&server.sandbox.id));
        tokio::try_join!(
            server.sandbox.start(),
            shared.previews.routes.publish(),
            record::save(&shared.db, project.id(), &handle.id, Some(&server.started)),
        )?;
        server.follow(handle.log.clone());

        let answered = answers(&shared, &handle, server).await?;
        // Project code can end the shim too, and must not get a new sandbox at every request so.
        let is_repeated = std::mem::replace(&mut self.was_cut_short, !answered);
        if !answered {
            let message = "the sandbox was ended as it started";
            return Err(match is_repeated {
                true => failure(message, &handle.log),
                false => Error::new(Code::Unavailable, format!("{message}; try again")),
            });
        }
        self.set(Running, None);
        shared.previews.routes.publish().await.map(drop)
    }
}

/// False if the server was ended from outside. An error if it crashed or stays silent.
pub async fn answers(shared: &Shared, handle: &Handle, server: &Server) -> Result<bool> {
    let limit = shared.settings.timeout.start_s;
    tokio::select! {
        end = server.ended() => crash(end, &handle.log).map_or(Ok(false), Err),
        answered = first_answer(&shared.previews.routes, &handle.id, limit) => {
            let silence = format!(
                "the dev server runs, but did not answer within {limit} s (timeout.start_s); \
                 it must listen on the port in PORT"
            );
            answered?.then_some(true).ok_or_else(|| failure(&silence, &handle.log))
        }
    }
}

/// Any HTTP response counts: an app's error page is still the app.
async fn first_answer(routes: &Routes, id: &PreviewId, limit_s: u32) -> Result<bool> {
    let deadline = tokio::time::Instant::now() + Duration::from_secs(limit_s.into());
    while let Some(left) = deadline.checked_duration_since(tokio::time::Instant::now()) {
        match routes.fetch(id, "/", "text/html", left, 0).await {
            // The server may have been about to crash or restart.
            Err(error) if error.code == Code::PreviewFailed => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            answer => return answer.map(|_| true),
        }
    }
    Ok(false)
}
