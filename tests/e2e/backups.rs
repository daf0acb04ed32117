//! Backups: their checksums, and what a slow reader of one can hold up.

use std::fs::{self, File};
use std::io::Read;

use nix::sys::stat::Mode;
use redstone_tests::{Redstone, Run, host, json, wait_until};

use crate::projects::each;

#[test]
fn a_backup_with_a_flipped_bit_is_refused_before_anything_is_written() {
    let old = Redstone::start();
    old.import("site", &[("index.html", "a page to find")]);
    old.ok(&["backup", "backup.tar"]);
    let whole = fs::read(old.scratch("backup.tar")).unwrap();
    let find = |text: &[u8]| whole.windows(text.len()).position(|bytes| bytes == text).unwrap();
    let (content, database) = (find(b"a page to find"), find(b"SQLite format 3"));
    let (header, padding, end) = (content - 512, content + 100, whole.len() - 1);

    let new = Redstone::prepare();
    let entries = || fs::read_dir(&new.home).into_iter().flatten().count();
    let before = entries();
    let from_a_pipe = || {
        let script = r#"cat backup.tar | "$0" --json restore-backup /dev/stdin"#;
        Run::of(new.program("sh").args(["-c", script]).arg(host::binary("redstone")))
    };
    for at in [content, database + 5000, header, padding, end] {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        fs::write(new.scratch("backup.tar"), &damaged).unwrap();
        let refusal = new.cli(&["restore-backup", "backup.tar"]).failed_with("INVALID_ARCHIVE");
        assert!(refusal.contains("damaged"), "{refusal}");
        if at == end {
            from_a_pipe().failed_with("INVALID_ARCHIVE");
        }
        assert_eq!(entries(), before);
    }
    fs::write(new.scratch("backup.tar"), &whole).unwrap();
    from_a_pipe().succeeded();
}

#[test]
fn a_backup_that_is_not_being_read_holds_up_nothing_and_is_whole_in_the_end() {
    let old = Redstone::start();
    let (projects, ballast) = (["one", "two"], "x".repeat(16 << 20));
    for name in projects {
        old.import(name, &[("ballast.txt", &ballast), ("page.txt", "first"), (".env", "A=1")]);
        old.put(name, "page.txt", name);
    }
    nix::unistd::mkfifo(&old.scratch("pipe"), Mode::S_IRWXU).unwrap();
    let mut command = old.spawn(&["backup", "pipe"]);
    // The reader stalls within the first project's ballast.
    let (mut pipe, mut backup) = (File::open(old.scratch("pipe")).unwrap(), vec![0; 2 << 20]);
    pipe.read_exact(&mut backup).unwrap();

    for name in projects {
        assert_eq!(old.cat(name, "page.txt"), name);
        old.ok(&["rm", name]);
    }
    assert_eq!(old.ok(&["ls"]), json!([]));
    pipe.read_to_end(&mut backup).unwrap();
    command.finish().succeeded();
    let staging = old.home.join("data/workspaces/.staging");
    wait_until("the deleted projects to go", || fs::read_dir(&staging).unwrap().count() == 0);

    let mut new = Redstone::prepare();
    fs::write(new.scratch("backup.tar"), backup).unwrap();
    new.ok(&["restore-backup", "backup.tar"]);
    new.up();
    for name in projects {
        assert_eq!(each(&new.ok(&["files", name]), "path"), [".env", "ballast.txt", "page.txt"]);
        assert_eq!(new.cat(name, "page.txt"), name);
        assert_eq!(each(&new.ok(&["versions", name]), "path"), ["page.txt"]);
    }
}
