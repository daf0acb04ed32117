//! `redstone audit`: shows or exports the entries that match a filter.

use std::collections::HashMap;
use std::path::PathBuf;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::oversight::hosted_apps;
use crate::client::api::{Api, all_pages, answer};
use crate::client::archives::downloaded;
use crate::client::show::{list, time};
use crate::client::transfer::download;
use crate::output::{Exit, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// How many entries
    #[arg(short = 'n', long, default_value_t = 100)]
    limit: u32,
    /// Only what this user did
    #[arg(long)]
    user: Option<String>,
    /// Only what was done to this project: an id, the name of one that you see, or its app's name
    #[arg(long)]
    project: Option<String>,
    /// Only this action, or those of a group such as `user`
    #[arg(long)]
    action: Option<String>,
    /// From this date in UTC, this RFC 3339 time, or this long ago, such as 12h or 7d
    #[arg(long)]
    since: Option<String>,
    /// Up to and including this date or time
    #[arg(long)]
    until: Option<String>,
    /// Write every entry that matches to this file
    #[arg(long, value_name = "FILE", conflicts_with = "limit")]
    export: Option<PathBuf>,
    /// The export's format, if not the one that the file's name suggests
    #[arg(long, requires = "export", value_parser = ["csv", "jsonl"])]
    format: Option<String>,
}

pub async fn run(arguments: Arguments, api: &Api, out: &Output) -> Result<Exit> {
    let Arguments { limit, user, project, action, since, until, export, format } = arguments;
    let [user, action, since, until] = [user, action, since, until].map(Option::unwrap_or_default);
    let project_id = match project {
        Some(project) => id_of(project, api).await?,
        None => String::new(),
    };
    if let Some(file) = export {
        let ending = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let suggested = if ending.contains("json") { "jsonl" } else { "csv" };
        let format = format.unwrap_or(suggested.into());
        let request = v1::ExportAuditRequest { format, user, project_id, action, since, until };
        let mut accounts = api.accounts();
        let bytes = download(answer(accounts.export_audit(request)), &file, 0o600, out).await?;
        return Ok(downloaded(&file, bytes, out));
    }
    let filter =
        v1::ListAuditRequest { user, project_id, action, since, until, ..Default::default() };
    let mut left = limit;
    let entries = all_pages(async |most, page_token| {
        let request =
            v1::ListAuditRequest { page_size: left.min(most), page_token, ..filter.clone() };
        let mut page = answer(api.accounts().list_audit(request)).await?;
        page.entries.truncate(left as usize);
        left -= page.entries.len() as u32;
        Ok((page.entries, if left == 0 { String::new() } else { page.next_page_token }))
    });
    let entries = entries.await?;
    let names = if out.json { HashMap::new() } else { project_names(api).await? };
    let rows = entries.iter().map(|entry| {
        let v1::AuditEntry { user, action, details, .. } = entry.clone();
        [time(&entry.at), user, action, target(entry, &names), via(entry), details]
    });
    let is_filtered = filter != v1::ListAuditRequest::default();
    let none = if is_filtered { "No entry matches." } else { "Nothing has happened yet." };
    Ok(out
        .result(&entries, list(["TIME", "USER", "ACTION", "TARGET", "VIA", "DETAILS"], rows, none)))
}

/// The log has no project's name, so those come from what the caller may see anyway.
async fn project_names(api: &Api) -> Result<HashMap<String, String>> {
    let projects = all_pages(async |page_size, page_token| {
        let request = v1::ListProjectsRequest { page_size, page_token, ..Default::default() };
        let page = answer(api.projects().list_projects(request)).await?;
        Ok((page.projects, page.next_page_token))
    });
    let projects = projects.await?.into_iter().map(|project| (project.id, project.name));
    let apps = hosted_apps("", api).await?.into_iter().map(|app| (app.project_id, app.name));
    Ok(apps.chain(projects).collect())
}

async fn id_of(project: String, api: &Api) -> Result<String> {
    if project.parse::<ProjectId>().is_ok() {
        return Ok(project);
    }
    let names = project_names(api).await?;
    let mut ids: Vec<_> =
        names.into_iter().filter(|(_, name)| *name == project).map(|(id, _)| id).collect();
    ids.sort();
    match &ids[..] {
        [id] => Ok(id.clone()),
        [] => {
            let message = format!("you see no project or app called {project:?}; give its id");
            Err(Error::new(Code::NotFound, message))
        }
        _ => Err(Error::invalid(format!("{project:?} could be {}; give its id", ids.join(" or ")))),
    }
}

fn target(entry: &v1::AuditEntry, projects: &HashMap<String, String>) -> String {
    let v1::AuditEntry { target, target_kind: kind, target_owner: owner, .. } = entry;
    let name = if kind == "project" { projects.get(target) } else { Some(&entry.target_name) };
    match name {
        _ if !matches!(kind.as_str(), "project" | "token") => target.clone(),
        _ if owner.is_empty() => format!("a former {kind} ({target})"),
        Some(name) => format!("{owner}'s {kind} {name} ({target})"),
        None => format!("{owner}'s {kind} ({target})"),
    }
}

fn via(entry: &v1::AuditEntry) -> String {
    let parts = [entry.via_kind.as_str(), &entry.via_name, &entry.via];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}
