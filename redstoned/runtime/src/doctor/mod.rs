//! Runs the probes of `redstone doctor` in real sandboxes. They hold no project's files or code.

mod findings;

use redstone_common::Result;
use redstone_common::ids::VolumeId;
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::Probe;
use redstone_proto::sandboxd::sandbox_config::Kind;

pub use self::findings::Finding;
use crate::files_door::FilesDoor;
use crate::install::grant::Grant;
use crate::services::Services;
use crate::trial::Browser;
use crate::{Job, Outcome, Progress, job};

pub async fn probe_sandboxes(services: &Services) -> Result<Vec<Finding>> {
    let (around, memory) = tokio::try_join!(
        probe(services, Kind::Probe(Probe {})),
        probe(services, Kind::MemoryProbe(Probe {}))
    )?;
    let mut findings = findings::judge(&around, &memory);
    findings.push(findings::data_cap(&services.volumes.usage(&VolumeId::random()).await?));
    findings.push(findings::browser(Browser::probe(services).await));
    findings.push(findings::toolchain(probe(services, Kind::ToolchainProbe(Probe {})).await));
    Ok(findings)
}

async fn probe(services: &Services, kind: Kind) -> Result<Outcome> {
    let sandbox = services.sandboxes.create(kind.clone()).await?;
    let _grant = match kind {
        Kind::Probe(_) => Some(Grant::open(&services.egressd, &sandbox.id).await?),
        _ => None,
    };
    let begin = |mut door: FilesDoor| async {
        door.commit(Commit::default()).await?;
        Ok((door, ()))
    };
    let (outcome, _) = job::run(&sandbox, Job::Test, &Progress::none(), begin).await?;
    sandbox.destroy().await;
    Ok(outcome)
}
