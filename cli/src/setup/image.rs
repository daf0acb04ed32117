//! Gets the image that sandboxes run, from a container registry or from the host's own files.

use redstone_common::config::Sandbox;
use redstone_common::{Code, Error, Result};

use super::engine::Engine;
use super::host_image::{HostNode, outgrown_by};

const HOST_IMAGE: &str = "redstone-host";

/// Gets `reference` as `sandbox.image_source` says, and returns its pin.
pub fn obtain(engine: &Engine, settings: &Sandbox, reference: &str) -> Result<String> {
    let pull = || {
        // An engine that does not answer is reported before anything is announced.
        engine.find(reference)?;
        engine.out.step(format!("Pulling the image {reference}"));
        engine.pull(reference)
    };
    match settings.image_source.as_str() {
        "registry" => pull(),
        "host" => assemble(engine),
        _auto => match pull() {
            // A pulled image is never swapped for the host's Node because a registry was down.
            Err(error) if error.code != Code::Unavailable && !is_digest(&settings.image) => {
                engine.out.note(format!("{error}; using this host's Node instead"));
                assemble(engine)
            }
            pulled => pulled,
        },
    }
}

/// Whether a registry can supply this pin again. An id, by contrast, names nothing outside one engine.
pub fn is_digest(pin: &str) -> bool {
    // Some engines give an imported image a digest too.
    pin.split_once("@sha256:").is_some_and(|(name, _)| name != HOST_IMAGE)
}

fn assemble(engine: &Engine) -> Result<String> {
    let node = HostNode::find()?;
    let too_old_for = outgrown_by(&node.version).join(", ");
    if !too_old_for.is_empty() {
        let advice = "put Node 24 first on PATH and run `redstone image update`";
        let version = &node.version;
        engine
            .out
            .warn(format!("Node {version} is too old for the newest {too_old_for}; {advice}"));
    }
    let root = node.rootfs()?;
    let fingerprint = root.fingerprint().map_err(|cause| Error::io("pack the image", cause))?;
    let tag = format!("{HOST_IMAGE}:{fingerprint}");
    if let Some(pin) = engine.find(&tag)? {
        return Ok(pin);
    }
    engine.out.step(format!("Assembling an image from this host's Node {}", node.version));
    engine.import(&tag, &root)
}
