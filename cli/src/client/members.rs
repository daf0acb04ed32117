//! Commands on who works in a project, and who owns it.

use redstone_common::Result;
use redstone_proto::v1;

use super::api::{Api, answer};
use super::show::list;
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Share a project with a user, or change their role
    Add {
        project: String,
        user: String,
        /// viewer (sees the preview, the code and the conversation) or editor (also edits and runs tasks)
        #[arg(long)]
        role: String,
    },
    /// Take a project away from a member, with all that they have open in it
    #[command(alias = "remove")]
    Rm { project: String, user: String },
    /// List a project's owner and members
    #[command(alias = "list")]
    Ls { project: String },
    /// Leave a project that is shared with you
    Leave { project: String },
    /// Hand a project over, with its secrets, data and published app. Its owner becomes an editor
    Transfer { project: String, user: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut members = api.members();
    Ok(match command {
        Command::Add { project, user, role } => {
            let request = v1::AddMemberRequest { project, user, role };
            let added = answer(members.add_member(request)).await?;
            if !added.warning.is_empty() {
                out.warn(&added.warning);
            }
            out.result(&added, format!("{} now has the role {}", added.name, added.role))
        }
        Command::Rm { project, user } => {
            let gone = answer(members.remove_member(v1::MemberRequest { project, user })).await?;
            out.result(&gone, format!("Removed {}", gone.name))
        }
        Command::Ls { project } => {
            let all = answer(members.list_members(v1::ProjectRequest { project })).await?.members;
            let rows = all.iter().map(|member| {
                let note = if member.disabled { " (disabled)" } else { "" };
                [format!("{}{note}", member.name), member.role.clone()]
            });
            out.result(&all, list(["NAME", "ROLE"], rows, "No members."))
        }
        Command::Leave { project } => {
            let user = answer(api.accounts().get_self(v1::GetSelfRequest {})).await?.id;
            let gone = answer(members.remove_member(v1::MemberRequest { project, user })).await?;
            out.result(&gone, "You have left the project")
        }
        Command::Transfer { project, user } => {
            let request = v1::MemberRequest { project, user };
            let moved = answer(members.transfer_project(request)).await?;
            out.result(&moved, format!("{} ({}) is now {}'s", moved.name, moved.id, moved.owner))
        }
    })
}
