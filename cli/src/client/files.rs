//! Commands on a project's files.

use std::io::IsTerminal;

use base64::Engine;
use redstone_common::{Error, Result};
use redstone_proto::v1;
use serde_json::json;

use super::api::{Api, all_pages, answer, next};
use super::show::{list, size, time};
use super::transfer::upload;
use crate::output::{Exit, Output, table};
use crate::terminal::Filter;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a project's files
    Files {
        project: String,
        /// Show sizes, and which files are secret or executable
        #[arg(short, long)]
        long: bool,
    },
    /// Print a file
    Cat {
        project: String,
        path: String,
        /// An earlier version, from `redstone versions`
        #[arg(long, value_name = "VERSION")]
        at: Option<String>,
    },
    /// Write a file from standard input; secret files such as .env too
    Put { project: String, path: String },
    /// Move or rename a file
    Mv {
        project: String,
        source: String,
        destination: String,
        /// SOURCE is a folder: move all source files in it
        #[arg(short, long)]
        recursive: bool,
    },
    /// Delete a file
    RmFile {
        project: String,
        path: String,
        /// PATH is a folder: delete all source files in it; `redstone undo` brings them back
        #[arg(short, long)]
        recursive: bool,
    },
    /// Find literal text in a project's files
    Search {
        project: String,
        query: String,
        /// Match letters in either case
        #[arg(short, long)]
        ignore_case: bool,
    },
    /// Say whether a file is secret, whatever its name
    SecretFile { state: Switch, project: String, path: String },
    /// List the earlier versions of files that were replaced or deleted, newest first
    Versions { project: String, path: Option<String> },
    /// Put an earlier version of a file back
    Recover { project: String, version: String },
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut files = api.files();
    Ok(match command {
        Command::Files { project, long } => {
            let all = all_pages(async |page_size, page_token| {
                let (project, since) = (project.clone(), String::new());
                let request = v1::ListFilesRequest { project, page_size, page_token, since };
                let page = answer(files.list_files(request)).await?;
                Ok((page.files, page.next_page_token))
            });
            let all = all.await?;
            match long {
                true => out.result(&all, table(all.iter().map(long_row))),
                false => out.result(&all, table(all.iter().map(|file| [file.path.clone()]))),
            }
        }
        Command::Cat { project, path, at } => {
            let request = v1::ReadFileRequest { project, path, version: at.unwrap_or_default() };
            cat(answer(files.read_file(request)).await?, out).await?
        }
        Command::Put { project, path } => {
            let mut first = v1::WriteFileRequest { project, path, ..Default::default() };
            let written = upload(
                |sink| {
                    let copied = std::io::copy(&mut std::io::stdin(), sink);
                    copied.map(drop).map_err(|cause| Error::io("read standard input", cause))
                },
                move |data, more| v1::WriteFileRequest { data, more, ..std::mem::take(&mut first) },
                |messages| answer(files.write_file(messages)),
            );
            let file = written.await?;
            let kind = if file.secret { "secret".into() } else { size(file.size) };
            out.result(&file, format!("Wrote {} ({kind})", file.path))
        }
        Command::Mv { project, source, destination, recursive } => {
            let text = format!("Moved {source} to {destination}");
            let request = v1::MoveFileRequest { project, source, destination, recursive };
            out.result(&answer(files.move_file(request)).await?, text)
        }
        Command::RmFile { project, path, recursive } => {
            let request = v1::DeleteFileRequest { project, path, recursive };
            let file = answer(files.delete_file(request)).await?;
            out.result(&file, format!("Deleted {}", file.path))
        }
        Command::Search { project, query, ignore_case } => {
            let request = v1::SearchFilesRequest { project, query, limit: 1000, ignore_case };
            let found = answer(files.search_files(request)).await?;
            if found.truncated {
                out.warn("there are more matches than these; search for something longer");
            }
            let line = |hit: &v1::SearchHit| format!("{}:{}:{}\n", hit.path, hit.line, hit.excerpt);
            out.result(&found, found.hits.iter().map(line).collect::<String>())
        }
        Command::SecretFile { state, project, path } => {
            let secret = Some(state == Switch::On);
            let request = v1::SetSecretFileRequest { project, path, secret };
            let file = answer(files.set_secret_file(request)).await?;
            let meaning = match file.secret {
                true => "is secret: the app's server gets it, but no visitor, model or export",
                false => "is not secret: visitors, the model and exports can get it",
            };
            if file.secret {
                out.warn(
                    "whoever has already seen it still knows it; replace any key that it holds",
                );
            }
            out.result(&file, format!("{} {meaning}", file.path))
        }
        Command::Versions { project, path } => {
            let all = all_pages(async |page_size, page_token| {
                let (project, path) = (project.clone(), path.clone().unwrap_or_default());
                let request = v1::ListFileVersionsRequest { project, path, page_size, page_token };
                let page = answer(files.list_file_versions(request)).await?;
                Ok((page.versions, page.next_page_token))
            });
            let all = all.await?;
            let rows = all.iter().map(|one| {
                let when = format!("{} {}", one.reason, time(&one.created_at));
                [one.id.clone(), one.path.clone(), size(one.size), when]
            });
            out.result(
                &all,
                list(["VERSION", "PATH", "SIZE", "WHEN"], rows, "No earlier versions."),
            )
        }
        Command::Recover { project, version } => {
            let request = v1::RecoverFileVersionRequest { project, version };
            let file = answer(files.recover_file_version(request)).await?;
            out.result(&file, format!("Recovered {} ({})", file.path, size(file.size)))
        }
    })
}

fn long_row(file: &v1::File) -> [String; 3] {
    let (size, kind) = match file {
        v1::File { secret: true, .. } => (String::new(), "secret"),
        v1::File { executable: true, .. } => (size(file.size), "executable"),
        _ => (size(file.size), ""),
    };
    [file.path.clone(), size, kind.into()]
}

/// A pipe gets the exact bytes. A terminal gets only text.
async fn cat(mut parts: tonic::Streaming<v1::FileContent>, out: &Output) -> Result<Exit> {
    let mut filter = std::io::stdout().is_terminal().then(Filter::default);
    let mut whole = v1::FileContent::default();
    while let Some(part) = next(&mut parts).await? {
        whole.file = whole.file.or(part.file);
        match &mut filter {
            _ if out.json => whole.data.extend(part.data),
            Some(filter) => out.stdout(filter.push(&part.data).as_bytes()),
            None => out.stdout(&part.data),
        }
    }
    let mut value = json!(whole.file.unwrap_or_default());
    match String::from_utf8(whole.data) {
        Ok(text) => value["content"] = text.into(),
        Err(binary) => {
            let base64 = base64::engine::general_purpose::STANDARD;
            value["content_base64"] = base64.encode(binary.as_bytes()).into();
        }
    }
    Ok(out.result(&value, ""))
}
