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
    },
    /// List a project's links that have not expired
    #[command(alias = "list")]
    Ls { project: String },
    /// Revoke a link, by its id
    Revoke { project: String, id: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut shares = api.shares();
    Ok(match command {
        Command::Create { project, valid } => {
            let request = v1::CreateShareRequest { project, valid_seconds: valid };
            let made = answer(shares.create_share(request)).await?;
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
            let rows = all.iter().map(|s| [s.id.clone(), time(&s.created_at), time(&s.expires_at)]);
            let none = "No links. Make one with `redstone share create`.";
            out.result(&all, list(["ID", "CREATED", "EXPIRES"], rows, none))
        }
        Command::Revoke { project, id } => {
            let gone = answer(shares.revoke_share(v1::RevokeShareRequest { project, share: id }));
            let gone = gone.await?;
            out.result(&gone, format!("Revoked {}", gone.id))
        }
    })
}
