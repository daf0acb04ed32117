//! Looks, through egressd, at whether a domain's DNS holds its proof and leads to this Redstone.

use redstone_common::{Daemon, Result, rpc};
use redstone_proto::egressd::LookupRequest;
use redstone_proto::egressd::lookups_client::LookupsClient;

use super::domain::Domain;

pub struct Dns(LookupsClient<rpc::Channel>);

impl Dns {
    pub fn through_egressd() -> Self {
        Self(LookupsClient::new(rpc::connect(Daemon::Egressd)))
    }

    async fn records(&self, name: String, text: bool) -> Result<Vec<String>> {
        let answer = self.0.clone().look_up(LookupRequest { name, text }).await;
        Ok(rpc::reply(Daemon::Egressd, answer)?.records)
    }

    /// Once proved, a domain stays so. If no name server answers, what was known stands.
    pub async fn look_at(&self, domain: &mut Domain, apps_domain: &str) {
        let (host, target) = (domain.host.to_string(), domain.target(apps_domain));
        let proofs = async {
            if domain.is_verified {
                Ok(Vec::new())
            } else {
                self.records(domain.proof_name(), true).await
            }
        };
        let own = async {
            // Every machine answers for these names itself, so they say nothing of where this one is.
            let is_local = target.ends_with(".localhost");
            if is_local { Ok(Vec::new()) } else { self.records(target.clone(), false).await }
        };
        let (proofs, own, found) =
            match tokio::try_join!(proofs, own, self.records(host.clone(), false)) {
                Ok(records) => records,
                Err(error) => {
                    domain.dns_problem = Some(format!("Its DNS could not be read: {error}."));
                    return;
                }
            };
        // Some providers' forms keep the quotes that people paste.
        domain.is_verified |=
            proofs.iter().any(|text| text.trim_matches(['"', ' ']) == domain.proof);
        let strays: Vec<_> =
            found.iter().filter(|one| !own.is_empty() && !own.contains(one)).collect();
        domain.points_here = !found.is_empty() && strays.len() < found.len();

        let (name, proof) = (domain.proof_name(), &domain.proof);
        let mend = match own.as_slice() {
            [] => "Give it an A record with this server's address".to_owned(),
            own => format!(
                "Give it a CNAME record with the value {target} or, where a CNAME is not allowed, \
                 address records with {}",
                own.join(" and ")
            ),
        };
        // Addresses are told only to someone who has proved the name, or this would read a private DNS.
        domain.dns_problem = match (domain.is_verified, domain.points_here) {
            (false, _) if proofs.is_empty() => Some(format!(
                "Add a TXT record named {name} with the value {proof}, to prove that the domain is \
                 yours. A new record can take some minutes to show."
            )),
            (false, _) => {
                Some(format!("The TXT record {name} has another value. Change it to {proof}."))
            }
            (true, false) if found.is_empty() => {
                Some(format!("{host} has no address yet. {mend}."))
            }
            (true, false) => Some(format!(
                "{host} points to {}, which is not this server. {mend}, and remove its other address records.",
                found.join(" and ")
            )),
            (true, true) => strays.first().map(|stray| {
                format!(
                    "{host} also points to {stray}, which is not this server. Remove that record."
                )
            }),
        };
    }
}
