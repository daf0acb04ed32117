//! Commands on what an app keeps: its size, snapshots, export and import.

use std::fs::File;
use std::path::PathBuf;

use redstone_common::Result;
use redstone_proto::v1;

use super::api::{Api, all_pages, answer};
use super::archives::downloaded;
use super::show::{list, size, time};
use super::transfer::{download, local_failure, upload};
use crate::output::{Exit, Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the data's size against its cap, and what the app writes that would be lost
    Status(Target),
    /// Make a file or folder that the app writes inside its own tree last
    Keep { project: String, path: String },
    /// Stop keeping a path. What was written there stays in the data
    Unkeep { project: String, path: String },
    /// Save the files and the database as they are now
    Snapshot(Target),
    /// List the data's snapshots, newest first
    History(Target),
    /// Bring a snapshot back, after saving the present data
    Restore {
        #[command(flatten)]
        target: Target,
        snapshot: String,
    },
    /// Delete a snapshot of the data
    RmSnapshot {
        #[command(flatten)]
        target: Target,
        snapshot: String,
    },
    /// Empty the files and the database, after saving them as a snapshot
    Reset(Target),
    /// Save the files, and the database as SQL, in one tar
    Export {
        #[command(flatten)]
        target: Target,
        file: PathBuf,
    },
    /// Replace the data with an export, a plain pg_dump or a SQLite file, after saving the present
    Import {
        #[command(flatten)]
        target: Target,
        file: PathBuf,
    },
}

#[derive(Clone, clap::Args)]
pub struct Target {
    project: String,
    /// The published app's data, and not the preview's
    #[arg(long)]
    published: bool,
}

impl Target {
    fn request(&self) -> v1::DataRequest {
        v1::DataRequest { project: self.project.clone(), published: self.published }
    }

    fn snapshot(&self, snapshot: String) -> v1::DataSnapshotRequest {
        let Self { project, published } = self.clone();
        v1::DataSnapshotRequest { project, published, snapshot }
    }
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut data = api.data();
    Ok(match command {
        Command::Status(target) => {
            let status = answer(data.get_data(target.request())).await?;
            warnings(&status, &word(&target.project)).for_each(|warning| out.warn(warning));
            out.result(&status, describe(&status))
        }
        Command::Keep { project, path } => {
            let text = format!("Keeping {path}: what the app writes there now lasts");
            out.result(&answer(data.keep_path(v1::KeptPathRequest { project, path })).await?, text)
        }
        Command::Unkeep { project, path } => {
            let text = format!("No longer keeping {path}; keep it again to get back what it held");
            let request = v1::KeptPathRequest { project, path };
            out.result(&answer(data.unkeep_path(request)).await?, text)
        }
        Command::Snapshot(target) => {
            let snapshot = answer(data.create_data_snapshot(target.request())).await?;
            out.result(&snapshot, format!("Saved the data as snapshot {}", snapshot.id))
        }
        Command::History(target) => {
            let all = all_pages(async |page_size, page_token| {
                let Target { project, published } = target.clone();
                let request =
                    v1::ListDataSnapshotsRequest { project, published, page_size, page_token };
                let page = answer(data.list_data_snapshots(request)).await?;
                Ok((page.snapshots, page.next_page_token))
            });
            let (all, heading) = (all.await?, ["ID", "TAKEN", "SIZE", "WHY"]);
            out.result(&all, list(heading, all.iter().map(row), "No snapshots of the data yet."))
        }
        Command::Restore { target, snapshot } => {
            out.tick("Restoring");
            let done = answer(data.restore_data(target.snapshot(snapshot))).await?;
            replaced(&format!("Restored the data of {}", done.id), &done, &target, out)
        }
        Command::RmSnapshot { target, snapshot } => {
            let gone = answer(data.delete_data_snapshot(target.snapshot(snapshot))).await?;
            out.result(&gone, format!("Deleted snapshot {}", gone.id))
        }
        Command::Reset(target) => {
            let done = answer(data.reset_data(target.request())).await?;
            replaced("Emptied the data", &done, &target, out)
        }
        Command::Export { target, file } => {
            out.tick("Exporting");
            let events = answer(data.export_data(target.request()));
            downloaded(&file, download(events, &file, 0o600, out).await?, out)
        }
        Command::Import { target, file } => {
            let text = format!("Imported {}", file.display());
            replaced(&text, &import(target.clone(), file, api, out).await?, &target, out)
        }
    })
}

async fn import(
    Target { project, published }: Target,
    path: PathBuf,
    api: &Api,
    out: &Output,
) -> Result<v1::DataReplaced> {
    let mut file = File::open(&path).map_err(|cause| local_failure("read", &path, cause))?;
    let mut first = v1::ImportDataRequest { project, published, ..Default::default() };
    let (mut client, progress, mut sent) = (api.data(), out.clone(), 0);
    let importing = upload(
        move |sink| {
            let copied = std::io::copy(&mut file, sink);
            copied.map(drop).map_err(|cause| local_failure("read", &path, cause))
        },
        move |data, more| {
            sent += data.len() as u64;
            progress.tick(format!("Importing: {} sent", size(sent)));
            v1::ImportDataRequest { data, more, ..std::mem::take(&mut first) }
        },
        |messages| answer(client.import_data(messages)),
    );
    importing.await
}

fn replaced(what: &str, done: &v1::DataReplaced, target: &Target, out: &Output) -> Exit {
    done.warnings.iter().for_each(|warning| out.warn(warning));
    let back = restore_command(&target.project, &done.saved, target.published);
    out.result(done, format!("{what}\nWhat was there is saved; {back} brings it back."))
}

pub fn restore_command(project: &str, snapshot: &str, published: bool) -> String {
    let flag = if published { " --published" } else { "" };
    format!("`redstone data restore {} {snapshot}{flag}`", word(project))
}

/// As one word of a command that a person may paste into a shell. An app chooses its paths.
fn word(text: &str) -> String {
    match text.chars().all(|one| one.is_ascii_alphanumeric() || "._-/".contains(one)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

fn describe(status: &v1::DataStatus) -> String {
    let check = if status.kernel_capped { "" } else { ", checked every few seconds" };
    let rows = [
        ("Size", format!("{} of {}{check}", size(status.bytes), size(status.cap_bytes))),
        ("Snapshots", size(status.snapshot_bytes)),
        ("PostgreSQL", if status.has_postgres { "yes" } else { "no" }.into()),
        ("Kept paths", status.kept_paths.join(", ")),
    ];
    let filled = rows.into_iter().filter(|(_, value)| !value.is_empty());
    table(filled.map(|(label, value)| [label.into(), value]))
}

fn warnings(status: &v1::DataStatus, project: &str) -> impl Iterator<Item = String> {
    let full =
        "the data is at or near its cap, where writes fail; delete some, or raise `data.size_mb`";
    let wanted = (!status.postgres_wanted.is_empty()).then(|| {
        format!("{}; `redstone db add {project}` gives it PostgreSQL", status.postgres_wanted)
    });
    let unkept = status.unkept_paths.iter().map(move |path| {
        let command = format!("redstone data keep {project} {}", word(path));
        format!("the app writes {path}, which is lost when it sleeps; `{command}` keeps it")
    });
    status.full.then(|| full.into()).into_iter().chain(wanted).chain(unkept)
}

fn row(snapshot: &v1::DataSnapshot) -> [String; 4] {
    let why = format!("{} {}", snapshot.reason.replace('_', " "), snapshot.task);
    let size = if snapshot.bytes == 0 { "empty".into() } else { size(snapshot.bytes) };
    [snapshot.id.clone(), time(&snapshot.created_at), size, why]
}
