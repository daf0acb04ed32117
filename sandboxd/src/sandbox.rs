//! A `SandboxConfig` that has passed its checks, and the limits that go with it.

use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::{LayerId, ProjectId, SandboxId};
use redstone_common::{Code, Error, Result};
use redstone_frameworks::{
    Dependencies, Framework, Launch, Operation, PackageManager, Places, installs, probe, serves,
    steps,
};
use redstone_proto::sandboxd::SandboxConfig;

const MIB: u64 = 1024 * 1024;
/// Storage allows one file for every so many bytes.
pub const BYTES_PER_FILE: u64 = 4096;
/// How long a sealer outlives its install's limit, to make its copy.
const SEALING_S: u32 = 120;
/// How long after its time limit a shim ends itself, if no daemon has.
const GRACE_S: u32 = 60;

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub id: SandboxId,
    pub project: Option<ProjectId>,
    pub operation: Operation,
    pub framework: &'static Framework,
    pub manager: PackageManager,
    pub storage: Storage,
}

/// What a sandbox works in, and the layer that it gets.
#[derive(Clone, Debug)]
pub enum Storage {
    /// A tmpfs of its own.
    Own { layer: Option<LayerId>, copy: bool },
    /// A sealer's scratch volume, filled from a copy of `parent`.
    Scratch { sealer: SandboxId, parent: Option<LayerId> },
    /// Its own scratch volume to read, and a new layer to write.
    Sealing { layer: LayerId },
}

impl TryFrom<SandboxConfig> for Sandbox {
    type Error = Error;

    fn try_from(config: SandboxConfig) -> Result<Self> {
        let (operation, manager) = (config.operation(), config.package_manager());
        let framework = Framework::by_id(&config.framework)
            .filter(|framework| steps(framework, manager, operation).is_some())
            .ok_or_else(|| {
                let message =
                    "the framework table has no such framework, package manager and operation";
                Error::new(Code::UnsupportedOperation, message)
            })?;
        let layer = config.layer_id.map(LayerId::try_from).transpose()?;
        let sealer = config.sealer_id.map(SandboxId::try_from).transpose()?;
        let storage = match (operation, layer, sealer) {
            (Operation::Seal, Some(layer), None) => Storage::Sealing { layer },
            (_, parent, Some(sealer)) if installs(operation) => Storage::Scratch { sealer, parent },
            (_, layer, None) if !installs(operation) && operation != Operation::Seal => {
                Storage::Own { layer, copy: config.copy_layer }
            }
            _ => {
                return Err(Error::invalid(
                    "an install alone has a sealer, and a sealer needs a layer",
                ));
            }
        };
        let id = config.sandbox_id.try_into()?;
        let project = config.project_id.map(ProjectId::try_from).transpose()?;
        Ok(Self { id, project, operation, framework, manager, storage })
    }
}

impl Sandbox {
    /// The files door, and at most one more.
    pub fn doors(&self) -> &'static [Door] {
        match self.operation {
            Operation::Install | Operation::Probe => &[Door::Files, Door::Egress],
            operation if serves(operation) => &[Door::Files, Door::Preview],
            _ => &[Door::Files],
        }
    }

    pub fn dependencies(&self) -> Dependencies {
        match &self.storage {
            Storage::Own { layer: Some(_), copy: false } => Dependencies::Linked,
            Storage::Own { layer: Some(_), copy: true }
            | Storage::Scratch { parent: Some(_), .. } => Dependencies::Copied,
            _ => Dependencies::None,
        }
    }

    /// All that it may write, in all of its filesystems together.
    pub fn storage_bytes(&self, settings: &SandboxdSettings) -> u64 {
        let factor = if matches!(self.storage, Storage::Own { .. }) { 1 } else { 2 };
        u64::from(settings.sandbox.storage_mb) * factor * MIB
    }

    /// The part of an install's storage that becomes the layer. The rest is its `/tmp`.
    pub fn scratch_bytes(&self, settings: &SandboxdSettings) -> u64 {
        self.storage_bytes(settings) / 4 * 3
    }

    /// The kernel counts what a tmpfs holds as memory, so storage comes on top.
    pub fn memory_bytes(&self, settings: &SandboxdSettings) -> u64 {
        let own = u64::from(settings.sandbox.memory_mb) * u64::from(self.framework.memory) * MIB;
        own + self.storage_bytes(settings)
    }

    pub fn time_limit_s(&self, settings: &SandboxdSettings) -> u32 {
        let timeout = &settings.timeout;
        match self.operation {
            Operation::Seal => timeout.install_s + SEALING_S,
            Operation::Install | Operation::ProjectScripts => timeout.install_s,
            Operation::Typecheck | Operation::TypecheckScript => timeout.typecheck_s,
            Operation::Probe | Operation::ProbeMemory => probe::SECONDS,
            Operation::Lint => timeout.lint_s,
            Operation::Test => timeout.test_s,
            Operation::Build | Operation::Unspecified => timeout.build_s,
            Operation::Dev | Operation::DevScript | Operation::StartScript => {
                settings.preview_lifetime_s
            }
        }
    }

    pub fn launch(&self, settings: &SandboxdSettings, places: Places) -> Launch {
        Launch {
            operation: self.operation.into(),
            package_manager: self.manager.into(),
            framework: self.framework.id.to_owned(),
            dependencies: self.dependencies(),
            places,
            registry_url: settings.registry_url.clone(),
            threads: settings.sandbox.cpus.ceil() as u32,
            max_layer_bytes: self.scratch_bytes(settings),
            max_layer_files: self.scratch_bytes(settings) / BYTES_PER_FILE,
            lifetime_s: self.time_limit_s(settings) + GRACE_S,
        }
    }
}

/// The shim's one argument.
pub fn argument(launch: &Launch) -> Result<String> {
    serde_json::to_string(launch).map_err(|cause| Error::internal("describe a sandbox", cause))
}
