//! The installation as a whole: what it is, whether its model answers, and its backups.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use redstone_common::launch::BackupFolder;
use redstone_common::{Result, holding};
use redstone_proto::v1;

use super::Service;
use crate::access::{Admission, Caller, Queue};
use crate::accounts::audit::Target;
use crate::backup::{self, Health};
use crate::streams::{Events, download, notice, produce, send};
use crate::tasks::has_own_key;
use crate::wire;

impl Service {
    pub async fn get_server(&self, _: &Caller, _: v1::GetServerRequest) -> Result<v1::ServerInfo> {
        let v1::ServerModel { provider, model, problem, .. } = self.models.describe().await?;
        Ok(v1::ServerInfo {
            version: env!("CARGO_PKG_VERSION").into(),
            isolated: self.is_isolated(),
            provider,
            model,
            model_ready: problem.is_empty(),
            daemons: super::monitoring::daemons().await,
        })
    }

    pub async fn test_model(
        &self,
        caller: &Caller,
        request: v1::TestModelRequest,
    ) -> Result<v1::ModelReport> {
        if !has_own_key(request.model.as_ref()) && !caller.user.admin {
            let prices = self.models.choose(request.model.clone()).await?.prices;
            self.tasks.spending.charge_a_test(&caller.user.id, prices).await?;
        }
        let test = self.models.test(request.model, caller.user.admin);
        Admission::of_user(&self.db, caller).call(test).await
    }

    pub async fn backup(
        &self,
        caller: &Caller,
        request: v1::BackupRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        let turn = self.queues.enter(Queue::Archive, &caller.user.id).await;
        self.audit(caller, "server.backup", Target::Server).await;
        tracing::info!(%caller, "making a backup");
        let (db, workspaces) = (self.db.clone(), self.workspaces.clone());
        let runtime = self.runtime.clone();
        Ok(produce(|to| {
            holding(Some(turn), async move {
                let written = download(&to, move |sink| {
                    backup::write(&db, &workspaces, &runtime, request.partial, sink)
                });
                for text in written.await?.notices {
                    tracing::warn!("{}", text.escape_debug());
                    send(&to, notice(text)).await?;
                }
                Ok(())
            })
        }))
    }

    /// An app can make its own export fail, so a scheduled backup does not insist on every app's data.
    pub fn schedule_backups(&self, folder: Result<BackupFolder<Arc<OwnedFd>>, String>) {
        let (db, workspaces) = (self.db.clone(), self.workspaces.clone());
        let runtime = self.runtime.clone();
        self.backups.start(folder, self.settings.backup.clone(), move |sink| {
            backup::write(&db, &workspaces, &runtime, true, sink)
        });
    }

    pub async fn get_backups(&self, _: &Caller, _: v1::GetBackupsRequest) -> Result<v1::Backups> {
        let (report, settings) = (self.backups.report(), &self.settings.backup);
        let now = redstone_store::now() / 1000;
        let health = report.health(settings.every.seconds as i64, now);
        let newest = match report.newest(now).map(|newest| jiff::Timestamp::from_second(newest.at))
        {
            Some(Ok(at)) => format!("The newest is from {}.", at.strftime("%Y-%m-%d %H:%M UTC")),
            _ => "There is none yet.".into(),
        };
        let warning = match health {
            Health::Off | Health::Pending | Health::Ok => String::new(),
            Health::Incomplete => "The newest scheduled backup lacks the data of an app.".into(),
            Health::Old => format!("A scheduled backup is overdue. {newest}"),
            Health::Failed => format!("The last scheduled backup failed. {newest}"),
        };
        let files = report.files.iter().map(|file| v1::BackupFile {
            name: file.name(),
            created_at: wire::time(file.at * 1000),
            bytes: file.bytes,
            partial: file.is_partial,
        });
        Ok(v1::Backups {
            state: health.as_str().into(),
            warning,
            files: files.collect(),
            failure: report.failure.unwrap_or_default(),
            folder: report.folder,
            every_seconds: settings.every.seconds as u32,
            keep: settings.keep,
        })
    }
}
