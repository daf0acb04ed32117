//! Asks set-up for the images that are fetched on first need. All that it can say is a role's name.

use std::time::Duration;

use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Result, home};
use redstone_proto::sandboxd::sandbox_config::Kind;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::progress::Progress;
use crate::sandboxes::SandboxHandle;
use crate::services::Services;

const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Makes a sandbox of a kind that runs in the image of `role`, and fetches that if the engine lacks it.
pub async fn create_sandbox(
    services: &Services,
    role: ImageRole,
    kind: Kind,
    progress: &Progress,
) -> Result<SandboxHandle> {
    match services.sandboxes.create(kind.clone()).await {
        Err(error) if error.code == Code::NotFound => {
            provide(services, role, progress).await?;
            services.sandboxes.create(kind).await
        }
        created => created,
    }
}

/// Returns once the engine has the role's image, with the version of the data that it stores. If the
/// caller gives up, set-up still finishes.
pub async fn provide(services: &Services, role: ImageRole, progress: &Progress) -> Result<String> {
    let name = role.name();
    if services.settings.sandbox.provider == "local" {
        let message = format!("the {name} image needs a Docker engine; unset sandbox.provider");
        return Err(Error::new(Code::UnsupportedOperation, message));
    }
    let answer = tokio::time::timeout(PATIENCE, ask(name, progress)).await;
    let Ok(Ok(Some(answer))) = answer else {
        let advice = format!("try again, or as its operator run `redstone image update {name}`");
        let message = format!("Redstone's set-up did not answer for the {name} image; {advice}");
        return Err(Error::new(Code::Unavailable, message));
    };
    let Some(why) = answer["error"]["message"].as_str() else {
        return Ok(answer["format"].as_str().unwrap_or_default().into());
    };
    tracing::warn!("cannot get the {name} image: {why}");
    let is_passing = answer["error"]["code"] == Code::Unavailable.as_str();
    let code = if is_passing { Code::Unavailable } else { Code::InvalidConfig };
    Err(Error::new(code, format!("cannot get the {name} image: {why}")))
}

async fn ask(role: &str, progress: &Progress) -> std::io::Result<Option<Value>> {
    let mut setup = UnixStream::connect(home::IMAGES_SOCKET).await?;
    setup.write_all(format!("{role}\n").as_bytes()).await?;
    let mut lines = BufReader::new(setup).lines();
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line) {
            Ok(answer @ Value::Object(_)) => return Ok(Some(answer)),
            _ => progress.step(line).await,
        }
    }
    Ok(None)
}
