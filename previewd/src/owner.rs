//! The ways to redstoned, which owns the previews, the published apps and their domains.

use redstone_common::rpc;
use redstone_proto::previewd::app_owner_client::AppOwnerClient;
use redstone_proto::previewd::domain_owner_client::DomainOwnerClient;
use redstone_proto::previewd::preview_owner_client::PreviewOwnerClient;

pub type Owner = PreviewOwnerClient<rpc::Channel>;
pub type AppOwner = AppOwnerClient<rpc::Channel>;
pub type DomainOwner = DomainOwnerClient<rpc::Channel>;
