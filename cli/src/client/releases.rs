//! Commands that publish an app, and look after it.

use std::io::{self, IsTerminal};

use redstone_common::{Code, Error, Result};
use redstone_proto::v1::{self, publish_event};

use super::api::{Api, answer, cut_short, next};
use super::show::{Watcher, changes, list, size, time};
use crate::output::{Exit, Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a release of a project, and print its address once it answers there
    Publish {
        project: String,
        #[command(flatten)]
        settings: Settings,
        /// Start the first release with a copy of the preview's data
        #[arg(long)]
        copy_data: bool,
        /// Give the app each secret of the preview that it lacks
        #[arg(long)]
        copy_secrets: bool,
    },
    /// Show a published app and its last day's requests, or change its settings with no new release
    App {
        project: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// List a project's releases, newest first
    Releases {
        project: String,
        /// Show what this release changed, or with no value what is not published yet
        #[arg(long, value_name = "RELEASE", num_args = 0..=1, default_missing_value = "")]
        diff: Option<String>,
    },
    /// Make an earlier release the live one
    Rollback {
        project: String,
        /// Its id or number. By default, the one before the live release
        release: Option<String>,
        /// Also take the data back to when that release was replaced
        #[arg(long)]
        with_data: bool,
        /// Only say what it would discard
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete a release that is not live, to free its storage
    RmRelease { project: String, release: String },
    /// Take an app off its address. Its releases, data and secrets stay
    Unpublish { project: String },
    /// Let any user have an app's name that another user had. For admins
    FreeName { name: String },
}

/// What is not given stays as it is.
#[derive(clap::Args)]
pub struct Settings {
    /// The first part of its address. By default, like the project's name
    #[arg(long, value_name = "SLUG")]
    name: Option<String>,
    /// Who may open it: its owner, every user, or anyone. A new app is private
    #[arg(long, value_parser = ["private", "team", "public"], ignore_case = true)]
    access: Option<String>,
    /// Never let it sleep, so that its timers run
    #[arg(long, conflicts_with = "no_always_on")]
    always_on: bool,
    /// Let it sleep again when it is idle
    #[arg(long)]
    no_always_on: bool,
    /// A path that anyone may reach, as a webhook must. These replace the earlier ones
    #[arg(long, value_name = "PATH", conflicts_with = "no_open")]
    open: Vec<String>,
    /// Close all open paths
    #[arg(long)]
    no_open: bool,
}

impl Settings {
    fn request(self, project: String) -> Result<v1::UpdateAppRequest> {
        if self.name.as_deref() == Some("") {
            return Err(Error::invalid("--name is empty; give a name, or leave it out"));
        }
        let replaces_paths = self.no_open || !self.open.is_empty();
        Ok(v1::UpdateAppRequest {
            project,
            name: self.name.unwrap_or_default(),
            access: self.access.unwrap_or_default(),
            always_on: (self.always_on || self.no_always_on).then_some(self.always_on),
            open: replaces_paths.then_some(v1::PathList { paths: self.open }),
        })
    }
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut releases = api.releases();
    Ok(match command {
        Command::Publish { project, settings, copy_data, copy_secrets } => {
            let v1::UpdateAppRequest { project, name, access, always_on, open } =
                settings.request(project)?;
            let mut request = v1::PublishRequest {
                project,
                name,
                access,
                always_on,
                open,
                copy_data,
                copy_secrets,
            };
            if can_ask(out) {
                offer_copies(&mut request, api, out).await?;
            }
            let published = follow(answer(releases.publish(request)).await?, out).await?;
            published.app.iter().for_each(|app| out.note(audience(app)));
            out.result(&published, &published.url)
        }
        Command::App { project, settings } => {
            let request = settings.request(project.clone())?;
            let app = if request
                == (v1::UpdateAppRequest { project: project.clone(), ..Default::default() })
            {
                answer(releases.get_app(v1::ProjectRequest { project: project.clone() })).await?
            } else {
                answer(releases.update_app(request)).await?
            };
            let request = v1::GetAppStatisticsRequest { project, hours: 0 };
            let day = answer(releases.get_app_statistics(request)).await?.total.unwrap_or_default();
            let mut json = serde_json::to_value(&app).unwrap_or_default();
            json["last_day"] = serde_json::to_value(&day).unwrap_or_default();
            out.result(&json, describe(&app, &day))
        }
        Command::Releases { project, diff: Some(to) } => {
            let request = v1::GetReleaseDiffRequest { project, from: String::new(), to };
            let diff = answer(releases.get_release_diff(request)).await?;
            if diff.truncated {
                out.warn(format!(
                    "the diff is cut short; the files are:{}",
                    changes(&diff.changes)
                ));
            }
            out.result(&diff, &diff.diff)
        }
        Command::Releases { project, diff: None } => {
            let all =
                answer(releases.list_releases(v1::ProjectRequest { project })).await?.releases;
            let rows = all.iter().map(|one| {
                let live = if one.live { "live" } else { "" }.into();
                let (number, created) = (one.number.to_string(), time(&one.created_at));
                [number, one.id.clone(), created, one.author.clone(), size(one.bytes), live]
            });
            let none = "No releases. Make one with `redstone publish`.";
            out.result(&all, list(["NUMBER", "ID", "CREATED", "BY", "SIZE", ""], rows, none))
        }
        Command::Rollback { project, release, with_data, dry_run } => {
            let release = release.unwrap_or_default();
            let mut request = v1::RollbackRequest { project, release, with_data, dry_run };
            if with_data && !dry_run && can_ask(out) {
                let trial = v1::RollbackRequest { dry_run: true, ..request.clone() };
                let plan = follow(answer(releases.rollback(trial)).await?, out).await?;
                if !confirm(&format!("{} Go on?", plan.discards), out) {
                    return Err(Error::new(Code::Cancelled, "nothing was rolled back"));
                }
                request.release = plan.release;
            }
            let done = follow(answer(releases.rollback(request)).await?, out).await?;
            let verb = if dry_run { "would be" } else { "is" };
            out.result(&done, format!("{} {verb} live. {}", done.release, done.discards))
        }
        Command::RmRelease { project, release } => {
            let request = v1::ReleaseRequest { project, release };
            let gone = answer(releases.delete_release(request)).await?;
            out.result(&gone, format!("Deleted release {}", gone.number))
        }
        Command::Unpublish { project } => {
            let app = answer(releases.unpublish(v1::ProjectRequest { project })).await?;
            out.result(&app, "The app is not published. Its releases, data and secrets stay.")
        }
        Command::FreeName { name } => {
            let freed = answer(releases.free_app_name(v1::AppName { name })).await?;
            out.result(&freed, format!("Any user may now publish as {}", freed.name))
        }
    })
}

pub fn can_ask(out: &Output) -> bool {
    !out.json && io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(question: &str, out: &Output) -> bool {
    out.stderr(crate::terminal::plain(&format!("{question} [y/N] ")).as_bytes());
    let mut line = String::new();
    io::stdin().read_line(&mut line).is_ok()
        && matches!(line.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Before a first release, for what the preview has.
async fn offer_copies(request: &mut v1::PublishRequest, api: &Api, out: &Output) -> Result<()> {
    let project = || request.project.clone();
    if answer(api.releases().get_app(v1::ProjectRequest { project: project() }))
        .await?
        .was_published
    {
        return Ok(());
    }
    let of_preview = v1::DataRequest { project: project(), published: false };
    let has_data = answer(api.data().get_data(of_preview)).await?.bytes > 0;
    let of_preview = v1::ListSecretsRequest { project: project(), published: false };
    let has_secrets = !answer(api.secrets().list_secrets(of_preview)).await?.secrets.is_empty();
    if has_data && !request.copy_data {
        request.copy_data = confirm("Start the app with a copy of the preview's data?", out);
    }
    if has_secrets && !request.copy_secrets {
        request.copy_secrets = confirm("Give the app the preview's secrets?", out);
    }
    Ok(())
}

async fn follow(
    mut events: tonic::Streaming<v1::PublishEvent>,
    out: &Output,
) -> Result<v1::Published> {
    let mut watcher = Watcher::new(out, false);
    loop {
        match next(&mut events).await?.ok_or_else(cut_short)?.event {
            Some(publish_event::Event::Progress(progress)) => watcher.show(progress),
            Some(publish_event::Event::Result(result)) => {
                result.notices.iter().for_each(|notice| watcher.notice(notice.clone()));
                return Ok(result);
            }
            None => {}
        }
    }
}

fn audience(app: &v1::App) -> &'static str {
    match app.access.as_str() {
        "public" => "Anyone can open it.",
        "team" => "Every user of this Redstone can sign in to it.",
        _ => "Only its owner can sign in to it. To share it: `redstone app PROJECT --access team`.",
    }
}

fn describe(app: &v1::App, day: &v1::AppTraffic) -> String {
    if app.state == "unpublished" {
        return "The project is not published. Publish it with `redstone publish`.".into();
    }
    let v1::AppTraffic { requests, errors, p50_ms, p95_ms, .. } = day;
    let behind = if app.has_changes { ", and the project has changed since" } else { "" };
    let rows = [
        ("Address", app.url.clone()),
        ("State", format!("{}{}", app.state, if app.always_on { ", always on" } else { "" })),
        ("Release", format!("{}{behind}", app.release)),
        ("Access", app.access.clone()),
        ("Open paths", app.open_paths.join(" ")),
        (
            "Last day",
            format!("{requests} requests, {errors} errors, p50 {p50_ms} ms, p95 {p95_ms} ms"),
        ),
    ];
    let rows = rows.into_iter().filter(|(_, value)| !value.is_empty());
    let facts = table(rows.map(|(name, value)| [name.to_owned(), value]));
    format!("{facts}\n{}", app.failure)
}
