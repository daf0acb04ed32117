//! A small filesystem for a test to fill.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use nix::mount::{MntFlags, MsFlags, mount, umount2};

pub struct SmallDisk(PathBuf);

impl SmallDisk {
    pub fn mount(folder: PathBuf, megabytes: u32) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let size = format!("size={megabytes}m");
        mount(Some("tmpfs"), &folder, Some("tmpfs"), MsFlags::empty(), Some(size.as_str()))
            .unwrap();
        Self(folder)
    }

    pub fn fill(&self) {
        let mut filler = File::create(self.0.join("filler")).unwrap();
        let full = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
    }

    pub fn remove_filler(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}
