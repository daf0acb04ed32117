//! The way to redstoned, which owns the previews.

use redstone_common::rpc;
use redstone_proto::previewd::preview_owner_client::PreviewOwnerClient;

pub type Owner = PreviewOwnerClient<rpc::Channel>;
