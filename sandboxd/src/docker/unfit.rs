//! The engines that speak Docker's API and yet cannot run a sandbox, each with its way out.

use bollard::models::{SystemInfo, SystemVersion};

const WAY_OUT: &str = "install Docker Engine (the package docker.io or docker-ce), and name its \
    socket in DOCKER_HOST or sandbox.docker_socket";

/// Podman's `info` does not say whose it is, nor on cgroup v2 which limits it enforces.
pub fn by_version(version: &SystemVersion) -> Option<String> {
    let is_podman = version.components.iter().flatten().any(|part| part.name.contains("Podman"));
    is_podman.then(|| format!("the engine is Podman, which Redstone does not support; {WAY_OUT}"))
}

pub fn by_info(info: &SystemInfo) -> Option<String> {
    let system = info.operating_system.as_deref().unwrap_or_default();
    let state = info.docker_root_dir.as_deref().unwrap_or_default();
    if state.starts_with("/var/snap/") || system.starts_with("Ubuntu Core") {
        return Some(format!(
            "the engine is Docker's snap, in which no container can start with no-new-privileges; \
             {WAY_OUT}"
        ));
    }
    if system == "Docker Desktop" {
        return Some(format!(
            "the engine is Docker Desktop, whose virtual machine cannot reach the sockets that \
             sandboxes need; {WAY_OUT}"
        ));
    }
    // A label on our folders would not be enough: the policy also looks at who listens on a socket.
    let has_labels = info.security_options.iter().flatten().any(|it| it == "name=selinux");
    has_labels.then(|| {
        "the engine confines containers with SELinux, whose policy keeps a sandbox from Redstone's \
         files and sockets; use an engine without `selinux-enabled`, as docker-ce is by default. \
         SELinux itself may stay enforcing"
            .into()
    })
}
