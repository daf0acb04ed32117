//! Runs the probes of `redstone doctor` in real sandboxes. They hold no project's files or code.

mod findings;

use redstone_common::Result;
use redstone_frameworks::{NODE, Operation, PackageManager};
use redstone_proto::door::Commit;
use redstone_proto::sandboxd::SandboxConfig;
use redstone_proto::v1::Finding;

use crate::files_door::FilesDoor;
use crate::install::grant::Grant;
use crate::{Job, Outcome, Progress, Runtime, job};

impl Runtime {
    /// Fails only if no sandbox can be run.
    pub async fn probe_sandboxes(&self) -> Result<Vec<Finding>> {
        let (around, memory) =
            tokio::try_join!(self.probe(Operation::Probe), self.probe(Operation::ProbeMemory))?;
        Ok(findings::judge(&around, &memory))
    }

    async fn probe(&self, operation: Operation) -> Result<Outcome> {
        let config = SandboxConfig {
            operation: operation.into(),
            framework: NODE.id.into(),
            package_manager: PackageManager::Npm.into(),
            ..Default::default()
        };
        let sandbox = self.shared.sandboxes.create(config).await?;
        let _grant = match operation {
            Operation::Probe => Some(Grant::open(&self.shared.egressd, &sandbox.id).await?),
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
}
