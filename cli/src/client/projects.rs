//! Commands on whole projects: making, listing, renaming and deleting them.

use redstone_common::Result;
use redstone_proto::v1;
use serde_json::json;

use super::api::{Api, all_pages, answer};
use super::report;
use super::show::{list, size, time};
use crate::output::{Exit, Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a project from a starter
    New {
        name: String,
        /// react, fullstack (React with a server and a database), vue, svelte, next or static
        #[arg(long, default_value = "react")]
        starter: String,
    },
    /// List your projects and those that are shared with you, newest first
    Ls {
        /// Another user's. Every command takes the id of one of those
        #[arg(long)]
        user: Option<String>,
    },
    /// List the published apps that you may open: your own, and the team's
    TeamApps,
    /// Show a project's framework and size
    Show { project: String },
    /// Show what was found in a project, and what it needs: a database, hosts, variables
    Report { project: String },
    /// Choose how a project is run, where detection is wrong. An empty value goes back to detection
    Configure {
        project: String,
        /// The app's folder; . for the project's root
        #[arg(long, value_name = "DIR")]
        folder: Option<String>,
        /// The script that starts the preview, in place of dev
        #[arg(long, value_name = "NAME")]
        script: Option<String>,
        /// The script that builds the app, in place of build
        #[arg(long, value_name = "NAME")]
        build_script: Option<String>,
        /// The script that starts the published app, in place of start
        #[arg(long, value_name = "NAME")]
        start_script: Option<String>,
        /// The port that the preview shows; 0 to have it found
        #[arg(long)]
        port: Option<u16>,
        /// The folder to publish as static files, as seen from the app's
        #[arg(long, value_name = "DIR")]
        output: Option<String>,
        /// First forget all that was chosen
        #[arg(long)]
        reset: bool,
    },
    /// Give a project another name
    Rename { project: String, name: String },
    /// Copy a project's files into a new project of yours. Only its owner gets its secrets and hosts
    Fork {
        project: String,
        name: Option<String>,
        /// Copy the preview's data too. Otherwise the new project starts with none
        #[arg(long)]
        with_data: bool,
    },
    /// Delete a project, with its history and its data
    Rm { project: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut projects = api.projects();
    Ok(match command {
        Command::New { name, starter } => {
            let made = answer(projects.create_project(v1::CreateProjectRequest { name, starter }));
            let made = made.await?;
            out.result(&made, format!("Created {} ({})", made.name, made.id))
        }
        Command::Ls { user } => {
            let all = all_pages(async |page_size, page_token| {
                let user = user.clone().unwrap_or_default();
                let request = v1::ListProjectsRequest { page_size, page_token, user };
                let page = answer(projects.list_projects(request)).await?;
                Ok((page.projects, page.next_page_token))
            });
            let all = all.await?;
            let rows = all.iter().map(|p| {
                [p.id.clone(), p.name.clone(), time(&p.created_at), p.owner.clone(), p.role.clone()]
            });
            let otherwise = "No projects yet. Make one with `redstone new NAME`.";
            out.result(&all, list(["ID", "NAME", "CREATED", "OWNER", "ROLE"], rows, otherwise))
        }
        Command::TeamApps => {
            let mut releases = api.releases();
            let all = all_pages(async |page_size, page_token| {
                let request = v1::ListTeamAppsRequest { page_size, page_token };
                let page = answer(releases.list_team_apps(request)).await?;
                Ok((page.apps, page.next_page_token))
            });
            let all = all.await?;
            let rows = all.iter().map(|app| [&app.url, &app.owner, &app.access].map(String::clone));
            out.result(&all, list(["ADDRESS", "OWNER", "ACCESS"], rows, "No published apps yet."))
        }
        Command::Show { project } => {
            let found = answer(projects.get_project(v1::ProjectRequest { project })).await?;
            found.warnings.iter().for_each(|warning| out.warn(warning));
            let rows = [
                ("Name", found.name.clone()),
                ("Id", found.id.clone()),
                ("Owner", found.owner.clone()),
                ("Your role", found.role.clone()),
                ("Created", time(&found.created_at)),
                ("Framework", found.framework.clone()),
                ("Files", format!("{} ({})", found.files, size(found.bytes))),
            ];
            out.result(&found, table(rows.map(|(label, value)| [label.into(), value])))
        }
        Command::Report { project } => {
            let request = v1::ProjectRequest { project: project.clone() };
            report::show(&answer(projects.get_report(request)).await?, &project, out)
        }
        Command::Configure {
            project,
            folder,
            script,
            build_script,
            start_script,
            port,
            output,
            reset,
        } => {
            let request = v1::ConfigureProjectRequest {
                project: project.clone(),
                folder,
                script,
                build_script,
                start_script,
                port: port.map(u32::from),
                output,
                reset,
            };
            report::show(&answer(projects.configure_project(request)).await?, &project, out)
        }
        Command::Rename { project, name } => {
            let request = v1::RenameProjectRequest { project, name };
            let renamed = answer(projects.rename_project(request)).await?;
            out.result(&renamed, format!("Renamed {} to {}", renamed.id, renamed.name))
        }
        Command::Fork { project, name, with_data } => {
            out.tick("Copying");
            let name = name.unwrap_or_default();
            let request = v1::ForkProjectRequest { project, name, with_data };
            let v1::Project { id, name, created_at, role, owner, .. } =
                answer(projects.fork_project(request)).await?;
            let data = match with_data {
                true => "with a copy of the preview's data",
                false => "without the data, which `--with-data` copies",
            };
            let text = format!("Created {name} ({id}), {data}");
            let value = json!({"id": id, "name": name, "created_at": created_at, "role": role, "owner": owner, "with_data": with_data});
            out.result(&value, text)
        }
        Command::Rm { project } => {
            let gone = answer(projects.delete_project(v1::ProjectRequest { project })).await?;
            let value = json!({"id": gone.id, "name": gone.name, "deleted": true});
            out.result(&value, format!("Deleted {} ({})", gone.name, gone.id))
        }
    })
}
