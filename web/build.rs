//! Builds the console with npm and Vite, and lists the result for `lib.rs` to embed.
//!
//! Nothing is written to the source tree. Packages and results are kept in the build directory
//! under the hash of what they were made from, so `check`, `test` and `--release` share one build.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];
const SOURCES: [&str; 5] = ["index.html", "public", "src", "tsconfig.json", "vite.config.ts"];
const KEEP_OLD_SITES: Duration = Duration::from_secs(24 * 3600);
const GET_NODE: &str = "The web console is built with Node 20.19, 22.12 or newer, and npm. Install \
    them from your distribution or from nodejs.org, put them on PATH, and build again";

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("cannot build the web console: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    for input in MANIFESTS.iter().chain(&SOURCES) {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    // Cargo marks the top of its build directory so.
    let top = out.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
    let cache = top.unwrap_or(&out).join("redstone-console");
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;

    let (manifests, sources) = (files_in(&MANIFESTS)?, files_in(&SOURCES)?);
    let packages = hash(&manifests)?;
    let site = cache.join(format!("site-{packages}-{}", hash(&sources)?));
    if !site.exists() {
        check_node()?;
        let work = cache.join("work");
        install(&work, &manifests, &packages)?;
        remove_old_sites(&cache)?;
        bundle(&work, &sources, &site)?;
    }
    embed(&site, &out)
}

/// The files at or under `roots`, in a fixed order.
fn files_in(roots: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), Vec::new());
    pending.extend(roots.iter().map(|root| root.as_ref().to_owned()));
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn hash(files: &[PathBuf]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        (file, fs::read(file)?).hash(&mut hasher);
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn check_node() -> Result<()> {
    let answer = Command::new("node").arg("--version").output();
    let answer = answer.map_err(|cause| format!("cannot run node: {cause}. {GET_NODE}"))?;
    let version = String::from_utf8_lossy(&answer.stdout);
    let version = version.trim();
    let mut numbers = version.trim_start_matches('v').split('.').map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(20)), Some(Ok(19..))) | (Some(Ok(22)), Some(Ok(12..))) | (Some(Ok(23..)), _) => {
            Ok(())
        }
        _ => Err(format!("Node {version} is too old. {GET_NODE}").into()),
    }
}

fn install(work: &Path, manifests: &[PathBuf], packages: &str) -> Result<()> {
    let stamp = work.join(format!("installed-{packages}"));
    if !stamp.exists() {
        copy_afresh(manifests, work)?;
        let flags = ["--ignore-scripts", "--omit=dev", "--include=optional", "--no-audit"];
        execute(Command::new("npm").arg("ci").args(flags).current_dir(work))?;
        File::create(stamp)?;
    }
    Ok(())
}

/// The site appears by a rename, so an interrupted build leaves none.
fn bundle(work: &Path, sources: &[PathBuf], site: &Path) -> Result<()> {
    let app = work.join("app");
    copy_afresh(sources, &app)?;
    let mut vite = Command::new("node");
    vite.args(["../node_modules/vite/bin/vite.js", "build"]).env("NODE_ENV", "production");
    execute(vite.current_dir(&app))?;
    Ok(fs::rename(app.join("dist"), site)?)
}

fn copy_afresh(files: &[PathBuf], folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    for file in files {
        let copy = folder.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs::write(copy, fs::read(file)?)?;
    }
    Ok(())
}

fn execute(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|cause| format!("cannot run {program}: {cause}. {GET_NODE}"))?;
    if output.status.success() {
        return Ok(());
    }
    let said = [output.stdout, output.stderr].concat();
    Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&said)).into())
}

fn remove_old_sites(cache: &Path) -> Result<()> {
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        let is_old = entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEEP_OLD_SITES);
        if is_old && entry.file_name().to_string_lossy().starts_with("site-") {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// Copies the site out of the cache, which another build may prune before rustc reads it.
fn embed(site: &Path, out: &Path) -> Result<()> {
    let mut list = String::from("&[\n");
    for (number, file) in files_in(&[site])?.iter().enumerate() {
        let path = format!("/{}", file.strip_prefix(site)?.display());
        let content_type = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("txt") => "text/plain; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("woff2") => "font/woff2",
            _ => return Err(format!("{path} has no content type; add one to web/build.rs").into()),
        };
        fs::copy(file, out.join(number.to_string()))?;
        let bytes = format!("include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{number}\"))");
        list += &format!(
            "File {{ path: {path:?}, content_type: {content_type:?}, bytes: {bytes} }},\n"
        );
    }
    Ok(fs::write(out.join("files.rs"), list + "]")?)
}
