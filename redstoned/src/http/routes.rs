//! The one table of routes. Each is the service's method of the same name, and needs a caller
//! unless its row says `open` (U1). The OpenAPI document is made from this table and the schema.

use axum::http::{HeaderName, Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::{Error, Result};
use redstone_proto::v1;

use super::call::Call;
use super::reply;
use super::session::{accept_invite, sign_in, sign_out};
use crate::caller::Caller;

type Answering = BoxFuture<'static, Result<Response>>;

pub struct Route {
    pub method: Method,
    /// After `/api/v1`. Each parameter is named for the field that it fills.
    pub path: &'static str,
    pub name: &'static str,
    pub handler: Handler,
}

pub enum Handler {
    Open(fn(Call) -> Answering),
    Guarded(fn(Call, Caller) -> Answering),
}

macro_rules! routes {
    ($($method:ident $path:literal $kind:ident $name:ident;)*) => {
        pub static ALL: &[Route] = &[$(Route {
            method: Method::$method,
            path: $path,
            name: stringify!($name),
            handler: routes!(@$kind $name),
        },)*];
    };
    (@open $name:ident) => { Handler::Open(|call| Box::pin($name(call))) };
    // The function of that name, since more than JSON goes in or out.
    (@custom $name:ident) => { Handler::Guarded(|call, caller| Box::pin($name(call, caller))) };
    (@json $name:ident) => {
        Handler::Guarded(|mut call, caller| Box::pin(async move {
            let request = call.message().await?;
            call.http.service.$name(&caller, request).await.map(reply::json)
        }))
    };
    // Events for a caller who asks for them, and otherwise only the result.
    (@work $name:ident) => {
        Handler::Guarded(|mut call, caller| Box::pin(async move {
            let request = call.message().await?;
            let events = call.http.service.$name(&caller, request).await?;
            let events = call.http.service.while_admitted(&caller, events);
            match call.header(header::ACCEPT).is_some_and(|accept| accept.contains("text/event-stream")) {
                true => Ok(reply::events(events)),
                false => reply::result(events).await,
            }
        }))
    };
}

routes! {
    POST "/session" open sign_in;
    POST "/setup" open accept_invite;
    GET "/session" json get_self;
    DELETE "/session" custom sign_out;
    POST "/session/password" json change_password;
    GET "/users" json list_users;
    POST "/users" json create_user;
    PATCH "/users/{user}" json update_user;
    DELETE "/users/{user}" json delete_user;
    GET "/tokens" json list_tokens;
    POST "/tokens" json create_token;
    DELETE "/tokens/{id}" json revoke_token;
    GET "/audit" json list_audit;

    GET "/server" json get_server;
    POST "/server/test-model" json test_model;
    POST "/server/probe" json probe_sandboxes;
    GET "/metrics" custom get_metrics;
    GET "/backup" custom backup;
    GET "/openapi.json" custom get_openapi;

    GET "/starters" json list_starters;
    GET "/projects" json list_projects;
    POST "/projects" json create_project;
    POST "/projects/import" custom import_project;
    GET "/projects/{project}" json get_project;
    PATCH "/projects/{project}" json rename_project;
    DELETE "/projects/{project}" json delete_project;
    POST "/projects/{project}/fork" json fork_project;
    GET "/projects/{project}/export" custom export_project;

    GET "/projects/{project}/files" json list_files;
    GET "/projects/{project}/files/{*path}" custom read_file;
    PUT "/projects/{project}/files/{*path}" custom write_file;
    DELETE "/projects/{project}/files/{*path}" json delete_file;
    POST "/projects/{project}/move" json move_file;
    GET "/projects/{project}/search" json search_files;

    POST "/projects/{project}/run" work run;
    POST "/projects/{project}/packages" work change_packages;
    GET "/projects/{project}/preview" json get_preview;
    POST "/projects/{project}/preview" work start_preview;
    DELETE "/projects/{project}/preview" json stop_preview;
    GET "/projects/{project}/logs" custom get_logs;
    GET "/projects/{project}/shares" json list_shares;
    POST "/projects/{project}/shares" json create_share;
    DELETE "/projects/{project}/shares/{share}" json revoke_share;

    GET "/projects/{project}/snapshots" json list_snapshots;
    POST "/projects/{project}/snapshots" json create_snapshot;
    DELETE "/projects/{project}/snapshots/{snapshot}" json delete_snapshot;
    POST "/projects/{project}/snapshots/{snapshot}/restore" json restore_snapshot;
    GET "/projects/{project}/diff" json get_diff;
    POST "/projects/{project}/undo" json undo;

    GET "/projects/{project}/tasks" json list_tasks;
    POST "/projects/{project}/tasks" json start_task;
    GET "/tasks/{task}" json get_task;
    GET "/tasks/{task}/events" custom watch_task;
    POST "/tasks/{task}/cancel" json cancel_task;
    GET "/tools" json list_tools;
    POST "/projects/{project}/tools/{tool}" json call_tool;
}

async fn get_openapi(_: Call, _: Caller) -> Result<Response> {
    let document = include_str!("../../../docs/openapi.json");
    Ok(([(header::CONTENT_TYPE, "application/json")], document).into_response())
}

async fn get_metrics(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message().await?;
    let metrics = call.http.service.get_metrics(&caller, request).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.text).into_response())
}

async fn backup(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message().await?;
    let events = call.http.service.backup(&caller, request).await?;
    reply::download(events, "application/x-tar", "redstone-backup.tar").await
}

async fn import_project(mut call: Call, caller: Caller) -> Result<Response> {
    let first = v1::ImportProjectRequest { data: Vec::new(), ..call.parameters().await? };
    let part = |data, more| v1::ImportProjectRequest { data, more, ..Default::default() };
    let messages = call.upload(first, part);
    call.http.service.import_project(&caller, messages).await.map(reply::json)
}

async fn export_project(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::ExportProjectRequest = call.message().await?;
    let name = format!("{}.zip", request.project);
    let events = call.http.service.export_project(&caller, request).await?;
    reply::download(events, "application/zip", &name).await
}

/// Never with the file's own media type: its markup must not run on the console's origin.
async fn read_file(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message().await?;
    let mut parts = call.http.service.read_file(&caller, request).await?;
    let v1::FileContent { file, data } = parts.try_next().await?.unwrap_or_default();
    let data = stream::iter([Ok(data)]).chain(parts.map_ok(|part| part.data)).boxed();
    let file = file.unwrap_or_default();
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let content = reply::attachment(data, "application/octet-stream", name);
    Ok(([(header::ETAG, format!("\"{}\"", file.hash))], content).into_response())
}

async fn write_file(mut call: Call, caller: Caller) -> Result<Response> {
    let mut first = v1::WriteFileRequest { data: Vec::new(), ..call.parameters().await? };
    if let Some(tag) = call.header(header::IF_MATCH) {
        // A proxy that compresses the file marks its tag as weak.
        first.if_hash = tag.trim_start_matches("W/").trim_matches('"').into();
        if first.if_hash.is_empty() {
            return Err(Error::invalid("If-Match takes the ETag that came with the file"));
        }
    }
    match call.header(header::IF_NONE_MATCH) {
        None => {}
        Some("*") => first.if_absent = true,
        Some(_) => return Err(Error::invalid("If-None-Match takes only *")),
    }
    let part = |data, more| v1::WriteFileRequest { data, more, ..Default::default() };
    let messages = call.upload(first, part);
    call.http.service.write_file(&caller, messages).await.map(reply::json)
}

async fn get_logs(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message().await?;
    let events = call.http.service.get_logs(&caller, request).await?;
    Ok(reply::events(call.http.service.while_admitted(&caller, events)))
}

async fn watch_task(mut call: Call, caller: Caller) -> Result<Response> {
    let mut request: v1::WatchTaskRequest = call.message().await?;
    if let Some(last) = call.header(HeaderName::from_static("last-event-id")) {
        let unknown = |_| Error::invalid("Last-Event-ID takes the id of an event");
        request.after = last.parse().map_err(unknown)?;
    }
    let events = call.http.service.watch_task(&caller, request).await?;
    Ok(reply::events(call.http.service.while_admitted(&caller, events)))
}
