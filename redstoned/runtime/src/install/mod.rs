//! Gets a project the layer that its manifests call for, installing only if none is at hand.

mod attachments;
mod bases;
mod bun_lock;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod git_sources;
pub mod grant;
mod inputs;
mod lockfile;
mod manifests;
mod min_age;
mod npm_lock;
mod own_scripts;
mod packages;
mod pnpm_lock;
mod roots;
mod sealing;
mod standby;
mod yarn_lock;

use std::sync::Arc;
use std::time::Duration;

use redstone_common::config::RedstonedSettings;
use redstone_common::{Result, blocking};
use redstone_workspace::{Edit, Project};

use self::inputs::Inputs;
use self::min_age::MinAge;
pub use self::packages::{Package, change_packages};
pub use self::roots::{Reading, prepare};
use self::sealing::{Attempt, Given, Install};
pub use self::standby::{keep_one_in_the_pool, order_a_standby};
use crate::layers::{Layer, LayerKey, Lease};
use crate::project::{Registries, Survey};
use crate::services::Services;
use crate::{Outcome, Progress, Status, diagnosis};

/// Why a layer is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The user asked for an install, so the project's own scripts run again.
    Asked,
    /// A check or a preview needs it.
    Needed,
    /// A live preview follows an edit. A layer that is at hand then changes no file, so that a
    /// restore stays exact.
    Following,
}

/// One package root, and what an install would see of it.
#[derive(Clone)]
struct Root {
    survey: Survey,
    inputs: Option<Inputs>,
    /// The project has no other.
    is_alone: bool,
    /// The layer of the roots before it.
    base: Option<Lease>,
}

impl Root {
    /// Blocks.
    fn read(settings: &RedstonedSettings, survey: Survey, is_alone: bool) -> Result<Self> {
        let registries = Registries::of(settings, survey.view.project())?;
        let inputs = Inputs::of(&survey, &settings.sandbox.image, registries)?;
        Ok(Self { survey, inputs, is_alone, base: None })
    }

    fn upon(self: &Arc<Self>, base: Option<Lease>) -> Arc<Self> {
        let Some(base) = base else { return self.clone() };
        let mut root = Self::clone(self);
        root.inputs.iter_mut().for_each(|inputs| inputs.place_upon(&base));
        Arc::new(Self { base: Some(base), ..root })
    }

    /// The layer under the first of `keys` that has one, unless its install chose versions that this
    /// project's lockfile leaves open, and did so long ago.
    async fn find_layer(&self, services: &Services, keys: &[LayerKey]) -> Result<Option<Layer>> {
        let limit = Duration::from_secs(services.settings.registry.reuse_versions_s.into());
        for key in keys {
            let Some(layer) = services.layers.find(key).await? else { continue };
            if services.layers.is_younger(&layer.lease, limit).await? {
                return Ok(Some(layer));
            }
            let (survey, made) = (self.survey.clone(), layer.lockfile.clone());
            if blocking(move || lockfile::changes(&survey, &made, &[])).await?.is_empty() {
                return Ok(Some(layer));
            }
        }
        Ok(None)
    }

    /// The layer that an install of this starts from, if the project has one.
    async fn own_parent(&self, services: &Services, project: &Project) -> Result<Option<Lease>> {
        let Some(inputs) = self.continuing() else { return Ok(self.base.clone()) };
        let Some(latest) = services.layers.latest_of(project.id()).await? else { return Ok(None) };
        Ok(services.layers.find(&inputs.parent_key(&latest.lease)).await?.map(|layer| layer.lease))
    }

    /// Without a lockfile the user wants a fresh start, which old packages would spoil.
    fn continuing(&self) -> Option<&Inputs> {
        let has_lockfile = |it: &&Inputs| it.files.contains_key(self.survey.lockfile_name());
        self.inputs.as_ref().filter(has_lockfile).filter(|_| self.is_alone)
    }

    /// Another project's layer that it may start from.
    async fn shared_parent(&self, services: &Services) -> Result<Option<Lease>> {
        match self.continuing() {
            Some(inputs) => bases::find(services, inputs).await,
            None => Ok(None),
        }
    }
}

/// Whether a layer that is at hand will do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reuse {
    Allowed,
    /// The user named a tag, and only the registry knows what that stands for today.
    Never,
}

struct Installer<'a> {
    services: &'a Services,
    project: &'a Project,
    root: &'a Root,
    progress: &'a Progress,
    /// The packages whose versions the agent has just named.
    agents: &'a [String],
}

impl Installer<'_> {
    fn install<'a>(&'a self, given: Given<'a>, parent: Option<&'a Lease>) -> Install<'a> {
        let Self { services, project, root, progress, .. } = *self;
        Install {
            services,
            project,
            survey: &root.survey,
            given,
            parent: parent.map(|lease| &**lease),
            progress,
        }
    }

    async fn dependencies(&self, reuse: Reuse) -> Result<(Outcome, Option<Layer>)> {
        let at_hand = Outcome { status: Status::Passed, exit_code: Some(0), ..Outcome::default() };
        let Some(inputs) = &self.root.inputs else { return Ok((at_hand, None)) };
        let project = self.project.id();
        let mut parent = self.root.own_parent(self.services, self.project).await?;
        // The layer of earlier roots is in the digest already.
        let key_upon = |parent: &Option<Lease>| {
            inputs.shared_key(parent.as_deref().filter(|_| self.root.base.is_none()))
        };
        let mut keys = vec![inputs.own_key(project), inputs.shared_key(None), key_upon(&parent)];
        let warnings = self.root.survey.warnings.clone();
        let at_hand = Outcome { notices: warnings, ..at_hand };
        if let Some(layer) = self.reusable(&keys, reuse).await? {
            return Ok((at_hand, Some(layer)));
        }
        if parent.is_none() {
            parent = self.root.shared_parent(self.services).await?;
            keys.push(key_upon(&parent));
        }
        let key = key_upon(&parent);
        // Of projects that want the same layer at once, one installs it. The slot comes first, so
        // that the others never wait behind the backlog of that one's owner.
        let _slot = self.services.jobs.enter(project, self.progress).await?;
        let _lock = self.services.new_layers.enter(&key).await;
        if let Some(layer) = self.reusable(&keys, reuse).await? {
            return Ok((at_hand, Some(layer)));
        }
        let (mut outcome, mut layer) = self.fetch(inputs, parent.as_ref(), key).await?;
        let lacked_room =
            layer.is_none() && ["ENOSPC", "No space left"].iter().any(|it| outcome.mentions(it));
        if lacked_room && parent.is_some() && self.root.base.is_none() {
            // npm keeps the packages that it replaces until it has unpacked the new ones.
            (outcome, layer) = self.fetch(inputs, None, key_upon(&None)).await?;
        }
        outcome.notices.splice(0..0, inputs.notices.iter().cloned());
        Ok((outcome, layer))
    }

    async fn reusable(&self, keys: &[LayerKey], reuse: Reuse) -> Result<Option<Layer>> {
        match reuse {
            Reuse::Allowed => self.root.find_layer(self.services, keys).await,
            Reuse::Never => Ok(None),
        }
    }

    /// Installs, and tries again without whichever assumption has failed.
    async fn fetch(
        &self,
        inputs: &Inputs,
        parent: Option<&Lease>,
        key: LayerKey,
    ) -> Result<(Outcome, Option<Layer>)> {
        let (mut usual_addresses, mut relaxed) = (true, None);
        let mut min_age =
            MinAge::new(&self.services.settings.registry, &self.root.survey, self.agents);
        let git = inputs.git.access(self.services, self.project.id()).await?;
        loop {
            let mut files = inputs.for_attempt(usual_addresses, relaxed.is_some());
            let mut variables = min_age.apply(&mut files);
            if git.is_needed {
                variables.extend(inputs.git.apply(&mut files, min_age.before()));
            }
            let attempt = Attempt { files, variables, inputs, git: &git };
            let (mut outcome, layer) =
                self.install(Given::Manifests(&attempt), parent).run(key.clone()).await?;
            let tarball_missing =
                outcome.stderr.lines().any(|line| line.contains("404") && line.contains(".tgz"));
            if tarball_missing && !outcome.passed() && std::mem::take(&mut usual_addresses) {
                continue;
            }
            if min_age.relents(&outcome) {
                continue;
            }
            if let (None, Some(conflict)) = (&relaxed, diagnosis::peer_conflict(&outcome)) {
                relaxed = Some(format!(
                    "{conflict}; the install was run again with peer dependencies not enforced"
                ));
                continue;
            }
            outcome.notices.extend(relaxed.into_iter().chain(min_age.notices(&outcome)));
            outcome.notices.extend(git.notices.into_iter().filter(|_| layer.is_none()));
            return Ok((outcome, layer));
        }
    }

    /// There is an outcome only if the scripts had to run.
    async fn own_scripts(
        &self,
        key: LayerKey,
        parent: Option<Lease>,
        occasion: Occasion,
    ) -> Result<(Option<Outcome>, Option<Layer>)> {
        let known = self.services.layers.find(&key).await?;
        if known.is_some() && occasion != Occasion::Asked {
            return Ok((None, known));
        }
        let _slot = self.services.jobs.enter(self.project.id(), self.progress).await?;
        let (outcome, layer) = self.install(Given::Source, parent.as_ref()).run(key).await?;
        if let (Some(replaced), Some(_)) = (known, &layer) {
            self.services.layers.forget(&replaced.lease).await?;
        }
        Ok((Some(outcome), layer))
    }

    /// Writes the view's changes and the layer's lockfile to the project, all or nothing, and says
    /// whether there was anything to write. The files as they then are will find the same layer.
    async fn write_back(&self, layer: &Layer, latest: Vec<String>) -> Result<bool> {
        let (survey, made) = (self.root.survey.clone(), layer.lockfile.clone());
        let changes = blocking(move || lockfile::changes(&survey, &made, &latest)).await?;
        let mut view = self.root.survey.view.clone();
        for (path, content) in changes {
            view.changes.insert(view.in_project(&path), content);
        }
        let write = |(path, content): (&String, &Vec<u8>)| {
            Ok(Edit::Write {
                path: path.parse()?,
                content: content.clone(),
                expect: view.expectation(path),
            })
        };
        let edits = view.changes.iter().map(write).collect::<Result<Vec<_>>>()?;

        let (project, written) = (self.project.clone(), !edits.is_empty());
        let keys = |it: &Inputs| [it.own_key(project.id()), it.parent_key(&layer.lease)];
        let mut keys: Vec<_> = self.root.inputs.iter().flat_map(keys).collect();
        if let Some(inputs) = self.root.continuing() {
            keys.extend(bases::key_of(self.services, inputs, layer).await?);
        }
        if written {
            let (settings, base) = (self.services.settings.clone(), self.root.base.clone());
            let after = blocking(move || Root::read(&settings, Survey::of(view)?, false)).await?;
            keys.extend(
                Arc::new(after).upon(base).inputs.iter().map(|it| it.own_key(project.id())),
            );
        }
        self.services.layers.assign(project.id(), &layer.lease, keys).await?;
        if written {
            blocking(move || project.apply(edits)).await?;
        }
        Ok(written)
    }
}
