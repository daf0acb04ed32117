//! The installation as a whole: what it is, whether its model answers, and its backup.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use redstone_common::backup::{FIRST_ENTRY, FORMAT, LAST_ENTRY};
use redstone_common::{Error, Result, home};
use redstone_proto::v1;
use redstone_store::Db;

use super::Service;
use crate::accounts::audit::Target;
use crate::caller::Caller;
use crate::catalog;
use crate::streams::{Events, download, produce};

impl Service {
    pub async fn get_server(&self, _: &Caller, _: v1::GetServerRequest) -> Result<v1::ServerInfo> {
        Ok(v1::ServerInfo {
            version: env!("CARGO_PKG_VERSION").into(),
            isolated: self.is_isolated(),
            provider: self.settings.ai.provider.clone(),
            model: self.settings.ai.model.clone(),
            daemons: super::monitoring::daemons().await,
        })
    }

    pub async fn test_model(
        &self,
        _: &Caller,
        request: v1::TestModelRequest,
    ) -> Result<v1::ModelReport> {
        self.models.test(request.model).await
    }

    pub async fn backup(
        &self,
        caller: &Caller,
        _: v1::BackupRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        caller.require_admin()?;
        self.audit(caller, "server.backup", Target::Server).await;
        tracing::info!(%caller, "making a backup");
        let service = self.clone();
        Ok(produce(|to| async move {
            let no_deleting = service.deleting.clone().write_owned().await;
            download(&to, move |sink| {
                let _no_deleting = no_deleting;
                service.write_backup(sink)
            })
            .await
        }))
    }

    fn write_backup(&self, sink: &mut dyn Write) -> Result<()> {
        let failed = |cause| Error::io("write the backup", cause);
        let in_data = |path: &'static str| &path[home::DATA.len() + 1..];
        let scratch = tempfile::tempdir().map_err(failed)?;
        let copy = scratch.path().join("database");
        self.db.copy_to(&copy)?;
        // The copy says which projects belong, so one made meanwhile is wholly left out.
        let ids = Db::open(&copy)?.call_blocking(|db| catalog::ready_ids(db))?;

        let mut archive = tar::Builder::new(sink);
        append(&mut archive, FIRST_ENTRY, &format!("{FORMAT}\n")).map_err(failed)?;
        File::open(&copy)
            .and_then(|mut file| archive.append_file(Path::new(in_data(home::DATABASE)), &mut file))
            .map_err(failed)?;
        self.workspaces.backup(&mut archive, in_data(home::WORKSPACES), &ids)?;
        append(&mut archive, LAST_ENTRY, "").and_then(|()| archive.finish()).map_err(failed)
    }
}

fn append(archive: &mut tar::Builder<impl Write>, name: &str, content: &str) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    header.set_mode(0o600);
    archive.append_data(&mut header, name, content.as_bytes())
}
