//! Every contract between Redstone's processes. `v1` is public; the rest is internal.

pub mod door;

/// The schema of every internal RPC, as a `FileDescriptorSet`.
pub const INTERNAL_DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("internal");

pub mod egressd {
    tonic::include_proto!("redstone.internal.egressd");
}

pub mod previewd {
    tonic::include_proto!("redstone.internal.previewd");
}

pub mod sandboxd {
    tonic::include_proto!("redstone.internal.sandboxd");
}

pub mod health {
    tonic::include_proto!("redstone.internal.health");
}

pub mod supervisor {
    tonic::include_proto!("redstone.internal.supervisor");
}
