//! Commands on a published app's custom domains.

use redstone_common::Result;
use redstone_proto::v1;

use super::api::{Api, answer};
use super::show::list;
use crate::output::{Exit, Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a domain and print the DNS records to set, or look at its DNS again
    Add { project: String, host: String },
    /// List a project's domains, with what each still needs
    #[command(alias = "list")]
    Ls { project: String },
    /// Stop serving a domain
    #[command(alias = "remove")]
    Rm { project: String, host: String },
    /// Let anyone add a domain that another user had, or never proved (admins only)
    Free { host: String },
}

pub async fn run(command: Command, api: &Api, out: &Output) -> Result<Exit> {
    let mut domains = api.domains();
    Ok(match command {
        Command::Add { project, host } => {
            let domain = answer(domains.add_domain(v1::AddDomainRequest { project, host })).await?;
            out.result(&domain, describe(std::slice::from_ref(&domain)))
        }
        Command::Ls { project } => {
            let all =
                answer(domains.list_domains(v1::ListDomainsRequest { project })).await?.domains;
            out.result(&all, describe(&all))
        }
        Command::Rm { project, host } => {
            let gone =
                answer(domains.remove_domain(v1::RemoveDomainRequest { project, host })).await?;
            out.result(&gone, format!("Removed {}. You can delete its DNS records.", gone.host))
        }
        Command::Free { host } => {
            let freed = answer(domains.free_domain(v1::FreeDomainRequest { host })).await?;
            out.result(&freed, format!("Anyone who can prove it may now add {}", freed.host))
        }
    })
}

fn describe(domains: &[v1::Domain]) -> String {
    let rows = domains
        .iter()
        .map(|domain| [domain.host.clone(), domain.state.clone(), domain.url.clone()]);
    let none = "No domains. Add one with `redstone domain add PROJECT HOST`.";
    let mut parts = vec![list(["HOST", "STATE", "URL"], rows, none)];
    for v1::Domain { host, advice, records, .. } in domains {
        if !advice.is_empty() {
            parts.push(format!("{host}: {advice}"));
        }
        if records.iter().any(|record| !record.found) {
            let rows = records.iter().map(|v1::DnsRecord { kind, name, value, found }| {
                [
                    kind.clone(),
                    name.clone(),
                    value.clone(),
                    if *found { "yes" } else { "no" }.into(),
                ]
            });
            parts.push(list(["TYPE", "NAME", "VALUE", "FOUND"], rows, ""));
        }
    }
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}
