//! Runs an install beside its sealer, which makes a layer of the result only if the install passed.

use redstone_common::build_host::BuildHost;
use redstone_common::ids::{LayerId, ProjectId};
use redstone_common::images::ImageRole;
use redstone_common::target::Target;
use redstone_common::{Code, Error, Result};
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::{self, sandbox_config::Kind};
use redstone_workspace::Project;
use tokio::sync::oneshot;

use super::git_sources::GitAccess;
use super::grant::Grant;
use super::inputs::Inputs;
use super::{lockfile, own_scripts};
use crate::connections::{self, Purpose};
use crate::files_door::{Allowance, Artefact, DoorError, DoorResult, FilesDoor, Listing};
use crate::install_sandboxes::InstallSandboxes;
use crate::layers::{Layer, LayerKey};
use crate::project::{Files, Survey};
use crate::sandboxes::{self, SandboxHandle, Start};
use crate::services::Services;
use crate::{Job, Outcome, OutputFile, Progress, diagnosis, images, job};

/// How a script fails for want of a compiler.
const WANTS_TOOLS: &[&str] =
    &["gyp ERR!", "make: not found", "cc: not found", "g++: not found", "python3: not found"];

type RanScripts = bool;

/// What an install is given.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// Normalised manifests, and the egress door.
    Manifests(&'a Attempt<'a>),
    /// The project's source without its secret files, and only the hosts that builds may read.
    Source,
}

pub struct Attempt<'a> {
    pub files: Files,
    /// For the package manager, and not for scripts.
    pub variables: Vec<(String, String)>,
    pub inputs: &'a Inputs,
    pub git: &'a GitAccess,
}

pub struct Install<'a> {
    pub services: &'a Services,
    pub project: &'a Project,
    pub survey: &'a Survey,
    pub given: Given<'a>,
    pub parent: Option<&'a LayerId>,
    pub progress: &'a Progress,
}

impl Install<'_> {
    /// There is a layer, recorded under `key`, if and only if the outcome is a pass. The caller
    /// holds a slot of the job queue.
    pub async fn run(&self, key: LayerKey) -> Result<(Outcome, Option<Layer>)> {
        // The `local` provider has whatever the host has.
        let has_images = self.services.settings.sandbox.provider != "local";
        let needs_git = matches!(self.given, Given::Manifests(attempt) if attempt.git.is_needed);
        if !(needs_git && has_images) {
            // Only trying tells: most native packages bring a binary, and compile if none fits.
            let (outcome, layer) = self.run_once(key.clone(), false).await?;
            let wants_tools = WANTS_TOOLS.iter().any(|sign| outcome.mentions(sign));
            if outcome.passed() || !wants_tools || !has_images {
                return Ok((outcome, layer));
            }
            self.progress
                .step("A package has to be compiled, so the install starts again with compilers")
                .await;
        }
        // Asked each time, since the image must follow that of Node.
        images::provide(self.services, ImageRole::Toolchain, self.progress).await?;
        self.run_once(key, true).await
    }

    async fn run_once(&self, key: LayerKey, build_tools: bool) -> Result<(Outcome, Option<Layer>)> {
        let (services, project) = (self.services, self.project.id());
        let (kind, owner, step): (fn(_) -> _, _, _) = match self.given {
            Given::Manifests(_) => (Kind::Install, None, "Installing packages"),
            Given::Source => {
                (Kind::ProjectScripts, Some(project), "Running the project's install scripts")
            }
        };
        match self.survey.view.root() {
            "" => self.progress.step(step).await,
            folder => self.progress.step(format!("{step} in {folder}")).await,
        }
        let install = config(Some(project), self.survey, self.parent, build_tools);
        let standby = match self.given {
            Given::Manifests(_) => services.standbys.take_install(&install).await,
            Given::Source => None,
        };
        let InstallSandboxes { installer, sealer, new_layer: lease } = match standby {
            Some(standby) => standby,
            None => {
                let makers = (&services.sandboxes, &services.layers);
                let created = InstallSandboxes::create(makers, kind, install, Start::WithItsJob);
                services.forget_if_lost(self.parent, created.await).await?
            }
        };

        let ((held, is_held), (passed, has_passed)) = (oneshot::channel(), oneshot::channel());
        let (sealed, installed) = tokio::try_join!(
            seal(&sealer, held, has_passed),
            self.install(installer, is_held, passed)
        )?;
        sealer.destroy().await;
        let (outcome, layer) = match (installed, sealed) {
            ((outcome, Some(lockfile)), (_, Some(bytes))) => {
                let layer = Layer { lease, lockfile };
                services.layers.add(&layer, bytes, owner, key).await?;
                (outcome, Some(layer))
            }
            ((_, Some(_)), (sealing, None)) if sealing.mentions("No space left") => {
                let message =
                    "cannot keep the installed packages: the Docker engine's disk is full";
                return Err(Error::new(Code::DiskFull, message));
            }
            ((outcome, Some(_)), (sealing, None)) => (sealing.after(outcome), None),
            ((outcome, None), _) => {
                let _ = services.sandboxes.remove_layer(&lease).await;
                (outcome, None)
            }
        };
        // There may now be more layers than the budget allows.
        services.sandboxes.untidy.notify_one();
        Ok((Outcome { installed: true, ..outcome }, layer))
    }

    async fn install(
        &self,
        sandbox: SandboxHandle,
        is_held: oneshot::Receiver<()>,
        passed: oneshot::Sender<RanScripts>,
    ) -> Result<(Outcome, Option<Vec<u8>>)> {
        let grants = &self.services.connections.grants;
        let brokers = grants.open(&sandbox.id, self.project.id(), Purpose::Build).await;
        let running = job::run(&sandbox, Job::Install, self.progress, |door| async {
            is_held.await.map_err(|_| DoorError::Broken)?;
            self.talk(door, &brokers).await
        });
        let (outcome, made) = match self.given {
            Given::Source => running.await?,
            Given::Manifests(_) => {
                let mut grant = Grant::open(&self.services.egressd, &sandbox.id).await?;
                let (mut outcome, made) = tokio::select! {
                    ran = running => ran?,
                    error = grant.lost() => return Err(error),
                };
                let report = grant.close().await?;
                outcome.notices.extend(diagnosis::denials(&report));
                outcome.hosts_allowed = report.allowed;
                outcome.hosts_denied =
                    report.denied.into_iter().map(|denial| denial.host).collect();
                (outcome, made)
            }
        };
        let (lockfile, ran_scripts) = made.unzip();
        if let Some(ran_scripts) = ran_scripts {
            let _ = passed.send(ran_scripts);
        }
        sandbox.destroy().await;
        Ok((outcome, lockfile))
    }

    async fn talk(
        &self,
        mut door: FilesDoor,
        brokers: &connections::Grant,
    ) -> DoorResult<(FilesDoor, (Vec<u8>, RanScripts))> {
        let view = &self.survey.view;
        let commit = Commit { app_dir: view.root().to_owned(), ..Commit::default() };
        let Given::Manifests(Attempt { files, variables, inputs, git }) = self.given else {
            door.send_project(self.project, Listing::of(self.project, None).await?).await?;
            door.send_variables(&own_scripts::variables(self.survey)).await?;
            door.commit(commit).await?;
            return Ok((door, (Vec::new(), true)));
        };
        for (path, content) in files {
            door.send_file(&view.in_project(path), content).await?;
        }
        let for_fetching = [inputs.token_hosts.as_slice(), &git.brokered].concat();
        let has_tokens = !for_fetching.is_empty();
        if has_tokens {
            brokers.change_to(Purpose::Fetch { is_private: inputs.is_private }).await?;
        }
        door.send_variables(variables).await?;
        door.commit(Commit { brokered: self.brokered(&for_fetching)?, ..commit }).await?;
        let mut allowance = Allowance { files: 1, ..self.services.allowance() };
        let Artefact::File(made @ OutputFile { link: false, .. }) =
            door.receive_artefact(&mut allowance).await?
        else {
            return Err(DoorError::Broken);
        };
        door.receive_artefact(&mut allowance).await?;
        if has_tokens {
            // No script runs until brokerd has forgotten them.
            brokers.change_to(Purpose::Build).await?;
        }
        let run_scripts =
            git.is_needed || lockfile::has_scripts(self.survey.manager, &made.content);
        door.proceed(run_scripts).await?;
        Ok((door, (made.content, run_scripts)))
    }

    /// A host that builds may read keeps its whole tunnel if the operator gave installs one.
    fn brokered(&self, for_fetching: &[Target]) -> Result<Vec<String>> {
        let settings = &self.services.settings;
        let listed = settings.tunnelled_build_hosts.iter().filter_map(|host| Target::named(host));
        let tunnelled: Vec<_> = listed.chain(settings.registry.hosts()).collect();
        let read_only = BuildHost::all(&settings.connections)?.into_iter().map(|it| it.target);
        let read_only = read_only.filter(|host| !tunnelled.contains(host));
        Ok(read_only.chain(for_fetching.iter().cloned()).map(|host| host.to_string()).collect())
    }
}

/// Without its sealer.
pub fn config(
    project: Option<&ProjectId>,
    survey: &Survey,
    parent: Option<&LayerId>,
    build_tools: bool,
) -> sandboxd::Install {
    sandboxd::Install {
        project_id: project.map(ToString::to_string),
        toolchain: Some(sandboxes::toolchain(survey)),
        sealer_id: String::new(),
        parent_layer_id: parent.map(ToString::to_string),
        build_tools,
    }
}

/// Gives the size of the layer.
async fn seal(
    sealer: &SandboxHandle,
    held: oneshot::Sender<()>,
    has_passed: oneshot::Receiver<RanScripts>,
) -> Result<(Outcome, Option<u64>)> {
    let talk = |mut door: FilesDoor| async {
        // The scratch volume is a tmpfs, which now outlasts the install.
        let _ = held.send(());
        door.commit(Commit::default()).await?;
        door.proceed(has_passed.await.map_err(|_| DoorError::Broken)?).await?;
        match door.receive_artefact(&mut Allowance { files: 0, file_bytes: 0, bytes: 0 }).await? {
            Artefact::End { bytes } => Ok((door, bytes)),
            Artefact::File(_) => Err(DoorError::Broken),
        }
    };
    job::run(sealer, Job::Install, &Progress::none(), talk).await
}
