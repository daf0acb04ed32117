//! Compiles every `.proto` file under `redstone/`, with no need for `protoc`.

mod endpoints;

use std::error::Error;
use std::path::PathBuf;

use prost::Message;
use tonic_prost_build::Builder;

/// Messages with a key or a password. `src/lib.rs` gives each a `Debug` that shows no field.
const HOLD_SECRETS: [&str; 13] = [
    "ModelChoice",
    "ModelAccount",
    "SignInRequest",
    "AcceptInviteRequest",
    "ReadInviteRequest",
    "BeginSignOnRequest",
    "LinkSignOnRequest",
    "FinishSignOnRequest",
    "ChangePasswordRequest",
    "CreateUserRequest",
    "SetSecretRequest",
    "ConnectGitRequest",
    "ImportRepositoryRequest",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=redstone");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for part in ["internal", "v1"] {
        let mut files = Vec::new();
        for entry in std::fs::read_dir(format!("redstone/{part}")).into_iter().flatten() {
            files.push(entry?.path());
        }
        files.sort();
        let descriptors = protox::compile(files, ["."])?;
        std::fs::write(out.join(format!("{part}.bin")), descriptors.encode_to_vec())?;
        if part == "v1" {
            std::fs::write(out.join("endpoints.rs"), endpoints::table(&descriptors)?)?;
        }
        let for_brokerd = ["GitFetch", "Repository", "Route", "Secret"]
            .map(|name| format!(".redstone.internal.brokerd.{name}"));
        let builder = tonic_prost_build::configure().skip_debug(for_brokerd);
        if part == "v1" { with_json(builder) } else { builder }.compile_fds(descriptors)?;
    }
    Ok(())
}

/// Makes the public messages JSON too, under the names that they have in the schema. It relies on
/// two habits of that schema: every `oneof` is named `event`, and every `bytes` field `data`.
/// Only a database's rows differ: they are plain arrays of plain values.
fn with_json(builder: Builder) -> Builder {
    builder
        .type_attribute(".", "#[derive(serde::Serialize, serde::Deserialize)]")
        .message_attribute(".", "#[serde(default)]")
        // With a misspelt `base_url`, a key would go to the provider's usual address.
        .message_attribute(".redstone.v1.ModelAccount", "#[serde(deny_unknown_fields)]")
        .message_attribute(".redstone.v1.ModelOptions", "#[serde(deny_unknown_fields)]")
        .enum_attribute(".", r#"#[serde(rename_all = "snake_case")]"#)
        .message_attribute(".redstone.v1.Row", "#[serde(transparent)]")
        .message_attribute(".redstone.v1.Cell", "#[serde(transparent)]")
        .enum_attribute(".redstone.v1.Cell.value", "#[serde(untagged)]")
        .field_attribute("event", "#[serde(flatten)]")
        .field_attribute("data", r#"#[serde(with = "crate::base64_field")]"#)
        .field_attribute("api_key", "#[serde(skip_serializing)]")
        .field_attribute("Task.error", r#"#[serde(skip_serializing_if = "Option::is_none")]"#)
        .field_attribute("Secret.header", r#"#[serde(skip_serializing_if = "Option::is_none")]"#)
        .skip_debug(HOLD_SECRETS.map(|name| format!(".redstone.v1.{name}")))
}
