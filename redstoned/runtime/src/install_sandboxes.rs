//! The two sandboxes of an install, and the layer that they are to make.

use redstone_common::Result;
use redstone_common::ids::LayerId;
use redstone_proto::sandboxd::{Install, Sealer, sandbox_config::Kind};

use crate::layers::{Layers, Lease};
use crate::sandboxes::{SandboxHandle, Sandboxes, Start};

pub struct InstallSandboxes {
    pub installer: SandboxHandle,
    pub sealer: SandboxHandle,
    pub new_layer: Lease,
}

impl InstallSandboxes {
    /// `install` has no `sealer_id` yet.
    pub async fn create(
        (sandboxes, layers): (&Sandboxes, &Layers),
        kind: fn(Install) -> Kind,
        install: Install,
        start: Start,
    ) -> Result<Self> {
        let new_layer = layers.lease(LayerId::random());
        let sealer = Sealer {
            project_id: install.project_id.clone(),
            new_layer_id: new_layer.to_string(),
            parent_layer_id: install.parent_layer_id.clone(),
        };
        let sealer = sandboxes.create_to_start(Kind::Sealer(sealer), start).await?;
        let install = Install { sealer_id: sealer.id.to_string(), ..install };
        let installer = sandboxes.create_to_start(kind(install), start).await?;
        Ok(Self { installer, sealer, new_layer })
    }
}
