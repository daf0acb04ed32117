//! Reaches the Docker engine, and judges whether it can be trusted with hostile code.

use std::path::Path;

use bollard::errors::Error as DockerError;
use bollard::models::SystemInfo;
use bollard::{API_DEFAULT_VERSION, Docker};
use redstone_common::{Code, Error, Result};

use super::unfit;

/// Within the deadline that callers give sandboxd, so that the error names the engine.
pub const CALL_SECONDS: u64 = 25;

/// The inner error says why this engine will not do.
pub async fn connect(socket: &Path, timeout_s: u64) -> Result<Result<Docker, String>, DockerError> {
    let docker =
        Docker::connect_with_unix(&socket.to_string_lossy(), timeout_s, API_DEFAULT_VERSION)?;
    let docker = docker.negotiate_version().await?;
    Ok(unfit::by_version(&docker.version().await?).map_or(Ok(docker), Err))
}

pub fn status(error: &DockerError) -> Option<u16> {
    match error {
        DockerError::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// The engine's own words may hold host paths, so they go to the log only.
pub fn failure(action: &str, cause: DockerError) -> Error {
    let (code, what) = match status(&cause) {
        Some(404) => (Code::NotFound, "it does not exist"),
        Some(409) => (Code::Conflict, "it is in use"),
        Some(_) => (Code::Unavailable, "the Docker engine refused; sandboxd's log has its reason"),
        None => {
            // Callers retry for as long as the engine is away, and `redstone status` shows that.
            tracing::debug!(%cause, "the engine was not there to {action}");
            let message = "the Docker engine does not answer; start it, or set DOCKER_HOST";
            return Error::new(Code::Unavailable, message);
        }
    };
    tracing::warn!(%cause, "the engine failed to {action}");
    Error::new(code, format!("cannot {action}: {what}"))
}

/// For set-up, which may show the engine's own words. Only silence is `Unavailable`, since the answer
/// to that is to start an engine.
pub fn told_to_operator(action: &str, cause: DockerError) -> Error {
    let words = match cause {
        DockerError::DockerResponseServerError { message, .. } => message,
        DockerError::DockerStreamError { error } => error,
        DockerError::JsonDataError { .. }
        | DockerError::JsonSerdeError { .. }
        | DockerError::APIVersionParseError { .. } => "its answer is not a Docker engine's".into(),
        silence => return failure(action, silence),
    };
    let words = Vec::from_iter(words.split_whitespace()).join(" ");
    Error::new(Code::InvalidConfig, format!("the engine cannot {action}: {words}"))
}

/// What the engine would accept in a container's config and then not enforce.
pub fn unenforced(info: &SystemInfo, host_has_swap: bool) -> Vec<&'static str> {
    let mut options = info.security_options.iter().flatten();
    let seccomp =
        options.any(|option| option.contains("name=seccomp") && !option.contains("unconfined"));
    let controls = [
        ("the memory limit", info.memory_limit == Some(true)),
        ("the swap limit", info.swap_limit == Some(true) || !host_has_swap),
        ("the pid limit", info.pids_limit == Some(true)),
        ("the CPU limit", info.cpu_cfs_quota == Some(true)),
        ("seccomp", seccomp),
    ];
    controls.into_iter().filter(|(_, enforced)| !enforced).map(|(name, _)| name).collect()
}

/// Whether a runtime with these arguments lets one sandbox reach a socket that another made. Only
/// gVisor has the option, and a sandbox needs it there for its doors already.
pub fn shares_sockets(arguments: &[String]) -> bool {
    let line = arguments.join("=");
    line.rsplit_once("host-uds=").is_none_or(|(_, value)| value.starts_with("all"))
}

/// Whether `image` names one exact image, and not a tag that can move.
pub fn is_pinned(image: &str) -> bool {
    image.rsplit_once("sha256:").is_some_and(|(name, digest)| {
        (name.is_empty() || name.ends_with('@'))
            && digest.len() == 64
            && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_that_would_ignore_a_limit_is_found_out() {
        let sound = SystemInfo {
            memory_limit: Some(true),
            pids_limit: Some(true),
            cpu_cfs_quota: Some(true),
            security_options: Some(vec!["name=seccomp,profile=default".into()]),
            ..Default::default()
        };
        assert!(unenforced(&sound, false).is_empty());
        assert_eq!(unenforced(&sound, true), ["the swap limit"]);
        let lax = SystemInfo {
            pids_limit: Some(false),
            security_options: Some(vec!["name=seccomp,profile=unconfined".into()]),
            ..sound
        };
        assert_eq!(unenforced(&lax, false), ["the pid limit", "seccomp"]);
    }

    #[test]
    fn gvisor_shares_a_socket_only_if_it_may_both_make_and_open_one() {
        let shares =
            |line: &str| shares_sockets(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(shares("") && shares("--host-uds=all --network=none") && shares("-host-uds all"));
        assert!(!shares("--host-uds=open") && !shares("--host-uds=all --host-uds open"));
    }

    #[test]
    fn only_an_id_or_a_digest_pins_an_image() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        assert!(is_pinned(&digest) && is_pinned(&format!("node@{digest}")));
        for moving in ["", "node:24-slim", "sha256:0a", &format!("node:{digest}")] {
            assert!(!is_pinned(moving), "{moving}");
        }
    }
}
