//! Formats the image of an empty volume, which sandboxd copies, and tries it on a loop device.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use redstone_common::disk_calls::BLOCK_BYTES;
use redstone_common::home::{DISKS, VOLUME_TEMPLATE};
use redstone_common::volume_paths::{DATABASE, FILES};
use redstone_common::{Error, Result, blocking};
use tokio::process::Command;

use super::attachment::{Attachment, open_image};
use crate::layout::if_present;

/// Returns why the kernel cannot cap volumes here, if it cannot. There is then no template.
pub async fn prepare(size_mb: u32) -> Result<Option<String>> {
    let failed = |cause| Error::io("format an empty data volume", cause);
    let staged = Path::new(VOLUME_TEMPLATE).with_added_extension("new");
    let obstacle = match nix::unistd::geteuid().is_root() {
        false => Some("Redstone was not started as root".into()),
        true => match format(&staged, size_mb).await {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Some("mkfs.ext4 is missing; install e2fsprogs".into())
            }
            Err(cause) => return Err(failed(cause)),
            Ok(()) => try_out(&staged).await?,
        },
    };
    match obstacle {
        None => fs::rename(&staged, VOLUME_TEMPLATE).map_err(failed)?,
        Some(_) => [&staged, Path::new(VOLUME_TEMPLATE)]
            .into_iter()
            .try_for_each(|file| if_present(fs::remove_file(file)))
            .map_err(failed)?,
    }
    Ok(obstacle)
}

async fn format(image: &Path, size_mb: u32) -> io::Result<()> {
    // A volume's uid is not known yet, and no sandbox can reach a folder that is not meant for it.
    let content = Path::new(DISKS).join("template.folders");
    for (folder, mode) in [(FILES, 0o777), (DATABASE, 0o777), ("", 0o755)] {
        fs::create_dir_all(content.join(folder))?;
        fs::set_permissions(content.join(folder), Permissions::from_mode(mode))?;
    }
    if_present(fs::remove_file(image))?;
    let file = File::create_new(image)?;
    file.set_len(u64::from(size_mb) << 20)?;
    file.set_permissions(Permissions::from_mode(0o644))?;

    let mut mkfs = Command::new("mkfs.ext4");
    mkfs.env_clear().env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin").stdin(Stdio::null());
    // One file for each 16 KiB, and nothing kept for root.
    mkfs.args(["-q", "-F", "-i", "16384", "-I", "256", "-m", "0", "-e", "remount-ro"]);
    mkfs.args(["-b", &BLOCK_BYTES.to_string(), "-O", "^resize_inode,sparse_super2,metadata_csum"]);
    // Each snapshot copies the journal. A new file needs no zeroing.
    mkfs.args(["-E", "lazy_journal_init=1"]);
    mkfs.args(["-J", &format!("size={}", (size_mb / 128).clamp(4, 64))]);
    let output = mkfs.arg("-d").arg(&content).arg(image).output().await;
    fs::remove_dir_all(content)?;
    let output = output?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}

async fn try_out(image: &Path) -> Result<Option<String>> {
    let image = image.to_owned();
    blocking(move || {
        let attached = open_image(&image).and_then(|image| Attachment::new(&image));
        Ok(attached.err().map(|cause| format!("no loop device can be mounted: {cause}")))
    })
    .await
}
