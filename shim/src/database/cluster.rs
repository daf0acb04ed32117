//! Finds a volume's cluster, or makes it in one step from the image's. An existing one is never replaced.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    Cluster(PathBuf),
    OtherVersion { stored: String, image: String },
}

pub fn find_or_copy(template: &Path, folder: &Path) -> io::Result<Found> {
    let cluster = folder.join("cluster");
    if !cluster.try_exists()? {
        let staged = folder.join("cluster.new");
        let _ = fs::remove_dir_all(&staged);
        copy(template, &staged).inspect_err(|_| drop(fs::remove_dir_all(&staged)))?;
        let folder = File::open(folder)?;
        nix::unistd::syncfs(&folder)?;
        fs::rename(staged, &cluster)?;
        folder.sync_all()?;
    }
    let version = |cluster: &Path| match fs::read_to_string(cluster.join("PG_VERSION")) {
        Ok(text) => Ok(text.trim().to_owned()),
        Err(cause) => Err(io::Error::other(format!("cannot read a cluster's version: {cause}"))),
    };
    let (stored, image) = (version(&cluster)?, version(template)?);
    Ok(if stored == image {
        Found::Cluster(cluster)
    } else {
        Found::OtherVersion { stored, image }
    })
}

fn copy(source: &Path, target: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(target)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let target = target.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?;
        } else {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(target)?;
            io::copy(&mut File::open(entry.path())?, &mut file)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_copy_is_made_again_and_a_whole_one_is_never_touched() {
        let [template, folder] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (template, folder) = (template.path(), folder.path());
        fs::create_dir(template.join("base")).unwrap();
        fs::write(template.join("base/1"), "empty").unwrap();
        fs::write(template.join("PG_VERSION"), "15\n").unwrap();
        fs::create_dir_all(folder.join("cluster.new/base")).unwrap();
        fs::write(folder.join("cluster.new/base/1"), "em").unwrap();

        let (cluster, table) = (folder.join("cluster"), folder.join("cluster/base/1"));
        assert_eq!(find_or_copy(template, folder).unwrap(), Found::Cluster(cluster.clone()));
        assert_eq!(fs::read(&table).unwrap(), b"empty");

        fs::write(&table, "rows").unwrap();
        fs::write(template.join("PG_VERSION"), "17\n").unwrap();
        let refused = Found::OtherVersion { stored: "15".into(), image: "17".into() };
        assert_eq!(find_or_copy(template, folder).unwrap(), refused);
        fs::remove_file(cluster.join("PG_VERSION")).unwrap();
        assert!(find_or_copy(template, folder).is_err());
        assert_eq!(fs::read(&table).unwrap(), b"rows");
    }
}
