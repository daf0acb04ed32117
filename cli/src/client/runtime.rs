//! Commands that run a project's code: checks, installs and the preview.

use redstone_common::Result;
use redstone_proto::v1::{self, preview_event, progress::Event, run_event};
use serde_json::json;

use super::api::{Api, answer, cut_short, interrupted, next};
use super::show::Watcher;
use crate::output::{Exit, Output};
use crate::terminal::{Filter, plain};

/// How much of a followed log `--json` keeps for its one value.
const JSON_LOG_BYTES: usize = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install a project's packages or run one of its checks, in a sandbox
    Run {
        project: String,
        #[arg(value_parser = ["install", "typecheck", "lint", "build", "test"])]
        operation: String,
    },
    /// Add or remove npm packages
    #[command(subcommand)]
    Packages(Packages),
    /// Start a project's live preview, and print its URL once the app answers
    Preview {
        project: String,
        /// Start the app afresh in a new sandbox, at the same address
        #[arg(long)]
        restart: bool,
    },
    /// Stop a project's preview; its next start has a new address
    Stop { project: String },
    /// Print the output of a project's dev server, or of its published app
    Logs {
        project: String,
        /// Keep printing new output
        #[arg(short, long)]
        follow: bool,
        /// The published app's output, with its secrets masked
        #[arg(long)]
        published: bool,
    },
}

#[derive(clap::Subcommand)]
pub enum Packages {
    /// Add packages, each as NAME or NAME@RANGE
    Add {
        project: String,
        #[arg(required = true)]
        packages: Vec<String>,
        /// As devDependencies
        #[arg(long)]
        dev: bool,
    },
    /// Remove packages
    Remove {
        project: String,
        #[arg(required = true)]
        packages: Vec<String>,
    },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut runtime = api.runtime();
    match command {
        Command::Run { project, operation } => {
            let request = v1::RunRequest { project, operation: operation.clone() };
            verdict(answer(runtime.run(request)).await?, &operation, out).await
        }
        Command::Packages(change) => {
            let request = match change {
                Packages::Add { project, packages, dev } => {
                    v1::ChangePackagesRequest { project, add: packages, dev, remove: Vec::new() }
                }
                Packages::Remove { project, packages } => {
                    v1::ChangePackagesRequest { project, remove: packages, ..Default::default() }
                }
            };
            verdict(answer(runtime.change_packages(request)).await?, "install", out).await
        }
        Command::Preview { project, restart } => {
            let request = v1::ProjectRequest { project };
            let mut events = match restart {
                true => answer(runtime.restart_preview(request)).await?,
                false => answer(runtime.start_preview(request)).await?,
            };
            let mut watcher = Watcher::new(out, false);
            loop {
                match next(&mut events).await?.ok_or_else(cut_short)?.event {
                    Some(preview_event::Event::Progress(progress)) => watcher.show(progress),
                    Some(preview_event::Event::Result(preview)) => {
                        preview.warnings.iter().for_each(|warning| out.warn(warning));
                        return Ok(out.result(&preview, &preview.url));
                    }
                    None => {}
                }
            }
        }
        Command::Stop { project } => {
            let preview = answer(runtime.stop_preview(v1::ProjectRequest { project })).await?;
            Ok(out.result(&preview, "The preview is stopped"))
        }
        Command::Logs { project, follow, published: true } => {
            let request = v1::GetAppLogsRequest { project, follow };
            let advice = "publish the project with `redstone publish`";
            logs(answer(api.releases().get_app_logs(request)).await?, advice, out).await
        }
        Command::Logs { project, follow, published: false } => {
            let request = v1::GetLogsRequest { project, follow, masked: false };
            let advice = "start the dev server with `redstone preview`";
            logs(answer(runtime.get_logs(request)).await?, advice, out).await
        }
    }
}

async fn verdict(
    mut events: tonic::Streaming<v1::RunEvent>,
    operation: &str,
    out: &Output,
) -> Result<Exit> {
    let mut watcher = Watcher::new(out, true);
    let result = loop {
        match next(&mut events).await?.ok_or_else(cut_short)?.event {
            Some(run_event::Event::Progress(progress)) => watcher.show(progress),
            Some(run_event::Event::Result(result)) => break result,
            None => {}
        }
    };
    result.notices.iter().for_each(|notice| watcher.notice(notice.clone()));
    if !result.hosts_denied.is_empty() {
        out.note(format!("Hosts denied: {}", result.hosts_denied.join(", ")));
    }
    let detail = match result.exit_code {
        _ if result.timed_out => " (timed out)".into(),
        Some(code) if code != 0 => format!(" (exit status {code})"),
        _ => String::new(),
    };
    out.result(&result, format!("{operation}: {}{detail}", result.status));
    Ok(if result.status == "passed" { Exit::Done } else { Exit::Failed })
}

async fn logs(
    mut events: tonic::Streaming<v1::Progress>,
    advice: &str,
    out: &Output,
) -> Result<Exit> {
    let (mut filter, mut kept, mut is_empty) = (Filter::default(), String::new(), true);
    let mut stop = std::pin::pin!(interrupted());
    loop {
        let event = tokio::select! {
            event = next(&mut events) => event?,
            _ = &mut stop => None,
        };
        let Some(event) = event else { break };
        is_empty = false;
        let text = match event.event {
            Some(Event::Stdout(text) | Event::Stderr(text)) => filter.push(text.as_bytes()),
            Some(Event::Step(line) | Event::Notice(line)) => plain(&format!("[redstone] {line}\n")),
            None => continue,
        };
        if out.json {
            kept.push_str(&text);
            kept.drain(..kept.ceil_char_boundary(kept.len().saturating_sub(JSON_LOG_BYTES)));
        } else {
            out.stdout(text.as_bytes());
        }
    }
    if is_empty {
        out.note(format!("There is no output: {advice}."));
    }
    Ok(out.result(&json!({ "text": kept }), ""))
}
