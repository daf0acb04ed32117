//! Gets a role's image, from a container registry or from the host's own files.

use redstone_common::config::Sandbox;
use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Result};

use super::engine::Engine;
use super::roles::{Recipe, recipe};

const HOST_IMAGE: &str = "redstone-host";

pub struct Wanted<'a> {
    /// What to pull.
    pub reference: &'a str,
    /// A pulled image is never swapped for the host's files because a registry was down.
    pub was_pulled: bool,
    /// The version of the data that the image before it stored.
    pub format: Option<&'a str>,
}

pub struct Obtained {
    pub pin: String,
    /// The digest by which a registry can supply what it was made of.
    pub pulled: Option<String>,
}

/// Gets the image as `sandbox.image_source` says.
pub fn obtain(
    engine: &Engine,
    settings: &Sandbox,
    role: ImageRole,
    wanted: &Wanted,
) -> Result<Obtained> {
    let recipe = recipe(role);
    // An engine that does not answer is reported before anything is announced.
    engine.find(HOST_IMAGE)?;
    let pulled = match settings.image_source.as_str() {
        "host" => None,
        source => {
            engine.out.step(format!("Pulling the image {}", wanted.reference));
            let has_no_choice = source == "registry" || wanted.was_pulled;
            match engine.pull(wanted.reference) {
                Ok(digest) => Some(digest),
                Err(error) if error.code == Code::Unavailable => return Err(error),
                Err(error) if has_no_choice => {
                    return Err(Error::new(Code::InvalidConfig, error.message));
                }
                Err(error) if error.code == Code::NotFound => {
                    engine.out.warn(format!("{error}; using this host's {} instead", recipe.title));
                    None
                }
                // A registry that refuses today would not tomorrow, and the pin would last.
                Err(error) => {
                    let way_out = format!(
                        "To use this host's {} instead, set sandbox.image_source = \"host\"",
                        recipe.title
                    );
                    return Err(Error::new(Code::InvalidConfig, format!("{error}. {way_out}")));
                }
            }
        }
    };
    let pin = match &pulled {
        Some(digest) => finish(engine, role, digest, || Ok(digest.clone()))?,
        None => assemble(engine, role, &recipe, wanted.format)?,
    };
    Ok(Obtained { pin, pulled })
}

/// Whether a registry can supply this pin again. An id, by contrast, names nothing outside one engine.
pub fn is_digest(pin: &str) -> bool {
    // Some engines give an imported image a digest too.
    pin.split_once("@sha256:").is_some_and(|(name, _)| name != HOST_IMAGE)
}

fn assemble(
    engine: &Engine,
    role: ImageRole,
    recipe: &Recipe,
    format: Option<&str>,
) -> Result<String> {
    let files = (recipe.from_host)(engine.out, format)?;
    let fingerprint = files.root.fingerprint().map_err(|cause| Error::io("pack the image", cause));
    let tag = format!("{HOST_IMAGE}:{}", fingerprint?);
    let pin = finish(engine, role, &tag, || match engine.find(&tag)? {
        Some(pin) => Ok(pin),
        None => {
            engine.out.step(format!("Assembling an image from {}", files.origin));
            engine.import(&tag, &files.root)
        }
    });
    if recipe.prepare.is_some() {
        // The prepared image is a whole copy. If this one stays, it only takes up space.
        let _ = engine.remove(&tag);
    }
    pin
}

/// Runs the role's script in the image that `base` gets, unless that has been done for `base_name`.
fn finish(
    engine: &Engine,
    role: ImageRole,
    base_name: &str,
    base: impl FnOnce() -> Result<String>,
) -> Result<String> {
    let Recipe { title, prepare: Some(script), .. } = recipe(role) else { return base() };
    let fingerprint = blake3::hash(format!("{base_name}\n{script}").as_bytes()).to_hex();
    let tag = format!("redstone-{}:{}", role.name(), &fingerprint[..32]);
    if let Some(pin) = engine.find(&tag)? {
        return Ok(pin);
    }
    let base = base()?;
    engine.out.step(format!("Preparing {title} for its first use"));
    engine.prepare(&base, script, &tag)
}
