//! Apps' data as a backup holds it: an export for each app that has written any (T6).

use std::fs::File;
use std::io::{self, Seek};

use nix::sys::statvfs::fstatvfs;
use redstone_common::ids::{ProjectId, VolumeId};
use redstone_common::{Code, Error, Result};
use redstone_store::Db;
use redstone_workspace::Environment;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::removals::Hold;
use super::{Data, staged};

const PIECE_BYTES: usize = 1 << 20;

/// The copy of the database names none of this home's volumes or snapshots, so that whatever is
/// restored from it cannot change them.
const DETACH: &str = "DELETE FROM data_snapshots; DELETE FROM data_removals;
    DELETE FROM volumes WHERE project_id IS NULL;
    UPDATE volumes SET id = 'vo' || lower(hex(randomblob(8))),
        database_sandbox = NULL, before_migration = NULL, migrated = NULL, left_cluster = 0;";

/// One app's data. It stays while this lives, even if its project is deleted.
pub struct HeldData {
    pub project: ProjectId,
    pub environment: Environment,
    pub project_name: String,
    volume: VolumeId,
    postgres: Option<u32>,
    _hold: Hold,
}

pub struct Export {
    pub file: File,
    /// Of what it cannot hold.
    pub notices: Vec<String>,
}

impl HeldData {
    /// Its export's name in a backup.
    pub fn entry(&self) -> String {
        staged::name(&self.project, self.environment)
    }
}

impl Data {
    /// Holds every app that `db` lists.
    pub async fn hold_all(&self, db: &Db) -> Result<Vec<HeldData>> {
        let query = "SELECT project_id, name, environment = 'published', volumes.id, postgres_major \
            FROM volumes JOIN projects ON projects.id = project_id WHERE state = 'ready'";
        let rows: Vec<(String, String, bool, String, Option<u32>)> = db
            .read(move |db| db.prepare(query)?.query_map([], |row| row.try_into())?.collect())
            .await?;
        let mut all = Vec::new();
        for (project, project_name, is_published, volume, postgres) in rows {
            all.push(HeldData {
                project: project.try_into()?,
                environment: Environment::published_if(is_published),
                project_name,
                _hold: self.removals.hold(&volume),
                volume: volume.try_into()?,
                postgres,
            });
        }
        Ok(all)
    }

    /// Makes a copy of the database fit for a backup. Blocks.
    pub fn detach(copy: &Db) -> Result<()> {
        copy.call_blocking(|db| db.execute_batch(DETACH))
    }

    /// The app's export, or nothing if it has written nothing. A new one goes into `spool`, an empty
    /// file, since a backup states each entry's size before its content.
    pub async fn export_held(&self, app: &HeldData, mut spool: File) -> Result<Option<Export>> {
        if let Some(waiting) = staged::open(&app.project, app.environment).await? {
            return Ok(Some(Export { file: waiting, notices: Vec::new() }));
        }
        if !self.measure(&app.volume).await?.written {
            return Ok(None);
        }
        let (mut writer, reader) = tokio::io::duplex(PIECE_BYTES);
        let source = Some((app.volume.clone(), app.postgres));
        let export = async move {
            self.export_copy(&app.project, app.environment, source, &mut writer).await
        };
        // If the spool stops, the export ends on a closed pipe, and the spool's error is the cause.
        let (notices, spooled) = tokio::join!(export, self.fill(&spool, reader));
        let notices = spooled.and(notices)?;
        spool.rewind().map_err(failed)?;
        Ok(Some(Export { file: spool, notices }))
    }

    /// An export can be many times larger than its volume, so it too leaves the disk's reserve.
    async fn fill(&self, spool: &File, mut export: DuplexStream) -> Result<()> {
        let mut writer = tokio::fs::File::from_std(spool.try_clone().map_err(failed)?);
        let mut piece = vec![0; PIECE_BYTES];
        loop {
            let length = export.read(&mut piece).await.map_err(failed)?;
            if length == 0 {
                return writer.flush().await.map_err(failed);
            }
            let disk = fstatvfs(spool).map_err(|cause| failed(cause.into()))?;
            let bytes = |blocks: u64| blocks * disk.fragment_size();
            let reserve = self.services.settings.data.reserve_bytes(bytes(disk.blocks()));
            if bytes(disk.blocks_available()) < reserve {
                let message = "the disk is nearly full (data.disk_reserve_mb), and a backup needs \
                    room there for one app's export at a time; free some space and try again";
                return Err(Error::new(Code::DiskFull, message));
            }
            writer.write_all(&piece[..length]).await.map_err(failed)?;
        }
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("write the export", cause)
}
