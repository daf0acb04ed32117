//! Import, export and snapshots at 2,000 and 20,000 files, with git on the same tree as the yardstick.

use std::path::Path;

use redstone_tests::{Redstone, Run, host};

use crate::report::{Samples, alone, compare, figure, in_turns, milliseconds};

const FILE_BYTES: usize = 4096;

fn file(n: usize, version: usize) -> (String, String) {
    let lines =
        (0..).map(|line| format!("export const value{line} = {};\n", (n + version) * 7919 + line));
    (
        format!("src/part{}/file{n}.ts", n / 100),
        lines.flat_map(String::into_bytes).map(char::from).take(FILE_BYTES).collect(),
    )
}

fn git(folder: &Path, arguments: &str) {
    let settings = "-c user.name=bench -c user.email=bench@example.com -c gc.auto=0";
    Run::of(
        host::command("git")
            .args(settings.split(' '))
            .args(arguments.split(' '))
            .current_dir(folder),
    )
    .succeeded();
}

/// Each run has a new redstoned, so that the peak is that of this command.
fn time_and_peak(redstone: &Redstone, measure: &str, command: impl Fn(usize)) {
    let (mut times, mut peaks) = (Samples::default(), Samples::default());
    for round in 0..3 {
        redstone.ok(&["restart", "redstoned"]);
        times.push(milliseconds(|| command(round)));
        peaks.push(redstone.process_status("redstoned", "VmHWM") as f64 * 1024.0 / 1e6);
    }
    alone(&format!("{measure}, ms"), &times, "linear");
    figure(&format!("{measure}: redstoned's peak RSS in MB"), peaks.median(), "flat");
}

pub fn scaling() {
    for count in [2_000, 20_000] {
        let redstone = Redstone::start();
        let folder = redstone.scratch("tree");
        let write =
            |(path, content): &(String, String)| host::write_files(&folder, &[(path, content)]);
        (0..count).for_each(|n| write(&file(n, 0)));
        nix::unistd::sync();
        time_and_peak(&redstone, &format!("Import of {count} files"), |round| {
            redstone.ok(&["import", "tree", "--name", &format!("p{round}")]);
        });
        time_and_peak(&redstone, &format!("Export of {count} files"), |_| {
            drop(redstone.ok(&["export", "p0", "out.zip"]))
        });

        git(&folder, "init -q");
        let [ours, baseline] = in_turns(
            15,
            [
                &mut |round| {
                    let (path, content) = file(0, round + 1);
                    redstone.put("p0", &path, content);
                    milliseconds(|| drop(redstone.ok(&["snapshot", "p0"])))
                },
                &mut |round| {
                    write(&file(0, round + 1));
                    let time = milliseconds(|| {
                        ["add -A", "commit -qm edit"]
                            .iter()
                            .for_each(|command| git(&folder, command))
                    });
                    // Or Redstone's next fsync would pay for what git left unwritten.
                    nix::unistd::sync();
                    time
                },
            ],
        );
        compare(
            &format!("A snapshot and a git commit after one edit in {count} files, ms"),
            &ours,
            &baseline,
            "1 ×",
        );
    }
}
