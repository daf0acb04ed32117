//! A `SandboxConfig` that has passed its checks, with its row in the table of kinds.

use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::ids::{LayerId, ProjectId, SandboxId, VolumeId};
use redstone_common::{Code, Error, Result};
use redstone_frameworks::{
    Dependencies, Framework, Launch, NODE, Operation, PackageManager, Places, steps,
};
use redstone_proto::sandboxd::sandbox_config::Kind as Requested;
use redstone_proto::sandboxd::{AppData, Install, Packages, SandboxConfig, Toolchain};

use crate::kinds::{self, Kind, Lifetime, Limits};

/// Storage allows one file for every so many bytes.
pub const BYTES_PER_FILE: u64 = 4096;
/// How long after its time limit a shim ends itself, if no daemon has.
const GRACE_S: u32 = 60;

#[derive(Clone, Debug)]
pub struct SandboxSpec {
    pub id: SandboxId,
    pub kind: &'static Kind,
    pub project: Option<ProjectId>,
    pub operation: Operation,
    pub framework: &'static Framework,
    pub manager: PackageManager,
    /// The sandbox whose project folder this one works in: an install's sealer, or else itself.
    pub folder_owner: SandboxId,
    pub layer: Option<LayerId>,
    /// What a sealer reads besides its scratch volume.
    pub parent_layer: Option<LayerId>,
    pub is_standby: bool,
    pub dependencies: Dependencies,
    pub data: Option<DataMount>,
}

#[derive(Clone, Debug)]
pub struct DataMount {
    pub volume: VolumeId,
    pub read_only: bool,
    /// Whether it gets the folder of the database's socket.
    pub socket: bool,
    /// The volume from which its uid follows: itself, or the one that it is a copy of. This and the
    /// form are looked up when the sandbox is made.
    pub owner: VolumeId,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A filesystem of its own, on a loop device.
    Image,
    /// Where there are no loop devices.
    Folders,
}

impl TryFrom<SandboxConfig> for SandboxSpec {
    type Error = Error;

    fn try_from(config: SandboxConfig) -> Result<Self> {
        let id = SandboxId::try_from(config.sandbox_id)?;
        let new = |kind, operation| Self::new(id, kind, operation);
        let spec = match config.kind.ok_or_else(unsupported)? {
            Requested::Sealer(sealer) => Self {
                project: sealer.project_id.map(ProjectId::try_from).transpose()?,
                layer: Some(sealer.new_layer_id.try_into()?),
                parent_layer: sealer.parent_layer_id.map(LayerId::try_from).transpose()?,
                ..new(&kinds::SEALER, Operation::Seal)
            },
            Requested::Install(install) => {
                let kind = match install.build_tools {
                    true => &kinds::INSTALL_WITH_TOOLS,
                    false => &kinds::INSTALL,
                };
                new(kind, Operation::Install).for_install(install)?
            }
            Requested::ProjectScripts(install) => {
                let kind = match install.build_tools {
                    true => &kinds::PROJECT_SCRIPTS_WITH_TOOLS,
                    false => &kinds::PROJECT_SCRIPTS,
                };
                new(kind, Operation::ProjectScripts).for_install(install)?
            }
            Requested::Git(git) => Self {
                project: Some(git.project_id.try_into()?),
                ..new(&kinds::GIT, Operation::Git)
            },
            Requested::DevServer(server) => new(&kinds::DEV_SERVER, server.operation())
                .for_project(server.project_id, server.toolchain, server.packages)?
                .with_data(server.data, false)?,
            Requested::ReleaseServer(server) => new(&kinds::RELEASE_SERVER, server.operation())
                .for_project(Some(server.project_id), server.toolchain, server.packages)?
                .with_data(server.data, false)?,
            Requested::Migration(job) => new(&kinds::MIGRATION, Operation::Migrate)
                .for_project(job.project_id, job.toolchain, job.packages)?
                .with_data(Some(job.data.ok_or_else(unsupported)?), false)?,
            Requested::Database(database) => Self {
                project: Some(database.project_id.try_into()?),
                ..new(&kinds::DATABASE, Operation::Database)
            }
            .with_data(Some(AppData { volume_id: database.volume_id, database: true }), false)?,
            Requested::DataTool(tool) => {
                let data = tool.data.ok_or_else(unsupported)?;
                let kind = if data.database { &kinds::POSTGRES_TOOL } else { &kinds::DATA_TOOL };
                Self {
                    project: Some(tool.project_id.try_into()?),
                    ..new(kind, Operation::DataTool)
                }
                .with_data(Some(data), tool.read_only)?
            }
            Requested::Browser(browser) => Self {
                project: Some(browser.project_id.try_into()?),
                ..new(&kinds::BROWSER, Operation::Browse)
            },
            Requested::Check(check) => new(&kinds::CHECK, check.operation()).for_project(
                Some(check.project_id),
                check.toolchain,
                check.packages,
            )?,
            Requested::Probe(_) => new(&kinds::PROBE, Operation::Probe),
            Requested::MemoryProbe(_) => new(&kinds::MEMORY_PROBE, Operation::ProbeMemory),
            Requested::ToolchainProbe(_) => new(&kinds::TOOLCHAIN_PROBE, Operation::ProbeToolchain),
        };
        let is_listed = spec.kind.operations.contains(&spec.operation)
            && steps(spec.framework, spec.manager, spec.operation).is_some()
            && (!config.standby || spec.kind.lifetime == Lifetime::Job);
        is_listed.then_some(Self { is_standby: config.standby, ..spec }).ok_or_else(unsupported)
    }
}

fn unsupported() -> Error {
    let message = "the tables have no such kind, framework, package manager and operation";
    Error::new(Code::UnsupportedOperation, message)
}

impl SandboxSpec {
    fn new(id: SandboxId, kind: &'static Kind, operation: Operation) -> Self {
        Self {
            folder_owner: id.clone(),
            id,
            kind,
            project: None,
            operation,
            framework: &NODE,
            manager: PackageManager::Npm,
            layer: None,
            parent_layer: None,
            is_standby: false,
            dependencies: Dependencies::None,
            data: None,
        }
    }

    fn with_data(self, data: Option<AppData>, read_only: bool) -> Result<Self> {
        let Some(AppData { volume_id, database }) = data else { return Ok(self) };
        let volume = VolumeId::try_from(volume_id)?;
        let (owner, form) = (volume.clone(), Form::Image);
        let data = DataMount { volume, read_only, socket: database, owner, form };
        Ok(Self { data: Some(data), ..self })
    }

    pub fn runs_project_code(&self) -> bool {
        !matches!(self.operation, Operation::Database | Operation::DataTool | Operation::Browse)
    }

    pub fn has_broker_door(&self) -> bool {
        self.kind.doors.contains(&Door::Broker)
    }

    pub fn is_database(&self) -> bool {
        self.operation == Operation::Database
    }

    fn for_install(self, install: Install) -> Result<Self> {
        let packages = install.parent_layer_id.map(|layer_id| Packages { layer_id, copy: true });
        Self { folder_owner: install.sealer_id.try_into()?, ..self }.for_project(
            install.project_id,
            install.toolchain,
            packages,
        )
    }

    fn for_project(
        self,
        project: Option<String>,
        toolchain: Option<Toolchain>,
        packages: Option<Packages>,
    ) -> Result<Self> {
        let toolchain = toolchain.ok_or_else(unsupported)?;
        Ok(Self {
            project: project.map(ProjectId::try_from).transpose()?,
            framework: Framework::by_id(&toolchain.framework).ok_or_else(unsupported)?,
            manager: toolchain.package_manager(),
            dependencies: match packages {
                Some(Packages { copy: true, .. }) => Dependencies::Copied,
                Some(_) => Dependencies::Linked,
                None => Dependencies::None,
            },
            layer: packages.map(|packages| packages.layer_id.try_into()).transpose()?,
            ..self
        })
    }

    pub fn limits(&self, settings: &SandboxdSettings) -> Limits {
        (self.kind.limits)(settings, self.framework)
    }

    /// The size of its project folder, which for an install becomes the layer.
    pub fn project_bytes(&self, settings: &SandboxdSettings) -> u64 {
        self.limits(settings).storage_bytes / 8 * self.kind.mounts.project_eighths
    }

    pub fn time_limit_s(&self, settings: &SandboxdSettings) -> u32 {
        (self.kind.time_limit_s)(settings, self.operation)
    }

    pub fn launch(&self, settings: &SandboxdSettings, places: Places) -> Launch {
        // Never less than the half of its whole limit that Node would take by itself.
        let memory_mb = settings.sandbox.memory_mb * self.framework.memory;
        Launch {
            operation: self.operation.into(),
            package_manager: self.manager.into(),
            framework: self.framework.id.to_owned(),
            dependencies: self.dependencies,
            places,
            registry_url: settings.registry_url.clone(),
            threads: settings.sandbox.cpus.ceil() as u32,
            heap_mb: memory_mb.max(memory_mb.midpoint(settings.sandbox.storage_mb)),
            max_layer_bytes: self.project_bytes(settings),
            max_layer_files: self.project_bytes(settings) / BYTES_PER_FILE,
            max_data_bytes: u64::from(settings.data.size_mb) << 20,
            is_standby: self.is_standby,
            lifetime_s: self.time_limit_s(settings).saturating_add(GRACE_S),
        }
    }
}

/// The shim's one argument.
pub fn argument(launch: &Launch) -> Result<String> {
    serde_json::to_string(launch).map_err(|cause| Error::internal("describe a sandbox", cause))
}
