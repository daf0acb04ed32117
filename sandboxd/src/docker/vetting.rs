//! Finds out whether the engine and its images are fit to run sandboxes.

use std::sync::atomic::Ordering;

use bollard::models::{ImageConfig, SystemInfoCgroupVersionEnum};
use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Result, lock};

use super::engine::{self, failure, status};
use super::{DockerProvider, Uids, unfit};

impl DockerProvider {
    /// As of the last vetting, if the engine passed that.
    pub(super) async fn uids(&self) -> Result<Uids> {
        let vetted = *lock(&self.vetted);
        match vetted {
            Some(uids) => Ok(uids),
            None => self.vet_engine().await,
        }
    }

    /// Any image but Node's is fetched on first need, while this process runs.
    pub(super) async fn image(&self, role: ImageRole) -> Result<String> {
        if role == ImageRole::Node {
            return Ok(self.settings.sandbox.image.clone());
        }
        let missing = || Error::new(Code::NotFound, format!("there is no {} image", role.name()));
        let pins = std::fs::read_to_string(role.pin_file()).map_err(|_| missing())?;
        let pin = pins.lines().next().filter(|pin| engine::is_pinned(pin)).ok_or_else(missing)?;
        match self.docker().await?.inspect_image(pin).await {
            Ok(image) if !image.config.as_ref().is_some_and(declares_volumes) => Ok(pin.into()),
            Err(cause) if status(&cause) != Some(404) => Err(failure("find the image", cause)),
            _ => Err(missing()),
        }
    }

    pub(super) async fn vet_engine(&self) -> Result<Uids> {
        let verdict = self.judge_engine().await;
        *lock(&self.vetted) = verdict.as_ref().ok().copied();
        verdict
    }

    async fn judge_engine(&self) -> Result<Uids> {
        let refusal = |message: String| Err(Error::new(Code::Unavailable, message));
        let (docker, sandbox) = (self.docker().await?, &self.settings.sandbox);
        let info = docker.info().await.map_err(|cause| failure("describe the engine", cause))?;
        if let Some(why) = unfit::by_info(&info) {
            return refusal(why);
        }
        let is_v2 = info.cgroup_version == Some(SystemInfoCgroupVersionEnum::_2);
        self.has_cgroup_v2.store(is_v2, Ordering::Relaxed);
        let has_swap = nix::sys::sysinfo::sysinfo().map_or(true, |host| host.swap_total() > 0);
        let missing = engine::unenforced(&info, has_swap).join(", ");
        if !missing.is_empty() {
            return refusal(format!(
                "no project code is run, since the Docker engine does not enforce {missing}; see the warnings of `docker info`"
            ));
        }
        let (uids, runtime) = (self.host_uids.on_engine(&info), &sandbox.runtime);
        if !runtime.is_empty() && !info.runtimes.is_some_and(|known| known.contains_key(runtime)) {
            return refusal(format!(
                "the Docker engine has no runtime \"{runtime}\"; add it there, or unset sandbox.runtime"
            ));
        }
        if !engine::is_pinned(&sandbox.image) {
            return refusal(
                "sandbox.image is not an image id or digest; run `redstone image update`".into(),
            );
        }
        match docker.inspect_image(&sandbox.image).await {
            // The engine would make each one on disk, writable and without a limit.
            Ok(image) if image.config.as_ref().is_some_and(declares_volumes) => refusal(
                "the pinned image declares a VOLUME, which no limit would cover; use one without"
                    .into(),
            ),
            Ok(_) => Ok(uids),
            Err(cause) if status(&cause) == Some(404) => {
                refusal("the Docker engine lacks the pinned image; run `redstone setup`".into())
            }
            Err(cause) => Err(failure("find the image", cause)),
        }
    }
}

fn declares_volumes(image: &ImageConfig) -> bool {
    image.volumes.as_ref().is_some_and(|volumes| !volumes.is_empty())
}
