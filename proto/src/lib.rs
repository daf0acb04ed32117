//! Every contract between Redstone's processes. `v1` is public; the rest is internal.

mod base64_field;
pub mod door;

/// The schema of every internal RPC, as a `FileDescriptorSet`.
pub const INTERNAL_DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("internal");

/// The schema of the public API, as a `FileDescriptorSet`.
pub const V1_DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("v1");

/// The upper bounds of `previewd::Traffic::latency_buckets`.
pub const LATENCY_BOUNDS_MS: [u32; 11] = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];

/// The most that `StartTaskRequest::images` may hold together.
pub const TASK_IMAGES_BYTES: usize = 8 << 20;

include!(concat!(env!("OUT_DIR"), "/endpoints.rs"));

macro_rules! opaque {
    ($($message:ident),*) => {$(
        impl std::fmt::Debug for $message {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($message)).finish_non_exhaustive()
            }
        }
    )*};
}

#[expect(clippy::large_enum_variant, reason = "a stream's last event is its large result")]
pub mod v1 {
    tonic::include_proto!("redstone.v1");

    opaque!(
        ModelChoice,
        ModelAccount,
        SignInRequest,
        AcceptInviteRequest,
        ReadInviteRequest,
        BeginSignOnRequest,
        LinkSignOnRequest,
        FinishSignOnRequest,
        ChangePasswordRequest,
        CreateUserRequest,
        SetSecretRequest,
        ConnectGitRequest,
        ImportRepositoryRequest
    );
}

pub mod brokerd {
    tonic::include_proto!("redstone.internal.brokerd");

    /// Git hosts that go by the token alone take any user, and GitHub's apps want this one.
    pub const ANY_GIT_USER: &str = "x-access-token";

    opaque!(GitFetch, Repository, Route, Secret);
}

pub mod data_tool {
    tonic::include_proto!("redstone.internal.data_tool");

    /// The longest message. A full answer still fits in what gRPC clients accept by default.
    pub const FRAME_BYTES: usize = (4 << 20) - (64 << 10);
}

pub mod egressd {
    tonic::include_proto!("redstone.internal.egressd");
}

pub mod git_tool {
    tonic::include_proto!("redstone.internal.git_tool");

    /// The largest file that is merged line by line.
    pub const MERGE_BYTES: usize = 4 << 20;
    /// The longest answer: a merge can hold the lines of both sides.
    pub const ANSWER_BYTES: usize = 2 * MERGE_BYTES + 1024;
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
