//! The engine's side of data volumes: its volumes for them, and the containers that have them.

use std::collections::HashMap;

use bollard::models::{ContainerSummary, ContainerSummaryStateEnum, VolumeCreateRequest};
use bollard::query_parameters::{ListContainersOptions, ListVolumesOptions, RemoveVolumeOptions};
use redstone_common::ids::{SandboxId, VolumeId};
use redstone_common::metrics::Metric;
use redstone_common::{Code, Error, Result, lock};

use super::data_spec::{
    self, ACCESS_LABEL, AS_APP, AS_DATABASE, AS_READER, DATA_LABEL, VOLUME_LABEL,
};
use super::engine::{self, failure, status};
use super::{DockerProvider, Uids, spec};
use crate::provider::{Excess, SandboxProvider};
use crate::sandbox_spec::{Form, SandboxSpec};

/// A container that has a data volume, in any state.
pub struct DataUser {
    pub id: SandboxId,
    pub volume: VolumeId,
    pub is_writer: bool,
    /// A writer that runs, and is not frozen.
    pub is_writing: bool,
    pub is_database: bool,
    /// A server or a migration.
    is_app: bool,
}

fn with_labels(labels: Vec<String>) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), labels)]))
}

impl DockerProvider {
    pub(super) async fn prepare_data(&self, sandbox: &SandboxSpec, uids: Uids) -> Result<()> {
        let Some(data) = &sandbox.data else { return Ok(()) };
        if sandbox.is_database() {
            self.vet_sockets().await?;
        }
        // One whose removal failed may still run, and under gVisor no lock would keep two apart.
        for earlier in self.data_users(Some(&data.volume)).await? {
            if earlier.is_database && sandbox.is_database()
                || earlier.is_app && sandbox.runs_project_code()
            {
                self.destroy(&earlier.id).await?;
            }
        }
        if data.socket {
            let uid = uids.of_sandbox(sandbox);
            self.make_exactly(data_spec::socket_volume(&data.volume, uid, &self.settings)).await?;
        }
        self.make_data_volume(&data.volume, data.form).await
    }

    async fn vet_sockets(&self) -> Result<()> {
        let runtime = &self.settings.sandbox.runtime;
        if runtime.is_empty() {
            return Ok(());
        }
        let info = self.docker().await?.info().await;
        let info = info.map_err(|cause| failure("describe the engine", cause))?;
        let known = info.runtimes.unwrap_or_default().remove(runtime);
        match engine::shares_sockets(&known.and_then(|it| it.runtime_args).unwrap_or_default()) {
            true => Ok(()),
            false => Err(Error::new(
                Code::InvalidConfig,
                format!(
                    "under the runtime \"{runtime}\" an app cannot reach its database; change that \
                     runtime's --host-uds to \"all\" in the engine's daemon.json, and reload it"
                ),
            )),
        }
    }

    pub async fn make_data_volume(&self, volume: &VolumeId, form: Form) -> Result<()> {
        self.make_exactly(data_spec::data_volume(volume, form, &self.settings)).await
    }

    /// Asked for a name that exists, the engine keeps the old volume, whatever that mounts.
    async fn make_exactly(&self, wanted: VolumeCreateRequest) -> Result<()> {
        let made = self.docker().await?.create_volume(wanted.clone()).await;
        let made = made.map_err(|cause| failure("make a volume", cause))?;
        if Some(&made.options) == wanted.driver_opts.as_ref() {
            return Ok(());
        }
        self.remove_volume(&made.name).await?;
        self.make_volume(wanted).await
    }

    /// Says whether they are gone, which they cannot be while a container has them.
    pub async fn remove_data_volumes(&self, volume: &VolumeId) -> Result<bool> {
        for name in [self.name(volume), self.name(&data_spec::socket_id(volume))] {
            match self.docker().await?.remove_volume(&name, None::<RemoveVolumeOptions>).await {
                Err(cause) if status(&cause) == Some(409) => return Ok(false),
                removed => super::unless(&[404], "remove a volume", removed)?,
            }
        }
        Ok(true)
    }

    /// Those for which the engine has a volume.
    pub async fn data_volumes(&self) -> Result<Vec<VolumeId>> {
        let filters = with_labels(vec![format!("{DATA_LABEL}={}", self.settings.instance)]);
        let listed = self.docker().await?.list_volumes(Some(ListVolumesOptions { filters })).await;
        let listed = listed.map_err(|cause| failure("list volumes", cause))?.volumes;
        let names = listed.iter().flatten().map(|volume| volume.name.trim_end_matches("-socket"));
        Ok(names.filter_map(|name| self.id_in(name)).collect())
    }

    /// Of one volume, or of all.
    pub async fn data_users(&self, volume: Option<&VolumeId>) -> Result<Vec<DataUser>> {
        let filters = with_labels(vec![
            format!("{}={}", spec::INSTANCE_LABEL, self.settings.instance),
            volume.map_or(VOLUME_LABEL.into(), |volume| format!("{VOLUME_LABEL}={volume}")),
        ]);
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let listed = self.docker().await?.list_containers(Some(options)).await;
        let listed = listed.map_err(|cause| failure("list sandboxes", cause))?;
        Ok(listed.iter().filter_map(|container| self.data_user(container)).collect())
    }

    fn data_user(&self, container: &ContainerSummary) -> Option<DataUser> {
        let labels = container.labels.as_ref()?;
        let access = labels.get(ACCESS_LABEL)?;
        let is_running = container.state == Some(ContainerSummaryStateEnum::RUNNING);
        Some(DataUser {
            id: container.names.iter().flatten().find_map(|name| self.id_in(name))?,
            volume: labels.get(VOLUME_LABEL)?.parse().ok()?,
            is_writer: access != AS_READER,
            is_writing: access != AS_READER && is_running,
            is_database: access == AS_DATABASE,
            is_app: access == AS_APP,
        })
    }

    /// Kills them, since they could write a great deal while they wound down.
    pub async fn stop_writers(&self, volume: &VolumeId, excess: Excess) -> Result<()> {
        let reason = if excess == Excess::Volume { "volume_full" } else { "disk_full" };
        for writer in self.data_users(Some(volume)).await? {
            if writer.is_writing {
                tracing::warn!(sandbox = %writer.id, %volume, reason, "stopping a writer");
                Metric::WritersStopped.count(reason);
                lock(&self.stopped).insert(writer.id.clone(), excess);
                self.kill(&writer.id).await?;
            }
        }
        Ok(())
    }
}
