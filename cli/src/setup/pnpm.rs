//! Puts one exact release of pnpm into the home's tools, which every sandbox gets read-only.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use redstone_common::config::Config;

use super::programs::{npm, on_path, stdout_of};

/// The last major release that runs on Node 20 and needs no binary for the platform.
pub const VERSION: &str = "10.34.10";
const SHA512: &str =
    "0/VP2B0ZRYbSINWus5ieYnqjzQrYomFiuuKkpuCkF41emQVtjTP2MDSwYz2pQsf1n4Q7q6Nxapg3qCbJqqAeSg==";

pub fn installed_version(tools: &Path) -> Option<String> {
    let manifest = fs::read(tools.join("pnpm/package.json")).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
    Some(manifest["version"].as_str()?.to_owned())
}

pub fn install(tools: &Path, config: &Config) -> io::Result<()> {
    fs::create_dir_all(tools.join("bin"))?;
    let stage = tempfile::tempdir_in(tools)?;
    let cached = cache_file().and_then(|file| fs::read(file).ok());
    let tarball = match cached.filter(|tarball| is_pinned(tarball)) {
        Some(tarball) => tarball,
        None => fetch(stage.path(), config)?,
    };
    tar::Archive::new(flate2::read::GzDecoder::new(&tarball[..])).unpack(stage.path())?;
    let (package, link) = (stage.path().join("package"), stage.path().join("link"));
    open_folders(&package)?;
    if tools.join("pnpm").exists() {
        fs::rename(tools.join("pnpm"), stage.path().join("old"))?;
    }
    symlink("../pnpm/bin/pnpm.cjs", &link)?;
    fs::rename(link, tools.join("bin/pnpm"))?;
    open_folders(&tools.join("bin"))?;
    fs::rename(package, tools.join("pnpm"))
}

fn fetch(stage: &Path, config: &Config) -> io::Result<Vec<u8>> {
    let (name, registry) = (format!("pnpm-{VERSION}.tgz"), &config.registry.url);
    // npm knows the user's credentials for the registry, so it is the first choice.
    let (mut command, proxy_flag, ca_flag) = if on_path("npm").is_some() {
        let mut npm = npm();
        npm.args(["pack", &format!("pnpm@{VERSION}"), "--registry", registry]);
        npm.args(["--ignore-scripts", "--fetch-retries=0", "--fetch-timeout=30000"]);
        npm.arg("--pack-destination").arg(stage);
        (npm, "--https-proxy", "--cafile")
    } else {
        let mut curl = Command::new("curl");
        curl.args(["-fsSL", "--connect-timeout", "10", "--max-time", "120", "--url"]);
        curl.arg(format!("{}/pnpm/-/{name}", registry.trim_end_matches('/')));
        curl.arg("--output").arg(stage.join(&name));
        (curl, "--proxy", "--cacert")
    };
    for (flag, value) in [(proxy_flag, &config.egress.proxy), (ca_flag, &config.egress.ca_file)] {
        if !value.is_empty() {
            command.args([flag, value]);
        }
    }
    stdout_of(&mut command)?;
    let tarball = fs::read(stage.join(name))?;
    if !is_pinned(&tarball) {
        return Err(io::Error::other("the registry's package does not have the pinned checksum"));
    }
    if let Some(file) = cache_file() {
        // The cache only saves a download, and is checked whenever it is read.
        let _ = file.parent().map(fs::create_dir_all);
        let _ = fs::write(file, &tarball);
    }
    Ok(tarball)
}

fn is_pinned(tarball: &[u8]) -> bool {
    let digest = ring::digest::digest(&ring::digest::SHA512, tarball);
    base64::engine::general_purpose::STANDARD.encode(digest) == SHA512
}

fn cache_file() -> Option<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    cache.is_absolute().then(|| cache.join(format!("redstone/pnpm-{VERSION}.tgz")))
}

/// A sandbox's user must be able to enter every folder, whatever the operator's umask.
fn open_folders(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    for child in fs::read_dir(folder)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            open_folders(&child.path())?;
        }
    }
    Ok(())
}
