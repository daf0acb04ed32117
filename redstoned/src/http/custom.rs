//! The routes on which more than JSON goes in or out. Each has the name of its RPC.

use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::{Error, Result};
use redstone_proto::v1;

use super::call::Call;
use super::reply;
pub use super::session::sign_out;
use crate::access::Caller;
use crate::tasks::images;

pub async fn get_openapi(_: Call, _: Caller) -> Result<Response> {
    let document = include_str!("../../../docs/openapi.json");
    Ok(([(header::CONTENT_TYPE, "application/json")], document).into_response())
}

pub async fn get_metrics(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    let metrics = call.http.api.get_metrics(&caller, request).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.text).into_response())
}

pub async fn backup(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    let events = call.http.api.backup(&caller, request).await?;
    reply::download(events, "application/x-tar", "redstone-backup.tar").await
}

pub async fn export_audit(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::ExportAuditRequest = call.message(&caller).await?;
    let (media, name) = match request.format.as_str() {
        "jsonl" => ("application/jsonl", "redstone-audit.jsonl"),
        _ => ("text/csv; charset=utf-8", "redstone-audit.csv"),
    };
    let events = call.http.api.export_audit(&caller, request).await?;
    reply::download(events, media, name).await
}

pub async fn import_project(mut call: Call, caller: Caller) -> Result<Response> {
    let first = v1::ImportProjectRequest { data: Vec::new(), ..call.parameters().await? };
    let part = |data, more| v1::ImportProjectRequest { data, more, ..Default::default() };
    let messages = call.upload(first, part);
    call.http.api.import_project(&caller, messages).await.map(reply::json)
}

pub async fn update_project(mut call: Call, caller: Caller) -> Result<Response> {
    let first = v1::UpdateProjectRequest { data: Vec::new(), ..call.parameters().await? };
    let part = |data, more| v1::UpdateProjectRequest { data, more, ..Default::default() };
    let messages = call.upload(first, part);
    call.http.api.update_project(&caller, messages).await.map(reply::json)
}

pub async fn export_project(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::ExportProjectRequest = call.message(&caller).await?;
    let name = format!("{}.zip", request.project);
    let events = call.http.api.export_project(&caller, request).await?;
    reply::download(events, "application/zip", &name).await
}

pub async fn import_data(mut call: Call, caller: Caller) -> Result<Response> {
    let first = v1::ImportDataRequest { data: Vec::new(), ..call.parameters().await? };
    let part = |data, more| v1::ImportDataRequest { data, more, ..Default::default() };
    let messages = call.upload(first, part);
    call.http.api.import_data(&caller, messages).await.map(reply::json)
}

pub async fn export_data(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::DataRequest = call.message(&caller).await?;
    let name = format!("{}-data.tar", request.project);
    let events = call.http.api.export_data(&caller, request).await?;
    reply::download(events, "application/x-tar", &name).await
}

/// Never with the file's own media type: its markup must not run on the console's origin.
pub async fn read_file(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    let mut parts = call.http.api.read_file(&caller, request).await?;
    let v1::FileContent { file, data } = parts.try_next().await?.unwrap_or_default();
    let data = stream::iter([Ok(data)]).chain(parts.map_ok(|part| part.data)).boxed();
    let file = file.unwrap_or_default();
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let content = reply::attachment(data, "application/octet-stream", name);
    Ok(([(header::ETAG, format!("\"{}\"", file.hash))], content).into_response())
}

pub async fn write_file(mut call: Call, caller: Caller) -> Result<Response> {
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
    call.http.api.write_file(&caller, messages).await.map(reply::json)
}

pub async fn export_csv(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::ExportCsvRequest = call.message(&caller).await?;
    let name = format!("{}.csv", if request.table.is_empty() { "query" } else { &request.table });
    let events = call.http.api.export_csv(&caller, request).await?;
    reply::download(events, "text/csv; charset=utf-8", &name).await
}

/// As with a source file, never with its own media type.
pub async fn read_data_file(mut call: Call, caller: Caller) -> Result<Response> {
    let request: v1::DataFileRequest = call.message(&caller).await?;
    let name = request.path.rsplit('/').next().unwrap_or_default().to_owned();
    let events = call.http.api.read_data_file(&caller, request).await?;
    reply::download(events, "application/octet-stream", &name).await
}

pub async fn start_task(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.large_message(&caller, images::REQUEST_BYTES).await?;
    call.http.api.start_task(&caller, request).await.map(reply::json)
}

pub async fn get_task_screenshot(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    call.http.api.get_task_screenshot(&caller, request).await.map(picture)
}

pub async fn get_task_image(mut call: Call, caller: Caller) -> Result<Response> {
    let request = call.message(&caller).await?;
    call.http.api.get_task_image(&caller, request).await.map(picture)
}

/// The type is one of four and every answer has `nosniff`, so a browser takes it for nothing else.
fn picture(image: v1::Image) -> Response {
    ([(header::CONTENT_TYPE, image.media_type)], image.data).into_response()
}

pub async fn watch_task(mut call: Call, caller: Caller) -> Result<Response> {
    let mut request: v1::WatchTaskRequest = call.message(&caller).await?;
    if let Some(last) = call.header(HeaderName::from_static("last-event-id")) {
        let unknown = |_| Error::invalid("Last-Event-ID takes the id of an event");
        request.after = last.parse().map_err(unknown)?;
    }
    let events = call.http.api.watch_task(&caller, request).await?;
    Ok(reply::events(events))
}
