//! Commands that show an admin how the server is used, and take down anyone's app.

use redstone_common::Result;
use redstone_proto::v1;

use super::users::limits;
use crate::client::api::{Api, all_pages, answer};
use crate::client::show::{list, size, time};
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Hosted {
    /// List every published app, with its owner
    #[command(alias = "list")]
    Ls {
        /// Only this user's
        #[arg(long)]
        user: Option<String>,
    },
    /// Stop an app until an admin starts it; its owner cannot
    Stop {
        /// The app's name, or its project's id
        app: String,
    },
    /// Let a stopped app run again
    Start { app: String },
    /// Take an app off its address; its owner can publish it again
    Unpublish { app: String },
}

pub async fn hosted(command: Hosted, api: &Api, out: &Output) -> Result<Exit> {
    let set_stopped = async |name, stopped| {
        let request = v1::UpdateHostedAppRequest { name, stopped: Some(stopped) };
        answer(api.oversight().update_hosted_app(request)).await
    };
    Ok(match command {
        Hosted::Ls { user } => {
            let all = hosted_apps(&user.unwrap_or_default(), api).await?;
            let rows = all.iter().cloned().map(|app| {
                let state = if app.stopped { "stopped".into() } else { app.state };
                [app.name, app.owner, state, app.access, app.url, app.project_id]
            });
            let heading = ["NAME", "OWNER", "STATE", "ACCESS", "URL", "PROJECT"];
            out.result(&all, list(heading, rows, "No app is published."))
        }
        Hosted::Stop { app } => {
            let app = set_stopped(app, true).await?;
            out.result(&app, format!("Stopped {}, until `redstone hosted start {0}`", app.name))
        }
        Hosted::Start { app } => {
            let app = set_stopped(app, false).await?;
            out.result(&app, format!("{} may run again; it is {}", app.name, app.state))
        }
        Hosted::Unpublish { app: name } => {
            let app =
                answer(api.oversight().unpublish_hosted_app(v1::HostedAppRequest { name })).await?;
            out.result(&app, format!("Unpublished {}; its releases and data stay", app.name))
        }
    })
}

/// Everyone's, if `user` is empty.
pub async fn hosted_apps(user: &str, api: &Api) -> Result<Vec<v1::HostedApp>> {
    let all = all_pages(async |page_size, page_token| {
        let request = v1::ListHostedAppsRequest { user: user.into(), page_size, page_token };
        let page = answer(api.oversight().list_hosted_apps(request)).await?;
        Ok((page.apps, page.next_page_token))
    });
    all.await
}

pub async fn usage(user: String, api: &Api, out: &Output) -> Result<Exit> {
    let mut whole = v1::UsageList::default();
    let users = all_pages(async |page_size, page_token| {
        let request = v1::ListUsageRequest { user: user.clone(), page_size, page_token };
        whole = answer(api.oversight().list_usage(request)).await?;
        Ok((std::mem::take(&mut whole.users), std::mem::take(&mut whole.next_page_token)))
    });
    let users = users.await?;
    let budget = whole.monthly_budget.map_or("any".into(), |budget| format!("{budget:.2}"));
    let rows = users.iter().map(|usage| {
        let user = usage.user.clone().unwrap_or_default();
        let [projects, storage, previews] =
            limits(&user, |mebibytes| size(u64::from(mebibytes) << 20));
        [
            user.name,
            format!("{} of {projects}", usage.projects),
            format!("{} of {storage}", size(usage.storage_bytes)),
            format!("{} of {previews}", usage.previews),
            usage.apps.to_string(),
            format!("{:.2} of {budget}", usage.spent),
        ]
    });
    let spent = format!("SPENT IN {}", whole.month);
    let text = list(["NAME", "PROJECTS", "STORAGE", "PREVIEWS", "APPS", &spent], rows, "");
    Ok(out.result(&v1::UsageList { users, ..whole }, text))
}

pub async fn backups(api: &Api, out: &Output) -> Result<Exit> {
    let backups = answer(api.server().get_backups(v1::GetBackupsRequest {})).await?;
    if !backups.warning.is_empty() {
        out.warn(format!("{} {}", backups.warning, backups.failure).trim_end());
    }
    let rows = backups.files.iter().map(|file| {
        [time(&file.created_at), size(file.bytes), format!("{}/{}", backups.folder, file.name)]
    });
    let is_off = backups.state == "off";
    let none =
        if is_off { "No backups are scheduled; set backup.dir." } else { "There is none yet." };
    Ok(out.result(&backups, list(["MADE", "SIZE", "FILE"], rows, none)))
}
