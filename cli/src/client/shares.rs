//! Commands on the links that share a preview.

use redstone_common::Result;
use redstone_proto::v1;

use super::api::{Api, all_pages, answer};
use super::show::{list, time};
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a link, and print it this once
    Create {
        project: String,
        /// How long it lasts, such as 30m, 12h or 7d
        #[arg(long, default_value = "1d", value_parser = super::tokens::seconds)]
        valid: u32,
        /// Who or what it is for
        #[arg(long)]
        name: Option<String>,
    },
    /// List a project's links that have not expired
    #[command(alias = "list")]
    Ls { project: String },
    /// Revoke a link, by its id
    Revoke {
        project: String,
        id: String,
        /// Also stop the preview, so that it has a new address when it is started again
        #[arg(long)]
        new_address: bool,
    },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut shares = api.shares();
    Ok(match command {
        Command::Create { project, valid, name } => {
            let request = v1::CreateShareRequest {
                project,
                valid_seconds: valid,
                name: name.unwrap_or_default(),
            };
            let made = answer(shares.create_share(request)).await?;
            warn(&made, out);
            if made.preview_stopped {
                out.warn(
                    "the preview is stopped, so the link shows nothing until `redstone preview`",
                );
            }
            out.result(&made, &made.url)
        }
        Command::Ls { project } => {
            let all = all_pages(async |page_size, page_token| {
                let request =
                    v1::ListSharesRequest { project: project.clone(), page_size, page_token };
                let page = answer(shares.list_shares(request)).await?;
                Ok((page.shares, page.next_page_token))
            });
            let all = all.await?;
            let rows = all
                .iter()
                .map(|s| [s.id.clone(), time(&s.created_at), time(&s.expires_at), s.name.clone()]);
            let none = "No links. Make one with `redstone share create`.";
            out.result(&all, list(["ID", "CREATED", "EXPIRES", "NAME"], rows, none))
        }
        Command::Revoke { project, id, new_address } => {
            let request = v1::RevokeShareRequest { project: project.clone(), share: id };
            let mut gone = answer(shares.revoke_share(request)).await?;
            let mut text = format!("Revoked {}", gone.id);
            if new_address {
                answer(api.runtime().stop_preview(v1::ProjectRequest { project })).await?;
                gone.warning.clear();
                text += ", and stopped the preview; `redstone preview` gives it a new address";
            }
            warn(&gone, out);
            out.result(&gone, text)
        }
    })
}

fn warn(share: &v1::Share, out: &Output) {
    if !share.warning.is_empty() {
        out.warn(&share.warning);
    }
}
