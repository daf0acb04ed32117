//! Explains a failure in a sentence. Output is the project's own word, so it only ever adds a notice.

use redstone_common::{Code, Error};
use redstone_proto::egressd::Report;
use redstone_proto::sandboxd::Exit;

use crate::{Job, Outcome};

const STORAGE: &str = "the sandbox reached its storage limit (sandbox.storage_mb)";
const PIDS: &str = "the sandbox reached its limit on processes and threads (sandbox.pids)";
pub const MEMORY: &str = "the sandbox reached its memory limit (sandbox.memory_mb)";

const LIMITS: &[(&[&str], &str)] = &[
    (&["ENOSPC", "No space left on device", "(sandbox.storage_mb)"], STORAGE),
    (&["(sandbox.pids)", "spawn EAGAIN"], PIDS),
    (&["JavaScript heap out of memory", "(sandbox.memory_mb)"], MEMORY),
];

/// What the `node` image can lack.
const IMAGE: &[(&[&str], &str)] = &[
    (
        &[", and the sandbox's image has "],
        "a package, named in the output, needs a newer Node than this server has; use an older version of it, or have the operator run `redstone image update`",
    ),
    (
        &["libssl.so", "failed to detect the libssl"],
        "a package needs OpenSSL, which Node's slim images lack; have the operator take `-slim` off sandbox.image_name, and run `redstone image update`",
    ),
];

const INSTALLS: &[(&[&str], &str)] = &[
    (
        &["EINTEGRITY", "ERR_PNPM_TARBALL_INTEGRITY", "Integrity check failed", "YN0018"],
        "a package is not what the lockfile's integrity hash says it is",
    ),
    (
        &["E401", "ENEEDAUTH", "ERR_PNPM_FETCH_401", "401 Unauthorized", "YN0041"],
        "the registry asks for a token, or refuses the one that it got; set it with `redstone secret set PROJECT NPM_TOKEN --host HOST`",
    ),
    (
        &["EALLOWGIT", "spawn git", "git ls-remote"],
        "a package, named in the output, comes from a git repository; name that package in package.json too, and approve its host with `redstone connect add PROJECT HOST`",
    ),
    (&["gyp ERR!"], "a package could not be compiled; the output says why"),
    (
        &["pnpm is not installed", "yarn is not installed"],
        "a package manager is missing; run `redstone setup`",
    ),
];

const CHECKS: &[(&[&str], &str)] = &[
    (
        &["next/font", "fonts.googleapis.com"],
        "a font could not be downloaded, which needs its hosts in connections.build_hosts; or use next/font/local or a @fontsource package",
    ),
    (
        &["EAI_AGAIN", "ENOTFOUND", "ENETUNREACH"],
        "builds and checks have no network, but for the hosts in connections.build_hosts",
    ),
];

/// Why the kernel or sandboxd ended a sandbox that has an app's data, if one of them did.
pub fn limit_reached(exit: &Exit) -> Option<&'static str> {
    let volume =
        "the app's data is past its limit (data.size_mb); delete some of it, or raise the limit";
    let disk = "the host's disk is nearly full (data.disk_reserve_mb); free some space";
    let causes = [(exit.out_of_memory, MEMORY), (exit.volume_full, volume), (exit.disk_full, disk)];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

/// What is behind a preview's failure, as the API names it. Only the first line is Redstone's own.
pub fn cause(error: &Error) -> &'static str {
    let headline = error.message.lines().next().unwrap_or_default();
    let settings = [
        ("sandbox.memory_mb", "memory"),
        ("data.size_mb", "data"),
        ("data.disk_reserve_mb", "disk"),
        ("sandbox.storage_mb", "limit"),
        ("sandbox.pids", "limit"),
    ];
    let named = settings.into_iter().find(|(setting, _)| headline.contains(setting));
    named.map(|(_, cause)| cause).unwrap_or(match error.code {
        Code::DiskFull => "disk",
        Code::LimitExceeded | Code::QuotaExceeded | Code::RateLimited => "limit",
        Code::InstallFailed | Code::InvalidManifest => "packages",
        Code::PreviewFailed if headline.starts_with("the migrations (") => "migration",
        Code::PreviewFailed | Code::BuildFailed => "app",
        Code::InvalidArgument | Code::UnsupportedOperation => "app",
        _ => "server",
    })
}

/// The limit that `output` says was reached.
pub fn limit_named(output: &str) -> Option<&'static str> {
    named_in(LIMITS, output)
}

/// What `output` says that the image lacks.
pub fn lack_named(output: &str) -> Option<&'static str> {
    named_in(IMAGE, output)
}

fn named_in(table: &[(&[&str], &'static str)], output: &str) -> Option<&'static str> {
    let mut seen = table.iter().filter(|(signs, _)| signs.iter().any(|sign| output.contains(sign)));
    seen.next().map(|(_, notice)| *notice)
}

/// The first of an install's notices that explains its failure.
pub fn install_fault(outcome: &Outcome) -> Option<&str> {
    let is_known =
        |notice: &str| LIMITS.iter().chain(INSTALLS).chain(IMAGE).any(|(_, it)| *it == notice);
    let mut notices = outcome.notices.iter().map(String::as_str);
    notices.find(|notice| {
        is_known(notice)
            || ["the install was stopped", "the install was refused"]
                .iter()
                .any(|start| notice.starts_with(start))
    })
}

/// What to tell the user about a job that did not pass.
pub fn explain(job: Job, exit: &Exit, outcome: &Outcome) -> Vec<String> {
    let name = job.as_str();
    let timed_out = exit
        .timed_out
        .then(|| format!("the {name} was stopped at its time limit (timeout.{name}_s)"));
    let memory = exit.out_of_memory.then_some(MEMORY);
    let known = LIMITS.iter().chain(if job == Job::Install { INSTALLS } else { CHECKS });
    let seen =
        known.chain(IMAGE).filter(|(signs, _)| signs.iter().any(|sign| outcome.mentions(sign)));
    let seen = seen.map(|(_, notice)| *notice).filter(|notice| Some(*notice) != memory);
    timed_out.into_iter().chain(memory.into_iter().chain(seen).map(String::from)).collect()
}

pub fn denials(report: &Report) -> impl Iterator<Item = String> {
    report
        .denied
        .iter()
        .take(10)
        .map(|denial| format!("the install was refused {}: {}", denial.host, denial.reason))
}

/// Who wants what, if the install failed on a conflict between peer dependencies.
pub fn peer_conflict(outcome: &Outcome) -> Option<String> {
    // Without "code", it is a warning of a conflict that npm has got past.
    let codes = ["code ERESOLVE", "ERR_PNPM_PEER_DEP_ISSUES"];
    if outcome.passed() || !codes.iter().any(|code| outcome.mentions(code)) {
        return None;
    }
    let stderr = outcome.stderr.as_str();
    let detail = || {
        let mut found = rest_of_line(stderr, "Found: ")?.to_owned();
        // npm had not chosen a version yet. The next line has the range that it would choose from.
        if let Some(name) = found.strip_suffix("@undefined") {
            let range = rest_of_line(stderr.split_once("Found: ")?.1, &format!(" {name}@\""))?;
            found = format!("{name}@\"{}", range.split_once(" from ")?.0);
        }
        let wanted = rest_of_line(stderr.split_once("Could not resolve dependency:")?.1, " peer")?;
        let (wanted, by) = wanted.split_once(' ')?.1.split_once(" from ")?;
        Some(format!("{by} asks for {wanted}, but the project has {found}"))
    };
    Some(detail().unwrap_or_else(|| "packages disagree about a peer dependency".into()))
}

/// A long line is not cut short, since half of a secret could not be masked.
fn rest_of_line<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_once(start)?.1.lines().next().filter(|rest| rest.len() <= 300)
}

/// Whether something tried to write into a sealed layer, which is read-only and another uid's.
pub fn wrote_into_packages(output: &str) -> bool {
    let refusals = ["EROFS", "Read-only file system", "EACCES", "(os error 13)"];
    let mut lines = output.lines().filter(|line| line.contains("node_modules"));
    lines.any(|line| refusals.iter().any(|refusal| line.contains(refusal)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_not_put_down_to_the_app() {
        let of = |code, message: &str| cause(&Error::new(code, message));
        let ended = |exit| {
            of(
                Code::PreviewFailed,
                &format!("it was ended, since {}", limit_reached(&exit).unwrap()),
            )
        };
        assert_eq!(ended(Exit { out_of_memory: true, ..Exit::default() }), "memory");
        assert_eq!(ended(Exit { volume_full: true, ..Exit::default() }), "data");
        assert_eq!(ended(Exit { disk_full: true, ..Exit::default() }), "disk");
        assert_eq!(
            of(Code::InstallFailed, &format!("the install failed, since {STORAGE}")),
            "limit"
        );
        assert_eq!(of(Code::InstallFailed, "the install failed:\nE404"), "packages");
        assert_eq!(of(Code::PreviewFailed, "the migrations (\"db\") failed"), "migration");
        assert_eq!(of(Code::PreviewFailed, "it exited with status 1:\ndata.size_mb"), "app");
        assert_eq!(of(Code::Unavailable, "sandboxd does not answer"), "server");
    }

    #[test]
    fn a_peer_conflict_is_told_in_one_sentence() {
        let stderr = "npm error code ERESOLVE\nnpm error Found: react@19.0.0\nnpm error\n\
            npm error Could not resolve dependency:\nnpm error peer react@\"^17\" from old-ui@1.0.0\n";
        let outcome = Outcome { stderr: stderr.into(), ..Outcome::default() };
        assert_eq!(
            peer_conflict(&outcome).unwrap(),
            "old-ui@1.0.0 asks for react@\"^17\", but the project has react@19.0.0"
        );
        let unchosen = "react@undefined\nnpm error node_modules/react\n\
            npm error   dev react@\"^18 || ^19\" from the root project";
        let outcome = Outcome { stderr: stderr.replace("react@19.0.0", unchosen), ..outcome };
        assert!(peer_conflict(&outcome).unwrap().ends_with("the project has react@\"^18 || ^19\""));
        let stderr = "npm warn ERESOLVE overriding peer dependency\nnpm error code ENOSPC\n".into();
        assert_eq!(peer_conflict(&Outcome { stderr, ..outcome }), None);
    }
}
