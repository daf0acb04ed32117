//! Makes a sealed layer appear in the project, and seals a new one.
//!
//! A layer mirrors the project's folders: `node_modules` wherever the install made one, and any
//! file that the project's own install scripts generated.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use redstone_frameworks::{Dependencies, Launch, Operation, Places};

use crate::mirror::{Equal, mirror};
use crate::plan::Plan;
use crate::tree_copy::{self, Budget};

/// Folders that tools write their caches to, which must not be links to a read-only layer.
const CACHES: &[&str] = &[".astro", ".cache", ".store", ".tmp", ".vite", ".vite-temp"];

pub fn place(plan: &Plan) -> io::Result<()> {
    let Launch { dependencies, places, .. } = &plan.launch;
    if *dependencies == Dependencies::None {
        return Ok(());
    }
    // What a script left in the previous layer, such as an `.npmrc`, must not steer the next install.
    let generated = plan.operation != Operation::Install;
    place_folder(&places.layer, &places.project, *dependencies, generated)
}

fn place_folder(from: &Path, to: &Path, how: Dependencies, generated: bool) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_dir() && entry.file_name() == "node_modules" {
            match how {
                Dependencies::Linked => link_packages(&source, &target)?,
                _ => tree_copy::copy(&source, &target, &mut { Budget::UNLIMITED })?,
            }
        } else if kind.is_dir() && !target.is_file() {
            place_folder(&source, &target, how, generated)?;
        } else if kind.is_file() && generated && !target.exists() {
            fs::create_dir_all(to)?;
            fs::copy(&source, &target)?;
        }
    }
    Ok(())
}

/// The layer's own links are made again as they are. Being relative, they then lead to the live
/// source of a workspace's packages.
fn link_packages(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        match entry.file_name().to_string_lossy().as_ref() {
            name if CACHES.contains(&name) => {}
            _ if kind.is_symlink() => symlink(fs::read_link(&source)?, &target)?,
            name if kind.is_dir() && (name.starts_with('@') || name == ".bin") => {
                link_packages(&source, &target)?;
            }
            _ => symlink(&source, &target)?,
        }
    }
    Ok(())
}

fn budget(launch: &Launch) -> Budget {
    Budget { bytes: launch.max_layer_bytes, files: launch.max_layer_files }
}

fn sync(layer: &Path) -> io::Result<()> {
    Ok(nix::unistd::syncfs(fs::File::open(layer)?)?)
}

/// Gives a new layer its parent's files while the install runs. [`seal`] mends whatever fails here.
pub fn copy_parent(launch: &Launch) {
    let Places { parent_layer: Some(parent), layer, .. } = &launch.places else { return };
    let _ = tree_copy::copy(parent, layer, &mut budget(launch)).and_then(|()| sync(layer));
}

/// Compares while the install runs, so that [`seal`] has only to see what has changed since.
pub fn compare_with_parent(launch: &Launch) -> Equal {
    let Places { project, layer, parent_layer, .. } = &launch.places;
    parent_layer.as_ref().map(|_| Equal::find(project, layer)).unwrap_or_default()
}

/// Copies the scratch volume to disk, durably, and returns the layer's size.
pub fn seal(launch: &Launch, unchanged: Equal) -> io::Result<u64> {
    let (Places { project, layer, parent_layer, .. }, mut budget) =
        (&launch.places, budget(launch));
    match parent_layer {
        Some(_) => mirror(project, layer, unchanged, &mut budget)?,
        None => tree_copy::copy(project, layer, &mut budget)?,
    }
    sync(layer)?;
    Ok(launch.max_layer_bytes - budget.bytes)
}
