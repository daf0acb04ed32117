//! The gRPC face: each RPC of `redstone.v1` is the service's method of the same name.

mod preview_owner;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use redstone_common::{Code, Error, Result, rpc};
use redstone_proto::V1_DESCRIPTORS;
use redstone_proto::previewd::preview_owner_server::PreviewOwnerServer;
use redstone_proto::v1::*;
use tonic::service::Routes;
use tonic::{Request, Response, Streaming};

use crate::accounts::credentials::Kind;
use crate::caller::{Caller, bearer};
use crate::service::Service;
use crate::streams::Events;

#[derive(Clone)]
struct Grpc(Service);

pub fn public(service: &Service) -> Result<Routes> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(V1_DESCRIPTORS)
    };
    let broken = |cause| Error::internal("describe the API", cause);
    let face = Grpc(service.clone());
    Ok(Routes::new(projects_server::ProjectsServer::new(face.clone()))
        .add_service(accounts_server::AccountsServer::new(face.clone()))
        .add_service(shares_server::SharesServer::new(face.clone()))
        .add_service(tools_server::ToolsServer::new(face.clone()))
        .add_service(files_server::FilesServer::new(face.clone()))
        .add_service(runtime_server::RuntimeServer::new(face.clone()))
        .add_service(history_server::HistoryServer::new(face.clone()))
        .add_service(tasks_server::TasksServer::new(face.clone()))
        .add_service(monitoring_server::MonitoringServer::new(face.clone()))
        .add_service(server_server::ServerServer::new(face))
        .add_service(reflection().build_v1().map_err(broken)?)
        .add_service(reflection().build_v1alpha().map_err(broken)?))
}

/// What previewd may ask.
pub fn internal(service: &Service) -> Routes {
    Routes::new(PreviewOwnerServer::new(Grpc(service.clone())))
}

impl Grpc {
    /// The socket admits only operators. One who sends a token has that token's rights instead.
    async fn open<T>(&self, request: Request<T>) -> Result<(Caller, T)> {
        let (metadata, extensions, message) = request.into_parts();
        let unknown =
            || Error::new(Code::Unauthenticated, "the kernel does not say who is calling");
        let uid = rpc::peer_uid(&extensions).ok_or_else(unknown)?;
        let caller = match metadata.get("authorization") {
            None => self.0.operator(uid).await?,
            Some(header) => {
                let token = bearer(header.as_bytes()).unwrap_or_default();
                self.0.authenticate(Kind::Token, token, None).await?
            }
        };
        Ok((caller, message))
    }
}

fn incoming<T: 'static>(messages: Streaming<T>) -> Events<T> {
    let unreadable = |status: tonic::Status| {
        Error::invalid(format!("cannot read the upload: {}", status.message()))
    };
    messages.map(move |message| message.map_err(unreadable)).boxed()
}

macro_rules! serve {
    ($service:path {
        $(unary $unary:ident($unary_in:ty) -> $unary_out:ty;)*
        $(upload $upload:ident($upload_in:ty) -> $upload_out:ty;)*
        $(stream $stream:ident($stream_in:ty) -> $name:ident<$event:ty>;)*
    }) => {
        #[tonic::async_trait]
        impl $service for Grpc {
            $(async fn $unary(&self, request: Request<$unary_in>) -> Answer<$unary_out> {
                let (caller, message) = self.open(request).await?;
                Ok(Response::new(self.0.$unary(&caller, message).await?))
            })*

            $(async fn $upload(&self, request: Request<Streaming<$upload_in>>) -> Answer<$upload_out> {
                let (caller, messages) = self.open(request.map(incoming)).await?;
                Ok(Response::new(self.0.$upload(&caller, messages).await?))
            })*

            $(type $name = BoxStream<'static, tonic::Result<$event>>;

            async fn $stream(&self, request: Request<$stream_in>) -> Answer<Self::$name> {
                let (caller, message) = self.open(request).await?;
                let events = self.0.while_admitted(&caller, self.0.$stream(&caller, message).await?);
                Ok(Response::new(events.map(|event| Ok(event?)).boxed()))
            })*
        }
    };
}

type Answer<T> = tonic::Result<Response<T>>;

serve!(projects_server::Projects {
    unary list_starters(ListStartersRequest) -> StarterList;
    unary create_project(CreateProjectRequest) -> Project;
    unary list_projects(ListProjectsRequest) -> ProjectList;
    unary get_project(ProjectRequest) -> ProjectDetails;
    unary rename_project(RenameProjectRequest) -> Project;
    unary fork_project(ForkProjectRequest) -> Project;
    unary delete_project(ProjectRequest) -> Project;
    upload import_project(ImportProjectRequest) -> ImportedProject;
    stream export_project(ExportProjectRequest) -> ExportProjectStream<DownloadEvent>;
});

serve!(accounts_server::Accounts {
    unary get_self(GetSelfRequest) -> User;
    unary change_password(ChangePasswordRequest) -> User;
    unary create_user(CreateUserRequest) -> User;
    unary list_users(ListUsersRequest) -> UserList;
    unary update_user(UpdateUserRequest) -> User;
    unary delete_user(UserRequest) -> User;
    unary create_token(CreateTokenRequest) -> Token;
    unary list_tokens(ListTokensRequest) -> TokenList;
    unary revoke_token(RevokeTokenRequest) -> Token;
    unary list_audit(ListAuditRequest) -> AuditList;
});

serve!(shares_server::Shares {
    unary create_share(CreateShareRequest) -> Share;
    unary list_shares(ListSharesRequest) -> ShareList;
    unary revoke_share(RevokeShareRequest) -> Share;
});

serve!(tools_server::Tools {
    unary list_tools(ListToolsRequest) -> ToolList;
    unary call_tool(CallToolRequest) -> ToolResult;
});

serve!(files_server::Files {
    unary list_files(ListFilesRequest) -> FileList;
    unary move_file(MoveFileRequest) -> File;
    unary delete_file(DeleteFileRequest) -> File;
    unary search_files(SearchFilesRequest) -> SearchResult;
    upload write_file(WriteFileRequest) -> File;
    stream read_file(ReadFileRequest) -> ReadFileStream<FileContent>;
});

serve!(runtime_server::Runtime {
    unary get_preview(ProjectRequest) -> Preview;
    unary stop_preview(ProjectRequest) -> Preview;
    stream run(RunRequest) -> RunStream<RunEvent>;
    stream change_packages(ChangePackagesRequest) -> ChangePackagesStream<RunEvent>;
    stream start_preview(ProjectRequest) -> StartPreviewStream<PreviewEvent>;
    stream get_logs(GetLogsRequest) -> GetLogsStream<Progress>;
});

serve!(history_server::History {
    unary create_snapshot(CreateSnapshotRequest) -> Snapshot;
    unary list_snapshots(ListSnapshotsRequest) -> SnapshotList;
    unary delete_snapshot(SnapshotRequest) -> Snapshot;
    unary get_diff(GetDiffRequest) -> Diff;
    unary restore_snapshot(SnapshotRequest) -> Restored;
    unary undo(ProjectRequest) -> Restored;
});

serve!(tasks_server::Tasks {
    unary start_task(StartTaskRequest) -> Task;
    unary get_task(TaskRequest) -> Task;
    unary list_tasks(ListTasksRequest) -> TaskList;
    unary cancel_task(TaskRequest) -> Task;
    stream watch_task(WatchTaskRequest) -> WatchTaskStream<TaskEvent>;
});

serve!(monitoring_server::Monitoring {
    unary get_metrics(GetMetricsRequest) -> Metrics;
    unary probe_sandboxes(ProbeSandboxesRequest) -> Findings;
});

serve!(server_server::Server {
    unary get_server(GetServerRequest) -> ServerInfo;
    unary test_model(TestModelRequest) -> ModelReport;
    stream backup(BackupRequest) -> BackupStream<DownloadEvent>;
});
