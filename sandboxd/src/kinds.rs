//! The table of sandbox kinds. A row says all that a sandbox of its kind may have and do.

use redstone_common::config::SandboxdSettings;
use redstone_common::doors::Door;
use redstone_common::images::ImageRole;
use redstone_frameworks::browser::TRIALS_FOR_EACH_JOB;
use redstone_frameworks::{Framework, Operation, probe, standby};

const MIB: u64 = 1024 * 1024;
/// How long a sealer outlives its install's limit, to make its copy.
const SEALING_S: u32 = 120;
/// How many times `timeout.install_s` an install may take if it compiles.
const COMPILING: u32 = 3;
const NO_TIME_LIMIT: u32 = u32::MAX;

#[derive(Debug)]
pub struct Kind {
    pub operations: &'static [Operation],
    pub image: ImageRole,
    pub doors: &'static [Door],
    pub mounts: Mounts,
    pub limits: fn(&SandboxdSettings, &Framework) -> Limits,
    pub lifetime: Lifetime,
    pub time_limit_s: fn(&SandboxdSettings, Operation) -> u32,
}

/// Sizes are in eighths of [`Limits::storage_bytes`].
#[derive(Debug)]
pub struct Mounts {
    pub project: ProjectMount,
    pub project_eighths: u64,
    pub temp_eighths: u64,
    pub layer: LayerMount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProjectMount {
    Tmpfs,
    /// A sealer's scratch volume, to fill.
    SealersScratch,
    /// A scratch volume that is made with this sandbox, to read.
    OwnScratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerMount {
    /// One that exists, to read.
    Sealed,
    /// One that is made with this sandbox, to write.
    New,
}

pub struct Limits {
    /// All that it may write, in all of its filesystems together.
    pub storage_bytes: u64,
    /// Storage included, since the kernel counts what a tmpfs holds as memory.
    pub memory_bytes: u64,
    pub pids: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Started by `Run`, and killed when that call ends.
    Job,
    /// Started by `Start`. It outlives the daemons, and so the engine keeps its log.
    Service,
}

pub const SEALER: Kind = Kind {
    operations: &[Operation::Seal],
    image: ImageRole::Node,
    doors: &[Door::Files],
    mounts: Mounts {
        project: ProjectMount::OwnScratch,
        temp_eighths: 0,
        layer: LayerMount::New,
        ..SCRATCH
    },
    limits: install_limits,
    lifetime: Lifetime::Job,
    time_limit_s: |settings, _| COMPILING * settings.timeout.install_s + SEALING_S,
};

pub const INSTALL: Kind = Kind {
    operations: &[Operation::Install],
    image: ImageRole::Node,
    doors: &[Door::Files, Door::Egress, Door::Broker],
    mounts: SCRATCH,
    limits: install_limits,
    lifetime: Lifetime::Job,
    time_limit_s: |settings, _| settings.timeout.install_s,
};

/// It sees the project's source, and so has no tunnel to the registry.
pub const PROJECT_SCRIPTS: Kind = Kind {
    operations: &[Operation::ProjectScripts],
    doors: &[Door::Files, Door::Broker],
    ..INSTALL
};

pub const INSTALL_WITH_TOOLS: Kind = with_build_tools(INSTALL);
pub const PROJECT_SCRIPTS_WITH_TOOLS: Kind = with_build_tools(PROJECT_SCRIPTS);

const fn with_build_tools(kind: Kind) -> Kind {
    Kind {
        image: ImageRole::Toolchain,
        time_limit_s: |settings, _| COMPILING * settings.timeout.install_s,
        ..kind
    }
}

/// Its broker door leads to one remote (G1).
pub const GIT: Kind = Kind {
    operations: &[Operation::Git],
    image: ImageRole::Toolchain,
    doors: &[Door::Files, Door::Broker],
    mounts: ONLY_TEMP,
    ..INSTALL
};

pub const DEV_SERVER: Kind = Kind {
    operations: &[Operation::Dev, Operation::DevScript, Operation::StartScript],
    image: ImageRole::Node,
    doors: &[Door::Files, Door::Preview, Door::Broker],
    mounts: PRIVATE,
    limits: usual_limits,
    lifetime: Lifetime::Service,
    time_limit_s: |settings, _| settings.preview_lifetime_s,
};

pub const RELEASE_SERVER: Kind = Kind {
    operations: &[Operation::Serve, Operation::StartScript],
    time_limit_s: |_, _| NO_TIME_LIMIT,
    ..DEV_SERVER
};

pub const MIGRATION: Kind = Kind {
    operations: &[Operation::Migrate],
    doors: &[Door::Files],
    time_limit_s: |settings, _| settings.timeout.build_s,
    ..CHECK
};

/// It gets the database's folder of its volume, where every other kind gets the files.
pub const DATABASE: Kind = Kind {
    operations: &[Operation::Database],
    image: ImageRole::Postgres,
    doors: &[Door::Files],
    mounts: ONLY_TEMP,
    limits: |settings, _| Limits {
        storage_bytes: 8 * MIB,
        memory_bytes: u64::from(settings.sandbox.memory_mb).max(384) * MIB,
        // A process for each connection.
        pids: pids_for_many_processes(settings, 128),
    },
    lifetime: Lifetime::Service,
    time_limit_s: |_, _| NO_TIME_LIMIT,
};

/// Its `/tmp` can hold a copy of the largest file.
pub const DATA_TOOL: Kind = Kind {
    operations: &[Operation::DataTool],
    image: ImageRole::Node,
    doors: &[Door::Files],
    mounts: ONLY_TEMP,
    limits: |settings, framework| limits(settings, framework, settings.data.size_mb.into()),
    lifetime: Lifetime::Job,
    time_limit_s: |_, _| 3600,
};

pub const POSTGRES_TOOL: Kind = Kind { image: ImageRole::Postgres, ..DATA_TOOL };

/// Its preview door leads to one instance of one app (B1).
pub const BROWSER: Kind = Kind {
    operations: &[Operation::Browse],
    image: ImageRole::Browser,
    doors: &[Door::Files, Door::Preview],
    mounts: ONLY_TEMP,
    limits: |settings, _| Limits {
        storage_bytes: 256 * MIB,
        memory_bytes: (u64::from(settings.sandbox.memory_mb).max(768) + 256) * MIB,
        pids: pids_for_many_processes(settings, 256),
    },
    lifetime: Lifetime::Job,
    time_limit_s: |_, _| 3600,
};

pub const CHECK: Kind = Kind {
    operations: &[
        Operation::Typecheck,
        Operation::TypecheckScript,
        Operation::Lint,
        Operation::Build,
        Operation::Test,
    ],
    image: ImageRole::Node,
    doors: &[Door::Files, Door::Broker],
    mounts: PRIVATE,
    limits: usual_limits,
    lifetime: Lifetime::Job,
    time_limit_s: |settings, operation| match operation {
        Operation::Typecheck | Operation::TypecheckScript => settings.timeout.typecheck_s,
        Operation::Lint => settings.timeout.lint_s,
        Operation::Test => settings.timeout.test_s,
        _ => settings.timeout.build_s,
    },
};

/// It has the egress door to be refused there.
pub const PROBE: Kind = Kind {
    operations: &[Operation::Probe],
    image: ImageRole::Node,
    doors: &[Door::Files, Door::Egress],
    mounts: PRIVATE,
    limits: |_, _| Limits {
        storage_bytes: u64::from(probe::STORAGE_MB) * MIB,
        memory_bytes: u64::from(probe::MEMORY_MB) * MIB,
        pids: probe::PIDS,
    },
    lifetime: Lifetime::Job,
    time_limit_s: |_, _| probe::SECONDS,
};

pub const MEMORY_PROBE: Kind =
    Kind { operations: &[Operation::ProbeMemory], doors: &[Door::Files], ..PROBE };

pub const TOOLCHAIN_PROBE: Kind =
    Kind { operations: &[Operation::ProbeToolchain], image: ImageRole::Toolchain, ..MEMORY_PROBE };

const PRIVATE: Mounts = Mounts {
    project: ProjectMount::Tmpfs,
    project_eighths: 7,
    temp_eighths: 1,
    layer: LayerMount::Sealed,
};

const ONLY_TEMP: Mounts = Mounts { project_eighths: 0, temp_eighths: 8, ..PRIVATE };

const SCRATCH: Mounts = Mounts {
    project: ProjectMount::SealersScratch,
    project_eighths: 6,
    temp_eighths: 2,
    layer: LayerMount::Sealed,
};

/// Twice what the settings call for, since sandboxes that await their removal count too.
pub fn max_sandboxes(settings: &SandboxdSettings) -> usize {
    let jobs = (1 + standby::FOR_EACH_JOB) * settings.sandbox.max_jobs;
    let (jobs_and_sealers, probes) = (2 * jobs, 2);
    // Each app may have a database, and a migration or a data tool.
    let for_apps = 3 * (settings.max_dev_servers + settings.max_release_servers);
    // Each has a server, a database, a browser, and a migration or a data tool.
    let for_trials = 4 * TRIALS_FOR_EACH_JOB * settings.sandbox.max_jobs;
    2 * (for_apps + for_trials + jobs_and_sealers + probes) as usize
}

/// Under gVisor each process takes a dozen of the host's.
fn pids_for_many_processes(settings: &SandboxdSettings, least: u32) -> u32 {
    settings.sandbox.pids.max(if settings.sandbox.runtime.is_empty() { least } else { 2048 })
}

fn usual_limits(settings: &SandboxdSettings, framework: &Framework) -> Limits {
    limits(settings, framework, settings.sandbox.storage_mb.into())
}

fn install_limits(settings: &SandboxdSettings, framework: &Framework) -> Limits {
    limits(settings, framework, 2 * u64::from(settings.sandbox.storage_mb))
}

fn limits(settings: &SandboxdSettings, framework: &Framework, storage_mb: u64) -> Limits {
    let memory_mb = u64::from(settings.sandbox.memory_mb) * u64::from(framework.memory);
    Limits {
        storage_bytes: storage_mb * MIB,
        memory_bytes: (memory_mb + storage_mb) * MIB,
        pids: settings.sandbox.pids,
    }
}
