//! Import, export and snapshot at 2,000 and 20,000 files, with git on the same tree as the yardstick.
//!
//! `cargo bench -p redstone-workspace`. It works under `TMPDIR`, which should be on a real disk.
//! Each row is measured in a process of its own, so that its peak memory is its own.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use redstone_common::ids::ProjectId;
use redstone_workspace::{Edit, Expect, Limits, Project, Reason, Workspaces};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROWS: [&str; 6] = ["import tar", "export", "import zip", "first snapshot", "edit", "idle"];
const FILE_BYTES: usize = 4096;
const ROUNDS: usize = 15;

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, row, dir] = arguments.as_slice()
        && flag == "--row"
    {
        return measure(row, Path::new(dir));
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    for files in [2_000, 20_000] {
        println!("\n{files} files of {FILE_BYTES} bytes");
        let dir = tempfile::tempdir()?;
        prepare(dir.path(), files)?;
        for row in ROWS {
            // So that no row pays for flushing what the one before it wrote.
            nix::unistd::syncfs(File::open(dir.path())?)?;
            run(Command::new(std::env::current_exe()?).args(["--row", row]).arg(dir.path()))?;
        }
    }
    Ok(())
}

fn name(index: usize) -> String {
    format!("src/area-{}/part-{}/file-{index}.ts", index / 400, index / 20 % 20)
}

fn content(index: usize, version: usize) -> Vec<u8> {
    let line = |n| format!("export const value{n} = compute({}, {version});\n", index * 7919 + n);
    (0..).flat_map(|n| line(n).into_bytes()).take(FILE_BYTES).collect()
}

fn prepare(dir: &Path, files: usize) -> Result {
    fs::create_dir(dir.join("workspaces"))?;
    for index in 0..files {
        let file = dir.join("git").join(name(index));
        fs::create_dir_all(file.parent().ok_or("no parent")?)?;
        fs::write(file, content(index, 0))?;
    }
    let mut tar = tar::Builder::new(File::create(dir.join("upload.tar"))?);
    tar.append_dir_all("src", dir.join("git/src"))?;
    Ok(tar.finish()?)
}

fn measure(row: &str, dir: &Path) -> Result {
    let root =
        cap_std::fs::Dir::open_ambient_dir(dir.join("workspaces"), cap_std::ambient_authority())?;
    let workspaces = Workspaces::open(root, Limits::default())?;
    let id: ProjectId = "pr0000000000000000".parse()?;
    let start = Instant::now();
    match row {
        "import tar" => drop(workspaces.import(&id, File::open(dir.join("upload.tar"))?)?),
        "export" => drop(workspaces.project(&id)?.export_zip(File::create(dir.join("a.zip"))?)?),
        "import zip" => {
            drop(workspaces.import(&ProjectId::random(), File::open(dir.join("a.zip"))?)?)
        }
        "first snapshot" => drop(workspaces.project(&id)?.snapshot(Reason::Requested)?),
        "edit" => return race_git(&workspaces.project(&id)?, &dir.join("git")),
        _ => return stay_idle(&workspaces),
    }
    println!("  {row:<44}{:>9.1} ms, peak {:.1} MiB", millis(start.elapsed()), memory("VmHWM:")?);
    Ok(())
}

fn race_git(project: &Project, tree: &Path) -> Result {
    let git = |arguments: &[&str]| {
        let settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"];
        run(Command::new("git").current_dir(tree).args(settings).args(arguments))
    };
    let commit = || git(&["add", "-A"]).and_then(|()| git(&["commit", "-qm", "edit"]));
    git(&["init", "-q"]).and_then(|()| commit())?;
    nix::unistd::syncfs(File::open(tree)?)?;

    let edit = |round: usize| -> Result {
        let (path, content) = (name(round * 9 % 2000).parse()?, content(round, round + 1));
        Ok(project.apply(vec![Edit::Write { path, content, expect: Expect::Any }])?)
    };
    let snapshot = || -> Result { Ok(project.snapshot(Reason::Requested).map(drop)?) };
    // The slowest case: the history is full, so that each snapshot also drops one.
    let full = Limits::default().snapshots;
    (0..full).try_for_each(|round| edit(round).and_then(|()| snapshot()))?;

    let mut times = [const { Vec::new() }; 3];
    for round in full..full + ROUNDS {
        times[0].push(time(|| edit(round))?);
        times[1].push(time(snapshot)?);
        fs::write(tree.join(name(round * 9 % 2000)), content(round, round + 1))?;
        times[2].push(time(commit)?);
    }
    let rows = ["one durable write", "snapshot after one edit", "git add -A && git commit"];
    for (row, mut times) in rows.into_iter().zip(times) {
        times.sort();
        println!("  {row:<44}{:>9.1} ms, median of {ROUNDS}", millis(times[ROUNDS / 2]));
    }
    Ok(())
}

fn stay_idle(workspaces: &Workspaces) -> Result {
    for count in 1..=1000 {
        let files = [("index.html".parse()?, content(count, 0))];
        workspaces.create(&ProjectId::random(), files)?.tree()?;
        if [100, 1000].contains(&count) {
            println!(
                "  {:<44}{:>9.1} MiB",
                format!("resident after using {count} projects"),
                memory("VmRSS:")?
            );
        }
    }
    Ok(())
}

fn run(command: &mut Command) -> Result {
    if command.status()?.success() { Ok(()) } else { Err(format!("{command:?} failed").into()) }
}

fn time(action: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    action().map(|()| start.elapsed())
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn memory(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
