//! Commands that put the agent to work, and follow it.

mod following;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use redstone_common::{Code, Error, Result, config};
use redstone_proto::{TASK_IMAGES_BYTES, v1};

use self::following::{follow, meant, named};
use super::api::{Api, all_pages, answer, interrupted};
use super::receipt::{amount, receipt};
use super::show::{list, time};
use super::transfer::local_failure;
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have the agent do one task, and show it live; Ctrl-C cancels it
    Ask {
        project: String,
        /// What to build or change; - reads it from standard input
        prompt: String,
        /// build changes the app; plan proposes steps and ask answers, and neither changes anything
        #[arg(long, default_value = "build", value_parser = ["build", "plan", "ask"])]
        mode: String,
        /// Show the model a PNG, JPEG, GIF or WebP of up to 3.5 MiB; may be given up to 8 times
        #[arg(long = "image", value_name = "FILE")]
        images: Vec<PathBuf>,
        /// Make the model forget the project's earlier prompts
        #[arg(long)]
        new_conversation: bool,
        #[command(flatten)]
        manner: Manner,
    },
    /// Send an earlier task's request again, as it was, and show it live
    Retry {
        project: String,
        /// [default: the latest]
        task: Option<String>,
        #[command(flatten)]
        manner: Manner,
    },
    /// List a project's tasks, newest first
    Tasks { project: String },
    /// Show a task's steps and receipt, following it if it still runs
    Task {
        project: String,
        /// [default: the latest]
        task: Option<String>,
        /// Save the receipt's screenshot, as a JPEG
        #[arg(long, value_name = "FILE")]
        screenshot: Option<PathBuf>,
    },
    /// Cancel a project's running task, keeping its edits, or withdraw a queued one
    Cancel {
        project: String,
        /// [default: the running one]
        task: Option<String>,
    },
    /// Answer the question that a project's running task is waiting on
    Answer {
        project: String,
        /// Your words, or an option's number
        text: String,
    },
    /// Show what your tasks have cost this month, and the budgets
    Spending,
}

// How a task is run, whatever it is asked.
#[derive(clap::Args)]
pub struct Manner {
    /// If the project is busy, wait for it instead of failing
    #[arg(long)]
    queue: bool,
    /// Return at once, and leave the task running
    #[arg(long)]
    detach: bool,
    /// Have the task wait for your answer when the agent asks a question, or for a host or a secret
    #[arg(long)]
    interactive: bool,
    #[command(flatten)]
    model: OwnModel,
}

/// No flag takes the key itself, since other users can read a command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Your own model, instead of the server's")]
pub struct OwnModel {
    /// openai, anthropic, gemini or openai-compatible
    #[arg(long)]
    provider: Option<String>,
    #[arg(long)]
    model: Option<String>,
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A file that holds the key
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// An environment variable that holds the key
    #[arg(long, value_name = "NAME", conflicts_with = "key_file")]
    key_env: Option<String>,
}

impl OwnModel {
    pub(super) fn choice(self) -> Result<Option<v1::ModelChoice>> {
        // Neither error repeats its argument, which may by mistake be the key.
        let key = match (self.key_file, self.key_env) {
            (Some(file), _) => config::read_text(&file)
                .map(|key| key.to_string())
                .map_err(|cause| local_failure("read", "the --key-file".as_ref(), cause))?,
            (None, Some(name)) => std::env::var(name)
                .map_err(|_| Error::invalid("the variable that --key-env names is not set"))?,
            (None, None) => String::new(),
        };
        let choice = v1::ModelChoice {
            provider: self.provider.unwrap_or_default(),
            model: self.model.unwrap_or_default(),
            base_url: self.base_url.unwrap_or_default(),
            api_key: key.trim_start_matches('\u{feff}').trim().to_owned(),
        };
        Ok((choice != v1::ModelChoice::default()).then_some(choice))
    }
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut tasks = api.tasks();
    match command {
        Command::Ask { project, mut prompt, mode, images, new_conversation, manner } => {
            if prompt == "-" {
                prompt = io::read_to_string(io::stdin().take(1 << 20))
                    .map_err(|cause| Error::invalid(format!("cannot read the prompt: {cause}")))?;
            }
            let request = v1::StartTaskRequest {
                project,
                prompt,
                new_conversation,
                mode,
                images: read_images(&images)?,
                ..Default::default()
            };
            start(request, manner, api, out).await
        }
        Command::Retry { project, task, manner } => {
            let request = v1::TaskRequest { project, task: task.unwrap_or_default() };
            let v1::Task { project_id, id, .. } = answer(tasks.get_task(request)).await?;
            let request =
                v1::StartTaskRequest { project: project_id, retry: id, ..Default::default() };
            start(request, manner, api, out).await
        }
        Command::Tasks { project } => {
            let all = all_pages(async |page_size, page_token| {
                let request =
                    v1::ListTasksRequest { project: project.clone(), page_size, page_token };
                let page = answer(tasks.list_tasks(request)).await?;
                Ok((page.tasks, page.next_page_token))
            });
            let all = all.await?;
            let heading = ["ID", "STARTED", "BY", "STATUS", "PROMPT"];
            let rows = all.iter().map(|task| {
                let prompt = task.prompt.chars().take(60).collect();
                let status =
                    format!("{}{}", task.status, if task.undone { ", undone" } else { "" });
                [task.id.clone(), time(&task.created_at), task.user.clone(), status, prompt]
            });
            Ok(out
                .result(&all, list(heading, rows, "No tasks yet. Start one with `redstone ask`.")))
        }
        Command::Task { project, task, screenshot } => {
            let request = v1::TaskRequest { project, task: task.unwrap_or_default() };
            let task = answer(tasks.get_task(request)).await?;
            let ended = follow(&task, false, api, out).await?;
            if let Some(path) = screenshot {
                let image = answer(tasks.get_task_screenshot(named(&ended))).await?;
                std::fs::write(&path, image.data)
                    .map_err(|cause| local_failure("write", &path, cause))?;
            }
            Ok(conclude(&ended, out))
        }
        Command::Cancel { project, task } => {
            let request = v1::TaskRequest { project, task: task.unwrap_or_default() };
            let task = answer(tasks.cancel_task(request)).await?;
            Ok(out.result(&task, format!("Task {}: {}", task.id, task.status)))
        }
        Command::Answer { project, text } => {
            let latest = v1::TaskRequest { project, task: String::new() };
            let v1::Task { project_id, id, question, .. } = answer(tasks.get_task(latest)).await?;
            let request = v1::AnswerTaskRequest {
                project: project_id,
                task: id,
                answer: meant(question.as_ref(), &text),
                question: question.map_or(0, |question| question.number),
            };
            let task = answer(tasks.answer_task(request)).await?;
            Ok(out.result(&task, format!("Task {} goes on", task.id)))
        }
        Command::Spending => {
            let spending = answer(tasks.get_spending(v1::GetSpendingRequest {})).await?;
            let budget = |budget: Option<f64>| budget.map_or("none".into(), amount);
            let text = format!(
                "Spent in {}: {}\nBudget for a month: {}\nBudget for a task: {}",
                spending.month,
                amount(spending.spent),
                budget(spending.monthly_budget),
                budget(spending.task_budget),
            );
            Ok(out.result(&spending, text))
        }
    }
}

/// Starts a task and, unless it is to be left running, follows it to its end.
async fn start(
    request: v1::StartTaskRequest,
    Manner { queue, detach, interactive, model }: Manner,
    api: &Api,
    out: &Output,
) -> Result<Exit> {
    let request = v1::StartTaskRequest { model: model.choice()?, queue, interactive, ..request };
    let mut tasks = api.tasks();
    let ctrl_c = interrupted();
    let task = answer(tasks.start_task(request)).await?;
    if detach {
        let verb = if task.status == "queued" { "Queued" } else { "Started" };
        return Ok(out.result(&task, format!("{verb} task {}", task.id)));
    }
    let cancel = async {
        ctrl_c.await;
        out.step("Cancelling");
        tokio::select! {
            cancelled = answer(tasks.cancel_task(named(&task))) => cancelled?,
            again = interrupted() => return Err(again),
        };
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = follow(&task, interactive, api, out) => ended?,
        failed = cancel => return failed,
    };
    if ended.status == "interrupted" {
        return Err(Error::new(Code::Unavailable, ended.summary));
    }
    Ok(conclude(&ended, out))
}

/// Reads no more than a task could take. The service judges the rest.
fn read_images(paths: &[PathBuf]) -> Result<Vec<v1::Image>> {
    let mut room = TASK_IMAGES_BYTES;
    let read = |path: &PathBuf| {
        let mut data = Vec::new();
        File::open(path)
            .and_then(|file| file.take(room as u64 + 1).read_to_end(&mut data))
            .map_err(|cause| local_failure("read", path, cause))?;
        room = room.checked_sub(data.len()).ok_or_else(|| {
            let limits = "an image may have 3.5 MiB, and a task's images 8 MiB together";
            Error::new(Code::LimitExceeded, format!("cannot attach {}: {limits}", path.display()))
        })?;
        Ok(v1::Image { media_type: String::new(), data })
    };
    paths.iter().map(read).collect()
}

fn conclude(task: &v1::Task, out: &Output) -> Exit {
    out.result(task, receipt(task));
    match &task.error {
        _ if task.status == "completed" => Exit::Done,
        Some(error) if error.code == Code::Unavailable.as_str() => Exit::Unavailable,
        _ => Exit::Failed,
    }
}
