//! What is refused while the host's disk is nearly full, or a volume is past a cap that only we keep.

use std::sync::atomic::Ordering::Relaxed;

use redstone_common::home::VOLUMES;
use redstone_common::ids::VolumeId;
use redstone_common::{Code, Error, Result};

use super::content::Content;
use super::{Volumes, failure};
use crate::sandbox_spec::Form;

pub struct Room {
    pub free: u64,
    /// What apps must leave free.
    pub reserve: u64,
}

impl Volumes {
    pub(super) fn cap_bytes(&self) -> u64 {
        u64::from(self.settings.data.size_mb) << 20
    }

    pub(super) fn room(&self) -> Result<Room> {
        let disk = nix::sys::statvfs::statvfs(VOLUMES).map_err(|cause| failure(cause.into()))?;
        let bytes = |blocks: u64| blocks * disk.fragment_size();
        let reserve = self.settings.data.reserve_bytes(bytes(disk.blocks()));
        Ok(Room { free: bytes(disk.blocks_available()), reserve })
    }

    pub(super) fn refuse_without_room(&self, wanted: u64) -> Result<()> {
        let Room { free, reserve } = self.room()?;
        let free = free.saturating_sub(self.pending_bytes.load(Relaxed));
        if free >= reserve.saturating_add(wanted) {
            return Ok(());
        }
        let message = format!(
            "the disk is nearly full: {} MB are free, and apps' data must leave {} MB \
             (data.disk_reserve_mb); free some space and try again",
            free >> 20,
            reserve >> 20
        );
        Err(Error::new(Code::DiskFull, message))
    }

    /// An app that was stopped for writing must not gain ground with each start. One that has never
    /// written may start.
    pub(super) async fn refuse_if_full(&self, volume: &VolumeId) -> Result<()> {
        let is_folders = Content::live(volume).form().map_err(failure)? == Some(Form::Folders);
        let room = self.refuse_without_room(0);
        if room.is_ok() && !is_folders {
            return Ok(());
        }
        match self.used_bytes(volume).await? {
            0 => Ok(()),
            used if is_folders && used > self.cap_bytes() => Err(Error::new(
                Code::LimitExceeded,
                format!(
                    "the app's data takes {} MB, and data.size_mb allows {}; delete some of it, \
                     restore a snapshot, or raise that setting",
                    used.div_ceil(1 << 20),
                    self.settings.data.size_mb
                ),
            )),
            _ => room,
        }
    }
}
