//! One image on a loop device, with its filesystem mounted where no path leads.
//!
//! The kernel frees the device when its last holder has gone, however that one ends. The image's
//! lock passes to the device and lasts just as long, so no image is ever on two devices.

use std::ffi::CString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;
use nix::sys::statvfs::fstatvfs;
use redstone_common::disk_calls;
use redstone_proto::supervisor::DiskUsage;

/// ext4's own eleven, and the two folders at the top.
const INODES_WHEN_EMPTY: u64 = 13;
/// Another process may take a free device first, and one that is being freed cannot be opened.
const ATTEMPTS: usize = 500;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(10);

pub struct Attachment {
    /// The top of the filesystem, under which nothing is ever opened.
    pub top: File,
    device: File,
    /// Such as `loop7`.
    name: String,
    errors_at_first: Option<String>,
    /// Held while the filesystem is frozen.
    pub freezing: tokio::sync::Mutex<()>,
}

/// sandboxd owns the folders on the way, so no link is followed.
pub fn open_image(path: &Path) -> io::Result<File> {
    let how = OpenHow::new()
        .flags(OFlag::O_RDWR | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    let image = File::from(openat2(AT_FDCWD, path, how)?);
    match image.metadata()?.is_file() {
        true => Ok(image),
        false => Err(io::Error::other("the image is not a file")),
    }
}

pub fn is_on_a_device(image: &File) -> bool {
    matches!(image.try_lock(), Err(TryLockError::WouldBlock))
}

impl Attachment {
    /// Takes over the device that has `image`, or else gives it a free one.
    pub fn new(image: &File) -> io::Result<Self> {
        for _ in 0..ATTEMPTS {
            let device = match image.try_lock() {
                Ok(()) => take_free_device(image)?,
                Err(TryLockError::WouldBlock) => find_device(image)?,
                Err(TryLockError::Error(cause)) => return Err(cause),
            };
            match device {
                Some((name, device)) => return Self::mount(name, device),
                None => std::thread::sleep(BETWEEN_ATTEMPTS),
            }
        }
        Err(io::Error::other("no loop device can be had"))
    }

    fn mount(name: String, device: File) -> io::Result<Self> {
        let mount = disk_calls::mount_nowhere(&CString::new(format!("/dev/{name}"))?)?;
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let top = openat(&mount, ".", flags, Mode::empty())?.into();
        let errors_at_first = error_count(&name);
        Ok(Self { top, device, name, errors_at_first, freezing: Default::default() })
    }

    pub fn device_path(&self) -> PathBuf {
        Path::new("/dev").join(&self.name)
    }

    pub fn has(&self, image: &File) -> bool {
        backs(image, &self.device)
    }

    pub fn usage(&self, image: &File) -> io::Result<DiskUsage> {
        let counts = fstatvfs(&self.top)?;
        Ok(DiskUsage {
            used_bytes: (counts.blocks() - counts.blocks_free()) * counts.fragment_size(),
            free_bytes: counts.blocks_available() * counts.fragment_size(),
            cap_bytes: image.metadata()?.len(),
            files: (counts.files() - counts.files_free()).saturating_sub(INODES_WHEN_EMPTY),
            failed: error_count(&self.name) != self.errors_at_first,
        })
    }

    /// Blocks count as free only once their release is in the journal.
    pub fn trim(&self) -> io::Result<()> {
        nix::unistd::syncfs(&self.top)?;
        disk_calls::trim(&self.top)
    }
}

fn error_count(name: &str) -> Option<String> {
    fs::read_to_string(format!("/sys/fs/ext4/{name}/errors_count")).ok()
}

fn open_device(name: &str) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(Path::new("/dev").join(name))
}

fn backs(image: &File, device: &File) -> bool {
    let (backing, image) = (disk_calls::loop_backing(device), image.metadata());
    matches!((backing, image), (Ok(backing), Ok(image)) if backing == (image.dev(), image.ino()))
}

fn take_free_device(image: &File) -> io::Result<Option<(String, File)>> {
    let name = format!("loop{}", disk_calls::free_loop_number(&open_device("loop-control")?)?);
    let configured = open_device(&name)
        .and_then(|device| disk_calls::configure_loop(&device, image).map(|()| device));
    match configured {
        Err(cause) if matches!(cause.raw_os_error(), Some(libc::EBUSY | libc::ENXIO)) => Ok(None),
        configured => Ok(Some((name, configured?))),
    }
}

fn find_device(image: &File) -> io::Result<Option<(String, File)>> {
    let in_use = fs::read_dir("/sys/block")?.flatten().filter(|it| it.path().join("loop").exists());
    let names = in_use.filter_map(|entry| entry.file_name().into_string().ok());
    let mut devices = names.filter_map(|name| open_device(&name).ok().map(|device| (name, device)));
    Ok(devices.find(|(_, device)| backs(image, device)))
}
