//! Runs the shim over a volume's files, for work that no daemon may do itself (control T4).

use std::path::PathBuf;
use std::time::Duration;

use bollard::models::{ContainerCreateBody, Mount};
use bollard::query_parameters::CreateContainerOptions;
use nix::errno::Errno;
use redstone_common::config::SandboxdSettings;
use redstone_common::ids::{SandboxId, VolumeId};
use redstone_common::volume_paths::{DATABASE, FILES};
use redstone_common::{Code, Error, Result, lock};

use super::DockerProvider;
use super::engine::failure;
use super::mounts::{from_home, from_volume};
use super::spec;
use crate::kinds::Limits;
use crate::provider::SandboxProvider;

const TIME_LIMIT: Duration = Duration::from_secs(600);
const LIMITS: Limits = Limits { storage_bytes: 0, memory_bytes: 512 << 20, pids: 64 };

pub enum Place {
    Volume(VolumeId),
    InHome(PathBuf),
}

pub enum Chore {
    /// Makes the file `report` as long as the volume is large.
    Measure {
        volume: Place,
        report: PathBuf,
    },
    Copy {
        from: Place,
        to: Place,
    },
    Erase(Place),
}

/// It has no door and no project code. All is writable, since reading may take a `chmod`.
fn container(chore: Chore, uid: u32, settings: &SandboxdSettings) -> ContainerCreateBody {
    let (name, places) = match chore {
        Chore::Measure { volume, report } => ("measure", vec![volume, Place::InHome(report)]),
        Chore::Copy { from, to } => ("copy", vec![from, to]),
        Chore::Erase(volume) => ("erase", vec![volume]),
    };
    let (mut arguments, mut mounts) = (vec!["volume", name], Vec::new());
    for (place, target) in places.iter().zip(["/first", "/second"]) {
        arguments.push(target);
        mounts.push(match place {
            Place::Volume(id) => from_volume(settings, id.as_str(), target.as_ref(), true),
            Place::InHome(path) => {
                Mount { read_only: Some(false), ..from_home(settings, path, target) }
            }
        });
    }
    arguments.extend([FILES, DATABASE]);
    ContainerCreateBody {
        image: Some(settings.sandbox.image.clone()),
        cmd: Some(arguments.into_iter().map(String::from).collect()),
        ..spec::caged(settings, uid, &LIMITS, mounts)
    }
}

impl DockerProvider {
    /// Fails with `LimitExceeded` if the files themselves are in the way.
    pub async fn run_chore(&self, owner: &VolumeId, chore: Chore) -> Result<()> {
        let (id, uid) = (SandboxId::random(), self.uids().await?.of(owner));
        // An inventory leaves it out, so that it is reaped only if this process dies.
        lock(&self.chores).insert(id.clone());
        let run = async {
            let options =
                CreateContainerOptions { name: Some(self.name(&id)), ..Default::default() };
            let body = container(chore, uid, &self.settings);
            let created = self.docker().await?.create_container(Some(options), body).await;
            created.map_err(|cause| failure("create a sandbox", cause))?;
            self.start(&id).await?;
            self.wait(&id).await
        };
        let exit = tokio::time::timeout(TIME_LIMIT, run).await;
        let destroyed = self.remove_container(&self.name(&id)).await;
        lock(&self.chores).remove(&id);
        let exit = exit.map_err(|_| unreadable("it takes too long"))??;
        match Errno::from_raw(exit.code) {
            _ if exit.code == 0 => destroyed,
            _ if exit.out_of_memory => Err(unreadable("a folder has too many files")),
            cause @ (Errno::ENAMETOOLONG
            | Errno::ELOOP
            | Errno::EACCES
            | Errno::EPERM
            | Errno::EFBIG) => Err(unreadable(cause.desc())),
            cause => Err(Error::io("read or copy an app's data", cause.into())),
        }
    }
}

fn unreadable(cause: &str) -> Error {
    Error::new(Code::LimitExceeded, format!("cannot read or copy the app's data: {cause}"))
}
