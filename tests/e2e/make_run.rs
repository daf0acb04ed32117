//! `make run`, from no engine, no image and no home to a preview, and Ctrl-C.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use redstone_common::Daemon;
use redstone_tests::wait::within;
use redstone_tests::{Browser, Engine, Redstone, Running, engine, host};

/// `make` in a process group of its own, as a shell would run it.
struct Make(Running);

impl Make {
    fn run(redstone: &Redstone) -> Self {
        let bin = host::binary("redstone").parent().unwrap().display().to_string();
        // A test runner that was started in the background ignores SIGINT, and so would its children.
        let mut make = redstone.program("env");
        make.args(["--default-signal=INT", "make", "run", &format!("BIN={bin}")])
            .current_dir(host::repository());
        Self(Running::start(make.env_remove("MAKEFLAGS").process_group(0)))
    }

    fn preview_url(&mut self) -> String {
        let printed = within(Duration::from_secs(480), || {
            assert!(!self.0.has_ended(), "{}", self.0.finish());
            Some(self.0.stdout()).filter(|printed| printed.contains("Console"))
        });
        let printed = printed.unwrap_or_else(|| panic!("no welcome: {}", self.0.stderr()));
        assert!(printed.contains("api_key"), "it must say how to add a key: {printed}");
        let last_lines: Vec<_> = printed.lines().rev().take(2).collect();
        assert!(last_lines[0].contains("/#setup=rs_"), "it must end in the way in: {printed}");
        assert!(self.0.stderr().lines().count() <= 8, "too much progress: {}", self.0.stderr());
        let url = last_lines[1].split_whitespace().find(|word| word.starts_with("http://pv"));
        url.unwrap_or_else(|| panic!("no preview: {printed}\n{}", self.0.stderr())).to_owned()
    }
}

impl Drop for Make {
    /// Ctrl-C.
    fn drop(&mut self) {
        if !self.0.has_ended() {
            killpg(Pid::from_raw(self.0.pid() as i32), Signal::SIGINT).unwrap();
            self.0.finish();
        }
    }
}

/// The command lines of live processes that were given `folder` in their arguments or environment.
fn processes_of(folder: &Path) -> Vec<String> {
    let read =
        |file| String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|process| process.path());
    let described = processes.map(|at| (read(at.join("cmdline")), read(at.join("environ"))));
    let folder = folder.to_str().unwrap();
    let ours =
        described.filter(|(line, variables)| line.contains(folder) || variables.contains(folder));
    ours.map(|(line, _)| line).collect()
}

#[test]
fn make_run_ends_in_a_preview_that_renders_and_ctrl_c_leaves_nothing() {
    let redstone = Redstone::blank();
    let state = redstone.scratch("state");
    let no_engine = format!("unix://{}", redstone.scratch("none.sock").display());
    let redstone =
        redstone.env("DOCKER_HOST", &no_engine).env("XDG_STATE_HOME", state.to_str().unwrap());
    let browser = Browser::launch();

    for first_time in [true, false] {
        let mut make = Make::run(&redstone);
        let page = browser.open(&make.preview_url());
        page.click("text=Count is 0");
        page.wait_for_text("Count is 1");
        let log = state.join("redstone/run.log");
        assert_eq!(log.metadata().unwrap().mode() & 0o777, 0o600);
        let log = std::fs::read_to_string(log).unwrap();
        assert_eq!(log.contains("Assembling an image"), first_time);
        assert!(log.contains("redstoned is ready"), "{log}");
        assert_eq!(redstone.ok(&["ls"]).to_string().matches("\"id\"").count(), 1);
        let pid = |daemon: Daemon| redstone.daemon(daemon.name())["pid"].as_u64().unwrap() as u32;
        let pids = Daemon::ALL.map(pid);
        assert!(processes_of(&state).iter().any(|line| line.starts_with("dockerd")));

        drop(make);
        assert_eq!(processes_of(&redstone.scratch("")), [""; 0]);
        assert!(!pids.into_iter().any(host::is_alive));
    }

    let private = Engine::at(&state.join("redstone/engine"));
    assert_eq!(private.docker(&["ps", "--all", "--quiet"]), "");
    drop(private);
    engine::remove_state(&state);
}

#[test]
fn a_make_run_that_fails_says_why_and_names_its_log() {
    let redstone = Redstone::prepare().set("preview.domain", "not a domain");
    let state = redstone.scratch("state");
    let redstone = redstone.env("XDG_STATE_HOME", state.to_str().unwrap());
    let run = Make::run(&redstone).0.finish();
    let log = state.join("redstone/run.log");
    assert!(run.status != 0 && run.stderr.contains("preview.domain"), "{run}");
    assert!(run.stderr.contains(&format!("the whole log is in {}\n", log.display())), "{run}");
    assert!(std::fs::read_to_string(log).unwrap().contains("preview.domain"));
}
